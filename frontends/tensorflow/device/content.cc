#include "device/content.h"

#include <algorithm>

namespace mortise::tensorflow {
namespace {

using eager::Api;

std::span<const int64_t> ShapeOf(void* content) {
  const SharedValue& value = static_cast<Content*>(content)->value;
  if (!value) return {};
  return {value->type().shape.data(), value->type().shape.size()};
}

constexpr eager::HandleMethods kHandleMethods{
    .version = eager::kCustomDeviceVersion,
    .rank =
        [](void* content, eager::Status*) {
          return static_cast<int>(ShapeOf(content).size());
        },
    .dimension = [](void* content, int index,
                    eager::Status* status) -> int64_t {
      const std::span<const int64_t> shape = ShapeOf(content);
      if (index >= 0 && index < std::ssize(shape)) return shape[index];
      Api().TF_SetStatus(status, MORTISE_INVALID_ARGUMENT,
                         "the tensor has no such dimension");
      return -1;
    },
    .destroy = [](void* content) { delete static_cast<Content*>(content); },
    // TensorFlow then prints a copy, in its own way.
    .summarize = nullptr};

absl::StatusOr<Content> WordsOf(eager::TensorHandle* handle) {
  const eager::Outcome outcome;
  if (Api().TFE_TensorHandleNumDims(handle, outcome.get()) != 1 ||
      Api().TFE_TensorHandleDim(handle, 0, outcome.get()) > 2) {
    return Content{};
  }
  MORTISE_ASSIGN_OR_RETURN(const auto tensor, eager::Resolve(handle));
  const auto words = eager::ElementsOf<uint64_t>(tensor);
  return Content{.words = {words.begin(), words.end()}};
}

absl::StatusOr<eager::Owned<eager::TensorHandle>> HandleOfWords(
    std::span<const uint64_t> words) {
  MORTISE_ASSIGN_OR_RETURN(
      const auto tensor,
      eager::Allocate(eager::kUInt64, {std::ssize(words)}, words.size_bytes()));
  std::copy(words.begin(), words.end(),
            eager::ElementsOf<uint64_t>(tensor).begin());
  return eager::HandleOf(tensor);
}

}  // namespace

const Content* FindContent(eager::TensorHandle* handle) {
  const eager::Outcome outcome;
  const char* device = Api().TFE_TensorHandleDeviceName(handle, outcome.get());
  if (!device || !std::string_view(device).starts_with(kDevicePrefix)) {
    return nullptr;
  }
  return static_cast<const Content*>(
      Api().TFE_TensorHandleDevicePointer(handle, outcome.get()));
}

absl::StatusOr<Content> ContentOn(Bridge& bridge, eager::TensorHandle* handle) {
  eager::Owned<eager::TensorHandle> copy;
  if (const Content* found = FindContent(handle)) {
    if (found->variable || &found->value->bridge() == &bridge) return *found;
    MORTISE_ASSIGN_OR_RETURN(copy, found->value->InTensorFlow());
    handle = copy.get();
  }
  if (Api().TFE_TensorHandleDataType(handle) == eager::kUInt64) {
    return WordsOf(handle);
  }
  MORTISE_ASSIGN_OR_RETURN(SharedValue value, Value::Of(bridge, handle));
  return Content{.value = std::move(value)};
}

absl::StatusOr<eager::Owned<eager::TensorHandle>> NewHandle(
    Bridge& bridge, eager::Session* session, Content content) {
  if (!content.words.empty()) return HandleOfWords(content.words);
  const eager::DataType type =
      content.value ? eager::DataTypeOf(content.value->type().dtype)
                    : eager::kResource;
  const eager::Outcome outcome;
  // TensorFlow destroys the content even if this fails.
  eager::Owned<eager::TensorHandle> handle(
      Api().TFE_NewCustomDeviceTensorHandle(
          session, bridge.name().c_str(), type, new Content(std::move(content)),
          kHandleMethods, outcome.get()));
  MORTISE_RETURN_IF_ERROR(outcome.status());
  return handle;
}

}  // namespace mortise::tensorflow
