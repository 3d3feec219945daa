#include <dlfcn.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <latch>
#include <random>
#include <set>

#include "internal/conversions.h"
#include "mortise/host/model.h"
#include "mortise/sdk/composite.h"
#include "support/testing.h"

namespace mortise {
namespace {

using Rows = std::vector<std::vector<float>>;
using Tensors = std::vector<Tensor>;

constexpr const char* kReductions[] = {"sum", "product", "min", "max", "mean"};
constexpr int64_t kLarge = 70'001;  // Past `inline_below`.

class Parallel : public ::testing::Test {
 protected:
  Place Open(std::string_view name) {
    return Must(host_.OpenPlace(kForever, name));
  }

  template <typename T = float>
  Tensor Plain(const std::vector<T>& values) {
    return Must(
        Open("cpu:0").Create<T>(kForever, {std::ssize(values)}, values));
  }

  // Takes a tensor for each replica.
  static Tensor PackAll(OpChain& ops, std::span<const Tensor> values) {
    Tensors parts;
    for (const Place& component : ops.place().components()) {
      OpChain inner(kForever, component);
      const auto own = values.first(component.replica_count());
      values = values.subspan(own.size());
      parts.push_back(component.components().empty()
                          ? own[0]
                          : ops.Take(inner.Finish(PackAll(inner, own))));
    }
    return ops("Pack", parts);
  }

  // Gives a tensor for each replica.
  static Tensors UnpackAll(const Tensor& tensor) {
    const std::vector<Place> components = tensor.place().components();
    if (components.empty()) return {tensor};
    const auto parts = Must(tensor.place().Execute(
        kForever, {"Unpack"}, {&tensor, 1}, components.size()));
    Tensors values;
    for (size_t i = 0; i < parts.size(); ++i) {
      EXPECT_EQ(parts[i].place(), components[i]);
      for (const Tensor& value : UnpackAll(parts[i])) values.push_back(value);
    }
    return values;
  }

  template <typename T = float>
  Tensor Pack(const Place& place, const std::vector<std::vector<T>>& rows) {
    Tensors values;
    for (const auto& row : rows) values.push_back(Plain(row));
    OpChain ops(kForever, place);
    return Must(ops.Finish(PackAll(ops, values)));
  }

  template <typename T = float>
  static std::vector<std::vector<T>> Leaves(
      const absl::StatusOr<Tensor>& result) {
    std::vector<std::vector<T>> rows;
    for (const Tensor& value : UnpackAll(Must(result))) {
      rows.push_back(Must(value.Read<T>(kForever)));
    }
    return rows;
  }

  // Distinct float64 values, away from zero.
  Tensor Random(const Shape& shape) {
    std::vector<double> values(ElementCount(shape));
    for (double& value : values) {
      value = std::uniform_real_distribution(0.5, 1.5)(random_);
    }
    return Must(Open("cpu:0").Create<double>(kForever, shape, values));
  }

  // Checks the gradient of a function of one tensor on the device.
  void CheckSpread(const Place& place, const std::vector<Shape>& shapes,
                   const std::function<Tensor(OpChain&, Tensor)>& function) {
    Tensors inputs;
    for (const Shape& shape : shapes) inputs.push_back(Random(shape));
    EXPECT_OK(CheckGradient(
        kForever, Open("cpu:0"), inputs, shapes.size(),
        [&](OpChain&, const Tensors& values) {
          OpChain ops(kForever, place);
          return UnpackAll(
              Must(ops.Finish(function(ops, PackAll(ops, values)))));
        },
        1e-7))
        << place.name();
  }

  static absl::StatusOr<Tensor> Reduce(const Tensor& x, const char* reduction) {
    return x.place().Run(kForever, {"AllReduce", {{"reduction", reduction}}},
                         {x});
  }

