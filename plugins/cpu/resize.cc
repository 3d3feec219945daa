#include <cmath>
#include <cstring>

#include "conversion.h"
#include "elements.h"
#include "images.h"
#include "kernels.h"

namespace mortise::cpu {
namespace {

// The input pixels of which an output pixel is made, along one axis.
template <typename T>
struct Taps {
  int64_t at[4];
  T weights[4];
};

// Where the output's pixels lie on one axis of the input.
class Sampling {
 public:
  Sampling(const Plan& plan, std::string_view step, int64_t size)
      : taps_(plan.Get<std::string>("method") == "nearest"  ? 1
              : plan.Get<std::string>("method") == "linear" ? 2
                                                            : 4),
        half_pixel_(plan.Get<std::string>("coordinates") == "half_pixel"),
        corners_(plan.Get<std::string>("coordinates") == "align_corners"),
        step_(plan.Get<double>(step)),
        last_(static_cast<double>(size - 1)) {}

  int64_t taps() const { return taps_; }

  template <typename T>
  Taps<T> Of(int64_t pixel) const {
    // The product is rounded before it is used, whatever the compiler may fuse.
    const volatile double scaled =
        (static_cast<double>(pixel) + (half_pixel_ ? 0.5 : 0)) * step_;
    if (taps_ == 1) {
      return {{Clamped(std::floor(scaled + (corners_ ? 0.5 : 0)))}, {1}};
    }
    const double source = scaled - (half_pixel_ ? 0.5 : 0);
    const double first = std::floor(source) - (taps_ == 4 ? 1 : 0);
    const double past = source - std::floor(source);
    Taps<T> taps{};
    for (int64_t i = 0; i < taps_; ++i) {
      const auto offset = static_cast<double>(i);
      taps.at[i] = Clamped(first + offset);
      taps.weights[i] =
          static_cast<T>(taps_ == 4 ? Cubic(std::abs(past + 1 - offset))
                         : i == 0   ? 1 - past
                                    : past);
    }
    return taps;
  }

 private:
  // Keys' kernel.
  static double Cubic(double distance) {
    constexpr double kA = -0.75;
    return distance <= 1
               ? ((kA + 2) * distance - (kA + 3)) * distance * distance + 1
               : ((kA * distance - 5 * kA) * distance + 8 * kA) * distance -
                     4 * kA;
  }

  int64_t Clamped(double pixel) const {
    return static_cast<int64_t>(std::clamp(pixel, 0.0, last_));
  }

  int64_t taps_;
  bool half_pixel_, corners_;
  double step_, last_;
};

// A row of the output is made by blending rows of the input, and then the
// pixels of that blend.
template <typename T>
class Resize {
 public:
  explicit Resize(const Plan& plan)
      : x_(AsChannelsLast(plan, plan.shape(0))),
        y_(AsChannelsLast(plan, plan.output().shape)),
        down_(plan, "height_step", x_.height),
        across_(plan, "width_step", x_.width),
        blend_(plan.loops.Of(plan.dtype(0)).blend) {}

  absl::Status operator()(const Run& run) const {
    MORTISE_ASSIGN_OR_RETURN(const auto block,
                             run.scratch.Allocate(y_.width * sizeof(Taps<T>)));
    auto* columns = block->template data<Taps<T>>();
    MORTISE_RETURN_IF_ERROR(
        run.For(y_.width, 64, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) columns[i] = across_.Of<T>(i);
        }));
    const int64_t cost =
        (x_.width + y_.width) * x_.channels * down_.taps() + 64;
    return run.For(y_.count * y_.height, cost, [&](int64_t begin, int64_t end) {
      Buffer buffer;
      for (int64_t line = begin; line < end; ++line) {
        Across(Down(run, line, buffer), columns,
               run.out<T>() + line * y_.width * y_.channels);
      }
    });
  }

 private:
  const T* Down(const Run& run, int64_t line, Buffer& buffer) const {
    const Taps<T> taps = down_.Of<T>(line % y_.height);
    const void* rows[4] = {};
    for (int64_t i = 0; i < down_.taps(); ++i) {
      rows[i] = run.in<T>(0) + x_.At(line / y_.height, taps.at[i], 0);
    }
    if (down_.taps() == 1) return static_cast<const T*>(rows[0]);
    const int64_t count = x_.width * x_.channels;
    char* blended = buffer.Reserve(count * sizeof(T));
    blend_(rows, taps.weights, down_.taps(), blended, count);
    return reinterpret_cast<const T*>(blended);
  }

  void Across(const T* row, const Taps<T>* columns, T* y) const {
    const int64_t channels = x_.channels;
    const int64_t count = across_.taps();
    for (int64_t pixel = 0; pixel < y_.width; ++pixel, y += channels) {
      const Taps<T>& taps = columns[pixel];
      if (channels < 8) {  // A call would cost more than vectors save.
        for (int64_t c = 0; c < channels; ++c) {
          T sum = row[taps.at[0] * channels + c] * taps.weights[0];
          for (int64_t i = 1; i < count; ++i) {
            sum += row[taps.at[i] * channels + c] * taps.weights[i];
          }
          y[c] = sum;
        }
      } else if (count == 1) {
        std::memcpy(y, row + taps.at[0] * channels, channels * sizeof(T));
      } else {
        const void* pixels[4];
        for (int64_t i = 0; i < 4; ++i) pixels[i] = row + taps.at[i] * channels;
        blend_(pixels, taps.weights, count, y, channels);
      }
    }
  }

  Images x_, y_;
  Sampling down_, across_;
  decltype(NumberLoops::blend) blend_;
};

}  // namespace

Computation PlanResize(const Plan& plan) {
  return WithFloat(plan.dtype(0),
                   [&]<typename T>(T) { return Computation(Resize<T>(plan)); });
}

}  // namespace mortise::cpu
