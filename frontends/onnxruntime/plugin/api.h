// ONNX Runtime's table of functions, which is all that the library has of it.

#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_API_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_API_H_

#include <onnxruntime_c_api.h>

#include <memory>
#include <string>
#include <vector>

#include "tracing/failure.h"

#define MORTISE_ONNX_EXPORT extern "C" [[gnu::visibility("default")]]

namespace mortise::onnx {

// The version of the API that is used, whichever headers the library is built
// with. ONNX Runtime 1.N serves every version up to N.
inline constexpr uint32_t kApiVersion = 24;
static_assert(ORT_API_VERSION >= kApiVersion);

// Finds the table. If the runtime is too old, it gives an error to pass to it.
OrtStatus* BindApi(const OrtApiBase& base);

// These need a BindApi that has succeeded.
const OrtApi& Api();
int RuntimeMinorVersion();

// Throws a Failure if the runtime's call has failed, and frees its status.
void Check(OrtStatus* status);

// Null for OK. The code is never ORT_EP_FAIL, after which ONNX Runtime's Python
// would run the model again on the CPU.
OrtStatus* ToOrt(const absl::Status& status);

// Implements a function that the runtime calls.
template <typename Work>
OrtStatus* Answer(const Work& work) noexcept {
  return ToOrt(Attempt(work));
}

// Calls a function of the runtime's whose last parameter takes the result.
//   const char* name = Ask<const char*>(Api().Node_GetName, node);
template <typename Result, typename Function, typename... Arguments>
Result Ask(Function function, Arguments... arguments) {
  Result result{};
  Check(function(arguments..., &result));
  return result;
}

// Calls a pair of functions that give the length of a list and its items.
template <typename Item, typename Owner, typename Count>
std::vector<Item> AskList(Count count,
                          OrtStatus* (*fill)(const Owner*, Item*, size_t),
                          const Owner* owner) {
  std::vector<Item> items(Ask<size_t>(count, owner));
  if (!items.empty()) Check(fill(owner, items.data(), items.size()));
  return items;
}

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_API_H_
