// Ops that write where their indices say, and GatherElements, which walks as
// ScatterElements does. Indices may repeat, so one thread makes all the writes
// that could meet, in order.

#include "conversion.h"
#include "elements.h"
#include "gathering.h"
#include "kernels.h"
#include "staging.h"
#include "walk.h"

namespace mortise::cpu {
namespace {

// Writes the slices of an input to the output, or adds them with `add`. A task
// has all the picks of a band of columns.
absl::Status ScatterSlices(const Run& run, const Gathering& g, size_t input,
                           int64_t size, MapLoop add) {
  if (g.picks == 0) return absl::OkStatus();
  constexpr int64_t kWidth = 256;
  const int64_t bands = DivideUp(g.slice, kWidth);
  const auto scatter = [&](int64_t first, int64_t column) {
    const int64_t width = std::min(kWidth, g.slice - column);
    auto next = g.From(run, first);
    for (int64_t pick = 0; pick < g.picks; ++pick) {
      if (pick % kPiece == kPiece - 1 && run.Ended()) return;
      char* to = run.out() + (next() * g.slice + column) * size;
      const char* from =
          run.in(input) + ((first + pick) * g.slice + column) * size;
      if (add) {
        Combine(add, to, from, to, width);
      } else {
        CopyBytes(to, from, width * size);
      }
    }
  };
  const int64_t cost =
      std::min(g.picks, kLarge) * std::clamp<int64_t>(g.slice, 32, kWidth);
  return run.For(g.lines * bands, cost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      scatter(i / bands * g.picks, i % bands * kWidth);
    }
  });
}

bool Adds(const Plan& plan) {
  const auto* reduction = plan.signature.op.Find<std::string>("reduction");
  return reduction && *reduction == "add";
}

Computation ScatterNd(const Plan& plan) {
  const DType dtype = plan.dtype(0);
  return [g = Gathering(plan, plan.shape(0)), copy = PlanCast(plan),
          add = Adds(plan) ? plan.loops.Map("Add", dtype) : nullptr,
          size = SizeOf(dtype)](const Run& run) {
    MORTISE_RETURN_IF_ERROR(g.Check(run));
    MORTISE_RETURN_IF_ERROR(copy(run));
    return ScatterSlices(run, g, 2, size, add);
  };
}

// GatherElements or ScatterElements. With the indices seen as [outer, length,
// inner], a task that scatters has a band of columns from end to end.
class Elements {
 public:
  // Handles `count` adjacent indices, from `at` on. Without its index, the
  // first stands for element `place` of x, and each is `step` after the last.
  using Loop = void (*)(const Elements&, const Run&, int64_t at, int64_t count,
                        int64_t place, int64_t step);

  Elements(const Plan& plan, Loop loop)
      : loop_(loop),
        axis_(plan.Get<int64_t>("axis")),
        index_dtype_(plan.dtype(1)),
        bound_{plan.shape(0)[axis_]},
        stride_(Extent(plan.shape(0), axis_ + 1)),
        length_(plan.shape(1)[axis_]),
        inner_(Extent(plan.shape(1), axis_ + 1)),
        walk_(Places(plan)) {
    if (plan.signature.inputs.size() == 3) copy_ = PlanCast(plan);
  }

  absl::Status operator()(const Run& run) const {
    const int64_t count = walk_.count();
    MORTISE_RETURN_IF_ERROR(CheckIndices(run, index_dtype_, count, bound_));
    if (!copy_) {
      return run.For(count, 4, [&](int64_t begin, int64_t end) {
        Cover(run, begin, end);
      });
    }
    MORTISE_RETURN_IF_ERROR(copy_(run));
    if (count == 0) return absl::OkStatus();
    const int64_t bands = DivideUp(inner_, kStretch);
    const int64_t cost =
        4 * std::min(length_, kLarge) * std::min(inner_, kStretch);
    return run.For(count / length_ / inner_ * bands, cost,
                   [&](int64_t begin, int64_t end) {
                     for (int64_t i = begin; i < end; ++i) {
                       CoverBand(run, i / bands, i % bands * kStretch);
                     }
                   });
  }

