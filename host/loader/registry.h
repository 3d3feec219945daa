#ifndef MORTISE_HOST_LOADER_REGISTRY_H_
#define MORTISE_HOST_LOADER_REGISTRY_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/mutex.h"
#include "loader/provider.h"
#include "mortise/sdk/fork.h"

namespace mortise::host {

struct Registered {
  std::string path;  // Canonical.
  // The path, size and time of the file when it was loaded. A vendor rebuilds a
  // plugin far more often than its version changes.
  std::string edition;
  bool isolated = false;
  std::shared_ptr<Provider> provider;
  std::unique_ptr<internal::Plugin> holder;
  mortise_plugin descriptor{};
};

struct Claim {
  const Registered* plugin;
  const OfferSpec* offer;
};

// Each is one set of names. Devices are hardware and composite alike.
enum class Family { kScheme, kDevice, kOps, kUnknown };

// The plugins of a host. It only grows, so what it gives out stays valid.
// Thread-safe.
class Registry {
 public:
  explicit Registry(Surroundings surroundings);

  absl::Status Load(const Context& context, std::string_view path,
                    uint64_t flags);
  absl::Status Discover(const Context& context, uint64_t flags);

  // Goes on with a discovery that was put off, until a plugin has that scheme
  // or device type, or with no name to its end. Gives whether there was one.
  bool DiscoverPostponed(std::string_view name = {});

  std::vector<const Registered*> Plugins() const;
  // The offers that have instances, and so options.
  std::vector<Claim> Claims() const;

  // UNIMPLEMENTED, listing the names that there are, if no plugin has this one.
  absl::StatusOr<Claim> Find(Family family, std::string_view name);

 private:
  struct Loading {
    bool isolated = false;
    size_t stand_ins = 0;  // A clash with one of the first so many is no error.
    bool discovered = false;
  };

  absl::Status LoadFile(const Context& context, std::string_view path,
                        Loading loading);
  absl::Status Register(std::unique_ptr<Registered>& plugin, size_t stand_ins);
  // The files to discover, in the best order for finding `wanted`, which may be
  // empty. Adds to `failures`.
  std::vector<std::string> Candidates(absl::Status& failures,
                                      std::string_view wanted) const;
  bool DiscoverPostponedUntil(std::string_view wanted,
                              absl::FunctionRef<bool()> satisfied);
  std::vector<Claim> ClaimsOf(std::initializer_list<Family> families) const;
  std::optional<Claim> Lookup(Family family, std::string_view name) const;

  Surroundings surroundings_;
  std::string own_folder_;  // Of the bundled plugins and the helper.
  mutable ForkSafeMutex mutex_;
  std::vector<std::unique_ptr<Registered>> plugins_ ABSL_GUARDED_BY(mutex_);
  // Set while a discovery has been put off, and has not yet run to its end.
  std::optional<Loading> postponed_ ABSL_GUARDED_BY(mutex_);
  // A line for each plugin that this discovery could not load.
  std::string passed_over_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_LOADER_REGISTRY_H_
