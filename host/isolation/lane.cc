#include "isolation/lane.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "isolation/wire.h"

namespace mortise::host {
namespace {

constexpr size_t kSignalsSize = 4096;
constexpr size_t kMemorySize = kSignalsSize + kWindowSize;

// Waking a sleeping thread takes about this long, so it is cheaper to poll
// during a shorter wait.
constexpr std::chrono::microseconds kPolling(50);

// The message that passes a lane: one byte, with the descriptors of the lane's
// socket and memory attached.
struct Parcel {
  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) char attached[CMSG_SPACE(2 * sizeof(int))] = {};
  msghdr header{nullptr, 0, &part, 1, attached, sizeof attached, 0};
};

bool MayRetry() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

absl::StatusOr<std::unique_ptr<Lane>> Lane::Make(Descriptor socket,
                                                 const Descriptor& memory) {
  const timeval tick{0, kCheckIntervalMs * 1000};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    MORTISE_RETURN_IF_ERROR(CheckErrno(
        setsockopt(socket.get(), SOL_SOCKET, option, &tick, sizeof tick)));
  }
  void* mapped = mmap(nullptr, kMemorySize, PROT_READ | PROT_WRITE, MAP_SHARED,
                      memory.get(), 0);
  if (mapped == MAP_FAILED) return ErrorForErrno(errno);
  return std::unique_ptr<Lane>(new Lane(std::move(socket), mapped));
}

absl::StatusOr<std::unique_ptr<Lane>> Lane::Offer(int control) {
  int ends[2];
  MORTISE_RETURN_IF_ERROR(
      CheckErrno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)));
  Descriptor near(ends[0]);
  const Descriptor far(ends[1]);
  MORTISE_ASSIGN_OR_RETURN(
      const Descriptor memory,
      Descriptor::Check(
          memfd_create("mortise-lane", MFD_CLOEXEC | MFD_ALLOW_SEALING)));
  MORTISE_RETURN_IF_ERROR(CheckErrno(ftruncate(memory.get(), kMemorySize)));
  // If the other side could shrink the memory, touching it would raise SIGBUS.
  MORTISE_RETURN_IF_ERROR(
      CheckErrno(fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK)));
  MORTISE_ASSIGN_OR_RETURN(auto lane, Make(std::move(near), memory));

  Parcel parcel;
  const int attached[2] = {far.get(), memory.get()};
  cmsghdr* rights = CMSG_FIRSTHDR(&parcel.header);
  *rights = {CMSG_LEN(sizeof attached), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), attached, sizeof attached);
  // If the other side has gone, the first use of the lane finds that out.
  if (sendmsg(control, &parcel.header, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 &&
      errno != EPIPE && errno != ECONNRESET) {
    return ErrorForErrno(errno);
  }
  return lane;
}

absl::StatusOr<std::unique_ptr<Lane>> Lane::Accept(int control) {
  Parcel parcel;
  if (recvmsg(control, &parcel.header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) <= 0)
    return nullptr;
  int attached[2] = {-1, -1};
  const cmsghdr* rights = CMSG_FIRSTHDR(&parcel.header);
  if (rights && rights->cmsg_level == SOL_SOCKET &&
      rights->cmsg_type == SCM_RIGHTS) {
    std::memcpy(attached, CMSG_DATA(rights),
                std::min(sizeof attached, rights->cmsg_len - CMSG_LEN(0)));
  }
  Descriptor socket(attached[0]);
  const Descriptor memory(attached[1]);
  if (parcel.header.msg_flags & MSG_CTRUNC) return ErrorForErrno(EMFILE);
  struct stat status {};
  const int seals = fcntl(memory.get(), F_GET_SEALS);
  if (seals < 0 || !(seals & F_SEAL_SHRINK) ||
      fstat(memory.get(), &status) != 0 || status.st_size != kMemorySize) {
    return Error(MORTISE_INTERNAL, "a lane came without its sealed memory");
  }
  return Make(std::move(socket), memory);
}

Lane::~Lane() {
  Shut();  // A forked child may hold the descriptor open.
  munmap(memory_, kMemorySize);
}

std::span<char> Lane::window() const {
  return {static_cast<char*>(memory_) + kSignalsSize, kWindowSize};
}

void Lane::Shut() const { shutdown(socket_.get(), SHUT_RDWR); }

bool Lane::Send(std::string_view message, Patience patience) {
  Encoder framed;
  std::string_view rest = framed(message).bytes();
  while (true) {
    const ssize_t count =
        send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && !MayRetry()) return false;
    rest.remove_prefix(std::max<ssize_t>(count, 0));
    if (rest.empty()) return true;
    if (!patience()) return false;
  }
}

bool Lane::Receive(std::string& message, Patience patience,
                   absl::FunctionRef<bool()> busy) {
  message.clear();
  auto awake_until = Context::Clock::now() + kPolling;
  while (true) {
    while (busy()) awake_until = Context::Clock::now() + kPolling;
    const bool awake = Context::Clock::now() < awake_until;
    char block[16 << 10];
    const ssize_t count =
        recv(socket_.get(), block, sizeof block, awake ? MSG_DONTWAIT : 0);
    if (count == 0 || (count < 0 && !MayRetry())) return false;
    message.append(block, std::max<ssize_t>(count, 0));

    uint64_t size = 0;
    if (Decoder(message)(size).ok()) {
      if (size > kLongestMessage || message.size() > size + sizeof size)
        return false;
      if (message.size() == size + sizeof size) {
        message.erase(0, sizeof size);
        return true;
      }
    }
    if (awake) {
      sched_yield();  // The other side may be waiting for this very core.
    } else if (!patience()) {
      return false;
    }
  }
}

}  // namespace mortise::host
