// Several of oneDNN's ops lose a NaN, which ours must keep: see [graph-values].
// Relu, Softmax and MaxPool are put right here. Exp, Maximum, Minimum, Max and
// Min are left to the host, and so is Log, which is too coarse near 1.
//
// `mortise check` also finds some of oneDNN 3.13's fusions wrong. Each is kept
// from happening by putting a tensor into `stored_`, with a comment.

#include "translation.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace onednn {
namespace {

using Name = dnnl::graph::op::attr;

// Whether the op has this name and exactly these attributes.
bool Is(const Op& op, std::string_view name,
        std::initializer_list<std::string_view> attributes = {}) {
  return op.name == name &&
         std::ranges::equal(op.attributes, attributes, {}, &Attribute::name);
}

bool Flag(const Op& op, std::string_view name) {
  return *op.Find<int64_t>(name) != 0;
}

}  // namespace

Translation::Translation(const Graph& graph)
    : graph_(graph),
      used_(graph.values.size()),
      stored_(graph.outputs.begin(), graph.outputs.end()) {
  for (const Graph::Value& value : graph.values) types_.push_back(value.type);
  for (const Id id : graph.outputs) used_[id] = true;
  for (const Graph::Node& node : graph.nodes) {
    for (const Id id : node.inputs) used_[id] = true;
  }
}

bool Translation::Add(const Graph::Node& node) {
  const auto& [op, x, outputs] = node;
  const auto fits = [&](Id id) {
    constexpr int64_t kHighestRank = 6;
    return RankOf(id) <= kHighestRank && ElementCount(types_[id].shape) > 0;
  };
  if (x.empty() || !std::ranges::all_of(x, fits) || !fits(outputs[0]) ||
      types_[outputs[0]].dtype != kFloat32) {
    return false;
  }
  // LayerNorm also gives each row's statistics, which only training needs.
  if (std::any_of(outputs.begin() + 1, outputs.end(),
                  [&](Id id) { return used_[id]; })) {
    return false;
  }
  const Id y = outputs[0];
  if (AddElementwise(op, x, y)) {
    LimitBroadcasts(x, y);
    return true;
  }
  return AddLayer(op, x, y) || AddWindow(op, x, y) || AddShaping(op, x, y) ||
         AddAttention(op, x, y);
}

// oneDNN misplaces some broadcast operands of fused ops. So an element-wise op
// that has one is fused only if it is a scalar, or a product's bias or scale.
void Translation::LimitBroadcasts(const Ids& x, Id y) {
  for (const Id id : x) {
    if (channel_axes_.contains(id) && types_[id] == types_[y]) {
      channel_axes_[y] = channel_axes_[id];
    }
  }
  const auto is_safe = [&](Id id) {
    const Shape& shape = types_[id].shape;
    const int64_t count = ElementCount(shape);
    if (count == 1 || shape == types_[y].shape) return true;
    if (!channel_axes_.contains(y)) return false;
    const int64_t axis = RankOf(id) + channel_axes_[y];
    return axis >= 0 && shape[axis] == count;
  };
  if (std::ranges::all_of(x, is_safe)) return;
  channel_axes_.erase(y);
  for (const Id id : x) {
    if (types_[id].dtype == kFloat32) stored_.insert(id);
  }
}

bool Translation::AddElementwise(const Op& op, const Ids& x, Id y) {
  static constexpr std::pair<const char*, Kind> kSame[] = {
      {"Add", Kind::Add},    {"Sub", Kind::Subtract},   {"Mul", Kind::Multiply},
      {"Div", Kind::Divide}, {"Abs", Kind::Abs},        {"Sqrt", Kind::Sqrt},
      {"Tanh", Kind::Tanh},  {"Sigmoid", Kind::Sigmoid}};
  for (const auto& [name, kind] : kSame) {
    if (Is(op, name)) {
      Emit(kind, x, y);
      return true;
    }
  }
  if (Is(op, "Relu")) {
    // Unlike oneDNN's ReLU, this keeps a NaN. It fuses just as well.
    Emit(Kind::Elu, x, y).set_attr(Name::alpha, 0.0F);
  } else if (Is(op, "Select") &&
             (types_[x[1]] == types_[y] || types_[x[2]] == types_[y])) {
    Emit(Kind::Select, x, y);  // Its condition cannot widen the result.
  } else if (Is(op, "Gelu", {"approximate"})) {
    Emit(Kind::GELU, x, y)
        .set_attr<std::string>(
            Name::mode, Flag(op, "approximate") ? "gelu_tanh" : "gelu_erf");
  } else {
    return false;
  }
  return true;
}

