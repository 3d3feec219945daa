#include "runtime/plans.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <functional>

namespace mortise::host {
namespace {

constexpr size_t kMostKernels = 1024;

template <typename Value>
[[gnu::noinline]] void AddToKey(const Value& value,
                                std::vector<uint64_t>& key) {
  if constexpr (std::is_arithmetic_v<Value>) {
    key.push_back(std::bit_cast<uint64_t>(value));
  } else {
    key.push_back(value.size());
    key.insert(key.end(), value.begin(), value.end());
  }
}

const TensorType& TypeOfInput(const TensorType& type) { return type; }
const TensorType& TypeOfInput(const mortise_tensor* tensor) {
  return tensor->type;
}

// The key needs no names of attributes, since they come in the order of the
// definition. Only one of an op's attributes can be left for the shape rule to
// fill in, so it is enough to record whether one is absent.
template <typename Range>
void FillKey(const OpDefinition& definition, const Op& op, const Range& inputs,
             PlanKey& key) {
  std::vector<uint64_t>& words = key.words;
  const size_t absent = definition.attributes.size() - op.attributes.size();
  assert(absent <= 1);
  words.clear();
  // The lowest bit of the definition's address is free.
  static_assert(alignof(OpDefinition) > 1);
  words.push_back(reinterpret_cast<uintptr_t>(&definition) | absent);
  for (const Attribute& attribute : op.attributes) {
    std::visit([&](const auto& value) { AddToKey(value, words); },
               attribute.value);
  }
  for (const auto& input : inputs) {
    const auto& [dtype, shape] = TypeOfInput(input);
    words.push_back(shape.size() << 32 | std::bit_cast<uint32_t>(dtype));
    for (const int64_t dimension : shape) words.push_back(dimension);
  }
  uint64_t mixed = 0;
  for (const uint64_t word : words) {
    mixed = (std::rotl(mixed, 23) ^ word) * 0x9E3779B97F4A7C15;
  }
  key.hash = mixed >> 56;
}

}  // namespace

void PlanKey::Describe(const Task& task) {
  FillKey(task.definition, task.op, task.inputs, *this);
}

void PlanKey::Describe(const OpDefinition& definition, const Op& op,
                       const std::vector<TensorType>& inputs) {
  FillKey(definition, op, inputs, *this);
}

const PlanKey& Plans::KeyOf(const Task& task) {
  if (task.key) return *task.key;
  scratch_.Describe(task);
  return scratch_;
}

const Plan* Plans::Find(const Task& task) {
  const PlanKey& key = KeyOf(task);
  for (const auto& [words, plan] : buckets_[key.hash]) {
    // With a predicate it is a short loop, and not a call of memcmp.
    if (std::equal(words.begin(), words.end(), key.words.begin(),
                   key.words.end(), std::equal_to()))
      return &plan;
  }
  return nullptr;
}

const Plan* Plans::Add(const Task& task, const Signature& signature,
                       std::unique_ptr<Kernel> kernel, bool widens) {
  Plan plan{{}, std::move(kernel), widens};
  for (const TensorType& type : signature.outputs) {
    plan.outputs.push_back({type, std::nullopt});
    if (IsKnown(type.shape)) plan.outputs.back().size = *ByteSize(type);
  }
  if (count_ == kMostKernels) DropOne();
  ++count_;
  const PlanKey& key = KeyOf(task);
  return &buckets_[key.hash].emplace_back(key.words, std::move(plan)).second;
}

// Drops a plan at random. That spares a hit the cost of recording its use. And
// a loop over a few more plans than fit loses only a few of them, where
// dropping the one used longest ago would make it miss every time.
void Plans::DropOne() {
  size_t index = random_() % count_--;
  Bucket* bucket = buckets_.data();
  for (; index >= bucket->size(); ++bucket) index -= bucket->size();
  bucket->erase(bucket->begin() + static_cast<ptrdiff_t>(index));
}

}  // namespace mortise::host
