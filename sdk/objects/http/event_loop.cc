#include "http/event_loop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <new>

#include "base/allowance.h"
#include "base/per_process.h"
#include "base/thread.h"
#include "http/library_gate.h"
#include "http/resolver.h"

namespace mortise::objects {
namespace {

// The loops of this plugin in this process.
struct LoopRoster {
  std::mutex mutex;
  std::vector<std::weak_ptr<EventLoop>> loops;
  EventLoop::Limits limits_of_each{};
};

// Several loops let busy stores use several processors, but they divide the
// limits between them.
void PlanLoops(LoopRoster& roster) {
  constexpr int64_t kMostLoops = 8;
  constexpr int64_t kFewestSocketsEach = 1024;  // The most `connections`.
  constexpr int64_t kIdleSockets = 64;
  constexpr int64_t kDescriptorsOfLookup = 4;
  const Allowance allowance = Allowance::Now();
  roster.loops.resize(
      allowance.Threads(std::min({kMostLoops, allowance.processors,
                                  allowance.Sockets() / kFewestSocketsEach})));
  const int64_t count = std::ssize(roster.loops);
  // The callers' threads need most of what is spare.
  const auto lookups = static_cast<int64_t>(
      allowance.Threads(SIZE_MAX, kDescriptorsOfLookup) / 4);
  roster.limits_of_each = {allowance.Sockets() / count, kIdleSockets / count,
                           std::max<int64_t>(lookups / count, 1)};
}

// EMFILE or ENFILE if no descriptor can be had at this moment, or else 0.
int DescriptorShortage() {
  // A look-up takes a pair.
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return errno == EMFILE || errno == ENFILE ? errno : 0;
  for (const int end : ends) close(end);
  return 0;
}

}  // namespace

// A transfer, with what the loop knows of it.
struct EventLoop::Job {
  std::shared_ptr<Transfer> transfer;
  EventLoop* loop;
  std::shared_ptr<Queue> queue{};  // While it runs.
  bool resolving = false;  // A thread of libcurl's may be looking up the host.
  // The errno, if it could get no descriptor. libcurl would say only that it
  // could not connect.
  int shortage = 0;
  bool tried_alone = false;
  bool streaming = false;  // Its reply has begun, and is left to its reader.
  Addresses addresses{};   // If the loop has looked the host up itself.
};

struct EventLoop::Queue {
  explicit Queue(TransportSettings own) : settings(std::move(own)) {}

  ~Queue() {
    if (turn == 0 || LibrariesAreGone()) return;
    const LibraryPass pass;
    for (CURLSH* cache : name_caches) curl_share_cleanup(cache);
  }

