#include "suites/device/comparison.h"

#include <cmath>
#include <cstring>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "expect.h"

namespace mortise::conformance {
namespace {

std::string_view BytesAt(const Array& array, int64_t index) {
  const size_t size = array.type.dtype.bits / 8;
  return std::string_view(array.bytes).substr(index * size, size);
}

double BoundAt(const Tolerance& tolerance, int64_t index, double expected) {
  return tolerance.bound && std::isfinite(expected)
             ? tolerance.bound(index, expected)
             : 0;
}

// Gives the number just beyond a 16-bit float's range for an infinity, since a
// result that is nearly the greatest number may be rounded to either.
double AtMostOverflow(DType dtype, double value) {
  if (dtype.bits != 16 || !std::isinf(value)) return value;
  return std::copysign(dtype == kFloat16 ? 0x1p16 : 0x1p128, value);
}

bool Agree(const Array& actual, const Array& expected, int64_t index,
           const Tolerance& tolerance) {
  if (BytesAt(actual, index) == BytesAt(expected, index)) return true;
  const DType dtype = expected.type.dtype;
  if (!IsFloat(dtype) && !tolerance.bound) return false;
  double got = actual.Get(index);
  double wanted = expected.Get(index);
  if (std::isnan(wanted)) return std::isnan(got);
  if (!tolerance.bound) return got == wanted && !tolerance.signed_zeros;
  got = AtMostOverflow(dtype, got);
  wanted = AtMostOverflow(dtype, wanted);
  return std::isfinite(got) &&
         std::fabs(got - wanted) <= BoundAt(tolerance, index, wanted);
}

std::string ValueAt(const Array& array, int64_t index) {
  if (array.type.dtype == kInt64) {
    int64_t value = 0;
    std::memcpy(&value, BytesAt(array, index).data(), sizeof value);
    return Cat(value);
  }
  return absl::StrFormat("%.*g", array.type.dtype == kFloat64 ? 17 : 10,
                         array.Get(index));
}

std::string Coordinates(Shape shape, int64_t index) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    index /= std::exchange(shape[axis], index % shape[axis]);
  }
  return Cat("[", absl::StrJoin(shape, ","), "]");
}

[[noreturn]] void FailAt(const Array& actual, const Array& expected,
                         int64_t index, const Tolerance& tolerance,
                         std::string_view step) {
  const double bound = BoundAt(tolerance, index, expected.Get(index));
  Fail(Cat("element ", Coordinates(expected.type.shape, index), " of ", step),
       Cat(ValueAt(expected, index),
           bound > 0 ? absl::StrFormat(", within %.2g", bound) : ""),
       ValueAt(actual, index));
}

void ExpectType(const Array& actual, const Array& expected,
                std::string_view step) {
  if (actual.type == expected.type) return;
  Fail(Cat("the type of ", step), ToString(expected.type),
       ToString(actual.type));
}

// For an op that works element by element, these are the cause.
std::string InputsAt(const Example& example, const Shape& shape,
                     int64_t index) {
  std::string text;
  for (const Array& input : example.inputs) {
    if (input.type.shape != shape) return "";
    text += Cat(text.empty() ? "; at that index the inputs hold " : ", ",
                ValueAt(input, index));
  }
  return text;
}

// A variate within rounding of 2 may be kept by one device and drawn again by
// another, which shifts the rest of its group.
bool OnTheEdgeOfTruncation(const Array& array, int64_t index,
                           const Tolerance& tolerance) {
  return std::fabs(std::fabs(array.Get(index)) - 2) <=
         BoundAt(tolerance, index, 2);
}

}  // namespace

void ExpectOutputs(Oracle& oracle, const Example& example,
                   const std::vector<Array>& actual, const Leeway& leeway,
                   std::string_view step) {
  constexpr int64_t kGroup = 4;
  const std::vector<Array> expected = oracle.Run(example);
  int shifts_left =
      example.signature.op.name == "StatelessTruncatedNormal" ? 3 : 0;
  for (size_t output = 0; output < expected.size(); ++output) {
    const Array& got = actual[output];
    const Array& wanted = expected[output];
    const std::string name = Cat("output ", output, " of ", step);
    ExpectType(got, wanted, name);
    if (got.bytes == wanted.bytes) continue;
    const Tolerance tolerance =
        ToleranceOf(oracle, example, output, wanted, leeway);
    for (int64_t i = 0, count = wanted.count(); i < count; ++i) {
      if (Agree(got, wanted, i, tolerance)) continue;
      if (shifts_left-- > 0 && (OnTheEdgeOfTruncation(got, i, tolerance) ||
                                OnTheEdgeOfTruncation(wanted, i, tolerance))) {
        i += kGroup - 1 - i % kGroup;
        continue;
      }
      FailAt(got, wanted, i, tolerance,
             name + InputsAt(example, wanted.type.shape, i));
    }
  }
}

void ExpectWithin(const Array& actual, const Array& expected,
                  const Tolerance& tolerance, std::string_view step) {
  ExpectType(actual, expected, step);
  for (int64_t i = 0, count = expected.count(); i < count; ++i) {
    if (!Agree(actual, expected, i, tolerance)) {
      FailAt(actual, expected, i, tolerance, step);
    }
  }
}

void ExpectGradient(const Signature& signature, const Array& actual,
                    const Array& expected, const Leeway& leeway,
                    std::string_view step) {
  ExpectWithin(actual, expected,
               ToleranceOfGradient(signature, expected, leeway), step);
}

}  // namespace mortise::conformance
