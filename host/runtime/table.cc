// The mortise_runtime table.

#include "runtime/place.h"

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

// What a forked child has inherited it leaves alone.
void ReleasePlace(mortise_place* place) {
  if (!IsLast(place) || place->stamp.inherited()) return;
  Unlist(place);
  delete place;
}

void ReleaseTensor(mortise_tensor* tensor) {
  if (!IsLast(tensor) || tensor->place.get()->stamp.inherited()) return;
  tensor->place.get()->Free(*tensor);
  delete tensor;
}

void DescribePlace(mortise_place* place, mortise_place_info* info) {
  info->name = ToC(place->name);
  info->description = ToC(place->description);
  info->components = place->component_handles.data();
  info->component_count = place->component_handles.size();
}

void DescribeTensor(mortise_tensor* tensor, mortise_tensor_info* info) {
  info->type = ToC(tensor->type);
  info->place = tensor->place.get();
  info->payload = tensor->payload;
}

// Serves a call on a place, and names both in its error.
mortise_code ServeOn(mortise_call* call, std::string_view what,
                     mortise_place* place,
                     absl::FunctionRef<absl::Status(const Context&)> function) {
  return Serve(call, [&](const Context& context) {
    if (!place)
      return Error(MORTISE_INVALID_ARGUMENT, Printable(what),
                   ": a handle is NULL");
    absl::Status status =
        place->stamp.inherited() ? InheritedError() : context.Check();
    if (status.ok()) status = function(context);
    if (status.ok()) return status;
    return WithPrefix(status, Cat(Printable(what), " on ", place->name));
  });
}

mortise_place* PlaceOf(mortise_tensor* tensor) {
  return tensor ? tensor->place.get() : nullptr;
}

absl::StatusOr<TensorType> ReadType(const mortise_tensor_type* type) {
  if (type->rank <= MORTISE_MAX_RANK) return FromC(*type);
  return Error(MORTISE_INVALID_ARGUMENT, "a tensor has at most ",
               MORTISE_MAX_RANK, " dimensions, not ", type->rank);
}

absl::Status Give(absl::StatusOr<Tensor> tensor, mortise_tensor** out) {
  if (tensor.ok()) *out = tensor->Detach();
  return std::move(tensor).status();
}

mortise_code CreateTensor(mortise_call* call, mortise_place* place,
                          const mortise_tensor_type* type, const void* data,
                          uint64_t size, mortise_tensor** tensor) {
  return ServeOn(call, "create a tensor", place,
                 [&](const Context& context) -> absl::Status {
                   MORTISE_ASSIGN_OR_RETURN(TensorType own, ReadType(type));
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
        return PlaceOf(tensor)->Read(context, Tensor::Share(Runtime(), tensor),
                                     {static_cast<char*>(data), size});
      });
}

// Between devices, bytes go through the host's memory.
mortise_code CopyTensor(mortise_call* call, mortise_tensor* tensor,
                        mortise_place* place, mortise_tensor** copy) {
  return ServeOn(
      call, "copy a tensor", place ? PlaceOf(tensor) : nullptr,
      [&](const Context& context) -> absl::Status {
        const Tensor source = Tensor::Share(Runtime(), tensor);
        if (PlaceOf(tensor) == place) return Give(source, copy);
        MORTISE_ASSIGN_OR_RETURN(const Tensor value,
                                 PlaceOf(tensor)->ToHardware(context, source));
        if (PlaceOf(value.get()) == place) return Give(value, copy);
        const TensorType& type = value.get()->type;
        std::vector<char> bytes(*ByteSize(type));
        MORTISE_RETURN_IF_ERROR(value.ReadBytes(context, bytes));
        return Give(
            Place::Share(Runtime(), place)
                .CreateFromBytes(context, type, {bytes.data(), bytes.size()}),
            copy);
      });
}

absl::Status CheckCount(const mortise_place& place, int defined, uint64_t given,
                        std::string_view noun) {
  const uint64_t wanted =
      defined == kPerComponent ? place.components.size() : defined;
  if (given == wanted) return absl::OkStatus();
  return Error(MORTISE_INVALID_ARGUMENT, "the number of ", noun, " must be ",
               wanted, ", not ", given);
}

mortise_code Execute(mortise_call* call, mortise_place* place,
                     const mortise_op* c_op, mortise_tensor* const* c_inputs,
                     uint64_t input_count, mortise_tensor** c_outputs,
                     uint64_t output_count) {
  return ServeOn(
      call, View(c_op->name), place,
      [&](const Context& context) -> absl::Status {
        MORTISE_ASSIGN_OR_RETURN(const OpDefinition* definition,
                                 FindOp(View(c_op->name)));
        if (!definition->shape_rule && place->components.empty()) {
          return Error(MORTISE_INVALID_ARGUMENT,
                       "this op needs a composite device");
        }
        MORTISE_ASSIGN_OR_RETURN(const Op given, FromC(c_op));
        MORTISE_ASSIGN_OR_RETURN(Op op, CompleteAttributes(*definition, given));
        MORTISE_RETURN_IF_ERROR(
            CheckCount(*place, definition->input_count, input_count, "inputs"));
        MORTISE_RETURN_IF_ERROR(CheckCount(*place, definition->output_count,
                                           output_count, "outputs"));
        std::vector<Tensor> inputs;
        for (uint64_t i = 0; i < input_count; ++i) {
          if (!c_inputs[i])
            return Error(MORTISE_INVALID_ARGUMENT, "input ", i, " is NULL");
          inputs.push_back(Tensor::Share(Runtime(), c_inputs[i]));
        }
        MORTISE_ASSIGN_OR_RETURN(
            auto outputs, place->Execute(context, *definition, std::move(op),
                                         std::move(inputs), output_count));
        for (uint64_t i = 0; i < output_count; ++i)
          c_outputs[i] = outputs[i].Detach();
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
        MORTISE_ASSIGN_OR_RETURN(TensorType own, ReadType(type));
        *out = NewTensor(place, std::move(own)).Detach();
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
    .execute = Execute,
    .synchronize = Synchronize,
    .wrap = Wrap,
};

}  // namespace

const mortise_runtime* Runtime() { return &kRuntime; }

Tensor NewTensor(mortise_place* place, TensorType type) {
  return {Runtime(),
          new mortise_tensor{Place::Share(Runtime(), place), std::move(type)}};
}

}  // namespace mortise::host
