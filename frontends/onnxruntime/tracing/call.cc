#include "tracing/call.h"

#include <algorithm>
#include <cstring>

#include "tracing/evaluator.h"
#include "tracing/failure.h"

namespace mortise::onnx {

const Value& Call::operator[](size_t i) const {
  if (!has(i)) Fail("input ", i, " is missing");
  return inputs_[i];
}

Value Call::operator()(std::string op, const Values& inputs,
                       std::vector<Attribute> attributes) {
  return Execute({std::move(op), std::move(attributes)}, inputs, 1).front();
}

Values Call::Execute(const Op& op, const Values& inputs, size_t output_count) {
  return evaluator_.Execute(op, inputs, output_count);
}

Array Call::Content(const Value& value) { return evaluator_.Content(value); }

Integers Call::IntegersOf(const Value& value) {
  const Array array = Content(value);
  Integers integers(array.count());
  if (array.type.dtype == kInt64) {
    std::ranges::copy(array.bytes, reinterpret_cast<char*>(integers.data()));
    return integers;
  }
  if (IsFloat(array.type.dtype)) {
    Fail("integers are needed, not ", ToString(array.type));
  }
  for (int64_t i = 0; i < array.count(); ++i) {
    integers[i] = static_cast<int64_t>(array.Get(i));
  }
  return integers;
}

int64_t Call::IntegerOf(const Value& value) {
  if (value.count() != 1) {
    Fail("one integer is needed, not ", ToString(value.type()));
  }
  return IntegersOf(value).front();
}

double Call::NumberOf(const Value& value) {
  if (value.count() != 1) {
    Fail("one number is needed, not ", ToString(value.type()));
  }
  return Content(value).Get(0);
}

Value Call::Scalar(double number, DType dtype) {
  Array array = Array::Of({dtype, {}});
  array.Set(0, number);
  return Value(std::move(array));
}

Value Call::Constant(Shape shape, const Integers& elements) {
  if (ElementCount(shape) != std::ssize(elements)) {
    Stop(
        Error(MORTISE_INTERNAL, "a constant has the wrong number of elements"));
  }
  const char* bytes = reinterpret_cast<const char*>(elements.data());
  return Value(Array{{kInt64, std::move(shape)},
                     {bytes, bytes + elements.size() * sizeof(int64_t)}});
}

Value Call::Reshape(const Value& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  return (*this)("Reshape", {x},
                 {{"shape", Integers(shape.begin(), shape.end())}});
}

Value Call::Transpose(const Value& x, const Integers& perm) {
  bool moves = std::ssize(perm) != x.rank();
  for (int64_t i = 0; i < std::ssize(perm); ++i) moves = moves || perm[i] != i;
  return moves ? (*this)("Transpose", {x}, {{"perm", perm}}) : x;
}

Value Call::BroadcastTo(const Value& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  return (*this)("BroadcastTo", {x},
                 {{"shape", Integers(shape.begin(), shape.end())}});
}

Value Call::Cast(const Value& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  return (*this)("Cast", {x}, {{"dtype", ToString(dtype)}});
}

void Call::Stop(absl::Status status) { throw Failure{std::move(status)}; }

}  // namespace mortise::onnx
