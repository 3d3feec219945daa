// Ops that move elements by a fixed pattern. Each is a few strided copies.

#include <cstdlib>
#include <cstring>

#include "conversion.h"
#include "elements.h"
#include "kernels.h"
#include "walk.h"

namespace mortise::cpu {
namespace {

// The two tensors of a copy's walk.
constexpr size_t kFrom = 0;
constexpr size_t kTo = 1;

// Where a copy's elements come from, if not from an input.
constexpr int kFillValue = -1;
constexpr int kOutput = -2;

using CopyLoop = void (*)(const Walk&, const Walk::Tile&, const char*, char*);

template <typename T>
void CopyTile(const Walk& walk, const Walk::Tile& tile, const char* source,
              char* target) {
  const T* from = reinterpret_cast<const T*>(source) + tile.offsets[kFrom];
  T* to = reinterpret_cast<T*>(target) + tile.offsets[kTo];
  const Offsets down = walk.row().strides;
  const Offsets across = walk.column().strides;
  const int64_t rows = tile.rows;
  const int64_t columns = tile.columns;
  if (across[kTo] == 1 && (across[kFrom] == 1 || across[kFrom] == 0) &&
      columns >= 8) {
    for (int64_t row = 0; row < rows; ++row) {
      T* line = to + row * down[kTo];
      int64_t done = across[kFrom] == 1 ? columns : 1;
      std::memcpy(line, from + row * down[kFrom], done * sizeof(T));
      // One element fills a row by doubling.
      for (; done < columns; done *= 2) {
        std::memcpy(line + done, line,
                    std::min(done, columns - done) * sizeof(T));
      }
    }
    return;
  }
  // In narrow bands, a transposition uses the whole of each line that it loads.
  constexpr int64_t kBand = 16;
  for (int64_t left = 0; left < columns; left += kBand) {
    const int64_t right = std::min(left + kBand, columns);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = left; i < right; ++i) {
        to[row * down[kTo] + i * across[kTo]] =
            from[row * down[kFrom] + i * across[kFrom]];
      }
    }
  }
}

// A box of elements, with its strides and its corner on either side.
struct Box {
  Box(const Shape& shape, const Shape& from, const Shape& to) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      axes.push_back({shape[axis], {from[axis], to[axis]}});
    }
  }

  void Shift(size_t side, size_t axis, int64_t count) {
    corner[side] += count * axes[axis].strides[side];
  }
  // Reads backwards along an axis, from its element `start`.
  void Mirror(size_t axis, int64_t start) {
    Shift(kFrom, axis, start);
    axes[axis].strides[kFrom] *= -1;
  }

  std::vector<Axis> axes;
  Offsets corner{};
};

class Copies {
 public:
  explicit Copies(const Plan& plan)
      : size_(SizeOf(plan.output().dtype)),
        loop_(WithBits(plan.output().dtype,
                       []<typename T>(T) -> CopyLoop { return CopyTile<T>; })),
        transpose_(size_ == 4 ? plan.loops.transpose32 : nullptr) {
    if (const auto* value = plan.signature.op.Find<double>("value")) {
      Conversion(plan.loops, kFloat64, plan.output().dtype)(value, value_, 1);
    }
  }

  // They run in the order in which they are added.
  Copies& Add(int source, const Box& box) {
    std::vector<Axis> axes = Walk(box.axes).axes();
    // The axis along which the source is dense goes into the tiles.
    const auto dense = std::find_if(
        axes.begin(), axes.end() - 1,
        [](const Axis& axis) { return std::abs(axis.strides[kFrom]) == 1; });
    if (dense != axes.end() - 1) std::rotate(dense, dense + 1, axes.end() - 1);
    Walk walk(axes);
    if (walk.count() > 0)
      copies_.push_back({source, box.corner, std::move(walk)});
    return *this;
  }

  Copies& Fill(const Shape& shape) {
    return Add(kFillValue,
               Box(shape, Shape(shape.size(), 0), StridesOf(shape)));
  }

  absl::Status operator()(const Run& run) const { return To(run, 0); }

