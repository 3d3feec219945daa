// What the host does for a device that lacks an op's kernel. The device is the
// example that has nothing but MatMul of float32 matrices.

#include <set>

#include "ops/definitions.h"
#include "support/tensors.h"

namespace mortise {
namespace {

class OneKernel : public OnCpu {
 protected:
  OneKernel() {
    Must(host_.Load(Built("examples/matmul.so")));
    place_ = Open("matmul:0");
  }

  Tensor Filled(Integers shape, double value, DType dtype = kFloat32) const {
    return Do("Fill", {},
              {{"shape", std::move(shape)},
               {"dtype", ToString(dtype)},
               {"value", value}});
  }

  std::set<std::string> FellBack() const {
    constexpr std::string_view kPrefix = "matmul:0.fallback.";
    std::set<std::string> ops;
    for (const auto& [name, count] : host_.Counters()) {
      if (name.starts_with(kPrefix)) ops.insert(name.substr(kPrefix.size()));
    }
    return ops;
  }

  Place place_;
};

TEST_F(OneKernel, RunsTheProductOfAConvolutionAndLeavesOnlyPrimitives) {
  const Tensor y =
      Must(place_.Run(kForever, {"Conv2D", {{"padding", "SAME"}}},
                      {Filled({1, 1, 3, 2}, 1), Filled({1, 3, 2, 1}, 1)}));
  EXPECT_THAT(ValuesOf(y), ElementsAre(4, 6, 4));
  EXPECT_FALSE(FellBack().empty());
  EXPECT_FALSE(FellBack().contains("MatMul"));
  for (const std::string& op : FellBack()) {
    EXPECT_TRUE(IsPrimitive(*FindOp(op))) << op;
  }
}

// In bfloat16, a running sum of ones stops growing at 256.
TEST_F(OneKernel, MultipliesSixteenBitFloatsByItsFloat32Kernel) {
  for (const DType dtype : {kFloat16, kBFloat16}) {
    const Tensor y = Must(
        place_.Run(kForever, {"MatMul"},
                   {Filled({1, 4096}, 1, dtype), Filled({4096, 1}, 1, dtype)}));
    EXPECT_EQ(y.type().dtype, dtype);
    EXPECT_THAT(ValuesOf(y), ElementsAre(4096));
  }
  EXPECT_THAT(FellBack(), ElementsAre("Cast"));
}

TEST_F(OneKernel, LeavesANarrowOpWholeToTheFallbackIfWideningWouldNotHelp) {
  const Tensor x = Filled({1}, 100, kInt8);
  EXPECT_THAT(ValuesOf(Must(place_.Run(kForever, {"Add"}, {x, x}))),
              ElementsAre(-56));
  EXPECT_THAT(FellBack(), ElementsAre("Add"));
}

// The squares of 1000 overflow a float16.
TEST_F(OneKernel, ExpandsASixteenBitOpAndItsGradientInFloat32) {
  const Tape tape = Must(Tape::Create());
  const Tensor scale = Must(tape.Watch(Filled({2}, 1, kFloat16)));
  const Tensor y = Must(
      place_.Run(kForever, {"RmsNorm"}, {Filled({2}, 1000, kFloat16), scale}));
  EXPECT_THAT(ValuesOf(y), ElementsAre(1, 1));
  EXPECT_THAT(ValuesOf(Must(tape.Gradient(kForever, y, {scale}))[0]),
              ElementsAre(1, 1));
}

TEST_F(OneKernel, NamesTheOpWhoseExpansionRefusesItsData) {
  EXPECT_ERROR(
      place_.Run(kForever, {"UpdateSlice"},
                 {Filled({4}, 0), Filled({2}, 1), Filled({1}, 3, kInt32)}),
      INVALID_ARGUMENT, "UpdateSlice on matmul:0", "is 3");
}

}  // namespace
}  // namespace mortise
