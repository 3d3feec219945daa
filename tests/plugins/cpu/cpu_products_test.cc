// cpu's own float32 product, and the convolution and attention that are made of
// it, at the edges of its strips, panels, blocks and tiles. The factors are
// whole numbers, so a product must equal the reference's exactly.

#include "mortise/host/model.h"
#include "trials.h"

namespace mortise::trials {
namespace {

class CpuProducts : public ::testing::Test {
 protected:
  std::vector<Array> Draw(const std::vector<Trial::Input>& inputs) const {
    return DrawInputs(targets_[0], {{}, inputs}, kWhole);
  }

  void ExpectOp(const Op& op, const std::vector<Array>& inputs,
                double epsilons = 0) const {
    const std::vector<Array> expected = Compute(reference_, op, inputs);
    for (const Place& cpu : targets_) {
      EXPECT_TRUE(Agree(Compute(cpu, op, inputs), expected, epsilons, 1))
          << Describe(op, inputs) << " on " << cpu.description();
    }
  }

  // Epilogues, strides and narrow weights are reached through the compiler.
  void ExpectGraph(const std::vector<Array>& inputs, Body body,
                   double epsilons = 0) const {
    std::vector<TensorType> types;
    for (const Array& input : inputs) types.push_back(input.type);
    const auto call = [&](const Host& host, const char* device) {
      const Place place = Must(host.OpenPlace(kForever, device));
      std::vector<Tensor> tensors;
      for (const Array& input : inputs) {
        tensors.push_back(Must(input.CreateOn(kForever, place)));
      }
      const Function function =
          Must(Function::Trace(kForever, host, "", types, 1, body));
      return std::vector{Must(Array::Read(
          kForever, Must(function.Call(kForever, place, tensors))[0]))};
    };
    const Host host = NewHost();
    Must(host.Load(BundledPlugin("reference")));
    const std::vector<Array> expected = call(host, "reference:0");
    for (const char* vectors : {"best", "SCALAR"}) {
      const Host own = HostWith({{"vectors", vectors}, {"threads", "3"}});
      if (!own.OpenPlace(kForever, "cpu:0").ok()) continue;
      EXPECT_TRUE(Agree(call(own, "cpu:0"), expected, epsilons, 1))
          << Describe({"a graph of"}, inputs) << " with " << vectors;
      EXPECT_EQ(own.Counters()["cpu:0.graph.compiled"], 1);
    }
  }