  // Each box lands so many elements further on in the output than it says.
  absl::Status To(const Run& run, int64_t shift) const {
    for (const Copy& copy : copies_) {
      const char* from = copy.source == kFillValue ? value_
                         : copy.source == kOutput  ? run.out()
                                                   : run.in(copy.source);
      from += copy.corner[kFrom] * size_;
      char* to = run.out() + (copy.corner[kTo] + shift) * size_;
      if (Transposes(copy.walk)) {
        MORTISE_RETURN_IF_ERROR(InBlocks(run, copy.walk, from, to));
        continue;
      }
      MORTISE_RETURN_IF_ERROR(
          run.For(copy.walk.count(), 1, [&](int64_t begin, int64_t end) {
            copy.walk.Cover(begin, end, [&](const Walk::Tile& tile) {
              loop_(copy.walk, tile, from, to);
            });
          }));
    }
    return absl::OkStatus();
  }

 private:
  struct Copy {
    int source;
    Offsets corner;
    Walk walk;
  };

  static bool Transposes(const Walk& walk) {
    return walk.row().strides[kFrom] == 1 && walk.column().strides[kTo] == 1 &&
           walk.column().strides[kFrom] > 1;
  }

  // Whole rows of the target would use little of each line that they load.
  absl::Status InBlocks(const Run& run, const Walk& walk, const char* from,
                        char* to) const {
    const int64_t rows = walk.row().size;
    const int64_t columns = walk.column().size;
    const int64_t height = std::min<int64_t>(rows, 64);
    const int64_t width = std::min(columns, kPiece / 2 / height);
    const int64_t across = DivideUp(columns, width);
    const int64_t blocks = DivideUp(rows, height) * across;
    return run.For(walk.count() / rows / columns * blocks, height * width + 16,
                   [&](int64_t begin, int64_t end) {
                     for (int64_t i = begin; i < end; ++i) {
                       const int64_t top = i % blocks / across * height;
                       const int64_t left = i % across * width;
                       const int64_t position =
                           (i / blocks * rows + top) * columns + left;
                       CopyBlock(walk,
                                 {position, walk.At(position),
                                  std::min(height, rows - top),
                                  std::min(width, columns - left)},
                                 from, to);
                     }
                   });
  }

  void CopyBlock(const Walk& walk, const Walk::Tile& block, const char* from,
                 char* to) const {
    if (!transpose_ || std::min(block.rows, block.columns) < 4) {
      return loop_(walk, block, from, to);
    }
    transpose_(reinterpret_cast<const uint32_t*>(from) + block.offsets[kFrom],
               walk.column().strides[kFrom],
               reinterpret_cast<uint32_t*>(to) + block.offsets[kTo],
               walk.row().strides[kTo], block.rows, block.columns);
  }

  int64_t size_;  // Of an element.
  CopyLoop loop_;
  TransposeLoop transpose_;
  alignas(8) char value_[8] = {};
  std::vector<Copy> copies_;
};

// The whole of an input, at the output's corner.
Box InputBox(const Plan& plan, size_t input) {
  return {plan.shape(input), StridesOf(plan.shape(input)),
          StridesOf(plan.output().shape)};
}

// Axis by axis, the margins mirror what the output has so far.
void AddMirrors(const Plan& plan, int64_t skipped, Copies& copies) {
  const Integers& paddings = plan.Get<Integers>("paddings");
  const Shape strides = StridesOf(plan.output().shape);
  Shape filled = plan.shape(0);
  for (size_t axis = 0; axis < filled.size(); ++axis) {
    const auto mirror = [&](int64_t from, int64_t to, int64_t count) {
      Box box(filled, strides, strides);
      for (size_t later = axis + 1; later < filled.size(); ++later) {
        box.Shift(kFrom, later, paddings[2 * later]);
        box.Shift(kTo, later, paddings[2 * later]);
      }
      box.axes[axis].size = count;
      box.Shift(kTo, axis, to);
      box.Mirror(axis, from);
      copies.Add(kOutput, box);
    };
    const int64_t before = paddings[2 * axis];
    const int64_t end = before + filled[axis];
    mirror(2 * before - 1 + skipped, 0, before);
    mirror(end - 1 - skipped, end, paddings[2 * axis + 1]);
    filled[axis] = plan.output().shape[axis];
  }
}

