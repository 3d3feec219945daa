#include "isolation/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cassert>
#include <csignal>

#include "base/allowance.h"
#include "base/thread.h"
#include "layers/fetch_pool.h"
#include "unforked.h"

namespace mortise::host {
namespace {

using Clock = Context::Clock;

constexpr size_t kMostLanes = 1024;
constexpr size_t kMostIdleLanes = 32;
// How long a helper has to obey a deadline or a cancellation, or to exit.
constexpr std::chrono::milliseconds kGrace(1000);
// The calls that hold the lanes may be waiting for one that has none, as when a
// plugin opens its own scheme. So after this long, one more lane is tried.
constexpr std::chrono::milliseconds kLaneStandstill(250);
// How long a call goes on trying for a lane while none comes back.
constexpr std::chrono::seconds kLanePatience(30);

// Each lane takes a thread on the other side. The limit on threads is shared by
// both directions, by other plugins and by the callers, so take only a part.
size_t CountAffordableLanes() {
  constexpr size_t kShare = 4;
  const Allowance allowance = Allowance::Now();
  return std::clamp<size_t>(allowance.Threads(kShare * kMostLanes) / kShare, 1,
                            allowance.Sockets());
}

// Decides when one call stops waiting for its answer: a little after its
// context has ended, or when the hang timeout has passed.
class Watch {
 public:
  Watch(const Context& context, int64_t hang_timeout_ms)
      : context_(context), hang_timeout_ms_(hang_timeout_ms) {}

  // Call this once the call has a lane. It restarts the clock, and gives the
  // other side the deadline and any cancellation.
  void Begin(Lane::Signals& signals) {
    signals_ = &signals;
    signals.deadline_ns = context_.deadline().time_since_epoch().count();
    signals.cancelled = context_.CheckCode() == MORTISE_CANCELLED;
    signals.ready = 0;
    last_ = Clock::now();
    waited_ = overdue_ = {};
  }

  // Call this now and then during a wait. It passes a cancellation on, and
  // gives OK to go on waiting, or else the code with which to give up.
  mortise_code Tick() {
    // Counted in ticks of a bounded length, so that time in which this process
    // was stopped (Ctrl-Z, a debugger) is not held against the helper.
    const auto now = Clock::now();
    const auto step = std::min<Clock::duration>(now - last_, kGrace / 4);
    last_ = now;
    waited_ += step;
    const mortise_code ended = context_.CheckCode();
    if (signals_ && ended == MORTISE_CANCELLED) signals_->cancelled = true;
    // The host cancels its own read-ahead at every seek. That must not cost a
    // plugin its process, and nobody is waiting for it to obey.
    if (ended != MORTISE_OK && !FetchPool::ThisThreadMayLinger())
      overdue_ += step;
    if (overdue_ > kGrace) return ended;
    const bool hung = hang_timeout_ms_ > 0 && waited_ms() > hang_timeout_ms_;
    return hung ? MORTISE_DEADLINE_EXCEEDED : MORTISE_OK;
  }

  int64_t waited_ms() const {
    return std::chrono::duration_cast<std::chrono::milliseconds>(waited_)
        .count();
  }

