#ifndef MORTISE_HOST_FILES_ROUTER_H_
#define MORTISE_HOST_FILES_ROUTER_H_

#include <atomic>
#include <memory>
#include <string_view>

#include "operations/file_calls.h"

namespace mortise::host {

class Core;
struct Store;

// Every store of a host, as one filesystem whose paths are URIs. It finds the
// store for each call, and adds the operation and the URI to errors. It refuses
// a call that the store does not claim, one whose context has ended, and one on
// something that a forked child may not use. Thread-safe.
class Router final : public FileCallHandler {
 public:
  explicit Router(std::shared_ptr<Core> core) : core_(std::move(core)) {}

  // These two ask the store of a URI, which is created if need be.
  absl::StatusOr<uint64_t> CapabilitiesOf(const Context& context,
                                          std::string_view uri);
  absl::StatusOr<Interface> FindInterfaceOf(const Context& context,
                                            std::string_view uri,
                                            std::string_view id);

  // Sends a warning to the host's log.
  void Warn(std::string_view message);

  // The router claims every operation, since only the store of a particular URI
  // can say whether it has one. See CapabilitiesOf.
  uint64_t capabilities() const override;
  absl::StatusOr<FileInfo> Stat(const Context& context, std::string_view uri,
                                uint64_t flags) override;
  absl::Status RemoveFiles(const Context& context,
                           std::span<const std::string_view> uris,
                           std::span<mortise_code> codes) override;
  // Between two stores of one scheme, this copies by ticket if both can.
  absl::Status Copy(const Context& context, std::string_view from,
                    std::string_view to, uint64_t flags) override;

 private:
  absl::Status Perform(const Context& context, FileCall& call) override;

  // Finds the store of a URI, and calls function(store, path in that store).
  // A failure is given the prefix `verb "uri"`.
  template <typename Function>
  std::invoke_result_t<Function, const Store&, std::string_view> Route(
      const Context& context, std::string_view verb, std::string_view uri,
      Function function);

  std::shared_ptr<Core> core_;
  // The store of plain paths, once a Stat has found it.
  std::atomic<const Store*> local_ = nullptr;
};

// Whether one plugin serves both URIs.
bool HaveSameScheme(std::string_view a, std::string_view b);

// Whether the instance that serves one URI can take the path of the other. A
// local file has two spellings, file:///a and file://localhost/a.
bool InSameStore(std::string_view a, std::string_view b);

}  // namespace mortise::host

#endif  // MORTISE_HOST_FILES_ROUTER_H_
