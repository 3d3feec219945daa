// The types of mortise/op.h as values.

#ifndef MORTISE_SDK_OP_H_
#define MORTISE_SDK_OP_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "mortise/op.h"
#include "mortise/sdk/status.h"

inline constexpr bool operator==(mortise_dtype a, mortise_dtype b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

namespace mortise {

using DType = mortise_dtype;
inline constexpr DType kFloat32{MORTISE_DTYPE_FLOAT, 32, 1};
inline constexpr DType kFloat64{MORTISE_DTYPE_FLOAT, 64, 1};
inline constexpr DType kInt32{MORTISE_DTYPE_INT, 32, 1};
inline constexpr DType kInt64{MORTISE_DTYPE_INT, 64, 1};
inline constexpr DType kFloat16{MORTISE_DTYPE_FLOAT, 16, 1};
inline constexpr DType kBFloat16{MORTISE_DTYPE_BFLOAT, 16, 1};
inline constexpr DType kInt8{MORTISE_DTYPE_INT, 8, 1};
inline constexpr DType kInt16{MORTISE_DTYPE_INT, 16, 1};
inline constexpr DType kUInt8{MORTISE_DTYPE_UINT, 8, 1};
inline constexpr DType kBool{MORTISE_DTYPE_BOOL, 8, 1};

template <typename T>
requires std::is_arithmetic_v<T>
inline constexpr DType kDTypeOf{std::is_same_v<T, bool> ? MORTISE_DTYPE_BOOL
                                : std::is_floating_point_v<T>
                                    ? MORTISE_DTYPE_FLOAT
                                : std::is_signed_v<T> ? MORTISE_DTYPE_INT
                                                      : MORTISE_DTYPE_UINT,
                                sizeof(T) * 8, 1};

using Shape = absl::InlinedVector<int64_t, 4>;

struct TensorType {
  DType dtype{};
  Shape shape{};
  bool operator==(const TensorType&) const = default;
};

// For a shape that is known, and whose size has been checked.
int64_t ElementCount(const Shape& shape);

// INVALID_ARGUMENT for a dtype that is not whole bytes, too high a rank, a
// negative dimension or a size that overflows.
absl::StatusOr<uint64_t> ByteSize(const TensorType& type);

std::string ToString(DType dtype);             // "float32"
std::string ToString(const TensorType& type);  // "float32[2,3]"

using Integers = std::vector<int64_t>;

struct Attribute {
  std::string name;
  // In the order of MORTISE_ATTRIBUTE_.
  std::variant<int64_t, Integers, double, std::string> value;
  bool operator==(const Attribute&) const = default;
};

struct Op {
  std::string name;
  std::vector<Attribute> attributes{};
  bool operator==(const Op&) const = default;

  // Null if there is no attribute of that name and type.
  template <typename T>
  const T* Find(std::string_view attribute) const {
    for (const Attribute& candidate : attributes) {
      if (candidate.name == attribute) return std::get_if<T>(&candidate.value);
    }
    return nullptr;
  }
};

std::string ToString(const Op& op);  // "Sum(axes=[0], keep_dims=1)"

// Points into its argument.
mortise_tensor_type ToC(const TensorType& type);
TensorType FromC(const mortise_tensor_type& type);

// UNIMPLEMENTED for an attribute of a kind that this build does not know.
absl::StatusOr<Op> FromC(const mortise_op* op);

}  // namespace mortise

#endif  // MORTISE_SDK_OP_H_
