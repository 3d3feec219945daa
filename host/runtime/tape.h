// The gradient tape. Watching a tensor gives a new handle to it, which is
// tagged with a Mark. An op on tagged handles is recorded, and its outputs are
// tagged in turn. So recording needs no thread-local state, and no device ever
// sees a tape.

#ifndef MORTISE_HOST_RUNTIME_TAPE_H_
#define MORTISE_HOST_RUNTIME_TAPE_H_

#include <memory>
#include <vector>

#include "runtime/place.h"

namespace mortise::host {

// Records the ops on the tensors that it watches, until it is destroyed.
// Thread-safe.
class Tape {
 public:
  Tape();
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  // Gives the tagged handle, which the caller must use in place of `tensor`.
  absl::StatusOr<Tensor> Watch(const Tensor& tensor) const;
  // Gives the gradient of the weighted sum of `target` for each source. Null
  // `weights` are all ones.
  absl::StatusOr<std::vector<Tensor>> Gradient(
      const Context& context, const Tensor& target, Tensor weights,
      const std::vector<Tensor>& sources) const;

 private:
  std::shared_ptr<TapeLog> log_;
};

// Records an op that has run on each tape that watches one of its inputs, and
// replaces its float outputs with watched ones.
void Record(mortise_place& place, const OpDefinition& definition, const Op& op,
            const std::vector<Tensor>& inputs, std::span<Tensor> outputs);

}  // namespace mortise::host

#endif  // MORTISE_HOST_RUNTIME_TAPE_H_
