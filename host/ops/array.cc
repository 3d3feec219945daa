#include "ops/array.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace mortise {
namespace {

template <typename T>
T Load(const void* data, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(data) + index * sizeof(T),
              sizeof(T));
  return value;
}

template <typename T>
void Store(void* data, int64_t index, T value) {
  std::memcpy(static_cast<char*>(data) + index * sizeof(T), &value, sizeof(T));
}

template <typename T>
T Saturate(double value) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(Limits::min())) return Limits::min();
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<T>(value);
}

// Converts to and from float16 or bfloat16. Both have a sign, an exponent and a
// fraction, and differ in how many bits the fraction takes.
class ShortFloat {
 public:
  explicit ShortFloat(DType dtype)
      : fraction_(dtype == kFloat16 ? 10 : 7),
        least_exponent_(2 - (1 << (14 - fraction_))),
        infinity_(0x7FFF >> fraction_ << fraction_) {}

  double Decode(uint16_t bits) const {
    const int size = bits & 0x7FFF;
    // Subnormal numbers have the spacing of the least normal ones.
    const int binade = std::max((size >> fraction_) - 1, 0);
    const double value =
        size >= infinity_ ? (size == infinity_ ? HUGE_VAL : NAN)
                          : (size - (binade << fraction_)) *
                                TwoToThe(least_exponent_ + binade - fraction_);
    return bits & 0x8000 ? -value : value;
  }

  uint16_t Encode(float value) const {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return sign | infinity_ | 1 << (fraction_ - 1);
    if (std::isinf(value)) return sign | infinity_;
    const int exponent = value == 0
                             ? least_exponent_
                             : std::max(std::ilogb(value), least_exponent_);
    const auto steps = static_cast<int>(
        std::rint(double{std::fabs(value)} * TwoToThe(fraction_ - exponent)));
    return sign | std::min(((exponent - least_exponent_) << fraction_) + steps,
                           infinity_);
  }

 private:
  static double TwoToThe(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  }

  int fraction_;
  int least_exponent_;
  int infinity_;
};

}  // namespace

double LoadElement(DType dtype, const void* data, int64_t index) {
  if (dtype == kFloat32) return Load<float>(data, index);
  if (dtype == kFloat64) return Load<double>(data, index);
  if (dtype == kInt32) return Load<int32_t>(data, index);
  if (dtype == kInt64) return static_cast<double>(Load<int64_t>(data, index));
  if (dtype == kInt16) return Load<int16_t>(data, index);
  if (dtype == kInt8) return Load<int8_t>(data, index);
  if (dtype.bits == 8) return Load<uint8_t>(data, index);
  return ShortFloat(dtype).Decode(Load<uint16_t>(data, index));
}

void StoreElement(DType dtype, void* data, int64_t index, double value) {
  if (dtype == kFloat32) return Store(data, index, static_cast<float>(value));
  if (dtype == kFloat64) return Store(data, index, value);
  if (dtype == kInt32) return Store(data, index, Saturate<int32_t>(value));
  if (dtype == kInt64) return Store(data, index, Saturate<int64_t>(value));
  if (dtype == kInt16) return Store(data, index, Saturate<int16_t>(value));
  if (dtype == kInt8) return Store(data, index, Saturate<int8_t>(value));
  if (dtype == kUInt8) return Store(data, index, Saturate<uint8_t>(value));
  if (dtype == kBool) return Store<uint8_t>(data, index, value != 0);
  Store(data, index, ShortFloat(dtype).Encode(static_cast<float>(value)));
}

Array Array::Of(TensorType type) {
  std::string zeros(*ByteSize(type), '\0');
  return {std::move(type), std::move(zeros)};
}

absl::StatusOr<Array> Array::Read(const Context& context,
                                  const Tensor& tensor) {
  // A ragged tensor has no size. The read then gives its device's own refusal.
  Array array{tensor.type(), {}};
  array.bytes.resize(ByteSize(array.type).value_or(0));
  MORTISE_RETURN_IF_ERROR(tensor.ReadBytes(context, array.bytes));
  return array;
}

double Array::Get(int64_t index) const {
  return LoadElement(type.dtype, bytes.data(), index);
}

void Array::Set(int64_t index, double value) {
  StoreElement(type.dtype, bytes.data(), index, value);
}

}  // namespace mortise
