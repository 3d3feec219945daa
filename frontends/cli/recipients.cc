#include "recipients.h"

#include <map>

#include "base/option_scopes.h"
#include "mortise/host/uri.h"

namespace mortise::cli {
namespace {

// The narrowest scope that one would write for the URI's store. It has no
// password, so that a message may show it.
std::string OriginOf(const Uri& uri) {
  return TakesUrl(uri.scheme) ? WebOrigin(uri.scheme, uri.authority)
                              : BlankUrisIn(Cat(OptionScope(uri.scheme).key(),
                                                "://", uri.authority));
}

std::string KeyOf(const OptionFlag& option) {
  const Uri uri = ParseUri(option.scope);
  return OptionScope(uri.origin.empty() ? uri.path : uri.scheme, uri.authority)
      .key();
}

// A secret option of the plugin that serves some scheme.
struct SecretOption {
  std::string name;
  std::string_view plugin_id;
  uint32_t flags;
};

std::vector<SecretOption> SecretsOf(std::span<const LoadedPlugin> plugins,
                                    std::string_view scheme) {
  std::vector<SecretOption> secrets;
  for (const LoadedPlugin& plugin : plugins) {
    const mortise_plugin& descriptor = *plugin.descriptor;
    for (const mortise_offer& offer :
         std::span(descriptor.offers, descriptor.offer_count)) {
      if (View(offer.name) != scheme) continue;
      for (const mortise_option& option :
           std::span(offer.options, offer.option_count)) {
        if (!(option.flags & MORTISE_OPTION_SECRET)) continue;
        secrets.push_back(
            {Cat(View(option.name)), View(descriptor.id), option.flags});
      }
    }
  }
  return secrets;
}

}  // namespace

absl::Status CheckRecipients(const Host& host,
                             std::span<const OptionFlag> options,
                             std::span<const std::string> operands) {
  struct Value {
    std::string_view text;
    // The first that would be given it, and the origin that it would serve.
    std::string recipient{};
    std::string origin{};
  };
  // By scope, then name. Of two flags for one option, the later counts.
  std::map<std::pair<std::string, std::string>, Value> values;
  for (const OptionFlag& option : options)
    values[{KeyOf(option), option.name}] = {option.value};

  const std::vector<LoadedPlugin> plugins = host.Plugins();
  for (const std::string& operand : operands) {
    const Uri uri = ParseUri(InnermostUri(operand));
    const OptionScope store(uri.scheme, uri.authority);
    for (const SecretOption& secret : SecretsOf(plugins, store.offer())) {
      const auto request = store.RequestForSecret(
          secret.plugin_id, secret.flags, [&](const std::string& scope) {
            return values.contains({scope, secret.name});
          });
      if (!request) continue;
      Value& value = values.at({request->scope, secret.name});
      if (value.recipient.empty()) {
        value.recipient = request->recipient;
        value.origin = OriginOf(uri);
      }
      if (value.text.empty() || value.recipient == request->recipient) continue;
      return Error(MORTISE_INVALID_ARGUMENT, "the option ", secret.name,
                   " goes to one place only, and there are both ", value.origin,
                   " and ", OriginOf(uri), "; say which, as in -o ",
                   value.origin, ":", secret.name, "=...");
    }
  }
  return absl::OkStatus();
}

}  // namespace mortise::cli