  CURLSH* NextNameCache() {
    CURLSH*& cache = name_caches[turn++ % name_caches.size()];
    if (!cache) {
      cache = curl_share_init();
      curl_share_setopt(cache, CURLSHOPT_SHARE, CURL_LOCK_DATA_DNS);
      curl_share_setopt(cache, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
    }
    return cache;
  }

  const TransportSettings settings;
  std::deque<std::unique_ptr<Job>> waiting;  // Under the loop's mutex.
  int64_t running = 0;                       // Streams do not count.
  // libcurl shuffles a host's addresses when it looks them up, and then keeps
  // to that order. Transfers take turns at these caches, so that connections
  // are spread over the addresses.
  std::array<CURLSH*, 8> name_caches{};
  size_t turn = 0;
};

std::shared_ptr<EventLoop> EventLoop::Join() {
  LoopRoster& roster = PerProcess<LoopRoster>::Shared();
  const std::lock_guard lock(roster.mutex);
  using Weak = std::weak_ptr<EventLoop>;
  if (std::ranges::all_of(roster.loops, &Weak::expired)) PlanLoops(roster);
  Weak& chosen = *std::ranges::min_element(roster.loops, {}, &Weak::use_count);
  std::shared_ptr<EventLoop> loop = chosen.lock();
  if (!loop) chosen = loop = std::make_shared<EventLoop>(roster.limits_of_each);
  return loop;
}

std::shared_ptr<EventLoop::Queue> EventLoop::NewQueue(
    TransportSettings settings) {
  return std::make_shared<Queue>(std::move(settings));
}

EventLoop::EventLoop(const Limits& limits)
    : limits_(limits), most_sockets_(limits.sockets) {}

EventLoop::~EventLoop() {
  if (!multi_) return;
  if (LibrariesAreGone()) {
    // The thread will wait at the gate for ever, and touch nothing more.
    if (thread_.joinable()) thread_.detach();
    return;
  }
  stopping_ = true;
  Interrupt();
  if (thread_.joinable()) thread_.join();
  const LibraryPass pass;
  while (!running_.empty()) End(*running_.back(), CURLE_ABORTED_BY_CALLBACK);
  for (const auto& queue : backlog_) {
    for (const auto& job : queue->waiting)
      job->transfer->Finish(CURLE_ABORTED_BY_CALLBACK);
  }
  curl_multi_cleanup(multi_);
}

absl::Status EventLoop::Add(const std::shared_ptr<Queue>& queue,
                            std::shared_ptr<Transfer> transfer) {
  {
    const std::lock_guard lock(mutex_);
    if (!multi_) MORTISE_RETURN_IF_ERROR(Open());
    if (!thread_.joinable()) thread_ = TryThread([this] { Run(); });
    if (!thread_.joinable()) return NoThreadError();
    queue->waiting.push_back(
        std::make_unique<Job>(Job{std::move(transfer), this}));
    // If others wait, it has been woken already, or has no connection to spare.
    if (queue->waiting.size() > 1) return absl::OkStatus();
    backlog_.push_back(queue);
  }
  Interrupt();
  return absl::OkStatus();
}

absl::Status EventLoop::Open() {
  MORTISE_ASSIGN_OR_RETURN(sockets_,
                           Descriptor::Check(epoll_create1(EPOLL_CLOEXEC)));
  MORTISE_ASSIGN_OR_RETURN(
      bell_, Descriptor::Check(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)));
  // Each write is an edge, so it need never be read.
  epoll_event rung{EPOLLIN | EPOLLET, {.fd = bell_.get()}};
  MORTISE_RETURN_IF_ERROR(
      CheckErrno(epoll_ctl(sockets_.get(), EPOLL_CTL_ADD, bell_.get(), &rung)));

  const LibraryPass pass;
  multi_ = curl_multi_init();
  if (!multi_) throw std::bad_alloc();
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
  const curl_socket_callback watch = [](CURL*, curl_socket_t socket, int wanted,
                                        void* self, void*) {
    static_cast<EventLoop*>(self)->Watch(socket, wanted);
    return 0;
  };
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, watch);
  return absl::OkStatus();
}

void EventLoop::Wake() {
  must_tend_ = true;
  Interrupt();
}

void EventLoop::Interrupt() const { eventfd_write(bell_.get(), 1); }

// A socket that the kernel will not watch ends in a timeout, and a retry.
void EventLoop::Watch(curl_socket_t socket, int wanted) const {
  epoll_event event{(wanted & CURL_POLL_IN ? EPOLLIN : 0U) |
                        (wanted & CURL_POLL_OUT ? EPOLLOUT : 0U),
                    {.fd = socket}};
  if (wanted == CURL_POLL_REMOVE) {
    epoll_ctl(sockets_.get(), EPOLL_CTL_DEL, socket, nullptr);
  } else if (epoll_ctl(sockets_.get(), EPOLL_CTL_ADD, socket, &event) != 0) {
    epoll_ctl(sockets_.get(), EPOLL_CTL_MOD, socket, &event);
  }
}

// libcurl is told which sockets are ready. Left to find out, it would ask the
// kernel about each transfer whenever any of them moved.
void EventLoop::Run() {
  // Signals are the host's, and SIGPIPE must not end it.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  const int sockets = sockets_.get();
  std::array<epoll_event, 64> ready{};
  std::optional<LibraryPass> pass(std::in_place);
  while (!stopping_) {
    if (resolving_ == 0) pass.emplace();  // A fork that waits goes first.
    while (std::unique_ptr<Job> job = TakeNext()) Start(std::move(job));
    const int wait_ms = TimeToWait();
    // getaddrinfo has locks too, so a fork waits for the look-ups.
    if (resolving_ == 0) pass.reset();
    const int count = epoll_wait(sockets, ready.data(), ready.size(), wait_ms);
    if (!pass) pass.emplace();
    int active = 0;
    for (const epoll_event& event :
         std::span(ready).first(std::max(count, 0))) {
      if (event.data.fd == bell_.get()) continue;
      // An error is left for the next read or write to name.
      const uint32_t broken = event.events & (EPOLLERR | EPOLLHUP);
      curl_multi_socket_action(
          multi_, event.data.fd,
          (broken || event.events & EPOLLIN ? CURL_CSELECT_IN : 0) |
              (broken || event.events & EPOLLOUT ? CURL_CSELECT_OUT : 0),
          &active);
      Collect();
    }
    curl_multi_socket_action(multi_, CURL_SOCKET_TIMEOUT, 0, &active);
    Collect();
    Tend();
    SetStreamsAside();
  }
}

