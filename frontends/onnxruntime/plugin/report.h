// What mortise.onnxruntime tells of a session, and ONNX Runtime has no way to.
// The functions that report.cc exports are for that package alone.

#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_REPORT_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_REPORT_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tracing/target.h"

namespace mortise::onnx {

struct DeclinedNode {
  std::string op;
  std::string name;  // Its own, or else that of its first output.
  std::string reason;
};

// The thread that makes the session writes it, and nothing does afterwards.
struct Report {
  // The one that this thread has asked the next provider to fill, or else one
  // that nobody will read.
  static std::shared_ptr<Report> Take();

  std::weak_ptr<const Target> target;
  // For each graph. The runtime asks about a graph again once it has changed,
  // and then the last answer holds.
  std::map<std::string, std::vector<DeclinedNode>> declined;
};

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_REPORT_H_
