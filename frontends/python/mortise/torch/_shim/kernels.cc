// The one kernel of every op that computes: it replays a plan, or asks Python.

#include "shim.h"

namespace mortise::torch_shim {
namespace {

// _serving.py implements it. `contents` are the addresses of what the storages
// of the arguments on a device held when the signature was taken. The plan is 0
// if there is none, and -1 if another thread wrote first, so nothing was done.
constexpr char kServeSchema[] =
    "serve(str name, str overload, Any[] arguments, int[] contents)"
    " -> (Any[] results, int plan)";

bool AskPython(const c10::OperatorHandle& op,
               c10::ArrayRef<c10::IValue> arguments, const Signature& signature,
               Results& results) {
  static const c10::OperatorHandle serve =
      c10::Dispatcher::singleton().findSchemaOrThrow("mortise::serve", "");
  c10::impl::GenericList list(c10::AnyType::get());
  for (const c10::IValue& argument : arguments) list.push_back(argument);
  torch::jit::Stack stack = {op.operator_name().name,
                             op.operator_name().overload_name, list,
                             signature.ContentAddresses()};
  // What Python does with tensors is the inside of one op.
  const c10::impl::ExcludeDispatchKeyGuard below_autograd(
      c10::autograd_dispatch_keyset_with_ADInplaceOrView |
      c10::autocast_dispatch_keyset);
  serve.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
  const int64_t plan = stack[1].toInt();
  if (plan > 0) signature.Learn(plan);
  results.assign(stack[0].toListRef().begin(), stack[0].toListRef().end());
  return plan >= 0;
}

// Takes one value of this type from flat results.
c10::IValue Take(const c10::Type& type, c10::IValue*& next) {
  c10::IValue value = std::move(*next++);
  if (value.isNone() && type.kind() == c10::TypeKind::TensorType) {
    return at::Tensor();
  }
  if (type.kind() != c10::TypeKind::ListType) return value;
  c10::impl::GenericList list(type.containedType(0));
  for (int64_t left = value.toInt(); left > 0; --left) {
    list.push_back(Take(*type.containedType(0), next));
  }
  return list;
}

void Serve(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  const auto arguments = torch::jit::last(*stack, schema.arguments().size());
  Results results;
  for (bool is_done = false; !is_done;) {
    const Signature signature(op, arguments);
    is_done = signature.Replay(results) ||
              AskPython(op, arguments, signature, results);
  }
  torch::jit::drop(*stack, arguments.size());
  c10::IValue* next = results.begin();
  for (const c10::Argument& result : schema.returns()) {
    stack->push_back(Take(*result.type(), next));
  }
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(mortise, library) { library.def(kServeSchema); }

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<Serve>());
}

// Serves an ATen op, such as "add.Tensor", even if PyTorch has a composition.
MORTISE_TORCH_API void mortise_torch_claim(const char* name) {
  static auto* const library =
      new torch::Library(torch::Library::IMPL, "aten",
                         c10::DispatchKey::PrivateUse1, __FILE__, __LINE__);
  library->impl(name, torch::CppFunction::makeFromBoxedFunction<Serve>());
}

// Marks a CPU scalar as a Python number, which only C++ can do.
MORTISE_TORCH_API void mortise_torch_wrap(c10::TensorImpl* tensor) {
  tensor->set_wrapped_number(true);
}

}  // namespace mortise::torch_shim
