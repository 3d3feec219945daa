// What a graph is compiled to: steps that run in order, and the regions of
// memory that they read and write.

#ifndef MORTISE_PLUGINS_CPU_GRAPH_SCHEDULE_H_
#define MORTISE_PLUGINS_CPU_GRAPH_SCHEDULE_H_

#include <map>
#include <memory>
#include <vector>

#include "graph/view.h"

namespace mortise::cpu::graph {

class Step;

// The memory of one tensor. At most one step writes it, and writes all of it.
// Only placement.h lets two regions share their bytes.
struct Region {
  enum Kind { kScratch, kInput, kDonated, kConstant, kOutput };

  Kind kind = kScratch;
  int64_t count = 0;  // Of elements.
  int64_t size = 0;   // Of an element.
  size_t index = 0;   // Among the inputs or the outputs of a launch.
  Operand constant{};
  Step* writer = nullptr;
};

// Where a view starts, which is all that a step needs of it once it is planned.
struct Spot {
  explicit Spot(const View& view)
      : region(view.region), offset(view.offset * SizeOf(view.dtype)) {}

  RegionId region;
  int64_t offset;  // In bytes.
};

// One launch, with the memory of each region.
struct Frame {
  Operand Find(Spot spot) const {
    const Operand start = regions[spot.region];
    return {start.memory, start.offset + spot.offset};
  }
  template <typename T>
  T* At(Spot spot) const {
    return reinterpret_cast<T*>(Address(Find(spot)));
  }

  const Run& run;
  std::span<const Operand> regions;
};

// A step is still right if it writes `result` where `source` lies, provided
// that the two regions have the same number and size of elements.
struct Overwrite {
  RegionId result;
  RegionId source;
};

class Step {
 public:
  virtual ~Step() = default;

  // The ops that the step stands for, such as "MatMul+Bias+Gelu".
  virtual std::string Describe() const = 0;

  // A region appears once for each use of it.
  virtual std::vector<RegionId> Reads() const = 0;
  virtual std::vector<RegionId> Writes() const = 0;
  virtual std::vector<Overwrite> Overwrites() const = 0;

  // Drops the work that no `needed` region depends on, and says whether any is
  // left. A step that can refuse its data is always left.
  virtual bool Prune(const std::vector<bool>& needed) = 0;

  // It is called once, when the step will no longer change. It gives roughly
  // the bytes that the step keeps.
  virtual uint64_t Finish() = 0;

  virtual absl::Status Execute(const Frame& frame) const = 0;

  size_t position() const { return position_; }

  // A step is open until another reads what it writes. So long it may move to
  // the end of the schedule, and take on more work there.
  bool open() const { return open_; }

 private:
  friend class Schedule;
  size_t position_ = 0;
  bool open_ = true;
};

class Schedule {
 public:
  Schedule(const Loops& loops, int threads)
      : loops_(loops), threads_(threads) {}

  const Loops& loops() const { return loops_; }
  Plan PlanOf(const Signature& signature) const {
    return {signature, loops_, threads_};
  }

  std::vector<Region>& regions() { return regions_; }
  const std::vector<Region>& regions() const { return regions_; }

  // A new region, and the view that fills it.
  View Add(const TensorType& type, const Order& order, Region region = {});

  // Whether the view has all of its region's elements, in that order.
  bool Fills(const View& view, const Order& order) const;

  // The step of type T that writes a region, if there is one and it is open.
  template <typename T>
  T* OpenWriter(RegionId region) const {
    Step* writer = regions_[region].writer;
    return writer && writer->open() ? dynamic_cast<T*>(writer) : nullptr;
  }

  // The slots of steps that were removed are null.
  std::vector<std::unique_ptr<Step>>& steps() { return steps_; }

  // Puts a step last, as the writer of its regions, and closes the steps whose
  // results it reads.
  void Append(std::unique_ptr<Step> step);

  // Puts a step in an empty slot, as the writer of its regions.
  void Insert(std::unique_ptr<Step> step, size_t position);

  // The step's regions keep their writer until they are given another.
  template <typename T>
  std::unique_ptr<T> Remove(T& step) {
    return std::unique_ptr<T>(
        static_cast<T*>(steps_[step.position()].release()));
  }

  // Drops all work that no output depends on.
  void Prune();

  // The copies that were made so far, by their source and order.
  std::map<Integers, View>& copies() { return copies_; }

 private:
  const Loops& loops_;
  int threads_;
  std::vector<Region> regions_;
  std::vector<std::unique_ptr<Step>> steps_;
  std::map<Integers, View> copies_;
};

}  // namespace mortise::cpu::graph

#endif  // MORTISE_PLUGINS_CPU_GRAPH_SCHEDULE_H_
