// s3://BUCKET/KEY: its options, and what they come to with the environment and
// the profile.

#include "absl/strings/escaping.h"
#include "bucket.h"
#include "credentials.h"
#include "formats/digest.h"
#include "formats/settings.h"
#include "signing.h"
#include "tree_guard.h"

namespace mortise::s3 {
namespace {

using namespace cloud;
using namespace objects;

constexpr uint64_t kSmallestPartMib = 5;

std::vector<Option> Options() {
  constexpr int32_t kText = MORTISE_OPTION_TEXT;
  constexpr int32_t kBool = MORTISE_OPTION_BOOL;
  constexpr uint32_t kHidden = MORTISE_OPTION_SECRET;
  return FullBucket::Options({
      {"endpoint", kText, "", "The URL of a store other than AWS"},
      {"region", kText, "", "The bucket's region; a wrong one is corrected"},
      {"addressing", kText, "",
       "Where the bucket goes in a URL: auto, path or virtual"},
      {"profile", kText, "",
       "The profile of the shared config and credentials files"},
      {kKeyId, kText, "", "The id of an access key"},
      {kSecret, kText, "", "Its secret", kHidden},
      {kSessionToken, kText, "", "Its token, if it is temporary", kHidden},
      {"anonymous", kBool, "false", "Send no credentials"},
      {"requester_pays", kBool, "false", "Agree to pay for the requests"},
      {"content_type", kText, "", "For new objects that are given none"},
      {"storage_class", kText, "", "For new objects, such as STANDARD_IA"},
      {"encryption", kText, "",
       "For new objects: AES256, aws:kms or aws:kms:dsse"},
      {"kms_key", kText, "", "The id of the key for aws:kms"},
      {"customer_key", kText, "",
       "An AES-256 key in base64, for the server to encrypt with", kHidden},
      {"checksum", kText, "sha256",
       "What uploads are checked by: sha256, with md5 where needed, or md5"},
      {"equal_parts", kBool, "false",
       "Never let the parts of an upload grow; R2, which demands it, is "
       "recognised"},
      {"real_directories", kBool, "false",
       "The server keeps objects in real directories; SeaweedFS is recognised"},
      {"conditional_writes", kBool, "true",
       "False for a store that ignores or refuses If-Match and If-None-Match"},
  });
}

absl::Status ChooseAddress(const Config& config, const Profile& profile,
                           Settings& settings) {
  const std::string& bucket = settings.bucket = config.authority();
  if (Escape(bucket, ":") != bucket || bucket.size() > 255 ||
      bucket.starts_with('.')) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "that cannot be the name of a bucket");
  }
  MORTISE_ASSIGN_OR_RETURN(
      settings.host, HostChoice::From(FirstOf({Trim(config.Text("region")),
                                               Variable("AWS_REGION"),
                                               Variable("AWS_DEFAULT_REGION"),
                                               profile["region"], "us-east-1"}),
                                      profile));
  std::string endpoint(config.Text("endpoint"));
  if (endpoint.empty()) {
    MORTISE_ASSIGN_OR_RETURN(endpoint, profile.EndpointOf("s3"));
  }
  if (!endpoint.empty()) {
    MORTISE_ASSIGN_OR_RETURN(settings.endpoint,
                             ParseEndpoint("the endpoint", endpoint));
  }
  MORTISE_ASSIGN_OR_RETURN(
      const std::string style,
      ChoiceOption("addressing",
                   FirstOf({config.Text("addressing"),
                            profile["s3.addressing_style"], "auto"}),
                   {"auto", "path", "virtual"}));
  const bool fits_host = !bucket.empty() && bucket == Lower(bucket) &&
                         bucket.find_first_of("_:~") == bucket.npos &&
                         !(settings.endpoint && HasAddress(*settings.endpoint));
  // No certificate of AWS covers a bucket's name with a dot in it.
  const bool suits = !settings.endpoint && bucket.find('.') == bucket.npos;
  settings.virtual_host =
      fits_host && (style == "auto" ? suits : style == "virtual");
  if (settings.endpoint || bucket.empty()) return absl::OkStatus();
  MORTISE_ASSIGN_OR_RETURN(settings.accelerated,
                           profile.Flag("s3.use_accelerate_endpoint"));
  if (!settings.accelerated) return absl::OkStatus();
  settings.virtual_host = true;
  if (fits_host && suits) return absl::OkStatus();
  return Error(MORTISE_INVALID_ARGUMENT,
               "use_accelerate_endpoint needs a bucket whose name can be a "
               "part of a host's, with no dots");
}

