// Crossing the C boundary in either direction. Export and Import are built on
// this, and so is a vendor's own interface.

#ifndef MORTISE_SDK_ABI_H_
#define MORTISE_SDK_ABI_H_

#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "mortise/core.h"
#include "mortise/sdk/context.h"
#include "mortise/sdk/status.h"

namespace mortise {

inline std::string_view View(mortise_string text) {
  return {text.data, text.size};
}
inline mortise_string ToC(std::string_view text) {
  return {text.data(), text.size()};
}

// A zeroed growable struct with its size set.
template <typename Struct>
Struct NewStruct() {
  Struct value{};
  value.struct_size = sizeof(Struct);
  return value;
}

// A copy of one growable struct of an array, as this build knows it. NULL reads
// as all zero.
template <typename Struct>
Struct ReadStruct(const Struct* array, uint64_t index = 0) {
  if (array && array->struct_size == sizeof(Struct)) return array[index];
  Struct value{};
  if (array) mortise_read_struct(&value, sizeof value, array, index);
  value.struct_size = sizeof(Struct);
  return value;
}

// The answer to a question for an interface by id. No table means no.
struct Interface {
  const void* table = nullptr;
  void* self = nullptr;
};

// Owns a C handle. A null release function means that nothing needs releasing.
template <typename T>
struct Releaser {
  void (*release)(T*) = nullptr;
  void operator()(T* handle) const {
    if (release) release(handle);
  }
};
template <typename T>
using Handle = std::unique_ptr<T, Releaser<T>>;

// Calls a C function and gives its result as a status.
//   Invoke(context, [&](mortise_call* call) { return table->f(call, ...); })
absl::Status Invoke(const Context& context,
                    absl::FunctionRef<mortise_code(mortise_call*)> function);

// Implements a C function. An exception becomes INTERNAL, or RESOURCE_EXHAUSTED
// if it is std::bad_alloc.
//   return Serve(call, [&](const Context& context) { return F(context); });
mortise_code Serve(
    mortise_call* call,
    absl::FunctionRef<absl::Status(const Context&)> function) noexcept;

namespace internal {

// What an operation gives if a plugin has not overridden it.
inline absl::Status Unsupported(std::string_view what) {
  return Error(MORTISE_UNIMPLEMENTED, "the plugin does not support ", what);
}

}  // namespace internal
}  // namespace mortise

#endif  // MORTISE_SDK_ABI_H_
