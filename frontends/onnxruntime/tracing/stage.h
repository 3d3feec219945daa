#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_STAGE_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_STAGE_H_

#include <list>
#include <memory>
#include <string>
#include <unordered_map>

#include "base/mutex.h"
#include "tracing/step.h"

namespace mortise::onnx {

// A run of a program's steps that is traced as one function. Most models are
// one stage. A stage starts out reaching to the end of the program, and learns
// while it is traced where it must be cut, and which of its inputs decide a
// shape. If it is cut before its first step, that step runs op by op.
//
// It keeps a function for each set of input shapes and deciding contents, and
// drops the one that has gone unused for longest. Thread-safe.
class Stage {
 public:
  // The target and the listing must outlive it.
  Stage(const Target& target, const Listing& listing, size_t start);

  // Runs the steps, and gives the number of the next. Throws a Failure.
  size_t Run(Values& slots);

 private:
  struct Extent;
  struct Trace;
  class Tracer;

  std::shared_ptr<const Extent> ExtentTo(size_t end) const;
  // Whether the function takes the slot's value as a tensor. If not, the value
  // is known and is part of the function.
  bool IsArgument(Slot slot, const Value& value) const;
  std::string KeyOf(const Extent& extent, const Values& slots) const;
  // Traces the steps. It gives null if the extent proved wrong, and has been
  // corrected for another try.
  std::shared_ptr<const Trace> Record(std::shared_ptr<const Extent>& extent,
                                      const Values& slots);
  void CallFunction(const Extent& extent, const Trace& trace, Values& slots);
  void RunAlone(Values& slots);

  std::shared_ptr<const Trace> Find(const std::string& key);
  void Keep(std::string key, std::shared_ptr<const Trace> trace);

  using Entries =
      std::list<std::pair<std::string, std::shared_ptr<const Trace>>>;

  const Target& target_;
  const Listing& listing_;
  const size_t start_;
  Mutex mutex_;
  std::shared_ptr<const Extent> extent_ ABSL_GUARDED_BY(mutex_);
  Entries entries_ ABSL_GUARDED_BY(mutex_);  // The latest used comes first.
  std::unordered_map<std::string_view, Entries::iterator> by_key_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_STAGE_H_
