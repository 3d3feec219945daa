// Named ops that are spelt out: each spelling is found and gives the same
// values, and what only resembles one is left alone.

#include <numbers>

#include "graph_fixture.h"

namespace mortise {
namespace {

struct Spelling {
  std::string name;
  std::string op;  // What is to be found. Empty if nothing.
  std::vector<Shape> inputs;
  std::function<Term(const Terms& x)> formula;
};

Term Power(const Term& x, double exponent) {
  return x.With("Pow", {x.Scalar(exponent)});
}
Term RowMean(const Term& x) { return x.Reduce("Mean", {-1}); }
Term Centred(const Term& x) { return x - RowMean(x); }
Term Standardised(const Term& x) {
  return Centred(x) / (RowMean(Power(Centred(x), 2)) + 0.01).Apply("Sqrt");
}
Term SpeltSoftmax(const Term& x, int64_t axis) {
  const Term e = (x - x.Reduce("Max", {axis})).Apply("Exp");
  return e / e.Reduce("Sum", {axis});
}
Term Scores(const Terms& x) { return x[0].MatMul(x[1], false, true); }
Term Attend(const Term& scores, const Term& v) {
  return scores.Apply("Softmax").MatMul(v);
}
// Of [3,5] scores it hides about half, and the whole of the first row.
Term Hidden(const Term& x) {
  const Term first_row = x.Filled({1, 5}, 9);
  return Term(x.Scalar(0).Below(
      first_row.With("Concat", {x.Slice(0, 1, 2)}, {{"axis", 0}})));
}

std::vector<Spelling> Spellings() {
  constexpr double kRootTwo = std::numbers::sqrt2, kC = 0.7978845608;
  const Shape rows = {2, 3, 8}, q = {2, 2, 3, 4}, k = {2, 2, 5, 4};
  const auto erf = [](const Term& x) { return x.Apply("Erf"); };
  const auto tanh = [](const Term& x) { return x.Apply("Tanh"); };
  return {
      {"BertGelu",
       "Gelu",
       {rows},
       [=](auto& x) { return x[0] * (erf(x[0] / kRootTwo) + 1) * 0.5; }},
      {"GeluOfAProduct",
       "Gelu",
       {rows},
       [=](auto& x) {
         const Term y = x[0] * 3;
         return y * 0.5 * (erf(y * (1 / kRootTwo)) + 1);
       }},
      {"Gpt2Gelu",
       "Gelu",
       {rows},
       [=](auto& x) {
         return x[0] * 0.5 *
                (tanh((x[0] + Power(x[0], 3) * 0.044715) * kC) + 1);
       }},
      {"BloomGelu",
       "Gelu",
       {rows},
       [=](auto& x) {
         return x[0] * 0.5 *
                (tanh(x[0] * kC * (x[0] * 0.044715 * x[0] + 1)) + 1);
       }},
      {"GeluWithAnotherWidth",
       "",
       {rows},
       [=](auto& x) { return x[0] * (erf(x[0] / 1.414) + 1) * 0.5; }},
      {"GeluOfTwoInputs",
       "",
       {rows, rows},
       [=](auto& x) { return x[1] * (erf(x[0] / kRootTwo) + 1) * 0.5; }},
      {"GeluWhoseErfIsNeeded",
       "",
       {rows},
       [=](auto& x) {
         const Term t = erf(x[0] / kRootTwo);
         return x[0] * (t + 1) * 0.5 - t;
       }},
      {"Silu",
       "Silu",
       {rows},
       [](auto& x) { return x[0].Apply("Sigmoid") * x[0]; }},
      {"QuickGelu",
       "",
       {rows},
       [](auto& x) { return (x[0] * 1.702).Apply("Sigmoid") * x[0]; }},
      {"Softmax",
       "Softmax",
       {rows},
       [](auto& x) { return SpeltSoftmax(x[0], -1); }},
      {"SoftmaxOfColumns",
       "",
       {rows},
       [](auto& x) { return SpeltSoftmax(x[0], 1); }},
      {"LayerNorm",
       "LayerNorm",
       {rows, {8}, {1, 8}},
       [](auto& x) { return x[2] + x[1] * Standardised(x[0]); }},
      {"LayerNormOfOneRow",
       "LayerNorm",
       {{1, 8}, {8}, {8}},
       [](auto& x) { return Standardised(x[0]) * x[1] + x[2]; }},
      {"LayerNormWithABiasAlone",
       "LayerNorm",
       {rows, {8}},
       [](auto& x) { return Standardised(x[0]) + x[1]; }},
      {"LayerNormBeforeAColumn",
       "LayerNorm",
       {{8, 8}, {8, 1}},
       [](auto& x) { return Standardised(x[0]) * x[1]; }},
      {"RmsNorm",
       "RmsNorm",
       {rows, {8}, {8}},
       [](auto& x) {
         return x[1] * (x[0] * (RowMean(x[0] * x[0]) + 0.1).Apply("Rsqrt")) +
                x[2];
       }},
      {"RmsNormByAnInverse",
       "RmsNorm",
       {rows},
       [](auto& x) {
         return 1 / (RowMean(Power(x[0], 2)) + 0.1).Apply("Sqrt") * x[0];
       }},
      {"NormByAnothersSquares",
       "",
       {rows, rows},
       [](auto& x) {
         return x[0] * (RowMean(x[1] * x[1]) + 0.1).Apply("Rsqrt");
       }},
      {"Attention",
       "Attention",
       {q, k, k},
       [](auto& x) { return SpeltSoftmax(Scores(x) / 8, 3).MatMul(x[2]); }},
      {"AttentionWithScaledInputs",
       "Attention",
       {q, {2, 5, 2, 4}, k, {2, 1, 1, 5}},
       [](auto& x) {
         return Attend(
             x[3] + (x[0] * 0.5).MatMul(x[1].Transpose({0, 2, 3, 1}) * 0.25),
             x[2]);
       }},
      {"AttentionInBatchesOfHeads",
       "Attention",
       {{4, 3, 4}, {4, 5, 4}, {4, 5, 2}, {2, 1, 3, 5}},
       [](auto& x) {
         return Attend(
             (Scores(x).Reshape({2, 2, 3, 5}) + x[3]).Reshape({4, 3, 5}), x[2]);
       }},
      {"AttentionThatIsBlindGivesNaN",
       "Attention",
       {q, k, k, {3, 5}},
       [](auto& x) {
         return Attend(Hidden(x[3]).Select(-HUGE_VAL, Scores(x)), x[2]);
       }},
      {"AttentionThatIsGuardedGivesZeros",
       "Attention",
       {q, k, k, {3, 5}},
       [](auto& x) {
         const Term p =
             Hidden(x[3]).Select(-HUGE_VAL, Scores(x)).Apply("Softmax");
         return p.With("NotEqual", {p}).Select(0, p).MatMul(x[2]);
       }},
      {"AttentionWithTwoMasks",
       "Attention",
       {q, k, k, {3, 5}, {5}},
       [](auto& x) {
         return Attend(
             Hidden(x[3]).Apply("Not").Select(Scores(x) / 2, -3e38) + x[4],
             x[2]);
       }},
      {"AttentionWithASmallFiller",
       "",
       {q, k, k, {3, 5}},
       [](auto& x) {
         return Attend(Hidden(x[3]).Select(-4, Scores(x)), x[2]);
       }},
      {"AttentionThatBroadcastsKeys",
       "",
       {q, {2, 1, 5, 4}, k},
       [](auto& x) { return Attend(Scores(x), x[2]); }},
      {"AttentionThatBroadcastsBothWays",
       "",
       {{2, 1, 3, 4}, {2, 1, 5, 4}, {1, 2, 5, 4}},
       [](auto& x) { return Attend(Scores(x), x[2]); }},
      {"AttentionWhoseWeightsAreNeeded",
       "",
       {q, k, k},
       [](auto& x) {
         const Term p = Scores(x).Apply("Softmax");
         return p.MatMul(x[2]) + p.Reduce("Max", {3});
       }},
      {"TransposedProduct", "MatMul", {{3, 2}, {4, 3}}, [](auto& x) {
         return x[0].Transpose({1, 0}).MatMul(x[1].Transpose({1, 0}));
       }}};
}

class GraphFusion : public ::testing::TestWithParam<Spelling> {};

TEST_P(GraphFusion, GivesTheValuesOfItsParts) {
  const auto& [name, op, shapes, formula] = GetParam();
  const TermBody body = [](auto&, auto& x) {
    return Terms{GetParam().formula(x)};
  };
  for (const char* type : {"stepwise", "cpu"}) {
    GraphBench bench({}, 0, type);
    Tensors x;
    for (const Shape& shape : shapes) x.push_back(bench.Random(shape));
    const Tensor got = bench.Run(x, body)[0],
                 wanted = bench.Eagerly(body, x)[0];
    EXPECT_EQ(got.type(), wanted.type());
    EXPECT_THAT(ValuesOf(got),
                ::testing::Pointwise(::testing::NanSensitiveDoubleNear(1e-5),
                                     ValuesOf(wanted)))
        << type;
    for (const char* each :
         {"Gelu", "Silu", "LayerNorm", "RmsNorm", "Attention", "MatMul"}) {
      EXPECT_EQ(bench.Count(Cat("fused.", each)), each == op) << each;
    }
    if (op != "Attention") {
      EXPECT_EQ(bench.Count("fused.Softmax"), op == "Softmax");
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Spellings, GraphFusion,
                         ::testing::ValuesIn(Spellings()),
                         [](const auto& info) { return info.param.name; });

TEST(GraphFusions, AreNotMadeForADeviceThatLacksTheOp) {
  GraphBench bench({}, 0, "async");
  bench.Run({bench.Random({2, 8})},
            [](auto&, auto& x) { return Terms{Standardised(x[0])}; });
  EXPECT_EQ(bench.Count("fused.LayerNorm"), 0);
  EXPECT_GT(bench.Count("single"), 5);
}

}  // namespace
}  // namespace mortise
