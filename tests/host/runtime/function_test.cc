// Traced functions and variables.

#include "support/tensors.h"

namespace mortise {
namespace {

const TensorType kScalar{kFloat64, {}};

Tensors TwoAdds(OpChain& ops, const Tensors& x) {
  return {ops("Add", {x[0], x[1]}), ops("Add", {x[1], x[1]})};
}

class Functions : public OnCpu {
 protected:
  absl::StatusOr<Function> Trace(std::string_view name,
                                 const std::vector<TensorType>& inputs,
                                 size_t output_count, Body body) const {
    return Function::Trace(kForever, host_, name, inputs, output_count, body);
  }
  static std::vector<double> Scalars(const absl::StatusOr<Tensors>& tensors) {
    std::vector<double> values;
    for (const Tensor& each : Must(tensors))
      values.push_back(ValuesOf(each)[0]);
    return values;
  }
  double Value(const Variable& variable) const {
    return ValuesOf(Must(variable.Read(cpu_)))[0];
  }

  const Function two_adds_ =
      Must(Trace("two_adds", {kScalar, kScalar}, 2, TwoAdds));
  const Tensors two_three_ = {Scalar(2), Scalar(3)};
};

TEST_F(Functions, TheSameCodeRunsEagerlyAndTracedOnAnyDevice) {
  OpChain ops(kForever, cpu_);
  EXPECT_THAT(Scalars(TwoAdds(ops, two_three_)), ElementsAre(5, 6));
  Must(host_.Load(TestPlugin("async"), MORTISE_LOAD_ISOLATED));
  for (const char* name : {"cpu:0", "cpu:1", "async:0"}) {
    const auto outputs =
        Open(name).Execute(kForever, {"two_adds"}, two_three_, 2);
    EXPECT_THAT(Scalars(outputs), ElementsAre(5, 6));
    EXPECT_EQ(Must(outputs)[0].place().name(), name);
  }
}

TEST_F(Functions, CallOthersAndKeepConstants) {
  std::optional inner = Must(Trace(
      "plus_ten", {kScalar}, 1, [](OpChain& ops, const Tensors& x) -> Tensors {
        const Tensor ten =
            ops.Take(ops.place().Create<double>(kForever, {}, {10}));
        return {ops("Add", {x[0], ten})};
      }));
  const Function outer =
      Must(Trace("outer", {kScalar}, 2, [](OpChain& ops, const Tensors& x) {
        return Tensors{ops("plus_ten", {ops("plus_ten", x)}), x[0]};
      }));
  inner.reset();
  EXPECT_THAT(
      Scalars(cpu_.Execute(kForever, {"outer"}, {&two_three_[0], 1}, 2)),
      ElementsAre(22, 2));
  EXPECT_ERROR(cpu_.Run(kForever, {"plus_ten"}, {Scalar(1)}), INVALID_ARGUMENT,
               "no function named 'plus_ten'");
}

TEST_F(Functions, TakeShapesThatDependOnTheData) {
  const Function function = Must(Trace(
      "positive_mean", {{kFloat64, {-1}}}, 1,
      [](OpChain& ops, const Tensors& x) {
        const Tensor mask = ops("Greater", {x[0], ops.Scalar(0, kFloat64)});
        const Tensor kept = ops("BooleanMask", {x[0], mask});
        EXPECT_EQ(ToString(kept.type()), "float64[-1]");
        return Tensors{ops("Mean", {kept})};
      }));
  EXPECT_THAT(ValuesOf(Do("positive_mean", {Vector({-1, 2, 4})})),
              ElementsAre(3));
  EXPECT_THAT(ValuesOf(Do("positive_mean", {Vector({7})})), ElementsAre(7));
}

TEST_F(Functions, RefuseBadNamesAndCalls) {
  EXPECT_ERROR(Trace("two_adds", {kScalar, kScalar}, 2, TwoAdds),
               ALREADY_EXISTS, "'two_adds'");
  for (const char* name : {"Add", "a.b", "a b", "_a"}) {
    EXPECT_ERROR(Trace(name, {}, 0, TwoAdds), INVALID_ARGUMENT, "small letter");
  }
  EXPECT_ERROR(Trace("f", {{kFloat32, {-2}}}, 0, TwoAdds), INVALID_ARGUMENT,
               "negative");
  EXPECT_ERROR(Trace("f", {kScalar, kScalar}, 1, TwoAdds), INVALID_ARGUMENT,
               "2 outputs, not 1");
  EXPECT_ERROR(Trace("f", {kScalar, {kInt32, {}}}, 2, TwoAdds),
               INVALID_ARGUMENT, "Add on the trace of f", "differ in dtype");
  EXPECT_ERROR(cpu_.Execute(kForever, {"two_adds"}, two_three_, 1),
               INVALID_ARGUMENT, "outputs must be 2");
  EXPECT_ERROR(cpu_.Execute(kForever, {"two_adds"}, {}, 2), INVALID_ARGUMENT,
               "inputs must be 2");
  EXPECT_ERROR(cpu_.Execute(kForever, {"two_adds", {{"a", 1}}}, two_three_, 2),
               INVALID_ARGUMENT, "attributes");
  EXPECT_ERROR(
      cpu_.Execute(kForever, {"two_adds"}, Tensors{Scalar(1), Vector({1})}, 2),
      INVALID_ARGUMENT, "input 1 is float64[1]", "traced for float64[]");
}

TEST_F(Functions, RefuseATensorWhoseTypeACompositeHasMisstated) {
  Must(host_.Load(TestPlugin("probe")));
  const Tensor empty =
      Must(Open("echo(cpu:0)")
               .Wrap(kForever, kScalar, std::make_unique<Tensor>(Vector({}))));
  EXPECT_ERROR(cpu_.Execute(kForever, {"two_adds"}, Tensors{empty, empty}, 2),
               INVALID_ARGUMENT, "is float64[0] on this device");
}

TEST_F(Functions, RefuseToMixEagerAndTracedTensors) {
  const Tensor eager = Scalar(1);
  Tensor escaped;
  const auto outcome =
      Trace("f", {kScalar}, 1, [&](OpChain& ops, const Tensors& x) {
        escaped = x[0];
        for (const auto& mixed :
             {ops.place().Run(kForever, {"Add"}, {x[0], eager}),
              cpu_.Run(kForever, {"Neg"}, x),
              eager.CopyTo(kForever, ops.place()),
              x[0].CopyTo(kForever, cpu_)}) {
          EXPECT_ERROR(mixed, INVALID_ARGUMENT, "cpu:0", "the trace of f");
        }
        EXPECT_ERROR(x[0].Read<double>(kForever), INVALID_ARGUMENT, "no value");
        EXPECT_ERROR(Variable::Create(x[0]), INVALID_ARGUMENT,
                     "before tracing");
        return Tensors{eager};
      });
  EXPECT_ERROR(outcome, INVALID_ARGUMENT, "mixes only");
  EXPECT_ERROR(escaped.place().Run(kForever, {"Neg"}, {escaped}),
               FAILED_PRECONDITION, "has ended");
}

TEST_F(Functions, AVariableKeepsItsTypeAndPlace) {
  const Variable variable = Must(Variable::Create(Scalar(1)));
  const Tensor before = Must(variable.Read(cpu_));
  Must(variable.Assign(kForever,
                       Must(Scalar(2).CopyTo(kForever, Open("cpu:1")))));
  EXPECT_EQ(Must(variable.Read({})).place(), cpu_);
  EXPECT_ERROR(variable.Assign(kForever, Vector({3})), INVALID_ARGUMENT,
               "float64[] cannot be assigned float64[1]");
  EXPECT_ERROR(variable.Assign(kForever, {}), INVALID_ARGUMENT, "NULL");
  EXPECT_EQ(Value(variable), 2);
  EXPECT_THAT(ValuesOf(before), ElementsAre(1));
}

TEST_F(Functions, ChangeVariablesWhenCalledAndOnlyIfTheySucceed) {
  const Variable total = Must(Variable::Create(Scalar(20)));
  const Function add = Must(Trace(
      "add_twice", {kScalar, {kInt32, {}}}, 1,
      [&](OpChain& ops, const Tensors& x) {
        for (int i = 0; i < 2; ++i) {
          Must(total.Assign(kForever,
                            ops("Add", {Must(total.Read(ops.place())), x[0]})));
        }
        ops("Div", {x[1], x[1]});
        return Tensors{Must(total.Read(ops.place()))};
      }));
  EXPECT_EQ(Value(total), 20);
  const auto call = [&](int32_t divisor) {
    return cpu_.Run(
        kForever, {"add_twice"},
        {Scalar(3), Must(cpu_.Create<int32_t>(kForever, {}, {divisor}))});
  };
  EXPECT_THAT(ValuesOf(Must(call(1))), ElementsAre(26));
  EXPECT_ERROR(call(0), INVALID_ARGUMENT, "add_twice on cpu:0: Div");
  EXPECT_THAT(ValuesOf(Must(call(1))), ElementsAre(32));
  EXPECT_EQ(Value(total), 32);
}

TEST_F(Functions, CopyAnInputOnceAndPrepareAKernelOnce) {
  Must(host_.Load(TestPlugin("async")));
  Must(host_.SetOption("async", "stats", "true"));
  const Place device = Open("async:0");
  const auto calls = [&](const char* verb) {
    return host_.Counters()[Cat("async.", verb, ".calls")];
  };
  const Function chain = Must(
      Trace("chain", {{kFloat32, {1}}}, 1, [](OpChain& ops, const Tensors& x) {
        Tensor total = x[0];
        for (int i = 0; i < 50; ++i) total = ops("Add", {total, x[0]});
        return Tensors{total};
      }));
  EXPECT_THAT(ValuesOf(Must(
                  device.Run(kForever, {"chain"},
                             {Must(cpu_.Create<float>(kForever, {1}, {2}))}))),
              ElementsAre(102));
  EXPECT_EQ(calls("write"), 1);
  EXPECT_EQ(calls("prepare"), 1);
  EXPECT_EQ(calls("allocate"), 3);  // The input, and two sums in turn.

  const Tensor one = Must(device.Create<float>(kForever, {1}, {1}));
  const Tensor two = Must(device.Create<float>(kForever, {2}, {1, 2}));
  EXPECT_OK(device.Run(kForever, {"Add"}, {one, one}));
  EXPECT_EQ(calls("prepare"), 1);
  EXPECT_THAT(ValuesOf(Must(device.Run(kForever, {"Add"}, {two, one}))),
              ElementsAre(2, 3));
  EXPECT_EQ(calls("prepare"), 2);
}

TEST_F(Functions, WriteOverNothingThatIsStillHeld) {
  const Variable variable = Must(Variable::Create(Vector({100})));
  const Function function = Must(
      Trace("held", {{kFloat64, {1}}}, 2, [&](OpChain& ops, const Tensors& x) {
        const auto twice = [&](const Tensor& y) { return ops("Add", {y, y}); };
        const Tensor viewed = twice(twice(x[0]));
        const Tensor view = ops("Reshape", {viewed}, {{"shape", Integers{}}});
        const Tensor total =
            ops("Add", {twice(twice(viewed)),
                        twice(twice(Must(variable.Read(ops.place()))))});
        const Tensor wider = ops("Concat", {total, total}, {{"axis", 0}});
        return Tensors{view, ops("Sum", {twice(wider)})};
      }));
  const Tensor one = Vector({1});
  EXPECT_THAT(Scalars(cpu_.Execute(kForever, {"held"}, {&one, 1}, 2)),
              ElementsAre(4, 1664));
  EXPECT_THAT(ValuesOf(one), ElementsAre(1));
  EXPECT_EQ(Value(variable), 100);
}

TEST_F(Functions, ALateFailureSpoilsOnlyWhatDependsOnIt) {
  Must(host_.Load(TestPlugin("async")));
  const Place device = Open("async:0");
  const Function function = Must(Trace(
      "apart", {{kInt32, {}}, {kInt32, {}}}, 2,
      [](OpChain& ops, const Tensors& x) {
        return Tensors{ops("Div", {ops("Div", {ops("Div", x), x[0]}), x[0]}),
                       ops("Div", {x[0], x[0]})};
      }));
  const Tensors inputs = {Must(device.Create<int32_t>(kForever, {}, {6})),
                          Must(device.Create<int32_t>(kForever, {}, {0}))};
  const Tensors outputs = Must(device.Execute(kForever, {"apart"}, inputs, 2));
  EXPECT_ERROR(device.Synchronize(kForever), INVALID_ARGUMENT, "zero");
  EXPECT_ERROR(outputs[0].Read<int32_t>(kForever), INVALID_ARGUMENT, "zero");
  EXPECT_THAT(Must(outputs[1].Read<int32_t>(kForever)), ElementsAre(1));
}

TEST_F(Functions, DoNotWriteOverBytesThatADeviceHasBorrowed) {
  const std::vector<double> ones(10'000, 1);
  const Function function = Must(
      Trace("times_eight", {{kFloat64, {-1}}}, 1, [](OpChain& ops, Tensors x) {
        for (int i = 0; i < 3; ++i) x[0] = ops("Add", {x[0], x[0]});
        return x;
      }));
  const Tensor x = Vector(ones);
  EXPECT_EQ(ValuesOf(Must(Open("cpu:1").Run(kForever, {"times_eight"}, {x}))),
            std::vector<double>(ones.size(), 8));
  EXPECT_EQ(ValuesOf(x), ones);
}

TEST_F(Functions, OutliveTheirHostAndStopWhenCancelled) {
  std::optional host = NewHost();
  const Place place = Must(host->OpenPlace(kForever, "cpu:0"));
  const Function function = Must(
      Function::Trace(kForever, *host, "f", {kScalar, kScalar}, 2, TwoAdds));
  host.reset();
  EXPECT_THAT(Scalars(place.Execute(kForever, {"f"}, two_three_, 2)),
              ElementsAre(5, 6));
  const std::atomic<bool> cancelled = true;
  EXPECT_ERROR(place.Execute(Context(&cancelled), {"f"}, two_three_, 2),
               CANCELLED);
}

TEST_F(Functions, AreTracedCalledAndDroppedOnManyThreads) {
  const Variable shared = Must(Variable::Create(Scalar(0)));
  OnThreads(4, [&](int index) {
    const std::string name = Cat("f", index);
    for (int round = 0; round < 20; ++round) {
      const Function own =
          Must(Trace(name, {kScalar}, 1, [&](OpChain& ops, const Tensors& x) {
            Must(shared.Assign(kForever, x[0]));
            return Tensors{ops.Execute({"two_adds"}, {x[0], x[0]}, 2)[1]};
          }));
      EXPECT_THAT(ValuesOf(Do(name.c_str(), {Scalar(round)})),
                  ElementsAre(2 * round));
    }
  });
  EXPECT_EQ(Value(shared), 19);
}

}  // namespace
}  // namespace mortise
