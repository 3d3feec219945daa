#include "graph/layouts.h"

#include "graph/calls.h"
#include "graph/maps.h"

namespace mortise::cpu::graph {
namespace {

constexpr int kNoFilter = -1;

struct ImageOp {
  std::string_view name;
  // Whether its kernel works on NHWC anyway. The others are given NHWC only if
  // an input lies so already.
  bool always;
  // The operand that is no image, counting the inputs and then the outputs.
  int filter = kNoFilter;
};

constexpr ImageOp kImageOps[] = {{"Conv2D", true, 1},
                                 {"Conv2DBackpropInput", true, 0},
                                 {"Conv2DBackpropFilter", true, 2},
                                 {"GroupedConv2D", true, 1},
                                 {"GroupedConv2DBackpropInput", false, 0},
                                 {"GroupedConv2DBackpropFilter", false, 2},
                                 {"MaxPool", true},
                                 {"MaxPoolGrad", true},
                                 {"AvgPool", true},
                                 {"AvgPoolGrad", true},
                                 {"Resize", false}};

// The op must have the attribute.
Integers& IntegersOf(Op& op, std::string_view name) {
  return std::get<Integers>(
      std::ranges::find(op.attributes, name, &Attribute::name)->value);
}

// Whether the view is dense in `order`, and would have to be copied otherwise.
bool LiesIn(const View& view, const Order& order) {
  return IsDense(view, order) && !IsDense(view, RowMajor(view.rank()));
}

// Calls an op that was rewritten for operands in `order`, and whose outputs
// then come in `after`.
std::vector<View> CallPermuted(Schedule& schedule, const Op& op,
                               std::vector<View> inputs,
                               std::vector<TensorType> outputs,
                               const Order& order, const Order& after,
                               int filter = kNoFilter) {
  int operand = 0;
  for (View& input : inputs) {
    if (operand++ != filter) input = Transposed(input, order);
  }
  if (operand == filter) return Call(schedule, op, std::move(inputs), outputs);
  for (TensorType& output : outputs) {
    output.shape = Permuted(output.shape, after);
  }
  std::vector<View> results = Call(schedule, op, std::move(inputs), outputs);
  for (View& result : results) result = Transposed(result, Inverse(after));
  return results;
}

}  // namespace

Order ChannelsLastOrder() { return {0, 2, 3, 1}; }

Op WithChannelsLast(Op op) {
  for (Attribute& attribute : op.attributes) {
    if (attribute.name == "data_format") attribute.value = "NHWC";
    if (attribute.name == "input_shape") {
      auto& shape = std::get<Integers>(attribute.value);
      std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    }
  }
  return op;
}

std::vector<View> CallAsLaidOut(Schedule& schedule, Op op,
                                std::vector<View> inputs,
                                std::vector<TensorType> outputs) {
  const ImageOp* image = std::ranges::find(kImageOps, op.name, &ImageOp::name);
  if (image != std::end(kImageOps)) {
    const Order order = ChannelsLastOrder();
    if (*op.Find<std::string>("data_format") == "NCHW" &&
        (image->always || LiesIn(inputs[image->filter == 0 ? 1 : 0], order))) {
      return CallPermuted(schedule, WithChannelsLast(std::move(op)),
                          std::move(inputs), std::move(outputs), order, order,
                          image->filter);
    }
  }
  const bool reduces = op.Find<int64_t>("keep_dims") != nullptr;
  if ((!reduces && op.name != "Pad") ||
      !LiesIn(inputs[0], OrderOf(inputs[0]))) {
    return Call(schedule, op, std::move(inputs), outputs);
  }
  const Order order = OrderOf(inputs[0]);
  const Order after = reduces ? OrderAfterReduction(op, order) : order;
  if (reduces) {
    Integers& axes = IntegersOf(op, "axes");
    for (int64_t& axis : axes) axis = Inverse(order)[axis];
    std::ranges::sort(axes);
  } else {
    Integers& paddings = IntegersOf(op, "paddings");
    const Integers old = paddings;
    for (size_t axis = 0; axis < order.size(); ++axis) {
      std::copy_n(&old[2 * order[axis]], 2, &paddings[2 * axis]);
    }
  }
  return CallPermuted(schedule, op, std::move(inputs), std::move(outputs),
                      order, after);
}

}  // namespace mortise::cpu::graph
