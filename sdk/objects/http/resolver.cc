#include "http/resolver.h"

#include <netdb.h>

#include "mortise/sdk/text.h"

namespace mortise::objects {

Addresses LookUpHere(const std::string& origin) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(),
                                                     curl_url_cleanup);
  if (curl_url_set(url.get(), CURLUPART_URL, origin.c_str(), 0)) return nullptr;
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(url.get(), which, &text, CURLU_DEFAULT_PORT);
    std::string copy = text ? text : "";
    curl_free(text);
    return copy;
  };
  const std::string host = part(CURLUPART_HOST);
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return nullptr;
  // With the '+' the entry expires like any other.
  std::string entry = Cat("+", host, ":", part(CURLUPART_PORT), ":");
  for (const addrinfo* each = found; each; each = each->ai_next) {
    char address[NI_MAXHOST] = "";
    getnameinfo(each->ai_addr, each->ai_addrlen, address, sizeof address,
                nullptr, 0, NI_NUMERICHOST);
    entry += Cat(each == found ? "" : ",", address);
  }
  freeaddrinfo(found);
  return Addresses(curl_slist_append(nullptr, entry.c_str()));
}

}  // namespace mortise::objects
