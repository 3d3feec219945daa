// Ops that make up the layers of a network, such as MatMul and Softmax.

#include "groups.h"

namespace mortise::ops {
namespace {

std::vector<Attribute> Flips(int64_t a, int64_t b) {
  return {{"transpose_a", a}, {"transpose_b", b}};
}

void MatMulRule(Inference& in) {
  const DType dtype = in.T({0, 1});
  in.Output(dtype, ProductShape(in, in.Get<int64_t>("transpose_a"),
                                in.Get<int64_t>("transpose_b")));
}

Tensor MatMulGradient(Backward& b) {
  const bool flip_a = b.Get<int64_t>("transpose_a");
  const bool flip_b = b.Get<int64_t>("transpose_b");
  Term other = b.In(1 - b.input);
  Term dy = b.Dy();
  if (b.input == 0) {
    return b.Unbroadcast(flip_a ? other.MatMul(dy, flip_b, true)
                                : dy.MatMul(other, false, !flip_b));
  }
  // A matrix that meets a whole batch gets one tall product, not a sum of many.
  if (!flip_a && b.In(1).rank() == 2) {
    other = other.AsRows();
    dy = dy.AsRows();
  }
  return b.Unbroadcast(flip_b ? dy.MatMul(other, true, flip_a)
                              : other.MatMul(dy, !flip_a, false));
}

Sample SizedProduct(const Sizes& n) {
  const int64_t batch = n[0], rows = n[1], depth = n[2], columns = n[3];
  const int64_t flip_a = n.Choose(4) / 2, flip_b = n.Choose(2);
  Shape a = flip_a ? Shape{depth, rows} : Shape{rows, depth};
  Shape b = flip_b ? Shape{columns, depth} : Shape{depth, columns};
  // Without a batch they are plain matrices, which some devices alone take.
  if (batch > 1) a.insert(a.begin(), batch);
  if (batch > 1 && n.Choose(3) < 2) b.insert(b.begin(), batch);
  return Of({a, b}, Flips(flip_a, flip_b));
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
          .is_one_product = true,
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
          },
          // GPT-2's layers for a prompt and for a token, ALBERT's vocabulary,
          // the scores of twelve heads, and the gradient of a weight.
          .model_samples = []() -> Samples {
            return {Of({{8, 768}, {768, 2304}}),
                    Of({{1, 3072}, {768, 3072}}, Flips(0, 1)),
                    Of({{1, 128}, {30'000, 128}}, Flips(0, 1)),
                    Of({{1, 12, 128, 64}, {1, 12, 128, 64}}, Flips(0, 1)),
                    Of({{32, 384}, {32, 1536}}, Flips(1, 0))};
          },
          .sized = SizedProduct,
          .size_count = 4};
}

OpDefinition BiasAdd() {
  const auto channels_first = [](Shape shape) {
    return Of({shape, {shape[1]}}, {{"data_format", "NCHW"}});
  };
  return {
      .name = "BiasAdd",
      .operands = "x, bias",
      .input_count = 2,
      .dtypes = Numbers(),
      .attributes = {DataFormat()},
      .meaning =
          "Adds the vector `bias` along the last axis of x, or for "
          "`NCHW` along axis 1. x has a rank of at least 2.",
      .shape_rule =
          [](Inference& in) {
            in.Require(in.rank(0) >= 2, "x must have a rank of at least 2");
            in.RequireRank(1, 1);
            Shape shape = in.shape(0);
            int64_t& channels =
                shape[ChannelAxis(in.signature().op, in.rank(0))];
            channels = in.Merge(channels, in.shape(1)[0], "the channel counts");
            in.Output(in.T({0, 1}), shape);
          },
      .expand = By([](const Expanding& f) {
        const int64_t rank = f.In(0).rank();
        return f.In(0) + f.In(1).Reshape(Along(ChannelAxis(f.op, rank),
                                               f.In(1).size(0), rank));
      }),
      .gradient =
          [](Backward& b) {
            if (b.input == 0) return b.Dy();
            Integers axes = Ascending(0, b.In(0).rank());
            std::erase(axes, ChannelAxis(b.op, b.In(0).rank()));
            return b.Dy().Reduce("Sum", axes, false);
          },
      .samples = [=]() -> Samples {
        return {Of({{2, 3}, {3}}),
                Of({{2, 2, 3, 19}, {19}}),
                channels_first({2, 3, 2, 4}),
                Of({{0, 3}, {3}}),
                Of({{2, 0}, {0}}),
                Of({{kLong, 2}, {2}})};
      },
      .model_samples = [=]() -> Samples {
        return {Of({{64, 3072}, {3072}}), channels_first({1, 64, 56, 56})};
      },
      .sized =
          [=](const Sizes& n) {
            const Shape shape = {n[0], n[1], n[2]};
            return n.Choose(2) ? channels_first(shape) : Of({shape, {n[2]}});
          },
      .size_count = 3};
}

// The gradient of `softmax` with respect to its logits.
Term ThroughSoftmax(const Backward& b, const Term& softmax) {
  return (b.Dy() - (b.Dy() * softmax).Reduce("Sum", {-1})) * softmax;
}

// The logits less the greatest of their row.
Term Shifted(const Term& x) { return x - x.Reduce("Max", {-1}); }

// Exp alone would overflow on these.
SampleInput LargeLogits() {
  return Listed({2, 3}, {800, 799, 0, -800, -801, -802});
}

OpDefinition OfLogits(const char* name, const char* meaning,
                      Term (*expansion)(const Expanding&),
                      Term (*gradient)(const Backward&)) {
  return {.name = name,
          .operands = "x",
          .dtypes = Floats(),
          .meaning = meaning,
          .accuracy = Accuracy::kSummed,
          .shape_rule =
              [](Inference& in) {
                in.Require(in.rank(0) >= 1, "x must not be a scalar");
                Unchanged(in);
              },
          .expand = By(expansion),
          .gradient = gradient,
          .samples = []() -> Samples {
            return {Of({{4}}),       Of({{2, 3, 19}}),      Of({{0, 3}}),
                    Of({{3, 0}}),    With({LargeLogits()}), Of({{kLong}}),
                    Of({{kLong, 2}})};
          },
          .model_samples = []() -> Samples {
            return {Of({{1, 12, 128, 128}}), Of({{3, 50'257}})};
          },
          .sized =
              [](const Sizes& n) {
                return Of({{n[0], n[1]}});
              },
          .size_count = 2};
}

OpDefinition Softmax() {
  return OfLogits(
      "Softmax", "Exp(x - Max(x)) divided by its sum, along the last axis.",
      [](const Expanding& f) {
        const Term weights = Shifted(f.In(0)).Apply("Exp");
        return weights / weights.Reduce("Sum", {-1});
      },
      [](const Backward& b) { return ThroughSoftmax(b, b.Out()); });
}

OpDefinition LogSoftmax() {
  return OfLogits(
      "LogSoftmax",
      "z - Log(Sum(Exp(z))) along the last axis, with z = x - Max(x).",
      [](const Expanding& f) {
        const Term z = Shifted(f.In(0));
        return z - z.Apply("Exp").Reduce("Sum", {-1}).Apply("Log");
      },
      [](const Backward& b) {
        return b.Dy() - b.Out().Apply("Exp") * b.Dy().Reduce("Sum", {-1});
      });
}

std::vector<Term> CrossEntropyByParts(const Expanding& f) {
  const Term logits = f.In(0);
  const Term labels = f.In(1).Checked(logits.size(1));
  const Term chosen =
      logits.Apply("LogSoftmax").With("Gather", {labels}, {{"batch_dims", 1}});
  const Term is_label =
      labels.Reshape({logits.size(0), 1}).Equals(f.Iota(logits.size(1)));
  return {-chosen, logits.Apply("Softmax") - is_label.Cast(logits.dtype())};
}

Sample Labelled(int64_t batch, int64_t classes, DType dtype = kInt32) {
  return With({Any({batch, classes}),
               Below(static_cast<double>(classes), {batch}, dtype)});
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
      .expand = ByAll(CrossEntropyByParts),
      .gradient =
          [](Backward& b) {
            if (b.output == 1) {
              return ThroughSoftmax(b, b.In(0).Apply("Softmax"));
            }
            return b.Dy().Reshape({b.shape(0)[0], 1}).With("Mul", {b.y[1]});
          },
      .samples = []() -> Samples {
        return {Labelled(4, 3),
                Labelled(3, 19, kInt64),
                Labelled(2, 1),
                Labelled(0, 3),
                With({LargeLogits(), Listed({2}, {2, 0}, kInt32)}),
                Labelled(kLong, 2),
                Refused({Any({2, 3}), Listed({2}, {0, 3}, kInt32)}),
                Refused({Any({2, 3}), Listed({2}, {-1, 0}, kInt64)})};
      },
      .model_samples = []() -> Samples {
        return {Labelled(128, 1000), Labelled(3, 50'257, kInt64)};
      },
      .sized = [](const Sizes& n) { return Labelled(n[0], n[1]); },
      .size_count = 2};
}

}  // namespace

OpGroup Layers() {
  return {
      "Dense layers", "",
      Together({{MatMul(), BiasAdd(), Softmax(), LogSoftmax(), CrossEntropy()},
                Attention()})};
}

}  // namespace mortise::ops
