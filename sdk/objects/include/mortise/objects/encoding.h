// Text as URLs and headers carry it.

#ifndef MORTISE_PLUGINS_CLOUD_FORMATS_ENCODING_H_
#define MORTISE_PLUGINS_CLOUD_FORMATS_ENCODING_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/utf8.h"
#include "mortise/sdk/status.h"

namespace mortise::cloud {

// Headers, whose names are in lower case, or the parameters of a query.
using Fields = std::vector<std::pair<std::string, std::string>>;

// The first value of that name, or "".
std::string_view ValueOf(const Fields& fields, std::string_view name);

std::string_view Trim(std::string_view text);
std::string Lower(std::string_view text);
std::vector<std::string_view> Split(std::string_view text, char separator);
bool HasControlCharacter(std::string_view text);
bool IsAscii(std::string_view text);
bool IsHeaderName(std::string_view name);
// Whether a header with this value would arrive with the same value.
bool FitsHeader(std::string_view value);

// Digits alone, below 2^63.
std::optional<int64_t> ParseCount(std::string_view text);

// Percent-encodes all but the unreserved characters of RFC 3986 and `keep`.
std::string Escape(std::string_view text, std::string_view keep = "");
std::string Unescape(std::string_view text);
// "a=1&b=2", for a query or a form.
std::string EncodeFields(const Fields& fields);
Fields DecodeFields(std::string_view text);

std::string Hex(std::string_view bytes);
// Gives "" unless the text is pairs of hex digits in lower case.
std::string FromHex(std::string_view text);
std::string Base64(std::string_view bytes);

// An entity tag without its quotes.
std::string Unquote(std::string_view tag);

inline constexpr int64_t kSecondsPerDay = 86'400;

// Times are in nanoseconds since the Unix epoch, and 0 if they do not parse.
int64_t NowNs();
int64_t ParseIsoTime(std::string_view text);
int64_t ParseHttpTime(std::string_view text);
// In UTC, with the conversions of strftime that no locale changes.
std::string FormatTime(const char* format, int64_t ns);
std::string HttpTime(int64_t ns);

// An http or https URL, taken apart.
struct Url {
  std::string origin;  // "scheme://host[:port]", without a default port.
  std::string host;    // An IPv6 address is in brackets.
  std::string path;    // Still encoded.
  std::string query;   // Likewise.
  std::string login;   // "user:password", decoded.

  bool secure() const { return origin.starts_with("https:"); }
  bool has_address() const;  // In place of a host name.
};

// `text` may be relative to `base`. The error does not quote it, since a URL
// may hold a secret.
absl::StatusOr<Url> ParseUrl(std::string_view text, std::string_view base = "");

// The address of a service, which is https if it has no scheme. Its path has no
// trailing '/'. `source` names the setting, for the error.
absl::StatusOr<Url> ParseEndpoint(std::string_view source,
                                  std::string_view text);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_FORMATS_ENCODING_H_
