// The one connection of a ferry:// instance, which is made again after a drop.

#ifndef MORTISE_TESTS_CONFORMANCE_FERRY_CONNECTION_H_
#define MORTISE_TESTS_CONFORMANCE_FERRY_CONNECTION_H_

#include <atomic>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/descriptor.h"
#include "frames.h"

namespace mortise::ferry {

// A handle of the server's. It means something only on the connection that it
// was opened on.
struct Remote {
  std::string number{};
  int64_t generation = -1;
};

// Thread-safe. A reply is given without its code.
class Connection {
 public:
  // `defect` is a name from broken/outages.h, or empty.
  Connection(uint16_t port, std::string defect)
      : port_(port), defect_(std::move(defect)) {}

  bool Has(std::string_view defect) const { return defect_ == defect; }

  // Sends a request that may be repeated. Sets `opened` from the reply.
  absl::StatusOr<Message> Ask(const Context& context, const Message& request,
                              Remote* opened = nullptr);
  // Sends a request at most once. A lost reply has the reason OUTCOME_UNKNOWN.
  absl::Status Change(const Context& context, const Message& request);
  // Sends a request about a handle, once. It gives UNAVAILABLE if the handle's
  // connection has gone, unless the plugin has the defect `stale_defect`.
  absl::StatusOr<Message> Use(const Context& context, const Remote& handle,
                              Message request, std::string_view stale_defect);
  void Close(const Remote& handle);

  // Repeats the attempt a few times while it gives UNAVAILABLE.
  absl::Status Retry(const Context& context,
                     absl::FunctionRef<absl::Status()> attempt) const;

 private:
  absl::StatusOr<Message> Exchange(const Context& context,
                                   const Message& request, const Remote* used,
                                   Remote* opened);
  absl::Status Connect(const Context& context);
  absl::Status Send(const Context& context, std::string_view bytes);
  absl::StatusOr<Message> Receive(const Context& context);
  absl::Status Fill(const Context& context, std::string& bytes, bool is_body);
  absl::Status Wait(const Context& context, int16_t events) const;
  void Drop(const absl::Status& cause);

  const uint16_t port_;
  const std::string defect_;
  // Whoever has set this owns the members below.
  std::atomic<bool> busy_ = false;
  Descriptor socket_;
  int64_t generation_ = 0;
};

}  // namespace mortise::ferry

#endif  // MORTISE_TESTS_CONFORMANCE_FERRY_CONNECTION_H_
