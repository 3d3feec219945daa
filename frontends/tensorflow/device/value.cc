#include "device/value.h"

#include <algorithm>

namespace mortise::tensorflow {
namespace {

using eager::Api;
using eager::ElementsOf;
using eager::HandleOf;
using eager::HostTensor;
using eager::Outcome;
using eager::Owned;
using eager::Resolve;
using eager::TensorHandle;

constexpr int64_t kMostSmallElements = 64;

absl::StatusOr<Owned<HostTensor>> Allocate(const TensorType& type) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(type));
  return eager::Allocate(eager::DataTypeOf(type.dtype), type.shape, size);
}

}  // namespace

absl::StatusOr<SharedValue> Value::Of(Bridge& bridge, TensorHandle* handle,
                                      Role role) {
  const auto dtype = eager::DTypeOf(Api().TFE_TensorHandleDataType(handle));
  if (!dtype) return SharedValue();
  const Outcome outcome;
  const int rank = Api().TFE_TensorHandleNumDims(handle, outcome.get());
  MORTISE_RETURN_IF_ERROR(outcome.status());
  TensorType type{*dtype};
  for (int i = 0; i < rank; ++i) {
    type.shape.push_back(Api().TFE_TensorHandleDim(handle, i, outcome.get()));
  }
  if (!ByteSize(type).ok()) return SharedValue();
  if (*dtype != kInt32 && *dtype != kInt64) role = Role::kData;
  return std::make_shared<Value>(bridge, std::move(type), role,
                                 eager::Share(handle));
}

absl::StatusOr<SharedValue> Value::OfSizes(Bridge& bridge, DType dtype,
                                           Shape shape, const Integers& sizes) {
  TensorType type{dtype, std::move(shape)};
  MORTISE_ASSIGN_OR_RETURN(const auto tensor, Allocate(type));
  if (dtype == kInt32) {
    std::copy(sizes.begin(), sizes.end(), ElementsOf<int32_t>(tensor).begin());
  } else {
    std::copy(sizes.begin(), sizes.end(), ElementsOf<int64_t>(tensor).begin());
  }
  MORTISE_ASSIGN_OR_RETURN(auto handle, HandleOf(tensor));
  return std::make_shared<Value>(bridge, std::move(type), Role::kSizes,
                                 std::move(handle));
}

Value::Value(Bridge& bridge, Tensor tensor)
    : bridge_(bridge), type_(tensor.type()), tensor_(std::move(tensor)) {}

Value::Value(Bridge& bridge, TensorType type, Role role,
             Owned<TensorHandle> handle)
    : bridge_(bridge),
      type_(std::move(type)),
      role_(role),
      handle_(std::move(handle)) {}

bool Value::is_small() const {
  return ElementCount(type_.shape) <= kMostSmallElements;
}

bool Value::is_in_tensorflow() const {
  const MutexLock lock(mutex_);
  return handle_ != nullptr;
}

absl::StatusOr<Tensor> Value::OnDevice() {
  const MutexLock lock(mutex_);
  if (tensor_.get()) return tensor_;
  MORTISE_ASSIGN_OR_RETURN(const auto source, Resolve(handle_.get()));
  const std::span<char> bytes = ElementsOf<char>(source);
  MORTISE_ASSIGN_OR_RETURN(tensor_,
                           bridge_.CopyIn(type_, {bytes.data(), bytes.size()}));
  if (!is_small()) handle_.reset();
  return tensor_;
}

absl::StatusOr<Owned<TensorHandle>> Value::InTensorFlow() {
  const MutexLock lock(mutex_);
  if (handle_) return eager::Share(handle_.get());
  MORTISE_ASSIGN_OR_RETURN(const auto copy, Allocate(type_));
  MORTISE_RETURN_IF_ERROR(bridge_.CopyOut(tensor_, ElementsOf<char>(copy)));
  MORTISE_ASSIGN_OR_RETURN(auto handle, HandleOf(copy));
  if (is_small()) handle_ = eager::Share(handle.get());
  return handle;
}

absl::StatusOr<Integers> Value::ReadIntegers() {
  MORTISE_ASSIGN_OR_RETURN(const auto handle, InTensorFlow());
  MORTISE_ASSIGN_OR_RETURN(const auto tensor, Resolve(handle.get()));
  const auto widen = [](auto items) {
    return Integers(items.begin(), items.end());
  };
  return type_.dtype == kInt32 ? widen(ElementsOf<int32_t>(tensor))
                               : widen(ElementsOf<int64_t>(tensor));
}

absl::StatusOr<std::optional<double>> Value::ReadScalar() {
  constexpr int64_t kMostExact = int64_t{1} << 53;
  MORTISE_ASSIGN_OR_RETURN(const auto handle, InTensorFlow());
  MORTISE_ASSIGN_OR_RETURN(const auto tensor, Resolve(handle.get()));
  std::optional<double> scalar;
  if (type_.dtype == kFloat32) scalar = ElementsOf<float>(tensor)[0];
  if (type_.dtype == kFloat64) scalar = ElementsOf<double>(tensor)[0];
  if (type_.dtype == kInt32) scalar = ElementsOf<int32_t>(tensor)[0];
  if (type_.dtype == kInt64) {
    const int64_t integer = ElementsOf<int64_t>(tensor)[0];
    if (integer >= -kMostExact && integer <= kMostExact) {
      scalar = static_cast<double>(integer);
    }
  }
  return scalar;
}

}  // namespace mortise::tensorflow
