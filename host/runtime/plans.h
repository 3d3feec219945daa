// What a hardware place remembers of the ops that it has run.

#ifndef MORTISE_HOST_RUNTIME_PLANS_H_
#define MORTISE_HOST_RUNTIME_PLANS_H_

#include <array>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "runtime/place.h"

namespace mortise::host {

// How to run one op on inputs of given types: the outputs that the shape rule
// worked out, and the kernel that the device prepared.
struct Plan {
  struct Output {
    TensorType type;
    std::optional<uint64_t> size;  // In bytes, unless the data decides it.
  };
  std::vector<Output> outputs;
  std::unique_ptr<Kernel> kernel;  // Null if the device lacks it.
  // Without a kernel, whether to run the op in 32 bits. See ops/widening.h.
  bool widens = false;
  mutable bool has_run = false;
};

// All that a plan depends on: the op, its attributes and its inputs' types.
struct PlanKey {
  void Describe(const Task& task);
  void Describe(const OpDefinition& definition, const Op& op,
                const std::vector<TensorType>& inputs);

  std::vector<uint64_t> words;
  uint8_t hash = 0;
};

// A cache of plans. A plan that it gives is valid until the next Add. Not
// thread-safe.
class Plans {
 public:
  const Plan* Find(const Task& task);
  const Plan* Add(const Task& task, const Signature& signature,
                  std::unique_ptr<Kernel> kernel, bool widens);

 private:
  using Bucket = std::vector<std::pair<std::vector<uint64_t>, Plan>>;

  const PlanKey& KeyOf(const Task& task);
  void DropOne();

  PlanKey scratch_;
  // Every op looks here, and this takes a third of std::unordered_map's time.
  std::array<Bucket, 256> buckets_;
  size_t count_ = 0;
  std::minstd_rand random_;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_RUNTIME_PLANS_H_
