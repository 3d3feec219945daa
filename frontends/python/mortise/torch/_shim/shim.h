// The part of the PyTorch device that only C++ can supply. __init__.py compiles
// these files as one unit for the installed PyTorch, and calls the functions
// that are marked MORTISE_TORCH_API through ctypes. Those must not throw.
//
// Nothing here includes Python.h or ATen.h, which keeps the build short. What
// is handed to PyTorch is never destroyed, since tensors may outlive any
// static.

#ifndef MORTISE_FRONTENDS_PYTHON_TORCH_SHIM_H_
#define MORTISE_FRONTENDS_PYTHON_TORCH_SHIM_H_

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "mortise/runtime.h"

#define MORTISE_TORCH_API extern "C" __attribute__((visibility("default")))

namespace mortise::torch_shim {

inline constexpr c10::DeviceType kType = c10::DeviceType::PrivateUse1;
inline constexpr int kMostDevices = 127;  // A DeviceIndex has eight bits.

// Set once, before the first device is added.
inline const mortise_runtime* runtime = nullptr;

// DEVICES (device.cc)

struct Place {
  mortise_place* pointer;
  int64_t timeout_ns;  // 0 is none.
};

// Gives the current device for an index of -1. Throws for an unregistered one.
c10::DeviceIndex Resolve(c10::DeviceIndex index);
c10::DeviceIndex CurrentDevice();
const Place& PlaceAt(c10::DeviceIndex index);

// One call into libmortise.
class Call {
 public:
  explicit Call(const Place& place);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  mortise_call* get() { return &call_; }

  // Throws the call's failure, if any, as the error that PyTorch's users
  // expect.
  void Check(mortise_code code) const;

 private:
  mortise_call call_;
  std::string message_;
};

// STORAGES (storage.cc)
//
// A storage's data pointer is made up, and nothing lies behind it. Its context
// is a slot that holds the storage's content as one Mortise tensor, of any
// dtype and shape. A write replaces that tensor.

// A reference to a Mortise tensor, or to none.
class Content {
 public:
  Content() = default;
  static Content Adopt(mortise_tensor* tensor) { return Content(tensor); }
  static Content Share(mortise_tensor* tensor) {
    if (tensor) runtime->retain_tensor(tensor);
    return Content(tensor);
  }
  Content(Content&& other) noexcept : tensor_(other.Release()) {}
  Content& operator=(Content other) noexcept {
    std::swap(tensor_, other.tensor_);
    return *this;
  }
  ~Content() {
    if (tensor_) runtime->release_tensor(tensor_);
  }

  mortise_tensor* get() const { return tensor_; }
  mortise_tensor* Release() { return std::exchange(tensor_, nullptr); }

 private:
  explicit Content(mortise_tensor* tensor) : tensor_(tensor) {}

  mortise_tensor* tensor_ = nullptr;
};

struct Slot;

// Gives null if the storage is not all of one that our allocator made.
Slot* SlotOf(const c10::TensorImpl& tensor);

// Gives none if the storage has never been written.
Content Load(const Slot& slot);

// Whether Python must be the one to write to the slot, so that it can tell
// those who hold the content to let go of it.
bool IsWatched(const Slot& slot);

struct Write {
  Slot* slot;
  mortise_tensor* expected;
  mortise_tensor* content;
};

// Makes all the writes, or none if any slot no longer holds what is expected.
// The caller then starts its op again, so that threads which write to different
// parts of one storage lose nothing.
bool Commit(std::span<const Write> writes);

// Keeps the content as it is. _storage.py pads or cuts it when it is next read.
void ResizeStorage(const c10::Storage& storage, size_t size);

at::Tensor NewTensor(c10::DeviceIndex index, c10::ScalarType dtype,
                     c10::IntArrayRef sizes, c10::IntArrayRef strides);

// PLANS (plans.cc)

// An op's results, flat: a list is its length, and then its items.
using Results = c10::SmallVector<c10::IValue, 4>;

// Everything about an op's arguments on which its lowering may depend. A plan
// is the Mortise ops that the lowering ran for one signature.
class Signature {
 public:
  Signature(const c10::OperatorHandle& op,
            c10::ArrayRef<c10::IValue> arguments);

  // Runs the plan. Gives false, having changed nothing, if there is none or if
  // Python must have a look.
  bool Replay(Results& results) const;

  // For each argument that is on a device; 0 if its storage was never written.
  std::vector<int64_t> ContentAddresses() const;

  // Takes over what mortise_torch_new_plan gave.
  void Learn(int64_t plan) const;

 private:
  void Add(const c10::IValue& argument);
  void AddTensor(const at::Tensor& tensor);
  void AddAll(c10::IntArrayRef numbers);
  void AddBytes(const void* data, size_t size);

  c10::SmallVector<int64_t, 128> key_;
  // The arguments that are on a device, and what their storages held.
  c10::SmallVector<at::Tensor, 6> tensors_;
  c10::SmallVector<Content, 6> contents_;
  bool can_have_plan_ = true;
};

}  // namespace mortise::torch_shim

#endif  // MORTISE_FRONTENDS_PYTHON_TORCH_SHIM_H_
