// The parts of the JSON report that JUnit's has as properties.

#ifndef MORTISE_CONFORMANCE_REPORT_JSON_H_
#define MORTISE_CONFORMANCE_REPORT_JSON_H_

#include <nlohmann/json.hpp>

#include "report/report.h"

namespace mortise::conformance {

using Json = nlohmann::ordered_json;

// What was checked, by which Mortise, where, when and how.
Json FactsOf(const Report& report);

// What --speed found for one subject.
Json SpeedOf(const Report& report, const Subject& subject);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_REPORT_JSON_H_
