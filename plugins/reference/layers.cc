#include <cmath>

#include "arithmetic.h"
#include "kernels.h"

namespace mortise::reference {
namespace {

template <typename Number>
absl::Status BiasAdd(const Run& run) {
  const View &x = run.x[0], &bias = run.x[1], &y = run.y[0];
  const int channels =
      run.Get<std::string>("data_format") == "NCHW" ? 1 : x.rank() - 1;
  for (Cursor at(x.shape()); at.valid(); at.Next()) {
    y.Set(at.flat(),
          Plus(x.Get<Number>(at.flat()), bias.Get<Number>(at[channels])));
  }
  return absl::OkStatus();
}

// The `count` logits from element `first` on.
class Logits {
 public:
  Logits(const View& x, int64_t first, int64_t count) : x_(x), first_(first) {
    for (int64_t k = 0; k < count; ++k) {
      if (Beats(x.Real(first + k), greatest_)) greatest_ = x.Real(first + k);
    }
    Total<double> total;
    for (int64_t k = 0; k < count; ++k) total.Add(std::exp(Shifted(k)));
    total_ = total.value();
    log_of_total_ = std::log(total_);
  }

  double Probability(int64_t k) const { return std::exp(Shifted(k)) / total_; }
  double Loss(int64_t k) const { return log_of_total_ - Shifted(k); }

 private:
  double Shifted(int64_t k) const { return x_.Real(first_ + k) - greatest_; }

  const View& x_;
  int64_t first_;
  double greatest_ = -HUGE_VAL;
  double total_, log_of_total_;
};

// Softmax, or with `kLog` LogSoftmax.
template <bool kLog>
absl::Status Softmax(const Run& run) {
  const View &x = run.x[0], &y = run.y[0];
  const int64_t classes = x.size(x.rank() - 1);
  for (int64_t first = 0; first < x.count(); first += classes) {
    const Logits logits(x, first, classes);
    for (int64_t k = 0; k < classes; ++k) {
      y.Set(first + k, kLog ? -logits.Loss(k) : logits.Probability(k));
    }
  }
  return absl::OkStatus();
}

absl::Status CrossEntropy(const Run& run) {
  const View &x = run.x[0], &loss = run.y[0], &gradient = run.y[1];
  const int64_t classes = x.size(1);
  for (int64_t row = 0; row < x.size(0); ++row) {
    const int64_t label = run.x[1].Integer(row);
    if (label < 0 || label >= classes) {
      return Error(MORTISE_INVALID_ARGUMENT, "label ", row, " is ", label,
                   ", and there are ", classes, " classes");
    }
    const Logits logits(x, row * classes, classes);
    loss.Set(row, logits.Loss(label));
    for (int64_t k = 0; k < classes; ++k) {
      gradient.Set(row * classes + k,
                   logits.Probability(k) - (k == label ? 1 : 0));
    }
  }
  return absl::OkStatus();
}

}  // namespace

Kernels LayerKernels() {
  return {{"BiasAdd", Either<BiasAdd<double>, BiasAdd<int64_t>>},
          {"Softmax", Softmax<false>},
          {"LogSoftmax", Softmax<true>},
          {"SparseSoftmaxCrossEntropyWithLogits", CrossEntropy}};
}

}  // namespace mortise::reference
