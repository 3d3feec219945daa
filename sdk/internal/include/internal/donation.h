#ifndef MORTISE_SDK_INTERNAL_DONATION_H_
#define MORTISE_SDK_INTERNAL_DONATION_H_

#include <span>
#include <vector>

#include "mortise/sdk/graph.h"

namespace mortise {

// Checks a compiler's `overwritten` against [graph-donation], so that its
// kernel can be launched safely. It does not look at the graph's nodes.
inline absl::Status CheckOverwritten(const Graph& graph,
                                     std::span<const int64_t> overwritten) {
  if (overwritten.size() != graph.outputs.size()) {
    return Error(MORTISE_INTERNAL, "`overwritten` has ", overwritten.size(),
                 " entries for ", graph.outputs.size(), " outputs");
  }
  std::vector<bool> taken(graph.inputs.size());
  for (size_t i = 0; i < overwritten.size(); ++i) {
    const int64_t input = overwritten[i];
    if (input == Compiled::kNoInput) continue;
    const auto refuse = [&](std::string_view because) {
      return Error(MORTISE_INTERNAL, "output ", i, " cannot overwrite input ",
                   input, ", which ", because);
    };
    if (static_cast<uint64_t>(input) >= taken.size()) {
      return refuse("the graph does not have");
    }
    const Graph::Value& value = graph.values[graph.inputs[input]];
    if (value.kind != Graph::kDonated) return refuse("is not donated");
    if (ByteSize(value.type) != ByteSize(graph.values[graph.outputs[i]].type)) {
      return refuse("has another size");
    }
    if (taken[input]) return refuse("another output overwrites");
    taken[input] = true;
  }
  return absl::OkStatus();
}

}  // namespace mortise

#endif  // MORTISE_SDK_INTERNAL_DONATION_H_
