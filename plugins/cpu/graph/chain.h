// A step made of element-wise ops, and of sums along their rows or columns.

#ifndef MORTISE_PLUGINS_CPU_GRAPH_CHAIN_H_
#define MORTISE_PLUGINS_CPU_GRAPH_CHAIN_H_

#include "graph/interpreter.h"
#include "graph/schedule.h"

namespace mortise::cpu::graph {

class Chain final : public Step {
 public:
  // The longest row that a chain folds. It must stay in the cache.
  static constexpr int64_t kLongestRow = 4096;

  // Adds an instruction of `count` positions to the schedule, in one step with
  // those open chains whose results it reads in the order in which they are
  // made.
  static void Add(Schedule& schedule, Instruction instruction, int64_t count);

  // The same for a fold with rows of `length`, whose input is dense.
  static void AddFold(Schedule& schedule, Instruction fold, int64_t count,
                      int64_t length);

  // Makes the chain fit to run on the tiles of a product, if it can. `result`
  // is that product's, and has dense rows of `columns`.
  bool FitTo(const View& result, int64_t columns);

  std::string Describe() const override;
  std::vector<RegionId> Reads() const override;
  std::vector<RegionId> Writes() const override;
  std::vector<Overwrite> Overwrites() const override;
  bool Prune(const std::vector<bool>& needed) override;
  uint64_t Finish() override;
  absl::Status Execute(const Frame& frame) const override {
    return interpreter_->Execute(frame);
  }

  // It exists once the chain is finished.
  const Interpreter& interpreter() const { return *interpreter_; }

 private:
  Chain(const Loops& loops, Instruction instruction, int64_t count,
        int64_t row_length);

  // The instruction that makes a region, or else the end of them all.
  std::vector<Instruction>::const_iterator MakerOf(RegionId region) const;
  // Whether the access reads at each position what was made at that position.
  bool InStep(const Access& access, bool per_row) const;
  // The domain of both, if `next` can run in one step after this open chain.
  std::optional<Domain> Joined(const Chain& next) const;
  static void Join(Schedule& schedule, std::unique_ptr<Chain> chain);

  const Loops& loops_;
  Domain domain_;
  std::vector<Instruction> instructions_;
  std::optional<Interpreter> interpreter_;
};

}  // namespace mortise::cpu::graph

#endif  // MORTISE_PLUGINS_CPU_GRAPH_CHAIN_H_
