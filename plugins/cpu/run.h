// What a kernel has when it is planned, and when it is run.

#ifndef MORTISE_PLUGINS_CPU_RUN_H_
#define MORTISE_PLUGINS_CPU_RUN_H_

#include <algorithm>
#include <atomic>
#include <functional>
#include <span>
#include <string>

#include "allocator.h"
#include "mortise/sdk/device.h"
#include "vectors/loops.h"
#include "workers.h"

namespace mortise::cpu {

// Work is counted in steps: about what it takes to add two floats from memory.
// A thread takes a piece at a time, and gets none of a job that is not large.
inline constexpr int64_t kPiece = 1 << 15;
inline constexpr int64_t kLarge = 1 << 17;
// Threads that are awake already are worth work that is so many times smaller.
inline constexpr int64_t kAwakeGain = 8;

constexpr int64_t DivideUp(int64_t a, int64_t b) {
  return a / b + (a % b != 0);
}
constexpr int64_t SizeOf(DType dtype) { return dtype.bits / 8; }

// The product of the dimensions from `begin` up to `end`.
int64_t Extent(const Shape& shape, size_t begin, size_t end = MORTISE_MAX_RANK);

// The op has the attributes and dtypes of its row in kernels.cc.
struct Plan {
  const std::string& name() const { return signature.op.name; }
  const Shape& shape(size_t input) const {
    return signature.inputs[input].shape;
  }
  DType dtype(size_t input) const { return signature.inputs[input].dtype; }
  const TensorType& output() const { return signature.outputs[0]; }
  template <typename T>
  const T& Get(std::string_view attribute) const {
    return *signature.op.Find<T>(attribute);
  }

  const Signature& signature;
  const Loops& loops;
  int threads;
};

// Integers that are int32 or int64.
class Indices {
 public:
  Indices(const void* data, DType dtype)
      : data_(data), wide_(dtype == kInt64) {}
  int64_t operator[](int64_t i) const {
    return wide_ ? static_cast<const int64_t*>(data_)[i]
                 : static_cast<const int32_t*>(data_)[i];
  }

 private:
  const void* data_;
  bool wide_;
};

// One launch.
struct Run {
  template <typename T = char>
  const T* in(size_t index) const {
    return reinterpret_cast<const T*>(Address(inputs[index]));
  }
  template <typename T = char>
  T* out(size_t index = 0) const {
    return reinterpret_cast<T*>(Address(outputs[index]));
  }

  // Covers [0, count) with calls of task(begin, end), on threads if the items,
  // of `cost` steps each, are much work.
  absl::Status For(int64_t count, int64_t cost, RangeTask task) const;

  // The same on this thread and in order. It ends at the first failure.
  absl::Status InOrder(
      int64_t count,
      absl::FunctionRef<absl::Status(int64_t begin, int64_t end)> task) const;

  // A task whose one item may take long asks this, and returns if it is true.
  // For then fails.
  bool Ended() const;
  absl::Status Ending() const;

  absl::Status Zero(char* bytes, int64_t size) const;

  // For an output whose shape depends on the data.
  absl::StatusOr<char*> AllocateOutput(const TensorType& type) const;

  const Context& context;
  std::span<const Operand> inputs;
  std::span<const Operand> outputs;
  LaunchAllocator& host;
  Allocator& scratch;  // Work ends with its launch, so the host is not needed.
  Workers& workers;
  // Whether this is a step of a graph whose other steps keep the workers awake.
  bool workers_awake = false;
  mutable std::atomic<mortise_code> ended = MORTISE_OK;  // As Ended saw it.
};

using Computation = std::function<absl::Status(const Run&)>;

// Applies the loop of an op of two inputs to dense elements, `a` and `b`, or to
// `a` and the one element at `b`. y may be an input.
inline void Combine(MapLoop loop, const void* a, const void* b, void* y,
                    int64_t count) {
  const Grid inputs[] = {{a, 0, 1}, {b, 0, 1}};
  loop(inputs, y, 1, count);
}

inline void CombineWithOne(MapLoop loop, const void* a, const void* b, void* y,
                           int64_t count) {
  const Grid inputs[] = {{a, 0, 1}, {b, 0, 0}};
  loop(inputs, y, 1, count);
}

// For an op whose output is a sum of no terms.
Computation Zeros(const Plan& plan);

}  // namespace mortise::cpu

#endif  // MORTISE_PLUGINS_CPU_RUN_H_
