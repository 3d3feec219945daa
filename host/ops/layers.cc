// Ops that make up the layers of a network, such as MatMul and Softmax.

#include "groups.h"

namespace mortise::ops {
namespace {

std::vector<Attribute> Flips(int64_t a, int64_t b) {
  return {{"transpose_a", a}, {"transpose_b", b}};
}

void MatMulRule(Inference& in) {
  const DType dtype = in.T({0, 1});
  const int64_t a = in.rank(0) - 2;
  const int64_t b = in.rank(1) - 2;
  in.Require(a >= 0 && b >= 0, "the inputs must be matrices");
  const int64_t flip_a = in.Get<int64_t>("transpose_a");
  const int64_t flip_b = in.Get<int64_t>("transpose_b");
  in.Merge(in.shape(0)[a + 1 - flip_a], in.shape(1)[b + flip_b],
           "the inner dimensions");
  in.Output(
      dtype,
      Joined({in.Broadcast(Part(in.shape(0), 0, a), Part(in.shape(1), 0, b)),
              {in.shape(0)[a + flip_a], in.shape(1)[b + 1 - flip_b]}}));
}

Tensor MatMulGradient(Backward& b) {
  const int64_t flip_a = b.Get<int64_t>("transpose_a");
  const int64_t flip_b = b.Get<int64_t>("transpose_b");
  const Tensor& other = b.x[1 - b.input];
  Tensor product;
  if (b.input == 0) {
    product = flip_a ? b.ops("MatMul", {other, b.dy}, Flips(flip_b, 1))
                     : b.ops("MatMul", {b.dy, other}, Flips(0, 1 - flip_b));
  } else {
    product = flip_b ? b.ops("MatMul", {b.dy, other}, Flips(1, flip_a))
                     : b.ops("MatMul", {other, b.dy}, Flips(1 - flip_a, 0));
  }
  const Shape own = b.shape(b.input);
  const Shape output = b.output_shape();
  return b.Unbroadcast(product, Joined({Part(output, 0, std::ssize(output) - 2),
                                        Part(own, std::ssize(own) - 2)}));
}

OpDefinition MatMul() {
  return {.name = "MatMul",
          .operands = "a, b",
          .input_count = 2,
          .dtypes = Numbers(),
          .attributes = {Boolean("transpose_a"), Boolean("transpose_b")},
          .meaning =
              "The products of the matrices in the last two dimensions, "
              "each transposed first if so asked. The dimensions before "
              "those are broadcast.",
          .accuracy = Accuracy::kSummed,
          .shape_rule = MatMulRule,
          .gradient = MatMulGradient,
          .samples = []() -> Samples {
            return {Of({{2, 3}, {3, 4}}),
                    Of({{3, 2}, {3, 4}}, Flips(1, 0)),
                    Of({{2, 3}, {4, 3}}, Flips(0, 1)),
                    Of({{3, 2}, {4, 3}}, Flips(1, 1)),
                    Of({{2, 2, 3}, {2, 3, 4}}),
                    Of({{2, 1, 3, 2}, {3, 4, 3}}, Flips(1, 1)),
                    Of({{2, 2, 3}, {3, 4}}),
                    Of({{2, 0}, {0, 3}}),
                    Of({{0, 2}, {2, 3}}),
                    Of({{0, 2, 3}, {3, 2}}),
                    Of({{33, 65}, {65, 17}}),
                    Of({{1, kLong}, {kLong, 1}}),
                    Of({{kLong, 1}, {1, 2}})};
          }};
}

int64_t ChannelAxis(const std::string& format, int64_t rank) {
  return format == "NCHW" ? 1 : rank - 1;
}

OpDefinition BiasAdd() {
  return {.name = "BiasAdd",
          .operands = "x, bias",
          .input_count = 2,
          .dtypes = Numbers(),
          .attributes = {Choice("data_format", {"NHWC", "NCHW"})},
          .meaning =
              "Adds the vector `bias` along the last axis of x, or for "
              "`NCHW` along axis 1. x has a rank of at least 2.",
          .shape_rule =
              [](Inference& in) {
                in.Require(in.rank(0) >= 2, "x must have a rank of at least 2");
                in.RequireRank(1, 1);
                Shape shape = in.shape(0);
                int64_t& channels = shape[ChannelAxis(
                    in.Get<std::string>("data_format"), in.rank(0))];
                channels =
                    in.Merge(channels, in.shape(1)[0], "the channel counts");
                in.Output(in.T({0, 1}), shape);
              },
          .gradient =
              [](Backward& b) {
                if (b.input == 0) return b.dy;
                const int64_t rank = std::ssize(b.shape(0));
                Integers axes = Ascending(0, rank);
                std::erase(
                    axes, ChannelAxis(b.Get<std::string>("data_format"), rank));
                return b.Sum(b.dy, axes, 0);
              },
          .samples = []() -> Samples {
            return {Of({{2, 3}, {3}}),
                    Of({{2, 2, 3, 19}, {19}}),
                    Of({{2, 3, 2, 4}, {3}}, {{"data_format", "NCHW"}}),
                    Of({{0, 3}, {3}}),
                    Of({{2, 0}, {0}}),
                    Of({{kLong, 2}, {2}})};
          }};
}

// The gradient of `softmax` with respect to its logits.
Tensor ThroughSoftmax(Backward& b, const Tensor& softmax) {
  const Tensor mean = b.Sum(b.ops("Mul", {b.dy, softmax}), {-1}, 1);
  return b.ops("Mul", {b.ops("Sub", {b.dy, mean}), softmax});
}

// Exp alone would overflow on these.
SampleInput LargeLogits() {
  return Listed({2, 3}, {800, 799, 0, -800, -801, -802});
}

OpDefinition Softmax() {
  return {.name = "Softmax",
          .operands = "x",
          .dtypes = Floats(),
          .meaning = "Exp(x - Max(x)) divided by its sum, along the last axis.",
          .accuracy = Accuracy::kSummed,
          .shape_rule =
              [](Inference& in) {
                in.Require(in.rank(0) >= 1, "x must not be a scalar");
                Unchanged(in);
              },
          .gradient = [](Backward& b) { return ThroughSoftmax(b, b.y[0]); },
          .samples = []() -> Samples {
            return {Of({{4}}),       Of({{2, 3, 19}}),      Of({{0, 3}}),
                    Of({{3, 0}}),    With({LargeLogits()}), Of({{kLong}}),
                    Of({{kLong, 2}})};
          }};
}

OpDefinition CrossEntropy() {
  return {
      .name = "SparseSoftmaxCrossEntropyWithLogits",
      .operands = "logits, labels",
      .input_count = 2,
      .output_count = 2,
      .dtypes = Floats(),
      .meaning =
          "`logits` is [batch, classes] and `labels` is [batch], int32 or "
          "int64. With z = logits - Max(logits) in each row, it gives the loss "
          "[batch], Log(Sum(Exp(z))) - z[label], and its gradient [batch, "
          "classes]: Softmax(logits), less 1 at the label. The kernel refuses "
          "a label that is no class.",
      .accuracy = Accuracy::kSummed,
      .shape_rule =
          [](Inference& in) {
            in.RequireRank(0, 2);
            in.RequireRank(1, 1);
            in.RequireIndices(1);
            const int64_t batch =
                in.Merge(in.shape(0)[0], in.shape(1)[0], "the batch sizes");
            in.Require(batch <= 0 || in.shape(0)[1] != 0, "there is no class");
            in.Output(in.T(), {batch});
            in.Output(in.T(), {batch, in.shape(0)[1]});
          },
      .gradient =
          [](Backward& b) {
            if (b.output == 1)
              return ThroughSoftmax(b, b.ops("Softmax", {b.x[0]}));
            return b.ops("Mul", {b.Reshape(b.dy, {b.shape(0)[0], 1}), b.y[1]});
          },
      .samples = []() -> Samples {
        return {With({Any({4, 3}), Below(3, {4})}),
                With({Any({3, 19}), Below(19, {3}, kInt64)}),
                With({Any({2, 1}), Below(1, {2})}),
                With({Any({0, 3}), Below(3, {0})}),
                With({LargeLogits(), Listed({2}, {2, 0}, kInt32)}),
                With({Any({kLong, 2}), Below(2, {kLong})}),
                Refused({Any({2, 3}), Listed({2}, {0, 3}, kInt32)}),
                Refused({Any({2, 3}), Listed({2}, {-1, 0}, kInt64)})};
      }};
}

}  // namespace

OpGroup Layers() {
  return {"Dense layers", "", {MatMul(), BiasAdd(), Softmax(), CrossEntropy()}};
}

}  // namespace mortise::ops
