// The recipes of dense layers.

#include "recipe.h"

namespace mortise::opencl {
namespace {

// A call of CLBlast costs the host as much as a device takes over a product of
// some thousands of terms. So many tiny products are better done in one pass,
// and so are a few long sums, which would take a call for each part. One row,
// as in generation, reads each weight once, and CLBlast would first copy them.
bool SuitsCLBlast(const Gemm& gemm) {
  constexpr int64_t kMany = 16;
  constexpr double kTiny = 32 * 32 * 32;
  constexpr int64_t kFewSums = 64;
  return gemm.dtype.code == MORTISE_DTYPE_FLOAT && gemm.k > 0 && gemm.m > 1 &&
         (gemm.count < kMany || 1.0 * gemm.m * gemm.n * gemm.k > kTiny) &&
         (gemm.k <= Gemm::kLongSum || gemm.m * gemm.n > kFewSums);
}

Shape BatchOf(const TensorType& type) {
  return {type.shape.begin(), type.shape.end() - 2};
}

struct Rows {
  Slot peaks, sums;
};

// Along the last axis of input 0, which is not empty.
Rows AddSoftmax(Recipe& recipe, Slot result) {
  const TensorType& x = recipe.input(0);
  Plan plan{};
  plan.items = ElementCount(x.shape);
  plan.limit = x.shape.back();
  const uint64_t bytes = plan.items / plan.limit * ElementSize(x.dtype);
  const Rows rows{recipe.AddScratch(bytes), recipe.AddScratch(bytes)};
  const Integers last = {std::ssize(x.shape) - 1};
  recipe.AddReduction(kMax, last, rows.peaks);
  recipe.AddReduction(kSumOfExp, last, rows.sums, rows.peaks);
  recipe.AddPass("softmax", x.dtype, plan,
                 {{0}, rows.peaks, rows.sums, result});
  return rows;
}

}  // namespace

void MatMul(Recipe& recipe, int) {
  const Shape& shape = recipe.output().shape;
  if (ElementCount(shape) == 0) return;
  const bool flip_a = recipe.Get<int64_t>("transpose_a");
  const bool flip_b = recipe.Get<int64_t>("transpose_b");
  const int64_t m = shape.end()[-2];
  const int64_t n = shape.end()[-1];
  const int64_t k = recipe.input(0).shape.end()[flip_a ? -2 : -1];
  const Shape batch = BatchOf(recipe.output());
  Shape a = BroadcastStrides(BatchOf(recipe.input(0)), batch.size(), m * k);
  Shape b = BroadcastStrides(BatchOf(recipe.input(1)), batch.size(), k * n);

  Gemm gemm{recipe.output().dtype, flip_a, flip_b, m, n, k};
  if (!flip_a && ElementCount(BatchOf(recipe.input(1))) == 1) {
    // The matrices of a are the rows of one.
    gemm.m *= ElementCount(batch);
  } else {
    gemm.count = ElementCount(batch);
    gemm.batch =
        MakeWalk(batch, {a, b, BroadcastStrides(batch, batch.size(), m * n)});
  }
  if (SuitsCLBlast(gemm)) recipe.gemm = gemm;

  a.insert(a.end(), {flip_a ? 1 : k, 0});
  b.insert(b.end(), {0, flip_b ? k : 1});
  Plan plan{};
  plan.items = ElementCount(shape);
  plan.outer = MakeWalk(shape, {a, b});
  plan.terms = k;
  plan.inner = MakeWalk({k}, {{flip_a ? m : 1}, {flip_b ? 1 : n}});
  recipe.AddPass("multiply", gemm.dtype, plan,
                 {{0}, {1}, recipe.output_slot()});
}

void Softmax(Recipe& recipe, int) {
  if (ElementCount(recipe.output().shape) == 0) return;
  AddSoftmax(recipe, recipe.output_slot());
}

void CrossEntropy(Recipe& recipe, int) {
  const TensorType& logits = recipe.input(0);
  if (ElementCount(logits.shape) == 0) return;
  const Slot gradient = recipe.output_slot(1);
  const Rows rows = AddSoftmax(recipe, gradient);
  Plan plan{};
  plan.items = logits.shape[0];
  plan.limit = logits.shape[1];
  plan.from = CodeFor(recipe.input(1).dtype);
  recipe.AddPass(
      "cross_entropy", logits.dtype, plan,
      {{0}, {1}, rows.peaks, rows.sums, recipe.output_slot(0), gradient});
  recipe.RefuseOutside(1, {plan.limit}, "label");
}

}  // namespace mortise::opencl
