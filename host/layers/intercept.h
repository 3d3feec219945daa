// Layers that treat all operations alike, on filesystems and devices both.

#ifndef MORTISE_HOST_LAYERS_INTERCEPT_H_
#define MORTISE_HOST_LAYERS_INTERCEPT_H_

#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>

#include "mortise/sdk/device.h"
#include "mortise/sdk/filesystem.h"

namespace mortise {

struct Operation {
  std::string_view name;             // That of the slot: "read_at".
  std::string_view subject{};        // A path, or the name of an op.
  uint64_t bytes = 0;                // Moved; final once the operation has run.
  const Context* context = nullptr;  // Of a call to a filesystem.
};

// Every name that an Operation can have.
inline constexpr std::string_view kOperationNames[] = {"stat",
                                                       "open_reader",
                                                       "read_at",
                                                       "read_ranges",
                                                       "map",
                                                       "open_cursor",
                                                       "next_entries",
                                                       "open_writer",
                                                       "write",
                                                       "sync",
                                                       "commit",
                                                       "make_directory",
                                                       "remove_directory",
                                                       "remove_file",
                                                       "remove_files",
                                                       "rename",
                                                       "copy",
                                                       "allocate",
                                                       "read",
                                                       "prepare",
                                                       "launch",
                                                       "synchronize"};

// Thread-safe.
class Interceptor {
 public:
  virtual ~Interceptor() = default;

  // Runs the operation by calling `next`, or fails in its place.
  virtual absl::Status Around(const Operation& operation,
                              absl::FunctionRef<absl::Status()> next) = 0;

  // Around, for a function that returns a StatusOr.
  template <typename Function>
  auto AroundValue(const Operation& operation, Function next) {
    std::optional<std::invoke_result_t<Function>> result;
    const absl::Status status =
        Around(operation, [&] { return result.emplace(next()).status(); });
    if (!status.ok()) result.emplace(status);
    return *std::move(result);
  }
};

std::shared_ptr<FileSystem> Intercept(std::shared_ptr<FileSystem> inner,
                                      std::shared_ptr<Interceptor> interceptor);
std::shared_ptr<Driver> Intercept(std::shared_ptr<Driver> inner,
                                  std::shared_ptr<Interceptor> interceptor);

}  // namespace mortise

#endif  // MORTISE_HOST_LAYERS_INTERCEPT_H_
