// The part of Lowering for element-wise ops, products and convolutions.

#include "graph/epilogues.h"
#include "graph/layouts.h"
#include "graph/lowering.h"
#include "graph/maps.h"
#include "kernels.h"

namespace mortise::cpu::graph {
namespace {

// Shapes a vector of channels so that it is broadcast along those of x.
View AlongChannelsOf(const Op& op, const View& x, View vector) {
  if (*op.Find<std::string>("data_format") == "NCHW") {
    vector.shape.resize(x.rank() - 1, 1);
    vector.strides.resize(x.rank() - 1, 0);
  }
  return vector;
}

// Applies Quantize or Dequantize.
View MapQuantization(Schedule& schedule, std::string_view name,
                     std::vector<View> inputs, DType result) {
  const DType dtype = QuantizationDType(inputs[0].dtype, inputs[1].dtype);
  for (View& input : inputs) input = Cast(schedule, input, dtype);
  return Cast(schedule, MapNamed(schedule, name, inputs, inputs[0].shape),
              result);
}

bool ComputesInFloat32(DType dtype) { return ArithmeticOf(dtype) == kFloat32; }

}  // namespace

View Lowering::Widen(const Stored& stored, DType dtype) {
  if (stored.quantization.empty()) {
    return Cast(schedule_, stored.elements, dtype);
  }
  return MapQuantization(
      schedule_, "Dequantize",
      {stored.elements, stored.quantization[0], stored.quantization[1]}, dtype);
}

bool Lowering::AddElementwise(const Node& node) {
  const std::string& name = node.op.name;
  const TensorType& type = OutputOf(node);
  const Loops& loops = schedule_.loops();
  std::vector<View> inputs = InputsOf(node);
  Value& result = Result(node);
  if (name == "Cast" || name == "Dequantize") {
    Stored stored{inputs[0]};
    for (const View& each : std::span(inputs).subspan(1)) {
      stored.quantization.push_back(BroadcastTo(each, type.shape));
    }
    result.view = Widen(stored, type.dtype);
    result.unshared = result.view.region != inputs[0].region;
    if (inputs[0].dtype.bits < type.dtype.bits) {
      result.stored = std::make_unique<Stored>(std::move(stored));
    }
  } else if (name == "Quantize") {
    result.view = MapQuantization(schedule_, "Quantize", inputs, type.dtype);
  } else if (const auto holds =
                 name == "Select" ? ScalarOf(inputs[0]) : std::nullopt) {
    result.view = BroadcastTo(inputs[*holds != 0 ? 1 : 2], type.shape);
    result.unshared = false;
  } else if (name == "Select") {
    result.view =
        Map(schedule_, {"Select", loops.Select(type.dtype), type.dtype}, inputs,
            type.shape, result.output.has_value());
  } else if (name == "BatchNorm") {
    AddBatchNorm(node);
  } else if (name == "BiasAdd") {
    inputs[1] = AlongChannelsOf(node.op, inputs[0], inputs[1]);
    return AddMap(node, *std::ranges::find(loops.maps, "Add", &MapOp::name),
                  inputs);
  } else {
    const MapOp* op =
        inputs.empty() ? nullptr : FindMapOp(loops, node.op, inputs[0].dtype);
    return op && AddMap(node, *op, inputs);
  }
  return true;
}

bool Lowering::AddMap(const Node& node, const MapOp& op,
                      std::vector<View> inputs) {
  const DType dtype = inputs[0].dtype;
  const TensorType& type = OutputOf(node);
  // Its own kernel looks for a divisor of zero.
  if (op.traits.divides && !IsReal(dtype)) return false;
  for (View& input : inputs) input = BroadcastTo(input, type.shape);
  if (Absorb(node, op.name, inputs)) return true;

  View y;
  const double power = op.name == "Pow" ? ScalarOf(inputs[1]).value_or(0) : 0;
  if (power == 2 || power == 3) {
    const View x = Cast(schedule_, inputs[0], ArithmeticOf(dtype));
    y = MapNamed(schedule_, "Mul", {x, x}, type.shape);
    if (power == 3) y = MapNamed(schedule_, "Mul", {y, x}, type.shape);
  } else {
    const TypedLoop loop = op.For(dtype);
    for (View& input : inputs) input = Cast(schedule_, input, loop.dtype);
    y = Map(
        schedule_,
        {op.name, loop.loop, op.compares ? kBool : loop.dtype, op.traits.cost},
        inputs, type.shape, Result(node).output.has_value());
  }
  Result(node).view = Cast(schedule_, y, type.dtype);
  return true;
}

bool Lowering::Absorb(const Node& node, std::string_view op,
                      const std::vector<View>& inputs) {
  const auto absorb = op == "Add"    ? AbsorbAdd
                      : op == "Sub"  ? AbsorbSub
                      : op == "Mul"  ? AbsorbMul
                      : op == "Relu" ? AbsorbRelu
                                     : nullptr;
  for (size_t i = op == "Sub" ? 1 : 0; absorb && i < inputs.size(); ++i) {
    const Value& x = Input(node, i);
    if (!x.unshared || x.uses != 1) continue;
    if (absorb(schedule_, inputs[i], inputs[inputs.size() - 1 - i])) {
      Result(node).view = inputs[i];
      return true;
    }
  }
  return false;
}

void Lowering::AddBatchNorm(const Node& node) {
  const std::vector<View> inputs = InputsOf(node);
  const View& x = inputs[0];
  const DType dtype = ArithmeticOf(x.dtype);
  const Shape& channels = inputs[4].shape;
  const View epsilon = Literal(*node.op.Find<double>("epsilon"), kFloat64);
  const View sum =
      MapNamed(schedule_, "Add",
               {Cast(schedule_, inputs[4], kFloat64), epsilon}, channels);
  const View rstd = MapNamed(schedule_, "Rsqrt", {sum}, channels);
  const auto along = [&](const View& vector) {
    return AlongChannelsOf(node.op, x, Cast(schedule_, vector, dtype));
  };
  const View y = Map(
      schedule_, {"BatchNorm", schedule_.loops().Of(dtype).normalise, dtype, 2},
      {Cast(schedule_, x, dtype), along(inputs[3]), along(rstd),
       along(inputs[1]), along(inputs[2])},
      x.shape);
  Result(node).view = Cast(schedule_, y, x.dtype);
}

bool Lowering::AddMatMul(const Node& node) {
  const TensorType& type = OutputOf(node);
  if (node.op.name != "MatMul" || !ComputesInFloat32(type.dtype)) return false;
  const auto orient = [&](View& view, std::string_view flag) {
    if (*node.op.Find<int64_t>(flag) != 0) view = MatrixTransposed(view);
  };
  View a = Cast(schedule_, Input(node, 0).view, kFloat32);
  orient(a, "transpose_a");
  const Value& factor = Input(node, 1);
  // To a 16-bit dtype, a Cast or a Dequantize also rounds.
  Stored b = factor.stored && type.dtype == kFloat32 ? *factor.stored
                                                     : Stored{factor.view};
  for (View& each : b.quantization) orient(each, "transpose_b");
  if (!SuitsProduct(b)) b = {factor.view};
  orient(b.elements, "transpose_b");
  Result(node).view =
      Cast(schedule_, AddProduct(schedule_, a, b, type.shape, WantedOf(node)),
           type.dtype);
  return true;
}

bool Lowering::AddConv2D(const Node& node) {
  const TensorType& type = OutputOf(node);
  if (node.op.name != "Conv2D" || !ComputesInFloat32(type.dtype)) return false;
  const Order order = *node.op.Find<std::string>("data_format") == "NCHW"
                          ? ChannelsLastOrder()
                          : RowMajor(4);
  const Value& filter = Input(node, 1);
  const bool narrow =
      filter.stored && type.dtype == kFloat32 && SuitsProduct(*filter.stored);
  const View y = AddConvolution(
      schedule_, WithChannelsLast(node.op),
      Transposed(Cast(schedule_, Input(node, 0).view, kFloat32), order),
      narrow ? *filter.stored : Stored{filter.view},
      Permuted(type.shape, order));
  Result(node).view =
      Cast(schedule_, Transposed(y, Inverse(order)), type.dtype);
  return true;
}

}  // namespace mortise::cpu::graph
