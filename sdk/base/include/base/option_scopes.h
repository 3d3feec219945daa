// Which scope of an option applies to an instance, and who is given a secret.
// The host goes by these rules, and the tool uses them to foresee what the host
// will do.

#ifndef MORTISE_SDK_BASE_OPTION_SCOPES_H_
#define MORTISE_SDK_BASE_OPTION_SCOPES_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "base/urls.h"
#include "mortise/core.h"
#include "mortise/sdk/text.h"

namespace mortise {

// The instances for which an option is set: those of every offer, those of one
// offer, or the one that serves an authority.
class OptionScope {
 public:
  // `offer` is a scheme or a device type in any case, or empty for every offer.
  explicit OptionScope(std::string_view offer, std::string_view authority = {})
      : offer_(absl::AsciiStrToLower(std::string(offer))),
        authority_(authority) {}

  const std::string& offer() const { return offer_; }

  // The scope as text, which is the same however a web origin is spelt.
  std::string key() const {
    if (authority_.empty()) return offer_;
    if (!TakesUrl(offer_)) return Cat(offer_, "://", authority_);
    const std::string_view login =
        std::string_view(authority_).substr(0, authority_.rfind('@') + 1);
    return WebOrigin(offer_, authority_).insert(offer_.size() + 3, login);
  }

  // The keys of this scope and of those that cover it, the narrowest first. An
  // instance takes each option from the first of them in which it is set.
  std::vector<std::string> KeysOutwards() const {
    std::vector<std::string> keys;
    if (!authority_.empty()) {
      keys.push_back(key());
      // The scope of an origin also covers URLs that have a login.
      if (TakesUrl(offer_)) keys.push_back(WebOrigin(offer_, authority_));
    }
    keys.insert(keys.end(), {offer_, ""});
    return keys;
  }

  // A secret that is set without an authority is a credential for one
  // recipient, though the scope does not say which.
  struct SecretRequest {
    std::string scope;      // The key under which the secret is set.
    std::string recipient;  // A web origin, a server's key or a plugin's id.
    std::string remedy;     // The scope in which to give it one of its own.
  };

  // Says for whom the instance of this scope would take such a secret. `flags`
  // are the option's, and `is_set` tells whether it is set under a key. There
  // is no request if it is not set, or if it is set for this very authority.
  std::optional<SecretRequest> RequestForSecret(
      std::string_view plugin_id, uint32_t flags,
      absl::FunctionRef<bool(const std::string&)> is_set) const {
    const bool web = TakesUrl(offer_);
    const bool one_server = web || (flags & MORTISE_OPTION_ONE_SERVER);
    // An instance with no host only says what it can do, and sends nothing.
    if (one_server && authority_.empty()) return std::nullopt;
    for (const std::string& scope : KeysOutwards()) {
      if (!is_set(scope)) continue;
      if (!scope.empty() && scope != offer_) return std::nullopt;
      if (!one_server) return SecretRequest{scope, Cat(plugin_id), offer_};
      const std::string server = web ? WebOrigin(offer_, authority_) : key();
      return SecretRequest{scope, server, server};
    }
    return std::nullopt;
  }

 private:
  std::string offer_;
  std::string authority_;
};

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_OPTION_SCOPES_H_