  const std::vector<Place> targets_ = EachVectorTarget({{"threads", "3"}});
  const Place reference_ = ReferencePlace();
};

struct ProductSizes {
  int64_t m, k, n;
};

TEST_F(CpuProducts, AreRightAtEveryEdgeInEveryLayout) {
  constexpr ProductSizes kSizes[] = {
      // Streamed, with lines left over, and in more than one tile.
      {1, 7, 33},
      {2, 67, 17},
      {8, 17, 9},
      {1, 3, 8201},
      // Strips of each height, with whole panels and with ragged ones.
      {9, 5, 32},
      {11, 4, 31},
      {12, 3, 33},
      {13, 1, 64},
      {17, 6, 1},
      // More than one band, tile or block.
      {49, 2, 32},
      {577, 1, 17},
      {11, 2, 609},
      {12, 385, 32},
      {50, 129, 3},
      {9, 769, 5}};
  for (const auto [m, k, n] : kSizes) {
    for (const int64_t flips : {0, 1, 2, 3}) {
      const int64_t flip_a = flips / 2;
      const int64_t flip_b = flips % 2;
      ExpectOp({"MatMul", {{"transpose_a", flip_a}, {"transpose_b", flip_b}}},
               Draw({{flip_a ? Shape{k, m} : Shape{m, k}},
                     {flip_b ? Shape{n, k} : Shape{k, n}}}));
    }
  }
  // Bands of a transposed a are copied, and the last is shorter than a vector.
  ExpectOp({"MatMul", {{"transpose_a", 1}}}, Draw({{{131, 53}}, {{131, 65}}}));
  for (int64_t m = 1; m <= 6; ++m) {
    ExpectOp({"MatMul", {{"transpose_a", 1}}},
             Draw({{{2, 1, 5, m}}, {{3, 5, 33}}}));
  }
}

// The zeros that fill up a panel must not turn an infinity into NaN elsewhere.
TEST_F(CpuProducts, KeepWhatIsNotFiniteToItsRowsAndColumns) {
  for (const int64_t rows : {2, 13}) {
    std::vector<Array> inputs = Draw({{{rows, 9}}, {{9, 19}}, {{19}}});
    inputs[0].Set(10, HUGE_VAL);
    inputs[1].Set(18, NAN);
    ExpectGraph(inputs, [](OpChain& ops, const std::vector<Tensor>& x) {
      return std::vector{
          ops("Relu", {ops("Add", {ops("MatMul", {x[0], x[1]}), x[2]})})};
    });
  }
}

TEST_F(CpuProducts, ApplyTheWholeEpilogueOnceToEachElement) {
  for (const auto [m, k, n] :
       {ProductSizes{3, 9, 37}, {53, 3, 37}, {12, 385, 33}, {1, 520, 521}}) {
    ExpectGraph(
        Draw({{{m, k}}, {{k, n}}, {{n}}, {{n}}, {{m, n}}}),
        [](OpChain& ops, const std::vector<Tensor>& x) {
          const Tensor scaled = ops("Mul", {ops("MatMul", {x[0], x[1]}), x[2]});
          // The result may take the memory of this residual.
          const Tensor residual = ops("Neg", {x[4]});
          const Tensor sum = ops("Add", {ops("Add", {scaled, x[3]}), residual});
          return std::vector{ops("Sub", {ops("Relu", {sum}), x[4]})};
        });
  }
}

TEST_F(CpuProducts, ReadNarrowWeightsWhereTheyLie) {
  constexpr int64_t kDepth = 67;
  constexpr int64_t kColumns = 35;
  for (const DType dtype : {kFloat16, kBFloat16, kInt8, kUInt8}) {
    for (const int64_t flip : {0, 1}) {
      const Shape shape =
          flip ? Shape{kColumns, kDepth} : Shape{kDepth, kColumns};
      const Shape each = flip ? Shape{kColumns, 1} : Shape{kColumns};
      for (const int64_t rows : {2, 9}) {
        ExpectGraph(Draw({{{rows, kDepth}},
                          {shape, dtype, 256},
                          {each},
                          {each, dtype, 256}}),
                    [&](OpChain& ops, const std::vector<Tensor>& x) {
                      const Tensor b =
                          IsFloat(dtype)
                              ? ops("Cast", {x[1]}, {{"dtype", "float32"}})
                              : ops("Dequantize", {x[1], x[2], x[3]});
                      return std::vector{
                          ops("MatMul", {x[0], b}, {{"transpose_b", flip}})};
                    });
      }
    }
  }
  ExpectGraph(Draw({{{1, 4, 4, 3}},
                    {{3, 3, 3, 17}, kInt8, 256},
                    {{17}},
                    {{17}, kInt8, 256}}),
              [](OpChain& ops, const std::vector<Tensor>& x) {
                return std::vector{
                    ops("Conv2D", {x[0], ops("Dequantize", {x[1], x[2], x[3]})},
                        {{"padding", "SAME"}})};
              });
}

TEST_F(CpuProducts, ConvolveWithRunsOfEveryKind) {
  const auto convolve = [&](const Shape& x, const Shape& filter, int64_t stride,
                            int64_t dilation, Integers paddings) {
    const std::vector<Attribute> attributes = {
        {"strides", Integers{stride, stride}},
        {"dilations", Integers{dilation, dilation}},
        {"padding", "EXPLICIT"},
        {"paddings", std::move(paddings)}};
    // In a graph, since a lone convolution of few channels goes to oneDNN.
    ExpectGraph(Draw({{x}, {filter}}), [&](OpChain& ops,
                                           const std::vector<Tensor>& inputs) {
      return std::vector{ops("Conv2D", {inputs[0], inputs[1]}, attributes)};
    });
  };
  // A run is a row of the filter, which the padding may cut at either end.
  convolve({1, 9, 9, 3}, {7, 7, 3, 17}, 2, 1, {3, 3, 3, 3});
  convolve({1, 2, 2, 31}, {2, 13, 31, 3}, 1, 1, {0, 1, 7, 6});
  ExpectOp({"Conv2D", {{"padding", "SAME"}, {"data_format", "NCHW"}}},
           Draw({{{1, 32, 3, 3}}, {{2, 2, 32, 33}}}));
  // A run is a tap. A block has several, as many as it may, or part of one.
  convolve({2, 3, 4, 48}, {3, 3, 48, 3}, 1, 1, {1, 1, 1, 1});
  convolve({1, 7, 8, 2}, {6, 6, 2, 32}, 1, 2, {3, 3, 3, 3});
  convolve({1, 3, 3, 385}, {1, 2, 385, 2}, 1, 1, {0, 0, 1, 0});
  // Windows of one tap, which lie in x or wholly in its padding.
  convolve({1, 7, 7, 5}, {1, 1, 5, 33}, 1, 1, {0, 0, 0, 0});
  convolve({2, 7, 7, 33}, {1, 1, 33, 5}, 2, 1, {2, 0, 0, 3});
}

TEST_F(CpuProducts, AttendInBlocksUnderEachKindOfMask) {
  const auto attend = [&](const Shape& q, int64_t keys, int64_t causal,
                          const Trial::Input& mask) {
    ExpectOp({"Attention", {{"causal", causal}}},
             Draw({{q},
                   {{1, 1, keys, q[3]}},
                   {{1, 1, keys, 3}},
                   mask,
                   {{}, kInt64, 3}}),
             256);
  };
  attend({1, 2, 37, 4}, 33, 1, {{37, 33}});
  attend({1, 2, 7, 5}, 35, 0, {{2, 7, 35}, kBool, 2});
  attend({1, 2, 9, 1}, 5, 0, {{9, 1}, kBool, 2});
  attend({1, 1, 9, 2}, 1031, 0, {{9, 1}});
  attend({1, 3, 1, 17}, 67, 0, {{67}});
}

// The heads are columns of wider matrices, as a projection leaves them.
TEST_F(CpuProducts, AttendToHeadsWhereTheyLie) {
  for (const int64_t queries : {1, 11}) {
    ExpectGraph(
        Draw({{{2, queries, 4, 5}},
              {{2, 19, 2, 5}},
              {{2, 19, 2, 3}},
              {{19}},
              {{}, kInt64, 9}}),
        [](OpChain& ops, const std::vector<Tensor>& x) {
          const auto swapped = [&](const Tensor& tensor) {
            return ops("Transpose", {tensor}, {{"perm", Integers{0, 2, 1, 3}}});
          };
          return std::vector{swapped(
              ops("Attention",
                  {swapped(x[0]), swapped(x[1]), swapped(x[2]), x[3], x[4]},
                  {{"causal", 1}}))};
        },
        256);
  }
}

}  // namespace
}  // namespace mortise::trials
