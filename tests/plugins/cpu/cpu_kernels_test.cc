// What `mortise check` cannot see of cpu's kernels: threads, cancellation, and
// promises beyond the ops' definitions.

#include "mortise/basic_call.h"
#include "trials.h"

namespace mortise::trials {
namespace {

// Each is just large enough to be shared out, in pieces that end within rows.
std::vector<Trial> LargeTrials() {
  const Shape cube = {37, 59, 61};
  const Trial::Input seed = {{2}, kInt64, 99};
  const Attribute shape{"shape", Integers{9001}};
  const Attribute window{"window", Integers{3, 2}};
  const Trial::Input position = {{}, kInt64, 9};
  const Attribute first{"data_format", "NCHW"};
  const Attribute adding{"reduction", "add"};
  const auto list = [](const char* name, Integers values) {
    return Attribute{name, std::move(values)};
  };
  return {
      {{"Sub"}, {{cube}, {{37, 1, 61}}}},
      {{"Less"}, {{{37, 59, 1}}, {cube}}},
      {{"Select"}, {{{61}, kBool, 2}, {cube}, {}}},
      {{"Mul"}, {{cube, kBFloat16}, {{59, 1}, kBFloat16}}},
      {{"Less"}, {{{61}, kInt8}, {cube, kInt8}}},
      {{"Quantize"}, {{cube, kFloat16}, {{59, 1}, kFloat16}, {{61}, kInt8}}},
      {{"Iota", {{"count", 70'001}, {"dtype", "int16"}}}, {}},
      {{"Sum", {list("axes", {0})}}, {{{131, 1031}, kFloat16}}},
      {{"Min", {list("axes", {1})}}, {{{3, 44'001}, kInt16, 9999}}},
      {{"Moments", {list("axes", {0, 2})}}, {{cube}}},
      {{"Moments", {list("axes", {1})}}, {{{3, 67, 301}}}},
      {{"CumSum", {{"axis", 1}, {"reverse", 1}}}, {{{2, 33, 601}, kInt8}}},
      {{"CumSum", {{"axis", 1}, {"exclusive", 1}}}, {{{31, 1201}}}},
      {{"TopK", {{"k", 50}}}, {{{9, 5003}, kFloat32, 900}}},
      {{"TopK", {{"k", 33'001}, {"smallest", 1}}}, {{{33'001}, kInt16, 900}}},
      {{"LogSoftmax"}, {{{31, 1201}, kBFloat16}}},
      {{"LayerNorm"}, {{{41, 1201}}, {{1201}}, {{1201}}}},
      {{"BatchNorm", {first}},
       {{{3, 5, 4501}, kFloat16},
        {{5}, kFloat16},
        {{5}, kFloat16},
        {{5}, kFloat16},
        {{5}, kFloat16, 9}}},
      {{"Attention", {{"causal", 1}}},
       {{{1, 4, 37, 8}},
        {{1, 2, 45, 8}},
        {{1, 2, 45, 9}},
        {{37, 45}},
        position}},
      {{"Attention"},
       {{{2, 2, 1, 8}, kFloat16},
        {{2, 2, 1031, 8}, kFloat16},
        {{2, 2, 1031, 9}, kFloat16},
        {{2, 1, 1, 1031}, kBool, 2},
        position}},
      {{"MatMul", {{"transpose_b", 1}}},
       {{{1, 301}, kBFloat16}, {{901, 301}, kBFloat16}}},
      {{"IntegerMatMul"},
       {{{3, 301}, kUInt8, 256},
        {{301, 301}, kInt8, 256},
        {{}, kUInt8, 256},
        {{301}, kInt8, 256}}},
      {{"BlockQuantizedMatMul", {{"bits", 4}}},
       {{{1, 501}},
        {{521, 16, 16}, kUInt8, 256},
        {{521, 16}},
        {{521, 16}, kUInt8, 16}}},
      {{"Resize", {list("size", {67, 71}), {"method", "cubic"}}},
       {{{1, 19, 21, 9}}}},
      {{"MaxPool", {window, first}}, {{{2, 9, 31, 33}, kBFloat16}}},
      {{"Transpose", {list("perm", {1, 0})}}, {{{131, 1031}}}},
      {{"GatherElements", {{"axis", 1}}}, {{cube}, {{36, 21, 60}, kInt32, 59}}},
      {{"ScatterElements", {adding}},
       {{{5, 1031}}, {{41, 1030}, kInt64, 5}, {{41, 1030}}}},
      {{"ScatterNd"}, {{{5, 601}}, {{181, 1}, kInt32, 5}, {{181, 601}}}},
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

// Products, with work for three threads that does not divide evenly.
std::vector<Trial> LargeProducts() {
  const Shape x = {11, 13, 13, 16};
  const Shape filter = {3, 3, 16, 17};
  const Shape y = {11, 11, 11, 17};
  return {
      {{"MatMul"}, {{{251, 67}}, {{67, 199}}}},
      {{"MatMul", {{"transpose_a", 1}, {"transpose_b", 1}}},
       {{{67, 59}}, {{811, 67}}}},
      {{"MatMul"}, {{{2, 301}}, {{301, 901}}}},
      {{"MatMul", {{"transpose_b", 1}}}, {{{1, 301}}, {{1901, 301}}}},
      {{"MatMul"}, {{{2, 41, 301}}, {{2, 301, 131}}}},
      {{"MatMul"}, {{{7, 16'411}}, {{16'411, 37}}}},
      {{"MatMul"}, {{{41, 301}, kBFloat16}, {{301, 531}, kBFloat16}}},
      {{"Conv2D"}, {{x}, {filter}}},
      {{"Conv2D", {{"padding", "SAME"}}},
       {{{1, 19, 19, 32}}, {{3, 3, 32, 33}}}},
      // oneDNN gets a lone image in bands.
      {{"Conv2D", {{"strides", Integers{2, 1}}, {"padding", "SAME"}}},
       {{{1, 62, 47, 16}}, {filter}}},
      {{"GroupedConv2D",
        {{"groups", 24},
         {"dilations", Integers{2, 1}},
         {"padding", "SAME"},
         {"data_format", "NCHW"}}},
       {{{1, 24, 73, 73}}, {{5, 5, 1, 24}}}},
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

TEST(CpuKernels, ShareProductsAmongThreadsRightlyAndRepeatably) {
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
    // One round in five has groups, and in half of those each is a channel.
    const int64_t groups = round % 5 == 0 ? 1 + up_to(9) : 1;
    const bool depthwise = round % 10 == 0;
    const Integers filter = {up_to(3), up_to(3),
                             depthwise ? 1 : up_to(round % 2 ? 3 : 18),
                             groups * (depthwise ? 1 : up_to(18))};
    Integers x = {up_to(2), 3 + up_to(4), 3 + up_to(4)};
    x.insert(last ? x.end() : x.begin() + 1, groups * filter[2]);
    Op op{
        "Conv2D",
        {{"strides", Integers{up_to(3), up_to(3)}},
         {"dilations", Integers{up_to(2), up_to(2)}},
         {"padding", "EXPLICIT"},
         {"paddings", Integers{up_to(2), up_to(2) - 1, up_to(3) - 1, up_to(2)}},
         {"data_format", last ? "NHWC" : "NCHW"}}};
    if (groups > 1) {
      op.name = "GroupedConv2D";
      op.attributes.push_back({"groups", groups});
    }
    const std::string name = op.name;
    const std::vector<Array> in =
        DrawInputs(cpu,
                   {op,
                    {{{x.begin(), x.end()}, dtype},
                     {{filter.begin(), filter.end()}, dtype}}},
                   kWhole);
    ExpectAsReference(cpu, reference, op, in);
    const Shape y = Compute(cpu, op, in)[0].type.shape;
    const Array dy = DrawInputs(cpu, {op, {{y, dtype}}}, kWhole)[0];
    op.name = name + "BackpropInput";
    op.attributes.push_back({"input_shape", x});
    ExpectAsReference(cpu, reference, op, {in[1], dy});
    op.name = name + "BackpropFilter";
    op.attributes.back() = {"filter_shape", filter};
    ExpectAsReference(cpu, reference, op, {in[0], dy});
  }
}

// oneDNN's kernel for this would write megabytes past its scratch memory.
TEST(CpuKernels, TakeTheGradientOfAStridedFilterOfOneTapAndFewChannels) {
  const Place cpu = Cpu();
  const Op op{
      "Conv2DBackpropFilter",
      {{"filter_shape", Integers{1, 1, 1, 2}}, {"strides", Integers{2, 2}}}};
  const Trial trial{
      op, {{{1, 512, 512, 1}, kFloat32}, {{1, 256, 256, 2}, kFloat32}}};
  ExpectAsReference(cpu, ReferencePlace(), op, DrawInputs(cpu, trial, kWhole));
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
  EXPECT_ERROR(cpu.Run(kForever, {"UpdateSlice"}, {x, x, pair(0, 1)}),
               INVALID_ARGUMENT, "element 1 of start is 1", "from 0 to 0");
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

// The extremes would saturate an 8-bit product that adds pairs in 16 bits, and
// the sum is odd and beyond what a float32 holds.
TEST(CpuKernels, AnIntegerProductIsExactAtTheExtremes) {
  constexpr int64_t kTerms = 1001;
  OpChain ops(kForever, Cpu());
  const auto filled = [&](Integers shape, const char* dtype, double value) {
    return ops("Fill", {},
               {{"shape", shape}, {"dtype", dtype}, {"value", value}});
  };
  for (const int64_t rows : {1, 20}) {
    const Tensor product = Must(ops.Finish(ops(
        "IntegerMatMul", {filled({rows, kTerms}, "uint8", 255),
                          filled({kTerms, 19}, "uint8", 255),
                          filled({}, "uint8", 0), filled({}, "uint8", 2)})));
    EXPECT_THAT(Must(product.Read<int32_t>(kForever)),
                ::testing::Each(kTerms * 255 * 253));
  }
}

TEST(CpuKernels, A16BitProductNeedsNoWideCopyOfItsWeights) {
  constexpr int64_t kSide = 512;
  // Room for the weights and a half.
  OpChain ops(kForever, Cpu({{"memory_bytes", Cat(3 * kSide * kSide)}}));
  const auto ones = [&](int64_t rows) {
    return ops("Fill", {},
               {{"shape", Integers{rows, kSide}},
                {"dtype", "bfloat16"},
                {"value", 1}});
  };
  const Tensor weights = ones(kSide);
  for (const int64_t rows : {1, 20}) {
    // Summed in bfloat16, ones would stop at 256.
    const Tensor least = ops("Min", {ops("MatMul", {ones(rows), weights})});
    const Tensor wide =
        Must(ops.Finish(ops("Cast", {least}, {{"dtype", "float32"}})));
    EXPECT_THAT(Must(wide.Read<float>(kForever)), ElementsAre(kSide));
  }
}

// The op leaves this open, but zeros would hide that training has diverged.
TEST(CpuKernels, AttentionToANaNQueryIsNaN) {
  const Place cpu = Cpu();
  const Tensor keys =
      Must(cpu.Create<float>(kForever, {1, 1, 3, 1}, {1, 2, 3}));
  const Tensor y =
      Must(cpu.Run(kForever, {"Attention"},
                   {Must(cpu.Create<float>(kForever, {1, 1, 1, 1}, {NAN})),
                    keys, keys, Must(cpu.Create<float>(kForever, {}, {0})),
                    Must(cpu.Create<int32_t>(kForever, {}, {0}))}));
  EXPECT_THAT(Must(y.Read<float>(kForever)), ElementsAre(::testing::IsNan()));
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
      {{"MatMul"}, {{{1, 200'000}}, {{200'000, 1}}}},
      {{"Conv2D"}, {{{1, 3, 3, 130}}, {{3, 3, 130, 32}}}},
      {{"Softmax"}, {{{300'000}}}},
      {{"RmsNorm"}, {{{400'000}}, {{400'000}}}},
      {{"CumSum"}, {{{800'000}, kInt8}}},
      {{"TopK", {{"k", 1}}}, {{{800'000}, kInt8}}},
      {{"Attention"},
       {{{1, 1, 1, 1}},
        {{1, 1, 9000, 1}},
        {{1, 1, 9000, 1}},
        {},
        {{}, kInt32, 1}}},
      {{"IntegerMatMul"},
       {{{1, 9000}, kInt8}, {{9000, 1}, kInt8}, {{}, kInt8}, {{}, kInt8}}},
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
      const size_t outputs = FindOp(trial.op.name)->output_count;
      EXPECT_ERROR(
          cpu.Execute(Countdown(kChecks).context(), trial.op, inputs, outputs),
          CANCELLED)
          << trial.op.name;
      EXPECT_OK(cpu.Execute(kForever, trial.op, inputs, outputs));
    }
  }
}

}  // namespace
}  // namespace mortise::trials
