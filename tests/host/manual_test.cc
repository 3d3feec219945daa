// The code that the manual quotes. tests/package holds the pages to it.

#include "support/tensors.h"

namespace mortise {
namespace {

class Manual : public OnCpu {
 protected:
  const Context context{};
  const Host& host = host_;
  Place place = cpu_;
};

TEST_F(Manual, ChainsOps) {
  const Tensor x = Must(place.Create<double>(context, {1, 2}, {1, 2}));
  const Tensor w = Must(place.Create<double>(context, {2, 2}, {1, -1, 2, -2}));
  const Tensor b = Vector({1, 1});
  const auto layer = [&] {
    OpChain ops(context, place);
    Tensor hidden = ops("Relu", {ops("BiasAdd", {ops("MatMul", {x, w}), b})});
    return ops.Finish(ops("Sum", {hidden}, {{"axes", Integers{1}}}));
  };
  EXPECT_THAT(ValuesOf(Must(layer())), ElementsAre(6));
}

TEST_F(Manual, TracesAFunction) {
  const TensorType scalar{kFloat64};
  const Tensors inputs = {Scalar(1), Scalar(2)};
  auto two_adds = [](OpChain& ops, const std::vector<Tensor>& x) {
    return std::vector{ops("Add", {x[0], x[1]}), ops("Add", {x[1], x[1]})};
  };
  auto function =
      Function::Trace(context, host, "two_adds", {scalar, scalar}, 2, two_adds);
  auto sums = place.Execute(context, {"two_adds"}, inputs, 2);
  EXPECT_THAT(ValuesOf(Must(sums)[0]), ElementsAre(3));
  EXPECT_THAT(ValuesOf(Must(sums)[1]), ElementsAre(4));
}

TEST_F(Manual, CapturesWeights) {
  const Tensor weights = Must(place.Create<double>(context, {1, 2}, {3, -3}));
  const std::vector inputs{Must(place.Create<double>(context, {1, 1}, {2}))};
  const TensorType batch = inputs[0].type();
  auto layer = [&](OpChain& ops, const std::vector<Tensor>& x) {
    Tensor w = ops.Take(Function::Capture(ops.place(), weights));
    return std::vector{ops("Relu", {ops("MatMul", {x[0], w})})};
  };
  auto function = Function::Trace(context, host, "", {batch}, 1, layer);
  auto outputs = function->Call(context, place, inputs);
  EXPECT_THAT(ValuesOf(Must(outputs)[0]), ElementsAre(6, 0));
}

TEST_F(Manual, TakesAGradient) {
  const Tape tape = Must(Tape::Create());
  const Tensor weights = Scalar(3);
  OpChain ops(context, place);
  Tensor w = ops.Take(tape.Watch(weights));
  auto gradients = tape.Gradient(context, ops("Mul", {w, w}), {w});
  EXPECT_THAT(ValuesOf(Must(gradients)[0]), ElementsAre(6));
}

TEST_F(Manual, ReducesOverAParallelDevice) {
  place = Open("parallel(cpu:0,cpu:1)");
  const Tensor one = Scalar(1), two = Scalar(2), ten = Scalar(10);
  OpChain ops(context, place);
  Tensor x = ops("Pack", {one, two});
  Tensor y = ops("Mul", {x, ops("Replicate", {ten})});
  Tensor total = ops("AllReduce", {y});
  std::vector<Tensor> parts = ops.Execute({"Unpack"}, {total}, 2);
  Must(ops.status());
  for (const Tensor& part : parts) EXPECT_THAT(ValuesOf(part), ElementsAre(30));
}

}  // namespace
}  // namespace mortise
