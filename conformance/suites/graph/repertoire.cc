#include "suites/graph/repertoire.h"

#include <algorithm>

#include "expect.h"
#include "suites/device/examples.h"

namespace mortise::conformance {
namespace {

void AddLoneNode(Graph& graph, const Signature& signature) {
  Graph::Node& node = graph.nodes.emplace_back(Graph::Node{signature.op});
  for (const TensorType& type : signature.inputs) {
    node.inputs.push_back(graph.values.size());
    graph.inputs.push_back(graph.values.size());
    graph.values.push_back({type, Graph::kInput});
  }
  for (const TensorType& type : signature.outputs) {
    node.outputs.push_back(graph.values.size());
    graph.outputs.push_back(graph.values.size());
    graph.values.push_back({type});
  }
}

}  // namespace

Repertoire::Repertoire(Compiler& compiler) {
  for (const OpDefinition* definition : KernelOps()) {
    if (definition->accuracy == Accuracy::kDistribution ||
        definition->name == "StatelessTruncatedNormal") {
      continue;
    }
    const std::vector<Sample> samples = definition->samples();
    for (const DType dtype : definition->dtypes) {
      const auto sample = std::ranges::find_if(samples, [&](const Sample& one) {
        return !one.refused && Applies(one, dtype);
      });
      if (sample == samples.end()) continue;
      const Signature signature =
          Must(SignatureOf(*definition, *sample, dtype), definition->name);
      if (!IsKnown(signature.outputs[0].shape)) continue;
      AddLoneNode(lone_nodes_, signature);
      all_.push_back({definition, dtype});
    }
  }
  const std::vector<bool> marks =
      Must(compiler.Select({}, lone_nodes_),
           "select, on a graph with a node of each op", Rule::kGraphSelect);
  for (size_t i = 0; i < marks.size(); ++i) {
    if (marks[i]) marked_.push_back(all_[i]);
  }
}

bool Repertoire::Has(std::string_view op, DType dtype) const {
  return std::ranges::any_of(marked_, [&](const Use& use) {
    return use.dtype == dtype && use.definition->name == op;
  });
}

}  // namespace mortise::conformance
