#include "layers/fetch_pool.h"

#include <algorithm>
#include <cassert>
#include <csignal>

#include "base/allowance.h"
#include "base/descriptor.h"
#include "base/exception.h"
#include "base/thread.h"
#include "runtime/exit_gate.h"

namespace mortise::host {
namespace {

constinit thread_local const Fetch* fetch_of_this_thread = nullptr;

// Starts a thread that leaves signals to the program's own threads, except
// those that report a crash on it. Gives false if there can be no more.
template <typename Function>
bool StartQuietThread(Function function) {
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int crash : {SIGSEGV, SIGBUS, SIGFPE, SIGILL})
    sigdelset(&blocked, crash);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  std::thread thread = TryThread(std::move(function));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!thread.joinable()) return false;
  thread.detach();
  return true;
}

absl::StatusOr<uint64_t> CallPlugin(const Context& context, Fetch& fetch) {
  MORTISE_RETURN_IF_ERROR(context.Check());
  try {
    return fetch.source.reader.ReadAt(context, fetch.offset, fetch.data);
  } catch (const std::exception& error) {
    return ErrorForException(error);
  }
}

}  // namespace

FetchPool::Turn::Turn(FetchPool& pool, Supply& supply)
    : pool_(pool), supply_(supply), start_(supply.environment.Now()) {
  const MutexLock lock(pool_.mutex);
  ticket_ = supply_.pace.Begin(start_, /*is_fetch=*/false);
  pool_.Dispatch();
}

FetchPool::Turn::~Turn() {
  const Environment::Time now = supply_.environment.Now();
  if (bytes_ > 0) supply_.slowness.Record(bytes_, now - start_);
  const MutexLock lock(pool_.mutex);
  supply_.pace.End(ticket_, now, bytes_, now - start_);
  pool_.Dispatch();
}

absl::StatusOr<uint64_t> FetchPool::ReadDirectly(const Context& context,
                                                 Source& source,
                                                 uint64_t offset,
                                                 std::span<char> data) {
  MORTISE_RETURN_IF_ERROR(context.Check());
  Turn turn(*this, source.supply);
  auto count = source.reader.ReadAt(context, offset, data);
  turn.Gave(count.value_or(0));
  return count;
}

void FetchPool::Queue(const std::shared_ptr<Fetch>& fetch) {
  assert(fetch->state == Fetch::State::kQueued);
  queue_.push_back(fetch);
}

void FetchPool::Dispatch() {
  bool has_thread = true;
  for (auto place = queue_.begin(); place != queue_.end();) {
    const std::shared_ptr<Fetch> fetch = place->lock();
    if (fetch && !fetch->cancelled && fetch->state == Fetch::State::kQueued) {
      if (!has_thread || !fetch->source.supply.pace.HasRoom() ||
          !(has_thread = FindThread())) {
        ++place;
        continue;
      }
      HandOver(Start(fetch));
    }
    place = queue_.erase(place);
  }
}

absl::Status FetchPool::Await(const Context& context,
                              const std::shared_ptr<Fetch>& fetch) {
  if (fetch->state == Fetch::State::kQueued) {
    // On another thread, even a plugin that ignores its context cannot keep the
    // caller past the deadline.
    const bool has_thread = FindThread();
    fetch->deadline = context.deadline();
    const Job job = Start(fetch);
    if (has_thread) HandOver(job);
    Dispatch();
    if (!has_thread) {
      Run(context, job);
      Dispatch();
    }
  }
  while (fetch->state != Fetch::State::kEnded) {
    const std::chrono::nanoseconds slice = std::min<std::chrono::nanoseconds>(
        std::chrono::milliseconds(kCheckIntervalMs),
        context.deadline() - Context::Clock::now());
    if (mutex.WaitFor(fetch->ended, slice)) continue;
    const MutexUnlock unlock(mutex);
    MORTISE_RETURN_IF_ERROR(context.Check());
  }
  return absl::OkStatus();
}

bool FetchPool::Close(std::chrono::nanoseconds patience) {
  const MutexLock lock(mutex);
  closed_ = true;
  for (const Jobs* jobs : {&ready_, &taken_}) {
    for (const Job& job : *jobs) {
      job.fetch->may_linger = false;
      job.fetch->cancelled = true;
    }
  }
  has_work_.notify_all();
  const Environment::Time limit = Context::Clock::now() + patience;
  while (threads_ > 0 && Context::Clock::now() < limit)
    mutex.WaitFor(thread_ended_, limit - Context::Clock::now());
  return threads_ == 0;
}

