#include "formats/encoding.h"

#include <curl/curl.h>

#include <algorithm>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "base/integers.h"

namespace mortise::cloud {
namespace {

absl::string_view ForAbseil(std::string_view text) {
  return {text.data(), text.size()};
}

// Takes over a string of libcurl's.
std::string Own(char* text, size_t size) {
  std::string copy(text ? text : "", size);
  curl_free(text);
  return copy;
}

}  // namespace

std::string_view ValueOf(const Fields& fields, std::string_view name) {
  for (const auto& field : fields) {
    if (field.first == name) return field.second;
  }
  return "";
}

std::string_view Trim(std::string_view text) {
  const absl::string_view bare = absl::StripAsciiWhitespace(ForAbseil(text));
  return {bare.data(), bare.size()};
}

std::string Lower(std::string_view text) {
  return absl::AsciiStrToLower(ForAbseil(text));
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start <= text.size();
       start += parts.back().size() + 1) {
    parts.push_back(text.substr(start, text.find(separator, start) - start));
  }
  return parts;
}

bool HasControlCharacter(std::string_view text) {
  return std::any_of(text.begin(), text.end(), absl::ascii_iscntrl);
}

bool IsAscii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), absl::ascii_isascii);
}

bool IsHeaderName(std::string_view name) {
  return !name.empty() && Escape(name, "!#$%&'*+^`|") == name;
}

bool FitsHeader(std::string_view value) {
  return !value.empty() && !HasControlCharacter(value) && Trim(value) == value;
}

std::optional<int64_t> ParseCount(std::string_view text) {
  const auto count = ParseInteger<int64_t>(text);
  return count >= 0 ? count : std::nullopt;
}

std::string Escape(std::string_view text, std::string_view keep) {
  std::string result;
  for (const char letter : text) {
    if (absl::ascii_isalnum(letter) ||
        std::string_view("-._~").find(letter) != text.npos ||
        keep.find(letter) != text.npos) {
      result += letter;
    } else {
      result += '%' + absl::AsciiStrToUpper(Hex({&letter, 1}));
    }
  }
  return result;
}

std::string Unescape(std::string_view text) {
  if (text.empty()) return "";  // libcurl would take 0 to mean strlen.
  int size = 0;
  char* plain = curl_easy_unescape(nullptr, text.data(),
                                   static_cast<int>(text.size()), &size);
  return Own(plain, size);
}

std::string EncodeFields(const Fields& fields) {
  std::string text;
  for (const auto& [name, value] : fields) {
    text += Cat(text.empty() ? "" : "&", Escape(name), "=", Escape(value));
  }
  return text;
}

Fields DecodeFields(std::string_view text) {
  Fields fields;
  for (const std::string_view field : Split(text, '&')) {
    if (field.empty()) continue;
    const std::string_view name = field.substr(0, field.find('='));
    fields.emplace_back(
        Unescape(name),
        Unescape(field.substr(std::min(name.size() + 1, field.size()))));
  }
  return fields;
}

std::string Hex(std::string_view bytes) {
  return absl::BytesToHexString(ForAbseil(bytes));
}

std::string FromHex(std::string_view text) {
  const bool valid = text.size() % 2 == 0 &&
                     text.find_first_not_of("0123456789abcdef") == text.npos;
  return valid ? absl::HexStringToBytes(ForAbseil(text)) : "";
}

std::string Base64(std::string_view bytes) {
  return absl::Base64Escape(ForAbseil(bytes));
}

std::string Unquote(std::string_view tag) {
  const bool quoted =
      tag.size() >= 2 && tag.front() == '"' && tag.back() == '"';
  return std::string(quoted ? tag.substr(1, tag.size() - 2) : tag);
}

