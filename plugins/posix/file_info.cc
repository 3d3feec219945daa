#include <linux/magic.h>
#include <sys/vfs.h>

#include "posix.h"

namespace mortise::posix {
namespace {

Kind KindOf(mode_t mode) {
  if (S_ISREG(mode)) return Kind::kFile;
  if (S_ISDIR(mode)) return Kind::kDirectory;
  return S_ISLNK(mode) ? Kind::kSymlink : Kind::kOther;
}

}  // namespace

FileInfo InfoOf(const struct stat& status) {
  FileInfo info{.kind = KindOf(status.st_mode),
                .size = status.st_size,
                .volume_id = status.st_dev,
                .file_id = status.st_ino};
  // A time beyond the year 2262 does not fit, and is given as unknown.
  if (__builtin_mul_overflow(status.st_mtim.tv_sec, 1'000'000'000,
                             &info.modified_ns) ||
      __builtin_add_overflow(info.modified_ns, status.st_mtim.tv_nsec,
                             &info.modified_ns)) {
    info.modified_ns = 0;
  }
  if (info.kind == Kind::kOther) info.size = MORTISE_UNKNOWN_SIZE;
  if (info.kind == Kind::kFile) {
    info.version =
        Cat(absl::Hex(status.st_ino), "-", absl::Hex(info.modified_ns), "-",
            absl::Hex(status.st_size));
  }
  return info;
}

bool IsInKernelTree(int fd) {
  struct statfs volume {};
  return fstatfs(fd, &volume) == 0 &&
         (volume.f_type == PROC_SUPER_MAGIC || volume.f_type == SYSFS_MAGIC);
}

}  // namespace mortise::posix
