// The names of AWS's own servers.

#ifndef MORTISE_PLUGINS_S3_HOSTS_H_
#define MORTISE_PLUGINS_S3_HOSTS_H_

#include <string>
#include <string_view>

#include "profiles.h"

namespace mortise::s3 {

// Whether it can be a part of a host's name and of a signature.
bool IsRegion(std::string_view name);

// Which of a region's servers the user has asked for. As with the AWS tools,
// none of this applies to a service whose endpoint is set.
struct HostChoice {
  std::string region;
  bool fips = false;
  bool dual_stack = false;  // Reachable by IPv6 as well.

  // `region` may be one of the names that imply FIPS, such as "fips-us-east-1".
  static absl::StatusOr<HostChoice> From(std::string_view region,
                                         const Profile& profile);

  // Without the bucket. `accelerated` asks for S3 Transfer Acceleration.
  absl::StatusOr<std::string> S3Host(bool accelerated) const;
  std::string StsHost() const;
  // A name for the group of regions that share accounts and buckets' names.
  std::string PartitionName() const;
};

}  // namespace mortise::s3

#endif  // MORTISE_PLUGINS_S3_HOSTS_H_
