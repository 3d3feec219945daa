#include "device/variable.h"

namespace mortise::tensorflow {

using eager::Owned;
using eager::TensorHandle;

SharedValue Variable::Read() {
  const MutexLock lock(mutex_);
  return Current();
}

bool Variable::Assign(SharedValue value) {
  const MutexLock lock(mutex_);
  if (loans_ > 0) return false;
  value_ = std::move(value);
  twin_is_stale_ = true;
  return true;
}

bool Variable::Update(absl::FunctionRef<SharedValue(Value&)> change) {
  const MutexLock lock(mutex_);
  SharedValue changed = Current() ? change(*value_) : nullptr;
  if (!changed) return false;
  value_ = std::move(changed);
  twin_is_stale_ = true;
  return true;
}

absl::StatusOr<Owned<TensorHandle>> Variable::Lend() {
  const MutexLock lock(mutex_);
  if (twin_is_stale_) MORTISE_RETURN_IF_ERROR(WriteTwin());
  twin_is_stale_ = false;
  value_.reset();
  ++loans_;
  return eager::Share(twin_.get());
}

void Variable::Return() {
  const MutexLock lock(mutex_);
  --loans_;
}

const SharedValue& Variable::Current() {
  // If the twin cannot be read, the op falls back and TensorFlow says why.
  if (!value_ && loans_ == 0) value_ = ReadTwin().value_or(nullptr);
  return value_;
}

absl::StatusOr<SharedValue> Variable::ReadTwin() {
  MORTISE_ASSIGN_OR_RETURN(const auto read,
                           eager::NewHostOperation(session_, "ReadVariableOp"));
  eager::Api().TFE_OpSetAttrType(read.get(), "dtype",
                                 eager::DataTypeOf(dtype_));
  MORTISE_ASSIGN_OR_RETURN(const auto outputs,
                           eager::Execute(read.get(), {&twin_, 1}, 1));
  MORTISE_ASSIGN_OR_RETURN(SharedValue value,
                           Value::Of(bridge_, outputs[0].get()));
  // That is also how a variable reads that has never been assigned.
  if (value && value->type().shape == Shape{0}) value.reset();
  return value;
}

absl::Status Variable::WriteTwin() {
  MORTISE_ASSIGN_OR_RETURN(
      const auto assign, eager::NewHostOperation(session_, "AssignVariableOp"));
  MORTISE_ASSIGN_OR_RETURN(auto value, value_->InTensorFlow());
  const Owned<TensorHandle> inputs[] = {eager::Share(twin_.get()),
                                        std::move(value)};
  return eager::Execute(assign.get(), inputs, 0).status();
}

}  // namespace mortise::tensorflow
