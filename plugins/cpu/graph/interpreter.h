// Runs a chain a tile at a time. Each instruction is one call of a vector loop
// on the whole tile, and results that only the chain reads stay in registers:
// buffers so small that together they fit the first cache.

#ifndef MORTISE_PLUGINS_CPU_GRAPH_INTERPRETER_H_
#define MORTISE_PLUGINS_CPU_GRAPH_INTERPRETER_H_

#include "graph/instruction.h"
#include "graph/schedule.h"

namespace mortise::cpu::graph {

class Interpreter {
 public:
  // The instructions must outlive it.
  Interpreter(const Loops& loops, const Domain& domain,
              std::span<const Instruction> instructions);

  // Roughly the memory that it keeps.
  uint64_t bytes() const;

  // Runs the whole chain, on the frame's threads.
  absl::Status Execute(const Frame& frame) const;

  // Runs a rectangle of the domain on this thread. `position` is that of its
  // corner. The chain has no fold.
  void ExecuteRectangle(const Frame& frame, int64_t position, int64_t rows,
                        int64_t columns) const;

 private:
  // Where an instruction finds an input, or puts its result.
  struct Slot {
    static constexpr RegionId kRegister = SIZE_MAX;

    RegionId region;
    int64_t start;  // In elements, or the number of the register.
    int64_t size;   // Of an element.
    Shape strides;  // For each axis of the domain, the innermost first.
  };
  struct Operation {
    const Instruction& instruction;
    absl::InlinedVector<Slot, 2> inputs;
    Slot result;
  };
  struct Task;

  Shape StridesAlong(const Route& route) const;
  void Cover(Task& task, int64_t begin, int64_t end) const;
  void RunTile(Task& task, int64_t position, int64_t rows,
               int64_t columns) const;
  void Fold(Task& task, const Instruction& fold, const void* terms, char* y,
            int64_t rows) const;
  void FinishSums(const Frame& frame, const double* partials,
                  int64_t parts) const;

  const Loops& loops_;
  MapLoop add_doubles_;
  Shape sizes_;  // Of the domain's axes, the innermost first. At least two.
  int64_t count_;
  std::vector<Operation> operations_;
  int64_t cost_ = 0;         // Of one position.
  int64_t column_sums_ = 0;  // How many instructions are such.
  int64_t registers_ = 0;
  int64_t register_bytes_ = 0;
  int64_t tile_ = 0;  // The most positions in a tile.
  int64_t part_ = 0;  // The positions that a thread takes at a time.
};

}  // namespace mortise::cpu::graph

#endif  // MORTISE_PLUGINS_CPU_GRAPH_INTERPRETER_H_
