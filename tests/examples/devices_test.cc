#include <cmath>
#include <limits>
#include <numeric>

#include "mortise/host/model.h"
#include "support/testing.h"

namespace mortise {
namespace {

using ::testing::FloatNear;
using ::testing::Pointwise;
using Floats = std::vector<float>;

constexpr char kSwish[] = "com.example.Swish";

std::string Example(std::string_view name) {
  return Built(Cat("examples/", name, ".so"));
}

// As a training program reads: by Unpack, down to hardware.
Floats Read(Tensor tensor) {
  while (const size_t count = tensor.place().components().size()) {
    tensor = Must(
        tensor.place().Execute(kForever, {"Unpack"}, {&tensor, 1}, count))[0];
  }
  return Must(tensor.Read<float>(kForever));
}

template <typename T>
Tensor Constant(OpChain& ops, Shape shape, const std::vector<T>& values) {
  return ops.Constant({kDTypeOf<T>, std::move(shape)},
                      {reinterpret_cast<const char*>(values.data()),
                       values.size() * sizeof(T)});
}

// A step of descent for two layers that learn exclusive or, with the four
// examples shared among the replicas. It gives the new weights and the loss.
std::vector<Tensor> Descend(OpChain& ops, const std::vector<Tensor>& weights,
                            int64_t replicas) {
  const Tensor replica = ops("DeviceId", {});
  const Tensor x =
      ops("Gather", {Constant<float>(ops, {replicas, 4 / replicas, 2},
                                     {-1, -1, -1, 1, 1, -1, 1, 1}),
                     replica});
  const Tensor labels = ops(
      "Gather", {Constant<int32_t>(ops, {replicas, 4 / replicas}, {0, 1, 1, 0}),
                 replica});
  const Tape tape = Must(Tape::Create());
  std::vector<Tensor> w = {Must(tape.Watch(weights[0])),
                           Must(tape.Watch(weights[1]))};
  const Tensor logits =
      ops("MatMul", {ops("Relu", {ops("MatMul", {x, w[0]})}), w[1]});
  const Tensor loss =
      ops("Sum", {ops.Execute({"SparseSoftmaxCrossEntropyWithLogits"},
                              {logits, labels}, 2)[0]});
  Must(ops.status());
  std::vector<Tensor> outputs = Must(tape.Gradient(kForever, loss, w));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor step =
        ops("Mul", {ops("AllReduce", {outputs[i]}), ops.Scalar(0.1, kFloat32)});
    outputs[i] = ops("Sub", {weights[i], step});
  }
  outputs.push_back(ops("AllReduce", {loss}));
  return outputs;
}

class DeviceExamples : public testing::Test {
 protected:
  DeviceExamples() { Must(host_.Load(BundledPlugin("reference"))); }

  void Load(std::string_view example, uint64_t flags = 0) const {
    Must(host_.Load(Example(example), flags));
  }

  // "broken:0": the reference, with a defect from tests/conformance/broken. A
  // process can have only one, so it gets a helper to itself.
  void LoadBroken(const char* defect) const {
    setenv("MORTISE_BROKEN_BASE", BundledPlugin("reference").c_str(), 1);
    setenv("MORTISE_BROKEN_DEFECT", defect, 1);
    Must(host_.Load(TestPlugin("broken"), MORTISE_LOAD_ISOLATED));
  }

  ~DeviceExamples() override {
    unsetenv("MORTISE_BROKEN_BASE");
    unsetenv("MORTISE_BROKEN_DEFECT");
  }

  OpChain On(std::string_view device) const {
    return {kForever, Must(host_.OpenPlace(kForever, device))};
  }

  // Gives the loss at each step.
  absl::StatusOr<Floats> Train(std::string_view device) const {
    OpChain ops = On(device);
    const auto replicas = static_cast<int64_t>(ops.place().replica_count());
    std::vector<Tensor> weights;
    for (const Integers& shape : {Integers{2, 16}, Integers{16, 2}}) {
      const Tensor seed = Constant<int64_t>(ops, {2}, {1, shape[0]});
      weights.push_back(
          ops("StatelessRandomNormal", {seed}, {{"shape", shape}}));
    }
    const Function function = Must(Function::Trace(
        kForever, host_, "descend", {{kFloat32, {2, 16}}, {kFloat32, {16, 2}}},
        3, [&](OpChain& traced, const std::vector<Tensor>& inputs) {
          return Descend(traced, inputs, replicas);
        }));
    Floats losses;
    for (int step = 0; step < 12; ++step) {
      weights = ops.Execute({"descend"}, weights, 3);
      MORTISE_RETURN_IF_ERROR(ops.status());
      losses.push_back(Read(weights.back())[0]);
      weights.pop_back();
    }
    return losses;
  }

