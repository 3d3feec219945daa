#include "collectives.h"

#include <cstring>
#include <new>

namespace mortise::mpi {
namespace {

// A tensor in the host's memory.
struct Staged {
  TensorType type;
  std::unique_ptr<char[]> memory;
  std::span<char> bytes;
};

// It does not throw, since the other ranks must be told of a failure.
absl::StatusOr<Staged> Allocate(const TensorType& type) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(type));
  char* memory = new (std::nothrow) char[size];
  if (memory)
    return Staged{type, std::unique_ptr<char[]>(memory), {memory, size}};
  return Error(MORTISE_RESOURCE_EXHAUSTED, "no memory for ", ToString(type));
}

template <typename T>
void Divide(std::span<char> bytes, int64_t divisor) {
  for (T& value : std::span(reinterpret_cast<T*>(bytes.data()),
                            bytes.size() / sizeof(T))) {
    value /= static_cast<T>(divisor);
  }
}

// The dtype in which values are combined. MPI has no 16-bit floats, and as in
// the ops Sum and Mean they are rounded only once. A mean of integers cannot
// overflow, and narrow integers wrap around when they are cast back.
DType WorkingDType(DType dtype, bool mean) {
  if (dtype == kFloat16 || dtype == kBFloat16) return kFloat32;
  if (dtype.code != MORTISE_DTYPE_INT && dtype.code != MORTISE_DTYPE_UINT) {
    return dtype;
  }
  return mean || dtype == kInt64 ? kInt64 : kInt32;
}

class Collective {
 public:
  Collective(const Context& context, Team& team, const Transfers& transfers,
             const Op& op)
      : context_(context), team_(team), transfers_(transfers), op_(op) {}

  absl::StatusOr<Tensor> Run(const absl::StatusOr<Tensor>& part) {
    MORTISE_RETURN_IF_ERROR(team_.agreement().Run(
        context_, part.ok() ? Stage(*part) : part.status(),
        [&](std::span<const int64_t> rows) {
          return gathers() ? MakeRoom(rows) : absl::OkStatus();
        },
        [&](uint64_t) { return Transfer(); }));
    auto result = hardware_.CreateFromBytes(
        context_, staged_.type, {staged_.bytes.data(), staged_.bytes.size()});
    if (result.ok()) result = CastTo(part->type().dtype, *result);
    if (!result.ok()) team_.agreement().ReportFailure(result.status());
    return result;
  }

 private:
  bool gathers() const { return op_.name == "AllGather"; }
  int64_t root() const { return *op_.Find<int64_t>("root"); }
  bool is_mean() const {
    const auto* reduction = op_.Find<std::string>("reduction");
    return reduction && *reduction == "mean";
  }

  absl::StatusOr<Tensor> CastTo(DType dtype, const Tensor& x) const {
    if (x.type().dtype == dtype) return x;
    return x.place().Run(context_, {"Cast", {{"dtype", ToString(dtype)}}}, {x});
  }

  absl::StatusOr<Tensor> WithinComponent(Tensor part) {
    const Place component = part.place();
    Op op = op_;
    if (op.name == "Broadcast") {
      if (root() < 0 || root() >= team_.replica_count()) {
        return Error(MORTISE_INVALID_ARGUMENT, "root is ", root(),
                     ", and must be from 0 to ", team_.replica_count() - 1);
      }
      const bool here = team_.RankOf(root()) == team_.rank();
      op.attributes = {{"root", here ? root() - team_.first_replica() : 0}};
    } else if (op.name == "AllReduce") {
      if (is_mean()) op.attributes = {{"reduction", "sum"}};
      MORTISE_ASSIGN_OR_RETURN(
          part, CastTo(WorkingDType(part.type().dtype, is_mean()), part));
    }
    return component.Run(context_, op, {part});
  }

  absl::StatusOr<Proposal> Stage(const Tensor& part) {
    MORTISE_ASSIGN_OR_RETURN(Tensor value, WithinComponent(part));
    while (const size_t count = value.place().components().size()) {
      MORTISE_ASSIGN_OR_RETURN(
          const std::vector<Tensor> parts,
          value.place().Execute(context_, {"Unpack"}, {&value, 1}, count));
      value = parts[0];
    }
    hardware_ = value.place();
    MORTISE_ASSIGN_OR_RETURN(staged_, Allocate(value.type()));
    MORTISE_RETURN_IF_ERROR(value.ReadBytes(context_, staged_.bytes));
    // A late failure on any replica, not only on the one that was read.
    MORTISE_RETURN_IF_ERROR(part.place().Synchronize(context_));
    TensorType shared = {part.type().dtype, staged_.type.shape};
    const int64_t rows =
        gathers() ? std::exchange(shared.shape[0], MORTISE_UNKNOWN_DIMENSION)
                  : 0;
    return Proposal{Cat(ToString(op_), " of ", ToString(shared)), rows};
  }

  // Moves this rank's rows to their place among all.
  absl::Status MakeRoom(std::span<const int64_t> rows_of_ranks) {
    TensorType type = staged_.type;
    type.shape[0] = 0;
    offsets_ = {0};
    for (const int64_t rows : rows_of_ranks) {
      if (__builtin_add_overflow(type.shape[0], rows, type.shape.data())) {
        return Error(MORTISE_INVALID_ARGUMENT, "the number of rows overflows");
      }
      MORTISE_ASSIGN_OR_RETURN(offsets_.emplace_back(), ByteSize(type));
    }
    MORTISE_ASSIGN_OR_RETURN(Staged all, Allocate(type));
    std::memcpy(all.bytes.data() + offsets_[team_.rank()], staged_.bytes.data(),
                staged_.bytes.size());
    staged_ = std::move(all);
    return absl::OkStatus();
  }

  absl::Status Transfer() {
    if (gathers()) return transfers_.Gather(staged_.bytes, offsets_);
    if (op_.name == "Broadcast") {
      return transfers_.Broadcast(staged_.bytes, team_.RankOf(root()));
    }
    const DType dtype = staged_.type.dtype;
    if (!is_mean()) {
      return transfers_.Reduce(staged_.bytes, dtype,
                               *op_.Find<std::string>("reduction"));
    }
    MORTISE_RETURN_IF_ERROR(transfers_.Reduce(staged_.bytes, dtype, "sum"));
    const auto divide = dtype == kFloat32   ? Divide<float>
                        : dtype == kFloat64 ? Divide<double>
                                            : Divide<int64_t>;
    divide(staged_.bytes, team_.replica_count());
    return absl::OkStatus();
  }

  const Context& context_;
  Team& team_;
  const Transfers& transfers_;
  const Op& op_;
  Place hardware_;
  Staged staged_;
  std::vector<size_t> offsets_;  // Of each rank's rows; then the size.
};

}  // namespace

bool IsCollective(const Op& op) {
  return op.name == "AllReduce" || op.name == "Broadcast" ||
         op.name == "AllGather";
}

absl::StatusOr<Tensor> RunCollective(const Context& context, Team& team,
                                     const Transfers& transfers, const Op& op,
                                     const absl::StatusOr<Tensor>& part) {
  return Collective(context, team, transfers, op).Run(part);
}

}  // namespace mortise::mpi