  const Host host_ = NewHost({"async"});
  const Place pair_ = Open("parallel(cpu:1,async:0)");
  const Place nested_ = Open("parallel(cpu:0,parallel(cpu:1,cpu:2))");
  std::mt19937_64 random_{1};
};

TEST_F(Parallel, ReducesAcrossUnlikeHardware) {
  EXPECT_EQ(Leaves(Reduce(Pack(pair_, {{1}, {2}}), "sum")), (Rows{{3}, {3}}));
  const Tensor x = Pack(pair_, {{7}, {9}});
  EXPECT_EQ(Leaves(Reduce(x, "product")), (Rows{{63}, {63}}));
  EXPECT_EQ(Leaves(Reduce(x, "min")), (Rows{{7}, {7}}));
  EXPECT_EQ(Leaves(Reduce(x, "max")), (Rows{{9}, {9}}));
  EXPECT_EQ(Leaves(Reduce(x, "mean")), (Rows{{8}, {8}}));
  EXPECT_ERROR(Reduce(x, "median"), INVALID_ARGUMENT, "'median'",
               "sum, product");
  const Tensor flags = Must(pair_.Run(kForever, {"Equal"}, {x, x}));
  EXPECT_ERROR(Reduce(flags, "max"), INVALID_ARGUMENT, "bool");
}

TEST_F(Parallel, NeverCopiesInOrOutUnasked) {
  const Tensor x = Pack(pair_, {{3}, {-2}});
  EXPECT_ERROR(pair_.Run(kForever, {"Add"}, {x, Plain({20})}), INVALID_ARGUMENT,
               "Replicate");
  EXPECT_ERROR(x.Read<float>(kForever), INVALID_ARGUMENT, "Unpack");
  EXPECT_ERROR(x.CopyTo(kForever, Open("cpu:0")), INVALID_ARGUMENT, "Unpack");
  EXPECT_ERROR(Plain({1}).CopyTo(kForever, pair_), INVALID_ARGUMENT,
               "Replicate");
  const Tensor twenty = Must(pair_.Run(kForever, {"Replicate"}, {Plain({20})}));
  EXPECT_EQ(Leaves(pair_.Run(kForever, {"Add"}, {twenty, x})),
            (Rows{{23}, {18}}));
}

TEST_F(Parallel, PacksExactlyOneTensorOfOneDTypeForEachComponent) {
  const Tensor x = Pack(pair_, {{1}, {2}});
  EXPECT_ERROR(pair_.Run(kForever, {"Pack"}, {Plain({1})}), INVALID_ARGUMENT,
               "must be 2");
  EXPECT_ERROR(pair_.Run(kForever, {"Pack"}, {Plain({1}), Plain<double>({1})}),
               INVALID_ARGUMENT, "dtype", "float32[1]", "float64[1]");
  EXPECT_ERROR(pair_.Run(kForever, {"Pack"}, {x, x}), INVALID_ARGUMENT,
               "already");
  EXPECT_ERROR(pair_.Run(kForever, {"Unpack"}, {x}), INVALID_ARGUMENT,
               "outputs must be 2");
}

TEST_F(Parallel, ComponentsMayDifferInShape) {
  const Tensor x = Pack(pair_, {{1, 2}, {3}});
  EXPECT_THAT(x.type().shape, ElementsAre(-1));
  EXPECT_EQ(Leaves(pair_.Run(kForever, {"Sum"}, {x})), (Rows{{3}, {3}}));
  EXPECT_ERROR(Reduce(x, "sum"), INVALID_ARGUMENT, "differ in shape",
               "float32[2], float32[1]");
  EXPECT_ERROR(pair_.Run(kForever, {"Broadcast"}, {x}), INVALID_ARGUMENT,
               "differ in shape");
  EXPECT_ERROR(x.Read<float>(kForever), INVALID_ARGUMENT, "Unpack");
}

TEST_F(Parallel, TheLowestFailingComponentIsNamedAndTheDeviceGoesOn) {
  const Place three = Open("parallel(cpu:0,cpu:1,cpu:2)");
  const Tensor x = Must(three.Run(
      kForever, {"Pack"},
      {Plain<int32_t>({1}), Plain<int32_t>({0}), Plain<int32_t>({0})}));
  EXPECT_ERROR(three.Run(kForever, {"Div"}, {x, x}), INVALID_ARGUMENT,
               "component 1: Div on cpu:1");
  EXPECT_EQ(Leaves(Reduce(Pack(three, {{1}, {2}, {3}}), "sum")),
            (Rows{{6}, {6}, {6}}));
}

TEST_F(Parallel, Nests) {
  const Place outer =
      Open("parallel(parallel(cpu:0,cpu:1),parallel(cpu:2,async:1))");
  const std::vector<Place> inner = outer.components();
  const Tensor x =
      Must(outer.Run(kForever, {"Pack"},
                     {Pack(inner[0], {{1}, {2}}), Pack(inner[1], {{3}, {6}})}));
  const Tensor ten = Must(outer.Run(kForever, {"Replicate"}, {Plain({10})}));
  EXPECT_EQ(Leaves(outer.Run(kForever, {"Mul"}, {x, ten})),
            (Rows{{10}, {20}, {30}, {60}}));
  EXPECT_EQ(Leaves(Reduce(x, "mean")), Rows(4, {3}));
}

TEST_F(Parallel, CollectivesSpanAllReplicasHoweverTheyNest) {
  EXPECT_EQ(nested_.replica_count(), 3U);
  EXPECT_EQ(
      Leaves<int32_t>(nested_.Run(kForever, {"DeviceId", {{"first", 5}}}, {})),
      (std::vector<std::vector<int32_t>>{{5}, {6}, {7}}));
  const Tensor x = Pack(nested_, {{1}, {2}, {6}});
  EXPECT_EQ(Leaves(Reduce(x, "mean")), Rows(3, {3}));
  EXPECT_EQ(Leaves(nested_.Run(kForever, {"Broadcast", {{"root", 2}}}, {x})),
            Rows(3, {6}));
  EXPECT_EQ(Leaves(nested_.Run(kForever, {"AllGather"},
                               {Pack(nested_, {{1, 2}, {}, {3}})})),
            Rows(3, {1, 2, 3}));
}

TEST_F(Parallel, CollectivesRefuseWhatHasNoAnswer) {
  const Tensor x = Pack(nested_, {{1}, {2}, {6}});
  for (const int root : {-1, 3}) {
    EXPECT_ERROR(nested_.Run(kForever, {"Broadcast", {{"root", root}}}, {x}),
                 INVALID_ARGUMENT, Cat("root is ", root), "0 to 2");
  }
  EXPECT_ERROR(nested_.Run(kForever, {"DeviceId", {{"first", INT32_MAX}}}, {}),
               INVALID_ARGUMENT, "first is 2147483647");
  OpChain ops(kForever, pair_);
  EXPECT_ERROR(pair_.Run(kForever, {"AllGather"}, {ops.Scalar(1, kFloat32)}),
               INVALID_ARGUMENT, "scalar");
  EXPECT_ERROR(pair_.Run(kForever, {"AllGather"},
                         {ops("Pack", {Random({1, 2}), Random({1, 3})})}),
               INVALID_ARGUMENT, "axis 1");
  const Tensor tall =
      Must(Open("cpu:0").Create<uint8_t>(kForever, {int64_t{1} << 62, 0}, {}));
  EXPECT_ERROR(pair_.Run(kForever, {"AllGather"}, {ops("Replicate", {tall})}),
               INVALID_ARGUMENT, "overflows");
}

TEST_F(Parallel, EveryCollectiveTakesEmptyTensors) {
  for (const Place& place : {pair_, nested_}) {
    const Rows empty(place.replica_count());
    const Tensor x = Pack(place, empty);
    for (const char* reduction : kReductions) {
      EXPECT_EQ(Leaves(Reduce(x, reduction)), empty) << reduction;
    }
    EXPECT_EQ(Leaves(place.Run(kForever, {"Broadcast"}, {x})), empty);
    OpChain ops(kForever, place);
    const Tensor joined =
        ops("AllGather", {ops("Replicate", {Random({2, 0})})});
    EXPECT_THAT(Must(ops.Finish(joined)).type().shape,
                ElementsAre(2 * empty.size(), 0));
  }
}

TEST_F(Parallel, TheMeanOfIntegersRoundsTowardZeroAndDoesNotOverflow) {
  const Tensor x = Pack<int32_t>(
      nested_, {{INT32_MAX, -1, 1}, {INT32_MAX, -2, 2}, {INT32_MAX, -2, 2}});
  EXPECT_EQ(Leaves<int32_t>(Reduce(x, "mean")),
            std::vector(3, std::vector{INT32_MAX, -1, 1}));
}

TEST_F(Parallel, CollectivesTakeNarrowDTypesAndRoundOnce) {
  const auto on_all = [&](const Op& op, const char* dtype, const Rows& rows) {
    OpChain ops(kForever, nested_);
    const Tensor x = ops("Cast", {Pack(nested_, rows)}, {{"dtype", dtype}});
    const Tensor y = Must(nested_.Run(kForever, op, {x}));
    EXPECT_EQ(ToString(y.type().dtype), dtype);
    const Rows all =
        Leaves(ops.Finish(ops("Cast", {y}, {{"dtype", "float32"}})));
    EXPECT_EQ(all, Rows(3, all[0]));
    return all[0];
  };
  const auto by = [](const char* reduction) {
    return Op{"AllReduce", {{"reduction", reduction}}};
  };
  // Adding 1 to `big` rounds back to it, in whichever pair that is done.
  for (const auto& [dtype, big] :
       {std::pair{"float16", 2048.0F}, {"bfloat16", 256.0F}}) {
    const Rows rows = {{big, 1, 1}, {1, big, 1}, {1, 1, big}};
    EXPECT_EQ(on_all(by("sum"), dtype, rows), std::vector(3, big + 2));
    EXPECT_THAT(on_all(by("mean"), dtype, Rows(3, {49152})),
                ElementsAre(49152));
  }
  const Rows rows = {{100}, {120}, {7}};
  for (const char* dtype : {"int8", "uint8", "int16"}) {
    EXPECT_THAT(on_all(by("mean"), dtype, rows), ElementsAre(75));
    EXPECT_THAT(on_all(by("max"), dtype, rows), ElementsAre(120));
    EXPECT_THAT(on_all({"Broadcast", {{"root", 2}}}, dtype, rows),
                ElementsAre(7));
    EXPECT_THAT(on_all({"AllGather"}, dtype, rows), ElementsAre(100, 120, 7));
  }
  EXPECT_THAT(on_all(by("sum"), "int8", rows), ElementsAre(227 - 256));
}

TEST_F(Parallel, AnyNumberOfComponentsGetTheSameBitsOnThreadsOrNot) {
  const Host threaded = NewHost({"async"});
  Must(threaded.SetOption("parallel", "inline_below", "0"));
  std::string name = "parallel(cpu:0";
  for (const char* more : {"", ",cpu:1", ",async:0", ",cpu:0", ",cpu:2",
                           ",parallel(cpu:3,cpu:1)"}) {
    const Place place = Open((name += more) + ")");
    Rows rows(place.replica_count(), std::vector<float>(50));
    std::vector<double> sums(50);
    for (auto& row : rows) {
      for (size_t j = 0; j < row.size(); ++j) {
        sums[j] += row[j] = std::exponential_distribution<float>()(random_);
      }
    }
    const Rows actual = Leaves(Reduce(Pack(place, rows), "sum"));
    EXPECT_EQ(actual, Rows(rows.size(), actual[0])) << name;
    EXPECT_THAT(actual[0],
                ::testing::Pointwise(::testing::FloatNear(1e-5), sums));
    const Tensor x =
        Pack(Must(threaded.OpenPlace(kForever, place.name())), rows);
    for (int run = 0; run < 5; ++run) {
      EXPECT_EQ(Leaves(Reduce(x, "sum")), actual) << name;
    }
  }
}

TEST_F(Parallel, RunsOpsWithNoInputOrWithSeveralOutputs) {
  OpChain ops(kForever, pair_);
  const Tensor logits = ops("Fill", {}, {{"shape", Integers{1, 2}}});
  const Tensors outputs =
      ops.Execute({"SparseSoftmaxCrossEntropyWithLogits"},
                  {logits, Pack<int32_t>(pair_, {{0}, {1}})}, 2);
  Must(ops.status());
  EXPECT_THAT(Leaves(outputs[0]),
              ::testing::Each(ElementsAre(::testing::FloatEq(std::log(2.0F)))));
  EXPECT_EQ(Leaves(outputs[1]), (Rows{{-0.5, 0.5}, {0.5, -0.5}}));
}

TEST_F(Parallel, AVariableHasAValueOnEachComponent) {
  OpChain ops(kForever, pair_);
  const Variable variable =
      Must(Variable::Create(ops("Replicate", {Plain({20})})));
  Must(variable.Assign(kForever, ops("Add", {Must(variable.Read(pair_)),
                                             Pack(pair_, {{3}, {-2}})})));
  EXPECT_EQ(Leaves(variable.Read(pair_)), (Rows{{23}, {18}}));
}

TEST_F(Parallel, AFunctionMayHoldCollectivesAndVariables) {
  const Variable total =
      Must(Variable::Create(Pack(nested_, {{0}, {10}, {20}})));
  const Function function = Must(Function::Trace(
      kForever, host_, "share", {{kFloat32, {-1}}}, 1,
      [&](OpChain& ops, const Tensors& x) {
        const Tensor sum = ops("AllReduce", {ops("Sum", {x[0]})});
        Must(total.Assign(kForever,
                          ops("Add", {Must(total.Read(ops.place())), sum})));
        return Tensors{ops("AllGather", {ops("Div", {x[0], sum})})};
      }));
  const Tensor x = Pack(nested_, {{1, 1}, {2}, {4}});
  EXPECT_EQ(Leaves(nested_.Run(kForever, {"share"}, {x})),
            Rows(3, {0.125, 0.125, 0.25, 0.5}));
  EXPECT_EQ(Leaves(total.Read(nested_)), (Rows{{8}, {18}, {28}}));
}

TEST_F(Parallel, GradientsPassThroughOpsOnRaggedTensors) {
  const auto layer = [](OpChain& ops, const Tensor& x) {
    const Tensor square = ops("MatMul", {x, x}, {{"transpose_b", 1}});
    return ops("Mul", {ops("Tanh", {x}), ops("Mean", {square})});
  };
  CheckSpread(pair_, {{2, 3}, {2, 3}}, layer);
  CheckSpread(nested_, {{2, 3}, {1, 2}, {3, 3}}, layer);
}

TEST_F(Parallel, GradientsPassThroughEveryCollective) {
  for (const Place& place : {pair_, nested_}) {
    std::vector<Shape> shapes(place.replica_count(), {2, 2});
    for (const char* reduction : kReductions) {
      SCOPED_TRACE(reduction);
      CheckSpread(place, shapes, [&](OpChain& ops, const Tensor& x) {
        return ops("AllReduce", {x}, {{"reduction", reduction}});
      });
    }
    CheckSpread(place, shapes, [](OpChain& ops, const Tensor& x) {
      return ops("Broadcast", {x}, {{"root", 1}});
    });
    for (const int rows : {2, 1, 0}) {
      shapes[1][0] = rows;
      CheckSpread(place, shapes, [](OpChain& ops, const Tensor& x) {
        return ops("AllGather", {x});
      });
    }
  }
}

TEST_F(Parallel, TheGradientOfReplicateIsASum) {
  const Tape tape = Must(Tape::Create());
  const Tensor x = Must(tape.Watch(Plain({5})));
  OpChain ops(kForever, nested_);
  const Tensor y =
      ops("Mul", {ops("Replicate", {x}), Pack(nested_, {{1}, {2}, {4}})});
  const Tensor gradient = Must(tape.Gradient(kForever, y, {x}))[0];
  EXPECT_EQ(gradient.place(), x.place());
  EXPECT_EQ(Leaves(gradient), Rows{{7}});
}

TEST_F(Parallel, ShardsGiveTheGradientOfTheWholeBatch) {
  const Tensors shards = {Random({4, 3}), Random({4, 3}), Random({4, 3})};
  const Tensor initial = Random({3, 2});
  // The same code for any place: each replica's gradient, and then their mean.
  const auto gradient = [&](OpChain& ops, const Tensor& batch) {
    const Tape tape = Must(Tape::Create());
    const Tensor weights = Must(tape.Watch(ops("Replicate", {initial})));
    const Tensor loss =
        ops("Mean", {ops("Tanh", {ops("MatMul", {batch, weights})})});
    return Leaves<double>(
        Reduce(Must(tape.Gradient(kForever, loss, {weights}))[0], "mean"));
  };
  OpChain single(kForever, Open("cpu:0"));
  OpChain spread(kForever, nested_);
  const std::vector<double> whole =
      gradient(single, single("Concat", shards))[0];
  EXPECT_THAT(gradient(spread, PackAll(spread, shards)),
              ::testing::Each(
                  ::testing::Pointwise(::testing::DoubleNear(1e-14), whole)));
}

TEST_F(Parallel, ALateFailureFailsOneCollectiveAndLeavesNothingBehind) {
  const Place place = Open("parallel(cpu:0,async:0,async:1)");
  for (const size_t count : {int64_t{1}, kLarge}) {
    const std::vector<int32_t> zeros(count, 0);
    const std::vector<int32_t> ones(count, 1);
    const Tensor x = Pack<int32_t>(place, {ones, zeros, zeros});
    for (const Op& op :
         {Op{"AllReduce"}, Op{"AllGather"}, Op{"Broadcast", {{"root", 2}}}}) {
      const Tensor quotient = Must(place.Run(kForever, {"Div"}, {x, x}));
      EXPECT_ERROR(place.Run(kForever, op, {quotient}), INVALID_ARGUMENT,
                   "component 1: ", "async:0", "a divisor is zero");
      EXPECT_TRUE(Leaves<int32_t>(Reduce(x, "sum")) == std::vector(3, ones));
    }
  }
}

TEST_F(Parallel, ALateFailureOfALowerComponentComesBeforeAnEarlyOne) {
  const Place place = Open("parallel(async:0,cpu:0)");
  const Tensor x = Pack<int32_t>(place, {{0}, {0}});
  EXPECT_ERROR(place.Run(kForever, {"Div"}, {x, x}), INVALID_ARGUMENT,
               "component 0: ", "async:0");
  EXPECT_OK(place.Synchronize(kForever));
}

TEST_F(Parallel, AKilledComponentIsNamedAndNothingHangs) {
  const auto children = [] {
    std::set<pid_t> pids;
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
      const pid_t pid = std::atoi(entry.path().filename().c_str());
      siginfo_t info{};
      if (pid > 0 && !waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT)) {
        pids.insert(pid);
      }
    }
    return pids;
  };
  const std::set<pid_t> before = children();
  const Host host = NewHost();
  Must(host.Load(TestPlugin("async"), MORTISE_LOAD_ISOLATED));
  const Place place = Must(host.OpenPlace(kForever, "parallel(cpu:0,async:1)"));
  const Tensor x = Pack(place, Rows(2, std::vector<float>(kLarge, 1)));
  Must(Reduce(x, "sum"));
  for (const pid_t pid : children()) {
    if (before.contains(pid)) continue;
    kill(pid, SIGKILL);
    siginfo_t info{};
    waitid(P_PID, pid, &info, WEXITED | WNOWAIT);
  }
  for (const Op& op : {Op{"AllReduce"}, Op{"Broadcast", {{"root", 1}}},
                       Op{"AllGather"}, Op{"Neg"}}) {
    const auto result = place.Run(kForever, op, {x});
    EXPECT_ERROR(result, UNAVAILABLE, "component 1: ", "async:1");
    EXPECT_EQ(ReasonOf(result.status()), MORTISE_REASON_DEVICE_LOST) << op.name;
  }
  EXPECT_EQ(Leaves(Reduce(Pack(place, {{1}, {2}}), "sum")), Rows(2, {3}));
}

