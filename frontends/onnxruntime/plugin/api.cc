#include "plugin/api.h"

#include <atomic>
#include <charconv>

namespace mortise::onnx {
namespace {

std::atomic<const OrtApi*> bound_api = nullptr;
std::atomic<int> bound_minor_version = 0;

}  // namespace

OrtStatus* BindApi(const OrtApiBase& base) {
  const std::string_view version = base.GetVersionString();
  const OrtApi* api = base.GetApi(kApiVersion);
  if (!api) {
    return base.GetApi(1)->CreateStatus(
        ORT_NOT_IMPLEMENTED, Cat("Mortise needs ONNX Runtime 1.", kApiVersion,
                                 " or later, and this is ", version)
                                 .c_str());
  }
  int minor = std::numeric_limits<int>::max();
  if (version.starts_with("1.")) {
    std::from_chars(version.data() + 2, version.data() + version.size(), minor);
  }
  bound_minor_version = minor;
  bound_api = api;
  return nullptr;
}

const OrtApi& Api() { return *bound_api; }

int RuntimeMinorVersion() { return bound_minor_version; }

void Check(OrtStatus* status) {
  if (!status) return;
  const Owned<OrtStatus> owned(status, Api().ReleaseStatus);
  Must(Error(MORTISE_UNKNOWN, Api().GetErrorMessage(status)));
}

OrtStatus* ToOrt(const absl::Status& status) {
  if (status.ok()) return nullptr;
  const OrtErrorCode code = CodeOf(status) == MORTISE_INVALID_ARGUMENT
                                ? ORT_INVALID_ARGUMENT
                                : ORT_FAIL;
  return Api().CreateStatus(code, Cat("Mortise: ", MessageOf(status)).c_str());
}

}  // namespace mortise::onnx
