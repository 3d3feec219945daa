#include "plugin/reading.h"

#include "ops/definitions.h"
#include "plugin/tensors.h"

namespace mortise::onnx {
namespace {

void ReadType(const OrtValueInfo* info, Operand& operand) {
  // The runtime refuses to give the type of a value that has none.
  const OrtTypeInfo* type = nullptr;
  Api().ReleaseStatus(Api().GetValueInfoTypeInfo(info, &type));
  if (!type ||
      Ask<ONNXType>(Api().GetOnnxTypeFromTypeInfo, type) != ONNX_TYPE_TENSOR) {
    return;
  }
  const auto* tensor = Ask<const OrtTensorTypeAndShapeInfo*>(
      Api().CastTypeInfoToTensorInfo, type);
  operand.type = static_cast<ElementType>(
      Ask<ONNXTensorElementDataType>(Api().GetTensorElementType, tensor));
  if (Api().TensorTypeAndShape_HasShape(tensor)) {
    operand.shape = DimensionsOf(tensor);
  }
}

Operand ReadOperand(const OrtValueInfo* info) {
  if (!info) return {};
  Operand operand{.name = Ask<const char*>(Api().GetValueInfoName, info)};
  if (!operand.present()) return operand;
  ReadType(info, operand);
  operand.is_constant = Ask<bool>(Api().ValueInfo_IsConstantInitializer, info);
  if (!operand.is_constant || !CarryingDType(operand.type)) return operand;
  operand.source = info;
  // A large one is not asked for, since the runtime would then load it.
  if (operand.shape && IsKnown(*operand.shape) &&
      ElementCount(*operand.shape) > kMostKnownElements) {
    return operand;
  }
  const TensorView view(
      Ask<const OrtValue*>(Api().ValueInfo_GetInitializerValue, info));
  operand.shape = view.type.shape;
  if (ElementCount(view.type.shape) <= kMostKnownElements) {
    operand.content = std::make_shared<Array>(view.Copy());
  }
  return operand;
}

template <typename Owner, typename Count>
std::vector<Operand> ReadOperands(
    Count count, OrtStatus* (*fill)(const Owner*, const OrtValueInfo**, size_t),
    const Owner* owner) {
  std::vector<Operand> operands;
  for (const OrtValueInfo* info : AskList(count, fill, owner)) {
    operands.push_back(ReadOperand(info));
  }
  return operands;
}

template <typename T>
std::vector<T> ReadElements(const OrtOpAttr* attribute, OrtOpAttrType type) {
  // Without room the call fails, but says how much it needs.
  size_t size = 0;
  Api().ReleaseStatus(Api().ReadOpAttr(attribute, type, nullptr, 0, &size));
  std::vector<T> elements(size / sizeof(T));
  if (size > 0) {
    Check(Api().ReadOpAttr(attribute, type, elements.data(), size, &size));
  }
  return elements;
}

std::vector<std::string> ReadStrings(const OrtOpAttr* attribute) {
  std::vector<std::string> strings(1);
  // Each ends with a null character.
  for (const char c : ReadElements<char>(attribute, ORT_OP_ATTR_STRINGS)) {
    if (c) {
      strings.back() += c;
    } else {
      strings.emplace_back();
    }
  }
  strings.pop_back();
  return strings;
}

TensorAttribute ReadTensor(const OrtOpAttr* attribute) {
  const Owned<OrtValue> tensor(
      Ask<OrtValue*>(Api().OpAttr_GetTensorAttributeAsOrtValue, attribute),
      Api().ReleaseValue);
  const TensorView view(tensor.get());
  return {view.element_type, view.Copy()};
}

AttributeValue ReadAttribute(const OrtOpAttr* attribute) {
  const auto type = Ask<OrtOpAttrType>(Api().OpAttr_GetType, attribute);
  switch (type) {
    case ORT_OP_ATTR_INT:
      return ReadElements<int64_t>(attribute, type).at(0);
    case ORT_OP_ATTR_INTS:
      return ReadElements<int64_t>(attribute, type);
    case ORT_OP_ATTR_FLOAT:
      return double{ReadElements<float>(attribute, type).at(0)};
    case ORT_OP_ATTR_FLOATS: {
      const std::vector<float> floats = ReadElements<float>(attribute, type);
      return std::vector<double>(floats.begin(), floats.end());
    }
    case ORT_OP_ATTR_STRING: {
      const std::vector<char> text = ReadElements<char>(attribute, type);
      return std::string(text.begin(), text.end());
    }
    case ORT_OP_ATTR_STRINGS:
      return ReadStrings(attribute);
    case ORT_OP_ATTR_TENSOR:
      return ReadTensor(attribute);
    default:
      return {};
  }
}

void ReadBodies(const OrtNode* given, Node& node) {
  const auto count = Ask<size_t>(Api().Node_GetNumSubgraphs, given);
  if (count == 0) return;
  std::vector<const OrtGraph*> bodies(count);
  std::vector<const char*> names(count);
  Check(Api().Node_GetSubgraphs(given, bodies.data(), count, names.data()));
  for (size_t i = 0; i < count; ++i) {
    node.attributes[names[i]] = std::make_shared<const Graph>(
        Graph{ReadOperands(Api().Graph_GetNumInputs, Api().Graph_GetInputs,
                           bodies[i]),
              ReadOperands(Api().Graph_GetNumOutputs, Api().Graph_GetOutputs,
                           bodies[i]),
              ReadNodes(bodies[i])});
  }
  node.implicit_inputs = ReadOperands(Api().Node_GetNumImplicitInputs,
                                      Api().Node_GetImplicitInputs, given);
}

}  // namespace

std::vector<const OrtNode*> NodesOf(const OrtGraph* graph) {
  return AskList(Api().Graph_GetNumNodes, Api().Graph_GetNodes, graph);
}

Node ReadNode(const OrtNode* given) {
  Node node{.name = Ask<const char*>(Api().Node_GetName, given),
            .domain = Ask<const char*>(Api().Node_GetDomain, given),
            .op = Ask<const char*>(Api().Node_GetOperatorType, given),
            .opset = Ask<int>(Api().Node_GetSinceVersion, given),
            .inputs = ReadOperands(Api().Node_GetNumInputs,
                                   Api().Node_GetInputs, given),
            .outputs = ReadOperands(Api().Node_GetNumOutputs,
                                    Api().Node_GetOutputs, given)};
  if (node.domain == "ai.onnx") node.domain.clear();
  for (const OrtOpAttr* attribute :
       AskList(Api().Node_GetNumAttributes, Api().Node_GetAttributes, given)) {
    AttributeValue& value =
        node.attributes[Ask<const char*>(Api().OpAttr_GetName, attribute)];
    // One that cannot be read stays a monostate, and the node is declined.
    Attempt([&] { value = ReadAttribute(attribute); }).IgnoreError();
  }
  ReadBodies(given, node);
  return node;
}

std::vector<Node> ReadNodes(const OrtGraph* graph) {
  std::vector<Node> nodes;
  for (const OrtNode* node : NodesOf(graph)) nodes.push_back(ReadNode(node));
  return nodes;
}

}  // namespace mortise::onnx
