#ifndef MORTISE_FRONTENDS_TENSORFLOW_DEVICE_CALL_H_
#define MORTISE_FRONTENDS_TENSORFLOW_DEVICE_CALL_H_

#include <optional>
#include <vector>

#include "device/attributes.h"
#include "device/content.h"

namespace mortise::tensorflow {

// One use of an op of TensorFlow's, as a rule sees it. Like OpChain it keeps
// the first failure, and from then on gives null tensors and empty arguments.
class Call {
 public:
  Call(Bridge& bridge, const eager::Operation* operation,
       std::span<const Content> inputs)
      : bridge_(bridge),
        operation_(operation),
        inputs_(inputs),
        ops_(context_, bridge.place()) {}

  size_t input_count() const { return inputs_.size(); }
  const Content& input(size_t i) const { return inputs_[i]; }
  DType dtype(size_t i) const { return input(i).value->type().dtype; }
  const Shape& shape(size_t i) const { return input(i).value->type().shape; }
  int64_t rank(size_t i) const { return std::ssize(shape(i)); }

  // From now on, inputs and scalars of a 16-bit float come as float32, and
  // outputs of float32 are rounded back. A rule that has several steps then
  // rounds once. The first input must be a value.
  void Widen();

  // An input, on the device.
  Tensor operator[](size_t i);
  Tensor Load(Value& value) { return ops_.Take(value.OnDevice()); }
  std::vector<Tensor> LoadAll();

  // An input that is to become an attribute. Nothing unless it is int32 or
  // int64, and of that rank.
  std::optional<Integers> IntegersAt(size_t i, int64_t rank = 1);
  std::optional<int64_t> IntegerAt(size_t i);
  // Nothing unless it is a scalar that an attribute holds exactly.
  std::optional<double> ScalarAt(size_t i);
  // A scalar input that is an axis below `rank`, made not negative.
  std::optional<int64_t> AxisAt(size_t i, int64_t rank);

  // All zero if the op has no such attribute.
  const AttributeValue& attribute(std::string_view name);
  std::optional<DType> DTypeAttribute(std::string_view name);

  // Runs an op of Mortise's.
  Tensor operator()(std::string op, const std::vector<Tensor>& inputs,
                    std::vector<Attribute> attributes = {}) {
    return ops_(std::move(op), inputs, std::move(attributes));
  }
  // Runs the gradient of `op`, whose inputs are `x` and whose outputs are `y`.
  // It gives what `dy`, the gradient of one output, adds to that of one input.
  Tensor Gradient(Op op, const std::vector<Tensor>& x,
                  const std::vector<Tensor>& y, const Tensor& dy,
                  int64_t input = 0, int64_t output = 0);
  OpChain& ops() { return ops_; }
  // A scalar of the first input's dtype.
  Tensor Scalar(double value) {
    return ops_.Scalar(value, narrow_ ? kFloat32 : dtype(0));
  }
  Tensor Filled(const Shape& shape, DType dtype, double value);
  Tensor Constant(const Shape& shape, const Integers& values);  // Of int64.
  // These run no op if it would change nothing.
  Tensor BroadcastTo(const Tensor& x, const Shape& shape);
  Tensor Transpose(const Tensor& x, const Integers& perm);
  Tensor Reshape(const Tensor& x, const Shape& shape);
  Tensor Cast(const Tensor& x, DType dtype);

  // Each adds outputs, and gives true.
  bool Give(Tensor output);
  bool Give(Content output);
  bool GiveAll(const std::vector<Tensor>& outputs);
  bool GiveSizes(DType dtype, Shape shape, const Integers& sizes);
  // Null after a failure.
  SharedValue Keep(Tensor tensor);

  const absl::Status& status() const { return ops_.status(); }
  std::vector<Content>& outputs() { return outputs_; }

 private:
  template <typename T>
  T Take(absl::StatusOr<T> result);

  Bridge& bridge_;
  const eager::Operation* const operation_;
  const std::span<const Content> inputs_;
  const Context context_;
  OpChain ops_;
  std::optional<Attributes> attributes_;
  std::optional<DType> narrow_;  // The dtype that Widen has replaced.
  std::vector<Content> outputs_;
};

// `axis` counted from the start, if it is one.
std::optional<int64_t> AxisBelow(int64_t axis, int64_t rank);

// Whether BroadcastTo takes the one shape to the other.
bool BroadcastsTo(const Shape& from, const Shape& to);

inline bool IsShortFloat(DType dtype) {
  return dtype == kFloat16 || dtype == kBFloat16;
}

inline Integers IntegersOf(const Shape& shape) {
  return {shape.begin(), shape.end()};
}

}  // namespace mortise::tensorflow

#endif  // MORTISE_FRONTENDS_TENSORFLOW_DEVICE_CALL_H_
