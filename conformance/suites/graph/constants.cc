#include "suites/graph/constants.h"

namespace mortise::conformance {

Graph Constants::Bind(Graph graph, const Round& round) {
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    Graph::Value& value = graph.values[id];
    if (value.kind != Graph::kConstant) continue;
    const Key key = KeyOf(round[id]);
    Frame& frame = frames_[key];
    if (!frame.memory) {
      frame = StageInput(bench_, Cat("constant %", id), key.second,
                         unaligned_ ? key.first : 0);
    }
    value.constant = frame.operand();
  }
  return graph;
}

void Constants::Replace(const Graph& graph, const Round& round,
                        const Round& next) {
  std::map<Key, Frame> replaced;
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    if (graph.values[id].kind != Graph::kConstant) continue;
    auto old = frames_.extract(KeyOf(round[id]));
    if (!old) continue;  // It shared its memory with an earlier one.
    Frame& frame = old.mapped();
    frame.written.replace(frame.start, frame.size, next[id].bytes);
    bench_.Write(frame.operand(), next[id].bytes);
    replaced.emplace(KeyOf(next[id]), std::move(frame));
  }
  frames_.merge(replaced);
}

void Constants::ExpectUntouched(std::string_view step) const {
  try {
    for (const auto& [key, frame] : frames_) {
      conformance::ExpectUntouched(bench_, frame, step);
    }
  } catch (Breach& breach) {
    breach.rule = breach.rule.value_or(Rule::kGraphConstants);
    throw;
  }
}

}  // namespace mortise::conformance
