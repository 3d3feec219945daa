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

// An input that stands alone is never broadcast, and so is dense.
template <typename Function, typename T>
HWY_FLATTEN void Unary(const Grid* inputs, void* output, int64_t rows,
                       int64_t columns) {
  const T* x = inputs[0].Row<T>(0);
  const int64_t count = rows * columns;
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    StoreResult<T>(Function()(LoadSome(Tag<T>(), x + i, count - i)), output, i,
                   count - i);
  }
}

template <typename Function, typename T>
HWY_FLATTEN void Binary(const Grid* inputs, void* output, int64_t rows,
                        int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const Source<Tag<T>> a(inputs[0], row);
    const Source<Tag<T>> b(inputs[1], row);
    for (int64_t i = 0; i < columns; i += kLanes<T>) {
      StoreResult<T>(Function()(a.Load(i, columns), b.Load(i, columns)), output,
                     row * columns + i, columns - i);
    }
  }
}

template <typename Function, typename T>
HWY_FLATTEN void Ternary(const Grid* inputs, void* output, int64_t rows,
                         int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const Source<Tag<T>> a(inputs[0], row);
    const Source<Tag<T>> b(inputs[1], row);
    const Source<Tag<T>> c(inputs[2], row);
    for (int64_t i = 0; i < columns; i += kLanes<T>) {
      StoreResult<T>(Function()(a.Load(i, columns), b.Load(i, columns),
                                c.Load(i, columns)),
                     output, row * columns + i, columns - i);
    }
  }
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
    op.compares = !std::is_same_v<std::invoke_result_t<Function, V>, V>;
    slot.loop = Unary<Function, Lane>;
  } else if constexpr (std::is_invocable_v<Function, V, V>) {
    op.inputs = 2;
    op.compares = !std::is_same_v<std::invoke_result_t<Function, V, V>, V>;
    slot.loop = Binary<Function, Lane>;
  } else {
    op.inputs = 3;
    slot.loop = Ternary<Function, Lane>;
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
