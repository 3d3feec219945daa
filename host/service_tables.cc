#include "service_tables.h"

namespace mortise::host {
namespace {

ServiceBackend& Of(void* self) { return *static_cast<ServiceBackend*>(self); }

void Log(void* self, int32_t level, mortise_string message) noexcept {
  Of(self).Log(level, View(message));
}

void Count(void* self, mortise_string name, int64_t amount) noexcept {
  Of(self).Count(View(name), amount);
}

mortise_code ServeCredentials(mortise_call* call, void* self,
                              mortise_string scheme, mortise_string authority,
                              const mortise_pair_sink* sink,
                              int64_t* expires_ns) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(
        const Credentials credentials,
        Of(self).FetchCredentials(context, View(scheme), View(authority)));
    for (const auto& [name, value] : credentials.values) {
      sink->add(sink->self, ToC(name), ToC(value));
    }
    *expires_ns = credentials.expires_ns;
    return absl::OkStatus();
  });
}

}  // namespace

ServiceTables::ServiceTables(ServiceBackend& backend,
                             std::shared_ptr<FileSystem> files)
    : fs_(Export(std::move(files)), {ExportedFileSystemTable()->release}),
      services_{sizeof services_, this, Find},
      log_{sizeof log_, &backend, Log},
      counters_{sizeof counters_, &backend, Count},
      files_{sizeof files_, ExportedFileSystemTable(), fs_.get()},
      credentials_{sizeof credentials_, &backend, ServeCredentials} {}

const void* ServiceTables::Find(const mortise_services* services,
                                mortise_string id) {
  const auto& self = *static_cast<const ServiceTables*>(services->self);
  if (View(id) == MORTISE_LOG_SERVICE) return &self.log_;
  if (View(id) == MORTISE_COUNTER_SERVICE) return &self.counters_;
  if (View(id) == MORTISE_FILES_SERVICE) return &self.files_;
  if (View(id) == MORTISE_CREDENTIAL_SERVICE) return &self.credentials_;
  return nullptr;
}

}  // namespace mortise::host
