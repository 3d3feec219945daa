#include "suites/device/open_results.h"

#include <cmath>

namespace mortise::conformance {
namespace {

void MakeFinite(Array& array, bool keep_least_infinity = false) {
  for (int64_t i = 0, count = array.count(); i < count; ++i) {
    const double value = array.Get(i);
    if (!std::isfinite(value) && !(keep_least_infinity && value < 0)) {
      array.Set(i, 1);
    }
  }
}

// Of the updates that go to one place, any may be kept. So each is made equal
// to the one that the reference keeps, by gathering them back from its result.
void EqualizeRepeatedUpdates(Oracle& oracle, Example& example) {
  const Op& op = example.signature.op;
  const int64_t* axis = op.Find<int64_t>("axis");
  const Op gather =
      axis ? Op{"GatherElements", {{"axis", *axis}}} : Op{"GatherNd"};
  Array& updates = example.inputs[2];
  updates = oracle.Run({{gather, {}, {updates.type}},
                        {oracle.Run(example)[0], example.inputs[1]}})[0];
}

// Whether a partial product overflows depends on the order of the factors. So
// a factor becomes 1 or -1 once those of its result have used up the range.
void KeepProductsInRange(Example& example) {
  constexpr double kMostExponents = 100;
  Array& x = example.inputs[0];
  const Shape& shape = x.type.shape;
  Shape kept = shape;
  for (const int64_t axis : *example.signature.op.Find<Integers>("axes")) {
    kept[axis] = 1;
  }
  // For each result, the exponents of the factors above 1 and of those below.
  std::vector<double> used(2 * ElementCount(kept));
  // The last factors come first, since it is those that a kernel tends to lose.
  for (int64_t i = x.count(); i-- > 0;) {
    const double exponent = std::log2(std::fabs(x.Get(i)));
    if (!std::isfinite(exponent)) continue;
    int64_t result = 0;
    for (int64_t rest = i, axis = std::ssize(shape); axis-- > 0;) {
      result = result * kept[axis] + rest % shape[axis] % kept[axis];
      rest /= shape[axis];
    }
    // A float16 must also be able to hold the result.
    const double most = x.type.dtype == kFloat16 ? 12 : kMostExponents;
    double& sum = used[2 * result + (exponent < 0)];
    if ((sum += std::fabs(exponent)) > most) {
      x.Set(i, std::copysign(1, x.Get(i)));
    }
  }
}

}  // namespace

void AvoidOpenResults(Oracle& oracle, Example& example) {
  const Op& op = example.signature.op;
  std::vector<Array>& inputs = example.inputs;
  if (!FindOp(op.name)) return;
  // A convolution may or may not multiply these by its padding.
  if (op.name.ends_with("Conv2D") || op.name.ends_with("BackpropFilter")) {
    MakeFinite(inputs[1]);
  } else if (op.name.ends_with("BackpropInput")) {
    MakeFinite(inputs[0]);
  } else if (op.name == "Attention") {
    for (size_t i = 0; i < 4; ++i) MakeFinite(inputs[i], i == 3);
  } else if (op.name == "Resize") {
    if (*op.Find<std::string>("method") != "nearest") MakeFinite(inputs[0]);
  } else if (op.name == "ScatterNd" || op.name == "ScatterElements") {
    if (*op.Find<std::string>("reduction") == "set") {
      EqualizeRepeatedUpdates(oracle, example);
    }
  } else if (op.name == "Prod" && IsFloat(inputs[0].type.dtype)) {
    KeepProductsInRange(example);
  }
}

}  // namespace mortise::conformance
