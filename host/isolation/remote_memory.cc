#include "isolation/remote_memory.h"

namespace mortise::host {
namespace {

absl::StatusOr<std::vector<WireOperand>> LowerEach(
    const RemoteObject& device, std::span<const Operand> operands) {
  std::vector<WireOperand> lowered;
  for (const Operand operand : operands) {
    MORTISE_ASSIGN_OR_RETURN(lowered.emplace_back(), Lower(device, operand));
  }
  return lowered;
}

}  // namespace

absl::Status Lost(std::string_view what) {
  return WithReason(Error(MORTISE_UNAVAILABLE, what,
                          " was lost when the plugin's process ended"),
                    MORTISE_REASON_DEVICE_LOST);
}

absl::StatusOr<WireOperand> Lower(const RemoteObject& device, Operand operand) {
  if (!operand.memory) return WireOperand();
  const RemoteObject& memory =
      *static_cast<RemoteMemory*>(operand.memory)->object;
  if (&memory.peer() != &device.peer()) return Lost("the memory");
  return WireOperand(memory.id(), operand.offset);
}

absl::StatusOr<std::vector<LateOutput>> LaunchIn(
    const Context& context, const RemoteObject& device,
    const RemoteObject& kernel, std::span<const Operand> inputs,
    std::span<const Operand> outputs) {
  MORTISE_ASSIGN_OR_RETURN(const auto wire_inputs, LowerEach(device, inputs));
  MORTISE_ASSIGN_OR_RETURN(const auto wire_outputs, LowerEach(device, outputs));
  const uint64_t id = kernel.id();
  std::vector<LateOutput> late;
  MORTISE_RETURN_IF_ERROR(device.Call(context, Verb::kLaunch,
                                      std::tie(id, wire_inputs, wire_outputs),
                                      std::tie(late)));
  return late;
}

}  // namespace mortise::host
