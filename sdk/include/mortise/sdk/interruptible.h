// Makes a call that blocks honour a deadline and cancellation.

#ifndef MORTISE_SDK_INTERRUPTIBLE_H_
#define MORTISE_SDK_INTERRUPTIBLE_H_

#include "absl/functional/function_ref.h"
#include "mortise/sdk/context.h"

namespace mortise {

// Runs `work` on a thread of its own, and gives its result or throws its
// exception. If `context` ends first, this calls `interrupt`, again and again
// until `work` has returned, and gives the context's error whatever `work`
// gave: a library may take the interruption for the end of its input.
//
// `interrupt` runs while `work` does, and must make it return soon. For a
// library that blocks on a socket, call shutdown(socket, SHUT_RDWR), which also
// ends a connect(). Never close the socket there, since its number could be
// given to another file while `work` still uses it.
absl::Status RunInterruptibly(const Context& context,
                              absl::FunctionRef<absl::Status()> work,
                              absl::FunctionRef<void()> interrupt);

}  // namespace mortise

#endif  // MORTISE_SDK_INTERRUPTIBLE_H_
