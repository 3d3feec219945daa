#include "files/work_queue.h"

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
  std::unique_lock lock(mutex_);
  has_room_.wait(lock, [&] { return tasks_.size() < longest_; });
  if (threads_.size() < jobs_) Hire();
  if (threads_.empty()) {
    lock.unlock();
    return Run(task);
  }
  tasks_.emplace_back(std::move(task), weight);
  if (CanStart()) has_work_.notify_one();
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
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }
  has_work_.notify_all();
  for (std::thread& thread : std::exchange(threads_, {})) {
    thread.join();
    --PerProcess<Workforce>::Shared().threads;
  }
  return first_failure_;
}

void WorkQueue::Record(const absl::Status& status) {
  if (status.ok()) return;
  const std::lock_guard lock(mutex_);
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
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock,
                   [&] { return CanStart() || (closed_ && tasks_.empty()); });
    if (tasks_.empty()) break;
    auto [task, weight] = std::move(tasks_.front());
    tasks_.pop_front();
    running_ += weight;
    // A heavy task that has ended makes room for several.
    if (CanStart()) has_work_.notify_one();
    lock.unlock();
    has_room_.notify_one();
    Run(task);
    task = nullptr;
    lock.lock();
    running_ -= weight;
  }
  has_work_.notify_one();
}

}  // namespace mortise::host
