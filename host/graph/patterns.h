// Recognising a named op that a graph spells out, as exporters of models do.
//
// A matcher is given the node that computes the op's result, its "root". It
// only reads the graph; fusing.cc decides whether the match is worth using.

#ifndef MORTISE_HOST_GRAPH_PATTERNS_H_
#define MORTISE_HOST_GRAPH_PATTERNS_H_

#include <functional>
#include <optional>
#include <vector>

#include "graph/dataflow.h"
#include "ops/formula.h"

namespace mortise::host {

// One op whose first output has the elements of a root's.
struct Match {
  Op op;
  Ids inputs;  // The values at which the pattern ends.
  // Makes the op's own inputs of those. If it is empty, they are the same.
  std::function<std::vector<Term>(const Formula&)> operands{};
};

// What matchers ask of a graph.
class Reader {
 public:
  using Node = Dataflow::Node;

  explicit Reader(const Dataflow& flow) : flow(flow), uses(flow.CountUses()) {}

  // The node whose first output is `value`. Null if there is none, or it is
  // opaque.
  const Node* Producer(size_t value) const;
  // The same, if that node is a use of `op`.
  const Node* MadeBy(std::string_view op, size_t value) const;
  // The element of a constant that has just one.
  std::optional<double> Number(size_t value) const;
  // If `value` is another one times or over a number, gives that other one, and
  // takes the number into `factor`. Otherwise it gives kNoId.
  size_t Unscaled(size_t value, double& factor) const;

  const Dataflow& flow;
  const std::vector<size_t> uses;
};

// activation_patterns.cc: Gelu in both forms, and Silu.
std::optional<Match> MatchActivation(const Reader& graph,
                                     const Reader::Node& root);

// row_patterns.cc
std::optional<Match> MatchSoftmax(const Reader& graph,
                                  const Reader::Node& root);
std::optional<Match> MatchNorm(const Reader& graph, const Reader::Node& root);

// product_patterns.cc
std::optional<Match> MatchAttention(const Reader& graph,
                                    const Reader::Node& root);
// A MatMul that can transpose an input by itself.
std::optional<Match> MatchTransposedProduct(const Reader& graph,
                                            const Reader::Node& root);

}  // namespace mortise::host

#endif  // MORTISE_HOST_GRAPH_PATTERNS_H_
