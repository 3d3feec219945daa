// Checking a JSON Web Token with the openssl tool.

#ifndef MORTISE_TESTS_CLOUD_JWT_H_
#define MORTISE_TESTS_CLOUD_JWT_H_

#include "absl/strings/escaping.h"
#include "formats/json.h"
#include "support/testing.h"

namespace mortise {

struct Jwt {
  cloud::Json header;
  cloud::Json claims;
};

// Expects the token to be signed with the RSA key in that PEM file.
inline Jwt VerifiedJwt(const std::string& token, const std::string& key_file) {
  std::vector<std::string> parts;
  for (const std::string_view part : cloud::Split(token, '.'))
    EXPECT_TRUE(absl::WebSafeBase64Unescape(Cat(part), &parts.emplace_back()));
  const TempDir disk;
  Put(disk / "signature", parts.at(2));
  EXPECT_EQ(RunProgram({"openssl", "dgst", "-sha256", "-prverify", key_file,
                        "-signature", disk / "signature"},
                       {.input = token.substr(0, token.rfind('.'))})
                .out,
            "Verified OK\n");
  Jwt jwt{Must(cloud::Json::Parse(parts[0])),
          Must(cloud::Json::Parse(parts[1]))};
  EXPECT_EQ(jwt.header["alg"].text(), "RS256");
  return jwt;
}

}  // namespace mortise

#endif  // MORTISE_TESTS_CLOUD_JWT_H_
