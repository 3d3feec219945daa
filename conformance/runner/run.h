// Running cases, each in a process and a folder of its own.

#ifndef MORTISE_CONFORMANCE_RUNNER_RUN_H_
#define MORTISE_CONFORMANCE_RUNNER_RUN_H_

#include <string>
#include <vector>

#include "runner/result.h"

namespace mortise::conformance {

struct PlannedCase {
  const Subject* subject;
  std::string name;  // With the subject's label.
  Case definition;
};

// Whether a filter matches the name, or there is none.
bool Chosen(const std::vector<std::string>& filters, const std::string& name);

// The cases of the subjects that the filters choose.
std::vector<PlannedCase> Plan(const CheckOptions& options,
                              const std::vector<Subject>& subjects);

// Gives a result for each case, in order. After an interruption the results
// mean nothing, but the folders are still removed.
std::vector<Result> RunCases(const CheckOptions& options,
                             const std::vector<PlannedCase>& plan,
                             Processes& processes);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_RUNNER_RUN_H_
