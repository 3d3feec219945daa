#include "graph/schedule.h"

#include <cassert>

namespace mortise::cpu::graph {

View Schedule::Add(const TensorType& type, const Order& order, Region region) {
  region.count = ElementCount(type.shape);
  region.size = SizeOf(type.dtype);
  regions_.push_back(region);
  return View::Dense(regions_.size() - 1, type, order);
}

bool Schedule::Fills(const View& view, const Order& order) const {
  return view.count() == regions_[view.region].count && IsDense(view, order);
}

void Schedule::Append(std::unique_ptr<Step> step) {
  const Step* appended = step.get();
  steps_.emplace_back();
  Insert(std::move(step), steps_.size() - 1);
  for (const RegionId region : appended->Reads()) {
    Step* writer = regions_[region].writer;
    if (writer && writer != appended) writer->open_ = false;
  }
}

void Schedule::Insert(std::unique_ptr<Step> step, size_t position) {
  assert(!steps_[position]);
  for (const RegionId region : step->Writes()) {
    regions_[region].writer = step.get();
  }
  step->position_ = position;
  steps_[position] = std::move(step);
}

void Schedule::Prune() {
  std::vector<bool> needed;
  for (const Region& region : regions_) {
    needed.push_back(region.kind == Region::kOutput);
  }
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    if (!*step) continue;
    if ((*step)->Prune(needed)) {
      for (const RegionId region : (*step)->Reads()) needed[region] = true;
    } else {
      step->reset();
    }
  }
}

}  // namespace mortise::cpu::graph
