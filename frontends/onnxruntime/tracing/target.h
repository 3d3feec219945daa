#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_TARGET_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_TARGET_H_

#include <atomic>

#include "mortise/host/host.h"
#include "mortise/sdk/fork.h"
#include "tracing/value.h"

namespace mortise::onnx {

// The device on which a session runs, with the host that is the session's own.
// On a composite device every replica computes the same, and the first one's
// results are read. Thread-safe. Its methods throw a Failure.
class Target {
 public:
  // Each stage of a model keeps at most `most_traces` traced functions.
  Target(Host host, std::string_view device, size_t most_traces);

  const Host& host() const { return host_; }
  const Place& place() const { return place_; }
  // Where weights are kept: the device, or a composite's first replica.
  const Place& hardware() const { return hardware_; }
  size_t most_traces() const { return most_traces_; }

  // Whether the hardware can compute from the host's memory without a copy.
  bool can_borrow() const { return can_borrow_; }

  // Makes a tensor on the hardware over `bytes`, or else of a copy of them. It
  // holds a copy of `token` for as long as it may read them.
  Tensor Borrow(const TensorType& type, std::string_view bytes,
                const std::shared_ptr<const void>& token = {}) const;

  // Fails in a forked child, which must not touch what it has inherited.
  void RequireOwnProcess() const;

  // Gives the value as a tensor on the device.
  Tensor Admit(const Value& value) const;

  // These take a tensor that is on the device or on hardware.
  static void Read(const Tensor& tensor, std::span<char> bytes);
  static Array Read(const Tensor& tensor);

  void CountTrace() const { ++traces_; }
  int64_t traces() const { return traces_; }

 private:
  const Host host_;
  const Place place_;
  const Place hardware_;
  const bool can_borrow_;
  const size_t most_traces_;
  const ProcessStamp stamp_;
  mutable std::atomic<int64_t> traces_ = 0;
};

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_TARGET_H_
