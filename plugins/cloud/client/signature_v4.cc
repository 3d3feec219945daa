#include "client/signature_v4.h"

#include <algorithm>
#include <cassert>
#include <map>

#include "absl/strings/ascii.h"
#include "formats/digest.h"

namespace mortise::cloud {

using namespace objects;

namespace {

std::string CanonicalQuery(const Fields& query) {
  Fields sorted = query;
  std::sort(sorted.begin(), sorted.end());
  return EncodeFields(sorted);
}

// Not those that a proxy may rewrite.
std::map<std::string, std::string> HeadersToSign(const Request& request) {
  std::map<std::string, std::string> headers = {
      {"host", request.origin.substr(request.origin.find("://") + 3)}};
  for (auto [name, value] : request.headers) {
    if (!name.starts_with("x-amz-") && !name.starts_with("content-") &&
        !name.starts_with("if-")) {
      continue;
    }
    absl::RemoveExtraAsciiWhitespace(&value);
    const auto [place, is_new] = headers.emplace(name, value);
    if (!is_new) place->second += "," + value;
  }
  return headers;
}

}  // namespace

SignatureV4::SignatureV4(std::string_view algorithm, int64_t now_ns,
                         std::string_view service_scope)
    : algorithm(algorithm),
      time(FormatTime("%Y%m%dT%H%M%SZ", now_ns)),
      scope(Cat(time.substr(0, time.find('T')), "/", service_scope)) {}

std::string SignatureV4::TextFor(const Request& request,
                                 std::string_view payload_hash,
                                 std::string& signed_headers) const {
  std::string lines;
  signed_headers.clear();
  for (const auto& [name, value] : HeadersToSign(request)) {
    lines += Cat(name, ":", value, "\n");
    signed_headers += Cat(signed_headers.empty() ? "" : ";", name);
  }
  const std::string canonical =
      Cat(request.method, "\n", request.path.empty() ? "/" : request.path, "\n",
          CanonicalQuery(request.query), "\n", lines, "\n", signed_headers,
          "\n", payload_hash);
  return Cat(algorithm, "\n", time, "\n", scope, "\n", Hex(Sha256(canonical)));
}

std::string SignatureV4::PrepareUrl(Request& request, std::string_view prefix,
                                    std::string_view signer,
                                    int64_t lifetime_s) const {
  assert(request.headers.empty());
  request.query.insert(request.query.end(),
                       {{Cat(prefix, "Algorithm"), algorithm},
                        {Cat(prefix, "Credential"), Cat(signer, "/", scope)},
                        {Cat(prefix, "Date"), time},
                        {Cat(prefix, "Expires"), Cat(lifetime_s)},
                        {Cat(prefix, "SignedHeaders"), "host"}});
  std::string signed_headers;
  return TextFor(request, kUnsignedPayload, signed_headers);
}

}  // namespace mortise::cloud
