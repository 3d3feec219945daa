#include "conversion.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "elements.h"

namespace mortise::cpu {
namespace {

template <typename To, typename From>
To Convert(From x) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_same_v<To, bool>) {
    return x != 0;
  } else if constexpr (std::is_floating_point_v<From> && Limits::is_integer) {
    if (std::isnan(x)) return 0;
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    if (x >= static_cast<From>(Limits::max())) return Limits::max();
    return static_cast<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

template <typename From, typename To>
void Cast(const void* from, void* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<To*>(to)[i] = Convert<To>(static_cast<const From*>(from)[i]);
  }
}

// From a dtype that is not narrow, to another such or to bool.
CastLoop FindCast(const Loops& loops, DType from, DType to) {
  if (from == kInt32 && to == kFloat32) return loops.int32_to_float32;
  if (from == kFloat32 && to == kInt32) return loops.float32_to_int32;
  if (from == kFloat32 && to == kFloat64) return loops.float32_to_float64;
  if (from == kFloat64 && to == kFloat32) return loops.float64_to_float32;
  return WithNumber(from, [&]<typename From>(From) -> CastLoop {
    if (to == kBool) return Cast<From, bool>;
    return WithNumber(
        to, []<typename To>(To) -> CastLoop { return Cast<From, To>; });
  });
}

// To a narrow integer. By way of float32 it might round up to the next one.
CastLoop FromFloat64(DType to) {
  if (to == kInt16) return Cast<double, int16_t>;
  return to == kInt8 ? Cast<double, int8_t> : Cast<double, uint8_t>;
}

}  // namespace

Conversion::Conversion(const Loops& loops, DType from, DType to)
    : from_size_(SizeOf(from)), to_size_(SizeOf(to)) {
  if (from == to) return;
  const auto add = [&](CastLoop step) { steps_[step_count_++] = step; };
  if (IsNarrow(from) && to == kFloat32) {
    add(loops.OfNarrow(from).to_float32);
    return;
  }
  if (IsNarrow(from)) add(loops.OfNarrow(from).widen);
  from = ArithmeticOf(from);
  if (!IsNarrow(to) || to == kBool) {
    if (from != to) add(FindCast(loops, from, to));
  } else if (from == kFloat32) {
    add(loops.OfNarrow(to).from_float32);
  } else if (from == kFloat64 && !IsReal(to)) {
    add(FromFloat64(to));
  } else {
    if (from != ArithmeticOf(to)) add(FindCast(loops, from, ArithmeticOf(to)));
    add(loops.OfNarrow(to).narrow);
  }
}

void Conversion::operator()(const void* from, void* to, int64_t count) const {
  if (step_count_ == 0) {
    std::memcpy(to, from, count * to_size_);
    return;
  }
  if (step_count_ == 1) return steps_[0](from, to, count);
  Stretch between[2];
  for (int64_t at = 0; at < count; at += kStretch) {
    const void* source = static_cast<const char*>(from) + at * from_size_;
    for (size_t i = 0; i < step_count_; ++i) {
      char* target = i + 1 == step_count_
                         ? static_cast<char*>(to) + at * to_size_
                         : between[i].bytes;
      steps_[i](source, target, std::min(kStretch, count - at));
      source = target;
    }
  }
}

absl::Status Conversion::All(const Run& run, const char* from, char* to,
                             int64_t count) const {
  if (from == to && !changes()) return absl::OkStatus();
  return run.For(count, 1, [&](int64_t begin, int64_t end) {
    (*this)(from + begin * from_size_, to + begin * to_size_, end - begin);
  });
}

absl::StatusOr<std::unique_ptr<Block>> Conversion::ToScratch(
    const Run& run, const char* from, int64_t count) const {
  MORTISE_ASSIGN_OR_RETURN(std::unique_ptr<Block> block,
                           run.scratch.Allocate(count * to_size_));
  MORTISE_RETURN_IF_ERROR(All(run, from, block->data(), count));
  return block;
}

}  // namespace mortise::cpu
