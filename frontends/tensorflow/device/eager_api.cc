#include "device/eager_api.h"

#include <utility>

#include "base/mutex.h"
#include "symbols.h"

namespace mortise::tensorflow::eager {
namespace {

constexpr std::pair<DataType, DType> kTypes[] = {
    {1, kFloat32}, {2, kFloat64}, {3, kInt32}, {4, kUInt8},     {5, kInt16},
    {6, kInt8},    {9, kInt64},   {10, kBool}, {14, kBFloat16}, {19, kFloat16}};

Functions functions;

}  // namespace

std::optional<DType> DTypeOf(DataType type) {
  for (const auto& [theirs, ours] : kTypes) {
    if (theirs == type) return ours;
  }
  return std::nullopt;
}

DataType DataTypeOf(DType dtype) {
  for (const auto& [theirs, ours] : kTypes) {
    if (ours == dtype) return theirs;
  }
  return 0;
}

absl::Status Connect() {
  static Mutex mutex;  // Guards `connected`, and the binding of `functions`.
  static bool connected = false;
  const MutexLock lock(mutex);
  if (connected) return absl::OkStatus();
#define MORTISE_BIND(name, ...) \
  MORTISE_RETURN_IF_ERROR(Bind(#name, functions.name));
  MORTISE_EAGER_FUNCTIONS(MORTISE_BIND)
#undef MORTISE_BIND
  connected = true;
  return absl::OkStatus();
}

const Functions& Api() { return functions; }

absl::Status Outcome::status() const {
  const int code = Api().TF_GetCode(get());
  return code == 0 ? absl::OkStatus() : Error(code, Api().TF_Message(get()));
}

Owned<TensorHandle> Share(TensorHandle* handle) {
  // It fails only for null.
  return Owned<TensorHandle>(
      Api().TFE_TensorHandleCopySharingTensor(handle, Outcome().get()));
}

absl::StatusOr<Owned<HostTensor>> Allocate(DataType type, const Shape& shape,
                                           size_t size) {
  Owned<HostTensor> tensor(Api().TF_AllocateTensor(
      type, shape.data(), static_cast<int>(shape.size()), size));
  if (!tensor || (size > 0 && !Api().TF_TensorData(tensor.get()))) {
    return Error(MORTISE_RESOURCE_EXHAUSTED, "TensorFlow has no memory for ",
                 size, " bytes");
  }
  return tensor;
}

absl::StatusOr<Owned<TensorHandle>> HandleOf(const Owned<HostTensor>& tensor) {
  const Outcome outcome;
  Owned<TensorHandle> handle(
      Api().TFE_NewTensorHandle(tensor.get(), outcome.get()));
  MORTISE_RETURN_IF_ERROR(outcome.status());
  return handle;
}

absl::StatusOr<Owned<HostTensor>> Resolve(TensorHandle* handle) {
  const Outcome outcome;
  Owned<HostTensor> tensor(
      Api().TFE_TensorHandleResolve(handle, outcome.get()));
  MORTISE_RETURN_IF_ERROR(outcome.status());
  return tensor;
}

absl::StatusOr<Owned<Operation>> NewHostOperation(Session* session,
                                                  const char* name) {
  const Outcome outcome;
  Owned<Operation> operation(Api().TFE_NewOp(session, name, outcome.get()));
  MORTISE_RETURN_IF_ERROR(outcome.status());
  Api().TFE_OpSetDevice(operation.get(), kHostDevice, outcome.get());
  MORTISE_RETURN_IF_ERROR(outcome.status());
  return operation;
}

absl::StatusOr<std::vector<Owned<TensorHandle>>> Execute(
    Operation* operation, std::span<const Owned<TensorHandle>> inputs,
    int most_outputs) {
  const Outcome outcome;
  for (const Owned<TensorHandle>& input : inputs) {
    Api().TFE_OpAddInput(operation, input.get(), outcome.get());
    MORTISE_RETURN_IF_ERROR(outcome.status());
  }
  std::vector<TensorHandle*> outputs(most_outputs);
  int count = most_outputs;
  Api().TFE_Execute(operation, outputs.data(), &count, outcome.get());
  MORTISE_RETURN_IF_ERROR(outcome.status());
  return std::vector<Owned<TensorHandle>>(outputs.begin(),
                                          outputs.begin() + count);
}

}  // namespace mortise::tensorflow::eager
