#include "mortise/sdk/graph.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace mortise {
namespace {

// The free ranges of a block of memory that grows as it must.
class FreeRanges {
 public:
  uint64_t size() const { return size_; }

  // Takes the start of the smallest free range that is large enough.
  uint64_t Take(uint64_t size) {
    if (const auto fit = by_size_.lower_bound({size, 0});
        fit != by_size_.end()) {
      const auto [length, start] = *fit;
      Erase(start);
      if (length > size) Insert(start + size, length - size);
      return start;
    }
    uint64_t start = size_;
    if (!by_start_.empty()) {
      const auto [last, length] = *by_start_.rbegin();
      if (last + length == size_) Erase(start = last);
    }
    size_ = start + size;
    return start;
  }

  void GiveBack(uint64_t start, uint64_t size) {
    if (by_start_.contains(start + size)) size += Erase(start + size);
    if (auto before = by_start_.lower_bound(start);
        before != by_start_.begin()) {
      const auto [first, length] = *--before;
      if (first + length == start) size += Erase(start = first);
    }
    Insert(start, size);
  }

 private:
  void Insert(uint64_t start, uint64_t length) {
    by_start_.emplace(start, length);
    by_size_.emplace(length, start);
  }
  // Gives the range's length.
  uint64_t Erase(uint64_t start) {
    const uint64_t length = by_start_.extract(start).mapped();
    by_size_.erase({length, start});
    return length;
  }

  uint64_t size_ = 0;
  std::map<uint64_t, uint64_t> by_start_;
  std::set<std::pair<uint64_t, uint64_t>> by_size_;
};

}  // namespace

Signature Graph::SignatureOf(const Node& node) const {
  Signature signature{node.op};
  for (const uint64_t value : node.inputs) {
    signature.inputs.push_back(values[value].type);
  }
  for (const uint64_t value : node.outputs) {
    signature.outputs.push_back(values[value].type);
  }
  return signature;
}

bool IsView(const Op& op) {
  return op.name == "Reshape" || op.name == "Bitcast";
}

absl::StatusOr<std::string> Compiler::Identify(const Context&) {
  return std::string();
}

absl::StatusOr<std::string> Compiler::Save(const Context&, Kernel&) {
  return internal::Unsupported("saving compiled graphs");
}

absl::StatusOr<Compiled> Compiler::Load(const Context&, const Graph&,
                                        std::string_view) {
  return internal::Unsupported("loading compiled graphs");
}

ScratchPlan PlanScratch(std::span<const Lifetime> buffers, uint64_t alignment) {
  const auto rounded = [&](size_t i) {
    return (buffers[i].size + alignment - 1) / alignment * alignment;
  };
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  // Of those that begin together, the largest chooses first.
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return std::pair(buffers[a].first, buffers[b].size) <
           std::pair(buffers[b].first, buffers[a].size);
  });
  ScratchPlan plan{std::vector<uint64_t>(buffers.size())};
  FreeRanges ranges;
  std::multimap<uint64_t, size_t> live;  // By the last step that needs each.
  for (const size_t i : order) {
    while (!live.empty() && live.begin()->first < buffers[i].first) {
      const size_t ended = live.extract(live.begin()).mapped();
      ranges.GiveBack(plan.offsets[ended], rounded(ended));
    }
    if (buffers[i].size == 0) continue;
    plan.offsets[i] = ranges.Take(rounded(i));
    live.emplace(buffers[i].last, i);
  }
  plan.size = ranges.size();
  return plan;
}

}  // namespace mortise