TEST_F(Parallel, TakesCallsFromManyThreads) {
  const Place twice =
      Open("parallel(parallel(cpu:0,cpu:1),parallel(cpu:0,cpu:1))");
  OnThreads(4, [&](int index) {
    const Place& place = index % 2 ? pair_ : twice;
    const size_t count = place.replica_count();
    for (int round = 0; round < 12; ++round) {
      const std::vector<float> row(round % 6 ? 1 : kLarge, index);
      const Tensor x = Pack(place, Rows(count, row));
      const Tensor sum = Must(place.Run(kForever, {"Add"}, {x, x}));
      EXPECT_TRUE(
          Leaves(Reduce(sum, "sum")) ==
          Rows(count, std::vector<float>(row.size(), 2 * count * index)));
    }
  });
}

TEST_F(Parallel, HasThreadsOnlyFromALargeOpUntilItIsReleased) {
  const auto workers = [] {
    int count = 0;
    for (const auto& task :
         std::filesystem::directory_iterator("/proc/self/task")) {
      std::string name;
      std::ifstream(task.path() / "comm") >> name;
      count += name == "mortise-part";
    }
    return count;
  };
  {
    OpChain ops(kForever, Open("parallel(cpu:0,cpu:1,cpu:2)"));
    ops("AllReduce", {ops.Scalar(1, kFloat32)});
    EXPECT_EQ(workers(), 0);
    ops("Fill", {}, {{"shape", Integers{kLarge}}});
    EXPECT_OK(ops.status());
    EXPECT_EQ(workers(), 2);
  }
  // The kernel lists a thread for a moment after it has been joined.
  const Context patience = kForever.WithTimeout(std::chrono::seconds(30));
  while (workers() > 0 && patience.Check().ok()) std::this_thread::yield();
  EXPECT_EQ(workers(), 0);
}

