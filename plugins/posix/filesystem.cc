// file:// and plain paths: the local disk.

#include <fcntl.h>
#include <unistd.h>

#include <climits>
#include <cstdio>

#include "attributes.h"
#include "giving.h"
#include "mortise/sdk/plugin.h"
#include "posix.h"

namespace mortise::posix {
namespace {

// Every operation starts here, so this is also where one that is already
// cancelled stops.
absl::Status Admit(const Context& context, std::string_view path) {
  MORTISE_RETURN_IF_ERROR(context.Check());
  if (path.find('\0') != std::string_view::npos) {
    return Error(MORTISE_INVALID_ARGUMENT, "a local path cannot hold a NUL");
  }
  return absl::OkStatus();
}

// Gives the path as the kernel takes it.
absl::StatusOr<std::string> Begin(const Context& context,
                                  std::string_view path) {
  MORTISE_RETURN_IF_ERROR(Admit(context, path));
  return std::string(path);
}

// Describes the path, of which stat has said `status`, with the attributes that
// the flags of stat ask for.
[[gnu::noinline]] absl::StatusOr<FileInfo> InfoWithAttributes(
    const char* path, const FileStatus& status, uint64_t flags) {
  const Inode inode(path, /*follow=*/!(flags & MORTISE_STAT_NO_FOLLOW));
  MORTISE_ASSIGN_OR_RETURN(FileAttributes attributes,
                           ReadAttributes(inode, status, flags));
  if ((flags & MORTISE_FILE_LINK_TARGET) && S_ISLNK(status.st_mode)) {
    MORTISE_ASSIGN_OR_RETURN(attributes.link_target, ReadLink(AT_FDCWD, path));
  }
  FileInfo info = InfoOf(status);
  info.attributes = std::make_shared<FileAttributes>(std::move(attributes));
  return info;
}

// The local disk. It has no state but its settings.
class PosixFileSystem final : public FileSystem {
 public:
  static absl::StatusOr<std::unique_ptr<PosixFileSystem>> Create(
      const Context& /*context*/, const Config& config) {
    if (!config.authority().empty() && config.authority() != "localhost") {
      return Error(MORTISE_INVALID_ARGUMENT, Quote(config.authority()),
                   " is not this machine; a local file is file:///path, with "
                   "three slashes");
    }
    return std::make_unique<PosixFileSystem>(WriteSettings{
        config.Bool("durable"), access("/proc/self/fd", X_OK) == 0});
  }

  explicit PosixFileSystem(WriteSettings settings) : settings_(settings) {}

  uint64_t capabilities() const override {
    return MORTISE_FS_LIST | MORTISE_FS_LIST_RECURSIVE |
           MORTISE_FS_READ_RANGES | MORTISE_FS_MAP | MORTISE_FS_LOCAL |
           MORTISE_FS_WRITE | MORTISE_FS_CREATE_ONLY | MORTISE_FS_APPEND |
           MORTISE_FS_IF_VERSION | MORTISE_FS_SYNC | MORTISE_FS_DIRECTORIES |
           MORTISE_FS_REMOVE | MORTISE_FS_REMOVE_MANY | MORTISE_FS_RENAME |
           MORTISE_FS_RENAME_NO_REPLACE | MORTISE_FS_COPY |
           MORTISE_FS_REAL_DIRECTORIES | MORTISE_FS_ATOMIC_COMMIT |
           MORTISE_FS_ATOMIC_RENAME | MORTISE_FS_PINNED_READS |
           MORTISE_FS_VERSIONS | MORTISE_FS_SHARED | MORTISE_FS_FORK_SAFE |
           MORTISE_FS_INTERRUPTIBLE | MORTISE_FS_ATTRIBUTES |
           MORTISE_FS_SET_ATTRIBUTES | MORTISE_FS_DIRECTORY_ATTRIBUTES |
           MORTISE_FS_LINKS | MORTISE_FS_KEEPS_MODE | MORTISE_FS_KEEPS_TIME |
           MORTISE_FS_KEEPS_OWNER | MORTISE_FS_KEEPS_METADATA;
  }

  // Each frame that is left after the system call adds to the time of a stat.
  [[gnu::flatten]] absl::StatusOr<FileInfo> Stat(const Context& context,
                                                 std::string_view path,
                                                 uint64_t flags) override {
    MORTISE_RETURN_IF_ERROR(Admit(context, path));
    char name[PATH_MAX];
    if (path.size() >= sizeof name) return ErrorForErrno(ENAMETOOLONG);
    name[path.copy(name, path.size())] = '\0';
    FileStatus status;
    MORTISE_RETURN_IF_ERROR(CheckErrno(StatAt(
        AT_FDCWD, name,
        flags & MORTISE_STAT_NO_FOLLOW ? AT_SYMLINK_NOFOLLOW : 0, status)));
    if (flags & MORTISE_FILE_ALL_ATTRIBUTES)
      return InfoWithAttributes(name, status, flags);
    return InfoOf(status);
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& hints) override {
    MORTISE_ASSIGN_OR_RETURN(const std::string name, Begin(context, path));
    return posix::OpenReader(name, hints);
  }

  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context& context,
                                                     std::string_view path,
                                                     uint64_t flags) override {
    MORTISE_ASSIGN_OR_RETURN(const std::string name, Begin(context, path));
    return posix::OpenCursor(name, flags);
  }

  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context& context, std::string_view path,
      const WriteOptions& options) override {
    MORTISE_ASSIGN_OR_RETURN(const std::string name, Begin(context, path));
    return posix::OpenWriter(context, name, options, settings_);
  }

