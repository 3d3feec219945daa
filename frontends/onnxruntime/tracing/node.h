// A node of an ONNX model, as plain data that is free of ONNX Runtime's types.

#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_NODE_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_NODE_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ops/array.h"

namespace mortise::onnx {

// ONNX's TensorProto.DataType. Later versions of ONNX add more numbers.
enum class ElementType : int32_t {
  kUndefined = 0,  // Also what is no tensor, such as a sequence.
  kFloat32 = 1,
  kUInt8 = 2,
  kInt8 = 3,
  kUInt16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUInt32 = 12,
  kUInt64 = 13,
  kBFloat16 = 16,
  kFloat8E4M3FN = 17,
  kFloat8E4M3FNUZ = 18,
  kFloat8E5M2 = 19,
  kFloat8E5M2FNUZ = 20,
  kUInt4 = 21,
  kInt4 = 22,
};

using mortise::ToString;
std::string ToString(ElementType type);  // "float32", "uint4"

// The dtype that means the same, if Mortise has one.
std::optional<DType> NativeDType(ElementType type);

// The dtype of a Value of this type. It is the native one if there is one.
// Some other types are carried in a dtype that does not mean the same:
//  - uint16, uint32 and uint64 as the same bits in int16, int32 and int64;
//  - the 8-bit floats as the same bits in uint8;
//  - int4 and uint4 as the same numbers in int8 and uint8, one to a byte.
std::optional<DType> CarryingDType(ElementType type);

// A constant of at most this many elements is kept on the host, and so is what
// is computed from such constants and from shapes, while it stays as small.
inline constexpr int64_t kMostKnownElements = 256;

// What the model says of an input or an output of a node, before any run.
struct Operand {
  std::string name{};  // Empty for an optional one that is left out.
  ElementType type = ElementType::kUndefined;
  // Nothing if the rank is not known. A dimension that is not known is -1.
  std::optional<Shape> shape{};
  // Whether it is an initializer that no run can replace.
  bool is_constant = false;
  // The elements of such a constant, if it has at most kMostKnownElements.
  std::shared_ptr<const Array> content{};
  // Where the provider finds a constant, while the session is being made.
  const void* source = nullptr;

  bool present() const { return !name.empty(); }
  // All zero if there is no CarryingDType.
  DType dtype() const { return CarryingDType(type).value_or(DType{}); }
};

struct Graph;

// A tensor that is an attribute. The array is of the CarryingDType.
struct TensorAttribute {
  ElementType type;
  Array array;
};

// It is a monostate for an attribute that cannot be read, such as a sparse
// tensor. A node that has one is never claimed.
using AttributeValue =
    std::variant<std::monostate, int64_t, Integers, double, std::vector<double>,
                 std::string, std::vector<std::string>, TensorAttribute,
                 std::shared_ptr<const Graph>>;

struct Node {
  std::string name{};
  std::string domain{};  // Empty for ONNX's own ops.
  std::string op{};
  // The opset in which the definition that applies here last changed. So Relu
  // in a model of opset 17 has 14.
  int opset = 0;
  std::vector<Operand> inputs{};
  std::vector<Operand> outputs{};
  // ONNX Runtime adds most of those that have a default, but not all.
  std::map<std::string, AttributeValue, std::less<>> attributes{};
  // What the graphs among its attributes take from the graphs around them.
  std::vector<Operand> implicit_inputs{};

  bool has_input(size_t i) const {
    return i < inputs.size() && inputs[i].present();
  }
  bool has_output(size_t i) const {
    return i < outputs.size() && outputs[i].present();
  }

  // Null if there is no attribute of that name and type.
  template <typename T>
  const T* Find(std::string_view attribute) const {
    const auto found = attributes.find(attribute);
    return found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
  }
  template <typename T>
  T Get(std::string_view attribute, std::type_identity_t<T> otherwise) const {
    const T* found = Find<T>(attribute);
    return found ? *found : otherwise;
  }
};

// "Conv node 'stem'", for messages.
std::string Describe(const Node& node);

// A model's graph, a part of one, or the body of an If or a Loop.
struct Graph {
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<Node> nodes;  // Each comes after those whose outputs it takes.
};

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_NODE_H_
