#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_PROVIDER_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_PROVIDER_H_

#include <mutex>

#include "plugin/api.h"
#include "plugin/report.h"
#include "plugin/settings.h"

namespace mortise::onnx {

// The execution provider of one session.
//
// ONNX Runtime answers some failures by running the model on its own CPU: one
// to choose nodes, and in Python one to make a provider. So those are kept, and
// given when it asks to compile, where a failure ends the making of the
// session.
class Provider : public OrtEp {
 public:
  // The logger must outlive it.
  Provider(const OrtSessionOptions* options, const OrtLogger* logger);

 private:
  // Opens the device the first time, and gives any failure so far. That waits
  // until the device is needed, since the runtime's memory is at its peak while
  // it loads the model.
  const absl::Status& Open();
  void Claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support);
  void ClaimOrKeepFailure(const OrtGraph* graph,
                          OrtEpGraphSupportInfo* support);
  void CompileGroups(const OrtGraph** groups, const OrtNode** fused,
                     std::span<OrtNodeComputeInfo*> compiled);
  void Log(OrtLoggingLevel level, std::string_view message) const;

  const OrtLogger* const logger_;
  const std::shared_ptr<Report> report_ = Report::Take();
  Settings settings_;
  std::once_flag opening_;
  // Only Open changes these, and the thread that makes the session.
  absl::Status failure_;
  std::shared_ptr<const Target> target_;
};

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_PROVIDER_H_
