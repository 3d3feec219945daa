#include <algorithm>

#include "device/rules.h"

namespace mortise::tensorflow {
namespace {

bool Product(Call& c, const char* first_flag, const char* second_flag) {
  return c.Give(c("MatMul", {c[0], c[1]},
                  {{"transpose_a", c.attribute(first_flag).integer},
                   {"transpose_b", c.attribute(second_flag).integer}}));
}

bool MatMul(Call& c) {
  return c.rank(0) == 2 && c.rank(1) == 2 &&
         Product(c, "transpose_a", "transpose_b");
}

bool BatchMatMulV2(Call& c) { return Product(c, "adj_x", "adj_y"); }

// The first version does not broadcast.
bool BatchMatMul(Call& c) {
  return c.rank(0) >= 2 && c.rank(0) == c.rank(1) &&
         std::equal(c.shape(0).begin(), c.shape(0).end() - 2,
                    c.shape(1).begin()) &&
         BatchMatMulV2(c);
}

// The two factors and the product may each have another dtype.
bool BatchMatMulV3(Call& c) {
  const std::optional<DType> product = c.DTypeAttribute("Tout");
  if (product == c.dtype(0) && product == c.dtype(1)) {
    return product != kBool && BatchMatMulV2(c);
  }
  const auto is_byte = [](DType t) { return t == kInt8 || t == kUInt8; };
  if (product != kInt32 || !is_byte(c.dtype(0)) || !is_byte(c.dtype(1))) {
    return false;
  }
  const Tensor a =
      c.attribute("adj_x").integer ? c("MatrixTranspose", {c[0]}) : c[0];
  return c.Give(c("IntegerMatMul",
                  {a, c[1], c.Scalar(0), c.ops().Scalar(0, c.dtype(1))},
                  {{"transpose_b", c.attribute("adj_y").integer}}));
}

bool BiasAdd(Call& c) {
  return c.Give(c("BiasAdd", {c[0], c[1]},
                  {{"data_format", c.attribute("data_format").text}}));
}

bool BiasAddGrad(Call& c) {
  const std::string& format = c.attribute("data_format").text;
  if (c.rank(0) < 2 || (format != "NHWC" && format != "NCHW")) return false;
  const int64_t channels = format == "NCHW" ? 1 : c.rank(0) - 1;
  Integers axes;
  for (int64_t axis = 0; axis < c.rank(0); ++axis) {
    if (axis != channels) axes.push_back(axis);
  }
  return c.Give(c("Sum", {c[0]}, {{"axes", axes}}));
}

bool CrossEntropy(Call& c) {
  if (c.rank(0) != 2 || c.shape(0) != c.shape(1)) return false;
  c.Widen();
  const Tensor logits = c[0], labels = c[1];
  const Tensor terms =
      c("Mul", {labels, c("Neg", {c("LogSoftmax", {logits})})});
  return c.GiveAll({c("Sum", {terms}, {{"axes", Integers{1}}}),
                    c("Sub", {c("Softmax", {logits}), labels})});
}

bool SparseCrossEntropy(Call& c) {
  return c.GiveAll(c.ops().Execute({"SparseSoftmaxCrossEntropyWithLogits"},
                                   {c[0], c[1]}, 2));
}

}  // namespace

Rules LayerRules() {
  using enum Rule::Types;
  return {
      {"MatMul", "TT", kNumbers, MatMul},
      {"BatchMatMul", "TT", kNumbers, BatchMatMul},
      {"BatchMatMulV2", "TT", kNumbers, BatchMatMulV2},
      {"BatchMatMulV3", "xx", kAny, BatchMatMulV3},
      {"BiasAdd", "TT", kNumbers, BiasAdd},
      {"BiasAddGrad", "T", kNumbers, BiasAddGrad},
      {"Softmax", "T", kFloats, Directly("Softmax")},
      {"LogSoftmax", "T", kFloats, Directly("LogSoftmax")},
      {"SoftmaxCrossEntropyWithLogits", "TT", kFloats, CrossEntropy},
      {"SparseSoftmaxCrossEntropyWithLogits", "Ti", kFloats,
       SparseCrossEntropy},
  };
}

}  // namespace mortise::tensorflow