void FetchPool::AfterLastThread(std::function<void()> action) {
  {
    const MutexLock lock(mutex);
    assert(closed_);
    if (threads_ > 0) {
      last_action_ = std::move(action);
      return;
    }
  }
  action();
}

bool FetchPool::ThisThreadMayLinger() {
  return fetch_of_this_thread && fetch_of_this_thread->may_linger;
}

bool FetchPool::FindThread() {
  if (closed_ || ExitGate::is_closed()) return false;
  if (idle_threads_ > ready_.size()) return true;
  if (most_threads_ == 0) {
    // Each call may open a connection. The threads that copy files are often
    // the callers, and take a whole allowance, so we take half of one.
    most_threads_ = (Allowance::Now().Threads(2 * Pace::kMostCalls, 1) + 1) / 2;
  }
  if (threads_ >= most_threads_ || !StartQuietThread([this] { Work(); }))
    return false;
  ++threads_;
  ++idle_threads_;
  return true;
}

FetchPool::Job FetchPool::Start(const std::shared_ptr<Fetch>& fetch) {
  Supply& supply = fetch->source.supply;
  fetch->state = Fetch::State::kRunning;
  return {fetch->source.shared_from_this(), fetch,
          supply.pace.Begin(supply.environment.Now(), /*is_fetch=*/true)};
}

void FetchPool::HandOver(Job job) {
  ready_.push_back(std::move(job));
  has_work_.notify_one();
}

void FetchPool::Run(const Context& context, const Job& job) {
  Fetch& fetch = *job.fetch;
  Supply& supply = job.source->supply;
  Environment& environment = supply.environment;
  std::optional<uint64_t> count;
  Environment::Time start;
  Environment::Time end;
  {
    const MutexUnlock unlock(mutex);
    start = environment.Now();
    const absl::StatusOr<uint64_t> result = CallPlugin(context, fetch);
    end = environment.Now();
    environment.Count("read_ahead.calls", 1);
    if (result.ok()) {
      count = std::min<uint64_t>(*result, fetch.data.size());
      environment.Count("read_ahead.bytes", static_cast<int64_t>(*count));
      if (*count > 0) supply.slowness.Record(*count, end - start);
    } else {
      environment.Count(
          fetch.cancelled ? "read_ahead.cancelled" : "read_ahead.failures", 1);
    }
  }
  supply.pace.End(job.ticket, end, count.value_or(0), end - start);
  fetch.count = count;
  fetch.arrived = end;
  fetch.state = Fetch::State::kEnded;
  fetch.ended.notify_all();
}

void FetchPool::TakeJob() {
  taken_.splice(taken_.begin(), ready_, ready_.begin());
  const auto job = taken_.begin();
  const ExitErrand errand;
  if (!errand.admitted()) job->fetch->cancelled = true;
  const Context own(&job->fetch->cancelled);
  fetch_of_this_thread = job->fetch.get();
  Run(ExitGate::Interruptible(own).WithDeadline(job->fetch->deadline), *job);
  fetch_of_this_thread = nullptr;

  std::shared_ptr<Source> source = std::move(job->source);
  taken_.erase(job);
  if (source->released) {
    // If this was the last call on the reader, the plugin now releases it.
    const MutexUnlock unlock(mutex);
    source.reset();
  }
}

void FetchPool::Work() {
  constexpr std::chrono::seconds kIdleLife(1);
  std::function<void()> action;
  {
    const MutexLock lock(mutex);
    for (bool needed = true; !ready_.empty() || (needed && !closed_);) {
      if (ready_.empty()) {
        needed = mutex.WaitFor(has_work_, kIdleLife);
        continue;
      }
      --idle_threads_;
      TakeJob();
      ++idle_threads_;
      Dispatch();
      needed = true;
    }
    --idle_threads_;
    if (--threads_ == 0) action.swap(last_action_);
    thread_ended_.notify_all();
  }
  if (!action) return;
  const ExitErrand errand;
  if (errand.admitted()) action();
}

}  // namespace mortise::host
