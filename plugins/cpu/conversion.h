// Conversions among dtypes, as Cast defines them.
//
// They are also how the plugin does arithmetic on the 8-bit and 16-bit dtypes,
// for which it has no loops: a kernel converts a piece of its input into a
// buffer, computes in float32 or int32, and converts the results back.

#ifndef MORTISE_PLUGINS_CPU_CONVERSION_H_
#define MORTISE_PLUGINS_CPU_CONVERSION_H_

#include <array>
#include <memory>

#include "run.h"

namespace mortise::cpu {

// So many elements make a buffer that stays in the first cache.
inline constexpr int64_t kStretch = 512;

// Room for kStretch elements of any dtype.
struct Stretch {
  alignas(Block::kAlignment) char bytes[kStretch * 8];
};

// Calls task(at, count) for each stretch of `length` elements from `start` on,
// until the run ends.
template <typename Task>
void ByStretches(const Run& run, int64_t start, int64_t length,
                 const Task& task) {
  for (int64_t at = 0; at < length; at += kStretch) {
    if (at % kLarge == kLarge - kStretch && run.Ended()) return;
    task(start + at, std::min(kStretch, length - at));
  }
}

// Working memory that a task may take on any thread, unlike Run::scratch. It
// must be no larger than a piece of work needs.
class Buffer {
 public:
  // What it held before is lost. The memory starts a line of the cache.
  char* Reserve(int64_t size) {
    if (size > size_) {
      bytes_ = std::make_unique_for_overwrite<char[]>(size + Block::kAlignment);
      size_ = size;
    }
    const auto address = reinterpret_cast<uintptr_t>(bytes_.get());
    return bytes_.get() + (-address & (Block::kAlignment - 1));
  }

 private:
  std::unique_ptr<char[]> bytes_;
  int64_t size_ = 0;
};

class Conversion {
 public:
  Conversion(const Loops& loops, DType from, DType to);

  // False if the two dtypes are the same, and so it only copies.
  bool changes() const { return step_count_ > 0; }
  int64_t from_size() const { return from_size_; }
  int64_t to_size() const { return to_size_; }

  void operator()(const void* from, void* to, int64_t count) const;

  // Gives `count` elements of x, from `at` on: converted into the buffer, or
  // where they lie if they need no change.
  const char* Read(const void* x, int64_t at, int64_t count,
                   void* buffer) const {
    const char* from = static_cast<const char*>(x) + at * from_size_;
    if (!changes()) return from;
    (*this)(from, buffer, count);
    return static_cast<const char*>(buffer);
  }

  const char* Read(const void* x, int64_t at, int64_t count,
                   Buffer& buffer) const {
    return Read(x, at, count,
                changes() ? buffer.Reserve(count * to_size_) : nullptr);
  }

  // Sets `count` elements of y, from `at` on, to what compute(target) writes.
  // The target is the buffer, or y itself if the results need no change.
  template <typename Compute>
  void Write(void* y, int64_t at, int64_t count, void* buffer,
             const Compute& compute) const {
    char* to = static_cast<char*>(y) + at * to_size_;
    compute(changes() ? static_cast<char*>(buffer) : to);
    if (changes()) (*this)(buffer, to, count);
  }

  // Converts a whole tensor, on the run's threads. If it only copies, `to` may
  // be `from`.
  absl::Status All(const Run& run, const char* from, char* to,
                   int64_t count) const;

  // The same into scratch memory.
  absl::StatusOr<std::unique_ptr<Block>> ToScratch(const Run& run,
                                                   const char* from,
                                                   int64_t count) const;

 private:
  std::array<CastLoop, 3> steps_{};
  size_t step_count_ = 0;
  int64_t from_size_, to_size_;
};

// To the dtype of a dtype's arithmetic, and back.
struct Widening {
  Widening(const Loops& loops, DType dtype)
      : up(loops, dtype, ArithmeticOf(dtype)),
        down(loops, ArithmeticOf(dtype), dtype) {}
  Conversion up, down;
};

}  // namespace mortise::cpu

#endif  // MORTISE_PLUGINS_CPU_CONVERSION_H_