int64_t NowNs() {
  return std::chrono::nanoseconds(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

int64_t ParseIsoTime(std::string_view text) {
  absl::Time time;
  return absl::ParseTime(absl::RFC3339_full, ForAbseil(text), &time, nullptr)
             ? absl::ToUnixNanos(time)
             : 0;
}

int64_t ParseHttpTime(std::string_view text) {
  const time_t seconds = curl_getdate(std::string(text).c_str(), nullptr);
  return seconds < 0 ? 0 : absl::ToUnixNanos(absl::FromUnixSeconds(seconds));
}

std::string FormatTime(const char* format, int64_t ns) {
  return absl::FormatTime(format, absl::FromUnixNanos(ns), absl::UTCTimeZone());
}

std::string HttpTime(int64_t ns) {
  // The names of strftime follow the host's locale.
  const absl::CivilDay day =
      absl::ToCivilDay(absl::FromUnixNanos(ns), absl::UTCTimeZone());
  const auto name = [](std::string_view names, size_t index) {
    return names.substr(3 * index, 3);
  };
  return Cat(
      name("MonTueWedThuFriSatSun", static_cast<size_t>(absl::GetWeekday(day))),
      FormatTime(", %d ", ns),
      name("JanFebMarAprMayJunJulAugSepOctNovDec", day.month() - 1),
      FormatTime(" %Y %H:%M:%S GMT", ns));
}

bool Url::has_address() const {
  return host.starts_with('[') ||
         host.find_first_not_of("0123456789.") == host.npos;
}

absl::StatusOr<Url> ParseUrl(std::string_view text, std::string_view base) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(),
                                                     curl_url_cleanup);
  for (const std::string_view each : {base, text}) {
    if (each.empty()) continue;
    // What a browser would encode: spaces, and all that is not ASCII, but for
    // the letters of a host's name.
    const size_t scheme = each.find("://");
    const size_t path =
        scheme < each.find_first_of("/?#")
            ? std::min(each.find_first_of("/?#", scheme + 3), each.size())
            : 0;
    // A query keeps more of its marks, and a signature may depend on that.
    const size_t query = std::min(each.find('?', path), each.size());
    const std::string encoded =
        Cat(each.substr(0, path),
            Escape(each.substr(path, query - path), "!#$%&'()*+,/:;=@[]"),
            Escape(each.substr(query), "!#$%&'()*+,/:;=?@[]\\^`{|}"));
    const CURLUcode code =
        HasControlCharacter(encoded)
            ? CURLUE_BAD_HOSTNAME
            : curl_url_set(url.get(), CURLUPART_URL, encoded.c_str(),
                           CURLU_NON_SUPPORT_SCHEME);
    if (code != CURLUE_OK) {
      return Error(MORTISE_INVALID_ARGUMENT,
                   "it is not a URL: ", curl_url_strerror(code));
    }
  }
  const auto part = [&](CURLUPart which, unsigned flags = 0) {
    char* value = nullptr;
    curl_url_get(url.get(), which, &value, flags);
    return Own(value, value ? std::char_traits<char>::length(value) : 0);
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") {
    return Error(MORTISE_INVALID_ARGUMENT, "it is not an http or https URL");
  }
  const std::string host = Lower(part(CURLUPART_HOST));
  const std::string port = part(CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
  const std::string login = Cat(Unescape(part(CURLUPART_USER)), ":",
                                Unescape(part(CURLUPART_PASSWORD)));
  return Url{Cat(scheme, "://", host, port.empty() ? "" : ":", port), host,
             part(CURLUPART_PATH), part(CURLUPART_QUERY),
             login == ":" ? "" : login};
}

absl::StatusOr<Url> ParseEndpoint(std::string_view source,
                                  std::string_view text) {
  text = Trim(text);
  auto url =
      ParseUrl(Cat(text.find("://") == text.npos ? "https://" : "", text));
  if (!url.ok()) return WithPrefix(url.status(), source);
  if (!url->query.empty() || !url->login.empty()) {
    return Error(MORTISE_INVALID_ARGUMENT, source,
                 ": the address of a service has no query, user or password");
  }
  while (url->path.ends_with('/')) url->path.pop_back();
  return url;
}

}  // namespace mortise::cloud
