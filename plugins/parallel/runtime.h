// The host's runtime, with owned tensors and with exceptions for its failures.
// None passes the plugin's table.

#ifndef MORTISE_PLUGINS_PARALLEL_RUNTIME_H_
#define MORTISE_PLUGINS_PARALLEL_RUNTIME_H_

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mortise/runtime.h"

namespace mortise::parallel {

struct TensorReleaser {
  void (*release)(mortise_tensor*) = nullptr;
  void operator()(mortise_tensor* tensor) const { release(tensor); }
};
using Tensor = std::unique_ptr<mortise_tensor, TensorReleaser>;
using Tensors = std::vector<Tensor>;
using Inputs = std::span<mortise_tensor* const>;

// All that a mortise_call can be told.
struct Failure {
  mortise_code code = MORTISE_OK;
  std::string message{};
  int32_t reason = MORTISE_REASON_NONE;
  std::vector<std::pair<std::string, std::string>> details{};
  std::optional<int64_t> retry_after_ns{};
  std::optional<size_t> component{};  // The one at fault, if one is.

  mortise_code Report(mortise_call* call) const;
};

[[noreturn]] void Refuse(std::string message);

inline std::string_view View(mortise_string text) {
  return {text.data, text.size};
}
inline std::span<const int64_t> ShapeOf(const mortise_tensor_type& type) {
  return {type.shape, type.rank};
}
// For the type of a tensor on hardware.
uint64_t ByteSize(const mortise_tensor_type& type);
std::string ToString(mortise_dtype dtype);
std::string ToString(const mortise_tensor_type& type);  // "float32[2,3]"

mortise_attribute AttributeOf(const mortise_op& op, size_t index);

// An op with at most one attribute. It refers to the strings given to it.
class SimpleOp {
 public:
  explicit SimpleOp(const char* name);
  SimpleOp(const char* name, const char* attribute, int64_t integer);
  SimpleOp(const char* name, const char* attribute, const char* text);
  SimpleOp(const SimpleOp&) = delete;
  SimpleOp& operator=(const SimpleOp&) = delete;

  const mortise_op& operator*() const { return op_; }

 private:
  mortise_attribute attribute_{};
  mortise_op op_;
};

// One thread's calls into the runtime on behalf of a caller. They have the
// caller's deadline and cancellation, and also end when `stop` becomes true.
class Runtime {
 public:
  Runtime(const mortise_runtime& table, const mortise_call& caller,
          const std::atomic<bool>* stop = nullptr);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  // For another thread.
  Runtime Branch(const std::atomic<bool>& stop) const {
    return {table_, caller_, &stop};
  }
  bool CallerHasGivenUp() const { return caller_.check(&caller_); }

  mortise_tensor_info Describe(mortise_tensor* tensor) const;
  mortise_place_info Describe(mortise_place* place) const;
  Tensor Retain(mortise_tensor* tensor) const;

  Tensor Create(mortise_place* place, const mortise_tensor_type& type,
                const void* data);
  void Read(mortise_tensor* tensor, void* data);
  Tensor Copy(mortise_tensor* tensor, mortise_place* place);
  void Synchronize(mortise_place* place);

  // `scratch` has room for a handle for each output.
  void Execute(mortise_place* place, const mortise_op& op, Inputs inputs,
               std::span<mortise_tensor*> scratch, std::span<Tensor> outputs);
  Tensor Run(mortise_place* place, const mortise_op& op, Inputs inputs);
  Tensor Run(mortise_place* place, const mortise_op& op,
             mortise_tensor* input) {
    return Run(place, op, {&input, 1});
  }

  // The payload is the parts.
  Tensor Wrap(mortise_place* place, const mortise_tensor_type& type,
              Tensors parts);

 private:
  Tensor Own(mortise_tensor* tensor) const {
    return {tensor, {table_.release_tensor}};
  }
  void Check(mortise_code code);

  const mortise_runtime& table_;
  const mortise_call& caller_;
  const std::atomic<bool>* stop_;
  mortise_call call_;
  Failure failure_;  // What `call_` has been told.
};

}  // namespace mortise::parallel

#endif  // MORTISE_PLUGINS_PARALLEL_RUNTIME_H_