bool Translation::AddLayer(const Op& op, const Ids& x, Id y) {
  const int64_t last = RankOf(y) - 1;
  const auto epsilon = [&] {
    return static_cast<float>(*op.Find<double>("epsilon"));
  };
  if (Is(op, "MatMul", {"transpose_a", "transpose_b"})) {
    Emit(Kind::MatMul, x, y)
        .set_attr(Name::transpose_a, Flag(op, "transpose_a"))
        .set_attr(Name::transpose_b, Flag(op, "transpose_b"));
    channel_axes_[y] = -1;
  } else if (Is(op, "LayerNorm", {"epsilon"}) && last >= 1 && last <= 4) {
    Emit(Kind::LayerNorm, x, y)
        .set_attr(Name::keep_stats, false)
        .set_attr(Name::epsilon, epsilon());
  } else if (Is(op, "RmsNorm", {"epsilon"}) && last >= 1 && last <= 4) {
    Emit(Kind::RMSNorm, x, y).set_attr(Name::epsilon, epsilon());
  } else if (Is(op, "Softmax") && types_[y].shape.back() > 1) {
    // A row's sum is 1, or else it spreads a NaN over all of the row.
    const Id rows = Apply(Kind::SoftMax, x);
    ops_.back().set_attr(Name::axis, last);
    Shape shape = types_[y].shape;
    shape.back() = 1;
    const Id sums = NewTensor(shape);
    Emit(Kind::ReduceSum, {rows}, sums)
        .set_attr(Name::axes, Integers{last})
        .set_attr(Name::keep_dims, true);
    Emit(Kind::Divide, {rows, sums}, y);
  } else if ((Is(op, "Sum", {"axes", "keep_dims"}) ||
              Is(op, "Mean", {"axes", "keep_dims"})) &&
             ElementCount(types_[x[0]].shape) > ElementCount(types_[y].shape)) {
    Emit(op.name == "Sum" ? Kind::ReduceSum : Kind::ReduceMean, x, y)
        .set_attr(Name::axes, *op.Find<Integers>("axes"))
        .set_attr(Name::keep_dims, Flag(op, "keep_dims"));
    stored_.insert(y);  // Some fusions into a reduction fail to compile.
  } else {
    return false;
  }
  return true;
}

bool Translation::AddWindow(const Op& op, const Ids& x, Id y) {
  const auto planes = [&] {
    return *op.Find<std::string>("data_format") == "NCHW";
  };
  const auto slide = [&](Kind kind, const Ids& inputs,
                         Id output) -> dnnl::graph::op& {
    const Integers& pads = *op.Find<Integers>("paddings");
    return Emit(kind, inputs, output)
        .set_attr(Name::strides, *op.Find<Integers>("strides"))
        .set_attr(Name::pads_begin, Integers{pads[0], pads[2]})
        .set_attr(Name::pads_end, Integers{pads[1], pads[3]})
        .set_attr<std::string>(Name::data_format, planes() ? "NCX" : "NXC");
  };
  const auto pool = [&](Kind kind, Id input, Id output) {
    slide(kind, {input}, output)
        .set_attr(Name::kernel, *op.Find<Integers>("window"));
    if (kind == Kind::AvgPool) ops_.back().set_attr(Name::exclude_pad, true);
    // One of oneDNN's pools gives a wrong result if a later op is fused into
    // it.
    stored_.insert(output);
    return output;
  };
  const auto is_pool = [&](const char* name) {
    return Is(op, name,
              {"window", "strides", "padding", "paddings", "data_format"});
  };
  if (Is(op, "Conv2D",
         {"dilations", "strides", "padding", "paddings", "data_format"}) ||
      Is(op, "GroupedConv2D",
         {"groups", "dilations", "strides", "padding", "paddings",
          "data_format"})) {
    const int64_t* groups = op.Find<int64_t>("groups");
    slide(Kind::Convolution, x, y)
        .set_attr(Name::dilations, *op.Find<Integers>("dilations"))
        .set_attr<int64_t>(Name::groups, groups ? *groups : 1)
        .set_attr<std::string>(Name::weights_format, "XIO");
    channel_axes_[y] = planes() ? -3 : -1;
    // oneDNN would fuse a depthwise one into the one before, and then fail.
    if (types_[x[1]].shape[2] == 1) stored_.insert(x[0]);
  } else if (is_pool("AvgPool")) {
    pool(Kind::AvgPool, x[0], y);
  } else if (is_pool("MaxPool")) {
    // oneDNN skips a NaN, and gives -FLT_MAX for a window of minus infinities.
    // The divisor is NaN for the first, 0 for the second, and otherwise 1.
    const Id greatest = pool(Kind::MaxPool, x[0], NewTensor(types_[y].shape));
    const Id counted =
        Apply(Kind::Sigmoid, {Apply(Kind::Add, {x[0], Number(FLT_MAX)})});
    const Id share = pool(Kind::AvgPool, counted, NewTensor(types_[y].shape));
    const Id divisor =
        Apply(Kind::Tanh, {Apply(Kind::Multiply, {share, Number(FLT_MAX)})});
    Emit(Kind::Divide, {greatest, divisor}, y);
  } else {
    return false;
  }
  return true;
}

