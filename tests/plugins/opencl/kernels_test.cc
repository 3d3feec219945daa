// What the conformance suite's samples do not reach, against the reference.

#include <dlfcn.h>

#include <cfloat>
#include <cmath>
#include <cstring>

#include "absl/strings/str_split.h"
#include "ops/samples.h"
#include "rig.h"

// After rig.h, which chooses the version of OpenCL.
#include <clblast_c.h>

namespace mortise {
namespace {

// Small whole numbers, whose sums are exact in any order.
Array Whole(TensorType type, uint64_t seed) {
  Array array = Array::Of(std::move(type));
  std::mt19937_64 random(seed);
  for (int64_t i = 0; i < array.count(); ++i) {
    array.Set(i, static_cast<double>(random() % 7) - 3);
  }
  return array;
}

Array RunOn(const Place& place, const Op& op,
            const std::vector<Array>& inputs) {
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (const Array& input : inputs) {
    tensors.push_back(Must(input.CreateOn(kForever, place)));
  }
  return Must(Array::Read(kForever, Must(place.Run(kForever, op, tensors))));
}

class OpenCLKernels : public OpenCL {
 protected:
  void ExpectAsReference(const Op& op, const std::vector<Array>& inputs) {
    const Place reference = Must(host_.OpenPlace(kForever, "reference:0"));
    const Array expected = RunOn(reference, op, inputs);
    const Array actual = RunOn(device(), op, inputs);
    for (int64_t i = 0; i < expected.count(); ++i) {
      ASSERT_EQ(actual.Get(i), expected.Get(i))
          << "element " << i << " of " << ToString(op) << " of "
          << ToString(inputs[0].type);
    }
  }
};

Op Product(int64_t flip_a, int64_t flip_b) {
  return {"MatMul", {{"transpose_a", flip_a}, {"transpose_b", flip_b}}};
}

struct NoScratch final : LaunchAllocator {
  absl::StatusOr<Operand> AllocateScratch(const Context&, uint64_t) override {
    return Error(MORTISE_INTERNAL, "scratch");
  }
  absl::StatusOr<Operand> AllocateOutput(const Context&, uint64_t,
                                         const Shape&) override {
    return Error(MORTISE_INTERNAL, "an output");
  }
};

TEST_F(OpenCLKernels, MultipliesBatchesOfEveryKind) {
  for (const auto& [a, b] :
       std::vector<std::pair<Shape, Shape>>{{{3, 1, 5, 5}, {2, 5, 5}},
                                            {{4, 5, 5}, {1, 1, 5, 5}},
                                            {{5, 5}, {2, 3, 5, 5}},
                                            {{40, 1, 5, 5}, {3, 5, 5}}}) {
    for (const int64_t flips : {0, 1, 2, 3}) {
      ExpectAsReference(Product(flips / 2, flips % 2),
                        {Whole({kFloat32, a}, 1), Whole({kFloat32, b}, 2)});
    }
  }
}

// Our own kernel takes the first product, and CLBlast the second.
TEST_F(OpenCLKernels, ALongProductDoesNotDrift) {
  const auto filled = [&](const Integers& shape, double value) {
    return Do(
        {"Fill", {{"shape", shape}, {"dtype", "float32"}, {"value", value}}},
        {});
  };
  for (const auto& [side, terms] :
       {std::pair<int64_t, int64_t>{1, 4'000'000}, {9, 1'000'000}}) {
    const Tensor product = Do(
        Product(0, 0), {filled({side, terms}, 0.1), filled({terms, side}, 1)});
    for (const float sum : Values<float>(product)) {
      ASSERT_NEAR(sum / (0.1 * terms), 1, 1e-4) << side;
    }
  }
}

TEST_F(OpenCLKernels, ALongProductTakesEachTermOnce) {
  constexpr int64_t kTerms = 2 * 4096 + 5;
  for (const int64_t flips : {0, 1, 2, 3}) {
    const Shape a = flips / 2 ? Shape{2, kTerms, 7} : Shape{2, 7, kTerms};
    const Shape b = flips % 2 ? Shape{2, 10, kTerms} : Shape{2, kTerms, 10};
    ExpectAsReference(Product(flips / 2, flips % 2),
                      {Whole({kFloat32, a}, 1), Whole({kFloat32, b}, 2)});
  }
}

class OpenCLSums : public OpenCL, public ::testing::WithParamInterface<bool> {};

INSTANTIATE_TEST_SUITE_P(WithoutDoubles, OpenCLSums, ::testing::Bool());

TEST_P(OpenCLSums, OverflowOnlyIfTheResultDoes) {
  shim_.hides_doubles = GetParam();
  const auto reduce = [&](const char* op, const std::vector<float>& terms) {
    return Values<float>(Do({op}, {On({std::ssize(terms)}, terms)}))[0];
  };
  for (const float term : {3e38F, -FLT_MAX, 1e-37F}) {
    EXPECT_NEAR(reduce("Mean", std::vector(100'000, term)) / term, 1, 1e-5);
  }
  EXPECT_EQ(reduce("Sum", {3e38F, 3e38F, -3e38F, -3e38F, 5}), 5);
  EXPECT_EQ(reduce("Sum", {3e38F, 3e38F}), INFINITY);
  EXPECT_EQ(reduce("Mean", {1, -INFINITY}), -INFINITY);
  EXPECT_TRUE(std::isnan(reduce("Mean", {INFINITY, -INFINITY})));
}

// Gives PoCL the tuning that CLBlast has for some GPUs, and exits with 0 if a
// product is right. The tuning belongs to the process, so it needs its own.
void MultiplyWithOblongTiles(const Place& place, size_t rows, size_t columns) {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  void* library = dlopen("libclblast.so.1", RTLD_NOW);
  const auto find = [&]<typename T>(T*, const char* name) {
    return reinterpret_cast<T*>(dlsym(library, name));
  };
  find(decltype (&clGetPlatformIDs)(), "clGetPlatformIDs")(1, &platform,
                                                           nullptr);
  find(decltype (&clGetDeviceIDs)(), "clGetDeviceIDs")(
      platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  const auto tune = [&](const char* kernel, std::vector<const char*> names,
                        std::vector<size_t> values) {
    if (find(decltype (&CLBlastOverrideParameters)(),
             "CLBlastOverrideParameters")(
            device, kernel, CLBlastPrecisionSingle, names.size(), names.data(),
            values.data()) != CLBlastSuccess) {
      std::exit(2);
    }
  };
  tune("GemmRoutine", {"XGEMM_MIN_INDIRECT_SIZE"}, {32});
  tune("Xgemm",
       {"GEMMK", "MWG", "NWG", "MDIMC", "NDIMC", "MDIMA", "NDIMB", "KREG",
        "KWG", "KWI", "VWM", "VWN", "SA", "SB", "STRM", "STRN"},
       {1, rows, columns, 4, 4, 4, 4, 2, 1, 1, 2, 2, 0, 0, 0, 0});

  const Place reference =
      Must(NewOpenCLHost().OpenPlace(kForever, "reference:0"));
  for (const auto& [m, n] : {std::pair{64, 192}, {150, 45}}) {
    const std::vector<Array> inputs = {Whole({kFloat32, {m, 40}}, 1),
                                       Whole({kFloat32, {40, n}}, 2)};
    const Array expected = RunOn(reference, Product(0, 0), inputs);
    const Array actual = RunOn(place, Product(0, 0), inputs);
    for (int64_t i = 0; i < expected.count(); ++i) {
      if (actual.Get(i) != expected.Get(i)) std::exit(1);
    }
  }
  std::exit(0);
}

TEST_F(OpenCLKernels, MultipliesUnderATuningWithOblongTiles) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(MultiplyWithOblongTiles(device(), 64, 16),
              ::testing::ExitedWithCode(0), "");
  EXPECT_EXIT(MultiplyWithOblongTiles(device(), 16, 32),
              ::testing::ExitedWithCode(0), "");
}

// At this size CLBlast pads its operands in memory from the pool.
TEST_F(OpenCLKernels, ALargeProductIgnoresNaNInItsOutputAndItsScratch) {
  constexpr int64_t kSide = 1001;
  const TensorType type{kFloat32, {kSide, kSide}};
  const size_t size = Must(ByteSize(type));
  const auto own = OpenDirectly();
  const auto kernel =
      Must(own->Prepare(kForever, {Product(0, 0), {type, type}, {type}}));
  // The second factor reverses the order of the first one's columns.
  const std::string a = Whole(type, 1).bytes;
  Array reversal = Array::Of(type);
  for (int64_t i = 1; i <= kSide; ++i) reversal.Set(i * (kSide - 1), 1);
  const std::string nan(4, '\xFF');
  const std::string before = nan + a + reversal.bytes;
  const auto memory = Must(own->Allocate(kForever, 3 * size + 8));
  const auto at = [&](size_t i) { return Operand{memory.get(), 4 + i * size}; };
  Must(own->Write(kForever, {memory.get()},
                  before + std::string(size + 4, '\xFF')));

  NoScratch allocator;
  const auto launch = [&] {
    const uint64_t held = Must(own->GetMemoryStats(kForever)).bytes_in_use;
    Must(kernel->Launch(kForever, std::vector{at(0), at(1)}, std::vector{at(2)},
                        allocator));
    return Must(own->GetMemoryStats(kForever)).peak_bytes_in_use - held;
  };
  const uint64_t scratch = launch();
  ASSERT_GT(scratch, size);
  Must(own->Write(kForever, {Must(own->Allocate(kForever, scratch)).get()},
                  std::string(scratch, '\xFF')));
  Must(own->Write(kForever, at(2), std::string(size, '\xFF')));
  launch();

  std::string after(3 * size + 8, '\0');
  Must(own->Read(kForever, {memory.get()}, after));
  EXPECT_TRUE(after.starts_with(before) && after.ends_with(nan));
  int64_t wrong = 0;
  for (int64_t i = 0; i < kSide * kSide; ++i) {
    const int64_t mirror = i - i % kSide + kSide - 1 - i % kSide;
    wrong += LoadElement(kFloat32, &after[before.size()], i) !=
             LoadElement(kFloat32, a.data(), mirror);
  }
  EXPECT_EQ(wrong, 0);
}

TEST_F(OpenCLKernels, ReducesManyResultsInSeveralRounds) {
  const Array x = Whole({kInt32, {3, 70, 2, 67}}, 1);
  for (const Integers& axes : {Integers{1, 3}, {0, 1}, {3}, {0, 1, 2}}) {
    for (const char* name : {"Sum", "Mean", "Max"}) {
      ExpectAsReference({name, {{"axes", axes}}}, {x});
    }
  }
  Array rare = Array::Of({kFloat32, {3, 5000, 2}});
  for (const int64_t i : {131, 9000, 9002, 12'345, 29'998}) rare.Set(i, 1);
  for (const int64_t i : {19'001, 19'777}) rare.Set(i, NAN);
  ExpectAsReference({"ArgMax", {{"axis", 1}}}, {rare});
  rare.type.shape = {3, 10'000};
  ExpectAsReference({"ArgMax", {{"axis", 1}}}, {rare});
}

// No length is a power of two, and most values are tied.
TEST_F(OpenCLKernels, SortsAVocabularyStably) {
  const Place reference = Must(host_.OpenPlace(kForever, "reference:0"));
  Array x = Whole({kFloat32, {2, 50'257}}, 1);
  for (const int64_t i : {7, 40'000, 50'300}) x.Set(i, NAN);
  for (const int64_t i : {3, 90'000}) x.Set(i, -0.0);
  const auto indices = [&](const Place& place, const Op& op) {
    const std::vector inputs{Must(x.CreateOn(kForever, place))};
    return Values<int64_t>(Must(place.Execute(kForever, op, inputs, 2))[1]);
  };
  for (const auto& [k, smallest] : {std::pair{50, 0}, {50'257, 1}}) {
    const Op op{"TopK", {{"k", k}, {"smallest", smallest}}};
    EXPECT_TRUE(indices(device(), op) == indices(reference, op)) << k;
  }
}

TEST_F(OpenCLKernels, ScattersRepeatedPicksInTheirOrder) {
  Array indices = Array::Of({kInt64, {1001, 2}});
  for (int64_t i = 0; i < indices.count(); ++i) {
    indices.Set(i, static_cast<double>(i * i % (i % 2 ? 3 : 37)));
  }
  for (const char* reduction : {"set", "add"}) {
    ExpectAsReference({"ScatterNd", {{"reduction", reduction}}},
                      {Whole({kFloat32, {37, 3, 5}}, 1), indices,
                       Whole({kFloat32, {1001, 5}}, 2)});
  }
  const Tensor x = On<float>({3, 2}, {1, 2, 3, 4, 5, 6});
  Do({"ScatterNd"},
     {x, On<int32_t>({2, 2}, {2, 1, 0, 2}), On<float>({2}, {0, 0})});
  EXPECT_ERROR(Synchronize(), INVALID_ARGUMENT,
               "index 2, at position 3, is not in [0, 2)");
}

TEST_F(OpenCLKernels, TanhReachesOne) {
  EXPECT_THAT(Values<float>(Do({"Tanh"}, {On<float>({2}, {30, -INFINITY})})),
              ElementsAre(1, -1));
}

TEST_F(OpenCLKernels, WalksTheHighestRank) {
  Shape odd, even;
  for (int axis = 0; axis < MORTISE_MAX_RANK; ++axis) {
    odd.push_back(1 + axis % 2);
    even.push_back(2 - axis % 2);
  }
  ExpectAsReference({"Sub"},
                    {Whole({kInt32, odd}, 1), Whole({kInt32, even}, 2)});
}

TEST_F(OpenCLKernels, ASumHasTheSameBitsWhateverTheWorkGroup) {
  Array x = Array::Of({kFloat32, {100'003}});
  for (int64_t i = 0; i < x.count(); ++i) x.Set(i, std::sin(i));
  shim_.most_group_size = 5;
  const std::string narrow = RunOn(device(), {"Sum"}, {x}).bytes;
  EXPECT_THAT(shim_.group_sizes, ElementsAre(4));
  shim_.most_group_size = 0;
  const Place wide = Must(NewOpenCLHost().OpenPlace(kForever, "opencl:0"));
  EXPECT_EQ(RunOn(wide, {"Sum"}, {x}).bytes, narrow);
}

TEST_F(OpenCLKernels, WithoutDoublesItOnlyFillsAndMovesThem) {
  shim_.hides_doubles = true;
  const Tensor x = On<double>({2}, {0.1, 0.2});
  const Tensor more = Do(
      {"Fill", {{"shape", Integers{1}}, {"dtype", "float64"}, {"value", 0.3}}},
      {});
  EXPECT_THAT(Values<double>(Do({"Concat"}, {x, more})),
              ElementsAre(0.1, 0.2, 0.3));
  const Tensor matrix = On<double>({1, 1}, {2});
  EXPECT_ERROR(Try({"Add"}, {x, x}), UNIMPLEMENTED);
  EXPECT_ERROR(Try({"MatMul"}, {matrix, matrix}), UNIMPLEMENTED);
  EXPECT_ERROR(Try({"Cast", {{"dtype", "float32"}}}, {x}), UNIMPLEMENTED);
  EXPECT_ERROR(Try({"Cast", {{"dtype", "float64"}}}, {On<float>({}, {1})}),
               UNIMPLEMENTED);
}

// With a limit, so that the suite may fill the memory.
std::string Check(std::vector<std::string> flags) {
  flags.insert(flags.begin(),
               {Tool(), "check", "--device=opencl:0", "--timeout=600", "-o",
                "memory_bytes=536870912"});
  const Outcome outcome = RunProgram(flags);
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  return outcome.out;
}

TEST_F(OpenCLKernels, PassTheWholeSuite) {
  const std::string report = Check({});
  // The ops and dtypes in docs/opencl.md.
  EXPECT_THAT(report, HasSubstr(" 271 native, 5 partial, "));
  // The first five columns are of the dtypes that the host cannot widen.
  int primitives = 0;
  const std::vector<std::string> lines = absl::StrSplit(report, '\n');
  for (const std::string& line : lines) {
    if (!line.ends_with(" primitive")) continue;
    ++primitives;
    std::vector<std::string> cells =
        absl::StrSplit(line, ' ', absl::SkipEmpty());
    cells.resize(6);
    EXPECT_THAT(cells, Not(::testing::Contains("fallback")));
  }
  EXPECT_GT(primitives, 0);
}

TEST_F(OpenCLKernels, PassInIsolation) {
  EXPECT_THAT(Check({"--isolate", "--filter=queue/*", "--filter=op/Sparse*"}),
              HasSubstr(" 2 native, "));
}

}  // namespace
}  // namespace mortise
