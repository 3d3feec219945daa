// LayerNorm, RmsNorm and BatchNorm.

#include <cmath>

#include "conversion.h"
#include "elements.h"
#include "images.h"
#include "kernels.h"
#include "walk.h"

namespace mortise::cpu {
namespace {

// LayerNorm or RmsNorm. T is the type of the arithmetic, but a row's statistics
// are summed in float64.
template <typename T>
class RowNorm {
 public:
  explicit RowNorm(const Plan& plan)
      : loops_(plan.loops.Of(plan.dtype(0))),
        widening_(plan.loops, plan.dtype(0)),
        centred_(plan.name() == "LayerNorm"),
        epsilon_(plan.Get<double>("epsilon")),
        length_(plan.shape(0).back()),
        rows_(Extent(plan.shape(0), 0, plan.shape(0).size() - 1)) {}

  absl::Status operator()(const Run& run) const {
    const int64_t cost = 3 * std::min(length_, kLarge) + 100;
    return run.For(rows_, cost, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) Normalise(run, row);
    });
  }

 private:
  void Normalise(const Run& run, int64_t row) const {
    const int64_t start = row * length_;
    const auto length = static_cast<double>(length_);
    Stretch buffers[4];
    const auto read = [&](size_t input, int64_t at, int64_t count) {
      return widening_.up.Read(run.in(input), at, count, &buffers[input]);
    };

    double centre = 0;
    if (centred_) {
      ByStretches(run, start, length_, [&](int64_t at, int64_t count) {
        double sum;
        loops_.sum.rows(read(0, at, count), 1, count, &sum);
        centre += sum;
      });
      centre /= length;
    }
    double squares = 0;
    ByStretches(run, start, length_, [&](int64_t at, int64_t count) {
      squares += loops_.sum_squares(read(0, at, count), centre, count);
    });

    const auto mean = static_cast<T>(centre);
    const auto rstd =
        static_cast<T>(1 / std::sqrt(squares / length + epsilon_));
    const T no_bias = -0.0;  // Adding it changes no value, nor a zero's sign.
    ByStretches(run, start, length_, [&](int64_t at, int64_t count) {
      const Grid inputs[] = {{read(0, at, count), 0, 1},
                             {&mean, 0, 0},
                             {&rstd, 0, 0},
                             {read(1, at - start, count), 0, 1},
                             centred_ ? Grid{read(2, at - start, count), 0, 1}
                                      : Grid{&no_bias, 0, 0}};
      widening_.down.Write(run.out(), at, count, &buffers[3], [&](char* y) {
        loops_.normalise(inputs, y, 1, count);
      });
    });
    if (!centred_) return;
    widening_.down(&mean, run.out(1) + row * widening_.down.to_size(), 1);
    widening_.down(&rstd, run.out(2) + row * widening_.down.to_size(), 1);
  }

  const NumberLoops& loops_;
  Widening widening_;
  bool centred_;
  double epsilon_;
  int64_t length_, rows_;
};

template <typename T>
class BatchNorm {
 public:
  explicit BatchNorm(const Plan& plan)
      : normalise_(plan.loops.Of(plan.dtype(0)).normalise),
        widening_(plan.loops, plan.dtype(0)),
        walk_(Broadcast({AlongChannels(plan)}, plan.shape(0))),
        epsilon_(plan.Get<double>("epsilon")),
        channels_(plan.shape(1)[0]) {}

  absl::Status operator()(const Run& run) const {
    MORTISE_ASSIGN_OR_RETURN(const auto block,
                             run.scratch.Allocate(4 * channels_ * sizeof(T)));
    T* vectors = block->template data<T>();
    MORTISE_RETURN_IF_ERROR(
        run.For(channels_, 16, [&](int64_t begin, int64_t end) {
          Prepare(run, vectors, begin, end);
        }));
    // Only a conversion needs short pieces.
    const int64_t step = widening_.up.changes() ? kStretch : kLarge;
    return run.For(walk_.count(), 2, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin; at < end; at += step) {
        walk_.Cover(at, std::min(at + step, end), [&](const Walk::Tile& tile) {
          Normalise(run, vectors, tile);
        });
      }
    });
  }

 private:
  // `vectors` gets the mean, rstd, scale and bias, one after the other.
  void Prepare(const Run& run, T* vectors, int64_t begin, int64_t end) const {
    T* vector = vectors;
    for (const size_t input : {3, 4, 1, 2}) {
      widening_.up(run.in(input) + begin * widening_.up.from_size(),
                   vector + begin, end - begin);
      vector += channels_;
    }
    T* rstd = vectors + channels_;
    for (int64_t i = begin; i < end; ++i) {
      rstd[i] = static_cast<T>(1 / std::sqrt(rstd[i] + epsilon_));
    }
  }

  void Normalise(const Run& run, const T* vectors,
                 const Walk::Tile& tile) const {
    const int64_t count = tile.rows * tile.columns;
    Stretch in, out;
    Grid inputs[5] = {{widening_.up.Read(run.in(0), tile.position, count, &in),
                       tile.columns, 1}};
    for (int64_t i = 0; i < 4; ++i) {
      inputs[1 + i] = {vectors + i * channels_ + tile.offsets[0],
                       walk_.row().strides[0], walk_.column().strides[0]};
    }
    widening_.down.Write(run.out(), tile.position, count, &out, [&](char* y) {
      normalise_(inputs, y, tile.rows, tile.columns);
    });
  }

  MapLoop normalise_;
  Widening widening_;
  Walk walk_;  // Its offset is the channel.
  double epsilon_;
  int64_t channels_;
};

}  // namespace

Computation PlanRowNorm(const Plan& plan) {
  return WithFloat(ArithmeticOf(plan.dtype(0)), [&]<typename T>(T) {
    return Computation(RowNorm<T>(plan));
  });
}

Computation PlanBatchNorm(const Plan& plan) {
  return WithFloat(ArithmeticOf(plan.dtype(0)), [&]<typename T>(T) {
    return Computation(BatchNorm<T>(plan));
  });
}

}  // namespace mortise::cpu
