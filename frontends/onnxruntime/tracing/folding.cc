#include "tracing/folding.h"

#include <dlfcn.h>

#include <algorithm>

#include "base/per_process.h"
#include "mortise/host/host.h"
#include "ops/definitions.h"
#include "tracing/failure.h"
#include "tracing/node.h"

namespace mortise::onnx {
namespace {

// The plugin is loaded by its path. Discovery would also run other plugins in
// this process, which the user may have asked to isolate.
absl::StatusOr<Place> OpenReference() {
  Dl_info library{};
  if (!dladdr(mortise_host_runtime(), &library)) {
    return Error(MORTISE_NOT_FOUND, "the path of libmortise is not known");
  }
  const std::string_view path = library.dli_fname;
  MORTISE_ASSIGN_OR_RETURN(const Host host, Host::Create());
  MORTISE_RETURN_IF_ERROR(host.Load(
      Cat(path.substr(0, path.rfind('/') + 1), "mortise/reference.so")));
  return host.OpenPlace({}, "reference:0");
}

struct ReferenceDevice {
  const absl::StatusOr<Place> place = OpenReference();
};

bool IsSmall(const TensorType& type) {
  return IsKnown(type.shape) && ElementCount(type.shape) <= kMostKnownElements;
}

absl::StatusOr<Values> RunOnReference(const Op& op, const Values& inputs,
                                      size_t output_count) {
  const auto& place = PerProcess<ReferenceDevice>::Shared().place;
  MORTISE_RETURN_IF_ERROR(place.status());
  std::vector<Tensor> tensors;
  for (const Value& input : inputs) {
    MORTISE_ASSIGN_OR_RETURN(tensors.emplace_back(),
                             input.known()->CreateOn({}, *place));
  }
  MORTISE_ASSIGN_OR_RETURN(tensors,
                           place->Execute({}, op, tensors, output_count));
  Values outputs;
  for (const Tensor& tensor : tensors) {
    MORTISE_ASSIGN_OR_RETURN(Array array, Array::Read({}, tensor));
    outputs.emplace_back(std::move(array));
  }
  return outputs;
}

}  // namespace

std::optional<Values> Fold(const Op& op, const Values& inputs) {
  if (!std::ranges::all_of(inputs, &Value::known)) return std::nullopt;
  const OpDefinition* definition = FindOp(op.name);
  if (!definition || (definition->input_count == kOneOrMore
                          ? inputs.empty()
                          : definition->input_count != std::ssize(inputs))) {
    return std::nullopt;
  }
  absl::StatusOr<Op> complete = CompleteAttributes(*definition, op);
  if (!complete.ok()) return std::nullopt;
  std::vector<TensorType> types;
  for (const Value& input : inputs) types.push_back(input.type());
  const absl::StatusOr<Signature> signature =
      Infer(*definition, *std::move(complete), std::move(types));
  if (!signature.ok()) return std::nullopt;

  if (definition->runner == Runner::kView) {
    return Values{
        Value(Array{signature->outputs[0], inputs[0].known()->bytes})};
  }
  if (!std::ranges::all_of(signature->outputs, IsSmall)) return std::nullopt;
  absl::StatusOr<Values> outputs =
      RunOnReference(op, inputs, signature->outputs.size());
  if (!outputs.ok()) return std::nullopt;
  return *std::move(outputs);
}

}  // namespace mortise::onnx
