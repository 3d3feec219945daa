#include "inode.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_split.h"

namespace mortise::posix {
namespace {

// Gives what `read` puts in a buffer, or nothing if there is no such attribute.
// Most values are short, so it tries a small buffer before the largest.
absl::StatusOr<std::optional<std::string>> ReadXattrBytes(
    absl::FunctionRef<ssize_t(char*, size_t)> read) {
  static_assert(XATTR_LIST_MAX <= XATTR_SIZE_MAX);
  char small[256];
  ssize_t size = read(small, sizeof small);
  if (size >= 0) return std::string(small, size);
  if (errno == ERANGE) {
    std::string large(XATTR_SIZE_MAX, '\0');
    size = read(large.data(), large.size());
    if (size >= 0) return large.substr(0, size);
  }
  if (errno == ENODATA || errno == EOPNOTSUPP) return std::nullopt;
  return ErrorForErrno(errno);
}

}  // namespace

absl::StatusOr<Inode> Inode::Pin(const std::string& path, bool follow,
                                 const WriteSettings& settings) {
  if (!settings.has_proc) return Inode(path, follow);
  MORTISE_ASSIGN_OR_RETURN(
      Descriptor pin,
      Descriptor::Check(
          open(path.c_str(), O_PATH | O_CLOEXEC | (follow ? 0 : O_NOFOLLOW))));
  // Following this name reaches the inode and stops there, even at a symlink.
  Inode pinned(PathOfDescriptor(pin.get()), true);
  pinned.pin_ = std::move(pin);
  return pinned;
}

absl::StatusOr<FileStatus> Inode::Stat() const {
  FileStatus status;
  MORTISE_RETURN_IF_ERROR(CheckErrno(
      file_ >= 0 ? StatOpen(file_, status)
                 : StatAt(AT_FDCWD, path_.c_str(),
                          follow_ ? 0 : AT_SYMLINK_NOFOLLOW, status)));
  return status;
}

absl::Status Inode::SetOwner(uid_t user, gid_t group) const {
  return CheckErrno(Call(fchown, chown, lchown, user, group));
}

absl::Status Inode::SetMode(mode_t mode) const {
  if (file_ >= 0) return CheckErrno(fchmod(file_, mode));
  if (follow_) return CheckErrno(chmod(path_.c_str(), mode));
  // glibc's lchmod needs /proc, and with /proc the inode would be pinned.
  const Descriptor file(open(path_.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK |
                                                O_NOCTTY | O_CLOEXEC));
  return CheckErrno(file ? fchmod(file.get(), mode) : -1);
}

absl::Status Inode::SetTimes(timespec accessed, timespec modified) const {
  const timespec times[] = {accessed, modified};
  return CheckErrno(file_ >= 0 ? futimens(file_, times)
                               : utimensat(AT_FDCWD, path_.c_str(), times,
                                           follow_ ? 0 : AT_SYMLINK_NOFOLLOW));
}

absl::StatusOr<std::vector<std::string>> Inode::XattrNames() const {
  MORTISE_ASSIGN_OR_RETURN(
      const auto list, ReadXattrBytes([&](char* data, size_t size) {
        return Call(flistxattr, listxattr, llistxattr, data, size);
      }));
  return std::vector<std::string>(
      absl::StrSplit(list.value_or(""), '\0', absl::SkipEmpty()));
}

absl::StatusOr<std::optional<std::string>> Inode::Xattr(
    const std::string& name) const {
  return ReadXattrBytes([&](char* data, size_t size) {
    return Call(fgetxattr, getxattr, lgetxattr, name.c_str(), data, size);
  });
}

absl::Status Inode::SetXattr(const std::string& name,
                             std::string_view value) const {
  return CheckErrno(Call(fsetxattr, setxattr, lsetxattr, name.c_str(),
                         value.data(), value.size(), 0));
}

absl::Status Inode::RemoveXattr(const std::string& name) const {
  if (Call(fremovexattr, removexattr, lremovexattr, name.c_str()) == 0 ||
      errno == ENODATA) {
    return absl::OkStatus();
  }
  return ErrorForErrno(errno);
}

}  // namespace mortise::posix
