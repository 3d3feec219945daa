// The step of a product or a convolution, and the element-wise work that it
// takes on.

#ifndef MORTISE_PLUGINS_CPU_GRAPH_EPILOGUES_H_
#define MORTISE_PLUGINS_CPU_GRAPH_EPILOGUES_H_

#include "dense.h"
#include "graph/schedule.h"

namespace mortise::cpu::graph {

// A product that has no epilogue yet.
struct PlainProduct {
  std::string_view name;  // It lasts as long as the plugin.
  std::function<absl::Status(const Frame&, const Epilogue&)> compute;
  std::vector<RegionId> operands;  // What `compute` reads.
  View result;                     // It fills its region.
  int64_t columns;                 // Of the result, as the epilogue sees it.
  int64_t stride;                  // From one of those rows to the next.
};

void AppendProduct(Schedule& schedule, PlainProduct product);

// Each of these has the product that makes x also do an op in its registers, if
// it can. x then holds that op's result, so nothing else may want x. `other`
// has x's shape.
bool AbsorbAdd(Schedule& schedule, const View& x, const View& other);
// This one is for `other` - x.
bool AbsorbSub(Schedule& schedule, const View& x, const View& other);
bool AbsorbMul(Schedule& schedule, const View& x, const View& other);
bool AbsorbRelu(Schedule& schedule, const View& x, const View& /*other*/);

// Has each product run a chain that reads its result, on each tile while that
// is in the cache. The schedule is pruned, and gets no more steps.
void AttachEpilogues(Schedule& schedule);

}  // namespace mortise::cpu::graph

#endif  // MORTISE_PLUGINS_CPU_GRAPH_EPILOGUES_H_
