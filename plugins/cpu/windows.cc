// A convolution as one matrix product. A row of its first factor is the window
// of one pixel of y, which is never copied whole: the product is told where
// each run of the window lies in x.

#include <vector>

#include "blocks.h"
#include "convolution.h"

namespace mortise::cpu {
namespace {

class WindowRuns {
 public:
  WindowRuns(const Convolution& c, const float* x)
      : c_(c),
        x_(x),
        // A run of a few channels is too short to be worth starting.
        span_(c.x.channels < 32 && c.across.dilation == 1 ? c.across.taps : 1),
        zeros_(length()) {
    for (int64_t down = 0; down < c.down.taps; ++down) {
      for (int64_t across = 0; across < c.across.taps / span_; ++across) {
        places_.push_back({down * c.down.dilation, across * c.across.dilation});
      }
    }
  }

  int64_t length() const { return span_ * c_.x.channels; }

  // See ScatteredRows.
  void operator()(int64_t pixel, int64_t pixels, const Terms& terms,
                  const float** starts, float* room) const {
    const int64_t line = pixel / c_.y.width;
    int64_t column = pixel % c_.y.width;
    int64_t row = line % c_.y.height;
    int64_t image = line / c_.y.height;
    const RunPlace* places = &places_[terms.first_run];
    const int64_t runs = terms.runs;
    const int64_t width = c_.x.width;
    const int64_t channels = c_.x.channels;
    for (int64_t i = 0; i < pixels; ++i) {
      const int64_t top = c_.down.Input(row, 0);
      const int64_t left = c_.across.Input(column, 0);
      if (top >= 0 && top + c_.down.extent() <= c_.x.height && left >= 0 &&
          left + c_.across.extent() <= width) {
        const float* corner = x_ + c_.x.At(image, top, left) + terms.offset;
        for (int64_t run = 0; run < runs; ++run) {
          starts[run * kStripRows + i] =
              corner +
              (places[run].down * width + places[run].across) * channels;
        }
      } else {
        for (int64_t run = 0; run < runs; ++run) {
          starts[run * kStripRows + i] =
              Find(image, top + places[run].down, left + places[run].across,
                   terms, room);
        }
      }
      if (++column < c_.y.width) continue;
      column = 0;
      if (++row < c_.y.height) continue;
      row = 0;
      ++image;
    }
  }

 private:
  // Where a run starts, in pixels from the window's corner.
  struct RunPlace {
    int64_t down, across;
  };

  // Gives the terms of the run that starts at a pixel of x, or in its padding.
  // One that is partly padding is copied into the room, which then moves on.
  const float* Find(int64_t image, int64_t row, int64_t column,
                    const Terms& terms, float*& room) const {
    if (row < 0 || row >= c_.x.height || column <= -span_ ||
        column >= c_.x.width) {
      return zeros_.data();
    }
    const float* line = x_ + c_.x.At(image, row, 0);
    const int64_t start = column * c_.x.channels + terms.offset;
    if (column >= 0 && column + span_ <= c_.x.width) return line + start;
    float* copy = std::exchange(room, room + terms.depth);
    for (int64_t i = 0; i < terms.depth; ++i) {
      const int64_t at = start + i;
      copy[i] = at >= 0 && at < c_.x.width * c_.x.channels ? line[at] : 0;
    }
    return copy;
  }

  const Convolution& c_;
  const float* x_;
  int64_t span_;  // The taps in a run: one, or a row of the filter.
  std::vector<float> zeros_;
  std::vector<RunPlace> places_;
};

}  // namespace

absl::Status Convolve(const Run& run, const Loops& loops, const Convolution& c,
                      const float* x, const Weights& filter, float* y,
                      const Epilogue& epilogue) {
  const DenseProduct product{c.y.count * c.y.height * c.y.width,
                             c.y.channels,
                             c.down.taps * c.across.taps * c.x.channels,
                             {x, c.x.channels, 1},
                             filter,
                             y,
                             c.y.channels,
                             nullptr,
                             epilogue};
  const auto is_identity = [](const Slide& slide) {
    return slide.taps == 1 && slide.stride == 1 && slide.before == 0 &&
           slide.after == 0;
  };
  if (is_identity(c.down) && is_identity(c.across)) {
    return Multiply(run, loops, product);
  }
  const WindowRuns runs(c, x);
  const ScatteredRows rows{
      runs.length(), std::min(c.across.stride, c.x.width) * c.x.channels, runs};
  return BlockedProduct(loops, product, run.workers.threads(), &rows,
                        run.workers_awake)
      .Share(run);
}

}  // namespace mortise::cpu
