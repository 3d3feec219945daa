// Arithmetic as the ops define it. A kernel computes in one of two types:
// double for every float, and int64_t for every integer. It then rounds, or
// wraps around, once more as it stores the result.

#ifndef MORTISE_PLUGINS_REFERENCE_ARITHMETIC_H_
#define MORTISE_PLUGINS_REFERENCE_ARITHMETIC_H_

#include <cmath>
#include <cstdint>
#include <vector>

#include "view.h"

namespace mortise::reference {

inline double Plus(double a, double b) { return a + b; }
inline double Minus(double a, double b) { return a - b; }
inline double Times(double a, double b) { return a * b; }

inline int64_t Plus(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + b);
}
inline int64_t Minus(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - b);
}
inline int64_t Times(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * b);
}

// Whether a is greater than b, with NaN above every number.
inline bool Beats(double a, double b) {
  return a > b || (std::isnan(a) && !std::isnan(b));
}
inline bool Beats(int64_t a, int64_t b) { return a > b; }

// A running sum.
template <typename Number>
class Total;

template <>
class Total<int64_t> {
 public:
  void Add(int64_t term) { sum_ = Plus(sum_, term); }
  int64_t value() const { return sum_; }

 private:
  int64_t sum_ = 0;
};

template <>
class Total<double> {
 public:
  void Add(double term) {
    if (std::isfinite(term)) {
      finite_ += term;
    } else {
      others_ += term;
    }
  }
  double value() const {
    return others_ == 0 ? static_cast<double>(finite_) : others_;
  }

 private:
  long double finite_ = 0;
  // Kept apart because x86 is very slow to add them as long double.
  double others_ = 0;
};

// A running sum of products, of which a real model has very many. It carries
// what each addition loses to rounding, which is quicker than long double.
class TotalOfProducts {
 public:
  void Add(double term) {
    const double sum = sum_ + term;
    const double added = sum - sum_;
    lost_ += (sum_ - (sum - added)) + (term - added);
    sum_ = sum;
  }
  double value() const { return std::isfinite(sum_) ? sum_ + lost_ : sum_; }

 private:
  double sum_ = 0;
  double lost_ = 0;
};

template <typename Number>
Number Dot(const Number* a, const Number* b, int64_t count) {
  std::conditional_t<std::is_integral_v<Number>, Total<Number>, TotalOfProducts>
      total;
  for (int64_t k = 0; k < count; ++k) total.Add(Times(a[k], b[k]));
  return total.value();
}

// The mean of some floats, and of their squared differences from it.
struct Moments {
  explicit Moments(const std::vector<double>& values) {
    const auto count = static_cast<double>(values.size());
    Total<double> sum, squares;
    for (const double value : values) sum.Add(value);
    mean = sum.value() / count;
    for (const double value : values)
      squares.Add((value - mean) * (value - mean));
    variance = squares.value() / count;
  }

  double mean, variance;
};

template <typename Sum>
void Store(const std::vector<Sum>& totals, const View& y) {
  for (int64_t i = 0; i < y.count(); ++i) y.Set(i, totals[i].value());
}

}  // namespace mortise::reference

#endif  // MORTISE_PLUGINS_REFERENCE_ARITHMETIC_H_
