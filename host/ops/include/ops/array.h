// A tensor in the host's memory, for code that needs to be plain and not fast.

#ifndef MORTISE_HOST_OPS_ARRAY_H_
#define MORTISE_HOST_OPS_ARRAY_H_

#include <cstdint>
#include <string>

#include "mortise/sdk/tensor.h"

namespace mortise {

// A tensor's type and bytes, whose elements are read and written as doubles.
struct Array {
  // Makes an array of zeros. ByteSize must accept the type.
  static Array Of(TensorType type);
  static absl::StatusOr<Array> Read(const Context& context,
                                    const Tensor& tensor);

  absl::StatusOr<Tensor> CreateOn(const Context& context,
                                  const Place& place) const {
    return place.CreateFromBytes(context, type, bytes);
  }

  int64_t count() const { return ElementCount(type.shape); }
  // An int64 beyond 2^53 is rounded.
  double Get(int64_t index) const;
  // Converts as Cast does from float64.
  void Set(int64_t index, double value);

  TensorType type;
  std::string bytes;
};

// These do what Array's Get and Set do, on the elements at `data`.
double LoadElement(DType dtype, const void* data, int64_t index);
void StoreElement(DType dtype, void* data, int64_t index, double value);

}  // namespace mortise

#endif  // MORTISE_HOST_OPS_ARRAY_H_
