#ifndef MORTISE_PLUGINS_S3_SIGNING_H_
#define MORTISE_PLUGINS_S3_SIGNING_H_

#include "client/lock.h"
#include "client/signature_v4.h"

namespace mortise::s3 {

// The names of the values in Credentials.
inline constexpr char kKeyId[] = "access_key_id";
inline constexpr char kSecret[] = "secret_access_key";
inline constexpr char kSessionToken[] = "session_token";

inline constexpr std::string_view kPayloadHash = "x-amz-content-sha256";

// AWS Signature Version 4, for one service. Thread-safe.
class Signer {
 public:
  explicit Signer(std::string_view service) : service_(service) {}

  // For the request's credentials and region. A request whose body has a spool
  // must have kPayloadHash already.
  void Sign(objects::Request& request, int64_t now_ns);
  // Likewise for a URL, which has the signature in its query. The request has
  // no headers.
  void SignQuery(objects::Request& request, int64_t now_ns, int64_t lifetime_s);

 private:
  cloud::SignatureV4 Begin(const objects::Request& request,
                           int64_t now_ns) const;
  std::string KeyFor(std::string_view secret, std::string_view scope);

  const std::string service_;
  // The last key, since deriving one costs more than the rest of a signature.
  ForkSafeMutex mutex_;
  std::string secret_ ABSL_GUARDED_BY(mutex_);
  std::string scope_ ABSL_GUARDED_BY(mutex_);
  std::string key_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::s3

#endif  // MORTISE_PLUGINS_S3_SIGNING_H_
