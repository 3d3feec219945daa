// The part of TensorFlow's eager C API that a custom device needs, declared
// here so that the library builds without TensorFlow.

#ifndef MORTISE_FRONTENDS_TENSORFLOW_DEVICE_EAGER_API_H_
#define MORTISE_FRONTENDS_TENSORFLOW_DEVICE_EAGER_API_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "mortise/sdk/op.h"

namespace mortise::tensorflow::eager {

// TensorFlow's own: TF_Status, TF_Tensor, TFE_Context, TFE_Op, TFE_OpAttrs and
// TFE_TensorHandle.
struct Status;
struct HostTensor;
struct Session;
struct Operation;
struct OperationAttributes;
struct TensorHandle;

// TF_DataType.
using DataType = int;
inline constexpr DataType kResource = 20;
inline constexpr DataType kVariant = 21;
inline constexpr DataType kUInt64 = 23;

// Nothing for a type that Mortise's ops do not take.
std::optional<DType> DTypeOf(DataType type);
DataType DataTypeOf(DType dtype);

inline constexpr char kHostDevice[] =
    "/job:localhost/replica:0/task:0/device:CPU:0";

// TF_Buffer.
struct Bytes {
  const char* data;
  size_t length;
  void (*deallocator)(void* data, size_t length);
};

inline constexpr int kCustomDeviceVersion = 4;

// TFE_CustomDevice. `self` is what was registered beside it.
struct DeviceMethods {
  int version;
  TensorHandle* (*copy_in)(Session*, TensorHandle*, Status*, void* self);
  TensorHandle* (*copy_out)(Session*, TensorHandle*, const char* target,
                            Status*, void* self);
  void (*execute)(const Operation*, int* output_count, TensorHandle** outputs,
                  Status*, void* self);
  void (*destroy)(void* self);
  TensorHandle* (*pack)(Session*, TensorHandle**, int count, Status*,
                        void* self);
  bool (*shall_pin)(const Operation*, Status*);
};

// TFE_CustomDeviceTensorHandleMethods.
struct HandleMethods {
  int version;
  int (*rank)(void* data, Status*);
  int64_t (*dimension)(void* data, int index, Status*);
  void (*destroy)(void* data);
  Bytes* (*summarize)(void* data, Status*);
};

// clang-format off
#define MORTISE_EAGER_FUNCTIONS(F)                                             \
  F(TF_NewStatus, Status*())                                                   \
  F(TF_DeleteStatus, void(Status*))                                            \
  F(TF_GetCode, int(const Status*))                                            \
  F(TF_Message, const char*(const Status*))                                    \
  F(TF_SetStatus, void(Status*, int, const char*))                             \
  F(TF_NewBuffer, Bytes*())                                                    \
  F(TF_DeleteBuffer, void(Bytes*))                                             \
  F(TF_AllocateTensor, HostTensor*(DataType, const int64_t*, int, size_t))     \
  F(TF_DeleteTensor, void(HostTensor*))                                        \
  F(TF_TensorData, void*(const HostTensor*))                                   \
  F(TF_TensorByteSize, size_t(const HostTensor*))                              \
  F(TFE_ContextHasFunction, unsigned char(Session*, const char*))              \
  F(TFE_NewTensorHandle, TensorHandle*(const HostTensor*, Status*))            \
  F(TFE_NewCustomDeviceTensorHandle,                                           \
    TensorHandle*(Session*, const char*, DataType, void*, HandleMethods,       \
                  Status*))                                                    \
  F(TFE_DeleteTensorHandle, void(TensorHandle*))                               \
  F(TFE_TensorHandleCopySharingTensor, TensorHandle*(TensorHandle*, Status*))  \
  F(TFE_TensorHandleCopyToDevice,                                              \
    TensorHandle*(TensorHandle*, Session*, const char*, Status*))              \
  F(TFE_TensorHandleDataType, DataType(TensorHandle*))                         \
  F(TFE_TensorHandleDeviceName, const char*(TensorHandle*, Status*))           \
  F(TFE_TensorHandleDevicePointer, void*(TensorHandle*, Status*))              \
  F(TFE_TensorHandleDim, int64_t(TensorHandle*, int, Status*))                 \
  F(TFE_TensorHandleNumDims, int(TensorHandle*, Status*))                      \
  F(TFE_TensorHandleResolve, HostTensor*(TensorHandle*, Status*))              \
  F(TFE_NewOp, Operation*(Session*, const char*, Status*))                     \
  F(TFE_DeleteOp, void(Operation*))                                            \
  F(TFE_OpAddAttrs, void(Operation*, const OperationAttributes*))              \
  F(TFE_OpAddInput, void(Operation*, TensorHandle*, Status*))                  \
  F(TFE_OpAttrsSerialize, void(const OperationAttributes*, Bytes*, Status*))   \
  F(TFE_OpGetAttrs, const OperationAttributes*(const Operation*))              \
  F(TFE_OpGetContext, Session*(const Operation*, Status*))                     \
  F(TFE_OpGetDevice, const char*(const Operation*, Status*))                   \
  F(TFE_OpGetFlatInput, TensorHandle*(const Operation*, int, Status*))         \
  F(TFE_OpGetFlatInputCount, int(const Operation*, Status*))                   \
  F(TFE_OpGetName, const char*(const Operation*, Status*))                     \
  F(TFE_OpSetAttrType, void(Operation*, const char*, DataType))                \
  F(TFE_OpSetDevice, void(Operation*, const char*, Status*))                   \
  F(TFE_Execute, void(Operation*, TensorHandle**, int*, Status*))
// clang-format on

struct Functions {
#define MORTISE_DECLARE(name, ...) std::add_pointer_t<__VA_ARGS__> name;
  MORTISE_EAGER_FUNCTIONS(MORTISE_DECLARE)
#undef MORTISE_DECLARE
};

// Finds the functions in this process. It must have succeeded before anything
// below is used.
absl::Status Connect();
const Functions& Api();

struct Deleter {
  void operator()(Status* status) const { Api().TF_DeleteStatus(status); }
  void operator()(Bytes* bytes) const { Api().TF_DeleteBuffer(bytes); }
  void operator()(HostTensor* tensor) const { Api().TF_DeleteTensor(tensor); }
  void operator()(Operation* operation) const { Api().TFE_DeleteOp(operation); }
  void operator()(TensorHandle* handle) const {
    Api().TFE_DeleteTensorHandle(handle);
  }
};
template <typename T>
using Owned = std::unique_ptr<T, Deleter>;

// A status for TensorFlow to fill in. The two libraries have the same codes.
class Outcome {
 public:
  Status* get() const { return status_.get(); }
  absl::Status status() const;

