#include "hosts.h"

#include "absl/strings/str_replace.h"
#include "formats/text.h"

namespace mortise::s3 {
namespace {

// A group of regions that has domains of its own.
struct Partition {
  std::string_view prefix;  // Of the names of its regions.
  std::string_view domain;
  std::string_view dual_stack_domain;  // S3 does not use it.
};

constexpr Partition kPartitions[] = {
    {"cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"},
    {"eusc-", "amazonaws.eu", "api.amazonwebservices.eu"},
    {"us-iso-", "c2s.ic.gov", "api.aws.ic.gov"},
    {"us-isob-", "sc2s.sgov.gov", "api.aws.scloud"},
    {"eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"},
    {"us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"}};

Partition PartitionOf(std::string_view region) {
  for (const Partition& partition : kPartitions) {
    if (region.starts_with(partition.prefix)) return partition;
  }
  return {"", "amazonaws.com", "api.aws"};
}

}  // namespace

bool IsRegion(std::string_view name) {
  return !name.empty() && name.size() < 64 && objects::Escape(name) == name &&
         name.find_first_of(".~") == name.npos;
}

absl::StatusOr<HostChoice> HostChoice::From(std::string_view region,
                                            const Profile& profile) {
  HostChoice choice{
      absl::StrReplaceAll(Cat(region), {{"fips-", ""}, {"-fips", ""}})};
  if (!IsRegion(choice.region)) {
    return Error(MORTISE_INVALID_ARGUMENT, Quote(region),
                 " cannot be the name of a region");
  }
  MORTISE_ASSIGN_OR_RETURN(choice.fips, profile.Flag("use_fips_endpoint"));
  choice.fips |= choice.region != region;
  MORTISE_ASSIGN_OR_RETURN(choice.dual_stack,
                           profile.Flag("use_dualstack_endpoint"));
  if (choice.region == "aws-global") choice.region = "us-east-1";
  return choice;
}

absl::StatusOr<std::string> HostChoice::S3Host(bool accelerated) const {
  const bool china = region.starts_with("cn-");
  if (fips && china) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "use_fips_endpoint is set, and S3 has no FIPS endpoint in ",
                 region);
  }
  if (accelerated && (fips || china)) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "use_accelerate_endpoint cannot be used ",
                 fips ? "with use_fips_endpoint" : "in China");
  }
  return Cat("s3", fips ? "-fips" : "", accelerated ? "-accelerate" : "",
             dual_stack ? ".dualstack" : "", accelerated ? "" : "." + region,
             ".", PartitionOf(region).domain);
}

std::string HostChoice::PartitionName() const {
  return Cat(region.starts_with("us-gov-") ? "gov." : "",
             PartitionOf(region).domain);
}

std::string HostChoice::StsHost() const {
  const Partition partition = PartitionOf(region);
  // In GovCloud the ordinary IPv4 server is the FIPS one.
  const bool ordinary = !fips || (region.starts_with("us-gov-") && !dual_stack);
  return Cat(ordinary ? "sts." : "sts-fips.", region, ".",
             dual_stack ? partition.dual_stack_domain : partition.domain);
}

}  // namespace mortise::s3
