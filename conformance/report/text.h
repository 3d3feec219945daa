// The part of the text report that JUnit's also has.

#ifndef MORTISE_CONFORMANCE_REPORT_TEXT_H_
#define MORTISE_CONFORMANCE_REPORT_TEXT_H_

#include <string>

#include "runner/result.h"

namespace mortise::conformance {

// All that is known of a bad outcome, as printable, indented lines.
std::string Explanation(const Result& result);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_REPORT_TEXT_H_
