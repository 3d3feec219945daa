// A group of nodes that a device has compiled.

#ifndef MORTISE_HOST_GRAPH_GROUP_H_
#define MORTISE_HOST_GRAPH_GROUP_H_

#include <atomic>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "graph/dataflow.h"
#include "runtime/place.h"

namespace mortise::host {

// Owns the kernel, and the constants that the kernel may read. Thread-safe.
class Group {
 public:
  // Loads the kernel from the disk, or else compiles it. Gives null if that
  // fails, and the nodes should run op by op.
  static absl::StatusOr<std::unique_ptr<Group>> Make(const Context& context,
                                                     Hardware& place,
                                                     const Dataflow& flow,
                                                     const Excerpt& excerpt);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  uint64_t held_bytes() const { return compiled_.held_bytes; }
  // For each output, the input that it overwrites, or Compiled::kNoInput.
  const std::vector<int64_t>& overwritten() const {
    return compiled_.overwritten;
  }

  // Nothing else may refer to the memory of an input that is overwritten.
  absl::Status Launch(const Context& context, Inputs inputs,
                      std::span<Tensor> outputs) const;

 private:
  explicit Group(Hardware& place);

  absl::Status LoadOrCompile(const Context& context, const Graph& graph);
  // Gives the key of the group's file, or none if the device saves nothing.
  absl::StatusOr<std::string> FileKey(const Context& context,
                                      const Graph& graph);
  void Warn(std::string_view what, const absl::Status& cause) const;

  Hardware& place_;
  const Place reference_;  // It keeps `place_` open.
  std::vector<SharedConstant> constants_;
  std::vector<TensorType> output_types_;
  Compiled compiled_;
  // For ExitGate::CoverNewObjects, after the first launch.
  std::set<std::string> kinds_of_work_;
  mutable std::atomic<bool> has_run_ = false;
};

// For a failure of the compiler to `what` a graph. If the caller has given up
// or the device is lost, this gives the failure back. Otherwise it counts it
// and logs the cause.
absl::Status FallBackFrom(const Context& context, Hardware& place,
                          std::string_view what, const Graph& graph,
                          const absl::Status& failure);

}  // namespace mortise::host

#endif  // MORTISE_HOST_GRAPH_GROUP_H_
