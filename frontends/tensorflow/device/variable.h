#ifndef MORTISE_FRONTENDS_TENSORFLOW_DEVICE_VARIABLE_H_
#define MORTISE_FRONTENDS_TENSORFLOW_DEVICE_VARIABLE_H_

#include <memory>

#include "absl/functional/function_ref.h"
#include "base/mutex.h"
#include "device/value.h"

namespace mortise::tensorflow {

// A tf.Variable whose value is on the device. It has a twin on TensorFlow's
// CPU, which is brought up to date and lent to an op that falls back. While the
// twin is on loan it has the only value. Thread-safe.
class Variable {
 public:
  Variable(Bridge& bridge, eager::Session* session, DType dtype,
           eager::Owned<eager::TensorHandle> twin)
      : bridge_(bridge),
        session_(session),
        dtype_(dtype),
        twin_(std::move(twin)) {}

  DType dtype() const { return dtype_; }

  // Null if TensorFlow must answer: the twin is on loan, or has no value that
  // the device could hold.
  SharedValue Read();
  // These two give false if they have changed nothing, for the same reasons or
  // because `change` gave null. Nothing else happens to the variable during
  // `change`.
  bool Assign(SharedValue value);
  bool Update(absl::FunctionRef<SharedValue(Value&)> change);

  // A loan that is never returned leaves the variable with TensorFlow for good.
  absl::StatusOr<eager::Owned<eager::TensorHandle>> Lend();
  void Return();

 private:
  const SharedValue& Current() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<SharedValue> ReadTwin() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status WriteTwin() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Bridge& bridge_;
  eager::Session* const session_;
  const DType dtype_;
  const eager::Owned<eager::TensorHandle> twin_;
  Mutex mutex_;
  SharedValue value_ ABSL_GUARDED_BY(mutex_);  // Null if only the twin has it.
  bool twin_is_stale_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t loans_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace mortise::tensorflow

#endif  // MORTISE_FRONTENDS_TENSORFLOW_DEVICE_VARIABLE_H_
