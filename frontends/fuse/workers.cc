#include "workers.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <mutex>
#include <thread>
#include <vector>

#include "base/allowance.h"
#include "base/descriptor.h"
#include "base/thread.h"

namespace mortise::fuse {
namespace {

constexpr size_t kMostWorkers = 128;

class Workers {
 public:
  explicit Workers(fuse_session* session) : session_(session) {
    threads_.reserve(most_);
  }

  absl::Status Run(const Context& lifetime) {
    const int device = fuse_session_fd(session_);
    MORTISE_RETURN_IF_ERROR(CheckErrno(fcntl(device, F_SETFL, O_NONBLOCK)));
    for (const int fd : {device, stop_.get()}) {
      epoll_event event{EPOLLIN, {.fd = fd}};
      MORTISE_RETURN_IF_ERROR(
          CheckErrno(epoll_ctl(events_.get(), EPOLL_CTL_ADD, fd, &event)));
    }
    MORTISE_RETURN_IF_ERROR(Hire());
    WaitFor(lifetime, stop_.get(), POLLIN).IgnoreError();
    Stop(0);
    for (std::thread& thread : threads_) thread.join();
    return error_ ? ErrorForErrno(error_) : absl::OkStatus();
  }

 private:
  absl::Status Hire() {
    const std::lock_guard lock(mutex_);
    if (stopped_ || threads_.size() == most_) return absl::OkStatus();
    std::thread thread = TryThread([this] { Work(); });
    if (!thread.joinable()) return NoThreadError();
    threads_.push_back(std::move(thread));
    ++idle_;
    return absl::OkStatus();
  }

  void Stop(int error) {
    const std::lock_guard lock(mutex_);
    if (!stopped_.exchange(true)) error_ = error;
    eventfd_write(stop_.get(), 1);
  }

  void Work() {
    fuse_buf request{};
    while (!stopped_) {
      epoll_event event{};
      if (epoll_wait(events_.get(), &event, 1, -1) < 1 || stopped_) continue;
      const int size = fuse_session_receive_buf(session_, &request);
      if (size > 0) {
        // One stays free, for a request that is quick or interrupts a slow one.
        if (--idle_ == 0) Hire().IgnoreError();
        fuse_session_process_buf(session_, &request);
        ++idle_;
      } else if (size != -EAGAIN && size != -EINTR) {
        Stop(-size);
      }
    }
    free(request.mem);
  }

  fuse_session* const session_;
  const size_t most_ = Allowance::Now().Threads(kMostWorkers, 1);
  const Descriptor events_{epoll_create1(EPOLL_CLOEXEC)};
  const Descriptor stop_{eventfd(0, EFD_CLOEXEC)};
  std::atomic<int> idle_ = 0;
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  std::vector<std::thread> threads_;  // None is added once it has stopped.
  int error_ = 0;
};

}  // namespace

absl::Status ServeRequests(const Context& lifetime, fuse_session* session) {
  return Workers(session).Run(lifetime);
}

}  // namespace mortise::fuse
