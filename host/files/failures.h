#ifndef MORTISE_HOST_FILES_FAILURES_H_
#define MORTISE_HOST_FILES_FAILURES_H_

#include <string>
#include <string_view>

#include "base/mutex.h"
#include "mortise/sdk/status.h"

namespace mortise::host {

// Collects the failures of an operation that goes on past them. Thread-safe.
class Failures {
 public:
  // `undone` ends the sentence "3 more were not ...", as "removed" does.
  explicit Failures(std::string_view undone) : undone_(undone) {}

  // `status` is not OK.
  void Add(std::string_view uri, const absl::Status& status);
  size_t count() const;

  // The first failure, with the number of the others and some of their names.
  // OK if there was none.
  absl::Status Summary() const;

 private:
  const std::string_view undone_;
  mutable Mutex mutex_;
  absl::Status first_ ABSL_GUARDED_BY(mutex_);
  std::string names_ ABSL_GUARDED_BY(mutex_);
  size_t count_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_FILES_FAILURES_H_
