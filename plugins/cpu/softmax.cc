// Softmax, its logarithm, and the cross-entropy whose gradient it is.

#include <cmath>
#include <numeric>

#include "conversion.h"
#include "elements.h"
#include "kernels.h"

namespace mortise::cpu {
namespace {

// A row of so few classes is not worth a call of each vector loop.
constexpr int64_t kShortRow = 24;

// T is the type of the arithmetic. A row is taken in stretches, which have few
// enough terms to be summed in T.
template <typename T>
class Softmax {
 public:
  explicit Softmax(const Plan& plan)
      : loops_(plan.loops.Of(plan.dtype(0))),
        div_(plan.loops.Map("Div", kDTypeOf<T>)),
        sub_(plan.loops.Map("Sub", kDTypeOf<T>)),
        exp_(plan.loops.Map("Exp", kDTypeOf<T>)),
        widening_(plan.loops, plan.dtype(0)),
        logarithm_(plan.name() == "LogSoftmax"),
        keeps_terms_(!logarithm_ && !widening_.down.changes()),
        classes_(plan.shape(0).back()),
        rows_(ElementCount(plan.shape(0)) / classes_),
        label_dtype_(plan.signature.inputs.back().dtype) {}

  absl::Status operator()(const Run& run) const {
    if (run.inputs.size() == 2) MORTISE_RETURN_IF_ERROR(CheckLabels(run));
    if (classes_ <= kShortRow) {
      const int64_t most = kStretch / classes_;
      return run.For(rows_, 8 * classes_, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; row += most) {
          NormaliseShort(run, row, std::min(most, end - row));
        }
      });
    }
    const int64_t cost = 4 * std::min(classes_, kLarge) + 200;
    return run.For(rows_, cost, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) Normalise(run, row);
    });
  }

 private:
  absl::Status CheckLabels(const Run& run) const {
    const Indices labels(run.in(1), label_dtype_);
    return run.InOrder(rows_, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        if (labels[row] >= 0 && labels[row] < classes_) continue;
        return Error(MORTISE_INVALID_ARGUMENT, "the label of row ", row, " is ",
                     labels[row], "; it must be from 0 to ", classes_ - 1);
      }
      return absl::OkStatus();
    });
  }

  // Takes rows that together are at most a stretch, with one call of Exp.
  void NormaliseShort(const Run& run, int64_t first, int64_t rows) const {
    const bool labelled = run.inputs.size() == 2;
    const int64_t count = rows * classes_;
    Stretch in;
    const auto* x = reinterpret_cast<const T*>(
        widening_.up.Read(run.in(0), first * classes_, count, &in));
    T shifted[kStretch], terms[kStretch], losses[kStretch];
    for (int64_t start = 0; start < count; start += classes_) {
      T greatest = x[start];
      for (int64_t i = start; i < start + classes_; ++i) {
        greatest = std::max(greatest, x[i]);
      }
      for (int64_t i = start; i < start + classes_; ++i) {
        shifted[i] = x[i] - greatest;
      }
    }
    const Grid input{shifted, 0, 1};
    exp_(&input, terms, 1, count);
    for (int64_t row = 0; row < rows; ++row) {
      const T* z = shifted + row * classes_;
      T* y = terms + row * classes_;
      const T sum = std::accumulate(y, y + classes_, T{0});
      const T log_sum = logarithm_ || labelled ? std::log(sum) : 0;
      for (int64_t i = 0; i < classes_; ++i) {
        y[i] = logarithm_ ? z[i] - log_sum : y[i] / sum;
      }
      if (!labelled) continue;
      const int64_t label = Indices(run.in(1), label_dtype_)[first + row];
      y[label] -= 1;
      losses[row] = log_sum - z[label];
    }
    const Conversion& write = widening_.down;
    write(terms, run.out(labelled ? 1 : 0) + first * classes_ * write.to_size(),
          count);
    if (labelled) write(losses, run.out(0) + first * write.to_size(), rows);
  }

  // A NaN reaches every element through the sum.
  void Normalise(const Run& run, int64_t row) const {
    const bool labelled = run.inputs.size() == 2;
    char* output = run.out(labelled ? 1 : 0);
    const int64_t start = row * classes_;
    Stretch in, out;
    const auto read = [&](int64_t at, int64_t count) {
      return reinterpret_cast<const T*>(
          widening_.up.Read(run.in(0), at, count, &in));
    };

    double greatest = -HUGE_VAL;
    ByStretches(run, start, classes_, [&](int64_t at, int64_t count) {
      greatest = std::max(greatest, loops_.greatest(read(at, count), count));
    });
    double sum = 0;
    ByStretches(run, start, classes_, [&](int64_t at, int64_t count) {
      char* terms = keeps_terms_ ? output + at * sizeof(T) : out.bytes;
      sum += loops_.exp_and_sum(read(at, count), greatest, terms, count);
    });

    const auto shift = static_cast<T>(greatest);
    const auto total = static_cast<T>(logarithm_ ? std::log(sum) : sum);
    const int64_t label =
        labelled ? start + Indices(run.in(1), label_dtype_)[row] : -1;
    ByStretches(run, start, classes_, [&](int64_t at, int64_t count) {
      widening_.down.Write(output, at, count, &out, [&](char* y) {
        if (logarithm_) {
          CombineWithOne(sub_, read(at, count), &shift, y, count);
        } else if (!keeps_terms_) {
          loops_.exp_and_sum(read(at, count), greatest, y, count);
        }
        CombineWithOne(logarithm_ ? sub_ : div_, y, &total, y, count);
        if (label >= at && label < at + count) {
          reinterpret_cast<T*>(y)[label - at] -= 1;
        }
      });
    });
    if (!labelled) return;
    const auto loss =
        static_cast<T>(std::log(sum) - (*read(label, 1) - greatest));
    widening_.down(&loss, run.out(0) + row * widening_.down.to_size(), 1);
  }

  const NumberLoops& loops_;
  MapLoop div_, sub_, exp_;
  Widening widening_;
  bool logarithm_;
  bool keeps_terms_;  // The exponentials wait in the output for their sum.
  int64_t classes_;
  int64_t rows_;
  DType label_dtype_;
};

}  // namespace

Computation PlanSoftmax(const Plan& plan) {
  return WithFloat(ArithmeticOf(plan.dtype(0)), [&]<typename T>(T) {
    return Computation(Softmax<T>(plan));
  });
}

}  // namespace mortise::cpu
