#include "suites/device/sizes.h"

#include <algorithm>

#include "ops/definitions.h"
#include "suites/device/products.h"

namespace mortise::conformance {
namespace {

// The tiles of kernels end at the powers of two from the first to the last.
constexpr int64_t kFirstEdge = 16;
constexpr int64_t kLastEdge = 4096;
constexpr int kEdgeCount = 9;
static_assert(kFirstEdge << (kEdgeCount - 1) == kLastEdge);
// A size past this is long: a work group or a block of a cache ends there.
constexpr int64_t kLongEdge = 1024;

constexpr double kMostThinWork = 500'000;

class Chooser {
 public:
  using WorkFunction = absl::FunctionRef<std::optional<double>(const Sizes&)>;

  Chooser(size_t count, WorkFunction work_of, const Effort& effort,
          std::mt19937_64& random)
      : count_(count),
        work_of_(work_of),
        effort_(effort),
        random_(random),
        next_variant_(static_cast<int64_t>(random() % 1000)) {}

  std::vector<Sizes> Choose() && {
    for (size_t axis = 0; axis < count_; ++axis) {
      const int64_t by_chance = kFirstEdge << (random_() % (kEdgeCount - 1));
      for (int64_t edge = kFirstEdge; edge <= kLastEdge; edge *= 2) {
        if (effort_.every_edge || edge == by_chance || edge == kLastEdge) {
          AddThin(axis, edge + 1);
        }
      }
    }
    // A library has kernels for large operands that thin ones never reach.
    for (size_t axis = 0; axis < count_ && count_ > 1; ++axis) {
      AddBulky(axis, 1);
    }
    AddBulky(std::nullopt, 1);
    AddBulky(std::nullopt, 0);
    for (int i = 0; i < effort_.random_shapes; ++i) AddRandom();
    return std::move(chosen_);
  }

 private:
  // Consecutive variants give each of the op's attributes its turn.
  Sizes Small() {
    Sizes n{Integers(count_), next_variant_++};
    for (int64_t& size : n.numbers) {
      size = 2 + static_cast<int64_t>(random_() % 2);
    }
    return n;
  }

  bool Fits(const Sizes& n) const {
    const std::optional<double> work = work_of_(n);
    return work && *work <= effort_.most_work;
  }

  // Halves the greatest size but that of `kept`, until the sample fits. Gives
  // false if it does not even with those at 1.
  bool Shrink(Sizes& n, std::optional<size_t> kept) const {
    while (!Fits(n)) {
      int64_t* greatest = nullptr;
      for (size_t axis = 0; axis < count_; ++axis) {
        int64_t& size = n.numbers[axis];
        if (axis != kept && size > (greatest ? *greatest : 1)) greatest = &size;
      }
      if (!greatest) return false;
      *greatest = (*greatest + 1) / 2;
    }
    return true;
  }

  // An edge is worth more than the effort allows, so that none is given up
  // lightly. But a size that stands for several axes soon makes a huge sample.
  void AddThin(size_t axis, int64_t size) {
    Sizes n = Small();
    n.numbers[axis] = size;
    Shrink(n, axis);
    const std::optional<double> work = work_of_(n);
    if (work && *work <= kMostThinWork) chosen_.push_back(std::move(n));
  }

  // Raises the sizes in turn, to `past` beyond one power of two after another,
  // for as long as the sample fits. That of `long_axis` is long from the start.
  void AddBulky(std::optional<size_t> long_axis, int64_t past) {
    Sizes n = Small();
    if (long_axis) n.numbers[*long_axis] = kLongEdge + past;
    if (!Shrink(n, long_axis)) return;
    const size_t first = random_() % count_;
    for (int64_t edge = 4; edge <= kLastEdge; edge *= 2) {
      for (size_t turn = 0; turn < count_; ++turn) {
        Sizes raised = n;
        int64_t& size = raised.numbers[(first + turn) % count_];
        size = std::max(size, edge + past);
        if (Fits(raised)) n = std::move(raised);
      }
    }
    chosen_.push_back(std::move(n));
  }

  // Each power of two is as likely as another to bound a size.
  void AddRandom() {
    Sizes n = Small();
    for (int64_t& size : n.numbers) {
      const uint64_t least = uint64_t{1} << (random_() % 12);
      size = static_cast<int64_t>(least + random_() % least);
    }
    if (Shrink(n, std::nullopt)) chosen_.push_back(std::move(n));
  }

  size_t count_;
  WorkFunction work_of_;
  const Effort& effort_;
  std::mt19937_64& random_;
  int64_t next_variant_;
  std::vector<Sizes> chosen_;
};

}  // namespace

double WorkOf(const Signature& signature) {
  double work = MultiplyAdds(signature).value_or(0) / kMultiplyAddsPerElement;
  for (const auto* types : {&signature.inputs, &signature.outputs}) {
    for (const TensorType& type : *types) {
      if (!IsKnown(type.shape)) continue;
      work += static_cast<double>(ElementCount(type.shape));
    }
  }
  return work;
}

std::vector<Sizes> ChooseSizes(
    size_t count,
    absl::FunctionRef<std::optional<double>(const Sizes&)> work_of,
    const Effort& effort, std::mt19937_64& random) {
  if (count == 0) return {};
  return Chooser(count, work_of, effort, random).Choose();
}

}  // namespace mortise::conformance
