// Hashes and signatures, as raw bytes.

#ifndef MORTISE_PLUGINS_CLOUD_FORMATS_DIGEST_H_
#define MORTISE_PLUGINS_CLOUD_FORMATS_DIGEST_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "formats/text.h"
#include "mortise/objects/bucket.h"

namespace mortise::cloud {

std::string Sha256(std::string_view bytes);
std::string HmacSha256(std::string_view key, std::string_view bytes);

// `algorithm` is one of OpenSSL's names, such as "MD5".
absl::StatusOr<std::string> Digest(const char* algorithm,
                                   const objects::Body& body);

inline constexpr size_t kMd5Size = 16;
std::unique_ptr<objects::Checksum> NewMd5();
// Gives "" unless the text is an MD5 in base64.
std::string Md5FromBase64(std::string_view text);

// RSASSA-PKCS1-v1_5 over SHA-256, with a private key in PEM.
absl::StatusOr<std::string> SignRsaSha256(std::string_view key,
                                          std::string_view bytes);

// A JSON Web Token that is signed with RS256, by a private key in PEM. `header`
// and `claims` are members of JSON objects, as JsonMembers gives them. The
// token is good from now for so many `seconds`.
absl::StatusOr<std::string> SignJwt(std::string_view key,
                                    std::string_view header,
                                    std::string_view claims, int64_t seconds);

// A private key, and the certificates that vouch for it.
struct CertifiedKey {
  std::string key;                 // In PEM, and not encrypted.
  std::vector<std::string> chain;  // In DER. The first is the key's own.
};
// From the content of a PEM or PKCS #12 file. `password` is empty for none.
absl::StatusOr<CertifiedKey> ParseCertifiedKey(std::string_view bytes,
                                               const std::string& password);

// 32 hex digits that no other call gives, in any process.
std::string NewToken();

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_FORMATS_DIGEST_H_
