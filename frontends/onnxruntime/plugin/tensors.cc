#include "plugin/tensors.h"

#include <algorithm>

#include "tracing/target.h"

namespace mortise::onnx {
namespace {

bool IsFourBits(ElementType type) {
  return type == ElementType::kInt4 || type == ElementType::kUInt4;
}

}  // namespace

Shape DimensionsOf(const OrtTensorTypeAndShapeInfo* info) {
  Shape shape(Ask<size_t>(Api().GetDimensionsCount, info));
  Check(Api().GetDimensions(info, shape.data(), shape.size()));
  return shape;
}

TensorView::TensorView(const OrtValue* tensor) {
  const Owned<OrtTensorTypeAndShapeInfo> info(
      Ask<OrtTensorTypeAndShapeInfo*>(Api().GetTensorTypeAndShape, tensor),
      Api().ReleaseTensorTypeAndShapeInfo);
  element_type = static_cast<ElementType>(
      Ask<ONNXTensorElementDataType>(Api().GetTensorElementType, info.get()));
  const std::optional<DType> dtype = CarryingDType(element_type);
  if (!dtype) {
    Must(Error(MORTISE_UNIMPLEMENTED, "a tensor is ", ToString(element_type)));
  }
  type = {*dtype, DimensionsOf(info.get())};
  bytes = {
      static_cast<const char*>(Ask<const void*>(Api().GetTensorData, tensor)),
      Ask<size_t>(Api().GetTensorSizeInBytes, tensor)};
}

bool TensorView::is_packed() const { return IsFourBits(element_type); }

Array TensorView::Copy() const {
  if (!is_packed()) return {type, std::string(bytes)};
  Array array = Array::Of(type);
  const int sign = element_type == ElementType::kInt4 ? 8 : 0;
  for (size_t i = 0; i < array.bytes.size(); ++i) {
    const int half = static_cast<uint8_t>(bytes[i / 2]) >> (i % 2 * 4) & 15;
    array.bytes[i] = static_cast<char>((half ^ sign) - sign);
  }
  return array;
}

void GiveOutput(OrtKernelContext* context, size_t index, ElementType type,
                const Value& value) {
  OrtValue* output =
      Ask<OrtValue*>(Api().KernelContext_GetOutput, context, index,
                     value.shape().data(), value.shape().size());
  // The runtime has logged why, as when the caller gave one of another shape.
  if (!output) Must(Error(MORTISE_UNKNOWN, "there is no room for an output"));
  const std::span<char> room(
      static_cast<char*>(Ask<void*>(Api().GetTensorMutableData, output)),
      Ask<size_t>(Api().GetTensorSizeInBytes, output));
  if (!value.known() && !IsFourBits(type)) {
    return Target::Read(value.tensor(), room);
  }
  std::string bytes =
      value.known() ? value.known()->bytes : Target::Read(value.tensor()).bytes;
  if (IsFourBits(type)) {
    bytes.resize((bytes.size() + 1) / 2 * 2);
    for (size_t i = 0; i < bytes.size(); i += 2) {
      bytes[i / 2] =
          static_cast<char>((bytes[i] & 15) | (bytes[i + 1] & 15) << 4);
    }
    bytes.resize(bytes.size() / 2);
  }
  if (bytes.size() != room.size()) {
    Must(Error(MORTISE_INTERNAL, "an output is not ", ToString(value.type())));
  }
  std::ranges::copy(bytes, room.begin());
}

}  // namespace mortise::onnx
