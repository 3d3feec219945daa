// `mortise mount`, which loads the part that needs libfuse3.

#include <dlfcn.h>

#include <filesystem>
#include <mutex>

#include "base/allowance.h"
#include "commands.h"
#include "installation.h"
#include "mount.h"

namespace mortise::cli {
namespace {

using ServeMount = decltype(&mortise_serve_mount);

absl::StatusOr<ServeMount> LoadMountModule() {
  const std::filesystem::path path = LibraryFolder() / "mortise/mount.module";
  if (std::error_code error; !std::filesystem::exists(path, error)) {
    return Error(MORTISE_UNIMPLEMENTED,
                 "FUSE is unavailable: this mortise was built without it; "
                 "`./dev build` or -DMORTISE_BUILD_FUSE=ON adds it");
  }
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (void* serve = module ? dlsym(module, "mortise_serve_mount") : nullptr)
    return reinterpret_cast<ServeMount>(serve);
  const std::string_view cause = dlerror();
  return Error(MORTISE_FAILED_PRECONDITION, "FUSE is unavailable: ", cause,
               cause.find("libfuse3") == cause.npos
                   ? ""
                   : "; install libfuse3, which is in the package fuse3");
}

absl::Status ServeUntilStopped(const Invocation& run) {
  const Arguments& arguments = run.arguments;
  const std::string& uri = arguments.operands[0];
  // It holds a descriptor for each local file that any program has open.
  RaiseDescriptorLimit();
  MORTISE_ASSIGN_OR_RETURN(const ServeMount serve, LoadMountModule());
  MORTISE_ASSIGN_OR_RETURN(const uint64_t capabilities,
                           run.host.Capabilities(run.context, uri));
  // A file that has failed gives its error at each write and close.
  std::mutex mutex;
  std::string last;
  const auto warn = [&](std::string_view message) {
    const std::lock_guard lock(mutex);
    if (std::exchange(last, message) != message) run.console.Warn(message);
  };
  absl::Status outcome;
  serve({run.context, run.host.files(), capabilities, uri,
         arguments.operands[1], arguments.read_only,
         std::chrono::duration<double>(arguments.cache_seconds), warn},
        outcome);
  return outcome;
}

}  // namespace

void Mount(const Invocation& run) {
  const absl::Status outcome = ServeUntilStopped(run);
  run.console.ForgetSignal();
  run.console.Report(outcome);
}

}  // namespace mortise::cli
