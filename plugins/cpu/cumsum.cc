#include <utility>

#include "conversion.h"
#include "kernels.h"

namespace mortise::cpu {
namespace {

// CumSum, with running totals in the wide dtype. Total is its type, or the
// unsigned one. A task has a band of columns from end to end.
template <typename Total>
class RunningSum {
 public:
  explicit RunningSum(const Plan& plan)
      : read_(plan.loops, plan.dtype(0), WidestOf(plan.dtype(0))),
        write_(plan.loops, WidestOf(plan.dtype(0)), plan.dtype(0)),
        add_(plan.loops.Map("Add", WidestOf(plan.dtype(0)))),
        exclusive_(plan.Get<int64_t>("exclusive") != 0),
        reverse_(plan.Get<int64_t>("reverse") != 0) {
    const int64_t axis = plan.Get<int64_t>("axis");
    outer_ = Extent(plan.shape(0), 0, axis);
    length_ = plan.shape(0)[axis];
    inner_ = Extent(plan.shape(0), axis + 1);
  }

  absl::Status operator()(const Run& run) const {
    const int64_t bands = DivideUp(inner_, kStretch);
    const int64_t cost =
        4 * std::min(length_, kLarge) * std::min(inner_, kStretch);
    return run.For(outer_ * bands, cost, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t column = i % bands * kStretch;
        SumBand(run, i / bands * length_ * inner_ + column,
                std::min(kStretch, inner_ - column));
      }
    });
  }

 private:
  void SumBand(const Run& run, int64_t start, int64_t width) const {
    Total totals[kStretch];
    Total terms[kStretch];
    Total sums[kStretch];
    std::fill_n(totals, width, 0);
    // Short lines follow each other without a gap, so several fit the buffer.
    const int64_t step = width == inner_ ? kStretch / width : 1;
    for (int64_t done = 0, turn = 1; done < length_; done += step, ++turn) {
      if (turn % (kLarge / kStretch) == 0 && run.Ended()) return;
      const int64_t lines = std::min(step, length_ - done);
      const int64_t at =
          start + (reverse_ ? length_ - done - lines : done) * inner_;
      read_(run.in(0) + at * read_.from_size(), terms, lines * width);
      Accumulate(terms, lines, width, totals, sums);
      write_(sums, run.out() + at * write_.to_size(), lines * width);
    }
  }

  void Accumulate(const Total* terms, int64_t lines, int64_t width,
                  Total* totals, Total* sums) const {
    if (width == 1) {
      Total total = *totals;
      for (int64_t i = 0; i < lines; ++i) {
        const int64_t at = reverse_ ? lines - 1 - i : i;
        const Total before = std::exchange(total, total + terms[at]);
        sums[at] = exclusive_ ? before : total;
      }
      *totals = total;
      return;
    }
    for (int64_t i = 0; i < lines; ++i) {
      const int64_t at = (reverse_ ? lines - 1 - i : i) * width;
      if (exclusive_) std::copy_n(totals, width, sums + at);
      Combine(add_, totals, terms + at, totals, width);
      if (!exclusive_) std::copy_n(totals, width, sums + at);
    }
  }

  Conversion read_, write_;
  MapLoop add_;
  bool exclusive_, reverse_;
  int64_t outer_, length_, inner_;
};

}  // namespace

Computation PlanCumSum(const Plan& plan) {
  if (IsReal(plan.dtype(0))) return RunningSum<double>(plan);
  return RunningSum<uint64_t>(plan);
}

}  // namespace mortise::cpu
