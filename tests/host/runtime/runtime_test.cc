#include <numeric>

#include "support/testing.h"

namespace mortise {
namespace {

class Runtime : public ::testing::TestWithParam<uint64_t> {
 protected:
  Runtime() { Must(host_.SetOption("", "validate", "true")); }
  void TearDown() override { EXPECT_THAT(log_.lines(), IsEmpty()); }

  Place Open(std::string_view name) {
    return Must(host_.OpenPlace(kForever, name));
  }
  template <typename T>
  static Tensor Vector(const Place& place, const std::vector<T>& values) {
    return Must(place.Create<T>(kForever, {std::ssize(values)}, values));
  }
  static std::vector<float> Floats(const absl::StatusOr<Tensor>& tensor) {
    return Must(Must(tensor).Read<float>(kForever));
  }

  LogRecorder log_;
  const mortise_host_config config_{sizeof config_, log_.service(), nullptr};
  const Host host_ = NewHost({"async", "probe"}, GetParam(), &config_);
};
INSTANTIATE_TEST_SUITE_P(InAndOut, Runtime,
                         ::testing::Values(0, MORTISE_LOAD_ISOLATED));

TEST_P(Runtime, ANameGivesOnePlace) {
  const Place place = Open("parallel(cpu:0,cpu:1)");
  EXPECT_EQ(Open(" Parallel( CPU , cpu:01 ) "), place);
  EXPECT_EQ(place.components()[1], Open("cpu:1"));
  EXPECT_EQ(Must(host_.CountDevices(kForever, "cpu")), 4U);
}

TEST_P(Runtime, RefusesBadNames) {
  for (const char* name :
       {"", "cpu:", "cpu:-1", "cpu:0)", "parallel()", "parallel(cpu:0",
        "parallel", "parallel(cpu:0,)", "cpu(cpu:0)"}) {
    EXPECT_ERROR(host_.OpenPlace(kForever, name), INVALID_ARGUMENT,
                 Quote(name));
  }
  EXPECT_ERROR(host_.OpenPlace(kForever, "cpu:4"), NOT_FOUND, "has 4 devices");
  EXPECT_ERROR(host_.OpenPlace(kForever, "tpu:0"), UNIMPLEMENTED, "async, cpu");
  std::string deep;
  for (int i = 0; i < 1000; ++i) deep += "parallel(";
  EXPECT_ERROR(host_.OpenPlace(kForever, deep), INVALID_ARGUMENT, "16 deep");
}

TEST_P(Runtime, RefusesBadTensors) {
  const Place cpu = Open("cpu:0");
  EXPECT_ERROR(cpu.Create<float>(kForever, {3}, {1, 2}), INVALID_ARGUMENT,
               "12 bytes, not 8");
  EXPECT_ERROR(cpu.Create<float>(kForever, {-1}, {}), INVALID_ARGUMENT,
               "negative");
  EXPECT_ERROR(
      cpu.Create<float>(kForever, {0, int64_t{1} << 40, int64_t{1} << 40}, {}),
      INVALID_ARGUMENT, "too large");
  EXPECT_ERROR(cpu.Create<float>(kForever, Shape(17, 1), {1}), INVALID_ARGUMENT,
               "16 dimensions");
  EXPECT_ERROR(Vector<float>(cpu, {1}).Read<int32_t>(kForever),
               INVALID_ARGUMENT, "float32[1] as int32");
}

TEST_P(Runtime, QueuedWorkOutlivesTheTensorsThatItUses) {
  const Place device = Open("async:0");
  Tensor total = Vector<float>(device, {0, 0});
  for (int i = 1; i <= 100; ++i) {
    total =
        Must(device.Run(kForever, {"Add"},
                        {total, Vector<float>(Open("cpu:0"), {1, 1.0F * i})}));
  }
  EXPECT_THAT(Floats(total), ElementsAre(100, 5050));
  EXPECT_THAT(Floats(device.Run(kForever, {"Sum"}, {total})),
              ElementsAre(5150));
  EXPECT_THAT(host_.Counters(), IsEmpty());
}

TEST_P(Runtime, ALateFailurePoisonsWhatDependsOnIt) {
  const Place device = Open("async:0");
  const Tensor good = Vector<int32_t>(device, {6});
  const Tensor bad =
      Must(device.Run(kForever, {"Div"}, {good, Vector<int32_t>(device, {0})}));
  const Tensor derived = Must(device.Run(kForever, {"Div"}, {bad, good}));
  EXPECT_ERROR(device.Synchronize(kForever), INVALID_ARGUMENT, "async:0",
               "Div");
  EXPECT_OK(device.Synchronize(kForever));
  EXPECT_ERROR(derived.Read<int32_t>(kForever), INVALID_ARGUMENT, "zero");
  EXPECT_ERROR(bad.CopyTo(kForever, Open("cpu:0")), INVALID_ARGUMENT, "zero");
  EXPECT_THAT(Must(good.Read<int32_t>(kForever)), ElementsAre(6));
}

TEST_P(Runtime, FallbackIsCountedAndKernelsAreCached) {
  Must(host_.SetOption("async", "stats", "true"));
  const Place device = Open("async:1");
  const Tensor x = Vector<float>(device, {3});
  for (int i = 0; i < 3; ++i) {
    const Tensor square = Must(device.Run(kForever, {"Mul"}, {x, x}));
    EXPECT_EQ(square.place(), device);
    EXPECT_THAT(Floats(device.Run(kForever, {"Add"}, {square, x})),
                ElementsAre(12));
  }
  EXPECT_EQ(host_.Counters().at("async:1.fallback.Mul"), 3);
  EXPECT_EQ(host_.Counters().at("async.prepare.calls"), 2);
}

TEST_P(Runtime, ALoopOverMoreSignaturesThanAreKeptPreparesFewAgain) {
  constexpr int64_t kSignatures = 1025;
  Must(host_.SetOption("cpu", "stats", "true"));
  const Place device = Open("cpu:0");
  for (int pass = 0; pass < 5; ++pass) {
    for (int64_t size = 1; size <= kSignatures; ++size) {
      const Tensor filled = Must(device.Run(
          kForever,
          {"Fill",
           {{"shape", Integers{size}}, {"dtype", "float32"}, {"value", 1.0}}},
          {}));
      ASSERT_EQ(filled.type().shape, Shape{size});
    }
  }
  EXPECT_LT(host_.Counters().at("cpu.prepare.calls"), kSignatures + 50);
}

TEST_P(Runtime, FallbackCanBeForbiddenAndNeverGoesRound) {
  Must(host_.SetOption("async", "fallback", ""));
  Must(host_.SetOption("cpu", "fallback", "cpu:1"));
  Must(host_.Load(TestPlugin("odd_ops"), GetParam()));
  const Tensor x = Vector<float>(Open("async:0"), {3});
  EXPECT_ERROR(x.place().Run(kForever, {"Mul"}, {x, x}), UNIMPLEMENTED,
               "Mul on async:0", "forbidden");
  EXPECT_ERROR(Open("cpu:0").Run(kForever, {"test.odd.KernelOnly"}, {x}),
               UNIMPLEMENTED, "no kernel for float32[1]");
}

TEST_P(Runtime, AnOutputThatTheDataSizesComesBackFromTheFallback) {
  const Place device = Open("async:0");
  const Tensor x = Vector<float>(device, {1, 2});
  const Tensor repeated = Must(
      device.Run(kForever, {"Repeat"}, {x, Vector<int32_t>(device, {0, 3})}));
  EXPECT_EQ(repeated.place(), device);
  EXPECT_THAT(Floats(repeated), ElementsAre(2, 2, 2));
}

TEST_P(Runtime, AReshapeSharesItsInputsMemoryAndOutlivesIt) {
  Must(host_.SetOption("async", "stats", "true"));
  const Place device = Open("async:0");
  const Tensor column =
      Must(device.Run(kForever, {"Reshape", {{"shape", Integers{-1, 1}}}},
                      {Vector<float>(device, {1, 2})}));
  EXPECT_EQ(ToString(column.type()), "float32[2,1]");
  EXPECT_THAT(Floats(column), ElementsAre(1, 2));
  EXPECT_EQ(host_.Counters().at("async.allocate.calls"), 1);
}

TEST_P(Runtime, ALargeCopyOutlivesItsSourceWhetherOrNotItIsBorrowed) {
  Must(host_.SetOption("cpu", "stats", "true"));
  Must(host_.Load(BundledPlugin("reference"), GetParam()));
  std::vector<float> values(20'000);
  std::iota(values.begin(), values.end(), 0.0F);
  Tensor tensor = Vector(Open("cpu:0"), values);
  for (const char* name : {"cpu:1", "cpu:2", "cpu:0", "async:0", "cpu:1",
                           "reference:0", "cpu:3"}) {
    tensor = Must(tensor.CopyTo(kForever, Open(name)));
    // It would get the memory of a source that had been freed.
    Vector(Open("cpu:0"), std::vector<float>(values.size()));
    EXPECT_EQ(tensor.place().name(), name);
    EXPECT_EQ(Floats(tensor), values);
  }
  // The first tensor, the seven of zeros, and the copy from async.
  if (GetParam() == 0) {
    EXPECT_EQ(host_.Counters().at("cpu.write.calls"), 9);
  }
}

TEST_P(Runtime, HardwareIsOneReplica) {
  const Place cpu = Open("cpu:1");
  const Tensor x = Vector<float>(Open("cpu:0"), {1, 2});
  EXPECT_EQ(cpu.replica_count(), 1U);
  for (const char* op : {"Replicate", "AllReduce", "Broadcast", "AllGather"}) {
    const Tensor y = Must(cpu.Run(kForever, {op}, {x}));
    EXPECT_EQ(y.place(), cpu);
    EXPECT_THAT(Floats(y), ElementsAre(1, 2));
  }
  EXPECT_THAT(
      Must(Must(cpu.Run(kForever, {"DeviceId"}, {})).Read<int32_t>(kForever)),
      ElementsAre(0));
}

TEST_P(Runtime, AKernelSizesItsOwnOutput) {
  struct Allocator final : LaunchAllocator {
    absl::StatusOr<Operand> AllocateScratch(const Context&, uint64_t) override {
      return absl::InternalError("unexpected");
    }
    absl::StatusOr<Operand> AllocateOutput(const Context& context, uint64_t,
                                           const Shape& given) override {
      shape = given;
      output = Must(device->Allocate(context, 4 * given[0]));
      return Operand{output.get(), 0};
    }
    std::unique_ptr<Device> device;
    Shape shape;
    std::unique_ptr<Memory> output;
  } allocator;
  allocator.device =
      Must(Must(host_.CreateDriver(kForever, "async"))->Open(kForever, 0));
  Device& device = *allocator.device;
  float values[] = {-1, 5, 0, 7};
  const auto input = Must(device.Allocate(kForever, sizeof values));
  Must(device.Write(kForever, {input.get(), 0},
                    {reinterpret_cast<char*>(values), sizeof values}));
  const auto kernel = Must(device.Prepare(
      kForever, {{"test.Positives"}, {{kFloat32, {4}}}, {{kFloat32, {-1}}}}));
  const Operand operands[] = {{input.get(), 0}, {}};
  Must(kernel->Launch(kForever, {operands, 1}, {operands + 1, 1}, allocator));
  EXPECT_THAT(allocator.shape, ElementsAre(2));
  Must(device.Read(kForever, {allocator.output.get(), 0},
                   {reinterpret_cast<char*>(values), 8}));
  EXPECT_THAT(values, ElementsAre(5, 7, 0, 7));
}

TEST_P(Runtime, ACompositeOnTheSdkWrapsAndUnwraps) {
  const Place echo = Open("echo(async:0)");
  const Tensor x = Vector<float>(Open("cpu:0"), {2});
  const Tensor sum = Must(echo.Run(kForever, {"Add"}, {x, x}));
  EXPECT_EQ(sum.place(), echo);
  EXPECT_THAT(Floats(echo.Run(kForever, {"Mul"}, {sum, x})), ElementsAre(8));
  EXPECT_THAT(Floats(x.place().Run(kForever, {"Add"}, {sum, x})),
              ElementsAre(6));
  EXPECT_OK(echo.Synchronize(kForever));
}

TEST_P(Runtime, PlacesAreOpenedUsedAndDroppedOnManyThreads) {
  OnThreads(6, [&](int index) {
    for (int round = 0; round < 30; ++round) {
      const Place place = Open(index % 2 ? "async:0" : "cpu:0");
      const Tensor x =
          Vector<float>(Open(round % 2 ? "async:0" : "cpu:0"), {1.0F * round});
      const Tensor doubled = Must(place.Run(kForever, {"Add"}, {x, x}));
      EXPECT_THAT(Floats(place.Run(kForever, {"Mul"}, {doubled, x})),
                  ElementsAre(2 * round * round));
    }
  });
}

}  // namespace
}  // namespace mortise
