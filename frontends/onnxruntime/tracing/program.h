#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_PROGRAM_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_PROGRAM_H_

#include <map>
#include <memory>

#include "tracing/stage.h"

namespace mortise::onnx {

// Gives a constant: known if it is small, and otherwise a weight. `is_shared`
// says that it is kept as it is, so that others who ask may get the same one.
using LoadConstant =
    absl::FunctionRef<Value(const Operand& constant, bool is_shared)>;

// A graph that is ready to run, with its weights on the device. Thread-safe.
// Its methods throw a Failure.
class Program {
 public:
  // Every node must be one that WhyDeclined accepts. The target must outlive
  // the program.
  Program(const Target& target, Graph graph, LoadConstant load);

  // An input may be known, or a tensor on the target or its hardware. So may
  // each output be.
  Values Run(Values inputs) const;

 private:
  Stage& StageAt(size_t start) const;

  const Target& target_;
  const Listing listing_;
  mutable Mutex mutex_;
  // By the number of the first step. Each is made when a run first reaches it.
  mutable std::map<size_t, Stage> stages_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_PROGRAM_H_
