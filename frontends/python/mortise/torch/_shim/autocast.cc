// torch.autocast, with CUDA's policies. PyTorch's own macros for this need
// every ATen header, so these kernels work on boxed arguments instead.

#include "shim.h"

// As ATen/autocast_mode.h declares them.
namespace at::autocast {
TORCH_API ScalarType get_autocast_dtype(DeviceType device_type);
TORCH_API Tensor cached_cast(ScalarType to_type, const Tensor& arg,
                             DeviceType device_type);
}  // namespace at::autocast

namespace mortise::torch_shim {
namespace {

// _autocast.py has the same numbers.
enum class Policy { kLower, kFloat32, kFloat32Result, kWidest };

bool IsEligible(const c10::IValue& value) {
  if (!value.isTensor()) return false;
  const at::Tensor& tensor = value.toTensor();
  return tensor.defined() && tensor.is_privateuseone() &&
         tensor.is_floating_point() && tensor.scalar_type() != at::kDouble;
}

bool HasFloat32(const c10::IValue& value) {
  if (value.isTensorList()) {
    return std::ranges::any_of(value.toListRef(), HasFloat32);
  }
  return IsEligible(value) && value.toTensor().scalar_type() == at::kFloat;
}

c10::IValue Cast(const c10::IValue& value, c10::ScalarType dtype) {
  if (IsEligible(value)) {
    return at::autocast::cached_cast(dtype, value.toTensor(), kType);
  }
  if (!value.isTensorList()) return value;
  c10::List<at::Tensor> list;
  for (const c10::IValue& item : value.toListRef()) {
    list.push_back(Cast(item, dtype).toTensor());
  }
  return list;
}

template <Policy kPolicy>
void Autocast(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard once(
      c10::DispatchKey::AutocastPrivateUse1);
  const std::span arguments =
      std::span(*stack).last(op.schema().arguments().size());
  if (kPolicy == Policy::kFloat32Result) {
    c10::IValue& dtype = arguments[*op.schema().argumentIndexWithName("dtype")];
    if (dtype.isNone() && IsEligible(arguments[0])) dtype = at::kFloat;
  } else {
    const bool is_wide = kPolicy == Policy::kFloat32 ||
                         (kPolicy == Policy::kWidest &&
                          std::ranges::any_of(arguments, HasFloat32));
    const c10::ScalarType dtype =
        is_wide ? at::kFloat : at::autocast::get_autocast_dtype(kType);
    for (c10::IValue& argument : arguments) argument = Cast(argument, dtype);
  }
  op.callBoxed(stack);
}

void RefuseCrossEntropy(const c10::OperatorHandle&, torch::jit::Stack*) {
  TORCH_CHECK(false,
              "binary_cross_entropy and BCELoss are unsafe to autocast: use "
              "binary_cross_entropy_with_logits or BCEWithLogitsLoss");
}

torch::CppFunction KernelFor(Policy policy) {
  using torch::CppFunction;
  switch (policy) {
    case Policy::kLower:
      return CppFunction::makeFromBoxedFunction<Autocast<Policy::kLower>>();
    case Policy::kFloat32:
      return CppFunction::makeFromBoxedFunction<Autocast<Policy::kFloat32>>();
    case Policy::kFloat32Result:
      return CppFunction::makeFromBoxedFunction<
          Autocast<Policy::kFloat32Result>>();
    default:
      return CppFunction::makeFromBoxedFunction<Autocast<Policy::kWidest>>();
  }
}

}  // namespace

TORCH_LIBRARY_IMPL(_, AutocastPrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFallthrough());
}

TORCH_LIBRARY_IMPL(aten, AutocastPrivateUse1, library) {
  library.impl("binary_cross_entropy",
               torch::CppFunction::makeFromBoxedFunction<RefuseCrossEntropy>());
}

MORTISE_TORCH_API void mortise_torch_autocast(const char* name,
                                              int64_t policy) {
  static auto* const library = new torch::Library(
      torch::Library::IMPL, "aten", c10::DispatchKey::AutocastPrivateUse1,
      __FILE__, __LINE__);
  library->impl(name, KernelFor(static_cast<Policy>(policy)));
}

}  // namespace mortise::torch_shim
