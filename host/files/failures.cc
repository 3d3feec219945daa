#include "files/failures.h"

#include <cassert>

#include "mortise/sdk/text.h"

namespace mortise::host {
namespace {

constexpr size_t kMostNamed = 10;

}  // namespace

void Failures::Add(std::string_view uri, const absl::Status& status) {
  assert(!status.ok());
  const MutexLock lock(mutex_);
  if (count_ == 0) {
    // A copy that shares nothing with the status of another thread.
    first_ = WithMessage(status, MessageOf(status));
  } else if (count_ <= kMostNamed) {
    names_ += Cat(count_ == 1 ? "" : ", ", Quote(uri));
  }
  ++count_;
}

size_t Failures::count() const {
  const MutexLock lock(mutex_);
  return count_;
}

absl::Status Failures::Summary() const {
  const MutexLock lock(mutex_);
  if (count_ <= 1) return first_;
  return WithMessage(first_, Cat(first_.message(), " (and ", count_ - 1,
                                 " more were not ", undone_, ": ", names_,
                                 count_ - 1 > kMostNamed ? ", ...)" : ")"));
}

}  // namespace mortise::host