TEST_F(Parallel, AForkedChildIsRefusedTheDeviceAndMayOpenItsOwn) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "TSan lets the child of a threaded process start no thread";
#endif
  const Op fill{"Fill", {{"shape", Integers{kLarge}}}};
  Place place = Open("parallel(cpu:0,cpu:1)");
  Must(place.Run(kForever, fill, {}));
  EXPECT_TRUE(InChild([&] {
    EXPECT_ERROR(place.Run(kForever, fill, {}), FAILED_PRECONDITION);
    place = {};
    place = Must(NewHost().OpenPlace(kForever, "parallel(cpu:0,cpu:1)"));
    EXPECT_OK(place.Run(kForever, fill, {}));
  }));
  EXPECT_OK(place.Run(kForever, fill, {}));
}

TEST_F(Parallel, RefusesANegativeThreshold) {
  const Host host = NewHost();
  Must(host.SetOption("parallel", "inline_below", "-1"));
  EXPECT_ERROR(host.OpenPlace(kForever, "parallel(cpu:0)"), INVALID_ARGUMENT,
               "inline_below is -1");
}

// The plugin, on a runtime in which the test says what a component does before
// each op.
class ParallelThreads : public Parallel {
 protected:
  using Script = std::function<absl::Status(const Context&, int component)>;

