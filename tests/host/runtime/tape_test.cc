// The gradient tape and the gradient checker.

#include <cmath>

#include "support/rounds.h"
#include "support/tensors.h"

namespace mortise {
namespace {

class Tapes : public OnCpu {
 protected:
  Tensor Watch(const Tensor& tensor) const { return Must(tape_.Watch(tensor)); }
  std::vector<double> Gradient(const Tensor& target, const Tensor& source,
                               const Tensor& weights = {}) const {
    return ValuesOf(
        Must(tape_.Gradient(kForever, target, {source}, weights))[0]);
  }

  const Tape tape_ = Must(Tape::Create());
};

TEST_F(Tapes, AddUpEveryPathAndCanBeAskedAgain) {
  const Tensor x = Watch(Vector({2, 3}));
  const Tensor square = Do("Mul", {x, x});
  const Tensor y = Do("Add", {Do("Mul", {square, x}), x});
  EXPECT_THAT(Gradient(y, x), ElementsAre(13, 28));
  EXPECT_THAT(Gradient(y, x, Vector({1, -2})), ElementsAre(13, -56));
  EXPECT_THAT(Gradient(x, x), ElementsAre(1, 1));
  const Tensors both = Must(tape_.Gradient(kForever, y, {square, x, square}));
  EXPECT_THAT(ValuesOf(both[0]), ElementsAre(2, 3));
  EXPECT_THAT(ValuesOf(both[1]), ElementsAre(13, 28));
  EXPECT_THAT(ValuesOf(both[2]), ElementsAre(2, 3));
}

TEST_F(Tapes, GiveZerosWhereNothingFlows) {
  const Tensor plain = Vector({2, 3});
  const Tensor x = Watch(plain);
  const Tensor rounded = Do("Cast", {Do("Cast", {x}, {{"dtype", "int32"}})},
                            {{"dtype", "float64"}});
  for (const Tensor& y : {Do("StopGradient", {x}), Do("Neg", {plain}), rounded,
                          Watch(Scalar(1))}) {
    EXPECT_THAT(Gradient(y, x), ElementsAre(0, 0));
  }
}

TEST_F(Tapes, RefuseWhatTheyCannotDifferentiate) {
  const Tensor seed = Must(cpu_.Create<int32_t>(kForever, {2}, {1, 2}));
  const Tensor x = Watch(Scalar(2));
  EXPECT_ERROR(tape_.Watch(seed), INVALID_ARGUMENT, "int32[2]");
  EXPECT_ERROR(tape_.Gradient(kForever, seed, {x}), INVALID_ARGUMENT, "target");
  EXPECT_ERROR(tape_.Gradient(kForever, x, {x, Scalar(2)}), INVALID_ARGUMENT,
               "does not watch source 1");
  EXPECT_ERROR(tape_.Gradient(kForever, x, {x}, Vector({1})), INVALID_ARGUMENT,
               "weights are float64[1]");
  const Tensor drawn =
      Do("StatelessRandomGamma", {x, seed}, {{"shape", Integers{}}});
  const Tensor other = Watch(Scalar(1));
  const Tensor sum = Do("Add", {drawn, other});
  EXPECT_ERROR(tape_.Gradient(kForever, sum, {x}), UNIMPLEMENTED,
               "StatelessRandomGamma", "no gradient");
  EXPECT_THAT(Gradient(sum, other), ElementsAre(1));
}

TEST_F(Tapes, BringEachGradientToItsSourcesPlaceAndDType) {
  const Tensor x = Watch(Must(cpu_.Create<float>(kForever, {}, {3})));
  const Tensor wide = Do("Cast", {x}, {{"dtype", "float64"}});
  const Tensor moved = Must(wide.CopyTo(kForever, Open("cpu:1")));
  const Tensor y = Must(Open("cpu:2").Run(kForever, {"Mul"}, {moved, wide}));
  const Tensor gradient = Must(tape_.Gradient(kForever, y, {x}))[0];
  EXPECT_EQ(gradient.place(), cpu_);
  EXPECT_THAT(Must(gradient.Read<float>(kForever)), ElementsAre(6));
}

TEST_F(Tapes, SeeIntoAFunctionAndItsVariables) {
  const Variable weight = Must(Variable::Create(Scalar(5)));
  const Function scale = Must(Function::Trace(
      kForever, host_, "scale", {{kFloat64, {}}}, 1,
      [&](OpChain& ops, const Tensors& x) {
        return Tensors{ops("Mul", {x[0], Must(weight.Read(ops.place()))})};
      }));
  const Tensor w = Watch(Must(weight.Read(cpu_)));
  Must(weight.Assign(kForever, w));
  const Tensor x = Watch(Scalar(3));
  const Tensor y = Do("scale", {Do("scale", {x})});
  EXPECT_THAT(Gradient(y, x), ElementsAre(25));
  EXPECT_THAT(Gradient(y, w), ElementsAre(30));
}

TEST_F(Tapes, WorkInATrace) {
  const Variable weight = Must(Variable::Create(Scalar(8)));
  const Function step = Must(Function::Trace(
      kForever, host_, "descend", {}, 0, [&](OpChain& ops, const Tensors&) {
        const Tape tape = Must(Tape::Create());
        const Tensor w = Must(tape.Watch(Must(weight.Read(ops.place()))));
        const Tensor slope =
            Must(tape.Gradient(kForever, ops("Mul", {w, w}), {w}))[0];
        const Tensor move = ops("Mul", {slope, ops.Scalar(0.25, kFloat64)});
        Must(weight.Assign(kForever, ops("Sub", {w, move})));
        return Tensors{};
      }));
  for (int i = 0; i < 3; ++i) Must(cpu_.Execute(kForever, {"descend"}, {}, 0));
  EXPECT_THAT(ValuesOf(Must(weight.Read(cpu_))), ElementsAre(1));
}

TEST_F(Tapes, NestForHigherDerivativesAndMayEndInAnyOrder) {
  std::optional inner = Must(Tape::Create());
  const Tensor outer_x = Watch(Scalar(2));
  const Tensor x = Must(inner->Watch(outer_x));
  const Tensor slope = Must(
      inner->Gradient(kForever, Do("Mul", {Do("Mul", {x, x}), x}), {x}))[0];
  inner.reset();
  EXPECT_THAT(ValuesOf(slope), ElementsAre(12));
  EXPECT_THAT(Gradient(Do("Mul", {slope, x}), outer_x), ElementsAre(36));
}

TEST_F(Tapes, TakeAChainOfAnyLength) {
  const Tensor x = Watch(Scalar(1));
  Tensor y = x;
  for (uint32_t i = 0; i <= Rounds(10'000); ++i) {
    y = Do("Reshape", {Do("Neg", {y})}, {{"shape", Integers{}}});
  }
  EXPECT_THAT(Gradient(y, x), ElementsAre(-1));
}

TEST_F(Tapes, RecordFromManyThreads) {
  const Tensor x = Watch(Scalar(3));
  OnThreads(4, [&](int index) {
    for (int round = 0; round < 20; ++round) {
      const Tensor y = Do("Mul", {Do("Mul", {x, x}), Scalar(index)});
      EXPECT_THAT(Gradient(y, x), ElementsAre(6 * index));
    }
  });
}

using GradientChecker = OnCpu;

TEST_F(GradientChecker, IsFineEnoughToSeeATinyFault) {
  const auto off_by = [&](double fault) {
    return CheckGradient(
        kForever, cpu_, {Scalar(0.3), Vector({1, -200})}, 1,
        [&](OpChain& ops, const Tensors& x) {
          const Tensor hidden =
              ops("Mul",
                  {ops("StopGradient", {x[1]}),
                   ops.Take(cpu_.Create<double>(kForever, {2}, {0, fault}))});
          return Tensors{ops("Add", {ops("Tanh", {ops("Mul", x)}), hidden})};
        });
  };
  EXPECT_LT(Must(off_by(0)), 1e-9);
  EXPECT_ERROR(off_by(1e-5), FAILED_PRECONDITION, "element 1 of input 1",
               "-200");
}

TEST_F(GradientChecker, CannotPassByCheckingNothing) {
  const auto run = [](const char* op) {
    return [op](OpChain& ops, const Tensors& x) { return Tensors{ops(op, x)}; };
  };
  const Tensor narrow = Must(cpu_.Create<float>(kForever, {}, {1}));
  EXPECT_ERROR(CheckGradient(kForever, cpu_, {narrow}, 1, run("Neg")),
               INVALID_ARGUMENT, "no input is float64");
  EXPECT_ERROR(CheckGradient(kForever, cpu_, {Vector({1})}, 1, run("ArgMax")),
               INVALID_ARGUMENT, "no output is a float");
  EXPECT_ERROR(CheckGradient(kForever, cpu_, {Scalar(-1)}, 1, run("Sqrt")),
               FAILED_PRECONDITION, "nan");
}

}  // namespace
}  // namespace mortise
