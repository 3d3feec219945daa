// The metadata server of an EC2 instance.

#ifndef MORTISE_PLUGINS_S3_INSTANCE_H_
#define MORTISE_PLUGINS_S3_INSTANCE_H_

#include "client/credentials.h"
#include "profiles.h"

namespace mortise::s3 {

// The document with the keys of the instance's role. It is asked for with a
// session token (IMDSv2), or without one (IMDSv1) if none can be had and the
// settings allow that. NOT_FOUND if there is no such server or no role.
absl::StatusOr<cloud::Json> FetchInstanceRole(const Context& context,
                                              objects::Client& client,
                                              const Profile& profile);

}  // namespace mortise::s3

#endif  // MORTISE_PLUGINS_S3_INSTANCE_H_
