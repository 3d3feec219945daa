// Running a kernel on copies of its operands, in a form that suits it. The
// copies are whole, so this is for an op that uses its elements many times, or
// in no order.

#ifndef MORTISE_PLUGINS_CPU_STAGING_H_
#define MORTISE_PLUGINS_CPU_STAGING_H_

#include <optional>

#include "run.h"

namespace mortise::cpu {

using Planner = Computation (*)(const Plan&);

// Plans a kernel that knows no narrow dtypes. If input 0 has one, the operands
// of that dtype are converted.
Computation PlanWidened(const Plan& plan, Planner wide);

// Plans an op whose data_format is NCHW as one of NHWC. All of its operands are
// images, but for the filter, if it has one: `filter` is its number among the
// inputs and then the outputs.
Computation PlanChannelsLast(const Plan& plan, Planner last,
                             std::optional<size_t> filter = {});

}  // namespace mortise::cpu

#endif  // MORTISE_PLUGINS_CPU_STAGING_H_
