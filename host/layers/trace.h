#ifndef MORTISE_HOST_LAYERS_TRACE_H_
#define MORTISE_HOST_LAYERS_TRACE_H_

#include <memory>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "layers/intercept.h"
#include "mortise/sdk/config.h"
#include "mortise/sdk/fork.h"

namespace mortise::host {

// A trace in Chrome's JSON array format. Each event is one append, so threads
// and forked children share the file, and a crash loses only the closing
// bracket, which viewers do without.
class TraceFile {
 public:
  static absl::StatusOr<std::shared_ptr<TraceFile>> Open(
      const std::string& path);
  explicit TraceFile(Descriptor file) : file_(std::move(file)) {}
  ~TraceFile();

  // `event` is one JSON object. Thread-safe.
  absl::Status Append(std::string_view event) const;

 private:
  Descriptor file_;
  ProcessStamp stamp_;
};

// Adds to the counters NAME.OPERATION.calls, .errors, .bytes and .ns, and
// writes an event to `file` if there is one. The instance's `authority` is not
// recorded, but is needed to find the secrets in its paths.
std::shared_ptr<Interceptor> NewTracer(std::string name,
                                       std::string_view authority,
                                       Services services,
                                       std::shared_ptr<TraceFile> file);

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_TRACE_H_
