#ifndef MORTISE_HOST_UNFORKED_H_
#define MORTISE_HOST_UNFORKED_H_

#include <utility>

#include "mortise/sdk/fork.h"
#include "mortise/sdk/status.h"

namespace mortise::host {

inline absl::Status InheritedError() {
  return Error(MORTISE_FAILED_PRECONDITION,
               "it was opened before fork() and cannot be used in the child; "
               "create a new host there");
}

// Holds a smart pointer to something of a plugin's. Unless that is fork-safe, a
// forked child may neither use it nor release it.
template <typename Pointer>
class Unforked {
 public:
  Unforked(Pointer pointer, bool fork_safe)
      : pointer_(std::move(pointer)), fork_safe_(fork_safe) {}
  Unforked(const Unforked&) = delete;
  Unforked& operator=(const Unforked&) = delete;
  ~Unforked() {
    if (usable()) pointer_.~Pointer();
  }

  bool usable() const { return fork_safe_ || !stamp_.inherited(); }
  absl::Status Check() const {
    return usable() ? absl::OkStatus() : InheritedError();
  }
  const Pointer& operator->() const { return pointer_; }
  const Pointer& pointer() const { return pointer_; }

 private:
  union {
    Pointer pointer_;
  };
  bool fork_safe_;
  ProcessStamp stamp_;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_UNFORKED_H_
