#ifndef MORTISE_HOST_OPTIONS_H_
#define MORTISE_HOST_OPTIONS_H_

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "layers/stack.h"
#include "loader/registry.h"

namespace mortise::host {

// The options that the host adds to every offer.
std::span<const mortise_option> HostOptions();

// The value in the one form that plugins are given.
absl::StatusOr<std::string> ParseOptionValue(const OptionSpec& option,
                                             std::string_view text);

// The host's options as they apply to one instance.
struct LayerSettings {
  bool stats = false;
  std::string trace;
  double fault_rate = 0;
  uint64_t fault_seed = 0;
  std::string fault_operations;
  std::string fallback;
  StackSettings stack;
  struct {
    bool may_compile = true;
    int64_t most_bytes = 0;
    std::string folder;
    int64_t most_disk_bytes = 0;
  } graph;
};

// The options that have been set on a host. Thread-safe.
class Options {
 public:
  absl::Status Set(const std::vector<Claim>& claims, std::string_view scope,
                   std::string_view name, std::string_view value);

  InstanceSpec SpecFor(const OfferSpec& offer,
                       std::string_view authority) const;
  // A secret whose scope names no authority is a credential for one recipient,
  // and the host cannot know which. It goes to the first that asks: one origin
  // on the web, or else one plugin, which knows its own service. This takes out
  // of a store's `spec` the secrets that have gone to another, and gives a
  // warning for each that it withholds for the first time.
  std::vector<std::string> WithholdSecrets(const Claim& claim,
                                           InstanceSpec& spec);
  LayerSettings LayersFor(const OfferSpec& offer,
                          std::string_view authority) const;
  // Whether `validate` is on for the whole host.
  bool validates_all() const;

  // From now on, an option that would apply to this instance cannot be set.
  void MarkInUse(const OfferSpec& offer, std::string_view authority);
  // Undoes one MarkInUse, for an instance that has been dropped.
  void MarkOutOfUse(const OfferSpec& offer, std::string_view authority);

  // Blanks the values of secret options and the secrets in URIs, in case a
  // plugin has let one slip.
  std::string Redact(std::string_view text) const;
  absl::Status Redact(const absl::Status& status) const;

 private:
  struct Value {
    std::string text;
    // For a secret, the origin or the plugin's id that it has gone to, if any.
    std::string recipient{};
    bool warned = false;
  };

  std::string Get(const OfferSpec& offer, std::string_view authority,
                  const OptionSpec& option) const;
  std::string GetOwn(const OfferSpec& offer, std::string_view authority,
                     std::string_view name) const;

  mutable ForkSafeMutex mutex_;
  // By scope, then name.
  std::map<std::pair<std::string, std::string>, Value> values_
      ABSL_GUARDED_BY(mutex_);
  // By offer and authority: how often MarkInUse has not been undone.
  std::map<std::pair<const OfferSpec*, std::string>, int64_t> in_use_
      ABSL_GUARDED_BY(mutex_);
  std::set<std::string> secrets_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_OPTIONS_H_
