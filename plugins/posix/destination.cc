#include "destination.h"

#include <fcntl.h>

namespace mortise::posix {

absl::StatusOr<Destination> Resolve(std::string path, bool follow_links) {
  constexpr int kMostLinks = 40;  // As in Linux.
  Descriptor base;
  for (int links = 0; links <= kMostLinks; ++links) {
    const size_t name_start = path.rfind('/') + 1;
    const std::string parent = name_start ? path.substr(0, name_start) : ".";
    Destination found{
        Descriptor(openat(base ? base.get() : AT_FDCWD, parent.c_str(),
                          O_PATH | O_DIRECTORY | O_CLOEXEC)),
        {}};
    if (!found.directory) return ErrorForErrno(errno);
    found.name = path.substr(name_start);
    if (found.name.empty())
      return ErrorForErrno(path.empty() ? ENOENT : EISDIR);

    FileStatus status{};
    if (StatAt(found.directory.get(), found.name.c_str(), AT_SYMLINK_NOFOLLOW,
               status) != 0) {
      if (errno != ENOENT) return ErrorForErrno(errno);
      return found;
    }
    if (S_ISDIR(status.st_mode)) return ErrorForErrno(EISDIR);
    found.existing = status;
    found.in_place = IsInKernelTree(found.directory.get()) ||
                     !(S_ISREG(status.st_mode) || S_ISLNK(status.st_mode));
    if (found.in_place || !S_ISLNK(status.st_mode) || !follow_links)
      return found;

    // Following by hand must not get round fs.protected_symlinks, so ask the
    // kernel whether it would follow this link.
    if (StatAt(found.directory.get(), found.name.c_str(), 0, status) != 0 &&
        errno != ENOENT) {
      return ErrorForErrno(errno);
    }
    MORTISE_ASSIGN_OR_RETURN(
        path, ReadLink(found.directory.get(), found.name.c_str()));
    base = std::move(found.directory);
  }
  return ErrorForErrno(ELOOP);
}

}  // namespace mortise::posix
