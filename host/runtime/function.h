// A traced function, and calling it.

#ifndef MORTISE_HOST_RUNTIME_FUNCTION_H_
#define MORTISE_HOST_RUNTIME_FUNCTION_H_

#include <memory>
#include <optional>
#include <vector>

#include "ops/array.h"
#include "runtime/plans.h"
#include "runtime/variable.h"

namespace mortise::host {

// The steps that tracing a function recorded. Each tensor of the function has a
// numbered slot, and the first slots are the inputs.
struct Program {
  using Slots = absl::InlinedVector<size_t, 2>;
  // An op, or else a constant.
  struct Step {
    const OpDefinition* definition = nullptr;
    Op op{};
    std::unique_ptr<const Array> constant{};
    Tensor captured{};  // A constant that is on hardware already.
    Slots inputs{};
    size_t first_output = 0;
    size_t output_count = 1;
    Slots finished{};  // Slots that no later step needs.
    // A slot that the step before has finished with, whose memory this step's
    // output may take over.
    std::optional<size_t> spare{};
    // Set if the step's inputs have the same types at every call.
    std::optional<PlanKey> key{};
  };
  struct Binding {
    Variable variable;
    size_t slot;
  };

  std::shared_ptr<Core> core;  // It owns the definitions.
  std::vector<TensorType> inputs{};
  std::vector<Binding> reads{};
  std::vector<Step> steps{};
  std::vector<Binding> assignments{};
  std::vector<size_t> outputs{};
  size_t slot_count = 0;
};

// Runs the steps one by one, so a tape or another trace sees each.
absl::Status Call(const Context& context, const Program& program,
                  mortise_place& place, Inputs inputs,
                  std::span<Tensor> outputs);

}  // namespace mortise::host

#endif  // MORTISE_HOST_RUNTIME_FUNCTION_H_