 private:
  const Context& context_;
  Lane::Signals* signals_ = nullptr;
  int64_t hang_timeout_ms_;
  Clock::time_point last_ = Clock::now();
  Clock::duration waited_{};
  Clock::duration overdue_{};
};

// Copies out of the window the bytes that the other side has made ready since
// the last call. Gives whether there were any.
bool CopyReady(const Lane& lane, Bulk& bulk) {
  const uint64_t ready =
      std::min<uint64_t>(lane.signals().ready.load(std::memory_order_acquire),
                         bulk.download.size());
  if (ready <= bulk.downloaded) return false;
  std::memcpy(&bulk.download[bulk.downloaded], &lane.window()[bulk.downloaded],
              ready - bulk.downloaded);
  bulk.downloaded = ready;
  return true;
}

}  // namespace

Channel::Channel(Descriptor control, std::string name,
                 std::unique_ptr<Process> process,
                 std::unique_ptr<Server> server)
    : control_(std::move(control)),
      name_(std::move(name)),
      process_(std::move(process)),
      server_(std::move(server)),
      enough_lanes_(CountAffordableLanes()) {}

absl::Status Channel::RoundTrip(const Context& context, const Request& request,
                                Accept accept) {
  assert(request.bulk.upload.size() <= kWindowSize &&
         request.bulk.download.size() <= kWindowSize);
  if (stamp_.inherited()) return InheritedError();
  Watch watch(context, request.hang_timeout_ms);
  mortise_code gave_up = MORTISE_OK;
  const auto patience = [&] {
    const mortise_code code = watch.Tick();
    if (!process_) return true;  // A helper waits for its host.
    gave_up = code;
    return gave_up == MORTISE_OK && !process_->HasEnded();
  };
  const auto unanswered = [&] {
    return gave_up ? Fail(gave_up, Cat("did not answer in ", watch.waited_ms(),
                                       " ms and "))
                   : Fail(MORTISE_UNAVAILABLE, "");
  };
  MORTISE_ASSIGN_OR_RETURN(const std::shared_ptr<Lane> lane,
                           TakeLane(context, patience));
  if (!lane) return unanswered();
  const std::span<char> window = lane->window();
  std::copy(request.bulk.upload.begin(), request.bulk.upload.end(),
            window.begin());
  watch.Begin(lane->signals());

  std::string reply;
  const bool answered = lane->Send(request.message, patience) &&
                        lane->Receive(reply, patience, [&] {
                          return CopyReady(*lane, request.bulk);
                        });
  if (answered && accept(reply, {window.data(), window.size()})) {
    ReturnLane(lane);
    return absl::OkStatus();
  }
  return WithReason(answered ? Reject() : unanswered(),
                    request.changes_store ? MORTISE_REASON_OUTCOME_UNKNOWN
                                          : MORTISE_REASON_NONE);
}

absl::Status Channel::Reject() {
  return Fail(MORTISE_UNAVAILABLE, "sent a malformed reply and ");
}

absl::Status Channel::Fail(mortise_code code, std::string_view cause) {
  std::string first_cause;
  {
    const MutexLock lock(mutex_);
    if (cause_.empty() && !broken_) cause_ = cause;
    first_cause = cause_;
  }
  // With no cause, the helper has closed its end and is most likely dying. Give
  // it time, so that the error can name the signal that it died of. Any other
  // helper is killed at once, before it can finish the call.
  broken_ = true;
  const std::string fate =
      process_ ? process_->End(first_cause.empty() ? kGrace : kGrace.zero())
               : "has gone";
  Break();
  return Error(code, name_, " ", first_cause, fate);
}

absl::StatusOr<std::shared_ptr<Lane>> Channel::TakeLane(
    const Context& context, Lane::Patience patience) {
  std::optional<Clock::time_point> refused_since;
  const MutexLock lock(mutex_);
  while (!broken_) {
    if (!idle_.empty()) {
      std::shared_ptr<Lane> lane = std::move(idle_.back());
      idle_.pop_back();
      return lane;
    }
    if (own_lanes_ >= kMostLanes) {
      return Error(MORTISE_RESOURCE_EXHAUSTED, "at most ", kMostLanes,
                   " calls to an isolated plugin run at once");
    }
    const auto now = Clock::now();
    if (own_lanes_ >= enough_lanes_ && now < last_turn_ + kLaneStandstill) {
      mutex_.WaitFor(lane_returned_,
                     std::chrono::milliseconds(kCheckIntervalMs));
      const MutexUnlock unlock(mutex_);
      MORTISE_RETURN_IF_ERROR(context.Check());
      continue;
    }
    last_turn_ = now;
    ++own_lanes_;
    absl::StatusOr<std::shared_ptr<Lane>> lane;
    {
      const MutexUnlock unlock(mutex_);
      lane = OpenLane(patience);
    }
    if (lane.ok()) {
      enough_lanes_ = std::max(enough_lanes_, own_lanes_);
      return lane;
    }
    // One of the processes is at a limit, so make do with the lanes we have.
    enough_lanes_ = std::max<size_t>(--own_lanes_, 1);
    if (!refused_since || *refused_since < last_return_) refused_since = now;
    if (own_lanes_ == 0 || now - *refused_since > kLanePatience)
      return WithPrefix(lane.status(), Cat("connect to ", name_));
  }
  return nullptr;
}

absl::StatusOr<std::shared_ptr<Lane>> Channel::OpenLane(
    Lane::Patience patience) {
  MORTISE_ASSIGN_OR_RETURN(const std::shared_ptr<Lane> lane,
                           Lane::Offer(control_.get()));
  {
    const MutexLock lock(mutex_);
    if (broken_) return nullptr;
    lanes_.insert(lane);
  }
  std::string greeting;
  if (lane->Receive(greeting, patience, [] { return false; })) return lane;
  {
    const MutexLock lock(mutex_);
    lanes_.erase(lane);
  }
  // The other side closed the lane, either because it is at a limit or because
  // it is dying. If it is dying, the control socket closes a moment later.
  constexpr int kDyingMs = 100;
  pollfd control{control_.get(), 0, 0};
  if (!patience() || poll(&control, 1, kDyingMs) > 0) return nullptr;
  return Error(MORTISE_RESOURCE_EXHAUSTED,
               "it has reached its limit on open files, processes or memory");
}

void Channel::ReturnLane(const std::shared_ptr<Lane>& lane) {
  const MutexLock lock(mutex_);
  last_turn_ = last_return_ = Clock::now();
  if (idle_.size() < kMostIdleLanes && !broken_) {
    idle_.push_back(lane);
  } else {
    lanes_.erase(lane);
    --own_lanes_;
  }
  lane_returned_.notify_one();
}

void Channel::Listen(absl::FunctionRef<bool()> keep_going) {
  constexpr int kLookAroundMs = 250;
  while (!broken_ && keep_going()) {
    pollfd waiting{control_.get(), POLLIN, 0};
    if (poll(&waiting, 1, kLookAroundMs) <= 0) continue;
    auto lane = Lane::Accept(control_.get());
    if (absl::IsResourceExhausted(lane.status())) continue;
    if (!lane.ok() || !*lane) break;
    Adopt(*std::move(lane));
  }
  Break();
}

absl::Status Channel::ListenInBackground() {
  assert(process_);
  // Signals should go to the program's own threads. So block them all while the
  // listener starts: it inherits the mask, and so do the threads that it
  // starts.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const MutexLock lock(mutex_);
  const bool started =
      StartWorker([this] { Listen([this] { return !process_->HasEnded(); }); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started ? absl::OkStatus() : NoThreadError();
}

bool Channel::StartWorker(std::function<void()> work) {
  workers_.remove_if([](Worker& worker) {
    if (worker.done && worker.thread.joinable()) worker.thread.join();
    return !worker.thread.joinable();
  });
  Worker& worker = workers_.emplace_back();
  worker.thread =
      TryThread([self = shared_from_this(), &worker, work = std::move(work)] {
        work();
        worker.done = true;
      });
  return worker.thread.joinable();
}

void Channel::Adopt(std::shared_ptr<Lane> lane) {
  const MutexLock lock(mutex_);
  // Allow twice the limit, since the other side counts a lane as closed a
  // little before this side does.
  if (broken_ || lanes_.size() >= 2 * kMostLanes) return;
  const bool started = StartWorker([this, lane] {
    ServeLane(*lane);
    lane->Shut();
    const MutexLock erasing(mutex_);
    lanes_.erase(lane);
  });
  if (started) lanes_.insert(std::move(lane));
}

void Channel::ServeLane(Lane& lane) {
  const auto always = [] { return true; };
  Lane::Signals& signals = lane.signals();
  if (!lane.Send("", always)) return;
  std::string request;
  while (lane.Receive(request, always, [] { return false; })) {
    const Context link(&broken_);
    const Context context =
        Context(&signals.cancelled, &link)
            .WithDeadline(Clock::time_point(
                std::chrono::nanoseconds(signals.deadline_ns)));
    if (!lane.Send(
            server_->Handle(context, request, {lane.window(), signals.ready}),
            always))
      break;
  }
}

void Channel::Break() {
  const MutexLock lock(mutex_);
  broken_ = true;
  shutdown(control_.get(), SHUT_RDWR);
  for (const auto& lane : lanes_) lane->Shut();
}

void Channel::Close() {
  if (stamp_.inherited()) return;
  Break();
  if (process_) process_->End(kGrace);
  std::vector<std::thread> threads;
  {
    const MutexLock lock(mutex_);
    for (Worker& worker : workers_) {
      if (worker.thread.joinable()) threads.push_back(std::move(worker.thread));
    }
    idle_.clear();
    lanes_.clear();
  }
  for (std::thread& thread : threads) {
    // A plugin that opens its own scheme through the host can get here.
    if (thread.get_id() == std::this_thread::get_id()) {
      thread.detach();
    } else {
      thread.join();
    }
  }
  server_->ReleaseAll();
}

}  // namespace mortise::host
