#ifndef MORTISE_PLUGINS_POSIX_DESTINATION_H_
#define MORTISE_PLUGINS_POSIX_DESTINATION_H_

#include <optional>
#include <string>

#include "posix.h"

namespace mortise::posix {

// Where a write to a path lands once symlinks are followed, as in the shell.
struct Destination {
  Descriptor directory;
  std::string name;
  std::optional<FileStatus> existing{};
  // A device, a FIFO or a file of the kernel's, which is written where it is.
  bool in_place = false;
};

// Without `follow_links`, a symlink at the path is itself what exists there.
absl::StatusOr<Destination> Resolve(std::string path, bool follow_links);

}  // namespace mortise::posix

#endif  // MORTISE_PLUGINS_POSIX_DESTINATION_H_
