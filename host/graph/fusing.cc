// Uses the matches of patterns.h where the device claims the op that they give.

#include <algorithm>
#include <map>

#include "graph/passes.h"
#include "graph/patterns.h"
#include "graph/rewriter.h"
#include "ops/widening.h"
#include "runtime/hardware.h"

namespace mortise::host {
namespace {

using Matcher = std::optional<Match> (*)(const Reader&, const Reader::Node&);

// Gives the nodes between a root and the inputs of its match, if nothing else
// uses their results. Otherwise they would be computed anyway.
std::optional<Ids> InnerNodes(const Reader& graph, const Reader::Node& root,
                              const Match& match) {
  Ids inner, waiting = root.inputs;
  std::map<size_t, size_t> uses_inside;
  while (!waiting.empty()) {
    const size_t value = waiting.back();
    waiting.pop_back();
    const size_t producer = graph.flow.values[value].producer;
    if (producer == kNoId ||
        std::count(match.inputs.begin(), match.inputs.end(), value) ||
        uses_inside[value]++) {
      continue;
    }
    inner.push_back(producer);
    const Ids& inputs = graph.flow.nodes[producer].inputs;
    waiting.insert(waiting.end(), inputs.begin(), inputs.end());
  }
  for (const auto& [value, count] : uses_inside) {
    if (count != graph.uses[value]) return std::nullopt;
  }
  return inner;
}

// Gives the program that computes a root by its match, if the device claims the
// op, as it is or in 32 bits.
absl::StatusOr<std::optional<Program>> ProgramOf(
    const Context& context, Hardware& place, Claims& claims,
    const Dataflow& flow, const Reader::Node& root, const Match& match) {
  const OpDefinition& definition = *FindOp(match.op.name);
  std::vector<TensorType> operand_types;
  std::optional<Program> program = TraceExpansion(
      context, place, By([&](const Expanding& f) {
        std::vector<Tensor> operands = f.x;
        if (match.operands) {
          const std::vector<Term> made = match.operands(f);
          operands.assign(made.begin(), made.end());
        }
        operand_types = TypesOf(operands);
        const std::vector<Tensor> outputs =
            f.ops.Execute(match.op, operands, definition.output_count);
        return Term(f.ops, outputs[0]).Reshape(f.output().shape);
      }),
      {match.op, flow.TypesOf(match.inputs), flow.TypesOf(root.outputs)});
  if (!program) return program;
  MORTISE_ASSIGN_OR_RETURN(Op op, CompleteAttributes(definition, match.op));
  MORTISE_ASSIGN_OR_RETURN(const Signature signature,
                           Infer(definition, std::move(op), operand_types));
  MORTISE_ASSIGN_OR_RETURN(bool is_claimed, claims.Has(definition, signature));
  if (const auto wide = Widened(definition, signature); wide && !is_claimed) {
    MORTISE_ASSIGN_OR_RETURN(is_claimed, claims.Has(definition, *wide));
  }
  if (!is_claimed) program.reset();
  return program;
}

// Goes from the last node to the first, so that the largest pattern wins.
absl::Status FuseBy(const Context& context, Hardware& place, Claims& claims,
                    std::initializer_list<Matcher> matchers, Dataflow& flow) {
  const Reader graph(flow);
  Replacements replacements;
  std::vector<bool> is_absorbed(flow.nodes.size());
  for (size_t i = flow.nodes.size(); i-- > 0;) {
    const Dataflow::Node& root = flow.nodes[i];
    if (is_absorbed[i] || root.is_opaque || root.outputs.size() != 1) continue;
    for (const Matcher matcher : matchers) {
      const std::optional<Match> match = matcher(graph, root);
      if (!match) continue;
      // A product is none the slower if another node needs its Transpose.
      const std::optional<Ids> inner = match->op.name == root.op.name
                                           ? Ids()
                                           : InnerNodes(graph, root, *match);
      if (!inner) continue;
      MORTISE_ASSIGN_OR_RETURN(
          auto program, ProgramOf(context, place, claims, flow, root, *match));
      if (!program) continue;
      replacements.emplace_hint(
          replacements.begin(), i,
          Replacement{match->inputs, *std::move(program)});
      for (const size_t node : *inner) is_absorbed[node] = true;
      place.core->Count(Cat(place.name, ".graph.fused.", match->op.name), 1);
      break;
    }
  }
  return Rewrite(context, place, replacements, flow);
}

}  // namespace

absl::Status Fuse(const Context& context, Hardware& place, Claims& claims,
                  Dataflow& flow) {
  // Attention is found around a Softmax, which may itself be spelt out.
  MORTISE_RETURN_IF_ERROR(FuseBy(context, place, claims, {MatchSoftmax}, flow));
  return FuseBy(
      context, place, claims,
      {MatchActivation, MatchNorm, MatchAttention, MatchTransposedProduct},
      flow);
}

}  // namespace mortise::host
