// A traced function, and calling it.

#ifndef MORTISE_HOST_RUNTIME_FUNCTION_H_
#define MORTISE_HOST_RUNTIME_FUNCTION_H_

#include <deque>
#include <memory>
#include <vector>

#include "graph/schedule_cache.h"
#include "ops/array.h"
#include "runtime/variable.h"

namespace mortise::host {

// The steps that tracing a function recorded. Each tensor of the function has a
// numbered slot, and the first slots are the inputs.
struct Program {
  using Slots = absl::InlinedVector<size_t, 2>;
  // An op, or else a constant.
  struct Step {
    std::string_view name() const {
      return definition ? std::string_view(op.name) : "a constant";
    }

    const OpDefinition* definition = nullptr;
    Op op{};
    std::unique_ptr<const Array> constant{};
    Tensor captured{};  // A constant that is on hardware already.
    Slots inputs{};
    size_t first_output = 0;
    size_t output_count = 1;
  };
  struct Binding {
    Variable variable;
    size_t slot;
  };

  std::shared_ptr<Core> core;  // It owns the definitions.
  std::vector<TensorType> inputs{};
  std::vector<Binding> reads{};
  std::deque<Step> steps{};  // It grows without moving what it has.
  std::vector<Binding> assignments{};
  std::vector<size_t> outputs{};
  size_t slot_count = 0;
  bool is_settled = true;  // No slot has an unknown dimension.
  // Set for a function of the user's, and null for an expansion.
  std::unique_ptr<ScheduleCache> schedules{};
};

// On hardware this runs the program as one graph. On any other place, or if a
// tape watches an input or a variable, it runs the steps one by one, so that
// each is seen. `donated` is null, or as for mortise_function_call.
absl::Status Call(const Context& context, const Program& program,
                  mortise_place& place, Inputs inputs,
                  std::span<Tensor> outputs, const uint8_t* donated = nullptr);

}  // namespace mortise::host

#endif  // MORTISE_HOST_RUNTIME_FUNCTION_H_
