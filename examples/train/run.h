// A training run from start to end: data, epochs, checkpoints and the report.

#ifndef MORTISE_EXAMPLES_TRAIN_RUN_H_
#define MORTISE_EXAMPLES_TRAIN_RUN_H_

#include <cstdint>
#include <string>

#include "mortise/host/host.h"

namespace mortise::train {

// As the flags give them.
struct Settings {
  std::string data = "/usr/share/datasets/fashion-mnist";
  bool synthetic = false;  // Pictures are drawn, and `data` is not read.
  std::string model = "mlp";
  std::string device = "cpu:0";
  std::string optimizer = "adam";
  std::string schedule = "cosine";
  std::string checkpoint;
  int64_t checkpoint_every = 500;
  int64_t epochs = 2;
  int64_t steps = INT64_MAX;
  int64_t batch = 128;
  int64_t seed = 1;
};

// Finds a fault in the optimiser or the schedule, without reading anything.
absl::Status CheckRecipes(const Settings& settings);

absl::Status Train(const Context& context, const Host& host,
                   const Settings& settings);

}  // namespace mortise::train

#endif  // MORTISE_EXAMPLES_TRAIN_RUN_H_