 private:
  Owned<Status> status_{Api().TF_NewStatus()};
};

// Another reference to the handle.
Owned<TensorHandle> Share(TensorHandle* handle);

// A tensor in TensorFlow's own memory, whose elements take `size` bytes.
absl::StatusOr<Owned<HostTensor>> Allocate(DataType type, const Shape& shape,
                                           size_t size);
absl::StatusOr<Owned<TensorHandle>> HandleOf(const Owned<HostTensor>& tensor);
absl::StatusOr<Owned<HostTensor>> Resolve(TensorHandle* handle);

template <typename T>
std::span<T> ElementsOf(const Owned<HostTensor>& tensor) {
  return {static_cast<T*>(Api().TF_TensorData(tensor.get())),
          Api().TF_TensorByteSize(tensor.get()) / sizeof(T)};
}

// An op for TensorFlow's own CPU.
absl::StatusOr<Owned<Operation>> NewHostOperation(Session* session,
                                                  const char* name);
absl::StatusOr<std::vector<Owned<TensorHandle>>> Execute(
    Operation* operation, std::span<const Owned<TensorHandle>> inputs,
    int most_outputs);

}  // namespace mortise::tensorflow::eager

#endif  // MORTISE_FRONTENDS_TENSORFLOW_DEVICE_EAGER_API_H_
