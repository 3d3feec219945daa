#ifndef MORTISE_HOST_CORE_H_
#define MORTISE_HOST_CORE_H_

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/mutex.h"
#include "base/per_process.h"
#include "layers/intercept.h"
#include "layers/trace.h"
#include "loader/registry.h"
#include "mortise/host.h"
#include "mortise/host/uri.h"
#include "options.h"
#include "runtime/catalog.h"
#include "service_tables.h"
#include "store_table.h"
#include "unforked.h"

namespace mortise::host {

// The state of a host: plugins, options, instances and services. Everything
// that the host gives to its user shares ownership of it; plugins, which it
// owns, only point to it. Thread-safe, and it calls no plugin under a lock.
class Core final : public ServiceBackend {
 public:
  static std::shared_ptr<Core> Create(const mortise_host_config* config);

  Registry& registry() { return registry_; }
  Options& options() { return options_; }
  Catalog& catalog() { return catalog_; }
  const std::shared_ptr<Validator>& validator() const { return validator_; }

  // The shared instance, made at first use. A store that nobody holds may be
  // released to make room for others, and is then made again.
  absl::StatusOr<std::shared_ptr<Store>> StoreFor(const Context& context,
                                                  const Uri& uri);
  absl::StatusOr<std::shared_ptr<Driver>> DriverFor(const Context& context,
                                                    std::string_view type);

  // A new instance, under the layers that its options ask for.
  absl::StatusOr<std::shared_ptr<FileSystem>> CreateFileSystem(
      const Context& context, const Uri& uri);
  absl::StatusOr<std::shared_ptr<Driver>> CreateDriver(const Context& context,
                                                       std::string_view type);

  void Log(int32_t level, std::string_view message) override;
  void Count(std::string_view name, int64_t amount) override;
  absl::StatusOr<Credentials> FetchCredentials(
      const Context& context, std::string_view scheme,
      std::string_view authority) override;
  std::map<std::string, int64_t, std::less<>> Counters() const;

  // The places that are open, by name. They add and remove themselves.
  struct OpenPlaces {
    ForkSafeMutex mutex;
    std::map<std::string, mortise_place*> by_name ABSL_GUARDED_BY(mutex);
  };
  OpenPlaces& places() { return places_; }

 private:
  using SharedDriver = Unforked<std::shared_ptr<Driver>>;

  explicit Core(const mortise_host_config* config);
  ~Core();
  // Runs when the last owner has let go.
  static void Release(Core* core);
  void ReleaseInstances();

  absl::StatusOr<Claim> SchemeOf(const Uri& uri);
  absl::StatusOr<std::shared_ptr<FileSystem>> CreateBareFileSystem(
      const Context& context, const Claim& claim, std::string_view authority);
  absl::StatusOr<std::shared_ptr<Store>> CreateStore(const Context& context,
                                                     const Uri& uri);
  template <typename T>
  absl::StatusOr<std::shared_ptr<T>> AddLayers(std::shared_ptr<T> instance,
                                               const OfferSpec& offer,
                                               std::string_view authority);
  absl::StatusOr<std::shared_ptr<TraceFile>> TraceFileAt(
      const std::string& path);

  mortise_log_service log_;
  mortise_credential_service credentials_;
  // Set if a fetch outlasts the host's last owner. The two services above are
  // the user's, and must not be called from then on.
  std::atomic<bool> deserted_ = false;
  std::atomic<int64_t> calls_to_user_ = 0;
  Options options_;
  mutable ForkSafeMutex counters_mutex_;
  std::map<std::string, int64_t, std::less<>> counters_
      ABSL_GUARDED_BY(counters_mutex_);
  ForkSafeMutex traces_mutex_;
  std::map<std::string, std::shared_ptr<TraceFile>> traces_
      ABSL_GUARDED_BY(traces_mutex_);
  ForkSafeMutex mutex_;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  StoreTable stores_ ABSL_GUARDED_BY(mutex_);
  std::optional<size_t> most_idle_stores_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::shared_ptr<SharedDriver>, std::less<>> drivers_
      ABSL_GUARDED_BY(mutex_);
  OpenPlaces places_;
  Catalog catalog_{registry_};
  std::shared_ptr<Validator> validator_;
  PerProcess<Fetchers> fetchers_;
  ServiceTables services_;
  // Last, so that helper processes end while all that they call is still here.
  Registry registry_;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_CORE_H_
