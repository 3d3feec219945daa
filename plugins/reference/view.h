// Reading and writing tensors one element at a time.

#ifndef MORTISE_PLUGINS_REFERENCE_VIEW_H_
#define MORTISE_PLUGINS_REFERENCE_VIEW_H_

#include <cstdint>
#include <type_traits>
#include <vector>

#include "mortise/sdk/op.h"

namespace mortise::reference {

// One number for each axis.
struct Index {
  Index() = default;
  explicit Index(const Shape& shape);

  int rank = 0;
  int64_t at[MORTISE_MAX_RANK] = {};
};

// The product of the dimensions from `begin` up to `end`, or to the last.
int64_t Product(const Shape& shape, int64_t begin, int64_t end = INT64_MAX);

// Visits each position of a shape, in row-major order:
//
//   for (Cursor cursor(shape); cursor.valid(); cursor.Next())
class Cursor {
 public:
  explicit Cursor(const Shape& shape);

  bool valid() const { return flat_ < count_; }
  void Next();

  // How many positions came before.
  int64_t flat() const { return flat_; }
  const Index& index() const { return index_; }
  int64_t operator[](int64_t axis) const { return index_.at[axis]; }

 private:
  Index sizes_;
  Index index_;
  int64_t count_;
  int64_t flat_ = 0;
};

// A tensor in the device's memory. Elements are numbered in row-major order.
class View {
 public:
  View(const TensorType& type, char* data);

  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int rank() const { return sizes_.rank; }
  int64_t size(int64_t axis) const { return sizes_.at[axis]; }
  int64_t count() const { return count_; }
  bool is_float() const { return is_float_; }

  // The number of the element at `index`, broadcast as in NumPy: the index may
  // have more axes in front, and any value on an axis of size 1.
  int64_t Flat(const Index& index) const;

  double Real(int64_t i) const;      // Exact for every float.
  int64_t Integer(int64_t i) const;  // For integers and bool.
  template <typename Number>
  Number Get(int64_t i) const {
    if constexpr (std::is_integral_v<Number>) {
      return Integer(i);
    } else {
      return Real(i);
    }
  }

  // All the elements, for a kernel that reads each many times.
  template <typename Number = double>
  std::vector<Number> All() const {
    std::vector<Number> elements(count_);
    for (int64_t i = 0; i < count_; ++i) elements[i] = Get<Number>(i);
    return elements;
  }

  // These convert as the op Cast does.
  void Set(int64_t i, double value) const;
  void Set(int64_t i, int64_t value) const;

  // Copies the bits of element `j` of a tensor of the same dtype.
  void Copy(int64_t i, const View& from, int64_t j) const;

 private:
  TensorType type_;
  Index sizes_;
  int64_t count_;
  bool is_float_;
  int width_;  // Of an element, in bytes.
  char* data_;
};

}  // namespace mortise::reference

#endif  // MORTISE_PLUGINS_REFERENCE_VIEW_H_
