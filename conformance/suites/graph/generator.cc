#include "suites/graph/generator.h"

#include <algorithm>
#include <cassert>

#include "suites/device/sizes.h"
#include "suites/graph/motifs.h"

namespace mortise::conformance {
namespace {

// The limits on a graph's work, as WorkOf counts it. The reference's time grows
// with it.
constexpr double kMostUsualWork = 30'000;
constexpr double kMostLargeWork = 500'000;
constexpr int64_t kLargeStretch = 8;

constexpr Family kFamilies[] = {
    {"dags", "any ops", DrawDag},
    {"chains", "element-wise ops, Cast and Select", DrawChain},
    {"norms", "normalisations and reductions", DrawNorms},
    {"views", "views and rearrangements", DrawViews},
    {"updates", "updates of caches and weights", DrawUpdates},
    {"products", "products and their epilogues", DrawProducts},
    {"convolutions", "convolutions and their epilogues", DrawConvolutions},
    {"attention", "attention and its heads", DrawAttention}};

// Makes it matter whether a fusion keeps the values that it passes over.
void SetTraps(Sketch& s) {
  const std::vector<ValueId> ids = s.Ordinary();
  if (ids.empty()) return;
  for (int64_t left = s.OneOf({0, 0, 0, 1, 2, 6}); left > 0; --left) {
    s.Expose(s.OneOf(ids));
  }
  for (int64_t left = s.OneOf({0, 0, 1, 2}); left > 0; --left) {
    const ValueId id = s.OneOf(ids);
    if (s.dtype(id) != kBool) AddUnary(s, id);
  }
}

double WorkOf(const Graph& graph) {
  double work = 0;
  for (const Graph::Node& node : graph.nodes) {
    work += conformance::WorkOf(graph.SignatureOf(node));
  }
  return work;
}

}  // namespace

std::span<const Family> Families() { return kFamilies; }

std::span<const Family> FamilyNamed(std::string_view name) {
  const Family* family = std::ranges::find(kFamilies, name, &Family::name);
  assert(family != std::end(kFamilies));
  return {family, 1};
}

Recipe DrawRecipe(const Family& family, const Repertoire& repertoire,
                  bool large, std::mt19937_64& random) {
  // Some families are rarely or never large, so that wish is soon given up.
  for (int wishes = large ? 16 : 0;; --wishes) {
    Sketch sketch(repertoire, random, wishes > 0 ? kLargeStretch : 1);
    try {
      family.draw(sketch);
      SetTraps(sketch);
    } catch (const Sketch::Misfit&) {
      continue;
    }
    Recipe recipe = sketch.Finish();
    const double work = WorkOf(recipe.graph);
    if (wishes > 0 ? work > 3 * kMostUsualWork && work <= kMostLargeWork
                   : work <= kMostUsualWork) {
      return recipe;
    }
  }
}

}  // namespace mortise::conformance
