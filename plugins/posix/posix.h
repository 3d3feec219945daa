// The parts of the posix plugin.

#ifndef MORTISE_PLUGINS_POSIX_POSIX_H_
#define MORTISE_PLUGINS_POSIX_POSIX_H_

#include <poll.h>
#include <sys/stat.h>

#include <memory>
#include <string>

#include "base/descriptor.h"
#include "mortise/sdk/filesystem.h"

namespace mortise::posix {

FileInfo InfoOf(const struct stat& status);

// Whether a descriptor is in /proc or /sys, where a file's size is made up and
// no other file can take its place.
bool IsInKernelTree(int fd);

// Waits a moment before another try, and gives whether the call has ended.
inline absl::Status Pause(const Context& context) {
  poll(nullptr, 0, 2);
  return context.Check();
}

absl::StatusOr<std::unique_ptr<Reader>> OpenReader(const std::string& path,
                                                   const ReadHints& hints);

absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const std::string& path,
                                                   uint64_t flags);

struct WriteSettings {
  bool durable = true;
  // Whether a file that has no name can be given one, which takes /proc.
  bool can_link_descriptors = true;
};

absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(const Context& context,
                                                   const std::string& path,
                                                   const WriteOptions& options,
                                                   WriteSettings settings);

absl::Status CopyFile(const Context& context, const std::string& from,
                      const std::string& to, bool replace,
                      WriteSettings settings);

// Renames a file or directory unless the target exists. Returns as rename().
int RenameNoReplace(int from_directory, const char* from, int to_directory,
                    const char* to);

}  // namespace mortise::posix

#endif  // MORTISE_PLUGINS_POSIX_POSIX_H_
