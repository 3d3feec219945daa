#include "suites/graph/sketch.h"

#include <algorithm>

#include "expect.h"
#include "suites/graph/bounds.h"

namespace mortise::conformance {

Array Recipe::Draw(ValueId id, Flavor flavor, std::mt19937_64& random) const {
  const TensorType& type = graph.values[id].type;
  const Source& source = sources[id];
  // Cast takes one input of any type, so any value can be a sample of it.
  const Sample sample{{{type.shape, source.domain, {}, source.values}}};
  Array array =
      Must(mortise::Draw(*FindOp("Cast"), sample, type.dtype, flavor, random),
           "drawing a value")
          .inputs[0];
  if (source.scale == 1 || !IsFloat(type.dtype)) return array;
  for (int64_t i = 0, count = array.count(); i < count; ++i) {
    array.Set(i, array.Get(i) * source.scale);
  }
  return array;
}

int64_t Sketch::Below(int64_t count) {
  if (count <= 0) throw Misfit{};
  return static_cast<int64_t>(random_() % count);
}

int64_t Sketch::Between(int64_t least, int64_t most) {
  return least + Below(most - least + 1);
}

int64_t Sketch::Extent(int64_t most) {
  most *= stretch_;
  if (OneIn(64)) return 0;
  if (most < 8 || OneIn(3 * stretch_)) {
    return Between(1, std::min<int64_t>(most, 7));
  }
  std::vector<int64_t> sizes = {Between(8, most)};
  for (int64_t edge = 8; edge <= most; edge *= 2) {
    sizes.insert(sizes.end(), {edge, edge + 1});
  }
  return OneOf(sizes);
}

DType Sketch::FloatFor(std::string_view op) {
  std::vector<DType> choices(9, kFloat32);
  choices.insert(choices.end(), {kFloat16, kBFloat16, kFloat64});
  std::vector<DType> marked = choices;
  std::erase_if(marked, [&](DType one) { return !repertoire_.Has(op, one); });
  return OneOf(marked.empty() || OneIn(16) ? choices : marked);
}

std::string Sketch::OpOf(std::initializer_list<const char*> ops, DType dtype) {
  std::vector<const char*> choices;
  std::vector<const char*> marked;
  for (const char* op : ops) {
    if (std::ranges::count(FindOp(op)->dtypes, dtype) == 0) continue;
    choices.push_back(op);
    if (repertoire_.Has(op, dtype)) marked.push_back(op);
  }
  return OneOf(marked.empty() || OneIn(8) ? choices : marked);
}

ValueId Sketch::Leaf(Graph::Kind kind, TensorType type, Source source) {
  Graph& graph = recipe_.graph;
  const ValueId id = graph.values.size();
  graph.values.push_back({std::move(type), kind});
  recipe_.sources.push_back(std::move(source));
  certain_.push_back(true);
  if (kind == Graph::kInput || kind == Graph::kDonated) {
    graph.inputs.push_back(id);
  }
  return id;
}

ValueId Sketch::Input(TensorType type, Source source) {
  return Leaf(OneIn(4) ? Graph::kDonated : Graph::kInput, std::move(type),
              std::move(source));
}

ValueId Sketch::Parameter(TensorType type, Source source) {
  if (OneIn(4)) return Input(std::move(type), std::move(source));
  return Leaf(Graph::kConstant, std::move(type), std::move(source));
}

ValueId Sketch::Scalar(DType dtype, double value) {
  return Leaf(Graph::kConstant, {dtype, {}}, Exactly({value}));
}

std::vector<ValueId> Sketch::RunAll(const Op& op,
                                    const std::vector<ValueId>& inputs) {
  const OpDefinition& definition = *FindOp(op.name);
  std::vector<TensorType> types;
  bool certain = true;
  for (const ValueId id : inputs) {
    types.push_back(type(id));
    certain = certain && certain_[id];
  }
  const auto signature =
      Infer(definition, Must(CompleteAttributes(definition, op), op.name),
            std::move(types));
  if (!signature.ok()) throw Misfit{};
  Graph::Node node{signature->op, inputs};
  for (const TensorType& output : signature->outputs) {
    node.outputs.push_back(Leaf(Graph::kComputed, output));
    certain_.back() =
        certain && !(IsFloat(output.dtype) && MayRound(definition));
  }
  return recipe_.graph.nodes.emplace_back(std::move(node)).outputs;
}

ValueId Sketch::Run(std::string op, const std::vector<ValueId>& inputs,
                    std::vector<Attribute> attributes) {
  return RunAll({std::move(op), std::move(attributes)}, inputs)[0];
}

ValueId Sketch::Reshape(ValueId x, const Shape& shape) {
  return Run("Reshape", {x}, {{"shape", Integers(shape.begin(), shape.end())}});
}

ValueId Sketch::Transpose(ValueId x, Integers perm) {
  return Run("Transpose", {x}, {{"perm", std::move(perm)}});
}

ValueId Sketch::Cast(ValueId x, DType dtype) {
  return Run("Cast", {x}, {{"dtype", ToString(dtype)}});
}

ValueId Sketch::Slice(ValueId x, size_t axis, int64_t begin, int64_t size) {
  const size_t rank = shape(x).size();
  Integers begins(rank, 0);
  Integers sizes(rank, -1);
  begins[axis] = begin;
  sizes[axis] = size;
  return Run("Slice", {x}, {{"begin", begins}, {"size", sizes}});
}

std::vector<ValueId> Sketch::Ordinary() const {
  std::vector<ValueId> ids;
  for (ValueId id = 0; id < recipe_.sources.size(); ++id) {
    if (recipe_.sources[id].domain == SampleInput::kAny) ids.push_back(id);
  }
  return ids;
}

std::optional<ValueId> Sketch::Earlier(const TensorType& wanted,
                                       ValueId other) {
  std::vector<ValueId> ids = Ordinary();
  std::erase_if(ids,
                [&](ValueId id) { return id == other || type(id) != wanted; });
  if (ids.empty()) return std::nullopt;
  return OneOf(ids);
}

void Sketch::Expose(ValueId id) {
  Graph& graph = recipe_.graph;
  if (graph.values[id].kind == Graph::kComputed &&
      std::ranges::count(graph.outputs, id) == 0) {
    graph.outputs.push_back(id);
  }
}

Recipe Sketch::Finish() {
  Graph& graph = recipe_.graph;
  std::vector<bool> used(graph.values.size());
  for (const Graph::Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) used[id] = true;
  }
  for (const Graph::Node& node : graph.nodes) {
    if (std::ranges::none_of(node.outputs,
                             [&](ValueId id) -> bool { return used[id]; })) {
      Expose(node.outputs[0]);
    }
  }
  Shuffle(graph.inputs);
  Shuffle(graph.outputs);
  return std::move(recipe_);
}

}  // namespace mortise::conformance
