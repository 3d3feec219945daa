// What the tool asks of the module that serves a mount. The two are always
// built together, so C++ may pass between them.

#ifndef MORTISE_FRONTENDS_FUSE_INTERFACE_MOUNT_H_
#define MORTISE_FRONTENDS_FUSE_INTERFACE_MOUNT_H_

#include <chrono>
#include <functional>
#include <string>

#include "mortise/sdk/filesystem.h"

namespace mortise::fuse {

struct Mount {
  // When it ends, so does the mount. Nothing else cuts a change short.
  const Context& lifetime;
  FileSystem& files;  // By URI.
  uint64_t capabilities;
  std::string uri;
  std::string directory;
  bool read_only;
  // How long the kernel may go by a name or a size without asking again.
  std::chrono::duration<double> cache_time;
  // For the causes that an errno cannot tell. Any thread may call it.
  std::function<void(std::string_view)> warn;

  bool Claims(uint64_t capability) const { return capabilities & capability; }
};

}  // namespace mortise::fuse

// Mounts, serves until the lifetime ends or someone unmounts, and unmounts.
extern "C" [[gnu::visibility("default")]] void mortise_serve_mount(
    const mortise::fuse::Mount& mount, absl::Status& outcome);

#endif  // MORTISE_FRONTENDS_FUSE_INTERFACE_MOUNT_H_
