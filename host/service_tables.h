#ifndef MORTISE_HOST_SERVICE_TABLES_H_
#define MORTISE_HOST_SERVICE_TABLES_H_

#include <memory>
#include <string_view>

#include "mortise/sdk/config.h"
#include "mortise/sdk/filesystem.h"
#include "mortise/services.h"

namespace mortise::host {

// What does the work of the services: a host, or in a helper process the
// channel to it. Thread-safe.
class ServiceBackend {
 public:
  virtual void Log(int32_t level, std::string_view message) = 0;
  virtual void Count(std::string_view name, int64_t amount) = 0;
  virtual absl::StatusOr<Credentials> FetchCredentials(
      const Context& context, std::string_view scheme,
      std::string_view authority) = 0;

 protected:
  ~ServiceBackend() = default;
};

// The C tables that plugins are given.
class ServiceTables {
 public:
  ServiceTables(ServiceBackend& backend, std::shared_ptr<FileSystem> files);
  ServiceTables(const ServiceTables&) = delete;
  ServiceTables& operator=(const ServiceTables&) = delete;

  const mortise_services* get() const { return &services_; }

 private:
  static const void* Find(const mortise_services* services, mortise_string id);

  Handle<mortise_fs> fs_;
  mortise_services services_;
  mortise_log_service log_;
  mortise_counter_service counters_;
  mortise_files_service files_;
  mortise_credential_service credentials_;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_SERVICE_TABLES_H_