  ParallelThreads() {
    current_ = this;
    runtime_.execute = [](mortise_call* call, mortise_place* place,
                          auto... rest) {
      const std::vector<Place> all = current_->place_.components();
      int index = 0;
      while (all[index].get() != place) ++index;
      const mortise_code code = Serve(call, [&](const Context& context) {
        return current_->script_(context, index);
      });
      return code ? code
                  : current_->place_.runtime()->execute(call, place, rest...);
    };
    void* library =
        dlopen(BundledPlugin("parallel").c_str(), RTLD_NOW | RTLD_NODELETE);
    const mortise_offer& offer = reinterpret_cast<decltype(&mortise_plugin_v1)>(
                                     dlsym(library, "mortise_plugin_v1"))()
                                     ->offers[0];
    const auto* table =
        static_cast<const mortise_composite_table*>(offer.table);
    const mortise_pair option{offer.options->name,
                              offer.options->default_value};
    auto config = NewStruct<mortise_config>();
    config.options = &option;
    config.option_count = 1;
    mortise_composite* made = nullptr;
    Must(Invoke(kForever, [&](mortise_call* call) {
      return table->create(call, &config, &runtime_, place_.get(), &made);
    }));
    device_ = Import(table, {made, {table->release}});
  }

  absl::Status Run(const Context& context, Script script,
                   const Op& op = {"Fill", {{"shape", Integers{kLarge}}}},
                   const Tensors& inputs = {}) {
    script_ = std::move(script);
    return device_->Execute(context, place_, op, inputs, 1).status();
  }

