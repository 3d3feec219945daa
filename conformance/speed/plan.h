// --speed: choosing what to measure, and running it. A measurement is a Case,
// so it gets a process, a time limit and a folder as any other does.

#ifndef MORTISE_CONFORMANCE_SPEED_PLAN_H_
#define MORTISE_CONFORMANCE_SPEED_PLAN_H_

#include <vector>

#include "runner/run.h"

namespace mortise::conformance {

// Gives nothing without --speed. A filter may leave out the "speed/" in a name,
// so that "op/MatMul" chooses both that op's case and its timing. If the
// filters match no measurement, each subject of `cases` gets all of its own.
std::vector<PlannedCase> PlanSpeed(const CheckOptions& options,
                                   const std::vector<Subject>& subjects,
                                   const std::vector<PlannedCase>& cases);

// Runs them one at a time. No other process may be running.
std::vector<Result> RunSpeed(CheckOptions options,
                             const std::vector<PlannedCase>& plan,
                             Processes& processes);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SPEED_PLAN_H_
