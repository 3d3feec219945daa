#include "instance.h"

#include <algorithm>

#include "formats/settings.h"

namespace mortise::s3 {
namespace {

using namespace cloud;
using namespace objects;

absl::StatusOr<Url> MetadataAddress(const Profile& profile) {
  MORTISE_ASSIGN_OR_RETURN(const bool ipv6, profile.Flag("imds_use_ipv6"));
  constexpr std::string_view kMode = "ec2_metadata_service_endpoint_mode";
  MORTISE_ASSIGN_OR_RETURN(
      const std::string mode,
      ChoiceOption(
          kMode,
          FirstOf({profile.VariableOrSetting(kMode), ipv6 ? "ipv6" : "ipv4"}),
          {"ipv4", "ipv6"}));
  constexpr std::string_view kEndpoint = "ec2_metadata_service_endpoint";
  return ParseEndpoint(kEndpoint,
                       FirstOf({profile.VariableOrSetting(kEndpoint),
                                mode == "ipv6" ? "http://[fd00:ec2::254]"
                                               : "http://169.254.169.254"}));
}

// How long the server is given to show that it is there.
absl::StatusOr<std::chrono::seconds> MetadataPatience(const Profile& profile) {
  int64_t seconds = 1;
  for (const char* setting :
       {"metadata_service_timeout", "metadata_service_num_attempts"}) {
    const std::string text = FirstOf({profile.VariableOrSetting(setting), "1"});
    const auto count = ParseCount(text);
    if (!count) {
      return Error(MORTISE_INVALID_ARGUMENT, setting, " is ", Quote(text),
                   "; it must be a whole number");
    }
    seconds *= std::min<int64_t>(*count, 3600);
  }
  return std::chrono::seconds(std::max<int64_t>(seconds, 2));
}

}  // namespace

absl::StatusOr<Json> FetchInstanceRole(const Context& context, Client& client,
                                       const Profile& profile) {
  if (VariableIsTrue("AWS_EC2_METADATA_DISABLED")) {
    return NotSet("switched off by AWS_EC2_METADATA_DISABLED");
  }
  MORTISE_ASSIGN_OR_RETURN(const Url url, MetadataAddress(profile));
  MORTISE_ASSIGN_OR_RETURN(const auto patience, MetadataPatience(profile));
  MORTISE_ASSIGN_OR_RETURN(const bool needs_token,
                           profile.Flag("ec2_metadata_v1_disabled"));
  const auto ask = [&](const char* method, std::string_view path,
                       Fields headers) {
    return Request{.method = method,
                   .origin = url.origin,
                   .path = Cat(url.path, "/latest/", path),
                   .headers = std::move(headers),
                   .on_link = true};
  };
  // In a container one hop too far, this connects and is never answered.
  const auto session = Service(client).Fetch(
      context.WithTimeout(patience),
      ask("PUT", "api/token",
          {{"x-aws-ec2-metadata-token-ttl-seconds", "60"}}));
  const auto no_token = [&](std::string_view why_it_matters) {
    return WithPrefix(MetadataFailure(session.status()),
                      Cat("there is no session token, which ", why_it_matters));
  };
  Fields proof;
  if (session.ok()) {
    proof = {{"x-aws-ec2-metadata-token", Cat(Trim(session->body))}};
  } else if (needs_token) {
    return no_token("AWS_EC2_METADATA_V1_DISABLED or the profile demands");
  } else if (DetailOf(session.status(), "http_status") == "400") {
    return MetadataFailure(session.status());
  }
  constexpr std::string_view kRoles = "meta-data/iam/security-credentials/";
  const auto role = Service(client).Fetch(
      session.ok() ? context : context.WithTimeout(patience),
      ask("GET", kRoles, proof));
  if (!session.ok() && absl::IsUnauthenticated(role.status()))
    return no_token("the server demands (in a container, raise its hop limit)");
  if (!role.ok()) return MetadataFailure(role.status());
  return FetchJson(
      context, client,
      ask("GET", Cat(kRoles, Escape(Trim(role->body), "+=,@")), proof));
}

}  // namespace mortise::s3
