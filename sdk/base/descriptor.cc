#include "base/descriptor.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>

namespace mortise {
namespace {

// The most that one system call moves, so that a large transfer can be stopped.
constexpr size_t kStep = size_t{64} << 20;

}  // namespace

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

absl::Status WaitFor(const Context& context, int fd, int16_t events) {
  while (true) {
    MORTISE_RETURN_IF_ERROR(context.Check());
    pollfd waiting{fd, events, 0};
    const int ready = poll(&waiting, 1, kCheckIntervalMs);
    if (ready > 0) return absl::OkStatus();
    if (ready < 0 && errno != EINTR) return ErrorForErrno(errno);
  }
}

absl::Status WriteAll(const Context& context, int fd, std::string_view data) {
  do {
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (data.empty()) break;
    const ssize_t count = write(fd, data.data(), std::min(data.size(), kStep));
    if (count >= 0) {
      data.remove_prefix(count);
    } else if (errno == EAGAIN) {
      MORTISE_RETURN_IF_ERROR(WaitFor(context, fd, POLLOUT));
    } else if (errno != EINTR) {
      return ErrorForErrno(errno);
    }
  } while (!data.empty());
  return absl::OkStatus();
}

absl::StatusOr<size_t> ReadSome(const Context& context, int fd,
                                std::span<char> data) {
  while (true) {
    MORTISE_RETURN_IF_ERROR(WaitFor(context, fd, POLLIN));
    const ssize_t count = read(fd, data.data(), std::min(data.size(), kStep));
    if (count >= 0) return count;
    if (errno != EINTR && errno != EAGAIN) return ErrorForErrno(errno);
  }
}

absl::StatusOr<std::string> ReadToEnd(const Context& context, int fd,
                                      size_t most) {
  std::string text;
  char piece[4096];
  while (text.size() <= most) {
    MORTISE_ASSIGN_OR_RETURN(const size_t count, ReadSome(context, fd, piece));
    if (count == 0) return text;
    text.append(piece, count);
  }
  return Error(MORTISE_RESOURCE_EXHAUSTED, "it has more than ", most, " bytes");
}

absl::StatusOr<size_t> ReadFully(const Context& context, int fd,
                                 uint64_t offset, std::span<char> data) {
  // No file is this long, and the kernel refuses a range that passes 2^63.
  if (offset > uint64_t{1} << 62) data = {};
  size_t done = 0;
  do {
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (data.empty()) break;
    const ssize_t count =
        pread(fd, data.data() + done, std::min(data.size() - done, kStep),
              static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count > 0) {
      done += count;
    } else if (errno != EINTR) {
      return ErrorForErrno(errno);
    }
  } while (done < data.size());
  return done;
}

}  // namespace mortise
