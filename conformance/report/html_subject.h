// The section of the HTML report on one store or device.

#ifndef MORTISE_CONFORMANCE_REPORT_HTML_SUBJECT_H_
#define MORTISE_CONFORMANCE_REPORT_HTML_SUBJECT_H_

#include "report/element.h"
#include "report/report.h"

namespace mortise::conformance {

// Appends its capabilities or its ops, its speed and its skips.
void AddSubjectSection(Element page, const Report& report,
                       const Subject& subject);

// Appends the number of cases with each outcome, of a subject or of all.
void AddTally(Element parent, const Report& report, std::string_view subject);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_REPORT_HTML_SUBJECT_H_
