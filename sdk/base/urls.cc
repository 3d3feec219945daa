#include "base/urls.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "mortise/sdk/text.h"

namespace mortise {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kSeparator = "://";

// Gives the letters and digits at the end of `text`, which are a scheme if
// "://" comes next.
std::string_view SchemeEnding(std::string_view text) {
  size_t start = text.size();
  while (start > 0 && absl::ascii_isalnum(text[start - 1])) --start;
  return text.substr(start);
}

// Gives the position of the '@' that ends the login with which `text` starts.
size_t EndOfLogin(std::string_view text, bool in_url) {
  const std::string_view authority = text.substr(0, text.find('/'));
  const size_t at = authority.rfind('@');
  const size_t colon = authority.find(':');
  if (at != kNowhere || !in_url || colon == kNowhere || text.starts_with('['))
    return at;
  // What follows the colon is no port, so it may be the start of a password
  // whose '/' has not been encoded. The error about that must not show it.
  const bool is_port = authority.find_first_not_of("0123456789", colon + 1) >=
                       authority.find_first_of("?#");
  return is_port ? kNowhere : text.find('@');
}

// Gives the end of the word that holds `position`. A URL may contain quotes, so
// a quote ends the word only if nothing but punctuation follows it.
size_t EndOfWord(std::string_view message, size_t position) {
  const std::string_view word =
      message.substr(0, message.find_first_of(" \t\n", position));
  const size_t marks = word.find_last_not_of("'\".,:;)]}") + 1;
  return std::min(word.find_first_of("'\"", marks), word.size());
}

}  // namespace

bool TakesUrl(std::string_view scheme) {
  const absl::string_view name(scheme.data(), scheme.size());
  return absl::EqualsIgnoreCase(name, "http") ||
         absl::EqualsIgnoreCase(name, "https");
}

std::string WebOrigin(std::string_view scheme, std::string_view authority) {
  std::string origin = absl::AsciiStrToLower(
      Cat(scheme, kSeparator, authority.substr(authority.rfind('@') + 1)));
  if (origin.ends_with(origin.starts_with("https:") ? ":443" : ":80")) {
    origin.resize(origin.rfind(':'));
  }
  return origin;
}

std::string_view InnermostUri(std::string_view uri) {
  std::string_view innermost = uri;
  for (size_t end = uri.find(kSeparator);
       end != kNowhere && uri.find('/') == end + 1;
       end = uri.find(kSeparator)) {
    innermost = uri;
    uri.remove_prefix(end + kSeparator.size());
  }
  return innermost;
}

std::string BlankUri(std::string_view uri) {
  std::string result;
  bool in_url = false;
  while (true) {
    const size_t separator = uri.find(kSeparator);
    const size_t query = in_url ? uri.substr(0, separator).find('?') : kNowhere;
    if (query != kNowhere) return Cat(result, uri.substr(0, query + 1), kBlank);
    if (separator == kNowhere) return result.append(uri);
    in_url |= TakesUrl(SchemeEnding(uri.substr(0, separator)));
    result += uri.substr(0, separator + kSeparator.size());
    uri.remove_prefix(separator + kSeparator.size());

    const size_t at = EndOfLogin(uri, in_url);
    if (at == kNowhere) continue;
    const std::string_view login = uri.substr(0, at);
    const size_t colon = login.find(':');
    if (colon == kNowhere && !in_url) continue;
    // A '?' before the '@' means that the password contains a '?', or that the
    // query contains an '@'. We cannot tell which, so we blank both.
    const size_t mark = in_url ? login.find('?') : kNowhere;
    if (mark != kNowhere) {
      return Cat(result, login.substr(0, std::min(colon, mark) + 1), kBlank);
    }
    const bool has_password = colon != kNowhere && colon + 1 < login.size();
    result +=
        Cat(has_password || !in_url ? login.substr(0, colon + 1) : "", kBlank);
    uri.remove_prefix(at);
  }
}

std::string BlankUrisIn(std::string_view message) {
  std::string result;
  while (message.find(kSeparator) != kNowhere) {
    const size_t end = EndOfWord(message, message.find(kSeparator));
    result += BlankUri(message.substr(0, end));
    message.remove_prefix(end);
  }
  return result.append(message);
}

std::string BlankPath(std::string_view scheme, std::string_view authority,
                      std::string_view path) {
  // In bundle://http://host/a the host takes "http:" for the authority, and so
  // cuts the inner URI in two.
  if (!TakesUrl(scheme) && authority.ends_with(':') && path.starts_with("//")) {
    const std::string inner =
        Cat(SchemeEnding(authority.substr(0, authority.size() - 1)), ":");
    return BlankUri(Cat(inner, path)).substr(inner.size());
  }
  const size_t query = TakesUrl(scheme) ? path.find('?') : kNowhere;
  return BlankUri(query == kNowhere ? path
                                    : Cat(path.substr(0, query + 1), kBlank));
}

}  // namespace mortise
