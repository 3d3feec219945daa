// Layers that treat all operations alike, on filesystems and devices both.

#ifndef MORTISE_HOST_LAYERS_INTERCEPT_H_
#define MORTISE_HOST_LAYERS_INTERCEPT_H_

#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>

#include "mortise/sdk/device.h"
#include "mortise/sdk/filesystem.h"
#include "operations/operation.h"

namespace mortise::host {

// One run of an operation.
struct Invocation {
  const Operation& operation;
  std::string_view subject{};  // A path, an op's name or a graph's size.
  // The bytes that it moves. For a read, this is set only once it has run.
  uint64_t bytes = 0;
  const Context* context = nullptr;  // Null for a call to a device.
};

// Code that runs round every operation, such as a tracer or a throttle. One
// interceptor serves an instance and all that it opens. Thread-safe.
class Interceptor {
 public:
  virtual ~Interceptor() = default;

  // Runs the operation by calling `next`, or fails in its place.
  virtual absl::Status Around(const Invocation& invocation,
                              absl::FunctionRef<absl::Status()> next) = 0;

  // Like Around, for a function that returns a StatusOr.
  template <typename Function>
  auto AroundValue(const Invocation& invocation, Function next) {
    std::optional<std::invoke_result_t<Function>> result;
    const absl::Status status =
        Around(invocation, [&] { return result.emplace(next()).status(); });
    if (!status.ok()) result.emplace(status);
    return *std::move(result);
  }
};

// These add a layer that sends each operation of `inner` through `interceptor`.
std::shared_ptr<FileSystem> Intercept(std::shared_ptr<FileSystem> inner,
                                      std::shared_ptr<Interceptor> interceptor);
std::shared_ptr<Driver> Intercept(std::shared_ptr<Driver> inner,
                                  std::shared_ptr<Interceptor> interceptor);

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_INTERCEPT_H_
