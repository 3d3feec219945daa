// Fashion-MNIST, by Zalando Research: 28 by 28 grey pictures of ten kinds of
// clothing. MNIST itself has the same form.

#ifndef MORTISE_EXAMPLES_TRAIN_DATASET_H_
#define MORTISE_EXAMPLES_TRAIN_DATASET_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "mortise/host/host.h"

namespace mortise::train {

inline constexpr int64_t kSide = 28;
inline constexpr int64_t kPixels = kSide * kSide;
inline constexpr int64_t kClasses = 10;

struct Examples {
  int64_t count() const { return std::ssize(labels); }

  std::string pixels;  // kPixels bytes each.
  std::string labels;  // One byte each, below kClasses.
};

// Reads "train" or "t10k" from a directory of gzipped IDX files. There is at
// least one example.
absl::StatusOr<Examples> ReadExamples(const Context& context, const Host& host,
                                      std::string_view directory,
                                      std::string_view part);

// Draws pictures of the same form, for a machine that lacks the data set. Each
// class is a figure of a few bars, which a picture shows shifted and in noise.
// There are 6,000 for "train" and 1,000 others for "t10k", always the same.
Examples DrawExamples(std::string_view part);

}  // namespace mortise::train

#endif  // MORTISE_EXAMPLES_TRAIN_DATASET_H_
