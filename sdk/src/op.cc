#include "mortise/sdk/op.h"

#include "absl/strings/str_join.h"
#include "internal/conversions.h"
#include "mortise/sdk/abi.h"

namespace mortise {

int64_t ElementCount(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t dimension : shape) count *= dimension;
  return count;
}

absl::StatusOr<uint64_t> ByteSize(const TensorType& type) {
  const auto refuse = [&](const auto&... cause) {
    return Error(MORTISE_INVALID_ARGUMENT, ToString(type), cause...);
  };
  if (type.dtype.bits == 0 || type.dtype.bits % 8 != 0 ||
      type.dtype.lanes == 0) {
    return refuse(" has elements that are not whole bytes");
  }
  if (type.shape.size() > MORTISE_MAX_RANK) {
    return refuse(" has more than ", MORTISE_MAX_RANK, " dimensions");
  }
  // Zeros are left out of the product, so that strides cannot overflow either.
  int64_t size = int64_t{type.dtype.bits} / 8 * type.dtype.lanes;
  bool empty = false;
  for (const int64_t dimension : type.shape) {
    if (dimension < 0) return refuse(" has a negative dimension");
    empty |= dimension == 0;
    if (dimension > 0 && __builtin_mul_overflow(size, dimension, &size)) {
      return refuse(" is too large");
    }
  }
  return empty ? 0 : static_cast<uint64_t>(size);
}

std::string ToString(DType dtype) {
  if (dtype == kBool) return "bool";
  constexpr const char* kNames[] = {"int",    "uint",  "float", nullptr,
                                    "bfloat", nullptr, "bool"};
  const char* name =
      dtype.code < std::size(kNames) ? kNames[dtype.code] : nullptr;
  std::string text = name ? Cat(name, int{dtype.bits})
                          : Cat("type", int{dtype.code}, "_", int{dtype.bits});
  return dtype.lanes == 1 ? text : Cat(text, "x", dtype.lanes);
}

std::string ToString(const TensorType& type) {
  return Cat(ToString(type.dtype), "[", absl::StrJoin(type.shape, ","), "]");
}

std::string ToString(const Op& op) {
  std::string text = Printable(op.name);
  for (const Attribute& attribute : op.attributes) {
    text += Cat(&attribute == op.attributes.data() ? "(" : ", ",
                Printable(attribute.name), "=");
    std::visit(
        [&]<typename T>(const T& value) {
          if constexpr (std::is_same_v<T, Integers>) {
            text += Cat("[", absl::StrJoin(value, ","), "]");
          } else if constexpr (std::is_same_v<T, std::string>) {
            text += Quote(value);
          } else {
            text += Cat(value);
          }
        },
        attribute.value);
  }
  return op.attributes.empty() ? text : text + ")";
}

mortise_tensor_type ToC(const TensorType& type) {
  return {type.dtype, static_cast<uint32_t>(type.shape.size()),
          type.shape.data()};
}

TensorType FromC(const mortise_tensor_type& type) {
  return {type.dtype, Shape(type.shape, type.shape + type.rank)};
}

absl::StatusOr<Op> FromC(const mortise_op* op) {
  const mortise_op given = ReadStruct(op);
  Op result{std::string(View(given.name))};
  for (uint64_t i = 0; i < given.attribute_count; ++i) {
    const mortise_attribute from = ReadStruct(given.attributes, i);
    Attribute& to = result.attributes.emplace_back();
    to.name = View(from.name);
    switch (from.kind) {
      case MORTISE_ATTRIBUTE_INTEGER:
        to.value = from.integer;
        break;
      case MORTISE_ATTRIBUTE_INTEGERS:
        to.value = std::vector<int64_t>(from.integers,
                                        from.integers + from.integer_count);
        break;
      case MORTISE_ATTRIBUTE_REAL:
        to.value = from.real;
        break;
      case MORTISE_ATTRIBUTE_TEXT:
        to.value = std::string(View(from.text));
        break;
      default:
        return Error(MORTISE_UNIMPLEMENTED, "attribute ", Quote(to.name),
                     " is of unknown kind ", from.kind);
    }
  }
  return result;
}

OpInC::OpInC(const Op& op) {
  for (const Attribute& from : op.attributes) {
    auto to = NewStruct<mortise_attribute>();
    to.name = ToC(from.name);
    if (const auto* integer = std::get_if<int64_t>(&from.value)) {
      to.kind = MORTISE_ATTRIBUTE_INTEGER;
      to.integer = *integer;
    } else if (const auto* real = std::get_if<double>(&from.value)) {
      to.kind = MORTISE_ATTRIBUTE_REAL;
      to.real = *real;
    } else if (const auto* text = std::get_if<std::string>(&from.value)) {
      to.kind = MORTISE_ATTRIBUTE_TEXT;
      to.text = ToC(*text);
    } else {
      const auto& integers = std::get<std::vector<int64_t>>(from.value);
      to.kind = MORTISE_ATTRIBUTE_INTEGERS;
      to.integers = integers.data();
      to.integer_count = integers.size();
    }
    attributes_.push_back(to);
  }
  op_ = {sizeof op_, ToC(op.name), attributes_.data(), attributes_.size()};
}

}  // namespace mortise
