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
  }
}

}  // namespace mortise::conformance
