// File descriptors, and waiting on them within a call's deadline.

#ifndef MORTISE_SDK_BASE_DESCRIPTOR_H_
#define MORTISE_SDK_BASE_DESCRIPTOR_H_

#include <cerrno>
#include <span>
#include <string_view>
#include <utility>

#include "mortise/sdk/context.h"
#include "mortise/sdk/status.h"

namespace mortise {

// How long a wait goes on before it looks at its Context again.
inline constexpr int kCheckIntervalMs = 50;

// Owns a file descriptor, and closes it when it is destroyed. -1 means none.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.Detach()) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  // Takes the result of a call such as open(). Gives the descriptor, or the
  // error that errno describes.
  static absl::StatusOr<Descriptor> Check(int fd) {
    if (fd < 0) return ErrorForErrno(errno);
    return Descriptor(fd);
  }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  // Gives up ownership. The caller must close the descriptor.
  int Detach() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

// Turns the result of a call that returns -1 and sets errno into a status.
inline absl::Status CheckErrno(int64_t result) {
  return result < 0 ? ErrorForErrno(errno) : absl::OkStatus();
}

// Waits until poll() reports one of `events`, or a hang-up.
absl::Status WaitFor(const Context& context, int fd, int16_t events);

// Writes all of `data`, and waits whenever the descriptor is full.
absl::Status WriteAll(const Context& context, int fd, std::string_view data);

// Waits for bytes and reads some. Gives their count, which is 0 at the end.
absl::StatusOr<size_t> ReadSome(const Context& context, int fd,
                                std::span<char> data);

// Reads until the end. Gives RESOURCE_EXHAUSTED after more than `most` bytes.
absl::StatusOr<std::string> ReadToEnd(const Context& context, int fd,
                                      size_t most);

// Reads at an offset. The count is short only at the end of the file.
absl::StatusOr<size_t> ReadFully(const Context& context, int fd,
                                 uint64_t offset, std::span<char> data);

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_DESCRIPTOR_H_
