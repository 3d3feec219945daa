// Building a random graph, node by node.

#ifndef MORTISE_CONFORMANCE_SUITES_GRAPH_SKETCH_H_
#define MORTISE_CONFORMANCE_SUITES_GRAPH_SKETCH_H_

#include <initializer_list>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "suites/graph/problem.h"
#include "suites/graph/repertoire.h"

namespace mortise::conformance {

// Which values an input or a constant may be given.
struct Source {
  SampleInput::Domain domain = SampleInput::kAny;
  std::vector<double> values{};  // As in SampleInput.
  double scale = 1;              // Multiplies floats.
};

inline Source Exactly(std::vector<double> values) {
  return {SampleInput::kListed, std::move(values)};
}
inline Source IndicesBelow(int64_t bound) {
  return {SampleInput::kBelow, {static_cast<double>(bound)}};
}

// A graph for which data can be drawn. No node refuses such data.
struct Recipe {
  // Gives the value with this index new elements.
  Array Draw(ValueId id, Flavor flavor, std::mt19937_64& random) const;

  Graph graph;
  std::vector<Source> sources;  // By value.
};

// A graph that is being built, and the chance that guides it. The functions
// that choose by chance depend only on the state of `random`.
class Sketch {
 public:
  // Thrown for a node whose op does not take its inputs. The sketch is then
  // given up, so a motif need not foresee every odd size.
  struct Misfit {};

  // Sizes reach `stretch` times as far as they usually do.
  Sketch(const Repertoire& repertoire, std::mt19937_64& random, int64_t stretch)
      : repertoire_(repertoire), random_(random), stretch_(stretch) {}

  const Repertoire& repertoire() const { return repertoire_; }

  int64_t Below(int64_t count);
  int64_t Between(int64_t least, int64_t most);
  bool OneIn(int64_t count) { return Below(count) == 0; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }
  template <typename T>
  T OneOf(const std::vector<T>& choices) {
    return choices[Below(std::ssize(choices))];
  }
  template <typename T>
  void Shuffle(std::vector<T>& items) {
    for (int64_t i = std::ssize(items); i > 1; --i) {
      std::swap(items[i - 1], items[Below(i)]);
    }
  }
  // Gives a size that is small, or at or just past the edge of a tile. Now and
  // then it is 0.
  int64_t Extent(int64_t most);
  // These two favour what the compiler marks. OpOf gives only an op that takes
  // the dtype.
  DType FloatFor(std::string_view op);
  std::string OpOf(std::initializer_list<const char*> ops, DType dtype);

  ValueId Leaf(Graph::Kind kind, TensorType type, Source source = {});
  // This is sometimes donated.
  ValueId Input(TensorType type, Source source = {});
  // This is mostly a constant, and otherwise an input.
  ValueId Parameter(TensorType type, Source source = {});
  ValueId Scalar(DType dtype, double value);

  // These add a node, and give its outputs or the first of them.
  std::vector<ValueId> RunAll(const Op& op, const std::vector<ValueId>& inputs);
  ValueId Run(std::string op, const std::vector<ValueId>& inputs,
              std::vector<Attribute> attributes = {});
  ValueId Reshape(ValueId x, const Shape& shape);
  ValueId Transpose(ValueId x, Integers perm);
  ValueId Cast(ValueId x, DType dtype);
  ValueId Slice(ValueId x, size_t axis, int64_t begin, int64_t size);

  TensorType type(ValueId id) const { return recipe_.graph.values[id].type; }
  DType dtype(ValueId id) const { return type(id).dtype; }
  Shape shape(ValueId id) const { return type(id).shape; }
  // Whether every right device has the reference's elements for the value.
  bool IsCertain(ValueId id) const { return certain_[id]; }
  // Gives the values so far that are fit for any use: no indices and no masks.
  std::vector<ValueId> Ordinary() const;
  // Gives one of those with this type, if there is one beside `other`.
  std::optional<ValueId> Earlier(const TensorType& type, ValueId other);

  // Makes a computed value an output, though nodes may use it.
  void Expose(ValueId id);

  // The first output of each node becomes an output of the graph if no node
  // uses any of them.
  Recipe Finish();

 private:
  const Repertoire& repertoire_;
  std::mt19937_64& random_;
  int64_t stretch_;
  Recipe recipe_;
  std::vector<bool> certain_;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_GRAPH_SKETCH_H_
