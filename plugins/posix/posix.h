// The parts of the posix plugin.

#ifndef MORTISE_PLUGINS_POSIX_POSIX_H_
#define MORTISE_PLUGINS_POSIX_POSIX_H_

#include <poll.h>
#include <sys/stat.h>

#include <memory>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "mortise/sdk/filesystem.h"

namespace mortise::posix {

// The fields of struct stat that the plugin uses, and when the inode was made.
struct FileStatus {
  dev_t st_dev;
  ino_t st_ino;
  mode_t st_mode;
  uid_t st_uid;
  gid_t st_gid;
  off_t st_size;
  blkcnt_t st_blocks;
  timespec st_atim;
  timespec st_mtim;
  timespec born;  // Zero on a volume that does not record it.
};

// These are fstatat and fstat for a FileStatus, in one system call.
int StatAt(int directory, const char* name, int flags, FileStatus& status);
int StatOpen(int file, FileStatus& status);

// Gives nothing for a time that does not fit, such as one beyond the year 2262.
std::optional<int64_t> NanosecondsOf(const timespec& time);

FileInfo InfoOf(const FileStatus& status);

// A path that leads to an open file, where /proc is mounted.
inline std::string PathOfDescriptor(int file) {
  return Cat("/proc/self/fd/", file);
}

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
  // Whether PathOfDescriptor works. Giving a name to a file that has none
  // depends on it.
  bool has_proc = true;
};

absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(const Context& context,
                                                   const std::string& path,
                                                   const WriteOptions& options,
                                                   WriteSettings settings);

// `flags` has MORTISE_NO_REPLACE and MORTISE_KEEP_ATTRIBUTES.
absl::Status CopyFile(const Context& context, const std::string& from,
                      const std::string& to, uint64_t flags,
                      WriteSettings settings);

absl::Status MakeDirectory(const std::string& path, const FileAttributes& given,
                           const WriteSettings& settings);

absl::Status MakeLink(const std::string& path, const std::string& target,
                      const FileAttributes& given, bool replace,
                      const WriteSettings& settings);

// Reads the target of a symlink.
absl::StatusOr<std::string> ReadLink(int directory, const char* name);

// Renames a file or directory unless the target exists. Returns as rename().
int RenameNoReplace(int from_directory, const char* from, int to_directory,
                    const char* to);

}  // namespace mortise::posix

#endif  // MORTISE_PLUGINS_POSIX_POSIX_H_
