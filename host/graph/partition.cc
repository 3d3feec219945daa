// Partitioning. A node's stage is the least that is not before any of its
// producers', and is after that of a marked producer if the node is not marked.
// No path can then leave a group and come back into it.

#include <algorithm>

#include "graph/passes.h"

namespace mortise::host {
namespace {

// Finds the nodes that are best run as late as can be: those that only widen or
// rearrange one input of the graph, or constants. A model that dequantises all
// its weights first would otherwise hold them all at once.
std::vector<bool> FindPostponed(const Dataflow& flow) {
  const std::vector<size_t> uses = flow.CountUses();
  std::vector<bool> is_postponed(flow.nodes.size());
  for (size_t i = 0; i < flow.nodes.size(); ++i) {
    const Dataflow::Node& node = flow.nodes[i];
    if (flow.MustRun(node) || uses[node.outputs[0]] == 0) continue;
    size_t variable_inputs = 0;
    bool waits = true;
    for (const size_t id : node.inputs) {
      const Dataflow::Value& value = flow.values[id];
      if (value.constant) continue;
      waits = waits && ++variable_inputs == 1 &&
              flow.size(id) <= flow.size(node.outputs[0]) &&
              (value.producer == kNoId || is_postponed[value.producer]);
    }
    // Any other op may be worth fusing with what comes before it.
    const std::string& op = node.op.name;
    is_postponed[i] = waits && (variable_inputs == 0 || IsView(node.op) ||
                                op == "Cast" || op == "Dequantize" ||
                                op == "Transpose" || op == "BroadcastTo");
  }
  return is_postponed;
}

// The nodes as they were traced, but with each that is postponed just before
// its first user.
std::vector<size_t> OrderOf(const Dataflow& flow,
                            const std::vector<bool>& is_postponed) {
  std::vector<size_t> order;
  std::vector<bool> is_reached(flow.nodes.size());
  std::vector<std::pair<size_t, size_t>> path;  // A node, and its next input.
  for (const bool of_postponed : {false, true}) {
    for (size_t i = 0; i < flow.nodes.size(); ++i) {
      if (is_postponed[i] != of_postponed || is_reached[i]) continue;
      is_reached[i] = true;
      path.emplace_back(i, 0);
      while (!path.empty()) {
        auto& [index, next] = path.back();
        const Ids& inputs = flow.nodes[index].inputs;
        if (next == inputs.size()) {
          order.push_back(index);
          path.pop_back();
          continue;
        }
        const size_t producer = flow.values[inputs[next++]].producer;
        if (producer == kNoId || is_reached[producer]) continue;
        is_reached[producer] = true;
        path.emplace_back(producer, 0);
      }
    }
  }
  return order;
}

}  // namespace

std::vector<Stage> Partition(const Dataflow& flow,
                             const std::vector<bool>& marks) {
  const size_t count = flow.nodes.size();
  const auto for_each_producer = [&](size_t node, const auto& visit) {
    for (const size_t id : flow.nodes[node].inputs) {
      const size_t producer = flow.values[id].producer;
      if (producer == kNoId) continue;
      visit(producer, size_t{marks[producer] && !marks[node]});
    }
  };
  std::vector<size_t> stage_of(count);
  size_t last = 0;
  for (size_t i = 0; i < count; ++i) {
    for_each_producer(i, [&](size_t producer, size_t gap) {
      stage_of[i] = std::max(stage_of[i], stage_of[producer] + gap);
    });
    last = std::max(last, stage_of[i]);
  }
  const std::vector<bool> is_postponed = FindPostponed(flow);
  std::vector<size_t> latest(count, kNoId);
  for (size_t i = count; i-- > 0;) {
    if (is_postponed[i] && latest[i] != kNoId) stage_of[i] = latest[i];
    for_each_producer(i, [&](size_t producer, size_t gap) {
      latest[producer] = std::min(latest[producer], stage_of[i] - gap);
    });
  }
  std::vector<Stage> stages(last + 1);
  for (const size_t i : OrderOf(flow, is_postponed)) {
    Stage& stage = stages[stage_of[i]];
    (marks[i] ? stage.group : stage.singles).push_back(i);
  }
  return stages;
}

}  // namespace mortise::host
