// Runs the loops of vectors/elementwise-inl.h over broadcast tensors.

#include <numeric>

#include "conversion.h"
#include "images.h"
#include "kernels.h"
#include "walk.h"

namespace mortise::cpu {
namespace {

std::vector<Shape> InputShapes(const Plan& plan) {
  std::vector<Shape> shapes;
  for (const TensorType& input : plan.signature.inputs) {
    shapes.push_back(input.shape);
  }
  return shapes;
}

// For a loop that takes the tensors' own dtypes.
class Map {
 public:
  // `shapes` are those of the inputs, as they are to be broadcast.
  Map(const Plan& plan, const std::vector<Shape>& shapes, MapLoop loop,
      int64_t cost)
      : walk_(Broadcast(shapes, plan.output().shape)),
        loop_(loop),
        cost_(cost),
        output_size_(SizeOf(plan.output().dtype)),
        one_tile_(walk_.axes().size() == 2 && walk_.count() < kLarge / cost) {
    for (size_t i = 0; i < shapes.size(); ++i) {
      input_sizes_[i] = SizeOf(plan.dtype(i));
      grids_[i] = {nullptr, walk_.row().strides[i], walk_.column().strides[i]};
    }
  }

  absl::Status operator()(const Run& run) const {
    if (!one_tile_) return InTiles(run);
    Compute(run, {0, {}, walk_.row().size, walk_.column().size});
    return absl::OkStatus();
  }

 private:
  [[gnu::noinline]] absl::Status InTiles(const Run& run) const {
    return run.For(walk_.count(), cost_, [&](int64_t begin, int64_t end) {
      walk_.Cover(begin, end,
                  [&](const Walk::Tile& tile) { Compute(run, tile); });
    });
  }

  void Compute(const Run& run, const Walk::Tile& tile) const {
    std::array<Grid, 3> grids = grids_;
    for (size_t i = 0; i < run.inputs.size(); ++i) {
      grids[i].data = run.in(i) + tile.offsets[i] * input_sizes_[i];
    }
    loop_(grids.data(), run.out() + tile.position * output_size_, tile.rows,
          tile.columns);
  }

  Walk walk_;
  MapLoop loop_;
  int64_t cost_;
  Offsets input_sizes_{};
  std::array<Grid, 3> grids_{};  // But for their data.
  int64_t output_size_;
  bool one_tile_;
};

// For a loop of another dtype than some of the tensors have.
class ConvertingMap {
 public:
  ConvertingMap(const Plan& plan, const std::vector<Shape>& shapes,
                TypedLoop loop, int64_t cost)
      : walk_(Broadcast(shapes, plan.output().shape)),
        loop_(loop.loop),
        cost_(cost + 1),
        output_(plan.loops, plan.output().dtype == kBool ? kBool : loop.dtype,
                plan.output().dtype) {
    for (const TensorType& input : plan.signature.inputs) {
      inputs_.emplace_back(plan.loops, input.dtype, loop.dtype);
    }
  }

  absl::Status operator()(const Run& run) const {
    return run.For(walk_.count(), cost_, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin; at < end; at += kStretch) {
        walk_.Cover(at, std::min(at + kStretch, end),
                    [&](const Walk::Tile& tile) { Compute(run, tile); });
      }
    });
  }

 private:
  void Compute(const Run& run, const Walk::Tile& tile) const {
    Stretch buffers[4];
    Grid grids[3];
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const int64_t row = walk_.row().strides[i];
      const int64_t column = walk_.column().strides[i];
      // A tile's part of a broadcast input has no gaps.
      const int64_t count =
          (tile.rows - 1) * row + (tile.columns - 1) * column + 1;
      grids[i] = {
          inputs_[i].Read(run.in(i), tile.offsets[i], count, &buffers[i]), row,
          column};
    }
    output_.Write(run.out(), tile.position, tile.rows * tile.columns,
                  &buffers[3],
                  [&](char* y) { loop_(grids, y, tile.rows, tile.columns); });
  }

  Walk walk_;
  MapLoop loop_;
  int64_t cost_;
  std::vector<Conversion> inputs_;
  Conversion output_;
};

Computation MapWith(const Plan& plan, const std::vector<Shape>& shapes,
                    TypedLoop loop, int64_t cost) {
  if (loop.dtype == plan.dtype(0)) return Map(plan, shapes, loop.loop, cost);
  return ConvertingMap(plan, shapes, loop, cost);
}

Computation RefusingZeros(const Plan& plan, Computation divide) {
  return [divide = std::move(divide),
          widen = Conversion(plan.loops, plan.dtype(1), kInt64),
          count = ElementCount(plan.shape(1))](const Run& run) {
    MORTISE_RETURN_IF_ERROR(run.InOrder(count, [&](int64_t begin, int64_t end) {
      Stretch buffer;
      for (int64_t at = begin; at < end; at += kStretch) {
        const int64_t length = std::min(kStretch, end - at);
        const auto* divisors = reinterpret_cast<const int64_t*>(
            widen.Read(run.in(1), at, length, &buffer));
        const int64_t i = std::find(divisors, divisors + length, 0) - divisors;
        if (i == length) continue;
        return Error(MORTISE_INVALID_ARGUMENT, "element ", at + i,
                     " of the divisor is 0");
      }
      return absl::OkStatus();
    }));
    return divide(run);
  };
}

}  // namespace

Computation PlanMap(const Plan& plan, const MapOp& op) {
  const DType dtype = plan.dtype(0);
  Computation map =
      MapWith(plan, InputShapes(plan), op.For(dtype), op.traits.cost);
  if (!op.traits.divides || IsReal(dtype)) return map;
  return RefusingZeros(plan, std::move(map));
}

Computation PlanSelect(const Plan& plan) {
  return Map(plan, InputShapes(plan), plan.loops.Select(plan.dtype(1)), 1);
}

Computation PlanBiasAdd(const Plan& plan) {
  const DType dtype = ArithmeticOf(plan.dtype(0));
  return MapWith(plan, {plan.shape(0), AlongChannels(plan)},
                 {plan.loops.Map("Add", dtype), dtype}, 1);
}

DType QuantizationDType(DType x, DType scale) {
  // float32 cannot hold the difference of two int32.
  return x == kInt32 ? kFloat64 : ArithmeticOf(scale);
}

Computation PlanQuantization(const Plan& plan) {
  const DType dtype = QuantizationDType(plan.dtype(0), plan.dtype(1));
  return ConvertingMap(plan, InputShapes(plan),
                       {plan.loops.Map(plan.name(), dtype), dtype}, 2);
}

Computation PlanCast(const Plan& plan) {
  return [convert = Conversion(plan.loops, plan.dtype(0), plan.output().dtype),
          count = ElementCount(plan.shape(0))](const Run& run) {
    return convert.All(run, run.in(0), run.out(), count);
  };
}

Computation PlanIota(const Plan& plan) {
  return [convert = Conversion(plan.loops, kInt64, plan.output().dtype),
          count = plan.output().shape[0]](const Run& run) {
    return run.For(count, 2, [&](int64_t begin, int64_t end) {
      Stretch buffer;
      for (int64_t at = begin; at < end; at += kStretch) {
        const int64_t length = std::min(kStretch, end - at);
        convert.Write(run.out(), at, length, &buffer, [&](char* target) {
          auto* y = reinterpret_cast<int64_t*>(target);
          std::iota(y, y + length, at);
        });
      }
    });
  };
}

}  // namespace mortise::cpu
