// The objects behind the handles of mortise/runtime.h.

#ifndef MORTISE_HOST_RUNTIME_PLACE_H_
#define MORTISE_HOST_RUNTIME_PLACE_H_

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core.h"
#include "mortise/sdk/tensor.h"
#include "ops/definitions.h"

namespace mortise::host {

struct PlanKey;
class TapeLog;

// Tensors that the caller keeps alive. None is null.
using Inputs = std::span<mortise_tensor* const>;

// One use of an op, whose attributes and counts have been checked.
struct Task {
  const OpDefinition& definition;
  const Op& op;
  Inputs inputs;
  // An output may arrive holding a spare tensor of this place, which the place
  // may write over or drop. After a failure they may only be released.
  std::span<Tensor> outputs;
  const PlanKey* key = nullptr;  // If it was worked out beforehand.
};

// Says that a tape watches a tensor, and under which number.
struct Mark {
  std::shared_ptr<TapeLog> tape;
  size_t id;
};

}  // namespace mortise::host

// Where tensors live and ops run: a hardware device, a composite or a trace.
// The runtime removes tapes' marks from tensors before it passes them to these
// functions. Thread-safe.
struct mortise_place {
  using Tensor = mortise::Tensor;
  using Context = mortise::Context;

  mortise_place(std::shared_ptr<mortise::host::Core> owner,
                std::string own_name)
      : core(std::move(owner)), name(std::move(own_name)) {}
  virtual ~mortise_place() = default;

  virtual absl::StatusOr<Tensor> Create(const Context& context,
                                        mortise::TensorType type,
                                        std::string_view bytes) = 0;
  // These take a tensor that is on this place.
  virtual absl::Status Read(const Context& context, const Tensor& tensor,
                            std::span<char> bytes) = 0;
  virtual absl::StatusOr<Tensor> ToHardware(const Context& context,
                                            const Tensor& tensor) = 0;
  virtual void Free(mortise_tensor& tensor) = 0;

  virtual absl::Status Execute(const Context& context,
                               const mortise::host::Task& task) = 0;
  virtual absl::Status Synchronize(const Context& context) = 0;

  bool is_hardware() const { return components.empty() && !is_trace; }

  // First, so that it outlives all that the plugin has made.
  const std::shared_ptr<mortise::host::Core> core;
  const std::string name;
  std::string description;
  std::vector<mortise::Place> components;
  std::vector<mortise_place*> component_handles;
  uint64_t replica_count = 1;
  bool is_trace = false;
  std::atomic<int64_t> references = 1;
  mortise::ProcessStamp stamp;
};

// A tensor. Which of its fields are used depends on the kind of its place.
struct mortise_tensor {
  mortise::Place place;
  mortise::TensorType type;
  // If this is a reshaped view, or a watched handle, the tensor that it stands
  // for.
  mortise::Tensor base{};
  std::vector<mortise::host::Mark> marks{};
  std::unique_ptr<mortise::Memory> memory{};  // On hardware, with no base.
  mortise::Tensor lender{};                   // Of the bytes in `memory`.
  // A composite device's value, or the owner of bytes that a program has lent.
  void* payload = nullptr;
  void (*release)(void*) = nullptr;
  const void* lent_bytes = nullptr;  // If a program has lent them.
  size_t slot = 0;                   // In a trace.
  std::atomic<uint64_t> serial = 0;  // Given once a graph has captured it.
  std::atomic<int64_t> references = 1;
};

namespace mortise::host {

const mortise_runtime* Runtime();

// A tensor that has no content yet.
Tensor NewTensor(mortise_place* place, const TensorType& type);

inline mortise_place* PlaceOf(const mortise_tensor* tensor) {
  return tensor ? tensor->place.get() : nullptr;
}

inline const Tensor& Unmarked(const Tensor& tensor) {
  return tensor.get()->marks.empty() ? tensor : tensor.get()->base;
}

// Whether nothing else refers to the tensor or its memory.
inline bool IsSpare(const mortise_tensor& tensor) {
  return tensor.memory && !tensor.lender.get() &&
         tensor.references.load(std::memory_order_acquire) == 1;
}

std::vector<Tensor> ReferencesTo(Inputs inputs);

// Refuses a NULL among the tensors of a C array.
absl::Status CheckHandles(Inputs handles, std::string_view noun);

// References to the tensors of a C array, none of which may be NULL.
absl::StatusOr<std::vector<Tensor>> ShareAll(mortise_tensor* const* handles,
                                             uint64_t count,
                                             std::string_view noun);

// Passes a result on to a C caller.
absl::Status Give(absl::StatusOr<Tensor> tensor, mortise_tensor** out);

absl::Status CheckSize(const TensorType& type, uint64_t given);
absl::StatusOr<TensorType> ReadType(const mortise_tensor_type& type);

absl::StatusOr<Place> OpenPlace(const Context& context,
                                const std::shared_ptr<Core>& core,
                                std::string_view name);

// For a place whose last reference has gone.
void Unlist(mortise_place* place);

absl::StatusOr<Place> NewHardwarePlace(const Context& context,
                                       const std::shared_ptr<Core>& core,
                                       const std::string& type, uint64_t index);
// From one hardware place to another place.
absl::StatusOr<Tensor> Transfer(const Context& context, const Tensor& value,
                                mortise_place& to);
// Makes a tensor on a hardware place that shares `bytes`, which `lender` keeps
// alive. If the device cannot, the tensor is a copy and has no lender.
absl::StatusOr<Tensor> Borrow(const Context& context, mortise_place& hardware,
                              const TensorType& type, std::string_view bytes,
                              Tensor lender);
// Waits for an unmarked tensor on a hardware place, and says where it is.
absl::StatusOr<Location> Locate(const Context& context, mortise_tensor& tensor);
absl::StatusOr<Place> NewCompositePlace(const Context& context,
                                        const std::shared_ptr<Core>& core,
                                        const std::string& type,
                                        std::string name,
                                        std::vector<Place> components);

}  // namespace mortise::host

#endif  // MORTISE_HOST_RUNTIME_PLACE_H_