int EventLoop::TimeToWait() const {
  if (running_.empty()) return -1;
  long wanted_ms = -1;
  curl_multi_timeout(multi_, &wanted_ms);
  return wanted_ms < 0 || wanted_ms > kCheckIntervalMs
             ? kCheckIntervalMs
             : static_cast<int>(wanted_ms);
}

// The queues take turns. Null if nothing that waits may start yet.
std::unique_ptr<EventLoop::Job> EventLoop::TakeNext() {
  if (std::ssize(running_) - streams_ >= most_sockets_) return nullptr;
  // A steady flow of look-ups would keep a fork waiting without end.
  if (resolving_ >= (LibrariesAreBarred() ? 1 : limits_.lookups))
    return nullptr;
  const std::lock_guard lock(mutex_);
  if (running_.empty() && backlog_.empty()) most_sockets_ = limits_.sockets;
  const auto next = std::ranges::find_if(backlog_, [](const auto& queue) {
    return queue->running < queue->settings.connections;
  });
  if (next == backlog_.end()) return nullptr;
  std::unique_ptr<Job> job = std::move((*next)->waiting.front());
  job->queue = *next;
  job->queue->waiting.pop_front();
  if (job->queue->waiting.empty()) {
    backlog_.erase(next);
  } else {
    backlog_.splice(backlog_.end(), backlog_, next);
  }
  return job;
}

void EventLoop::Start(std::unique_ptr<Job> job) {
  Job& started = *running_.emplace_back(std::move(job));
  Transfer& transfer = *started.transfer;
  ++started.queue->running;
  if (transfer.Tend(Context::Clock::now()))
    return End(started, CURLE_ABORTED_BY_CALLBACK);
  if (!transfer.handle()) Prepare(started);
  started.shortage = 0;

  busiest_ = std::max<int64_t>(busiest_, std::ssize(running_) - streams_);
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS,
                    long{std::max(busiest_, limits_.idle_sockets) + streams_});
  // At this limit, libcurl closes an idle connection in order to open another.
  curl_multi_setopt(multi_, CURLMOPT_MAX_TOTAL_CONNECTIONS,
                    long{most_sockets_ + streams_});
  if (curl_multi_add_handle(multi_, transfer.handle()) != CURLM_OK)
    return End(started, CURLE_FAILED_INIT);
  // This shows whether it needs a look-up, before the next one is started.
  int active = 0;
  curl_multi_socket_action(multi_, CURL_SOCKET_TIMEOUT, 0, &active);
  Collect(&started);
}

// Makes the transfer's handle, and has it report what it takes of the system.
void EventLoop::Prepare(Job& job) {
  CURL* const handle =
      job.transfer->Begin(job.queue->settings, job.queue->NextNameCache());
  curl_easy_setopt(handle, CURLOPT_PRIVATE, &job);
  const curl_resolver_start_callback on_lookup = [](void*, void*, void* self) {
    Job& own = *static_cast<Job*>(self);
    own.loop->SetResolving(own, true);
    return 0;
  };
  curl_easy_setopt(handle, CURLOPT_RESOLVER_START_FUNCTION, on_lookup);
  curl_easy_setopt(handle, CURLOPT_RESOLVER_START_DATA, &job);
  const curl_opensocket_callback open_socket = [](void* self, curlsocktype,
                                                  curl_sockaddr* to) {
    Job& own = *static_cast<Job*>(self);
    own.loop->SetResolving(own, false);
    const int made =
        socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
    if (made < 0 && (errno == EMFILE || errno == ENFILE)) own.shortage = errno;
    return made;
  };
  curl_easy_setopt(handle, CURLOPT_OPENSOCKETFUNCTION, open_socket);
  curl_easy_setopt(handle, CURLOPT_OPENSOCKETDATA, &job);
}

