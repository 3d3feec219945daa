#include "staging.h"

#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

#include <cstdio>

namespace mortise::posix {

absl::StatusOr<std::string> TemporaryName() {
  uint64_t random = 0;
  MORTISE_RETURN_IF_ERROR(CheckErrno(getrandom(&random, sizeof random, 0)));
  return Cat(".mortise-", absl::Hex(random, absl::kZeroPad16));
}

absl::Status SyncDirectory(int base, const std::string& path) {
  const Descriptor readable(openat(base, path.c_str(), O_RDONLY | O_CLOEXEC));
  // A directory that may not be read cannot be synced.
  if (!readable || fsync(readable.get()) == 0 || errno == EINVAL) {
    return absl::OkStatus();
  }
  return WithReason(
      WithPrefix(ErrorForErrno(errno),
                 "the file is in place but may not survive a crash"),
      MORTISE_REASON_OUTCOME_UNKNOWN);
}

absl::StatusOr<std::unique_ptr<StagingFile>> StagingFile::Create(
    int directory, mode_t mode, const WriteSettings& settings) {
  Descriptor file;
  std::string name;
  if (settings.has_proc) {
    file = Descriptor(
        openat(directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
    if (!file && errno != EOPNOTSUPP) return ErrorForErrno(errno);
  }
  if (!file) {
    MORTISE_ASSIGN_OR_RETURN(name, TemporaryName());
    MORTISE_ASSIGN_OR_RETURN(
        file,
        Descriptor::Check(openat(directory, name.c_str(),
                                 O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode)));
  }
  return std::unique_ptr<StagingFile>(
      new StagingFile(directory, std::move(file), std::move(name)));
}

StagingFile::~StagingFile() {
  if (!name_.empty() && !stamp_.inherited()) {
    unlinkat(directory_, name_.c_str(), 0);
  }
}

int StagingFile::Link(const std::string& name) const {
  // This saves a walk through /proc, but before Linux 6.10 takes a privilege.
  if (linkat(fd(), "", directory_, name.c_str(), AT_EMPTY_PATH) == 0) return 0;
  if (errno == EEXIST) return -1;
  return linkat(AT_FDCWD, PathOfDescriptor(fd()).c_str(), directory_,
                name.c_str(), AT_SYMLINK_FOLLOW);
}

absl::Status StagingFile::Publish(const std::string& name, bool replace) {
  if (name_.empty()) {
    if (Link(name) == 0) return absl::OkStatus();
    if (errno != EEXIST || !replace) return ErrorForErrno(errno);
    // A link cannot replace, so take a name for just long enough to rename.
    MORTISE_ASSIGN_OR_RETURN(std::string temporary, TemporaryName());
    MORTISE_RETURN_IF_ERROR(CheckErrno(Link(temporary)));
    name_ = std::move(temporary);
  }
  const auto rename = replace ? renameat : RenameNoReplace;
  MORTISE_RETURN_IF_ERROR(
      CheckErrno(rename(directory_, name_.c_str(), directory_, name.c_str())));
  name_.clear();
  return absl::OkStatus();
}

int RenameNoReplace(int from_directory, const char* from, int to_directory,
                    const char* to) {
  if (renameat2(from_directory, from, to_directory, to, RENAME_NOREPLACE) ==
      0) {
    return 0;
  }
  if (errno != EINVAL) return -1;
  // NFS lacks the flag, but a link is as exclusive.
  if (linkat(from_directory, from, to_directory, to, 0) == 0) {
    return unlinkat(from_directory, from, 0);
  }
  if (errno == EPERM) errno = EINVAL;  // A directory, which cannot be linked.
  return -1;
}

}  // namespace mortise::posix