  void ExpectToTrainAsTheReferenceDoes(std::string_view device) const {
    const Floats losses = Must(Train(device));
    EXPECT_LT(losses.back(), losses.front() / 4);
    EXPECT_THAT(losses, Pointwise(FloatNear(1e-4), Must(Train("reference:0"))))
        << device;
  }

  // Applies an op to a vector.
  absl::StatusOr<Floats> Apply(std::string_view device, const Op& op,
                               const Floats& x) const {
    OpChain ops = On(device);
    const Tensor y = ops.Execute(op, {Constant(ops, {std::ssize(x)}, x)}, 1)[0];
    MORTISE_RETURN_IF_ERROR(ops.status());
    return Read(y);
  }

  const Host host_ = NewHost();
};

TEST_F(DeviceExamples, EachPassesTheConformanceSuite) {
  const std::vector<std::vector<std::string>> subjects = {
      {"matmul", "matmul:0"},
      {"swish", "swish:0"},
      {"logging", "logging(cpu:0)"},
      {"logging", "logging(parallel(cpu:0,cpu:1))"},
      {"shadow", "shadow(cpu:0,reference:0)"}};
  for (const std::vector<std::string>& subject : subjects) {
    const Outcome outcome =
        RunProgram({Tool(), "check", "--quick", "--dso=" + Example(subject[0]),
                    "--device=" + subject[1]});
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  }
}

TEST_F(DeviceExamples, AModelTrainsOnOneKernelThroughFallback) {
  Load("matmul");
  ExpectToTrainAsTheReferenceDoes("matmul:0");
  // Relu is expanded on the device, and only its primitive falls back.
  EXPECT_GE(host_.Counters().at("matmul:0.fallback.Maximum"), 12);
  EXPECT_FALSE(host_.Counters().contains("matmul:0.fallback.Relu"));
  EXPECT_FALSE(host_.Counters().contains("matmul:0.fallback.MatMul"));
}

const Floats kX = {-3, -0.5, 0, 1.25};

// The values and the slopes of Swish at kX, with a beta of 2.
double SwishOfTwo(double x) { return x / (1 + std::exp(-2 * x)); }
Floats AtEachX(double (*function)(double)) {
  Floats values;
  for (const float x : kX) values.push_back(static_cast<float>(function(x)));
  return values;
}
const Floats kY = AtEachX(SwishOfTwo);
const Floats kSlope = AtEachX([](double x) {
  return (SwishOfTwo(x + 1e-5) - SwishOfTwo(x - 1e-5)) / 2e-5;
});
const Op kSwishOfTwo = {kSwish, {{"beta", 2}}};

TEST_F(DeviceExamples, SwishIsOneKernelOnItsOwnDevice) {
  Load("swish");
  Must(host_.SetOption("swish", "fallback", ""));
  EXPECT_THAT(Must(Apply("swish:0", kSwishOfTwo, kX)),
              Pointwise(FloatNear(1e-6), kY));
  EXPECT_THAT(Must(Apply("swish:0", kSwishOfTwo, {})), IsEmpty());
  EXPECT_ERROR(Apply("swish:0", {"Sigmoid"}, kX), UNIMPLEMENTED, "forbidden");
}

TEST_F(DeviceExamples, SwishRunsInAHelperProcess) {
  Load("swish", MORTISE_LOAD_ISOLATED);
  Must(host_.SetOption("swish", "fallback", ""));
  for (const char* device : {"swish:0", "cpu:0"}) {
    EXPECT_THAT(Must(Apply(device, kSwishOfTwo, kX)),
                Pointwise(FloatNear(1e-6), kY));
  }
}

TEST_F(DeviceExamples, SwishAndItsGradientRunAnywhereEagerOrTraced) {
  Load("swish");
  const auto body = [](OpChain& ops, const std::vector<Tensor>& inputs) {
    const Tape tape = Must(Tape::Create());
    const Tensor x = Must(tape.Watch(inputs[0]));
    const Tensor y = ops.Execute(kSwishOfTwo, {x}, 1)[0];
    return std::vector{y, Must(tape.Gradient(kForever, y, {x}))[0]};
  };
  const Function known = Must(
      Function::Trace(kForever, host_, "known", {{kFloat32, {4}}}, 2, body));
  const Function any = Must(
      Function::Trace(kForever, host_, "any", {{kFloat32, {-1}}}, 2, body));
  for (const char* device : {"swish:0", "cpu:0", "parallel(cpu:0,swish:0)",
                             "parallel(swish:0,cpu:0)"}) {
    OpChain ops = On(device);
    const std::vector<Tensor> x = {Constant(ops, {4}, kX)};
    for (const std::vector<Tensor>& outputs :
         {body(ops, x), ops.Execute({"known"}, x, 2),
          ops.Execute({"any"}, x, 2)}) {
      Must(ops.status());
      EXPECT_THAT(Read(outputs[0]), Pointwise(FloatNear(1e-6), kY)) << device;
      EXPECT_THAT(Read(outputs[1]), Pointwise(FloatNear(1e-6), kSlope))
          << device;
    }
  }
}

TEST_F(DeviceExamples, SwishPassesTheGradientChecker) {
  Load("swish");
  for (const char* device : {"swish:0", "cpu:0"}) {
    OpChain eager = On(device);
    const Tensor x = Constant<double>(eager, {2, 2}, {-3, -0.5, 0, 1.25});
    for (const Op& op : {Op{kSwish}, kSwishOfTwo}) {
      EXPECT_OK(CheckGradient(kForever, eager.place(), {x}, 1,
                              [&](OpChain& ops, const std::vector<Tensor>& in) {
                                return ops.Execute(op, in, 1);
                              }));
    }
  }
}

TEST_F(DeviceExamples, SwishRefusesIntegersAndUnknownAttributes) {
  Load("swish");
  OpChain ops = On("swish:0");
  EXPECT_ERROR(ops.Finish(ops(kSwish, {Constant<int32_t>(ops, {}, {1})})),
               INVALID_ARGUMENT, kSwish, "float32 or float64");
  EXPECT_ERROR(Apply("cpu:0", {kSwish, {{"gamma", 1}}}, kX), INVALID_ARGUMENT,
               "'gamma'");
}

TEST_F(DeviceExamples, LoggingPrintsEachOpEvenOneThatFails) {
  Load("logging");
  testing::internal::CaptureStderr();
  const auto sum =
      Apply("logging(cpu:0)", {"Sum", {{"axes", Integers{0}}}}, kX);
  const auto refused = Apply("logging(cpu:0)", {"MatrixTranspose"}, {1});
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "logging(cpu:0): Replicate of float32[4]\n"
            "logging(cpu:0): Sum(axes=[0], keep_dims=0) of float32[4]\n"
            "logging(cpu:0): Unpack of float32[]\n"
            "logging(cpu:0): Replicate of float32[1]\n"
            "logging(cpu:0): MatrixTranspose of float32[1]\n");
  EXPECT_THAT(Must(sum), ElementsAre(-2.25));
  EXPECT_ERROR(refused, INVALID_ARGUMENT, "rank of at least 2");
}

