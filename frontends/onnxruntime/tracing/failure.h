// Inside the provider a failure is an exception, which is turned into a status
// where ONNX Runtime or the host has called in.

#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_FAILURE_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_FAILURE_H_

#include <utility>

#include "base/exception.h"

namespace mortise::onnx {

struct Failure {
  absl::Status status;
};

inline void Must(absl::Status status) {
  if (!status.ok()) throw Failure{std::move(status)};
}

template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

// Runs `work`, and gives what it throws as a status.
template <typename Work>
absl::Status Attempt(const Work& work) {
  try {
    work();
    return absl::OkStatus();
  } catch (const Failure& failure) {
    return failure.status;
  } catch (const std::exception& exception) {
    return ErrorForException(exception);
  }
}

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_FAILURE_H_
