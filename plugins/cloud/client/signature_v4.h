// The form that AWS gives a request in order to sign it, in version 4 of its
// signatures. Google's signed URLs use it too, under other names.

#ifndef MORTISE_PLUGINS_CLOUD_CLIENT_SIGNATURE_V4_H_
#define MORTISE_PLUGINS_CLOUD_CLIENT_SIGNATURE_V4_H_

#include <string>
#include <string_view>

#include "formats/text.h"
#include "mortise/objects/http_message.h"

namespace mortise::cloud {

// In place of the hash of a body that the signature does not cover.
inline constexpr std::string_view kUnsignedPayload = "UNSIGNED-PAYLOAD";

// What a signature says about itself.
struct SignatureV4 {
  // `service_scope` is "REGION/SERVICE/TERMINATOR".
  SignatureV4(std::string_view algorithm, int64_t now_ns,
              std::string_view service_scope);

  // The text to sign for a request that has all its other headers. Sets
  // `signed_headers` to the names of those that it covers.
  std::string TextFor(const objects::Request& request,
                      std::string_view payload_hash,
                      std::string& signed_headers) const;

  // Adds to a request that has no headers all the parameters of a signed URL
  // but the signature, and gives the text to sign. Their names begin with
  // `prefix`, such as "X-Amz-".
  std::string PrepareUrl(objects::Request& request, std::string_view prefix,
                         std::string_view signer, int64_t lifetime_s) const;

  const std::string algorithm;
  const std::string time;
  const std::string scope;  // With the date in front.
};

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_CLIENT_SIGNATURE_V4_H_