TEST_F(DeviceExamples, AModelTrainsUnchangedOnBothComposites) {
  Load("logging");
  Load("shadow");
  testing::internal::CaptureStderr();
  for (const char* device :
       {"logging(cpu:0)", "logging(parallel(cpu:0,cpu:1))",
        "shadow(cpu:0,reference:0)", "logging(shadow(cpu:0,reference:0))",
        "parallel(shadow(cpu:0,reference:0),logging(cpu:1))"}) {
    EXPECT_NO_THROW(ExpectToTrainAsTheReferenceDoes(device)) << device;
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("logging(parallel(cpu:0,cpu:1)): AllReduce"));
  EXPECT_GT(host_.Counters().at("shadow.checked"), 3 * 12 * 20);
}

TEST_F(DeviceExamples, TheCompositesSayWhatComponentsTheyTake) {
  Load("logging");
  Load("shadow");
  EXPECT_ERROR(host_.OpenPlace(kForever, "logging(cpu:0,cpu:1)"),
               INVALID_ARGUMENT, "takes one device");
  for (const char* device :
       {"shadow(cpu:0)", "shadow(parallel(cpu:0,cpu:1),reference:0)"}) {
    EXPECT_ERROR(host_.OpenPlace(kForever, device), INVALID_ARGUMENT,
                 "two hardware devices");
  }
  Must(host_.SetOption("shadow", "tolerance", "-1"));
  EXPECT_ERROR(host_.OpenPlace(kForever, "shadow(cpu:0,reference:0)"),
               INVALID_ARGUMENT, "must not be negative");
}

constexpr char kShadowed[] = "shadow(broken:0,reference:0)";

TEST_F(DeviceExamples, ShadowFindsTheWrongKernelInAModel) {
  Load("shadow");
  LoadBroken("wrong_gradient_kernel");
  EXPECT_OK(Train("broken:0"));
  EXPECT_ERROR(Train(kShadowed), INTERNAL, "ReluGrad differs from reference:0",
               ", not 0 within ", "input 0 is float32[4,16]",
               "input 1 is float32[4,16]");
}