  static absl::Status AwaitTheEnd(const Context& context) {
    while (context.Check().ok()) std::this_thread::yield();
    return context.Check();
  }

  static inline ParallelThreads* current_ = nullptr;
  const Place place_ = Open("parallel(cpu:0,cpu:1,cpu:2)");
  mortise_runtime runtime_ = *place_.runtime();
  Script script_;
  std::unique_ptr<Composite> device_;
};

TEST_F(ParallelThreads, CostlyOpsRunAtOnceEvenWithTinyInputs) {
  const Tensor seed = Pack<int32_t>(place_, {{1, 2}, {3, 4}, {5, 6}});
  OpChain ops(kForever, place_);
  const Tensor column = ops("Fill", {}, {{"shape", Integers{300, 1}}});
  const Tensor row = ops("Fill", {}, {{"shape", Integers{1, 300}}});
  const std::pair<Op, Tensors> works[] = {
      {{"Fill", {{"shape", Integers{kLarge}}}}, {}},
      {{"StatelessRandomNormal", {{"shape", Integers{5000}}}}, {seed}},
      {{"Iota", {{"count", kLarge}}}, {}},
      {{"BroadcastTo", {{"shape", Integers{300, 300}}}}, {row}},
      {{"Add"}, {column, row}},
      {{"Pow"}, {column, row}},
      {{"MatMul"}, {column, row}},
      {{"Neg"}, {Pack(place_, {{1}, {2}, std::vector<float>(kLarge)})}}};
  for (const auto& work : works) {
    std::latch all(3);
    const std::thread::id caller = std::this_thread::get_id();
    EXPECT_OK(Run(
        kForever,
        [&](const Context&, int component) {
          EXPECT_EQ(std::this_thread::get_id() == caller, component == 0);
          all.arrive_and_wait();
          return absl::OkStatus();
        },
        work.first, work.second));
  }
}

