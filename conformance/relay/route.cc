#include "relay/route.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "mortise/host/uri.h"

namespace mortise::conformance {
namespace {

std::string FillIn(const std::string& text, uint16_t port) {
  return absl::StrReplaceAll(text, {{"{relay}", Cat("127.0.0.1:", port)},
                                    {"{relay_port}", Cat(port)}});
}

bool NamesRelay(const std::string& text) { return FillIn(text, 0) != text; }

// The texts in which the relay may be named.
std::vector<std::string*> TextsOf(CheckOptions& options) {
  std::vector<std::string*> texts;
  for (std::string& root : options.roots) texts.push_back(&root);
  for (std::string& bucket : options.spare_buckets) texts.push_back(&bucket);
  for (OptionFlag& option : options.setup.options) {
    texts.insert(texts.end(), {&option.scope, &option.value});
  }
  return texts;
}

std::string LowerScheme(std::string_view uri) {
  return absl::AsciiStrToLower(Cat(ParseUri(uri).scheme));
}

absl::StatusOr<SocketAddress> ServerAt(const std::string& text) {
  const size_t colon = text.rfind(':');
  std::string host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  uint16_t port = 0;
  const char* const end = text.data() + text.size();
  if (colon == text.npos || host.empty() ||
      host.find_first_of(bracketed ? "[]/@" : "[]/@:") != host.npos ||
      std::from_chars(&text[colon + 1], end, port).ptr != end || port == 0) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "write it as HOST:PORT or [IPV6]:PORT, with a port from 1 to "
                 "65535");
  }
  absl::StatusOr<SocketAddress> server = FindServer(host, port);
  if (server.ok()) return server;
  return WithPrefix(server.status(), "cannot reach the server");
}

}  // namespace

absl::StatusOr<std::optional<Route>> Route::Find(const CheckOptions& options) {
  CheckOptions given = options;
  const bool named = std::ranges::any_of(
      TextsOf(given),
      [](const std::string* text) { return NamesRelay(*text); });
  if (options.relay.empty()) {
    if (!named) return std::nullopt;
    return Error(MORTISE_INVALID_ARGUMENT,
                 "{relay} and {relay_port} need --relay=HOST:PORT, the address "
                 "of the store's server");
  }
  const std::string flag = Cat("--relay=", options.relay);
  if (!named) {
    return Error(MORTISE_INVALID_ARGUMENT, flag,
                 ": nothing goes through it; write {relay} in place of the "
                 "server's address, in --root or in an option's value");
  }
  const absl::StatusOr<SocketAddress> server = ServerAt(options.relay);
  if (!server.ok()) return WithPrefix(server.status(), flag);
  return Route(std::move(given), *server);
}

CheckOptions Route::Through(uint16_t port) const {
  CheckOptions options = given_;
  for (std::string* text : TextsOf(options)) *text = FillIn(*text, port);
  return options;
}

const std::string& Route::RootOf(const std::string& address) const {
  const auto found =
      std::ranges::find(given_.roots, LowerScheme(address), LowerScheme);
  return found == given_.roots.end() ? address : *found;
}

std::string Route::AddressThrough(const std::string& address,
                                  uint16_t port) const {
  return FillIn(RootOf(address), port);
}

bool Route::Carries(const std::string& address) const {
  if (NamesRelay(RootOf(address))) return true;
  // A store may stack on another, whose scheme is then a part of its address.
  const std::string schemes =
      Cat("/", absl::AsciiStrToLower(address), "/", LowerScheme(address), ":");
  return std::ranges::any_of(given_.setup.options, [&](const auto& option) {
    const std::string scheme =
        absl::AsciiStrToLower(option.scope.substr(0, option.scope.find(':')));
    return NamesRelay(option.value) &&
           (scheme.empty() ||
            schemes.find(Cat("/", scheme, ":")) != schemes.npos);
  });
}

}  // namespace mortise::conformance
