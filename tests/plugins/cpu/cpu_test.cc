// What is particular to the cpu plugin. `mortise check` has each op's values.

#include <malloc.h>

#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include "absl/base/config.h"
#include "mortise/basic_call.h"
#include "ops/samples.h"
#include "support/testing.h"

namespace mortise {
namespace {

using Options = std::map<std::string, std::string>;

Host HostWith(const Options& options) {
  Host host = NewHost();
  for (const auto& [name, value] : options) {
    Must(host.SetOption("cpu", name, value));
  }
  return host;
}

Place Cpu(const Options& options = {}) {
  return Must(HostWith(options).OpenPlace(kForever, "cpu:0"));
}

Place ReferencePlace() {
  const Host host = NewHost();
  Must(host.Load(BundledPlugin("reference")));
  return Must(host.OpenPlace(kForever, "reference:0"));
}

// An op on inputs that the device under test draws, so that large ones are
// quick to make.
struct Trial {
  struct Input {
    Shape shape;
    DType dtype = kFloat32;
    int64_t bound = 0;  // If not 0, the values are whole, from 0 up to this.
  };
  Op op;
  std::vector<Input> inputs;
};

// Sums of whole numbers are exact in any order.
enum Values { kWhole, kFractions };

std::vector<Array> DrawInputs(const Place& cpu, const Trial& trial,
                              Values values) {
  std::vector<Array> arrays;
  OpChain ops(kForever, cpu);
  for (const Trial::Input& input : trial.inputs) {
    const Tensor seed =
        Must(cpu.Create<int64_t>(kForever, {2}, {7, std::ssize(arrays)}));
    const Attribute shape{"shape",
                          Integers(input.shape.begin(), input.shape.end())};
    const Tensor drawn = values == kFractions && input.bound == 0
                             ? ops("StatelessRandomUniform", {seed}, {shape})
                             : ops("StatelessRandomUniformInt", {seed},
                                   {shape,
                                    {"minval", input.bound ? 0 : -4},
                                    {"maxval", input.bound ? input.bound : 5}});
    const Tensor cast = Must(
        ops.Finish(ops("Cast", {drawn}, {{"dtype", ToString(input.dtype)}})));
    arrays.push_back(Must(Array::Read(kForever, cast)));
  }
  return arrays;
}

std::vector<Array> Compute(const Place& place, const Op& op,
                           const std::vector<Array>& inputs,
                           const Context& context = kForever) {
  std::vector<Tensor> tensors;
  for (const Array& input : inputs) {
    tensors.push_back(Must(input.CreateOn(kForever, place)));
  }
  std::vector<Array> outputs;
  for (const Tensor& output : Must(place.Execute(
           context, op, tensors, FindOp(op.name)->output_count))) {
    outputs.push_back(Must(Array::Read(kForever, output)));
  }
  return outputs;
}

// Each element may be off by so many epsilons of itself, or of `least_scale`.
::testing::AssertionResult Agree(const std::vector<Array>& actual,
                                 const std::vector<Array>& expected,
                                 double epsilons = 0, double least_scale = 0) {
  for (size_t output = 0; output < expected.size(); ++output) {
    const Array& got = actual[output];
    const Array& wanted = expected[output];
    if (got.type == wanted.type && got.bytes == wanted.bytes) continue;
    auto failure = ::testing::AssertionFailure()
                   << "output " << output << ", " << ToString(got.type);
    if (got.type != wanted.type || !IsFloat(got.type.dtype)) return failure;
    const bool single = got.type.dtype == kFloat32;
    for (int64_t i = 0, count = got.count(); i < count; ++i) {
      const double a = got.Get(i);
      const double b = wanted.Get(i);
      const double scale =
          std::max({std::abs(b), least_scale, single ? 0x1p-126 : 0x1p-1022});
      if (a == b || (std::isnan(a) && std::isnan(b)) ||
          std::abs(a - b) / scale <= epsilons * (single ? 0x1p-23 : 0x1p-52)) {
        continue;
      }
      return failure << ", has " << a << " for " << b << " at " << i;
    }
  }
  return ::testing::AssertionSuccess();
}

std::string Describe(const Op& op, const std::vector<Array>& inputs) {
  std::string text = ToString(op);
  for (const Array& input : inputs) text += " " + ToString(input.type);
  return text;
}

// For whole inputs.
void ExpectAsReference(const Place& cpu, const Place& reference, const Op& op,
                       const std::vector<Array>& inputs) {
  const bool rounds = FindOp(op.name)->accuracy == Accuracy::kRounded ||
                      op.name.find("Softmax") != std::string::npos ||
                      op.name.starts_with("Avg") || op.name == "Mean";
  EXPECT_TRUE(Agree(Compute(cpu, op, inputs), Compute(reference, op, inputs),
                    rounds ? 32 : 0, 1))
      << Describe(op, inputs);
}

// Each is just large enough to be shared out, in pieces that end within rows.
std::vector<Trial> LargeTrials() {
  const Shape cube = {37, 59, 61};
  const Trial::Input seed = {{2}, kInt64, 99};
  const Attribute shape{"shape", Integers{9001}};
  const Attribute window{"window", Integers{3, 2}};
  const auto list = [](const char* name, Integers values) {
    return Attribute{name, std::move(values)};
  };
  return {{{"Sub"}, {{cube}, {{37, 1, 61}}}},
          {{"Less"}, {{{37, 59, 1}}, {cube}}},
          {{"Select"}, {{{61}, kBool, 2}, {cube}, {}}},
          {{"Tanh"}, {{{65'539}}}},
          {{"Cast", {{"dtype", "float32"}}}, {{cube, kUInt8, 256}}},
          {{"Sum"}, {{cube}}},
          {{"Sum", {list("axes", {0, 1})}}, {{cube}}},
          {{"Sum", {list("axes", {0})}}, {{{131, 1031}, kInt32, 99}}},
          {{"Mean", {list("axes", {0, 2})}}, {{cube}}},
          {{"Max", {list("axes", {1})}}, {{cube}}},
          {{"ArgMax", {{"axis", 1}}}, {{{131, 1031}, kFloat32, 400}}},
          {{"ArgMax"}, {{{1031, 131}, kInt64, 400}}},
          {{"SparseSoftmaxCrossEntropyWithLogits"},
           {{{61, 521}}, {{61}, kInt32, 521}}},
          {{"MatMul"}, {{{263, 9}, kInt32, 99}, {{9, 259}, kInt32, 99}}},
          {{"Conv2DBackpropFilter", {list("filter_shape", {2, 2, 6, 7})}},
           {{{3, 19, 19, 6}, kFloat64}, {{3, 18, 18, 7}, kFloat64}}},
          {{"MaxPoolWithArgmax", {window}}, {{{3, 19, 21, 3}}}},
          {{"MaxPoolGrad", {window}}, {{{3, 19, 21, 3}}, {{3, 17, 20, 3}}}},
          {{"AvgPool", {window}}, {{{5, 19, 21, 3}}}},
          {{"Transpose", {list("perm", {2, 0, 1})}}, {{cube}}},
          {{"Pad", {list("paddings", {1, 2, 3, 0, 1, 1}), {"mode", "REFLECT"}}},
           {{cube}}},
          {{"Gather", {{"axis", 2}, {"batch_dims", 1}}},
           {{{3, 5, 7}}, {{3, 1201}, kInt32, 7}}},
          {{"Gather"}, {{{2, 33'001}}, {{3}, kInt64, 2}}},
          {{"GatherNd"}, {{{5, 5, 2}}, {{14'001, 2}, kInt32, 5}}},
          {{"GatherGrad", {list("shape", {5, 601})}},
           {{{181, 601}}, {{181}, kInt32, 5}}},
          {{"Repeat", {{"axis", 1}}}, {{{3, 5001}}, {{5001}, kInt32, 4}}},
          {{"BooleanMask", {{"axis", 1}}}, {{{7, 5001}}, {{5001}, kBool, 2}}},
          {{"StatelessRandomUniform", {shape}}, {seed}},
          {{"StatelessTruncatedNormal", {shape}}, {seed}},
          {{"StatelessMultinomial", {{"num_samples", 1001}}}, {{{3, 5}}, seed}},
          {{"StatelessRandomGamma", {shape}}, {{}, seed}},
          {{"StatelessRandomPoisson", {shape}}, {{}, seed}}};
}

// oneDNN's, with work for three threads that does not divide evenly.
std::vector<Trial> LargeProducts() {
  const Shape x = {11, 13, 13, 16};
  const Shape filter = {3, 3, 16, 17};
  const Shape y = {11, 11, 11, 17};
  return {
      {{"MatMul"}, {{{251, 67}}, {{67, 199}}}},
      {{"MatMul", {{"transpose_a", 1}, {"transpose_b", 1}}},
       {{{67, 59}}, {{811, 67}}}},
      {{"MatMul"}, {{{7, 16'411}}, {{16'411, 37}}}},
      {{"Conv2D"}, {{x}, {filter}}},
      {{"Conv2DBackpropInput", {{"input_shape", Integers(x.begin(), x.end())}}},
       {{filter}, {y}}},
      {{"Conv2DBackpropFilter",
        {{"filter_shape", Integers(filter.begin(), filter.end())}}},
       {{x}, {y}}}};
}

TEST(CpuKernels, AgreeWithTheReferenceAcrossPieces) {
  const Place cpu = Cpu({{"threads", "3"}});
  const Place reference = ReferencePlace();
  for (const Trial& trial : LargeTrials()) {
    if (FindOp(trial.op.name)->accuracy == Accuracy::kDistribution) continue;
    ExpectAsReference(cpu, reference, trial.op, DrawInputs(cpu, trial, kWhole));
  }
}

TEST(CpuKernels, GiveTheSameBitsOnAnyNumberOfThreads) {
  const Place one = Cpu({{"threads", "1"}});
  const Place three = Cpu({{"threads", "3"}});
  for (const Trial& trial : LargeTrials()) {
    const std::vector<Array> inputs = DrawInputs(three, trial, kFractions);
    EXPECT_TRUE(
        Agree(Compute(three, trial.op, inputs), Compute(one, trial.op, inputs)))
        << Describe(trial.op, inputs);
  }
}

TEST(CpuKernels, ShareOneDnnsWorkAmongThreadsRightlyAndRepeatably) {
  const Place one = Cpu({{"threads", "1"}});
  const Place three = Cpu({{"threads", "3"}});
  for (const Trial& trial : LargeProducts()) {
    const Op& op = trial.op;
    const std::vector<Array> whole = DrawInputs(one, trial, kWhole);
    EXPECT_TRUE(Agree(Compute(three, op, whole), Compute(one, op, whole)))
        << Describe(op, whole);
    const std::vector<Array> inputs = DrawInputs(one, trial, kFractions);
    EXPECT_TRUE(Agree(Compute(three, op, inputs), Compute(three, op, inputs)))
        << Describe(op, inputs);
  }
}

// A dimension of 1 leaves a stride free, and a lone matrix joins the batch.
TEST(CpuKernels, MultiplyMatricesOfOneRowOrColumn) {
  const Place cpu = Cpu();
  const Place reference = ReferencePlace();
  for (int bits = 0; bits < 128; ++bits) {
    const auto size = [&](int bit) -> int64_t {
      return bits >> bit & 1 ? 1 : 2 + bit;
    };
    const int64_t flip_a = bits >> 5 & 1;
    const int64_t flip_b = bits >> 6 & 1;
    Shape a = {size(0), size(1), size(2)};
    Shape b = {size(4) == 1 ? 1 : size(0), size(2), size(3)};
    if (flip_a) std::swap(a[1], a[2]);
    if (flip_b) std::swap(b[1], b[2]);
    const Op op{"MatMul", {{"transpose_a", flip_a}, {"transpose_b", flip_b}}};
    ExpectAsReference(cpu, reference, op,
                      DrawInputs(cpu, {op, {{a}, {b}}}, kWhole));
  }
}

// oneDNN picks among many kernels by the geometry.
TEST(CpuKernels, ConvolveInAnyGeometry) {
  const Place cpu = Cpu();
  const Place reference = ReferencePlace();
  std::mt19937_64 random(1);
  const auto up_to = [&](int64_t most) -> int64_t {
    return 1 + random() % most;
  };
  for (int round = 0; round < 40; ++round) {
    const bool last = round % 3 != 0;
    const DType dtype = round % 4 == 3 ? kFloat64 : kFloat32;
    const Integers filter = {up_to(3), up_to(3), up_to(round % 2 ? 3 : 18),
                             up_to(18)};
    Integers x = {up_to(2), 3 + up_to(4), 3 + up_to(4)};
    x.insert(last ? x.end() : x.begin() + 1, filter[2]);
    Op op{
        "Conv2D",
        {{"strides", Integers{up_to(3), up_to(3)}},
         {"dilations", Integers{up_to(2), up_to(2)}},
         {"padding", "EXPLICIT"},
         {"paddings", Integers{up_to(2), up_to(2) - 1, up_to(3) - 1, up_to(2)}},
         {"data_format", last ? "NHWC" : "NCHW"}}};
    const std::vector<Array> in =
        DrawInputs(cpu,
                   {op,
                    {{{x.begin(), x.end()}, dtype},
                     {{filter.begin(), filter.end()}, dtype}}},
                   kWhole);
    ExpectAsReference(cpu, reference, op, in);
    const Shape y = Compute(cpu, op, in)[0].type.shape;
    const Array dy = DrawInputs(cpu, {op, {{y, dtype}}}, kWhole)[0];
    op.name = "Conv2DBackpropInput";
    op.attributes.push_back({"input_shape", x});
    ExpectAsReference(cpu, reference, op, {in[1], dy});
    op.name = "Conv2DBackpropFilter";
    op.attributes.back() = {"filter_shape", filter};
    ExpectAsReference(cpu, reference, op, {in[0], dy});
  }
}

// Those that this processor has.
std::vector<Place> EachVectorTarget() {
  std::vector<Place> places;
  for (const char* target : {"AVX3", "AVX2", "NEON", "EMU128", "SCALAR"}) {
    auto place = HostWith({{"vectors", target}}).OpenPlace(kForever, "cpu:0");
    if (!place.ok()) {
      EXPECT_ERROR(place, INVALID_ARGUMENT, target, "must be one of best, ");
      continue;
    }
    EXPECT_THAT(std::string(place->description()), HasSubstr(target));
    places.push_back(*place);
  }
  EXPECT_THAT(places, Not(IsEmpty()));
  return places;
}

bool IsShort(const Sample& sample) {
  return std::all_of(
      sample.inputs.begin(), sample.inputs.end(),
      [](const SampleInput& input) { return ElementCount(input.shape) < 200; });
}

TEST(CpuVectors, EachTargetAgreesWithTheReference) {
  const std::vector<Place> targets = EachVectorTarget();
  const Place reference = ReferencePlace();
  std::mt19937_64 random(1);
  for (const char* name :
       {"Add",     "Sub",         "Mul",      "Div",      "Minimum",
        "Maximum", "Equal",       "NotEqual", "Less",     "LessEqual",
        "Select",  "Neg",         "Relu",     "ReluGrad", "Sum",
        "Max",     "MatMul",      "Softmax",  "MaxPool",  "MaxPoolGrad",
        "AvgPool", "AvgPoolGrad", "Cast"}) {
    const OpDefinition& definition = *FindOp(name);
    const bool sums = definition.accuracy == Accuracy::kSummed;
    for (const DType dtype : definition.dtypes) {
      for (const Sample& sample : SamplesOf(definition, dtype)) {
        if (sample.refused || !IsShort(sample)) continue;
        const Example example =
            Must(Draw(definition, sample, dtype, Flavor::kSpecial, random));
        const Op& op = example.signature.op;
        const std::vector<Array> expected =
            Compute(reference, op, example.inputs);
        for (const Place& cpu : targets) {
          EXPECT_TRUE(Agree(Compute(cpu, op, example.inputs), expected,
                            sums ? 64 : 0, 1))
              << Describe(op, example.inputs) << " on " << cpu.description();
        }
      }
    }
  }
}

TEST(CpuVectors, FunctionsAreAccurateOverTheWholeRange) {
  const std::vector<Place> targets = EachVectorTarget();
  const Place reference = ReferencePlace();
  for (const DType dtype : {kFloat32, kFloat64}) {
    // Random bits, then steps across where Exp is finite, then the ends.
    constexpr int64_t kCount = 2001;
    Array x{{dtype, {3 * kCount}}, Noise(3 * kCount * dtype.bits / 8)};
    const double width = dtype == kFloat32 ? 210 : 1500;
    for (int64_t i = 0; i < kCount; ++i) {
      x.Set(i, width * (static_cast<double>(i) / kCount - 0.5));
      x.Set(kCount + i, 6.0 * static_cast<double>(i) / kCount - 3);
    }
    int64_t at = 2 * kCount;
    for (const double end :
         {0.0, 1.0, 0x1p-149, 0x1p-127, 0x1.fffffep127, 0x1p-1074, 0x1p-1023,
          0x1.fffffffffffffp1023, HUGE_VAL, std::nan("")}) {
      x.Set(at++, end);
      x.Set(at++, -end);
    }
    for (const char* name : {"Exp", "Log", "Sqrt", "Tanh", "Sigmoid"}) {
      const std::vector<Array> expected = Compute(reference, {name}, {x});
      for (const Place& cpu : targets) {
        EXPECT_TRUE(Agree(Compute(cpu, {name}, {x}), expected, 4))
            << name << " on " << cpu.description();
      }
    }
  }
}

TEST(CpuKernels, NameTheBadValue) {
  const Place cpu = Cpu();
  const Tensor x = Must(cpu.Create<float>(kForever, {2, 2}, {1, 2, -3, 4}));
  const auto pair = [&](int64_t first, int64_t second) {
    return Must(cpu.Create<int64_t>(kForever, {2}, {first, second}));
  };
  EXPECT_ERROR(cpu.Run(kForever, {"Div"}, {pair(1, 1), pair(1, 0)}),
               INVALID_ARGUMENT, "Div on cpu:0", "element 1");
  EXPECT_ERROR(cpu.Run(kForever, {"Gather"}, {x, pair(0, 77)}),
               INVALID_ARGUMENT, "element 1 of the indices is 77", "size 2");
  EXPECT_ERROR(cpu.Run(kForever, {"Repeat"}, {x, pair(-5, 1)}),
               INVALID_ARGUMENT, "element 0 of the counts is -5");
  EXPECT_ERROR(cpu.Run(kForever, {"Repeat"}, {x, pair(1, INT64_MAX)}),
               INVALID_ARGUMENT, "element 1", "overflows");
  EXPECT_ERROR(cpu.Run(kForever, {"InvertPermutation"}, {pair(1, 1)}),
               INVALID_ARGUMENT, "elements 0 and 1 are both 1");
  EXPECT_ERROR(cpu.Execute(kForever, {"SparseSoftmaxCrossEntropyWithLogits"},
                           std::vector{x, pair(0, 9)}, 2),
               INVALID_ARGUMENT, "the label of row 1 is 9");
  EXPECT_ERROR(
      cpu.Run(kForever, {"StatelessRandomGamma", {{"shape", Integers{2, 2}}}},
              {x, pair(1, 2)}),
      INVALID_ARGUMENT, "element 2 of alpha is -3");
}

TEST(CpuKernels, ASumDoesNotLoseSmallTermsToALargeOne) {
  const Place cpu = Cpu();
  for (const int64_t ones : {2, 1000}) {
    std::vector<float> terms(2 * (ones + 1), 1);
    terms[0] = terms[1] = 1 << 24;
    const Tensor x = Must(cpu.Create(kForever, {ones + 1, 2}, terms));
    const auto sum = [&](const Op& op) {
      return Must(Must(cpu.Run(kForever, op, {x})).Read<float>(kForever));
    };
    EXPECT_THAT(sum({"Sum"}), ElementsAre(2 * ((1 << 24) + ones)));
    EXPECT_THAT(sum({"Sum", {{"axes", Integers{0}}}}),
                ElementsAre((1 << 24) + ones, (1 << 24) + ones));
  }
}

TEST(CpuKernels, ALongDotProductGrowsPastWhereOneIsLostInAFloat) {
  constexpr int64_t kCount = (1 << 24) + (1 << 16);
  OpChain ops(kForever, Cpu());
  const Tensor ones =
      ops("Fill", {}, {{"shape", Integers{1, kCount}}, {"value", 1}});
  const Tensor column =
      ops("Reshape", {ones}, {{"shape", Integers{kCount, 1}}});
  const Tensor dot = Must(ops.Finish(ops("MatMul", {ones, column})));
  EXPECT_THAT(Must(dot.Read<float>(kForever)), ElementsAre(kCount));
}

// A call that is cancelled once it has been asked so often.
struct Countdown {
  explicit Countdown(int checks) : left(checks) {
    mortise_basic_call_init(&call)->check =
        [](const mortise_call* self) -> mortise_code {
      return --reinterpret_cast<const Countdown*>(self)->left < 0
                 ? MORTISE_CANCELLED
                 : MORTISE_OK;
    };
  }
  Context context() const {
    return Context(reinterpret_cast<const mortise_call*>(&call));
  }
  mortise_basic_call call;
  mutable std::atomic<int> left;
};

TEST(CpuKernels, StopOnEveryThreadWhenCancelledAndWorkAfterwards) {
  const std::vector<Trial> trials = {
      {{"Add"}, {{{600, 1}}, {{600}}}},
      {{"MatMul"}, {{{1, 9000}, kFloat64}, {{9000, 1}, kFloat64}}},
      {{"Softmax"}, {{{300'000}}}},
      {{"Conv2D"}, {{{1, 9, 2, 1}, kFloat64}, {{2, 2, 1, 1}, kFloat64}}}};
  for (const char* threads : {"1", "3"}) {
    const Place cpu = Cpu({{"threads", threads}});
    for (const Trial& trial : trials) {
      std::vector<Tensor> inputs;
      for (const Array& input : DrawInputs(cpu, trial, kWhole)) {
        inputs.push_back(Must(input.CreateOn(kForever, cpu)));
      }
      // The host's own checks are fewer, so a short kernel gets through.
      constexpr int kChecks = 5;
      EXPECT_OK(cpu.Run(Countdown(kChecks).context(), {"Neg"},
                        {Must(cpu.Create<float>(kForever, {}, {1}))}));
      EXPECT_ERROR(cpu.Run(Countdown(kChecks).context(), trial.op, inputs),
                   CANCELLED)
          << trial.op.name;
      EXPECT_OK(cpu.Run(kForever, trial.op, inputs));
    }
  }
}

std::set<std::string> ThreadIds() {
  std::set<std::string> ids;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/self/task")) {
    ids.insert(entry.path().filename());
  }
  return ids;
}

void ExpectProduct(const Place& cpu, int64_t size) {
  OpChain ops(kForever, cpu);
  const Tensor x =
      ops("Fill", {}, {{"shape", Integers{size, size}}, {"value", 2}});
  const Tensor mean = Must(ops.Finish(ops("Mean", {ops("MatMul", {x, x})})));
  EXPECT_THAT(Must(mean.Read<float>(kForever)), ElementsAre(4 * size));
}

TEST(CpuWorkers, StartForLargeWorkAloneAndAreNoMoreThanAskedFor) {
  const std::set<std::string> before = ThreadIds();
  const auto started = [&] {
    std::set<std::string> now = ThreadIds();
    for (const std::string& id : before) now.erase(id);
    return now.size();
  };
  const Place cpu = Cpu({{"threads", "3"}});
  ExpectProduct(cpu, 100);
  ExpectProduct(Cpu({{"threads", "1"}}), 300);
  EXPECT_EQ(started(), 0U);
  ExpectProduct(cpu, 300);
  EXPECT_EQ(started(), 2U);
}

TEST(CpuWorkers, ServeDevicesOnSeveralThreadsAtOnce) {
  const Host host = HostWith({{"threads", "4"}});
  OnThreads(3, [&](int index) {
    const Place cpu = Must(host.OpenPlace(kForever, Cat("cpu:", index)));
    for (int round = 0; round < 3; ++round) ExpectProduct(cpu, 370 + index);
  });
}

TEST(CpuWorkers, AForkedChildHasItsOwn) {
  std::optional<Place> parent = Cpu({{"threads", "2"}});
  const Trial trial = LargeProducts().back();
  const std::vector<Array> inputs = DrawInputs(*parent, trial, kWhole);
  const std::vector<Array> expected = Compute(*parent, trial.op, inputs);
  EXPECT_TRUE(InChild([&] {
    parent.reset();
    const Place cpu = Cpu({{"threads", "2"}});
    ExpectProduct(cpu, 300);
    EXPECT_TRUE(Agree(Compute(cpu, trial.op, inputs), expected));
  }));
  ExpectProduct(*parent, 300);
}

std::unique_ptr<Device> OpenDevice(const Options& options) {
  return Must(
      Must(HostWith(options).CreateDriver(kForever, "cpu"))->Open(kForever, 0));
}

TEST(CpuMemory, CountsWhatWasAskedForUpToTheLimit) {
  const auto device = OpenDevice({{"memory_bytes", "1000"}});
  auto first = Must(device->Allocate(kForever, 601));
  EXPECT_ERROR(device->Allocate(kForever, 400), RESOURCE_EXHAUSTED,
               "400 bytes, with 601 of 1000 in use");
  first.reset();
  EXPECT_OK(device->Allocate(kForever, 1000));
  const auto last = Must(device->Allocate(kForever, 3));
  const MemoryStats stats = Must(device->GetMemoryStats(kForever));
  EXPECT_EQ(stats.bytes_in_use, 3U);
  EXPECT_EQ(stats.peak_bytes_in_use, 1000U);
  EXPECT_EQ(stats.bytes_limit, 1000U);
}

// Under a sanitizer malloc is another, and there may be no cache.
#if !defined(ABSL_HAVE_ADDRESS_SANITIZER) && \
    !defined(ABSL_HAVE_THREAD_SANITIZER)
TEST(CpuMemory, KeepsWhatWasFreedWithinBoundsAndGivesItBack) {
  constexpr int64_t kMiB = 1 << 20;
  const auto heap = [] {
    const struct mallinfo2 info = mallinfo2();
    return static_cast<double>(info.uordblks + info.hblkhd) / kMiB;
  };
  auto device = OpenDevice(
      {{"cache_bytes", Cat(20 * kMiB)}, {"memory_bytes", Cat(64 * kMiB)}});
  const double start = heap();
  // With room for the block's header, so that nothing is rounded up.
  const auto allocate = [&](int64_t size) {
    return Must(device->Allocate(kForever, size * kMiB - 64));
  };
  const auto held_after = [&](int64_t size) {
    allocate(size);
    return std::lround(heap() - start);
  };
  EXPECT_EQ(held_after(8), 8);
  EXPECT_EQ(held_after(8), 8);
  EXPECT_EQ(held_after(10), 18);
  EXPECT_EQ(held_after(30), 18);  // It is too large to keep.
  // The cache is full, and gives up one block and no more.
  EXPECT_THAT(held_after(6), ::testing::AnyOf(14, 16));
  EXPECT_EQ(held_after(60), 0);  // It needed the room.
  EXPECT_EQ(held_after(4), 4);
  std::vector<std::unique_ptr<Memory>> more_than_fit(6);
  for (auto& memory : more_than_fit) memory = allocate(4);
  more_than_fit.clear();
  EXPECT_EQ(std::lround(heap() - start), 20);
  device.reset();
  EXPECT_EQ(std::lround(heap() - start), 0);
}
#endif

TEST(CpuDevice, HasNoKernelForWhatItDoesNotKnow) {
  const auto device = OpenDevice({});
  const auto pad = [&](DType dtype, Attribute mode) {
    return device->Prepare(
        kForever,
        {{"Pad",
          {{"paddings", Integers{1, 1}}, std::move(mode), {"value", 0.0}}},
         {{dtype, {2}}},
         {{dtype, {4}}}});
  };
  EXPECT_OK(pad(kFloat32, {"mode", "REFLECT"}));
  EXPECT_ERROR(pad(kFloat32, {"mode", "WRAP"}), UNIMPLEMENTED, "WRAP");
  EXPECT_ERROR(pad(kFloat32, {"mode", 1}), UNIMPLEMENTED, "mode=1");
  EXPECT_ERROR(pad(kFloat32, {"style", "REFLECT"}), UNIMPLEMENTED, "style");
  EXPECT_ERROR(pad({MORTISE_DTYPE_UINT, 16, 1}, {"mode", "REFLECT"}),
               UNIMPLEMENTED, "uint16");
}

TEST(CpuDevice, TakesOptionsWithinTheirRanges) {
  EXPECT_OK(HostWith({{"devices", "9"}}).OpenPlace(kForever, "cpu:8"));
  const auto count = [](const Options& options) {
    return HostWith(options).CountDevices(kForever, "cpu");
  };
  EXPECT_ERROR(count({{"devices", "0"}}), INVALID_ARGUMENT, "from 1 to 1024");
  EXPECT_ERROR(count({{"threads", "-1"}}), INVALID_ARGUMENT, "threads is -1");
  EXPECT_ERROR(count({{"vectors", "MMX"}}), INVALID_ARGUMENT, "'MMX'");
}

}  // namespace
}  // namespace mortise
