#include "device/call.h"

#include <algorithm>

namespace mortise::tensorflow {

template <typename T>
T Call::Take(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  ops_.Take(result.status());
  return {};
}

void Call::Widen() {
  if (IsShortFloat(dtype(0))) narrow_ = dtype(0);
}

Tensor Call::operator[](size_t i) {
  const Tensor x = Load(*input(i).value);
  return narrow_ == dtype(i) ? Cast(x, kFloat32) : x;
}

std::vector<Tensor> Call::LoadAll() {
  std::vector<Tensor> tensors;
  tensors.reserve(input_count());
  for (size_t i = 0; i < input_count(); ++i) tensors.push_back((*this)[i]);
  return tensors;
}

std::optional<Integers> Call::IntegersAt(size_t i, int64_t rank) {
  if ((dtype(i) != kInt32 && dtype(i) != kInt64) || this->rank(i) != rank) {
    return std::nullopt;
  }
  Integers integers = Take(input(i).value->ReadIntegers());
  if (!status().ok()) return std::nullopt;
  return integers;
}

std::optional<int64_t> Call::IntegerAt(size_t i) {
  const std::optional<Integers> integers = IntegersAt(i, 0);
  return integers ? std::optional(integers->front()) : std::nullopt;
}

std::optional<double> Call::ScalarAt(size_t i) {
  return rank(i) == 0 ? Take(input(i).value->ReadScalar()) : std::nullopt;
}

std::optional<int64_t> Call::AxisAt(size_t i, int64_t rank) {
  const std::optional<int64_t> axis = IntegerAt(i);
  return axis ? AxisBelow(*axis, rank) : std::nullopt;
}

const AttributeValue& Call::attribute(std::string_view name) {
  if (!attributes_) attributes_ = Take(AttributesOf(operation_));
  return (*attributes_)[std::string(name)];
}

std::optional<DType> Call::DTypeAttribute(std::string_view name) {
  return eager::DTypeOf(static_cast<eager::DataType>(attribute(name).integer));
}

Tensor Call::Gradient(Op op, const std::vector<Tensor>& x,
                      const std::vector<Tensor>& y, const Tensor& dy,
                      int64_t input, int64_t output) {
  std::vector<Tensor> all = x;
  all.insert(all.end(), y.begin(), y.end());
  all.push_back(dy);
  op.attributes.push_back({"gradient.output", output});
  op.attributes.push_back({"gradient.input", input});
  return ops_("Gradient/" + op.name, all, std::move(op.attributes));
}

Tensor Call::Filled(const Shape& shape, DType dtype, double value) {
  return ops_("Fill", {},
              {{"shape", IntegersOf(shape)},
               {"dtype", ToString(dtype)},
               {"value", value}});
}

Tensor Call::Constant(const Shape& shape, const Integers& values) {
  return ops_.Constant({kInt64, shape},
                       {reinterpret_cast<const char*>(values.data()),
                        values.size() * sizeof(int64_t)});
}

Tensor Call::BroadcastTo(const Tensor& x, const Shape& shape) {
  if (x.get() && x.type().shape == shape) return x;
  return ops_("BroadcastTo", {x}, {{"shape", IntegersOf(shape)}});
}

Tensor Call::Transpose(const Tensor& x, const Integers& perm) {
  if (std::is_sorted(perm.begin(), perm.end())) return x;
  return ops_("Transpose", {x}, {{"perm", perm}});
}

Tensor Call::Reshape(const Tensor& x, const Shape& shape) {
  if (x.get() && x.type().shape == shape) return x;
  return ops_("Reshape", {x}, {{"shape", IntegersOf(shape)}});
}

Tensor Call::Cast(const Tensor& x, DType dtype) {
  if (x.get() && x.type().dtype == dtype) return x;
  return ops_("Cast", {x}, {{"dtype", ToString(dtype)}});
}

SharedValue Call::Keep(Tensor tensor) {
  if (!status().ok()) return nullptr;
  return std::make_shared<Value>(bridge_, std::move(tensor));
}

bool Call::Give(Tensor output) {
  if (narrow_ && output.get() && output.type().dtype == kFloat32) {
    output = Cast(output, *narrow_);
  }
  return Give(Content{.value = Keep(std::move(output))});
}

bool Call::Give(Content output) {
  outputs_.push_back(std::move(output));
  return true;
}

bool Call::GiveAll(const std::vector<Tensor>& outputs) {
  for (const Tensor& output : outputs) Give(output);
  return true;
}

bool Call::GiveSizes(DType dtype, Shape shape, const Integers& sizes) {
  return Give(Content{
      .value = Take(Value::OfSizes(bridge_, dtype, std::move(shape), sizes))});
}

std::optional<int64_t> AxisBelow(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) return std::nullopt;
  return axis < 0 ? axis + rank : axis;
}

bool BroadcastsTo(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(),
                    [](int64_t size, int64_t wanted) {
                      return size == wanted || size == 1;
                    });
}

}  // namespace mortise::tensorflow
