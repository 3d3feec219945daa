#include <fcntl.h>
#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <climits>

#include "posix.h"

namespace mortise::posix {
namespace {

Kind KindOf(mode_t mode) {
  if (S_ISREG(mode)) return Kind::kFile;
  if (S_ISDIR(mode)) return Kind::kDirectory;
  return S_ISLNK(mode) ? Kind::kSymlink : Kind::kOther;
}

timespec TimeOf(const statx_timestamp& time) {
  return {time.tv_sec, time.tv_nsec};
}

// A writer may choose the modification time, and a new file may get the inode
// number of an earlier one. The time of birth then tells the two apart.
//
// The version is a 64-bit digest in 13 characters, which a std::string holds
// without allocating. Each step of the digest can be undone, so a change in
// just one of the four numbers always shows.
std::string VersionOf(const FileStatus& status, uint64_t modified_ns) {
  const uint64_t numbers[] = {
      status.st_ino,
      static_cast<uint64_t>(NanosecondsOf(status.born).value_or(0)),
      modified_ns, static_cast<uint64_t>(status.st_size)};
  uint64_t digest = 0;
  for (const uint64_t number : numbers) {
    digest = (digest ^ number) * 0x9e3779b97f4a7c15;
    digest ^= digest >> 32;
  }
  std::string text(13, '0');
  for (char& digit : text) {
    digit = "0123456789abcdefghijklmnopqrstuv"[digest % 32];
    digest /= 32;
  }
  return text;
}

}  // namespace

int StatAt(int directory, const char* name, int flags, FileStatus& status) {
  struct statx found;
  if (statx(directory, name, flags | AT_NO_AUTOMOUNT,
            STATX_BASIC_STATS | STATX_BTIME, &found) != 0) {
    return -1;
  }
  status = {.st_dev = makedev(found.stx_dev_major, found.stx_dev_minor),
            .st_ino = found.stx_ino,
            .st_mode = found.stx_mode,
            .st_uid = found.stx_uid,
            .st_gid = found.stx_gid,
            .st_size = static_cast<off_t>(found.stx_size),
            .st_blocks = static_cast<blkcnt_t>(found.stx_blocks),
            .st_atim = TimeOf(found.stx_atime),
            .st_mtim = TimeOf(found.stx_mtime),
            .born = found.stx_mask & STATX_BTIME ? TimeOf(found.stx_btime)
                                                 : timespec{}};
  return 0;
}

int StatOpen(int file, FileStatus& status) {
  return StatAt(file, "", AT_EMPTY_PATH, status);
}

std::optional<int64_t> NanosecondsOf(const timespec& time) {
  int64_t result = 0;
  if (__builtin_mul_overflow(time.tv_sec, 1'000'000'000, &result) ||
      __builtin_add_overflow(result, time.tv_nsec, &result)) {
    return std::nullopt;
  }
  return result;
}

FileInfo InfoOf(const FileStatus& status) {
  const Kind kind = KindOf(status.st_mode);
  const int64_t modified_ns = NanosecondsOf(status.st_mtim).value_or(0);
  return {kind,
          kind == Kind::kOther ? MORTISE_UNKNOWN_SIZE : status.st_size,
          modified_ns,
          kind == Kind::kFile ? VersionOf(status, modified_ns) : std::string(),
          status.st_dev,
          status.st_ino};
}

absl::StatusOr<std::string> ReadLink(int directory, const char* name) {
  char target[PATH_MAX];
  const ssize_t size = readlinkat(directory, name, target, sizeof target);
  MORTISE_RETURN_IF_ERROR(CheckErrno(size));
  return std::string(target, size);
}

bool IsInKernelTree(int fd) {
  struct statfs volume {};
  return fstatfs(fd, &volume) == 0 &&
         (volume.f_type == PROC_SUPER_MAGIC || volume.f_type == SYSFS_MAGIC);
}

}  // namespace mortise::posix
