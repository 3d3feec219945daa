#ifndef MORTISE_HOST_RUNTIME_VARIABLE_H_
#define MORTISE_HOST_RUNTIME_VARIABLE_H_

#include <memory>

#include "base/mutex.h"
#include "runtime/place.h"

namespace mortise::host {

// The state of a variable: a tensor that can be replaced by another of the same
// type, on the same place. Thread-safe.
class Cell {
 public:
  explicit Cell(Tensor value)
      : place_(value.place()), type_(value.type()), value_(std::move(value)) {}

  const TensorType& type() const { return type_; }

  absl::StatusOr<Tensor> Get();
  // Checks a new value, and brings it to the variable's place.
  absl::StatusOr<Tensor> Admit(const Context& context,
                               const Tensor& value) const;
  // `value` must be a result of Admit.
  void Set(Tensor value);

 private:
  const Place place_;
  const TensorType type_;
  Mutex mutex_;
  Tensor value_ ABSL_GUARDED_BY(mutex_);
};

using Variable = std::shared_ptr<Cell>;

// These read and assign a variable. If the place or the value belongs to a
// trace, they record the access there instead.
absl::StatusOr<Tensor> ReadVariable(const Variable& variable,
                                    mortise_place* place);
absl::Status AssignVariable(const Variable& variable, Tensor admitted);

}  // namespace mortise::host

#endif  // MORTISE_HOST_RUNTIME_VARIABLE_H_
