// Highway compiles this file once for each target, by including it.

#include "vectors/loops.h"

#include <cassert>

// Each target adds seconds of compiling, so few are kept. SVE's
// vectors have no size, so they cannot be members or elements.
#define HWY_DISABLED_TARGETS                                               \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | \
   HWY_SVE2_128)

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vectors/loops.cc"
#include "hwy/foreach_target.h"
// The rest must follow it.
#include "hwy/highway.h"
#include "vectors/casts-inl.h"
#include "vectors/elementwise-inl.h"
#include "vectors/folds-inl.h"
#include "vectors/maps-inl.h"
#include "vectors/packed-inl.h"
#include "vectors/panels-inl.h"
#include "vectors/pools-inl.h"
#include "vectors/products-inl.h"
#include "vectors/rows-inl.h"
#include "vectors/strips-inl.h"
#include "vectors/thin-inl.h"
#include "vectors/transposes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mortise::cpu::HWY_NAMESPACE {

template <template <typename> typename Fold, typename T>
constexpr FoldLoops kFold = {FoldRows<Fold<WideOf<T>>, T>,
                             FoldColumns<Fold<WideOf<T>>, T>};

template <typename T>
void SetLoops(NumberLoops& loops) {
  loops.sum = kFold<Summing, T>;
  loops.product = kFold<Multiplying, T>;
  loops.max = kFold<Maximising, T>;
  loops.min = kFold<Minimising, T>;
  loops.multiply = Multiplier<Wrapping<T>>::Multiply;
  if constexpr (std::is_floating_point_v<T>) {
    loops.max_pool = {Pool<true, T>, Unpool<true, T>};
    loops.mean_pool = {Pool<false, T>, Unpool<false, T>};
    loops.normalise = MapVectors<Normalising, T, T, 0, 1, 2, 3, 4>;
    loops.greatest = Greatest<T>;
    loops.exp_and_sum = ExpAndSum<T>;
    loops.weigh = Weigh<T>;
    loops.sum_squares = SumSquares<T>;
    loops.blend = Blend<T>;
  }
}

template <typename T>
void SetLoops(NarrowLoops& loops) {
  loops.widen = Widen<T>;
  loops.to_float32 = ToFloat32<T>;
  loops.narrow = loops.from_float32 = Narrow<T>;
  if constexpr (std::is_integral_v<T>) loops.from_float32 = Saturate<T>;
  if constexpr (!std::is_same_v<T, int16_t>) {
    loops.thin = Thin<T>::Multiply;
    loops.pack = Packer<T>::Pack;
  }
}

void SetAllLoops(Loops& loops) {
  loops.target = hwy::TargetName(HWY_TARGET);
  loops.maps = kMapOps;
  loops.select8 = Select<uint8_t>;
  loops.select16 = Select<uint16_t>;
  loops.select32 = Select<uint32_t>;
  loops.select64 = Select<uint64_t>;
  SetLoops<float>(loops.float32);
  SetLoops<double>(loops.float64);
  SetLoops<int32_t>(loops.int32);
  SetLoops<int64_t>(loops.int64);
  SetLoops<Float16>(loops.float16);
  SetLoops<BFloat16>(loops.bfloat16);
  SetLoops<int8_t>(loops.int8);
  SetLoops<uint8_t>(loops.uint8);
  SetLoops<int16_t>(loops.int16);
  loops.int32_to_float32 = ToFloat32<int32_t>;
  loops.float32_to_int32 = Float32ToInt32;
  loops.float32_to_float64 = Float32ToFloat64;
  loops.float64_to_float32 = Float64ToFloat32;
  loops.thin = Thin<float>::Multiply;
  loops.pack = Packer<float>::Pack;
  loops.panel_width = kPanelWidth;
  loops.sum_strip = SumStrip;
  loops.copy_band = CopyBand;
  loops.finish_sums = FinishSums;
  loops.transpose32 = kTranspose32;
  loops.packed_uint4 = {Packed<4, uint8_t>::Unpack, Packed<4, uint8_t>::Dot};
  loops.packed_uint8 = {Packed<8, uint8_t>::Unpack, Packed<8, uint8_t>::Dot};
  loops.packed_int8 = {Packed<8, int8_t>::Unpack, Packed<8, int8_t>::Dot};
}

}  // namespace mortise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mortise::cpu {

HWY_EXPORT(SetAllLoops);

TypedLoop MapOp::For(DType dtype) const {
  if (dtype == kBool) return bools;
  dtype = ArithmeticOf(dtype);
  if (IsReal(dtype)) return dtype.bits == 32 ? float32 : float64;
  return dtype.bits == 32 ? int32 : int64;
}

const NumberLoops& Loops::Of(DType dtype) const {
  if (IsReal(dtype)) return dtype.bits == 64 ? float64 : float32;
  return dtype.bits == 64 ? int64 : int32;
}

const NarrowLoops& Loops::OfNarrow(DType dtype) const {
  assert(IsNarrow(dtype));
  if (IsReal(dtype)) return dtype == kFloat16 ? float16 : bfloat16;
  if (dtype == kInt16) return int16;
  return dtype == kInt8 ? int8 : uint8;
}

MapLoop Loops::Map(std::string_view op, DType dtype) const {
  for (const MapOp& each : maps) {
    if (each.name == op && each.For(dtype).dtype == dtype) {
      return each.For(dtype).loop;
    }
  }
  assert(false && "the table has no such loop");
  return nullptr;
}

MapLoop Loops::Select(DType dtype) const {
  if (IsNarrow(dtype)) return dtype.bits == 8 ? select8 : select16;
  return dtype.bits == 32 ? select32 : select64;
}

absl::StatusOr<Loops> ChooseLoops(std::string_view target) {
  std::string names = "best";
  // The best comes first.
  const auto targets = hwy::SupportedAndGeneratedTargets();
  for (const int64_t each : targets) {
    if (target == "best" || target == hwy::TargetName(each)) {
      // Highway's own choice is the whole process's, so we keep another.
      hwy::ChosenTarget chosen;
      chosen.Update(each);
      const auto& table = HWY_DISPATCH_TABLE(SetAllLoops);
      Loops loops{};
      table[std::size(table) == 1 ? 0 : chosen.GetIndex()](loops);
      loops.prefer_onednn = each == targets.front() && each != HWY_AVX2;
      return loops;
    }
    names += Cat(", ", hwy::TargetName(each));
  }
  return Error(MORTISE_INVALID_ARGUMENT, "option vectors is ", Quote(target),
               "; on this processor it must be one of ", names);
}

}  // namespace mortise::cpu
#endif  // HWY_ONCE
