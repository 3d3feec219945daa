// Reading URLs and dates, which libcurl does.

#include <curl/curl.h>

#include <algorithm>
#include <memory>

#include "absl/time/time.h"
#include "http/message.h"

namespace mortise::objects {
namespace {

// Takes over a string of libcurl's.
std::string Own(char* text, size_t size) {
  std::string copy(text ? text : "", size);
  curl_free(text);
  return copy;
}

}  // namespace

int64_t ParseHttpTime(std::string_view text) {
  const time_t seconds = curl_getdate(std::string(text).c_str(), nullptr);
  return seconds < 0 ? 0 : absl::ToUnixNanos(absl::FromUnixSeconds(seconds));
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
  if (text.empty())
    return Error(MORTISE_INVALID_ARGUMENT, source, " is not set");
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

}  // namespace mortise::objects
