#include "content.h"

#include <unistd.h>

#include <algorithm>

#include "base/block.h"

namespace mortise::posix {
namespace {

// Copies from `position` to `end`, or to the end of the file, and writes at the
// offset of `to`. `size` is what the file is said to have.
absl::Status CopyRun(const Context& context, int from, off_t size,
                     off_t position, off_t end, int to) {
  constexpr off_t kStep = 64 << 20;
  while (position < end) {
    MORTISE_RETURN_IF_ERROR(context.Check());
    const off_t step = std::min(kStep, end - position);
    const ssize_t count =
        copy_file_range(from, &position, to, nullptr, step, 0);
    const bool ended =
        count == 0 || (count > 0 && count < step && position == size);
    if (ended && position > 0) break;
    // The kernel declines between some volumes, and finds nothing in /proc. A
    // real failure comes again, with its own cause.
    if (count <= 0) {
      return Pump(
          context, from, position,
          [&](std::string_view data) { return WriteAll(context, to, data); },
          end);
    }
  }
  return absl::OkStatus();
}

// Files of the kernel's have a size and no blocks, and yet no hole.
bool HasHole(int file, const FileStatus& status) {
  if (status.st_blocks * S_BLKSIZE >= status.st_size) return false;
  const off_t hole = lseek(file, 0, SEEK_HOLE);
  return hole >= 0 && hole < status.st_size && !IsInKernelTree(file);
}

}  // namespace

absl::Status Pump(const Context& context, int from, off_t offset,
                  absl::FunctionRef<absl::Status(std::string_view)> write,
                  off_t end) {
  const Block block(256 << 10);
  while (offset < end) {
    const auto room =
        block.bytes().first(std::min<size_t>(block.size(), end - offset));
    MORTISE_ASSIGN_OR_RETURN(const size_t count,
                             ReadFully(context, from, offset, room));
    MORTISE_RETURN_IF_ERROR(write(block.first(count)));
    if (count < room.size()) break;
    offset += static_cast<off_t>(count);
  }
  return absl::OkStatus();
}

absl::Status CopyContent(const Context& context, int from,
                         const FileStatus& status, int to) {
  const off_t size = status.st_size;
  if (!HasHole(from, status))
    return CopyRun(context, from, size, 0, kEndOfFile, to);
  for (off_t hole = 0; hole < size;) {
    const off_t data = lseek(from, hole, SEEK_DATA);
    if (data < 0 && errno == ENXIO) break;  // The rest is a hole.
    MORTISE_RETURN_IF_ERROR(CheckErrno(data));
    hole = lseek(from, data, SEEK_HOLE);
    MORTISE_RETURN_IF_ERROR(CheckErrno(hole));
    MORTISE_RETURN_IF_ERROR(CheckErrno(lseek(to, data, SEEK_SET)));
    MORTISE_RETURN_IF_ERROR(
        CopyRun(context, from, size, data, std::min(hole, size), to));
  }
  // Zeros must not stand in for bytes that have been cut off meanwhile.
  if (lseek(from, 0, SEEK_END) < size) {
    return WithPrefix(ErrorForReason(MORTISE_REASON_VERSION_CHANGED),
                      "it was truncated while it was copied");
  }
  return CheckErrno(ftruncate(to, size));
}

}  // namespace mortise::posix
