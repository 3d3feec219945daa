#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_STEP_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_STEP_H_

#include <functional>
#include <vector>

#include "tracing/evaluator.h"
#include "tracing/translation.h"

namespace mortise::onnx {

// The number of a value in a program. Slot 0 never has one, and stands for an
// optional input or output that is left out.
using Slot = size_t;

// A node, with its operands numbered.
struct Step {
  // Translates the node, and fills the slots of its outputs.
  void Run(Evaluator& evaluator, Values& slots) const;

  Node node;
  std::function<Values(Call&)> translate{};
  // The node's inputs, and then its implicit ones.
  std::vector<Slot> inputs{};
  std::vector<Slot> outputs{};
  // Those whose inputs are not constants, and so are left for each trace.
  std::vector<const Rearrangement*> rearrangements{};
  // Whether it is an If, a Loop or a Scan, which cannot be traced.
  bool runs_bodies = false;
};

// The steps of a program, and what is known of its slots before any run.
struct Listing {
  // The value of `last_reader` for an output of the program.
  static constexpr size_t kKept = SIZE_MAX;

  bool IsInput(Slot slot) const { return slot >= 1 && slot <= input_count; }

  std::vector<Step> steps;
  size_t input_count = 0;
  std::vector<Slot> outputs;
  // These two have an element for each slot.
  Values constants;                 // No value if it is not a constant.
  std::vector<size_t> last_reader;  // The number of a step; 0 if none reads it.
};

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_STEP_H_
