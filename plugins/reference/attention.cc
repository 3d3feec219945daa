#include <algorithm>
#include <cmath>

#include "arithmetic.h"
#include "kernels.h"

namespace mortise::reference {
namespace {

// Turns one query's scores into weights that add up to 1, or into zeros if it
// sees no key.
void Normalise(std::vector<double>& scores) {
  double greatest = -HUGE_VAL;
  for (const double score : scores) {
    if (Beats(score, greatest)) greatest = score;
  }
  if (greatest == -HUGE_VAL) return std::fill(scores.begin(), scores.end(), 0);
  Total<double> total;
  for (double& score : scores) total.Add(score = std::exp(score - greatest));
  for (double& score : scores) score /= total.value();
}

absl::Status Attention(const Run& run) {
  const View &mask = run.x[3], &y = run.y[0];
  if (y.count() == 0) return absl::OkStatus();
  const std::vector<double> q = run.x[0].All(), k = run.x[1].All(),
                            v = run.x[2].All();
  const int64_t heads = y.size(1), groups = run.x[1].size(1);
  const int64_t keys = run.x[1].size(2);
  const int64_t width = run.x[0].size(3), value_width = y.size(3);
  const double scale = run.Get<double>("scale");
  // Query i sees the keys up to this many past i.
  const int64_t ahead =
      run.Get<int64_t>("causal") ? run.x[4].Integer(0) : INT64_MAX;
  std::vector<double> scores(keys);
  for (Cursor at({y.size(0), heads, y.size(2), 1}); at.valid(); at.Next()) {
    MORTISE_RETURN_IF_ERROR(run.context.Check());
    const int64_t first = (at[0] * groups + at[1] / (heads / groups)) * keys;
    Index pair = at.index();
    for (int64_t j = 0; j < keys; ++j) {
      pair.at[3] = j;
      const double given = mask.Real(mask.Flat(pair));
      scores[j] = -HUGE_VAL;
      if (j - at[2] > ahead || (!mask.is_float() && given == 0)) continue;
      scores[j] = scale * Dot(q.data() + at.flat() * width,
                              k.data() + (first + j) * width, width) +
                  (mask.is_float() ? given : 0);
    }
    Normalise(scores);
    std::vector<TotalOfProducts> totals(value_width);
    for (int64_t j = 0; j < keys; ++j) {
      const double* value = &v[(first + j) * value_width];
      for (int64_t i = 0; i < value_width; ++i) {
        totals[i].Add(scores[j] * value[i]);
      }
    }
    for (int64_t i = 0; i < value_width; ++i) {
      y.Set(at.flat() * value_width + i, totals[i].value());
    }
  }
  return absl::OkStatus();
}

}  // namespace

Kernels AttentionKernels() { return {{"Attention", Attention}}; }

}  // namespace mortise::reference
