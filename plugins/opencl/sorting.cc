// The recipes that sort: TopK, and ScatterNd, which with its picks in order
// needs no atomics.

#include <algorithm>

#include "recipe.h"

namespace mortise::opencl {
namespace {

struct Sorted {
  Slot ranks, positions;
};

// Sorts `rows` of plan.terms elements of an input, as plan.op ranks them, and
// keeps the first plan.limit of each. None of these is 0. The positions go to
// `result` if it is given.
Sorted AddSort(Recipe& recipe, Plan plan, size_t input, int64_t rows,
               std::optional<Slot> result) {
  const auto entries = [&](int64_t run) {
    return rows * ((plan.terms - 1) / run + 1) * std::min(run, plan.limit);
  };
  int64_t most = entries(1);
  for (int64_t run = 1; run < plan.terms; run *= 2) {
    most = std::max(most, entries(2 * run));
  }
  const auto room = [&] { return recipe.AddScratch(most * sizeof(Integer)); };
  Sorted from{room(), room()};
  Sorted to{room(), room()};

  plan.from = CodeFor(recipe.input(input).dtype);
  plan.items = entries(1);
  recipe.AddPass("rank", kInt64, plan, {{input}, from.ranks, from.positions});
  for (plan.run = 1;; plan.run *= 2) {
    const bool is_last = 2 * plan.run >= plan.terms;
    if (is_last && result) to.positions = *result;
    plan.items = entries(plan.run);
    recipe.AddPass("merge", kInt64, plan,
                   {from.ranks, from.positions, to.ranks, to.positions});
    if (is_last) return to;
    std::swap(from, to);
  }
}

}  // namespace

void TopK(Recipe& recipe, int) {
  const Shape& shape = recipe.input(0).shape;
  if (ElementCount(recipe.output().shape) == 0) return;
  Plan plan{};
  plan.op = kRankValues;
  plan.terms = shape.back();
  plan.limit = recipe.Get<int64_t>("k");
  plan.descends = recipe.Get<int64_t>("smallest") == 0;
  const Slot indices = recipe.output_slot(1);
  AddSort(recipe, plan, 0, ElementCount(shape) / plan.terms, indices);
  AddPicks(recipe, std::ssize(shape) - 1, indices, kInt64);
}

void ScatterNd(Recipe& recipe, int) {
  const TensorType& x = recipe.input(0);
  const Shape& indices = recipe.input(1).shape;
  const Shape bounds(x.shape.begin(), x.shape.begin() + indices.back());
  Cast(recipe, 0);  // The output starts as a copy of x.
  recipe.RefuseOutside(1, bounds, "index");
  const int64_t updates = ElementCount(recipe.input(2).shape);
  if (updates == 0) return;

  Plan plan{};
  plan.op = kRankSlices;
  plan.terms = plan.limit = ElementCount({indices.begin(), indices.end() - 1});
  SetBounds(plan, bounds);
  const Sorted sorted = AddSort(recipe, plan, 1, 1, std::nullopt);

  const bool adds = recipe.Get<std::string>("reduction") == "add";
  plan.op = adds ? kSum : kSet;
  plan.items = updates;
  plan.step = updates / plan.terms;
  recipe.AddPass("scatter", adds ? x.dtype : MoverOf(x.dtype), plan,
                 {sorted.ranks, sorted.positions, {2}, recipe.output_slot()});
}

}  // namespace mortise::opencl
