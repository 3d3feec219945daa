#include "view.h"

#include <algorithm>
#include <cstring>

#include "ops/array.h"
#include "ops/definitions.h"

namespace mortise::reference {

Index::Index(const Shape& shape) : rank(static_cast<int>(shape.size())) {
  std::copy(shape.begin(), shape.end(), at);
}

int64_t Product(const Shape& shape, int64_t begin, int64_t end) {
  int64_t product = 1;
  for (int64_t axis = begin; axis < end && axis < std::ssize(shape); ++axis) {
    product *= shape[axis];
  }
  return product;
}

Cursor::Cursor(const Shape& shape) : sizes_(shape), count_(Product(shape, 0)) {
  index_.rank = sizes_.rank;
}

void Cursor::Next() {
  ++flat_;
  for (int axis = index_.rank - 1; axis >= 0; --axis) {
    if (++index_.at[axis] < sizes_.at[axis]) return;
    index_.at[axis] = 0;
  }
}

View::View(const TensorType& type, char* data)
    : type_(type),
      sizes_(type.shape),
      count_(Product(type.shape, 0)),
      is_float_(IsFloat(type.dtype)),
      width_(type.dtype.bits / 8),
      data_(data) {}

int64_t View::Flat(const Index& index) const {
  const int64_t* own = index.at + (index.rank - sizes_.rank);
  int64_t flat = 0;
  for (int axis = 0; axis < sizes_.rank; ++axis) {
    if (sizes_.at[axis] != 1) flat = flat * sizes_.at[axis] + own[axis];
  }
  return flat;
}

double View::Real(int64_t i) const {
  return LoadElement(type_.dtype, data_, i);
}

int64_t View::Integer(int64_t i) const {
  if (width_ == 8) return reinterpret_cast<const int64_t*>(data_)[i];
  if (width_ == 4) return reinterpret_cast<const int32_t*>(data_)[i];
  if (width_ == 2) return reinterpret_cast<const int16_t*>(data_)[i];
  if (type_.dtype == kInt8) return reinterpret_cast<const int8_t*>(data_)[i];
  return reinterpret_cast<const uint8_t*>(data_)[i];
}

void View::Set(int64_t i, double value) const {
  StoreElement(type_.dtype, data_, i, value);
}

void View::Set(int64_t i, int64_t value) const {
  if (is_float_) {
    // By way of float64, an int64 would be rounded twice.
    Set(i, width_ == 8 ? static_cast<double>(value)
                       : double{static_cast<float>(value)});
  } else if (width_ == 8) {
    reinterpret_cast<int64_t*>(data_)[i] = value;
  } else if (width_ == 4) {
    reinterpret_cast<int32_t*>(data_)[i] = static_cast<int32_t>(value);
  } else if (width_ == 2) {
    reinterpret_cast<int16_t*>(data_)[i] = static_cast<int16_t>(value);
  } else {
    data_[i] = static_cast<char>(type_.dtype == kBool ? value != 0 : value);
  }
}

void View::Copy(int64_t i, const View& from, int64_t j) const {
  std::memcpy(data_ + i * width_, from.data_ + j * width_, width_);
}

}  // namespace mortise::reference