  enum class Move { kGather, kSet, kAdd };

  template <Move kMove, typename T>
  static void MoveEach(const Elements& self, const Run& run, int64_t at,
                       int64_t count, int64_t place, int64_t step) {
    const Indices indices(run.in(1), self.index_dtype_);
    const int64_t stride = self.stride_;
    const T* from = run.in<T>(kMove == Move::kGather ? 0 : 2);
    T* y = run.out<T>();
    for (int64_t i = at; i < at + count; ++i, place += step) {
      const int64_t picked = place + indices[i] * stride;
      if constexpr (kMove == Move::kGather) y[i] = from[picked];
      if constexpr (kMove == Move::kSet) y[picked] = from[i];
      if constexpr (kMove == Move::kAdd) y[picked] += from[i];
    }
  }

 private:
  std::vector<Axis> Places(const Plan& plan) const {
    const Shape strides = StridesOf(plan.shape(0));
    std::vector<Axis> axes;
    for (int64_t axis = 0; axis < std::ssize(strides); ++axis) {
      axes.push_back(
          {plan.shape(1)[axis], {axis == axis_ ? 0 : strides[axis]}});
    }
    return axes;
  }

  void Cover(const Run& run, int64_t begin, int64_t end) const {
    walk_.Cover(begin, end, [&](const Walk::Tile& tile) {
      for (int64_t row = 0; row < tile.rows; ++row) {
        loop_(*this, run, tile.position + row * tile.columns, tile.columns,
              tile.offsets[0] + row * walk_.row().strides[0],
              walk_.column().strides[0]);
      }
    });
  }

  void CoverBand(const Run& run, int64_t outer, int64_t column) const {
    const int64_t width = std::min(kStretch, inner_ - column);
    // Short lines follow each other without a gap.
    const int64_t step = width == inner_ ? kStretch / width : 1;
    for (int64_t line = 0, turn = 1; line < length_; line += step, ++turn) {
      if (turn % (kLarge / kStretch) == 0 && run.Ended()) return;
      const int64_t at = (outer * length_ + line) * inner_ + column;
      Cover(run, at, at + std::min(step, length_ - line) * width);
    }
  }

  Loop loop_;
  int64_t axis_;
  DType index_dtype_;
  Shape bound_;
  int64_t stride_;  // Of x, along the axis.
  int64_t length_, inner_;
  Walk walk_;
  Computation copy_;  // Of x to the output, before a scatter.
};

template <Elements::Move kMove>
Computation MovingElements(const Plan& plan) {
  return Elements(plan,
                  WithBits(plan.dtype(0), []<typename T>(T) -> Elements::Loop {
                    return Elements::MoveEach<kMove, T>;
                  }));
}

Computation AddingElements(const Plan& plan) {
  return Elements(
      plan, WithNumber(plan.dtype(0), []<typename T>(T) -> Elements::Loop {
        if constexpr (std::is_integral_v<T>) {
          return Elements::MoveEach<Elements::Move::kAdd,
                                    std::make_unsigned_t<T>>;
        } else {
          return Elements::MoveEach<Elements::Move::kAdd, T>;
        }
      }));
}

}  // namespace

Computation PlanGatherGradient(const Plan& plan) {
  return [g = Gathering(plan, plan.output().shape), zero = Zeros(plan),
          add = plan.loops.Map("Add", plan.dtype(0)),
          size = SizeOf(plan.dtype(0))](const Run& run) {
    MORTISE_RETURN_IF_ERROR(g.Check(run));
    MORTISE_RETURN_IF_ERROR(zero(run));
    return ScatterSlices(run, g, 0, size, add);
  };
}

Computation PlanScatterNd(const Plan& plan) {
  return Adds(plan) ? PlanWidened(plan, ScatterNd) : ScatterNd(plan);
}

Computation PlanGatherElements(const Plan& plan) {
  return MovingElements<Elements::Move::kGather>(plan);
}

Computation PlanScatterElements(const Plan& plan) {
  return Adds(plan) ? PlanWidened(plan, AddingElements)
                    : MovingElements<Elements::Move::kSet>(plan);
}

}  // namespace mortise::cpu
