#ifndef MORTISE_PLUGINS_MEMORY_STORE_H_
#define MORTISE_PLUGINS_MEMORY_STORE_H_

#include <type_traits>

#include "base/mutex.h"
#include "mortise/sdk/fork.h"
#include "tree.h"

namespace mortise::memory {

// The tree behind its lock. Every operation goes through With, which is also
// what makes the plugin interruptible and fork-safe.
class Store {
 public:
  explicit Store(size_t old_versions) : tree_(old_versions) {}

  template <typename Function>
  std::invoke_result_t<Function, Tree&> With(const Context& context,
                                             Function function) {
    MORTISE_RETURN_IF_ERROR(context.Check());
    const MutexLock lock(mutex_);
    return function(tree_);
  }

 private:
  ForkSafeMutex mutex_;
  Tree tree_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::memory

#endif  // MORTISE_PLUGINS_MEMORY_STORE_H_
