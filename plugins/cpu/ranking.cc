// ArgMax and TopK. NaN is the greatest value, and a tie goes to the lower
// index.

#include <bit>
#include <cmath>
#include <cstring>

#include "conversion.h"
#include "elements.h"
#include "kernels.h"

namespace mortise::cpu {
namespace {

template <typename T>
bool Beats(T challenger, T best) {
  return !(challenger <= best) && !std::isnan(best);
}

// Vectors find the winning stretch of a long row first.
template <typename T>
int64_t ArgMaxOfRow(const Run& run, const FoldLoops& max, const T* x,
                    int64_t length) {
  int64_t start = 0;
  WideOf<T> best = x[0];
  for (int64_t i = 0; length > kStretch && i < length; i += kStretch) {
    if (i % kLarge == kLarge - kStretch && run.Ended()) return 0;
    WideOf<T> greatest;
    max.rows(x + i, 1, std::min(kStretch, length - i), &greatest);
    if (Beats(greatest, best)) {
      best = greatest;
      start = i;
    }
  }
  int64_t winner = start;
  for (int64_t i = start + 1; i < std::min(start + kStretch, length); ++i) {
    if (Beats(x[i], x[winner])) winner = i;
  }
  return winner;
}

constexpr int64_t kBand = 64;

// Of at most kBand columns, side by side.
template <typename T>
void ArgMaxOfColumns(const Run& run, const T* x, int64_t count, int64_t length,
                     int64_t stride, int64_t* winners) {
  T best[kBand];
  std::copy_n(x, count, best);
  std::fill_n(winners, count, 0);
  for (int64_t row = 1; row < length; ++row) {
    if (row % kPiece == 0 && run.Ended()) return;
    for (int64_t i = 0; i < count; ++i) {
      if (!Beats(x[row * stride + i], best[i])) continue;
      best[i] = x[row * stride + i];
      winners[i] = row;
    }
  }
}

template <typename T>
Computation ArgMax(const Plan& plan) {
  const int64_t axis = plan.Get<int64_t>("axis");
  return [max = plan.loops.Of(plan.dtype(0)).max,
          outer = Extent(plan.shape(0), 0, axis), length = plan.shape(0)[axis],
          inner = Extent(plan.shape(0), axis + 1)](const Run& run) {
    const int64_t bands = DivideUp(inner, kBand);
    return run.For(
        outer * bands, length * std::min(inner, kBand),
        [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            const int64_t column = i % bands * kBand;
            const T* x = run.in<T>(0) + i / bands * length * inner + column;
            int64_t* y = run.out<int64_t>() + i / bands * inner + column;
            if (inner == 1) {
              *y = ArgMaxOfRow(run, max, x, length);
            } else {
              ArgMaxOfColumns(run, x, std::min(kBand, inner - column), length,
                              inner, y);
            }
          }
        });
  };
}

// A row is read once. Its elements become candidates unless k better ones are
// known, and vectors pass over a run in which none would.
class TopK {
 public:
  explicit TopK(const Plan& plan)
      : read_(plan.loops, plan.dtype(0), WidestOf(plan.dtype(0))),
        real_(IsReal(plan.dtype(0))),
        smallest_(plan.Get<int64_t>("smallest") != 0),
        best_(smallest_ ? plan.loops.Of(WidestOf(plan.dtype(0))).min
                        : plan.loops.Of(WidestOf(plan.dtype(0))).max),
        length_(plan.shape(0).back()),
        rows_(ElementCount(plan.shape(0)) / length_),
        k_(plan.Get<int64_t>("k")),
        room_(std::min(length_, 2 * k_ + 2 * kRun)) {}

  absl::Status operator()(const Run& run) const {
    const int64_t cost =
        2 * std::min(length_, kLarge) + 64 * std::min(room_, kLarge);
    return run.For(rows_, cost, [&](int64_t begin, int64_t end) {
      std::vector<Candidate> candidates;
      candidates.reserve(room_);
      for (int64_t row = begin; row < end; ++row) Choose(run, row, candidates);
    });
  }

 private:
  // A rank and an index. The least candidate is the best.
  using Candidate = std::pair<uint64_t, int64_t>;

  static constexpr int64_t kRun = 64;
  static constexpr uint64_t kSign = uint64_t{1} << 63;

  bool IsNaN(uint64_t bits) const {
    return real_ && std::isnan(std::bit_cast<double>(bits));
  }

  // Of the bits of a float64 or an int64.
  uint64_t RankOf(uint64_t bits) const {
    uint64_t rising = bits ^ kSign;
    if (IsNaN(bits)) {
      rising = UINT64_MAX;
    } else if (real_ && bits >= kSign) {
      rising = kSign - (bits ^ kSign);  // The two zeros have one rank.
    }
    return smallest_ ? rising : ~rising;
  }

  void Choose(const Run& run, int64_t row,
              std::vector<Candidate>& candidates) const {
    const int64_t start = row * length_;
    candidates.clear();
    bool bounded = false;  // Whether the first k candidates are in order.
    const auto wanted = [&](uint64_t bits) {
      return !bounded || RankOf(bits) < candidates[k_ - 1].first;
    };
    ByStretches(run, start, length_, [&](int64_t at, int64_t count) {
      uint64_t values[kStretch];
      read_(run.in(0) + at * read_.from_size(), values, count);
      for (int64_t first = 0; first < count; first += kRun) {
        const int64_t last = std::min(first + kRun, count);
        uint64_t best;
        best_.rows(values + first, 1, last - first, &best);
        if (!IsNaN(best) && !wanted(best)) continue;
        if (std::ssize(candidates) + last - first > room_) {
          KeepBest(run, candidates);
          bounded = true;
        }
        for (int64_t i = first; i < last; ++i) {
          if (!wanted(values[i])) continue;
          candidates.emplace_back(RankOf(values[i]), at - start + i);
        }
      }
    });
    KeepBest(run, candidates);
    const int64_t size = read_.from_size();
    for (int64_t i = 0; i < k_; ++i) {
      const int64_t index = candidates[i].second;
      std::memcpy(run.out(0) + (row * k_ + i) * size,
                  run.in(0) + (start + index) * size, size);
      run.out<int64_t>(1)[row * k_ + i] = index;
    }
  }

  // Leaves k candidates, in order. A long list is sorted in parts that are then
  // merged, so that the run can end between them.
  void KeepBest(const Run& run, std::vector<Candidate>& candidates) const {
    const int64_t count = std::ssize(candidates);
    const auto at = [&](int64_t i) {
      return candidates.data() + std::min(i, count);
    };
    const auto ended = [&] { return count > kPiece && run.Ended(); };
    for (int64_t i = 0; i < count && !ended(); i += kPiece) {
      std::sort(at(i), at(i + kPiece));
    }
    std::vector<Candidate> merged;
    for (int64_t part = kPiece; part < count && !ended(); part *= 2) {
      merged.resize(count);
      for (int64_t i = 0; i < count; i += 2 * part) {
        std::merge(at(i), at(i + part), at(i + part), at(i + 2 * part),
                   merged.data() + i);
      }
      candidates.swap(merged);
    }
    candidates.resize(k_);
  }

  Conversion read_;
  bool real_;
  bool smallest_;
  FoldLoops best_;
  int64_t length_, rows_, k_;
  int64_t room_;  // For candidates.
};

}  // namespace

Computation PlanArgMax(const Plan& plan) {
  return WithNumber(plan.dtype(0),
                    [&]<typename T>(T) { return ArgMax<T>(plan); });
}

Computation PlanTopK(const Plan& plan) { return TopK(plan); }

}  // namespace mortise::cpu
