#include "graph/placement.h"

#include <numeric>

#include "mortise/sdk/graph.h"

namespace mortise::cpu::graph {
namespace {

// A region that no step touches has a size of 0.
std::vector<Lifetime> FindLifetimes(
    const std::vector<Region>& regions,
    const std::vector<std::unique_ptr<Step>>& steps) {
  std::vector<Lifetime> lifetimes(regions.size(), Lifetime{0, 0, 0});
  for (uint64_t i = 0; i < steps.size(); ++i) {
    for (const RegionId id : steps[i]->Writes()) {
      const auto bytes =
          static_cast<uint64_t>(regions[id].count * regions[id].size);
      lifetimes[id] = {bytes, i, i};
    }
    for (const RegionId id : steps[i]->Reads()) lifetimes[id].last = i;
  }
  return lifetimes;
}

}  // namespace

Placement Place(const std::vector<Region>& regions,
                const std::vector<std::unique_ptr<Step>>& steps,
                size_t output_count) {
  Placement placement;
  placement.overwritten.assign(output_count, Compiled::kNoInput);
  std::vector<Lifetime> lifetimes = FindLifetimes(regions, steps);

  // Regions that overwrite each other all lie where the last of them does, and
  // that one is their owner. Going backwards, it is known whether the owner is
  // an output, which alone may take a donated input.
  std::vector<RegionId> owners(regions.size());
  std::iota(owners.begin(), owners.end(), 0);
  std::vector<bool> overwrites(regions.size());
  for (size_t i = steps.size(); i-- > 0;) {
    const std::vector<Overwrite> offers = steps[i]->Overwrites();
    for (const Region::Kind kind : {Region::kDonated, Region::kScratch}) {
      for (const auto [result, source] : offers) {
        const Region& old = regions[source];
        const Region& owner = regions[owners[result]];
        if (old.kind != kind || lifetimes[source].last != i ||
            old.count != owner.count || old.size != owner.size ||
            overwrites[result] || owners[source] != source ||
            (kind == Region::kDonated && owner.kind != Region::kOutput)) {
          continue;
        }
        overwrites[result] = true;
        owners[source] = owners[result];
        if (kind == Region::kDonated) {
          placement.overwritten[owner.index] = static_cast<int64_t>(old.index);
        } else {
          lifetimes[owners[result]].first = lifetimes[source].first;
        }
      }
    }
  }

  for (RegionId id = 0; id < regions.size(); ++id) {
    if (owners[id] != id || regions[id].kind != Region::kScratch) {
      lifetimes[id].size = 0;
    }
  }
  const ScratchPlan plan = PlanScratch(lifetimes, Block::kAlignment);
  placement.scratch_bytes = plan.size;
  for (const RegionId id : owners) {
    const Region& owner = regions[id];
    placement.homes.push_back(
        {owner.kind == Region::kDonated ? Region::kInput : owner.kind,
         owner.index,
         owner.kind == Region::kConstant ? owner.constant
                                         : Operand{nullptr, plan.offsets[id]}});
  }
  return placement;
}

}  // namespace mortise::cpu::graph
