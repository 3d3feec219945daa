#include "recipients.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/urls.h"
#include "mortise/host/uri.h"

namespace mortise::cli {
namespace {

std::string SchemeOf(const Uri& uri) {
  return absl::AsciiStrToLower(std::string(uri.scheme));
}

// The narrowest scope that one would write for the URI's store.
std::string OriginOf(const Uri& uri) {
  return TakesUrl(uri.scheme) ? WebOrigin(uri.scheme, uri.authority)
                              : Cat(SchemeOf(uri), "://", uri.authority);
}

// The value of the option `name` that applies to a URI, or null.
const OptionFlag* FlagFor(std::span<const OptionFlag> options,
                          std::string_view name, const Uri& uri) {
  const OptionFlag* found = nullptr;
  int narrowest = 0;
  for (const OptionFlag& option : options) {
    const int narrowness =
        OriginOf(ParseUri(option.scope)) == OriginOf(uri)      ? 3
        : absl::AsciiStrToLower(option.scope) == SchemeOf(uri) ? 2
        : option.scope.empty()                                 ? 1
                                                               : -1;
    if (option.name != name || narrowness < narrowest) continue;
    found = &option;
    narrowest = narrowness;
  }
  return found;
}

// Who would get the option `name` for a URI, or "" if it is no secret there.
std::string RecipientOf(std::span<const LoadedPlugin> plugins,
                        std::string_view name, const Uri& uri) {
  const auto is_the_secret = [&](const mortise_option& option) {
    return View(option.name) == name && (option.flags & MORTISE_OPTION_SECRET);
  };
  for (const LoadedPlugin& plugin : plugins) {
    const mortise_plugin& descriptor = *plugin.descriptor;
    for (const mortise_offer& offer :
         std::span(descriptor.offers, descriptor.offer_count)) {
      if (View(offer.name) == SchemeOf(uri) &&
          std::any_of(offer.options, offer.options + offer.option_count,
                      is_the_secret)) {
        return TakesUrl(uri.scheme) ? OriginOf(uri) : Cat(View(descriptor.id));
      }
    }
  }
  return "";
}

}  // namespace

absl::Status CheckRecipients(const Host& host,
                             std::span<const OptionFlag> options,
                             std::span<const std::string> operands) {
  const std::vector<LoadedPlugin> plugins = host.Plugins();
  for (const OptionFlag& option : options) {
    if (option.value.empty() || !ParseUri(option.scope).origin.empty())
      continue;
    std::string first;  // The first recipient, and the origin that it serves.
    std::string first_origin;
    for (const std::string& operand : operands) {
      const Uri uri = ParseUri(InnermostUri(operand));
      const std::string recipient = RecipientOf(plugins, option.name, uri);
      if (recipient.empty() || FlagFor(options, option.name, uri) != &option)
        continue;
      if (first.empty()) {
        first = recipient;
        first_origin = OriginOf(uri);
      }
      if (recipient == first) continue;
      return Error(MORTISE_INVALID_ARGUMENT, "the option ", option.name,
                   " goes to one place only, and there are both ", first_origin,
                   " and ", OriginOf(uri), "; say which, as in -o ",
                   first_origin, ":", option.name, "=...");
    }
  }
  return absl::OkStatus();
}

}  // namespace mortise::cli