bool Translation::AddShaping(const Op& op, const Ids& x, Id y) {
  if (RankOf(x[0]) == 0 || RankOf(y) == 0) return false;
  if (Is(op, "Reshape", {"shape"})) {
    const Shape& shape = types_[y].shape;
    Emit(Kind::StaticReshape, x, y)
        .set_attr(Name::shape, Integers(shape.begin(), shape.end()))
        .set_attr(Name::special_zero, false);
  } else if (Is(op, "Transpose", {"perm"})) {
    Emit(Kind::StaticTranspose, x, y)
        .set_attr(Name::order, *op.Find<Integers>("perm"));
    // Between two reshapes, oneDNN takes it for a shuffle, and may crash.
    stored_.insert(y);
  } else {
    return false;
  }
  return true;
}

// The host expands the forms that this declines, and the products and the
// softmax of those then come here one by one.
bool Translation::AddAttention(const Op& op, const Ids& x, Id y) {
  if (!Is(op, "Attention", {"scale", "causal"}) || Flag(op, "causal") ||
      types_[x[0]].shape[1] != types_[x[1]].shape[1]) {
    return false;
  }
  Shape shape = types_[y].shape;
  shape.back() = types_[x[1]].shape[2];
  Id scores = NewTensor(shape);
  Emit(Kind::MatMul, {x[0], x[1]}, scores).set_attr(Name::transpose_b, true);
  const auto scale = static_cast<float>(*op.Find<double>("scale"));
  scores = Apply(Kind::Multiply, {scores, Number(scale)});
  const Graph::Value& mask = graph_.values[x[3]];
  if (mask.type.dtype == kFloat32) {
    // As in LimitBroadcasts. The usual mask has an element for each key.
    if (RankOf(x[3]) < 4 || mask.type.shape[3] != shape[3])
      stored_.insert(scores);
    scores = Apply(Kind::Add, {scores, x[3]});
  } else if (mask.kind != Graph::kConstant || RankOf(x[3]) > 0 ||
             !*At(mask.constant)) {
    const Id unmasked = std::exchange(scores, NewTensor(shape));
    Emit(Kind::Select, {x[3], unmasked, Number(-INFINITY)}, scores);
    stored_.insert(scores);  // oneDNN's fused attention gets this Select wrong.
  }
  const Id weights = Apply(Kind::SoftMax, {scores});
  ops_.back()
      .set_attr<int64_t>(Name::axis, 3)
      .set_attr<std::string>(Name::mode, "inf_as_zero");
  Emit(Kind::MatMul, {weights, x[2]}, y);
  return true;
}

std::vector<dnnl::graph::partition> Translation::Partition() {
  dnnl::graph::graph whole(dnnl::engine::kind::cpu);
  for (const dnnl::graph::op& op : ops_) whole.add_op(op);
  // An End keeps oneDNN from fusing away a tensor.
  Id next = ops_.size();
  for (const Id id : stored_) {
    whole.add_op({next++, Kind::End, {Describe(id)}, {}});
  }
  whole.finalize();
  std::vector<dnnl::graph::partition> partitions = whole.get_partitions();
  std::erase_if(partitions, [&](const dnnl::graph::partition& partition) {
    return partition.get_ops()[0] >= ops_.size() && !partition.is_supported();
  });
  return partitions;
}

dnnl::graph::op& Translation::Emit(Kind kind, const Ids& inputs, Id output) {
  dnnl::graph::op& op = ops_.emplace_back(ops_.size(), kind);
  for (const Id id : inputs) op.add_input(Describe(id));
  op.add_output(Describe(output));
  // Fused with some ops, oneDNN's Sigmoid makes 0 of a NaN.
  if (kind == Kind::Sigmoid) stored_.insert({inputs[0], output});
  return op;
}

Translation::Id Translation::Apply(Kind kind, const Ids& inputs) {
  const Id output = NewTensor(types_[inputs[0]].shape);
  Emit(kind, inputs, output);
  return output;
}

Translation::Id Translation::NewTensor(Shape shape) {
  types_.push_back({kFloat32, std::move(shape)});
  return types_.size() - 1;
}

Translation::Id Translation::Number(float value) {
  return numbers_.emplace(NewTensor({1}), value).first->first;
}

LogicalTensor Translation::Describe(Id id) const {
  const auto& [dtype, shape] = types_[id];
  // oneDNN packs a constant at the first launch, and keeps that form.
  const bool constant =
      id < graph_.values.size() && graph_.values[id].kind == Graph::kConstant;
  return {id,
          dtype == kBool ? LogicalTensor::data_type::boolean
                         : LogicalTensor::data_type::f32,
          Integers(shape.begin(), shape.end()),
          LogicalTensor::layout_type::strided,
          constant ? LogicalTensor::property_type::constant
                   : LogicalTensor::property_type::variable};
}

}  // namespace onednn
