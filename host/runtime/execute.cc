#include "runtime/execute.h"

#include "internal/tensor_arrays.h"
#include "runtime/function.h"
#include "runtime/tape.h"

namespace mortise::host {
namespace {

size_t Wanted(const mortise_place& place, int defined, size_t given) {
  if (defined == kOneOrMore) return std::max<size_t>(given, 1);
  return defined == kPerComponent ? place.components.size() : defined;
}

// The task's counts have not been checked yet.
absl::Status CountAndDispatch(const Context& context, mortise_place& place,
                              const Task& task) {
  const auto& [definition, op, inputs, outputs, key] = task;
  MORTISE_RETURN_IF_ERROR(CheckCount(
      inputs.size(), Wanted(place, definition.input_count, inputs.size()),
      "inputs"));
  MORTISE_RETURN_IF_ERROR(CheckCount(
      outputs.size(), Wanted(place, definition.output_count, outputs.size()),
      "outputs"));
  return Dispatch(context, place, task);
}

[[gnu::noinline]] absl::Status ExecuteByCatalog(const Context& context,
                                                mortise_place& place,
                                                const mortise_op& c_op,
                                                Inputs inputs,
                                                std::span<Tensor> outputs) {
  MORTISE_ASSIGN_OR_RETURN(const Op op, FromC(&c_op));
  Catalog& catalog = place.core->catalog();
  if (Catalog::NamesFunction(op.name)) {
    MORTISE_ASSIGN_OR_RETURN(const auto program, catalog.FindFunction(op.name));
    MORTISE_RETURN_IF_ERROR(CheckCount(op.attributes.size(), 0, "attributes"));
    return Call(context, *program, place, inputs, outputs);
  }
  MORTISE_ASSIGN_OR_RETURN(const OpDefinition* definition,
                           catalog.FindOp(op.name));
  if (!definition->shape_rule && place.components.empty()) {
    return Error(MORTISE_INVALID_ARGUMENT, "this op needs a composite device");
  }
  MORTISE_ASSIGN_OR_RETURN(const Op complete,
                           CompleteAttributes(*definition, op));
  return CountAndDispatch(context, place,
                          {*definition, complete, inputs, outputs});
}

}  // namespace

absl::Status CheckCount(size_t given, size_t wanted, std::string_view noun) {
  if (given == wanted) return absl::OkStatus();
  return Error(MORTISE_INVALID_ARGUMENT, "the number of ", noun, " must be ",
               wanted, ", not ", given);
}

absl::StatusOr<size_t> CountOutputs(const mortise_place& place,
                                    std::string_view name) {
  Catalog& catalog = place.core->catalog();
  if (Catalog::NamesFunction(name)) {
    MORTISE_ASSIGN_OR_RETURN(const auto program, catalog.FindFunction(name));
    return program->outputs.size();
  }
  MORTISE_ASSIGN_OR_RETURN(const OpDefinition* definition,
                           catalog.FindOp(name));
  return Wanted(place, definition->output_count, 0);
}

absl::Status CheckMixing(const mortise_place& place,
                         const mortise_tensor* tensor) {
  const mortise_place* own = PlaceOf(tensor);
  if (own == &place || !(own->is_trace || place.is_trace)) {
    return absl::OkStatus();
  }
  return Error(MORTISE_INVALID_ARGUMENT, "a tensor on ", own->name,
               " cannot be used on ", place.name,
               ": a traced tensor mixes only with those of its own function. "
               "Pass tensors in as inputs or variables, and out as outputs");
}

absl::Status Execute(const Context& context, mortise_place& place,
                     const mortise_op& op, Inputs inputs,
                     std::span<Tensor> outputs) {
  for (const mortise_tensor* input : inputs) {
    MORTISE_RETURN_IF_ERROR(CheckMixing(place, input));
  }
  const OpDefinition* own =
      op.attribute_count ? nullptr : FindOp(View(op.name));
  return own && own->by_default && own->shape_rule
             ? CountAndDispatch(context, place,
                                {*own, *own->by_default, inputs, outputs})
             : ExecuteByCatalog(context, place, op, inputs, outputs);
}

[[gnu::noinline]] absl::Status ExecuteAndRecord(const Context& context,
                                                mortise_place& place,
                                                const Task& task) {
  const auto& [definition, op, inputs, outputs, key] = task;
  const std::vector<Tensor> watched = ReferencesTo(inputs);
  absl::InlinedVector<mortise_tensor*, 4> plain;
  for (const Tensor& input : watched) plain.push_back(Unmarked(input).get());
  MORTISE_RETURN_IF_ERROR(place.Execute(
      context, {definition, op, {plain.data(), plain.size()}, outputs}));
  Record(place, definition, op, watched, outputs);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> RunBody(const Context& context,
                                            const mortise_body& body,
                                            const Place& place,
                                            const std::vector<Tensor>& inputs) {
  if (!body.run) return Error(MORTISE_INVALID_ARGUMENT, "there is no body");
  std::vector<mortise_tensor*> handles(body.output_count);
  MORTISE_RETURN_IF_ERROR(Invoke(context, [&](mortise_call* call) {
    return body.run(call, body.self, place.get(), HandlesOf(inputs).data(),
                    handles.data());
  }));
  const std::vector<Tensor> given = Adopt(Runtime(), handles);
  return ShareAll(handles.data(), handles.size(), "output");
}

}  // namespace mortise::host
