// A function made ready for one device and one set of shapes.

#ifndef MORTISE_HOST_GRAPH_SCHEDULE_H_
#define MORTISE_HOST_GRAPH_SCHEDULE_H_

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "graph/group.h"
#include "runtime/plans.h"

namespace mortise::host {

struct Program;

// The compiled groups and single ops that compute a graph, in order, with the
// plan for their memory. Each tensor has a numbered slot, and the first slots
// are the inputs. It never changes, so any number of calls may share it.
struct Schedule {
  struct Step {
    std::unique_ptr<const Group> group{};
    // If there is no group, the op.
    const OpDefinition* definition = nullptr;
    Op op{};
    const OpDefinition* origin = nullptr;  // As in Dataflow::Node.
    // Set if the op's inputs have the same types at every call.
    std::optional<PlanKey> key{};
    std::optional<TensorType> view{};  // Set if the op is a view of that type.

    Ids inputs{};
    size_t first_output = 0;
    size_t output_count = 0;
    Ids finished{};  // Slots that no later step needs.
    // A slot that the step before has finished with, whose memory this step's
    // output may take over.
    size_t spare = kNoId;
  };

  Place place;
  std::vector<std::pair<size_t, SharedConstant>> constants{};  // With slots.
  std::vector<Step> steps{};
  std::vector<size_t> outputs{};
  size_t slot_count = 0;
  size_t group_count = 0;
  uint64_t held_bytes = 0;  // By its kernels, and roughly by itself.
};

// Runs all the passes, and has the device compile what it has marked. The
// inputs and outputs are as for Build. scheduling.cc
absl::StatusOr<Schedule> MakeSchedule(const Context& context, Hardware& place,
                                      const Program& program,
                                      const std::vector<TensorType>& inputs,
                                      const std::vector<bool>& donated);

// For each owner of memory that the caller has donated and has one reference
// to, MORTISE_DONATE or MORTISE_DONATE_LOAN.
using Donations = std::unordered_map<const mortise_tensor*, uint8_t>;

// The inputs are on the schedule's place, and have its types. running.cc
absl::StatusOr<std::vector<Tensor>> RunSchedule(const Context& context,
                                                const Schedule& schedule,
                                                std::vector<Tensor> inputs,
                                                const Donations& donations);

}  // namespace mortise::host

#endif  // MORTISE_HOST_GRAPH_SCHEDULE_H_
