#include "signing.h"

#include "client/credentials.h"
#include "formats/digest.h"

namespace mortise::s3 {

using namespace cloud;
using namespace objects;

std::string Signer::KeyFor(std::string_view secret, std::string_view scope) {
  {
    const Lock lock(mutex_);
    if (scope == scope_ && secret == secret_) return key_;
  }
  std::string key = Cat("AWS4", secret);
  for (const std::string_view step : Split(scope, '/'))
    key = HmacSha256(key, step);
  const Lock lock(mutex_);
  secret_ = secret;
  scope_ = scope;
  return key_ = key;
}

SignatureV4 Signer::Begin(const Request& request, int64_t now_ns) const {
  return {"AWS4-HMAC-SHA256", now_ns,
          Cat(request.signed_for, "/", service_, "/aws4_request")};
}

void Signer::Sign(Request& request, int64_t now_ns) {
  const Credentials& keys = *request.credentials;
  const SignatureV4 form = Begin(request, now_ns);
  request.Add("x-amz-date", form.time);
  request.Add("x-amz-security-token", ValueOf(keys, kSessionToken));
  if (ValueOf(request.headers, kPayloadHash).empty()) {
    request.Add(kPayloadHash, Hex(Sha256(request.body.head)));
  }
  std::string names;
  const std::string signature = HmacSha256(
      KeyFor(ValueOf(keys, kSecret), form.scope),
      form.TextFor(request, ValueOf(request.headers, kPayloadHash), names));
  request.Add("authorization",
              Cat(form.algorithm, " Credential=", ValueOf(keys, kKeyId), "/",
                  form.scope, ", SignedHeaders=", names,
                  ", Signature=", Hex(signature)));
}

void Signer::SignQuery(Request& request, int64_t now_ns, int64_t lifetime_s) {
  const Credentials& keys = *request.credentials;
  const SignatureV4 form = Begin(request, now_ns);
  if (const auto token = ValueOf(keys, kSessionToken); !token.empty())
    request.query.emplace_back("X-Amz-Security-Token", token);
  const std::string signature = HmacSha256(
      KeyFor(ValueOf(keys, kSecret), form.scope),
      form.PrepareUrl(request, "X-Amz-", ValueOf(keys, kKeyId), lifetime_s));
  request.query.emplace_back("X-Amz-Signature", Hex(signature));
}

}  // namespace mortise::s3
