// The loops that go element by element, and how an entry of the table in
// elementwise-inl.h is made of a function.

// Highway includes this once for each target.
#if defined(MORTISE_PLUGINS_CPU_VECTORS_MAPS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef MORTISE_PLUGINS_CPU_VECTORS_MAPS_INL_H_
#undef MORTISE_PLUGINS_CPU_VECTORS_MAPS_INL_H_
#else
#define MORTISE_PLUGINS_CPU_VECTORS_MAPS_INL_H_
#endif

#include <utility>

#include "vectors/lanes-inl.h"
#include "vectors/loops.h"

HWY_BEFORE_NAMESPACE();
namespace mortise::cpu::HWY_NAMESPACE {

// A row of an input, which may be one element broadcast.
template <typename D>
class Source {
 public:
  HWY_INLINE Source(const Grid& grid, int64_t row)
      : elements_(grid.Row<hn::TFromD<D>>(row)),
        dense_(grid.column != 0),
        first_(hn::Set(D(), *elements_)) {}

  HWY_INLINE hn::Vec<D> Load(int64_t at, int64_t columns) const {
    return dense_ ? LoadSome(D(), elements_ + at, columns - at) : first_;
  }

 private:
  const hn::TFromD<D>* elements_;
  bool dense_;
  hn::Vec<D> first_;
};

// Bools, as many as a vector of T has lanes.
template <typename T>
using Bools = hn::Rebind<uint8_t, Tag<T>>;

template <typename T>
HWY_INLINE void StoreResult(Vector<T> y, void* output, int64_t at,
                            int64_t count) {
  StoreSome(y, Tag<T>(), static_cast<T*>(output) + at, count);
}

template <typename T>
HWY_INLINE void StoreResult(hn::Mask<Tag<T>> holds, void* output, int64_t at,
                            int64_t count) {
  const Tag<hwy::MakeUnsigned<T>> bits;
  const auto ones =
      hn::IfThenElseZero(hn::RebindMask(bits, holds), hn::Set(bits, 1));
  uint8_t* y = static_cast<uint8_t*>(output) + at;
  if constexpr (sizeof(T) == 1) {
    StoreSome(ones, bits, y, count);
  } else {
    StoreSome(hn::TruncateTo(Bools<T>(), ones), Bools<T>(), y, count);
  }
}

template <typename T>
HWY_INLINE void StoreWhole(Vector<T> y, void* output, int64_t at) {
  hn::StoreU(y, Tag<T>(), static_cast<T*>(output) + at);
}

template <typename T>
HWY_INLINE void StoreWhole(hn::Mask<Tag<T>> holds, void* output, int64_t at) {
  StoreResult<T>(holds, output, at, kLanes<T>);
}

// Applies a function to the first `whole` elements of each row, which fill
// whole vectors. It has no branch but its loops': a broadcast input is read
// again and again from one vector in memory.
template <typename Function, typename T, size_t... kInputs>
HWY_NOINLINE HWY_FLATTEN void MapWhole(const Grid* inputs, void* output,
                                       int64_t rows, int64_t columns,
                                       int64_t whole) {
  const Tag<T> d;
  T repeated[sizeof...(kInputs)][kLanes<T>];
  const int64_t steps[] = {inputs[kInputs].column * kLanes<T>...};
  for (int64_t row = 0; row < rows; ++row) {
    const T* x[] = {inputs[kInputs].template Row<T>(row)...};
#pragma GCC unroll 5
    for (size_t i = 0; i < sizeof...(kInputs); ++i) {
      if (steps[i] != 0) continue;
      hn::StoreU(hn::Set(d, *x[i]), d, repeated[i]);
      x[i] = repeated[i];
    }
    const int64_t end = row * columns + whole;
    for (int64_t at = row * columns; at < end; at += kLanes<T>) {
      StoreWhole<T>(Function()(hn::LoadU(d, x[kInputs])...), output, at);
      (..., (x[kInputs] += steps[kInputs]));
    }
  }
}

using WholeLoop = void (*)(const Grid* inputs, void* output, int64_t rows,
                           int64_t columns, int64_t whole);

// The ragged end of each row goes through the same loop, in padded copies.
template <typename T, typename Result, size_t kCount>
HWY_NOINLINE void MapRows(WholeLoop loop, const Grid* inputs, void* output,
                          int64_t rows, int64_t columns) {
  const int64_t rest = columns % kLanes<T>;
  const int64_t whole = columns - rest;
  if (whole > 0) loop(inputs, output, rows, columns, whole);
  for (int64_t row = 0; rest > 0 && row < rows; ++row) {
    const Tag<T> d;
    T ends[kCount][kLanes<T>];
    Grid copies[kCount];
    for (size_t i = 0; i < kCount; ++i) {
      hn::StoreU(Source<Tag<T>>(inputs[i], row).Load(whole, columns), d,
                 ends[i]);
      copies[i] = {ends[i], 0, 1};
    }
    Result results[kLanes<T>];
    loop(copies, results, 1, kLanes<T>, kLanes<T>);
    std::memcpy(static_cast<Result*>(output) + row * columns + whole, results,
                rest * sizeof(Result));
  }
}

// The function gives a vector of T, or a mask if Result is a byte.
template <typename Function, typename T, typename Result, size_t... kInputs>
void MapVectors(const Grid* inputs, void* output, int64_t rows,
                int64_t columns) {
  constexpr size_t kCount = sizeof...(kInputs);
  // An input that stands alone is never broadcast, and so is dense.
  const Grid dense{inputs[0].data, 0, 1};
  if (kCount == 1) {
    inputs = &dense;
    columns *= std::exchange(rows, 1);
  }
  MapRows<T, Result, kCount>(MapWhole<Function, T, kInputs...>, inputs, output,
                             rows, columns);
}

// For a function of two elements, where vectors do not help.
template <typename Function, typename T>
void OneByOne(const Grid* inputs, void* output, int64_t rows, int64_t columns) {
  T* y = static_cast<T*>(output);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < columns; ++i) {
      *y++ = Function()(inputs[0].Row<T>(row)[i * inputs[0].column],
                        inputs[1].Row<T>(row)[i * inputs[1].column]);
    }
  }
}

