#include "plugin/report.h"

#include "plugin/api.h"

namespace mortise::onnx {
namespace {

using SharedReport = std::shared_ptr<Report>;

thread_local const SharedReport* awaited_report = nullptr;

}  // namespace

SharedReport Report::Take() {
  return awaited_report ? *awaited_report : std::make_shared<Report>();
}

MORTISE_ONNX_EXPORT SharedReport* mortise_onnxruntime_report_create() noexcept {
  return new SharedReport(std::make_shared<Report>());
}

MORTISE_ONNX_EXPORT void mortise_onnxruntime_report_release(
    const SharedReport* report) noexcept {
  delete report;
}

// Until this is called with null, the providers that this thread makes fill
// the report.
MORTISE_ONNX_EXPORT void mortise_onnxruntime_report_await(
    const SharedReport* report) noexcept {
  awaited_report = report;
}

MORTISE_ONNX_EXPORT void mortise_onnxruntime_report_declined(
    const SharedReport* report, void (*add)(const char* op, const char* name,
                                            const char* reason)) noexcept {
  for (const auto& [graph, nodes] : (*report)->declined) {
    for (const DeclinedNode& node : nodes) {
      add(node.op.c_str(), node.name.c_str(), node.reason.c_str());
    }
  }
}

MORTISE_ONNX_EXPORT void mortise_onnxruntime_report_counters(
    const SharedReport* report,
    void (*add)(const char* name, int64_t value)) noexcept {
  const std::shared_ptr<const Target> target = (*report)->target.lock();
  if (!target) return;
  add("onnxruntime.traces", target->traces());
  for (const auto& [name, value] : target->host().Counters()) {
    add(name.c_str(), value);
  }
}

}  // namespace mortise::onnx
