#ifndef MORTISE_PLUGINS_POSIX_INODE_H_
#define MORTISE_PLUGINS_POSIX_INODE_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "posix.h"

namespace mortise::posix {

// A file, a directory or a symlink whose attributes are read or changed. Linux
// has each such call once for a descriptor and again for a path, and this class
// picks the one that fits. Errors are those of ErrorForErrno.
class Inode {
 public:
  // `file` is not opened with O_PATH, and outlives this.
  explicit Inode(int file) : file_(file) {}
  // Without `follow`, a symlink at the path is itself the inode.
  Inode(std::string path, bool follow)
      : path_(std::move(path)), follow_(follow) {}

  // Finds what is at the path now. With /proc, it goes on meaning that inode if
  // another takes the path, so that a series of changes cannot be diverted.
  static absl::StatusOr<Inode> Pin(const std::string& path, bool follow,
                                   const WriteSettings& settings);

  absl::StatusOr<FileStatus> Stat() const;
  absl::Status SetOwner(uid_t user, gid_t group) const;
  absl::Status SetMode(mode_t mode) const;
  // Either time may be UTIME_OMIT.
  absl::Status SetTimes(timespec accessed, timespec modified) const;

  // The extended attributes. On a volume without them, a file has none.
  absl::StatusOr<std::vector<std::string>> XattrNames() const;
  absl::StatusOr<std::optional<std::string>> Xattr(
      const std::string& name) const;
  absl::Status SetXattr(const std::string& name, std::string_view value) const;
  // It is OK if there is none of that name.
  absl::Status RemoveXattr(const std::string& name) const;

 private:
  // Calls the variant of a system call that fits, with these other arguments.
  template <typename ByFile, typename ByPath, typename... Arguments>
  auto Call(ByFile by_file, ByPath following, ByPath not_following,
            Arguments... arguments) const {
    if (file_ >= 0) return by_file(file_, arguments...);
    return (follow_ ? following : not_following)(path_.c_str(), arguments...);
  }

  int file_ = -1;
  std::string path_;
  bool follow_ = false;
  Descriptor pin_;  // The descriptor that `path_` names in /proc, if it does.
};

}  // namespace mortise::posix

#endif  // MORTISE_PLUGINS_POSIX_INODE_H_
