// Making directories and symlinks. One that is to have attributes is made under
// a temporary name, and takes its own only when it has them.

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "giving.h"
#include "staging.h"

namespace mortise::posix {
namespace {

// The part of a path before its last name. It is empty, or ends with '/'.
std::string ParentOf(const std::string& path) {
  return path.substr(0, path.rfind('/', path.find_last_not_of('/')) + 1);
}

// For a path at which no directory could be made, because something is there.
absl::Status Occupied(const std::string& path) {
  struct stat status {};
  const bool is_directory =
      stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
  return ErrorForErrno(is_directory ? EEXIST : ENOTDIR);
}

absl::Status GiveToStaged(const std::string& path, const FileAttributes& given,
                          const WriteSettings& settings) {
  if (!NeedsGiving(given)) return absl::OkStatus();
  MORTISE_ASSIGN_OR_RETURN(const Inode inode,
                           Inode::Pin(path, /*follow=*/false, settings));
  return GiveToNew(inode, given);
}

absl::Status PublishDirectory(const std::string& staged,
                              const std::string& path) {
  if (RenameNoReplace(AT_FDCWD, staged.c_str(), AT_FDCWD, path.c_str()) == 0)
    return absl::OkStatus();
  // NFS cannot rename a directory without replacing. Claim the name with an
  // empty one, and replace that.
  if (errno != EINVAL || mkdir(path.c_str(), S_IRWXU) != 0)
    return errno == EEXIST ? Occupied(path) : ErrorForErrno(errno);
  absl::Status renamed = CheckErrno(rename(staged.c_str(), path.c_str()));
  if (!renamed.ok()) rmdir(path.c_str());
  return renamed;
}

absl::Status Symlink(const std::string& target, const std::string& path) {
  if (symlink(target.c_str(), path.c_str()) == 0) return absl::OkStatus();
  if (errno != EPERM && errno != EOPNOTSUPP) return ErrorForErrno(errno);
  return Error(MORTISE_UNIMPLEMENTED,
               "the volume does not allow symlinks here");
}

absl::Status StageAndPublishLink(const std::string& path,
                                 const std::string& target,
                                 const FileAttributes& given, bool replace,
                                 const WriteSettings& settings) {
  MORTISE_ASSIGN_OR_RETURN(const std::string name, TemporaryName());
  const std::string staged = ParentOf(path) + name;
  MORTISE_RETURN_IF_ERROR(Symlink(target, staged));
  absl::Status status = GiveToStaged(staged, given, settings);
  const auto rename = replace ? renameat : RenameNoReplace;
  if (status.ok())
    status =
        CheckErrno(rename(AT_FDCWD, staged.c_str(), AT_FDCWD, path.c_str()));
  if (!status.ok()) unlink(staged.c_str());
  return status;
}

}  // namespace

absl::Status MakeDirectory(const std::string& path, const FileAttributes& given,
                           const WriteSettings& settings) {
  const mode_t mode = CreationMode(given, 0777);
  if (!NeedsGiving(given)) {
    if (mkdir(path.c_str(), mode) == 0) return absl::OkStatus();
    return errno == EEXIST ? Occupied(path) : ErrorForErrno(errno);
  }
  struct stat existing {};
  if (lstat(path.c_str(), &existing) == 0) return Occupied(path);
  if (errno != ENOENT) return ErrorForErrno(errno);
  MORTISE_ASSIGN_OR_RETURN(const std::string name, TemporaryName());
  const std::string staged = ParentOf(path) + name;
  MORTISE_RETURN_IF_ERROR(CheckErrno(mkdir(staged.c_str(), mode)));
  absl::Status status = GiveToStaged(staged, given, settings);
  if (status.ok()) status = PublishDirectory(staged, path);
  if (!status.ok()) rmdir(staged.c_str());
  return status;
}

absl::Status MakeLink(const std::string& path, const std::string& target,
                      const FileAttributes& given, bool replace,
                      const WriteSettings& settings) {
  struct stat existing {};
  const bool exists = lstat(path.c_str(), &existing) == 0;
  if (!exists && errno != ENOENT) return ErrorForErrno(errno);
  if (path.ends_with('/') || (exists && S_ISDIR(existing.st_mode)))
    return ErrorForErrno(EISDIR);
  if (exists && !replace) return ErrorForErrno(EEXIST);
  MORTISE_RETURN_IF_ERROR(
      StageAndPublishLink(path, target, given, replace, settings));
  // A move removes its source next, so the link must be on the disk by then.
  return settings.durable ? SyncDirectory(AT_FDCWD, ParentOf(path) + ".")
                          : absl::OkStatus();
}

}  // namespace mortise::posix
