#ifndef MORTISE_PLUGINS_S3_CREDENTIALS_H_
#define MORTISE_PLUGINS_S3_CREDENTIALS_H_

#include <vector>

#include "client/credentials.h"
#include "hosts.h"
#include "profiles.h"

namespace mortise::s3 {

// The name of the profile that the options or the environment choose, or "".
std::string ChosenProfile(const Config& config);

// The places where the AWS tools look, in their order. `profile` is the
// chosen one, and `sts` says where roles are assumed.
absl::StatusOr<std::vector<cloud::CredentialSource>> CredentialSources(
    const Config& config, objects::Client& client, const Profile& profile,
    const HostChoice& sts);

}  // namespace mortise::s3

#endif  // MORTISE_PLUGINS_S3_CREDENTIALS_H_
