#include "run.h"

#include <cstring>

namespace mortise::cpu {

int64_t Extent(const Shape& shape, size_t begin, size_t end) {
  int64_t product = 1;
  for (size_t axis = begin; axis < std::min(end, shape.size()); ++axis) {
    product *= shape[axis];
  }
  return product;
}

absl::Status Run::For(int64_t count, int64_t cost, RangeTask task) const {
  cost = std::clamp<int64_t>(cost, 1, kLarge);
  if (count >= kLarge || count * cost >= kLarge) {
    workers.Share(count, DivideUp(kPiece, cost), task, [&] { return Ended(); });
  } else if (workers_awake && count * cost >= kLarge / kAwakeGain) {
    // Each thread then also finds its own part of the tensors in its cache.
    const int64_t shares = std::min<int64_t>(
        workers.threads(), 2 * kAwakeGain * count * cost / kLarge);
    workers.Share(count, DivideUp(count, shares), task,
                  [&] { return Ended(); });
  } else if (count > 0) {
    task(0, count);
  }
  return ended == MORTISE_OK ? absl::OkStatus() : Ending();
}

absl::Status Run::InOrder(
    int64_t count,
    absl::FunctionRef<absl::Status(int64_t begin, int64_t end)> task) const {
  for (int64_t begin = 0; begin < count; begin += kLarge) {
    if (begin > 0) MORTISE_RETURN_IF_ERROR(context.Check());
    MORTISE_RETURN_IF_ERROR(task(begin, std::min(begin + kLarge, count)));
  }
  return absl::OkStatus();
}

bool Run::Ended() const {
  const mortise_code code = context.CheckCode();
  if (code != MORTISE_OK) ended = code;
  return code != MORTISE_OK;
}

absl::Status Run::Ending() const {
  return Error(ended, ended == MORTISE_DEADLINE_EXCEEDED ? "the deadline passed"
                                                         : "cancelled");
}

absl::Status Run::Zero(char* bytes, int64_t size) const {
  constexpr int64_t kWord = 8;
  return For(DivideUp(size, kWord), 1, [&](int64_t begin, int64_t end) {
    std::memset(bytes + begin * kWord, 0,
                std::min(end * kWord, size) - begin * kWord);
  });
}

absl::StatusOr<char*> Run::AllocateOutput(const TensorType& type) const {
  MORTISE_RETURN_IF_ERROR(ByteSize(type).status());
  MORTISE_ASSIGN_OR_RETURN(const Operand output,
                           host.AllocateOutput(context, 0, type.shape));
  return Address(output);
}

Computation Zeros(const Plan& plan) {
  const int64_t size =
      ElementCount(plan.output().shape) * SizeOf(plan.output().dtype);
  return [size](const Run& run) { return run.Zero(run.out(), size); };
}

}  // namespace mortise::cpu
