#include "runtime/variable.h"

#include "runtime/trace.h"

namespace mortise::host {

absl::StatusOr<Tensor> Cell::Get() {
  if (place_.get()->stamp.inherited()) return InheritedError();
  const MutexLock lock(mutex_);
  return value_;
}

absl::StatusOr<Tensor> Cell::Admit(const Context& context,
                                   const Tensor& value) const {
  if (place_.get()->stamp.inherited()) return InheritedError();
  if (!MayBeEqual(value.get()->type, type_)) {
    return Error(MORTISE_INVALID_ARGUMENT, "a variable of ", ToString(type_),
                 " cannot be assigned ", ToString(value.get()->type));
  }
  if (PlaceOf(value.get())->is_trace) return value;
  return value.CopyTo(context, place_);
}

void Cell::Set(Tensor value) {
  const MutexLock lock(mutex_);
  std::swap(value_, value);  // Release the old one after the lock.
}

absl::StatusOr<Tensor> ReadVariable(const Variable& variable,
                                    mortise_place* place) {
  if (!place || !place->is_trace) return variable->Get();
  return static_cast<TracePlace*>(place)->ReadVariable(variable);
}

absl::Status AssignVariable(const Variable& variable, Tensor admitted) {
  mortise_place* place = PlaceOf(admitted.get());
  if (place->is_trace) {
    return static_cast<TracePlace*>(place)->AssignVariable(variable,
                                                           std::move(admitted));
  }
  variable->Set(std::move(admitted));
  return absl::OkStatus();
}

}  // namespace mortise::host