// T is unsigned, and stands for every dtype of its size.
template <typename T>
void Select(const Grid* inputs, void* output, int64_t rows, int64_t columns) {
  const Tag<T> d;
  for (int64_t row = 0; row < rows; ++row) {
    const Source<Bools<T>> condition(inputs[0], row);
    const Source<Tag<T>> a(inputs[1], row);
    const Source<Tag<T>> b(inputs[2], row);
    for (int64_t i = 0; i < columns; i += kLanes<T>) {
      const auto bytes = condition.Load(i, columns);
      Vector<T> holds;
      if constexpr (sizeof(T) == 1) {
        holds = bytes;
      } else if constexpr (sizeof(T) == 8) {
        holds = hn::PromoteTo(
            d, hn::PromoteTo(hn::Rebind<uint32_t, Tag<T>>(), bytes));
      } else {
        holds = hn::PromoteTo(d, bytes);
      }
      StoreSome(hn::IfThenElse(hn::Eq(holds, hn::Zero(d)), b.Load(i, columns),
                               a.Load(i, columns)),
                d, static_cast<T*>(output) + row * columns + i, columns - i);
    }
  }
}

// The dtypes that an entry takes, and how. The 16-bit floats go with float32,
// and the narrow integers with int32.
enum Forms : unsigned {
  kSingles = 1 << 0,
  kDoubles = 1 << 1,
  kIntegers = 1 << 2,
  kBools = 1 << 3,
  kFloats = kSingles | kDoubles,
  kNumbers = kFloats | kIntegers,

  // Integers are given to the function as unsigned, so that they wrap around.
  kWrapping = 1 << 4,
  // float32 is converted to float64 for the function, and back.
  kInDoubles = 1 << 5,
  // The function takes two elements, and not two vectors.
  kOneByOne = 1 << 6,
};

template <unsigned kForms, typename Function, typename T>
constexpr void AddLoop(MapOp& op, TypedLoop& slot) {
  using Lane = std::conditional_t<(kForms & kWrapping) != 0, Wrapping<T>, T>;
  using V = Vector<Lane>;
  slot.dtype = sizeof(T) == 1 ? kBool : kDTypeOf<T>;
  if constexpr ((kForms & kOneByOne) != 0) {
    op.inputs = 2;
    slot.loop = OneByOne<Function, Lane>;
  } else if constexpr (std::is_invocable_v<Function, V>) {
    op.inputs = 1;
    constexpr bool kCompares =
        !std::is_same_v<std::invoke_result_t<Function, V>, V>;
    op.compares = kCompares;
    slot.loop = MapVectors<Function, Lane,
                           std::conditional_t<kCompares, uint8_t, Lane>, 0>;
  } else if constexpr (std::is_invocable_v<Function, V, V>) {
    op.inputs = 2;
    constexpr bool kCompares =
        !std::is_same_v<std::invoke_result_t<Function, V, V>, V>;
    op.compares = kCompares;
    slot.loop = MapVectors<Function, Lane,
                           std::conditional_t<kCompares, uint8_t, Lane>, 0, 1>;
  } else {
    op.inputs = 3;
    slot.loop = MapVectors<Function, Lane, Lane, 0, 1, 2>;
  }
}

// The function takes a vector for each input. It gives a vector, or a mask if
// the output is bool.
template <unsigned kForms, typename Function>
constexpr MapOp Entry(std::string_view name, Function /*function*/,
                      MapTraits traits = {}) {
  using Single = std::conditional_t<(kForms & kInDoubles) != 0, double, float>;
  MapOp op{name, 0, false, traits};
  if constexpr ((kForms & kSingles) != 0) {
    AddLoop<kForms, Function, Single>(op, op.float32);
  }
  if constexpr ((kForms & kDoubles) != 0) {
    AddLoop<kForms, Function, double>(op, op.float64);
  }
  if constexpr ((kForms & kIntegers) != 0) {
    AddLoop<kForms, Function, int32_t>(op, op.int32);
    AddLoop<kForms, Function, int64_t>(op, op.int64);
  }
  if constexpr ((kForms & kBools) != 0) {
    AddLoop<kForms, Function, uint8_t>(op, op.bools);
  }
  return op;
}

}  // namespace mortise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MORTISE_PLUGINS_CPU_VECTORS_MAPS_INL_H_
