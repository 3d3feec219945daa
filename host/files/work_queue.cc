#include "files/work_queue.h"

#include <cassert>

#include "base/allowance.h"
#include "base/exception.h"
#include "base/per_process.h"
#include "base/thread.h"

namespace mortise::host {
namespace {

// A local copy has its source, its target and the target's directory open.
constexpr int64_t kDescriptorsOfTask = 3;

// The threads of all the queues in the process.
struct Workforce {
  std::atomic<size_t> threads = 0;
};

}  // namespace

void WorkQueue::Add(Task task, size_t weight) {
  assert(weight <= jobs_);
  {
    const MutexLock lock(mutex_);
    while (tasks_.size() >= longest_) mutex_.Wait(has_room_);
    if (threads_.size() < jobs_) Hire();
    if (!threads_.empty()) {
      tasks_.emplace_back(std::move(task), weight);
      if (CanStart()) has_work_.notify_one();
      return;
    }
  }
  Run(task);
}

void WorkQueue::Hire() {
  if (allowed_threads_ == 0) {
    allowed_threads_ = Allowance::Now().Threads(SIZE_MAX, kDescriptorsOfTask);
    threads_.reserve(jobs_);
  }
  std::atomic<size_t>& all = PerProcess<Workforce>::Shared().threads;
  std::thread thread;
  if (all++ < allowed_threads_) thread = TryThread([this] { Work(); });
  if (thread.joinable()) {
    threads_.push_back(std::move(thread));
  } else {
    --all;
  }
}

absl::Status WorkQueue::Finish(const absl::Status& producer) {
  Record(producer);
  std::vector<std::thread> threads;
  {
    const MutexLock lock(mutex_);
    closed_ = true;
    threads.swap(threads_);
  }
  has_work_.notify_all();
  for (std::thread& thread : threads) {
    thread.join();
    --PerProcess<Workforce>::Shared().threads;
  }
  const MutexLock lock(mutex_);
  return first_failure_;
}

void WorkQueue::Record(const absl::Status& status) {
  if (status.ok()) return;
  const MutexLock lock(mutex_);
  // A copy that shares nothing with the status of another thread.
  if (first_failure_.ok())
    first_failure_ = WithMessage(status, MessageOf(status));
  failed_ = true;
}

bool WorkQueue::CanStart() const {
  return !tasks_.empty() && running_ + tasks_.front().second <= jobs_;
}

void WorkQueue::Run(const Task& task) {
  try {
    if (!failed_) Record(task(context_));
  } catch (const std::exception& error) {
    Record(ErrorForException(error));
  }
}

void WorkQueue::Work() {
  for (size_t weight = 0;;) {
    Task task;
    {
      const MutexLock lock(mutex_);
      running_ -= weight;  // Of the task that this thread has just ended.
      while (!CanStart() && !(closed_ && tasks_.empty()))
        mutex_.Wait(has_work_);
      if (tasks_.empty()) break;
      std::tie(task, weight) = std::move(tasks_.front());
      tasks_.pop_front();
      running_ += weight;
      // A heavy task that has ended makes room for several.
      if (CanStart()) has_work_.notify_one();
    }
    has_room_.notify_one();
    Run(task);
  }
  has_work_.notify_one();
}

}  // namespace mortise::host
