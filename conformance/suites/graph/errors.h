// Bounds on the errors of a tensor's elements.

#ifndef MORTISE_CONFORMANCE_SUITES_GRAPH_ERRORS_H_
#define MORTISE_CONFORMANCE_SUITES_GRAPH_ERRORS_H_

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "ops/array.h"

namespace mortise::conformance {

// For each element of a value, how far a right device may be from the
// reference. It is kOpen for an element that may be anything.
using Errors = std::vector<double>;

// This is NaN, so whatever is computed from an open element is open too.
inline constexpr double kOpen = std::numeric_limits<double>::quiet_NaN();

// Gives the greater of two errors, or kOpen if either is.
inline double Worse(double a, double b) {
  return a > b || std::isnan(a) ? a : b;
}

inline bool IsExact(const Errors& errors) {
  return std::ranges::all_of(errors, [](double error) { return error == 0; });
}

inline bool HasOpen(const Errors& errors) {
  return std::ranges::any_of(errors, [](double e) { return std::isnan(e); });
}

inline std::vector<double> ElementsOf(const Array& array) {
  std::vector<double> elements(array.count());
  for (int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = array.Get(i);
  return elements;
}

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_GRAPH_ERRORS_H_