  absl::Status MakeDirectory(const Context& context,
                             std::string_view path) override {
    return MakeDirectoryWith(context, path, {});
  }

  absl::Status MakeDirectoryWith(const Context& context, std::string_view path,
                                 const FileAttributes& attributes) override {
    MORTISE_ASSIGN_OR_RETURN(const std::string name, Begin(context, path));
    return posix::MakeDirectory(name, attributes, settings_);
  }

  absl::Status MakeLink(const Context& context, std::string_view path,
                        std::string_view target,
                        const FileAttributes& attributes,
                        uint64_t flags) override {
    MORTISE_ASSIGN_OR_RETURN(const std::string name, Begin(context, path));
    return posix::MakeLink(name, std::string(target), attributes,
                           !(flags & MORTISE_NO_REPLACE), settings_);
  }

  absl::Status SetAttributes(const Context& context, std::string_view path,
                             const FileAttributes& attributes,
                             uint64_t flags) override {
    MORTISE_ASSIGN_OR_RETURN(const std::string name, Begin(context, path));
    MORTISE_ASSIGN_OR_RETURN(
        const Inode inode,
        Inode::Pin(name, /*follow=*/!(flags & MORTISE_STAT_NO_FOLLOW),
                   settings_));
    return ChangeAttributes(inode, attributes);
  }

  absl::Status RemoveDirectory(const Context& context,
                               std::string_view path) override {
    MORTISE_ASSIGN_OR_RETURN(const std::string name, Begin(context, path));
    if (rmdir(name.c_str()) == 0) return absl::OkStatus();
    return ErrorForErrno(errno == EEXIST ? ENOTEMPTY : errno);
  }

  absl::Status RemoveFile(const Context& context,
                          std::string_view path) override {
    MORTISE_ASSIGN_OR_RETURN(const std::string name, Begin(context, path));
    return CheckErrno(unlink(name.c_str()));
  }

  absl::Status RemoveFiles(const Context& context,
                           std::span<const std::string_view> paths,
                           std::span<mortise_code> codes) override {
    return RemoveEachFile(context, *this, paths, codes);
  }

  absl::Status Rename(const Context& context, std::string_view from,
                      std::string_view to, uint64_t flags) override {
    MORTISE_ASSIGN_OR_RETURN(const std::string source, Begin(context, from));
    MORTISE_ASSIGN_OR_RETURN(const std::string target, Begin(context, to));
    const bool replace = !(flags & MORTISE_NO_REPLACE);
    const auto rename = replace ? renameat : RenameNoReplace;
    if (rename(AT_FDCWD, source.c_str(), AT_FDCWD, target.c_str()) == 0) {
      return absl::OkStatus();
    }
    const int cause = errno;
    if (cause == EINVAL) {
      return Error(MORTISE_INVALID_ARGUMENT,
                   "a directory cannot be moved into itself, or the volume "
                   "refuses this name or kind of rename");
    }
    // Linux looks at the target's parent before it looks for the source, and
    // calls an ancestor "not empty" even when a file is moved onto it.
    struct stat status {};
    MORTISE_RETURN_IF_ERROR(CheckErrno(lstat(source.c_str(), &status)));
    if (replace && (cause == ENOTEMPTY || cause == EEXIST)) {
      return ErrorForErrno(S_ISDIR(status.st_mode) ? ENOTEMPTY : EISDIR);
    }
    return ErrorForErrno(cause);
  }

  absl::Status Copy(const Context& context, std::string_view from,
                    std::string_view to, uint64_t flags) override {
    MORTISE_ASSIGN_OR_RETURN(const std::string source, Begin(context, from));
    MORTISE_ASSIGN_OR_RETURN(const std::string target, Begin(context, to));
    return CopyFile(context, source, target, flags, settings_);
  }

 private:
  WriteSettings settings_;
};

}  // namespace
}  // namespace mortise::posix

MORTISE_PLUGIN("org.mortise.posix", MORTISE_VERSION, "The local disk",
               mortise::Offer::Of<mortise::posix::PosixFileSystem>(
                   "file", {{"durable", MORTISE_OPTION_BOOL, "true",
                             "Wait for the disk at each sync and commit, so "
                             "that the file survives a power cut"}}))
