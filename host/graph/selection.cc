// Finds out what a device wants of a graph, and expands the rest.

#include "graph/group.h"
#include "graph/passes.h"
#include "graph/rewriter.h"
#include "ops/widening.h"
#include "runtime/hardware.h"

namespace mortise::host {
namespace {

// The host's own expansions nest far less deeply. A vendor's might not end.
constexpr int kMostRounds = 16;

absl::StatusOr<std::vector<bool>> MarksOf(Claims& claims,
                                          const Dataflow& flow) {
  std::vector<size_t> shown;
  std::vector<bool> is_wanted(flow.values.size());
  for (const size_t id : flow.outputs) is_wanted[id] = true;
  for (size_t i = 0; i < flow.nodes.size(); ++i) {
    if (!flow.nodes[i].is_opaque) {
      shown.push_back(i);
      continue;
    }
    for (const size_t id : flow.nodes[i].inputs) is_wanted[id] = true;
  }
  std::vector<bool> marks(flow.nodes.size());
  if (shown.empty()) return marks;
  MORTISE_ASSIGN_OR_RETURN(
      const std::vector<bool> answer,
      claims.Select(Excerpter(flow).Of(shown, is_wanted).graph));
  for (size_t i = 0; i < shown.size(); ++i) marks[shown[i]] = answer[i];
  return marks;
}

// Gives what the host runs for a node that is not marked, by the rule that it
// follows for an eager op. It is empty if the node stays as it is.
absl::StatusOr<Expansion> ExpansionOf(const Context& context, Hardware& place,
                                      Claims& claims,
                                      const OpDefinition& definition,
                                      const Signature& signature) {
  MORTISE_ASSIGN_OR_RETURN(const bool has_kernel,
                           place.HasKernel(context, definition, signature));
  if (has_kernel) return Expansion();
  MORTISE_ASSIGN_OR_RETURN(
      const bool widens,
      ShouldWiden(definition, signature, [&](const Signature& wide) {
        return claims.Has(definition, wide);
      }));
  return widens ? ThroughWider(*Widened(definition, signature))
                : definition.expand;
}

}  // namespace

absl::StatusOr<bool> Claims::Has(const OpDefinition& definition,
                                 const Signature& signature) {
  Digester digester;
  digester.Add(signature.op);
  for (const TensorType& type : signature.inputs) digester.Add(type);
  const Digest question = digester.Finish();
  if (const auto found = answers_.find(question); found != answers_.end()) {
    return found->second;
  }
  Graph graph{.nodes = {{signature.op}}};
  for (const TensorType& type : signature.inputs) {
    graph.inputs.push_back(graph.values.size());
    graph.values.push_back({type, Graph::kInput});
  }
  for (const TensorType& type : signature.outputs) {
    graph.outputs.push_back(graph.values.size());
    graph.values.push_back({type});
  }
  graph.nodes[0].inputs = graph.inputs;
  graph.nodes[0].outputs = graph.outputs;
  MORTISE_ASSIGN_OR_RETURN(const std::vector<bool> marks, Select(graph));
  bool has = marks[0];
  if (!has) {
    MORTISE_ASSIGN_OR_RETURN(has,
                             place_.HasKernel(context_, definition, signature));
  }
  return answers_[question] = has;
}

absl::StatusOr<std::vector<bool>> Claims::Select(const Graph& graph) {
  std::vector<bool> marks(graph.nodes.size());
  if (!place_.compiles || has_failed_) return marks;
  const absl::Status status = place_.Use(
      context_, [&](Device& device, const Context& own) -> absl::Status {
        MORTISE_ASSIGN_OR_RETURN(marks, device.compiler()->Select(own, graph));
        return absl::OkStatus();
      });
  if (!status.ok()) {
    has_failed_ = true;
    MORTISE_RETURN_IF_ERROR(
        FallBackFrom(context_, place_, "select from", graph, status));
  }
  return marks;
}

absl::StatusOr<std::vector<bool>> SelectAndExpand(const Context& context,
                                                  Hardware& place,
                                                  Claims& claims,
                                                  Dataflow& flow) {
  for (int round = 1;; ++round) {
    std::vector<bool> marks(flow.nodes.size());
    if (place.compiles) {
      MORTISE_ASSIGN_OR_RETURN(marks, MarksOf(claims, flow));
    }
    if (round == kMostRounds) return marks;
    Replacements replacements;
    for (size_t i = 0; i < flow.nodes.size(); ++i) {
      Dataflow::Node& node = flow.nodes[i];
      if (marks[i] || node.is_opaque || IsView(node.op)) continue;
      const Signature signature = flow.SignatureOf(node);
      const auto expansion =
          ExpansionOf(context, place, claims, *node.definition, signature);
      if (!expansion.ok()) return WithPrefix(expansion.status(), node.op.name);
      if (!*expansion) continue;
      auto program = TraceExpansion(context, place, *expansion, signature);
      MORTISE_RETURN_IF_ERROR(context.Check());
      node.is_opaque = !program;
      if (program) {
        replacements.emplace_hint(
            replacements.end(), i,
            Replacement{node.inputs, *std::move(program)});
      }
    }
    if (replacements.empty()) return marks;
    MORTISE_RETURN_IF_ERROR(Rewrite(context, place, replacements, flow));
    MORTISE_RETURN_IF_ERROR(Fold(context, place, UINT64_MAX, flow));
  }
}

}  // namespace mortise::host
