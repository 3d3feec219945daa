// What the passes leave of a graph, and how it is divided.

#include "graph_fixture.h"
#include "ops/samples.h"
#include "support/rounds.h"

namespace mortise {
namespace {

TEST(GraphPasses, DropWhatIsDeadAndMergeWhatIsTheSame) {
  const GraphBench bench;
  const Tensors y = bench.Run({bench.Of({2}, {1, 2})}, [](auto&, auto& x) {
    x[0].Apply("Exp").Apply("Sin");
    return Terms{x[0] * x[0] + x[0] * x[0]};
  });
  EXPECT_THAT(ValuesOf(y[0]), ElementsAre(2, 8));
  EXPECT_EQ(bench.Count("nodes"), 2);
}

TEST(GraphPasses, KeepZerosOfDifferentSignsApart) {
  const GraphBench bench;
  const Tensors y = bench.Run(
      {bench.Of({}, {1})},
      [](auto&, auto& x) {
        return Terms{x[0] / x[0].Filled({3}, 0.0),
                     x[0] / x[0].Filled({3}, -0.0)};
      },
      2);
  EXPECT_EQ(ValuesOf(y[0])[0], HUGE_VAL);
  EXPECT_EQ(ValuesOf(y[1])[0], -HUGE_VAL);
}

TEST(GraphPasses, KeepADeadNodeThatMayRefuseItsData) {
  for (const char* type : {"stepwise", "cpu"}) {
    const GraphBench bench({}, 0, type);
    const Function function =
        bench.Trace({{kFloat32, {2}}, {kInt64, {}}}, [](auto&, auto& x) {
          x[0].Gather(0, x[1]);
          return Terms{-x[0]};
        });
    const auto call = [&](double index) {
      return function.Call(
          kForever, bench.place,
          Tensors{bench.Of({2}, {1}), bench.Of({}, {index}, kInt64)});
    };
    EXPECT_OK(call(1));
    EXPECT_ERROR(call(2), INVALID_ARGUMENT, "2");
  }
}

TEST(GraphPasses, KnowWhichOpsMayRefuseTheirData) {
  for (const OpGroup* group : OpGroups()) {
    for (const OpDefinition& op : group->ops) {
      if (op.runner != Runner::kKernel) continue;
      Checks checks = Checks::kNothing;
      for (const Sample& sample : op.samples()) {
        if (!sample.refused || checks == Checks::kAnyDType) continue;
        checks = sample.integers_only ? Checks::kIntegers : Checks::kAnyDType;
      }
      EXPECT_EQ(op.checks, checks) << op.name;
    }
  }
}

TEST(GraphPasses, CancelMovesThatUndoEachOther) {
  GraphBench bench;
  const Tensor input = bench.Random({2, 3, 1, 4});
  const Tensors y = bench.Run({input}, [](auto&, auto& x) {
    return Terms{x[0].Transpose({3, 0, 2, 1})
                     .Transpose({1, 3, 0, 2})
                     .Flat()
                     .Apply("StopGradient")
                     .Reshape({2, 3, 1, 4})};
  });
  EXPECT_EQ(y[0], input);
  EXPECT_EQ(bench.Calls("launch"), 0);
}

TEST(GraphPasses, FoldAConstantOnceForAllFunctionsAndShapes) {
  const GraphBench bench(DeviceOptions{{"graph", "false"}});
  const Tensor weights = bench.Of({300, 300}, {2});
  const TermBody body = [&](OpChain& ops, const Terms& x) {
    const Term w = Captured(ops, weights);
    return Terms{x[0] + (w * w).Reduce("Sum", {0}).Reduce("Max", {1})};
  };
  const Function first = bench.Trace({{kFloat32, {1}}}, body);
  const Function second = bench.Trace({{kFloat32, {2}}}, body);
  EXPECT_THAT(ValuesOf(bench.Call(first, {bench.Of({1}, {1})})[0]),
              ElementsAre(1201));
  EXPECT_EQ(bench.Calls("launch"), 4);
  bench.Call(first, {bench.Of({1}, {1})});
  EXPECT_THAT(ValuesOf(bench.Call(second, {bench.Of({2}, {1, 2})})[0]),
              ElementsAre(1201, 1202));
  EXPECT_EQ(bench.Calls("launch"), 6);
}

TEST(GraphPasses, NeverTakeANewConstantForOneThatHasGone) {
  const GraphBench bench;
  for (int round = 0; round < 20; ++round) {
    const Tensor weights = bench.Of({64}, {1.0 * round});
    const Tensors y = bench.Run({bench.Of({}, {1})}, [&](auto& ops, auto& x) {
      return Terms{x[0] * -Captured(ops, weights)};
    });
    EXPECT_EQ(ValuesOf(y[0])[63], -round);
  }
}

TEST(GraphPasses, LeaveANarrowWeightNarrow) {
  const GraphBench bench;
  const Tensor weights = bench.Of({200, 200}, {3}, kFloat16);
  const Tensors y = bench.Run({bench.Of({}, {1})}, [&](auto& ops, auto& x) {
    return Terms{x[0] + Captured(ops, weights).Cast(kFloat32)};
  });
  EXPECT_EQ(ValuesOf(y[0]).back(), 4);
  EXPECT_EQ(bench.Count("nodes"), 2);
}

TEST(GraphPasses, ReportAConstantThatCannotBeComputedAtEachCall) {
  const GraphBench bench({}, 0, "async");
  const Function function = bench.Trace({{kInt32, {2}}}, [](auto&, auto& x) {
    return Terms{x[0] + x[0].Filled({3, 2}, 1) / 0};
  });
  for (int round = 0; round < 2; ++round) {
    EXPECT_ERROR(function.Call(kForever, bench.place,
                               Tensors{bench.Of({2}, {1}, kInt32)}),
                 INVALID_ARGUMENT, "Div");
  }
}

TEST(GraphPasses, CaptureOnlyFromHardwareAndRunAnywhere) {
  const GraphBench bench;
  const Tensor weights = bench.Of({2}, {3, 4});
  EXPECT_ERROR(Function::Capture(bench.place, weights), INVALID_ARGUMENT,
               "not the place of a function's body");
  const Function inner = bench.Trace({}, [&](OpChain& ops, auto&) {
    const Term constant = Captured(ops, weights);
    EXPECT_ERROR(Function::Capture(ops.place(), constant), INVALID_ARGUMENT,
                 "not hardware");
    return Terms{-constant};
  });
  const Function outer = bench.Trace({}, [&](OpChain& ops, auto&) {
    return Terms{Term(ops, Must(inner.Call(kForever, ops.place(), {}))[0])};
  });
  const Place cpu = Must(bench.host.OpenPlace(kForever, "cpu:1"));
  EXPECT_THAT(ValuesOf(Must(outer.Call(kForever, cpu, {}))[0]),
              ElementsAre(-3, -4));
  const Place both =
      Must(bench.host.OpenPlace(kForever, "parallel(cpu:0,cpu:1)"));
  const Tensors parts = Must(both.Execute(
      kForever, {"Unpack"}, Must(outer.Call(kForever, both, {})), 2));
  EXPECT_THAT(ValuesOf(parts[1]), ElementsAre(-3, -4));
}

TEST(GraphPasses, ExpandWhatADeviceLacksOnceAndNotAtEachCall) {
  GraphBench bench({}, 0, "async");
  const Tensors x = {bench.Random({2, 5})};
  const TermBody body = [](auto&, auto& x) {
    return Terms{x[0].Apply("Gelu").Apply("LogSoftmax")};
  };
  const Function function = bench.Trace(TypesOf(x), body);
  const std::vector<double> got = ValuesOf(bench.Call(function, x)[0]);
  const int64_t prepared = bench.Calls("prepare");
  bench.Call(function, x);
  EXPECT_EQ(bench.Calls("prepare"), prepared);
  EXPECT_GT(bench.Count("single"), 6);
  EXPECT_THAT(got, ::testing::Pointwise(::testing::DoubleNear(1e-6),
                                        ValuesOf(bench.Eagerly(body, x)[0])));
}

TEST(GraphPartition, LeavesNoPathOutOfAGroupAndBackIn) {
  const GraphBench bench(DeviceOptions{{"except", "Neg"}});
  const Tensors y = bench.Run({bench.Of({}, {3})}, [](auto&, auto& x) {
    // Three branches leave the first group and join the second.
    const Term a = x[0] + x[0], b = x[0] * x[0], c = x[0] - b;
    return Terms{(a + -a * -b) * -c};
  });
  EXPECT_THAT(ValuesOf(y[0]), ElementsAre(360));
  EXPECT_EQ(bench.Count("compiled"), 2);
  EXPECT_EQ(bench.Count("single"), 3);
}

TEST(GraphPartition, CompilesUpToAShapeThatTheDataDecides) {
  const GraphBench bench;
  const Function function =
      bench.Trace({{kFloat32, {4}}}, [](auto& ops, auto& x) {
        const Tensor kept = ops("BooleanMask", {x[0] * x[0], x[0].Below(0)});
        return Terms{Term(ops, ops("Sum", {kept}))};
      });
  for (const double last : {-4.0, 4.0}) {
    EXPECT_THAT(
        ValuesOf(bench.Call(function, {bench.Of({4}, {1, -2, 3, last})})[0]),
        ElementsAre(last < 0 ? 20 : 4));
  }
  EXPECT_EQ(bench.Count("compiled"), 1);
}

// A seeded graph on [2,2] matrices, full of views, constants and shared values.
Terms RandomGraph(uint64_t seed, const Terms& inputs) {
  std::mt19937_64 random(seed);
  Terms values = inputs;
  const auto any = [&] {
    return values[values.size() - 1 -
                  random() % std::min<size_t>(values.size(), 8)];
  };
  for (int i = 0; i < 30; ++i) {
    const Term a = any(), b = any();
    const std::function<Term()> makers[] = {
        [&] { return a + b; },
        [&] { return a - b; },
        [&] {
          return a.MatMul(b.Transpose({1, 0})).Apply("Sin");
        },
        [&] {
          return a.Transpose({1, 0});
        },
        [&] {
          return (-a.Flat()).Reshape({2, 2});
        },
        [&] {
          return (a.Flat() * b.Flat()).Apply("Cos").Reshape({2, 2});
        },
        [&] {
          return a.Filled({2, 2}, 0.5);
        },
        [&] {
          return a.Apply("Bitcast", {{"dtype", "int32"}})
              .Apply("Bitcast", {{"dtype", "float32"}});
        }};
    values.push_back(makers[random() % std::size(makers)]());
  }
  return {values.back(), any().Flat(), any(), values[random() % 6].Flat()};
}

TEST(GraphPartition, GivesWhatEagerOpsDoWhateverIsMarkedOrDonated) {
  const char* const kUnmarked[] = {"", "Add", "Reshape", "Sub,Neg,Bitcast",
                                   "MatMul,Mul,Transpose"};
  for (uint64_t choice = 0; choice < 7; ++choice) {
    GraphBench bench({{"except", kUnmarked[choice % 5]},
                      {"failing", choice == 5 ? "Sin" : ""},
                      {"graph", choice == 6 ? "false" : "true"}});
    for (uint64_t seed = 0; seed < Rounds(25); ++seed) {
      SCOPED_TRACE(Cat("choice ", choice, ", seed ", seed));
      const TermBody body = [&](auto&, auto& x) {
        return RandomGraph(seed, x);
      };
      const Tensors x = {bench.Random({2, 2}), bench.Random({2, 2})};
      const std::vector<double> kept = ValuesOf(x[0]);
      std::vector<std::vector<double>> wanted;
      for (const Tensor& y : bench.Eagerly(body, x))
        wanted.push_back(ValuesOf(y));
      const uint8_t donated[] = {MORTISE_KEEP, MORTISE_DONATE};
      const Tensors got = Must(bench.Trace(TypesOf(x), body, 4)
                                   .Call(kForever, bench.place, x, donated));
      for (size_t i = 0; i < got.size(); ++i) {
        EXPECT_EQ(ValuesOf(got[i]), wanted[i]);
      }
      EXPECT_EQ(ValuesOf(x[0]), kept);
    }
    EXPECT_EQ(bench.Count("failed") > 0, choice == 5);
  }
}

TEST(GraphPasses, TakeALongChainWithoutRecursion) {
  const GraphBench bench({}, 0, "cpu");
  const Tensors y = bench.Run({bench.Of({}, {0})}, [](auto&, auto& x) {
    Term variable = x[0], constant = x[0].Scalar(0);
    const Term one = x[0].Scalar(1);
    for (int i = 0; i < 4000; ++i) {
      variable = variable + one;
      constant = constant + one;
    }
    return Terms{variable + constant};
  });
  EXPECT_THAT(ValuesOf(y[0]), ElementsAre(8000));
}

}  // namespace
}  // namespace mortise