void EventLoop::SetResolving(Job& job, bool resolving) {
  resolving_ += resolving - std::exchange(job.resolving, resolving);
}

void EventLoop::Collect(const Job* just_started) {
  int left = 0;
  while (const CURLMsg* message = curl_multi_info_read(multi_, &left)) {
    CURL* const handle = message->easy_handle;
    const CURLcode code = message->data.result;
    Job* job = nullptr;
    curl_easy_getinfo(handle, CURLINFO_PRIVATE, &job);
    long bytes_sent = 0;
    curl_easy_getinfo(handle, CURLINFO_REQUEST_SIZE, &bytes_sent);
    if (code == CURLE_OK || bytes_sent > 0) {
      End(*job, code);
      continue;
    }
    // A look-up that fails at once may be one for which there was no thread.
    if (code == CURLE_COULDNT_RESOLVE_HOST && job == just_started &&
        !job->addresses) {
      job->addresses = LookUpHere(job->transfer->request().origin);
      if (job->addresses) {
        curl_easy_setopt(handle, CURLOPT_RESOLVE, job->addresses.get());
        Requeue(*job);
        continue;
      }
    }
    // Looking up a name and reading certificates take descriptors too.
    if (code == CURLE_COULDNT_RESOLVE_HOST ||
        code == CURLE_COULDNT_RESOLVE_PROXY ||
        code == CURLE_SSL_CACERT_BADFILE) {
      job->shortage = DescriptorShortage();
    }
    if (job->shortage && MakeRoomFor(*job)) {
      Requeue(*job);
      continue;
    }
    if (job->shortage) job->transfer->Fail(ErrorForErrno(job->shortage));
    End(*job, code);
  }
}

// For a transfer that got no descriptor: makes do with the connections that
// there are. Gives whether it is worth starting again.
bool EventLoop::MakeRoomFor(Job& job) {
  const int64_t others = std::ssize(running_) - streams_ - 1;
  most_sockets_ = std::max<int64_t>(others, 1);
  return others > 0 || !std::exchange(job.tried_alone, true);
}

void EventLoop::Tend() {
  const auto now = Context::Clock::now();
  if (!must_tend_.exchange(false) && now < next_tending_) return;
  next_tending_ = now + std::chrono::milliseconds(kCheckIntervalMs);
  for (size_t i = running_.size(); i-- > 0;) {
    if (running_[i]->transfer->Tend(now))
      End(*running_[i], CURLE_ABORTED_BY_CALLBACK);
  }
}

// A stream lasts as long as its reader likes, so it takes nobody's turn.
void EventLoop::SetStreamsAside() {
  for (const auto& job : running_) {
    Transfer& transfer = *job->transfer;
    if (job->streaming || !ReceptionOf(transfer.request()).streams ||
        !transfer.WaitUntil({}))
      continue;
    job->streaming = true;
    --job->queue->running;
    ++streams_;
  }
}

std::unique_ptr<EventLoop::Job> EventLoop::Remove(Job& job) {
  if (CURL* handle = job.transfer->handle())
    curl_multi_remove_handle(multi_, handle);
  SetResolving(job, false);
  --(job.streaming ? streams_ : job.queue->running);
  const auto at = std::ranges::find(running_, &job, &std::unique_ptr<Job>::get);
  std::unique_ptr<Job> removed = std::move(*at);
  running_.erase(at);
  return removed;
}

void EventLoop::Requeue(Job& job) {
  std::unique_ptr<Job> removed = Remove(job);
  const std::shared_ptr<Queue> queue = std::move(job.queue);
  const std::lock_guard lock(mutex_);
  if (queue->waiting.empty()) backlog_.push_back(queue);
  queue->waiting.push_front(std::move(removed));
}

// The job keeps its queue, and so the name cache, until the handle is freed.
void EventLoop::End(Job& job, CURLcode code) {
  Remove(job)->transfer->Finish(code);
}

}  // namespace mortise::objects
