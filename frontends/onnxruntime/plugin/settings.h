// The provider's options. docs/onnxruntime.md lists them.

#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_SETTINGS_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_SETTINGS_H_

#include "absl/functional/function_ref.h"
#include "mortise/host/setup.h"
#include "plugin/api.h"
#include "tracing/target.h"

namespace mortise::onnx {

struct Settings {
  // Fails on an option that is unknown or malformed.
  static Settings Of(const OrtSessionOptions* options);

  // Makes a host and opens the device. `warn` is told of each plugin that was
  // found, and not named, and did not load.
  std::shared_ptr<const Target> Open(
      absl::FunctionRef<void(std::string_view)> warn) const;

  std::string device = "cpu:0";
  HostSetup host;
  std::vector<std::string> plugin_path;
  size_t most_traces = 64;
  bool forbids_fallback = false;  // The session's setting, not the provider's.
};

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_SETTINGS_H_