TEST_F(ParallelThreads, ASmallOpStaysOnTheCallersThread) {
  std::set<std::thread::id> threads;
  EXPECT_OK(Run(kForever,
                [&](const Context&, int) {
                  threads.insert(std::this_thread::get_id());
                  return absl::OkStatus();
                },
                {"Fill", {{"shape", Integers{100}}}}));
  EXPECT_THAT(threads, ElementsAre(std::this_thread::get_id()));
}

TEST_F(ParallelThreads, AFailureCancelsTheOthersAndTheLowestRealOneIsReported) {
  const absl::Status status =
      Run(kForever, [](const Context& context, int component) {
        if (component == 2) return Error(MORTISE_INTERNAL, "the first in time");
        absl::Status cancelled = AwaitTheEnd(context);
        if (component == 0) return cancelled;
        return WithRetryAfter(
            WithDetail(WithReason(Error(MORTISE_UNAVAILABLE, "it is gone"),
                                  MORTISE_REASON_DEVICE_LOST),
                       "slot", "7"),
            std::chrono::seconds(2));
      });
  EXPECT_ERROR(status, UNAVAILABLE, "component 1: it is gone");
  EXPECT_EQ(ReasonOf(status), MORTISE_REASON_DEVICE_LOST);
  EXPECT_EQ(DetailOf(status, "slot"), "7");
  EXPECT_EQ(RetryAfterOf(status), std::chrono::seconds(2));
  EXPECT_OK(Run(kForever,
                [](const Context& context, int) { return context.Check(); }));
}