class UpdateSlice {
 public:
  explicit UpdateSlice(const Plan& plan)
      : whole_(plan),
        update_(plan),
        shape_(plan.shape(0)),
        strides_(StridesOf(shape_)),
        start_dtype_(plan.dtype(2)) {
    whole_.Add(0, InputBox(plan, 0));
    Box box = InputBox(plan, 1);
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      const int64_t size = plan.shape(1)[axis];
      // The step to a second element that does not exist may be of any size.
      const int64_t step = size > 1 ? plan.Get<Integers>("strides")[axis] : 1;
      box.axes[axis].strides[kTo] *= step;
      spans_.push_back(size == 0 ? 0 : (size - 1) * step + 1);
    }
    update_.Add(1, box);
  }

  absl::Status operator()(const Run& run) const {
    const Indices start(run.in(2), start_dtype_);
    int64_t corner = 0;
    for (int64_t axis = 0; axis < std::ssize(shape_); ++axis) {
      const int64_t most = shape_[axis] - spans_[axis];
      if (start[axis] < 0 || start[axis] > most) {
        return Error(MORTISE_INVALID_ARGUMENT, "element ", axis,
                     " of start is ", start[axis],
                     "; for the update to fit, it must be from 0 to ", most);
      }
      corner += start[axis] * strides_[axis];
    }
    // A compiled graph may have the output overwrite x.
    if (run.in(0) != run.out()) MORTISE_RETURN_IF_ERROR(whole_(run));
    return update_.To(run, corner);
  }

 private:
  Copies whole_, update_;
  Shape shape_, strides_;
  Shape spans_;  // From the update's first element to its last, on each axis.
  DType start_dtype_;
};

}  // namespace

Computation PlanFill(const Plan& plan) {
  return Copies(plan).Fill(plan.output().shape);
}

Computation PlanTranspose(const Plan& plan) {
  const Shape strides = StridesOf(plan.shape(0));
  Shape from;
  for (const int64_t axis : plan.Get<Integers>("perm")) {
    from.push_back(strides[axis]);
  }
  const Shape& shape = plan.output().shape;
  return Copies(plan).Add(0, Box(shape, from, StridesOf(shape)));
}

Computation PlanConcat(const Plan& plan) {
  const int64_t axis = plan.Get<int64_t>("axis");
  Copies copies(plan);
  int64_t start = 0;
  for (size_t input = 0; input < plan.signature.inputs.size(); ++input) {
    Box box = InputBox(plan, input);
    box.Shift(kTo, axis, start);
    copies.Add(static_cast<int>(input), box);
    start += plan.shape(input)[axis];
  }
  return copies;
}

Computation PlanSlice(const Plan& plan) {
  const Shape& shape = plan.output().shape;
  Box box(shape, StridesOf(plan.shape(0)), StridesOf(shape));
  const Integers* steps = plan.signature.op.Find<Integers>("strides");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    box.Shift(kFrom, axis, plan.Get<Integers>("begin")[axis]);
    if (steps && shape[axis] > 1)
      box.axes[axis].strides[kFrom] *= (*steps)[axis];
  }
  return Copies(plan).Add(0, box);
}

Computation PlanUpdateSlice(const Plan& plan) { return UpdateSlice(plan); }

Computation PlanBroadcastTo(const Plan& plan) {
  const Shape& shape = plan.output().shape;
  Shape from;
  for (const Axis& axis : Broadcast({plan.shape(0)}, shape)) {
    from.push_back(axis.strides[0]);
  }
  return Copies(plan).Add(0, Box(shape, from, StridesOf(shape)));
}

Computation PlanPad(const Plan& plan) {
  const std::string& mode = plan.Get<std::string>("mode");
  Copies copies(plan);
  if (mode == "CONSTANT") copies.Fill(plan.output().shape);
  Box box = InputBox(plan, 0);
  for (size_t axis = 0; axis < box.axes.size(); ++axis) {
    box.Shift(kTo, axis, plan.Get<Integers>("paddings")[2 * axis]);
  }
  copies.Add(0, box);
  if (mode != "CONSTANT") AddMirrors(plan, mode == "REFLECT" ? 1 : 0, copies);
  return copies;
}

Computation PlanStridedCopies(const Plan& plan,
                              std::span<const StridedCopy> copies) {
  Copies all(plan);
  for (int input = 0; input < std::ssize(copies); ++input) {
    const StridedCopy& copy = copies[input];
    Box box(copy.shape, copy.from, copy.to);
    box.corner[kTo] = copy.start;
    all.Add(input, box);
  }
  return all;
}

Computation PlanReverse(const Plan& plan) {
  Box box = InputBox(plan, 0);
  for (const int64_t axis : plan.Get<Integers>("axes")) {
    box.Mirror(axis, plan.shape(0)[axis] - 1);
  }
  return Copies(plan).Add(0, box);
}

}  // namespace mortise::cpu
