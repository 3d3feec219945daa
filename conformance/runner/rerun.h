// The command that repeats a case, and keeping secrets out of a report.

#ifndef MORTISE_CONFORMANCE_RUNNER_RERUN_H_
#define MORTISE_CONFORMANCE_RUNNER_RERUN_H_

#include <set>
#include <string>
#include <string_view>

#include "runner/result.h"

namespace mortise::conformance {

// What stands in a report for the value of a secret option.
inline constexpr char kHidden[] = "<secret>";

// Sets the command of a bad result, and takes the values of all options but the
// public ones out of it and of the result's texts.
void PrepareForReport(const CheckOptions& options,
                      const std::set<std::string>& public_options,
                      Result& result);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_RUNNER_RERUN_H_