TEST_F(DeviceExamples, ShadowShowsTheInputsAtTheElementThatDiffers) {
  Load("shadow");
  LoadBroken("wrong_gradient_kernel");
  OpChain ops = On(kShadowed);
  Floats x(40);
  std::iota(x.begin(), x.end(), 0.5);
  x[0] = NAN;
  const Tensor dy = Constant(ops, {40}, x);
  x[0] = 1;
  x[37] = -2;
  EXPECT_ERROR(ops.Finish(ops("ReluGrad", {dy, Constant(ops, {40}, x)})),
               INTERNAL, "element 37 of output 0 is 37.5, not 0 within",
               "input 0 is float32[40] from element 37: 37.5 38.5 39.5; "
               "input 1 is float32[40] from element 37: -2 38.5 39.5");
}

TEST_F(DeviceExamples, ShadowIsNotBlindedByAMask) {
  Load("shadow");
  LoadBroken("sum_loses_tail");
  // The defect loses the elements from 65,536 on, and so the last row's sum.
  for (const float masked :
       {-HUGE_VALF, std::numeric_limits<float>::lowest(), -1e9F, -1e4F}) {
    OpChain ops = On(kShadowed);
    Floats x(65'537, 0.5);
    x[0] = masked;
    EXPECT_ERROR(ops.Finish(ops("Sum", {Constant(ops, {65'537, 1}, x)},
                                {{"axes", Integers{1}}})),
                 INTERNAL, "element 65536 of output 0 is 0, not 0.5 within");
  }
}

TEST_F(DeviceExamples, ShadowAllowsASmallErrorByDefault) {
  Load("shadow");
  LoadBroken("coarse_exp");
  EXPECT_EQ(Must(Apply(kShadowed, {"Exp"}, kX)),
            Must(Apply("broken:0", {"Exp"}, kX)));
}

TEST_F(DeviceExamples, ShadowTakesATighterTolerance) {
  Load("shadow");
  LoadBroken("coarse_exp");
  Must(host_.SetOption("shadow", "tolerance", "2e-7"));
  Must(host_.SetOption("shadow", "floor", "0"));
  EXPECT_ERROR(Apply(kShadowed, {"Exp"}, kX), INTERNAL, "Exp differs",
               "input 0 is float32[4]: -3 -0.5 0 1.25");
  EXPECT_OK(Apply(kShadowed, {"Tanh"}, kX));
}

TEST_F(DeviceExamples, ShadowComparesIntegersExactly) {
  Load("shadow");
  LoadBroken("arg_max_takes_last_tie");
  Must(host_.SetOption("shadow", "floor", "10"));
  EXPECT_ERROR(Apply(kShadowed, {"ArgMax"}, {1, 2, 2}), INTERNAL,
               "output 0 is 2, not 1;");
}

TEST_F(DeviceExamples, ShadowReportsAnOutputOfTheWrongShape) {
  Load("shadow");
  LoadBroken("output_missized");
  OpChain ops = On(kShadowed);
  const Tensor x = Constant(ops, {4}, kX);
  const Tensor mask = ops("Less", {x, ops.Scalar(0, kFloat32)});
  EXPECT_ERROR(ops.Finish(ops("BooleanMask", {x, mask})), INTERNAL,
               "output 0 is float32[4], not float32[2]", "bool[4]: 1 1 0 0");
}

TEST_F(DeviceExamples, ShadowReportsBadDataThatTheDeviceLetThrough) {
  Load("shadow");
  LoadBroken("index_unchecked");
  OpChain ops = On(kShadowed);
  const std::vector<Tensor> inputs = {Constant<float>(ops, {1}, {1}),
                                      Constant<int32_t>(ops, {1}, {-1})};
  EXPECT_ERROR(ops.Finish(ops("GatherGrad", inputs, {{"shape", Integers{3}}})),
               INTERNAL, "should have been refused", "index 0 is -1");
}

TEST_F(DeviceExamples, ShadowComparesAFusedKernelWithItsExpansion) {
  Load("shadow");
  Load("swish");
  EXPECT_THAT(Must(Apply("shadow(swish:0,reference:0)", kSwishOfTwo, kX)),
              Pointwise(FloatNear(1e-6), kY));
  EXPECT_EQ(host_.Counters().at("shadow.checked"), 1);
}

TEST_F(DeviceExamples, ShadowCountsTheOpsThatItCannotCompare) {
  Load("shadow");
  LoadBroken("wrong_gamma_distribution");
  OpChain ops = On(kShadowed);
  EXPECT_OK(ops.Finish(
      ops("StatelessRandomGamma",
          {ops.Scalar(3, kFloat32), Constant<int32_t>(ops, {2}, {1, 2})},
          {{"shape", Integers{9}}})));
  EXPECT_EQ(host_.Counters().at("shadow.unchecked.StatelessRandomGamma"), 1);
}

}  // namespace
}  // namespace mortise
