#include "device/rules.h"

namespace mortise::tensorflow {
namespace {

using Reducer = std::function<Tensor(Call&, const std::vector<Attribute>&)>;

// TensorFlow takes the axes in a tensor of any rank.
std::function<bool(Call&)> Reduction(Reducer reduce) {
  return [reduce = std::move(reduce)](Call& c) {
    const std::optional<Integers> axes = c.IntegersAt(1, c.rank(1));
    if (!axes) return false;
    if (axes->empty()) return c.Give(c.input(0));
    return c.Give(reduce(
        c, {{"axes", *axes}, {"keep_dims", c.attribute("keep_dims").integer}}));
  };
}

std::function<bool(Call&)> Reduction(const char* op) {
  return Reduction([op](Call& c, const std::vector<Attribute>& over) {
    return c(op, {c[0]}, over);
  });
}

// Reverses the order of numbers. The least integer has no negative.
Tensor Flip(Call& c, const Tensor& x) {
  if (c.dtype(0) == kUInt8) return c("Sub", {c.Scalar(UINT8_MAX), x});
  return c.dtype(0).code == MORTISE_DTYPE_INT ? c("Sub", {c.Scalar(-1), x})
                                              : c("Neg", {x});
}

Tensor Any(Call& c, const std::vector<Attribute>& over) {
  return c("Greater",
           {c("Max", {c.Cast(c[0], kInt32)}, over), c.ops().Scalar(0, kInt32)});
}
Tensor All(Call& c, const std::vector<Attribute>& over) {
  return c("Greater",
           {c("Min", {c.Cast(c[0], kInt32)}, over), c.ops().Scalar(0, kInt32)});
}

bool Position(Call& c, bool of_least) {
  const std::optional<int64_t> axis = c.AxisAt(1, c.rank(0));
  const std::optional<DType> dtype = c.DTypeAttribute("output_type");
  if (!axis || !dtype) return false;
  const Tensor x = of_least ? Flip(c, c[0]) : c[0];
  return c.Give(c.Cast(c("ArgMax", {x}, {{"axis", *axis}}), *dtype));
}

Tensor L2Loss(Call& c) {
  const Tensor x = c[0];
  return c("Mul", {c("Sum", {c("Mul", {x, x})}), c.Scalar(0.5)});
}

bool Cumsum(Call& c) {
  const std::optional<int64_t> axis = c.AxisAt(1, c.rank(0));
  return axis && c.Give(c("CumSum", {c[0]},
                          {{"axis", *axis},
                           {"exclusive", c.attribute("exclusive").integer},
                           {"reverse", c.attribute("reverse").integer}}));
}

// Ours always sorts, which TensorFlow allows.
bool TopK(Call& c) {
  const std::optional<int64_t> k = c.IntegerAt(1);
  const DType dtype = c.DTypeAttribute("index_type").value_or(kInt32);
  if (!k || c.rank(0) == 0 ||
      (dtype != kInt64 && (dtype != kInt32 || c.shape(0).back() > INT32_MAX))) {
    return false;
  }
  const std::vector<Tensor> top =
      c.ops().Execute({"TopK", {{"k", *k}}}, {c[0]}, 2);
  return c.GiveAll({top[0], c.Cast(top[1], dtype)});
}

}  // namespace

Rules ReductionRules() {
  using enum Rule::Types;
  return {
      {"Sum", "Ti", kNumbers, Reduction("Sum")},
      {"Mean", "Ti", kNumbers, Reduction("Mean")},
      {"Max", "Ti", kNumbers, Reduction("Max")},
      {"Min", "Ti", kNumbers, Reduction("Min")},
      {"Prod", "Ti", kNumbers, Reduction("Prod")},
      {"Any", "bi", kAny, Reduction(Any)},
      {"All", "bi", kAny, Reduction(All)},
      {"ArgMax", "Ti", kNumbers, [](Call& c) { return Position(c, false); }},
      {"ArgMin", "Ti", kNumbers, [](Call& c) { return Position(c, true); }},
      {"L2Loss", "T", kFloats, By(L2Loss)},
      {"Cumsum", "Ti", kNumbers, Cumsum},
      {"TopKV2", "Ti", kNumbers, TopK},
  };
}

}  // namespace mortise::tensorflow
