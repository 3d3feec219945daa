#include "suites/graph/problem.h"

#include <algorithm>

#include "absl/strings/str_join.h"

namespace mortise::conformance {
namespace {

// Gives the kept node that computes each value, or null.
std::vector<const Graph::Node*> MakersOf(const Graph& graph,
                                         const std::vector<bool>& keep) {
  std::vector<const Graph::Node*> makers(graph.values.size());
  for (size_t i = 0; i < keep.size(); ++i) {
    if (!keep[i]) continue;
    for (const ValueId id : graph.nodes[i].outputs) {
      makers[id] = &graph.nodes[i];
    }
  }
  return makers;
}

std::vector<ValueId> OutputsOfPart(const Graph& graph,
                                   const std::vector<bool>& keep,
                                   LooseEnds loose_ends) {
  const std::vector<const Graph::Node*> makers = MakersOf(graph, keep);
  std::vector<ValueId> outputs;
  const auto add = [&](ValueId id) {
    while (makers[id] && IsView(makers[id]->op)) id = makers[id]->inputs[0];
    if (makers[id] && !std::ranges::count(outputs, id)) outputs.push_back(id);
  };
  for (const ValueId id : graph.outputs) add(id);
  for (size_t i = 0; i < keep.size(); ++i) {
    if (keep[i] || loose_ends == LooseEnds::kAreDropped) continue;
    for (const ValueId id : graph.nodes[i].inputs) add(id);
  }
  return outputs;
}

std::string Listing(const std::vector<ValueId>& ids) {
  return ids.empty() ? "nothing" : Cat("%", absl::StrJoin(ids, ", %"));
}

std::string DescribeLeaf(const Graph::Value& value, const Array& array) {
  constexpr int64_t kMostShown = 4;
  std::string text = Cat(value.kind == Graph::kConstant  ? "constant "
                         : value.kind == Graph::kDonated ? "donated input "
                                                         : "input ",
                         ToString(value.type));
  for (int64_t i = 0; i < array.count() && array.count() <= kMostShown; ++i) {
    text += Cat(i == 0 ? ": " : ", ", array.Get(i));
  }
  return text;
}

}  // namespace

Example ExampleOf(const Graph& graph, const Graph::Node& node,
                  const Round& round) {
  Example example{graph.SignatureOf(node), {}};
  for (const ValueId id : node.inputs) example.inputs.push_back(round[id]);
  return example;
}

absl::Status Compute(Oracle& oracle, const Graph& graph, Round& round) {
  for (const Graph::Node& node : graph.nodes) {
    MORTISE_ASSIGN_OR_RETURN(std::vector<Array> results,
                             oracle.Try(ExampleOf(graph, node, round)));
    for (size_t i = 0; i < results.size(); ++i) {
      round[node.outputs[i]] = std::move(results[i]);
    }
  }
  return absl::OkStatus();
}

Problem Cut(const Problem& whole, const std::vector<bool>& keep,
            LooseEnds loose_ends) {
  const Graph& graph = whole.graph;
  const std::vector<ValueId> outputs = OutputsOfPart(graph, keep, loose_ends);
  std::vector<bool> needed(graph.values.size());
  for (const ValueId id : outputs) needed[id] = true;
  std::vector<bool> live(keep.size());
  for (size_t i = keep.size(); i-- > 0;) {
    const Graph::Node& node = graph.nodes[i];
    for (const ValueId id : node.outputs) {
      if (keep[i] && needed[id]) live[i] = true;
    }
    if (!live[i]) continue;
    for (const ValueId id : node.inputs) needed[id] = true;
  }

  const std::vector<const Graph::Node*> makers = MakersOf(graph, live);
  Problem part{{}, std::vector<Round>(whole.rounds.size()), whole.unaligned};
  std::vector<ValueId> new_ids(graph.values.size());
  std::vector<ValueId> cut_off;
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    if (!needed[id] && !makers[id]) continue;
    new_ids[id] = part.graph.values.size();
    Graph::Value& value = part.graph.values.emplace_back(graph.values[id]);
    if (value.kind == Graph::kComputed && !makers[id]) {
      value.kind = id % 3 == 0 ? Graph::kDonated : Graph::kInput;
      cut_off.push_back(id);
    }
    for (size_t i = 0; i < whole.rounds.size(); ++i) {
      part.rounds[i].push_back(whole.rounds[i][id]);
    }
  }
  const auto renamed = [&](std::vector<ValueId> ids) {
    for (ValueId& id : ids) id = new_ids[id];
    return ids;
  };
  for (size_t i = 0; i < live.size(); ++i) {
    if (!live[i]) continue;
    const Graph::Node& node = graph.nodes[i];
    part.graph.nodes.push_back(
        {node.op, renamed(node.inputs), renamed(node.outputs)});
  }
  std::vector<ValueId> inputs = graph.inputs;
  std::erase_if(inputs, [&](ValueId id) { return !needed[id]; });
  inputs.insert(inputs.end(), cut_off.begin(), cut_off.end());
  part.graph.inputs = renamed(std::move(inputs));
  part.graph.outputs = renamed(outputs);
  return part;
}

std::string Describe(const Problem& problem) {
  const Graph& graph = problem.graph;
  std::string text = Cat("this graph of ", graph.nodes.size(),
                         graph.nodes.size() == 1 ? " node:\n" : " nodes:\n");
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    if (graph.values[id].kind == Graph::kComputed) continue;
    text += Cat("  %", id, " = ",
                DescribeLeaf(graph.values[id], problem.rounds[0][id]), "\n");
  }
  for (const Graph::Node& node : graph.nodes) {
    text += Cat("  ", Listing(node.outputs), " = ", ToString(node.op), " of ",
                Listing(node.inputs), " -> ",
                ToString(graph.values[node.outputs[0]].type), "\n");
  }
  return Cat(text, "  a launch takes ", Listing(graph.inputs), " and gives ",
             Listing(graph.outputs));
}

}  // namespace mortise::conformance
