// Device memory that lives in the peer, and its use as the operands of a call.

#ifndef MORTISE_HOST_ISOLATION_REMOTE_MEMORY_H_
#define MORTISE_HOST_ISOLATION_REMOTE_MEMORY_H_

#include "isolation/peer.h"

namespace mortise::host {

struct RemoteMemory final : Memory {
  explicit RemoteMemory(SharedObject own) : object(std::move(own)) {}
  SharedObject object;
};

// The error for something that belonged to a peer which has ended.
absl::Status Lost(std::string_view what);

// Gives the form in which an operand is sent. Fails if its memory belonged to
// an earlier peer than the one that `device` lives in.
absl::StatusOr<WireOperand> Lower(const RemoteObject& device, Operand operand);

// Launches a kernel of `device`, and gives the outputs that it has allocated.
absl::StatusOr<std::vector<LateOutput>> LaunchIn(
    const Context& context, const RemoteObject& device,
    const RemoteObject& kernel, std::span<const Operand> inputs,
    std::span<const Operand> outputs);

}  // namespace mortise::host

#endif  // MORTISE_HOST_ISOLATION_REMOTE_MEMORY_H_
