// Decides which bytes each region of a finished schedule gets.

#ifndef MORTISE_PLUGINS_CPU_GRAPH_PLACEMENT_H_
#define MORTISE_PLUGINS_CPU_GRAPH_PLACEMENT_H_

#include "graph/schedule.h"

namespace mortise::cpu::graph {

// Where a region lies at each launch.
struct Home {
  // A donated input counts as kInput here.
  Region::Kind kind = Region::kScratch;
  size_t index = 0;  // Among the launch's inputs or outputs.
  // The constant, or else just the offset in the scratch block.
  Operand operand{};
};

struct Placement {
  std::vector<Home> homes;  // For each region.
  uint64_t scratch_bytes = 0;
  std::vector<int64_t> overwritten;  // As in Compiled.
};

// A step writes over a region that no later step reads, where it can. Other
// regions share the scratch block by their lifetimes.
Placement Place(const std::vector<Region>& regions,
                const std::vector<std::unique_ptr<Step>>& steps,
                size_t output_count);

}  // namespace mortise::cpu::graph

#endif  // MORTISE_PLUGINS_CPU_GRAPH_PLACEMENT_H_
