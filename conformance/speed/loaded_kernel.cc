#include "speed/loaded_kernel.h"

#include <algorithm>

namespace mortise::conformance {

absl::StatusOr<std::unique_ptr<LoadedKernel>> LoadedKernel::Load(
    Device& device, const Example& example) {
  auto loaded = std::make_unique<LoadedKernel>(device);
  MORTISE_ASSIGN_OR_RETURN(loaded->kernel_,
                           device.Prepare({}, example.signature));
  for (const Array& input : example.inputs) {
    MORTISE_ASSIGN_OR_RETURN(const Operand operand,
                             loaded->Allocate({}, input.bytes.size()));
    MORTISE_RETURN_IF_ERROR(device.Write({}, operand, input.bytes));
    loaded->inputs_.push_back(operand);
  }
  loaded->output_types_ = example.signature.outputs;
  for (const TensorType& type : loaded->output_types_) {
    Operand& operand = loaded->outputs_.emplace_back();
    if (!IsKnown(type.shape)) continue;  // The kernel will ask for it.
    MORTISE_ASSIGN_OR_RETURN(operand, loaded->Allocate({}, *ByteSize(type)));
  }
  MORTISE_RETURN_IF_ERROR(loaded->Launch(1).status());
  return loaded;
}

absl::StatusOr<double> LoadedKernel::Launch(int count) {
  const Stopwatch watch;
  absl::Status status;
  for (int i = 0; i < count && status.ok(); ++i) {
    next_lent_ = 0;
    status = kernel_->Launch({}, inputs_, outputs_, *this);
  }
  status.Update(device_.Synchronize({}));
  if (!status.ok()) return status;
  return watch.seconds() / count;
}

absl::StatusOr<Measurement> LoadedKernel::Time(double patience) {
  constexpr int kLargestBatch = 1024;
  constexpr size_t kMostBatches = 100;
  const double budget = patience / 50;
  // The warm-up finds a batch that is long beside one wait for the queue.
  int batch = 1;
  while (true) {
    MORTISE_ASSIGN_OR_RETURN(const double seconds, Launch(batch));
    if (seconds * batch >= budget / 10 || batch == kLargestBatch) break;
    batch *= 2;
  }
  absl::Status status;
  const std::vector<double> samples =
      Repeat(kMostBatches, budget, patience, [&](size_t) {
        const absl::StatusOr<double> seconds =
            status.ok() ? Launch(batch) : status;
        status = seconds.status();
        return seconds.value_or(0);
      });
  MORTISE_RETURN_IF_ERROR(status);
  return Summarize(Measurement::kKernel, samples);
}

absl::StatusOr<Operand> LoadedKernel::Allocate(const Context& context,
                                               uint64_t size) {
  MORTISE_ASSIGN_OR_RETURN(
      auto memory, device_.Allocate(context, std::max<uint64_t>(size, 1)));
  return Operand{memory_.emplace_back(std::move(memory)).get()};
}

absl::StatusOr<Operand> LoadedKernel::AllocateScratch(const Context& context,
                                                      uint64_t size) {
  if (next_lent_ == lent_.size()) lent_.emplace_back();
  auto& [operand, held] = lent_[next_lent_++];
  if (!operand.memory || held < size) {
    MORTISE_ASSIGN_OR_RETURN(operand, Allocate(context, size));
    held = size;
  }
  return operand;
}

absl::StatusOr<Operand> LoadedKernel::AllocateOutput(const Context& context,
                                                     uint64_t index,
                                                     const Shape& shape) {
  if (index >= output_types_.size()) {
    return Error(MORTISE_INVALID_ARGUMENT, "there is no output ", index);
  }
  MORTISE_ASSIGN_OR_RETURN(const uint64_t size,
                           ByteSize({output_types_[index].dtype, shape}));
  return AllocateScratch(context, size);
}

}  // namespace mortise::conformance
