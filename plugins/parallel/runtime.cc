#include "runtime.h"

#include <new>

namespace mortise::parallel {
namespace {

mortise_string ToC(const std::string& text) {
  return {text.data(), text.size()};
}

Runtime& Owner(const mortise_call* call) {
  return *static_cast<Runtime*>(call->self);
}

// The host's code lies between the setters and their caller, so they may not
// throw. With no memory left the code alone is reported.
template <typename Setter>
void IfThereIsMemory(Setter set) {
  try {
    set();
  } catch (const std::bad_alloc&) {
  }
}

}  // namespace

mortise_code Failure::Report(mortise_call* call) const {
  if (component) {
    const std::string number = std::to_string(*component);
    call->set_message(call, ToC("component " + number + ": " + message));
  } else {
    call->set_message(call, ToC(message));
  }
  call->set_reason(call, reason);
  for (const auto& detail : details) {
    call->add_detail(call, ToC(detail.first), ToC(detail.second));
  }
  if (retry_after_ns) call->set_retry_after(call, *retry_after_ns);
  return code;
}

void Refuse(std::string message) {
  throw Failure{MORTISE_INVALID_ARGUMENT, std::move(message)};
}

uint64_t ByteSize(const mortise_tensor_type& type) {
  uint64_t size = uint64_t{type.dtype.bits} * type.dtype.lanes / 8;
  for (const int64_t dimension : ShapeOf(type)) size *= dimension;
  return size;
}

std::string ToString(mortise_dtype dtype) {
  const uint8_t code = dtype.code;
  std::string text = code == MORTISE_DTYPE_INT      ? "int"
                     : code == MORTISE_DTYPE_UINT   ? "uint"
                     : code == MORTISE_DTYPE_FLOAT  ? "float"
                     : code == MORTISE_DTYPE_BFLOAT ? "bfloat"
                     : code == MORTISE_DTYPE_BOOL   ? "bool"
                                                    : "other";
  if (code != MORTISE_DTYPE_BOOL) text += std::to_string(dtype.bits);
  return text;
}

std::string ToString(const mortise_tensor_type& type) {
  std::string text = ToString(type.dtype) + '[';
  for (uint32_t axis = 0; axis < type.rank; ++axis) {
    if (axis > 0) text += ',';
    text += std::to_string(type.shape[axis]);
  }
  return text + ']';
}

mortise_attribute AttributeOf(const mortise_op& op, size_t index) {
  mortise_attribute attribute;
  mortise_read_struct(&attribute, sizeof attribute, op.attributes, index);
  return attribute;
}

SimpleOp::SimpleOp(const char* name)
    : op_{sizeof op_, mortise_c_string(name), &attribute_, 0} {
  attribute_.struct_size = sizeof attribute_;
}

SimpleOp::SimpleOp(const char* name, const char* attribute, int64_t integer)
    : SimpleOp(name) {
  op_.attribute_count = 1;
  attribute_.name = mortise_c_string(attribute);
  attribute_.kind = MORTISE_ATTRIBUTE_INTEGER;
  attribute_.integer = integer;
}

SimpleOp::SimpleOp(const char* name, const char* attribute, const char* text)
    : SimpleOp(name, attribute, int64_t{0}) {
  attribute_.kind = MORTISE_ATTRIBUTE_TEXT;
  attribute_.text = mortise_c_string(text);
}

Runtime::Runtime(const mortise_runtime& table, const mortise_call& caller,
                 const std::atomic<bool>* stop)
    : table_(table), caller_(caller), stop_(stop) {
  call_.struct_size = sizeof call_;
  call_.self = this;
  call_.deadline_ns = caller.deadline_ns;
  call_.check = [](const mortise_call* call) -> mortise_code {
    const Runtime& self = Owner(call);
    if (const mortise_code code = self.caller_.check(&self.caller_)) {
      return code;
    }
    return self.stop_ && *self.stop_ ? MORTISE_CANCELLED : MORTISE_OK;
  };
  call_.set_message = [](mortise_call* call, mortise_string message) {
    IfThereIsMemory([&] { Owner(call).failure_.message = View(message); });
  };
  call_.set_reason = [](mortise_call* call, int32_t reason) {
    Owner(call).failure_.reason = reason;
  };
  call_.add_detail = [](mortise_call* call, mortise_string name,
                        mortise_string value) {
    IfThereIsMemory([&] {
      Owner(call).failure_.details.emplace_back(View(name), View(value));
    });
  };
  call_.set_retry_after = [](mortise_call* call, int64_t nanoseconds) {
    Owner(call).failure_.retry_after_ns = nanoseconds;
  };
}

void Runtime::Check(mortise_code code) {
  if (code == MORTISE_OK) return;
  failure_.code = code;
  throw std::exchange(failure_, {});
}

mortise_tensor_info Runtime::Describe(mortise_tensor* tensor) const {
  mortise_tensor_info info{};
  info.struct_size = sizeof info;
  table_.describe_tensor(tensor, &info);
  return info;
}

mortise_place_info Runtime::Describe(mortise_place* place) const {
  mortise_place_info info{};
  info.struct_size = sizeof info;
  table_.describe_place(place, &info);
  return info;
}

Tensor Runtime::Retain(mortise_tensor* tensor) const {
  table_.retain_tensor(tensor);
  return Own(tensor);
}

Tensor Runtime::Create(mortise_place* place, const mortise_tensor_type& type,
                       const void* data) {
  mortise_tensor* tensor = nullptr;
  Check(table_.create_tensor(&call_, place, &type, data, ByteSize(type),
                             &tensor));
  return Own(tensor);
}

void Runtime::Read(mortise_tensor* tensor, void* data) {
  Check(table_.read_tensor(&call_, tensor, data,
                           ByteSize(Describe(tensor).type)));
}

Tensor Runtime::Copy(mortise_tensor* tensor, mortise_place* place) {
  mortise_tensor* copy = nullptr;
  Check(table_.copy_tensor(&call_, tensor, place, &copy));
  return Own(copy);
}

void Runtime::Synchronize(mortise_place* place) {
  Check(table_.synchronize(&call_, place));
}

void Runtime::Execute(mortise_place* place, const mortise_op& op, Inputs inputs,
                      std::span<mortise_tensor*> scratch,
                      std::span<Tensor> outputs) {
  Check(table_.execute(&call_, place, &op, inputs.data(), inputs.size(),
                       scratch.data(), outputs.size()));
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = Own(scratch[i]);
}

Tensor Runtime::Run(mortise_place* place, const mortise_op& op, Inputs inputs) {
  mortise_tensor* scratch = nullptr;
  Tensor output;
  Execute(place, op, inputs, {&scratch, 1}, {&output, 1});
  return output;
}

Tensor Runtime::Wrap(mortise_place* place, const mortise_tensor_type& type,
                     Tensors parts) {
  mortise_tensor* tensor = nullptr;
  Check(table_.wrap(
      &call_, place, &type, new Tensors(std::move(parts)),
      [](void* payload) { delete static_cast<Tensors*>(payload); }, &tensor));
  return Own(tensor);
}

}  // namespace mortise::parallel