// The headers that the options give every new object.
Fields HeadersFromOptions(const Config& config) {
  const std::string_view kms_key = config.Text("kms_key");
  return {{"content-type", Cat(config.Text("content_type"))},
          {Cat(kStorageClass), Cat(config.Text("storage_class"))},
          {Cat(kEncryption), FirstOf({config.Text("encryption"),
                                      kms_key.empty() ? "" : "aws:kms"})},
          {Cat(kKmsKey), Cat(kms_key)}};
}

absl::Status ChooseStorage(const Config& config, Settings& settings) {
  settings.real_directories = config.Bool("real_directories");
  settings.requester_pays = config.Bool("requester_pays");
  MORTISE_ASSIGN_OR_RETURN(
      const std::string checksum,
      ChoiceOption("checksum", config.Text("checksum"), {"sha256", "md5"}));
  settings.md5 = checksum == "md5";

  const std::string encoded(Trim(config.Text("customer_key")));
  if (encoded.empty()) return absl::OkStatus();
  std::string key;
  if (!absl::Base64Unescape(encoded, &key) || key.size() != 32 ||
      !ValueOf(HeadersFromOptions(config), kEncryption).empty()) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "customer_key is 32 bytes in base64, and excludes encryption "
                 "and kms_key");
  }
  if (settings.endpoint && !settings.endpoint->secure()) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "customer_key is sent over https only");
  }
  MORTISE_ASSIGN_OR_RETURN(const std::string hash, Digest("MD5", {key}));
  settings.customer_key = {
      {"server-side-encryption-customer-algorithm", "AES256"},
      {"server-side-encryption-customer-key", Base64(key)},
      {"server-side-encryption-customer-key-md5", Base64(hash)}};
  return absl::OkStatus();
}

class S3 final : public TreeGuard {
 public:
  using TreeGuard::TreeGuard;

  static absl::StatusOr<std::unique_ptr<S3>> Create(const Context&,
                                                    const Config& config) {
    const std::string chosen = ChosenProfile(config);
    auto profile = LoadProfile(FirstOf({chosen, "default"}));
    if (absl::IsNotFound(profile.status()) && chosen.empty())
      profile = Profile();
    if (!profile.ok())
      return WithCode(profile.status(), MORTISE_INVALID_ARGUMENT);
    Settings settings;
    MORTISE_RETURN_IF_ERROR(ChooseAddress(config, *profile, settings));
    MORTISE_RETURN_IF_ERROR(ChooseStorage(config, settings));
    const HostChoice for_sts = settings.host;
    MORTISE_ASSIGN_OR_RETURN(const bool dual_stack_for_s3,
                             profile->Flag("s3.use_dualstack_endpoint"));
    settings.host.dual_stack |= dual_stack_for_s3;

    MORTISE_ASSIGN_OR_RETURN(Traits traits,
                             FullBucket::TraitsFor(config, kSmallestPartMib));
    traits.attributes = AttributeRulesOfS3(HeadersFromOptions(config));
    traits.upload.equal_parts =
        config.Bool("equal_parts") ||
        (settings.endpoint &&
         settings.endpoint->host.ends_with(".r2.cloudflarestorage.com"));
    traits.upload.resend_below = kSmallestPartMib * kMiB;
    traits.removals_at_once = 1000;
    if (!config.Bool("conditional_writes"))
      traits.capabilities &= ~(MORTISE_FS_CREATE_ONLY | MORTISE_FS_IF_VERSION);

    MORTISE_ASSIGN_OR_RETURN(
        auto client,
        Client::Create(config, FirstOf({Variable("AWS_CA_BUNDLE"),
                                        (*profile)["ca_bundle"]})));
    MORTISE_ASSIGN_OR_RETURN(
        auto sources, CredentialSources(config, *client, *profile, for_sts));
    auto bucket = std::make_unique<GuardedBucket>(
        std::move(client), std::move(traits), std::move(settings),
        std::move(sources));
    GuardedBucket& guarded = *bucket;
    MORTISE_ASSIGN_OR_RETURN(auto store,
                             NewFileSystem(config, std::move(bucket)));
    return std::make_unique<S3>(std::move(store), guarded);
  }
};

}  // namespace
}  // namespace mortise::s3

MORTISE_PLUGIN("org.mortise.s3", MORTISE_VERSION,
               "Amazon S3, and stores that speak its protocol",
               mortise::Offer::Of<mortise::s3::S3>("s3",
                                                   mortise::s3::Options()))
