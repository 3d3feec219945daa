#ifndef MORTISE_EXAMPLES_TRAIN_TRAINING_RANDOM_STREAM_H_
#define MORTISE_EXAMPLES_TRAIN_TRAINING_RANDOM_STREAM_H_

#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>

namespace mortise::training {

// Random numbers on the host that depend on the constructor's arguments alone,
// so that a resumed run needs no generator's state. The standard fixes the
// engine's bits, but not those of its distributions, so none is used.
class RandomStream {
 public:
  enum Purpose : uint32_t {
    kWeights = 0,
    kOrder = 1,
    kRateNoise = 2,
    kFigures = 3,
    kPictures = 4
  };

  RandomStream(uint64_t seed, Purpose purpose, uint64_t index) {
    std::seed_seq words{seed, seed >> 32, uint64_t{purpose}, index,
                        index >> 32};
    engine_.seed(words);
  }

  // For a bound far below 2^64.
  uint64_t Below(uint64_t bound) { return engine_() % bound; }

  // From 0 up to, but without, 1.
  double Uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }

  double Normal() {
    const double radius = std::sqrt(-2 * std::log(1 - Uniform()));
    return radius * std::cos(2 * std::numbers::pi * Uniform());
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace mortise::training

#endif  // MORTISE_EXAMPLES_TRAIN_TRAINING_RANDOM_STREAM_H_
