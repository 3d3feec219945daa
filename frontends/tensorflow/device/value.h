#ifndef MORTISE_FRONTENDS_TENSORFLOW_DEVICE_VALUE_H_
#define MORTISE_FRONTENDS_TENSORFLOW_DEVICE_VALUE_H_

#include <memory>

#include "base/mutex.h"
#include "device/bridge.h"

namespace mortise::tensorflow {

class Value;
using SharedValue = std::shared_ptr<Value>;

// What a tensor on one of our devices holds. It starts where it was made, on
// the device or in TensorFlow's memory, and is copied when the other side first
// needs it. So a constant that serves as an axis never reaches the device, and
// nor does what passes between two ops that fall back. Thread-safe.
class Value {
 public:
  // Sizes are the results of Shape and its like, and what is computed from
  // them. They end up as attributes, so they are kept off the device.
  enum class Role { kData, kSizes };

  // Null if Mortise has no tensor of the handle's dtype or rank. The handle is
  // on a device of TensorFlow's own.
  static absl::StatusOr<SharedValue> Of(Bridge& bridge,
                                        eager::TensorHandle* handle,
                                        Role role = Role::kData);
  // `dtype` is int32 or int64, and holds them.
  static absl::StatusOr<SharedValue> OfSizes(Bridge& bridge, DType dtype,
                                             Shape shape,
                                             const Integers& sizes);

  Value(Bridge& bridge, Tensor tensor);
  Value(Bridge& bridge, TensorType type, Role role,
        eager::Owned<eager::TensorHandle> handle);

  Bridge& bridge() const { return bridge_; }
  const TensorType& type() const { return type_; }
  // Whether it is small enough to be kept on both sides.
  bool is_small() const;
  bool is_sizes() const { return role_ == Role::kSizes && is_small(); }
  bool is_in_tensorflow() const;

  absl::StatusOr<Tensor> OnDevice();
  absl::StatusOr<eager::Owned<eager::TensorHandle>> InTensorFlow();
  // The elements, of an int32 or int64 value.
  absl::StatusOr<Integers> ReadIntegers();
  // The only element, of a float32, float64, int32 or int64 value. Nothing if
  // it is of another dtype, or if a double might not hold it.
  absl::StatusOr<std::optional<double>> ReadScalar();

 private:
  Bridge& bridge_;
  const TensorType type_;
  const Role role_ = Role::kData;
  mutable Mutex mutex_;
  // At least one of these two is set.
  Tensor tensor_ ABSL_GUARDED_BY(mutex_);
  eager::Owned<eager::TensorHandle> handle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::tensorflow

#endif  // MORTISE_FRONTENDS_TENSORFLOW_DEVICE_VALUE_H_
