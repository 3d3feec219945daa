// The mortise_runtime table.

#include "absl/container/fixed_array.h"
#include "internal/crossing.h"
#include "runtime/execute.h"
#include "runtime/tape.h"

namespace mortise::host {
namespace {

template <typename T>
void Retain(T* object) {
  object->references.fetch_add(1, std::memory_order_relaxed);
}

template <typename T>
bool IsLast(T* object) {
  return object &&
         object->references.fetch_sub(1, std::memory_order_acq_rel) == 1;
}

// A forked child never destroys a place or a tensor that it has inherited.
void ReleasePlace(mortise_place* place) {
  if (!IsLast(place) || place->stamp.inherited()) return;
  Unlist(place);
  delete place;
}

[[gnu::flatten]] void ReleaseTensor(mortise_tensor* tensor) {
  // Only an owner can retain a tensor, so a sole owner need not count down.
  const bool last =
      (tensor && tensor->references.load(std::memory_order_acquire) == 1) ||
      IsLast(tensor);
  if (!last || tensor->place.get()->stamp.inherited()) return;
  if (!tensor->base.get()) tensor->place.get()->Free(*tensor);
  delete tensor;
}

void DescribePlace(mortise_place* place, mortise_place_info* info) {
  info->name = ToC(place->name);
  info->description = ToC(place->description);
  info->components = place->component_handles.data();
  info->component_count = place->component_handles.size();
  info->replica_count = place->replica_count;
}

void DescribeTensor(mortise_tensor* tensor, mortise_tensor_info* info) {
  info->type = ToC(tensor->type);
  info->place = tensor->place.get();
  info->payload = tensor->payload;
}

[[gnu::cold, gnu::noinline]] absl::Status Blame(const absl::Status& status,
                                                std::string_view what,
                                                const mortise_place& place) {
  return WithPrefix(status, Cat(Printable(what), " on ", place.name));
}

// Serves a call on a place, and names both in its error.
template <typename Function>
mortise_code ServeOn(mortise_call* call, std::string_view what,
                     mortise_place* place, const Function& function) {
  return ServeInline(call, [&](const Context& context) {
    if (!place)
      return Error(MORTISE_INVALID_ARGUMENT, Printable(what),
                   ": a handle is NULL");
    const absl::Status status = [&] {
      if (place->stamp.inherited()) return InheritedError();
      MORTISE_RETURN_IF_ERROR(context.Check());
      return function(context);
    }();
    if (status.ok()) return absl::OkStatus();
    return Blame(status, what, *place);
  });
}

mortise_code CreateTensor(mortise_call* call, mortise_place* place,
                          const mortise_tensor_type* type, const void* data,
                          uint64_t size, mortise_tensor** tensor) {
  return ServeOn(call, "create a tensor", place,
                 [&](const Context& context) -> absl::Status {
                   MORTISE_ASSIGN_OR_RETURN(TensorType own, ReadType(*type));
                   return Give(
                       place->Create(context, std::move(own),
                                     {static_cast<const char*>(data), size}),
                       tensor);
                 });
}

mortise_code ReadTensor(mortise_call* call, mortise_tensor* tensor, void* data,
                        uint64_t size) {
  return ServeOn(
      call, "read a tensor", PlaceOf(tensor), [&](const Context& context) {
        return PlaceOf(tensor)->Read(context,
                                     Unmarked(Tensor::Share(Runtime(), tensor)),
                                     {static_cast<char*>(data), size});
      });
}

absl::StatusOr<Tensor> Copy(const Context& context, const Tensor& source,
                            mortise_place& place) {
  MORTISE_RETURN_IF_ERROR(CheckMixing(place, source.get()));
  MORTISE_ASSIGN_OR_RETURN(Tensor value,
                           PlaceOf(source.get())->ToHardware(context, source));
  if (PlaceOf(value.get()) == &place) return value;
  return Transfer(context, value, place);
}

mortise_code CopyTensor(mortise_call* call, mortise_tensor* tensor,
                        mortise_place* place, mortise_tensor** copy) {
  return ServeOn(call, "copy a tensor", place ? PlaceOf(tensor) : nullptr,
                 [&](const Context& context) -> absl::Status {
                   const Tensor source = Tensor::Share(Runtime(), tensor);
                   if (PlaceOf(tensor) == place) return Give(source, copy);
                   auto output = Copy(context, Unmarked(source), *place);
                   // Either end may be the one that failed.
                   if (!output.ok())
                     return Blame(output.status(), "into one", *place);
                   if (!tensor->marks.empty()) {
                     Record(*place, *FindOp("Replicate"), {"Replicate"},
                            {source}, {&*output, 1});
                   }
                   return Give(std::move(output), copy);
                 });
}

[[gnu::flatten]] mortise_code ExecuteOp(
    mortise_call* call, mortise_place* place, const mortise_op* c_op,
    mortise_tensor* const* c_inputs, uint64_t input_count,
    mortise_tensor** c_outputs, uint64_t output_count) {
  return ServeOn(
      call, View(c_op->name), place,
      [&](const Context& context) -> absl::Status {
        const Inputs inputs(c_inputs, input_count);
        MORTISE_RETURN_IF_ERROR(CheckHandles(inputs, "input"));
        absl::FixedArray<Tensor, 2> outputs(output_count);
        MORTISE_RETURN_IF_ERROR(Execute(context, *place, *c_op, inputs,
                                        {outputs.data(), outputs.size()}));
        for (Tensor& output : outputs) *c_outputs++ = output.Detach();
        return absl::OkStatus();
      });
}

mortise_code Synchronize(mortise_call* call, mortise_place* place) {
  return ServeOn(call, "synchronize", place, [&](const Context& context) {
    return place->Synchronize(context);
  });
}

mortise_code Wrap(mortise_call* call, mortise_place* place,
                  const mortise_tensor_type* type, void* payload,
                  void (*release)(void*), mortise_tensor** out) {
  const mortise_code code =
      ServeOn(call, "wrap", place, [&](const Context&) -> absl::Status {
        if (place->components.empty()) {
          return Error(MORTISE_INVALID_ARGUMENT,
                       "only a composite device wraps");
        }
        MORTISE_ASSIGN_OR_RETURN(TensorType own, ReadType(*type));
        *out = NewTensor(place, own).Detach();
        (*out)->payload = payload;
        (*out)->release = release;
        return absl::OkStatus();
      });
  if (code != MORTISE_OK && release) release(payload);
  return code;
}

constexpr mortise_runtime kRuntime = {
    .struct_size = sizeof(mortise_runtime),
    .retain_place = Retain<mortise_place>,
    .release_place = ReleasePlace,
    .describe_place = DescribePlace,
    .retain_tensor = Retain<mortise_tensor>,
    .release_tensor = ReleaseTensor,
    .describe_tensor = DescribeTensor,
    .create_tensor = CreateTensor,
    .read_tensor = ReadTensor,
    .copy_tensor = CopyTensor,
    .execute = ExecuteOp,
    .synchronize = Synchronize,
    .wrap = Wrap,
};

}  // namespace

const mortise_runtime* Runtime() { return &kRuntime; }

Tensor NewTensor(mortise_place* place, const TensorType& type) {
  Retain(place);
  Place own(Runtime(), place);
  return {Runtime(), new mortise_tensor{std::move(own), type}};
}

std::vector<Tensor> ReferencesTo(Inputs inputs) {
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (mortise_tensor* input : inputs) {
    tensors.push_back(Tensor::Share(Runtime(), input));
  }
  return tensors;
}

absl::Status CheckHandles(Inputs handles, std::string_view noun) {
  for (size_t i = 0; i < handles.size(); ++i) {
    if (handles[i]) continue;
    return Error(MORTISE_INVALID_ARGUMENT, noun, " ", i, " is NULL");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> ShareAll(mortise_tensor* const* handles,
                                             uint64_t count,
                                             std::string_view noun) {
  MORTISE_RETURN_IF_ERROR(CheckHandles({handles, count}, noun));
  return ReferencesTo({handles, count});
}

absl::Status Give(absl::StatusOr<Tensor> tensor, mortise_tensor** out) {
  if (tensor.ok()) *out = tensor->Detach();
  return std::move(tensor).status();
}

absl::Status CheckSize(const TensorType& type, uint64_t given) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(type));
  if (size == given) return absl::OkStatus();
  return Error(MORTISE_INVALID_ARGUMENT, ToString(type), " has ", size,
               " bytes, not ", given);
}

absl::StatusOr<TensorType> ReadType(const mortise_tensor_type& type) {
  if (type.rank <= MORTISE_MAX_RANK) return FromC(type);
  return Error(MORTISE_INVALID_ARGUMENT, "a tensor has at most ",
               MORTISE_MAX_RANK, " dimensions, not ", type.rank);
}

}  // namespace mortise::host
