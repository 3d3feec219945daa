#include <cmath>
#include <cstring>

#include "elements.h"
#include "images.h"
#include "kernels.h"
#include "staging.h"

namespace mortise::cpu {
namespace {

struct Pooling {
  Pooling(const Plan& plan, const Shape& input, const Shape& output)
      : x(AsChannelsLast(plan, input)),
        y(AsChannelsLast(plan, output)),
        down(plan, 0, plan.Get<Integers>("window")[0]),
        across(plan, 1, plan.Get<Integers>("window")[1]),
        loops(plan.name().starts_with("Max")
                  ? plan.loops.Of(plan.dtype(0)).max_pool
                  : plan.loops.Of(plan.dtype(0)).mean_pool),
        size(SizeOf(plan.dtype(0))),
        // A call on a few channels costs as much as on a vector of them.
        window_cost(std::min(std::min(down.taps, x.height) *
                                 std::min(across.taps, x.width),
                             kLarge) *
                    std::clamp<int64_t>(x.channels, 16, kLarge)) {}

  // Calls visit(patch, where it starts in x, where its pixel is in y) for a
  // range of the pixels of y.
  template <typename Visitor>
  void ForPatches(int64_t begin, int64_t end, const Visitor& visit) const {
    while (begin < end) {
      const int64_t line = begin / y.width;
      const int64_t top = down.Input(line % y.height, 0);
      const int64_t row = std::max<int64_t>(top, 0);
      const int64_t start = x.At(line / y.height, row, 0);
      Patch patch{std::min(top + down.taps, x.height) - row, 0, x.channels,
                  x.width * x.channels};
      for (; begin < std::min(end, (line + 1) * y.width); ++begin) {
        const int64_t left = across.Input(begin - line * y.width, 0);
        const int64_t column = std::max<int64_t>(left, 0);
        patch.width = std::min(left + across.taps, x.width) - column;
        visit(patch, start + column * x.channels, begin * x.channels);
      }
    }
  }

  int64_t pixels() const { return y.count * y.height * y.width; }

  Images x, y;
  Slide down, across;
  PoolLoops loops;
  int64_t size;  // Of an element.
  int64_t window_cost;
};

template <typename T>
int64_t FirstEqual(const Patch& patch, const T* x, T greatest) {
  for (int64_t h = 0; h < patch.height; ++h) {
    for (int64_t w = 0; w < patch.width; ++w) {
      const int64_t at = h * patch.row + w * patch.channels;
      if (x[at] == greatest || std::isnan(x[at])) return at;
    }
  }
  return 0;
}

template <typename T>
Computation WithArgmax(const Plan& plan, const Pooling& pooling) {
  const int64_t period = Extent(
      plan.shape(0), plan.Get<int64_t>("include_batch_in_index") ? 0 : 1);
  return [pooling, period](const Run& run) {
    const T* x = run.in<T>(0);
    T* y = run.out<T>(0);
    const auto pool = [&](const Patch& patch, int64_t from, int64_t to) {
      pooling.loops.forward(patch, x + from, y + to);
      for (int64_t c = 0; c < patch.channels; ++c) {
        run.out<int64_t>(1)[to + c] =
            from % period + c + FirstEqual(patch, x + from + c, y[to + c]);
      }
    };
    return run.For(pooling.pixels(), 8 * pooling.window_cost,
                   [&](int64_t begin, int64_t end) {
                     pooling.ForPatches(begin, end, pool);
                   });
  };
}

// The loops have the channels in the lanes, which repays two transpositions.
bool GainsFromChannelsLast(const Plan& plan) {
  return !ChannelsLast(plan) && plan.shape(0)[1] >= 4 &&
         ElementCount(plan.shape(0)) > 0 && plan.signature.outputs.size() == 1;
}

}  // namespace

Computation PlanPool(const Plan& plan) {
  if (GainsFromChannelsLast(plan)) return PlanChannelsLast(plan, PlanPool);
  const Pooling pooling(plan, plan.shape(0), plan.output().shape);
  if (plan.signature.outputs.size() == 2) {
    return WithFloat(plan.dtype(0), [&]<typename T>(T) {
      return WithArgmax<T>(plan, pooling);
    });
  }
  return [pooling](const Run& run) {
    const char* x = run.in(0);
    char* y = run.out();
    const auto pool = [&](const Patch& patch, int64_t from, int64_t to) {
      pooling.loops.forward(patch, x + from * pooling.size,
                            y + to * pooling.size);
    };
    return run.For(pooling.pixels(), pooling.window_cost,
                   [&](int64_t begin, int64_t end) {
                     pooling.ForPatches(begin, end, pool);
                   });
  };
}

// Windows may overlap, so one thread has a whole image.
Computation PlanPoolGradient(const Plan& plan) {
  const Shape& dy_shape = plan.signature.inputs.back().shape;
  if (ElementCount(dy_shape) == 0) return Zeros(plan);
  if (GainsFromChannelsLast(plan))
    return PlanChannelsLast(plan, PlanPoolGradient);
  return
      [pooling = Pooling(plan, plan.output().shape, dy_shape)](const Run& run) {
        const int64_t size = pooling.size;
        const char* x = run.inputs.size() == 2 ? run.in(0) : nullptr;
        const char* dy = run.in(run.inputs.size() - 1);
        char* dx = run.out();
        const auto unpool = [&](const Patch& patch, int64_t to, int64_t from) {
          pooling.loops.backward(patch, x ? x + to * size : nullptr,
                                 dy + from * size, dx + to * size);
        };
        const int64_t bytes = pooling.x.image_size() * size;
        const int64_t pixels = pooling.y.height * pooling.y.width;
        const int64_t step = DivideUp(kLarge, pooling.window_cost);
        const int64_t cost = std::min(pixels, kLarge) * 2 * pooling.window_cost;
        return run.For(pooling.x.count, cost, [&](int64_t begin, int64_t end) {
          std::memset(dx + begin * bytes, 0, (end - begin) * bytes);
          for (int64_t at = begin * pixels; at < end * pixels; at += step) {
            if (at > begin * pixels && run.Ended()) return;
            pooling.ForPatches(at, std::min(at + step, end * pixels), unpool);
          }
        });
      };
}

}  // namespace mortise::cpu