TEST_F(ParallelThreads, TheCallersDeadlineAndCancellationReachEveryComponent) {
  const Context timed = kForever.WithTimeout(std::chrono::milliseconds(20));
  EXPECT_ERROR(Run(timed,
                   [&](const Context& context, int) {
                     EXPECT_EQ(context.deadline(), timed.deadline());
                     return AwaitTheEnd(context);
                   }),
               DEADLINE_EXCEEDED);
  std::atomic<bool> cancelled = false;
  std::atomic<int> arrived = 0;
  EXPECT_ERROR(Run(Context(&cancelled),
                   [&](const Context& context, int) {
                     if (++arrived == 3) cancelled = true;
                     return AwaitTheEnd(context);
                   }),
               CANCELLED);
}

TEST_F(ParallelThreads, EveryComponentMayCallTheDeviceAgain) {
  std::atomic<int> calls = 0;
  std::latch all(3);
  EXPECT_OK(Run(kForever, [&](const Context& context, int) {
    if (++calls > 3) return absl::OkStatus();
    all.arrive_and_wait();
    const Op fill{"Fill", {{"shape", Integers{kLarge}}}};
    return device_->Execute(context, place_, fill, {}, 1).status();
  }));
  EXPECT_EQ(calls, 12);
}

}  // namespace
}  // namespace mortise
