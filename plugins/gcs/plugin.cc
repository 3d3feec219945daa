// gs://BUCKET/NAME: its options, and what they come to with the environment.

#include "bucket.h"
#include "credentials.h"
#include "formats/settings.h"

namespace mortise::gcs {
namespace {

using namespace cloud;
using namespace objects;

std::vector<Option> OwnOptions() {
  constexpr int32_t kText = MORTISE_OPTION_TEXT;
  return {
      {"endpoint", kText, "",
       "A URL in place of https://storage.googleapis.com"},
      {"token", kText, "", "An OAuth 2.0 access token", MORTISE_OPTION_SECRET},
      {"credentials_file", kText, "",
       "A file such as GOOGLE_APPLICATION_CREDENTIALS names"},
      {"anonymous", MORTISE_OPTION_BOOL, "false", "Send no credentials"},
      {"project", kText, "", "The project whose buckets gs:// lists"},
      {"billing_project", kText, "",
       "The project that pays, where the requester does"},
      {"content_type", kText, "", "For new objects that are given none"},
      {"storage_class", kText, "", "For new objects, such as NEARLINE"},
      {"kms_key", kText, "",
       "The name of the key that new objects are encrypted with"},
      {"compose_above_mib", MORTISE_OPTION_INTEGER, "128",
       "A file that is known to be larger goes up in parts side by side; 0 for "
       "never"},
      {"temporary_prefix", kText, ".mortise-uploads/",
       "Where in the bucket those parts, and appended bytes, wait to be "
       "composed"},
  };
}

absl::StatusOr<Settings> ReadSettings(const Config& config,
                                      const std::string& emulator) {
  Settings settings;
  settings.bucket = config.authority();
  if (Escape(settings.bucket) != settings.bucket ||
      settings.bucket.starts_with('.')) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "that cannot be the name of a bucket");
  }
  if (emulator.empty() && config.Text("endpoint").empty() &&
      Lower(Variable("GOOGLE_API_USE_MTLS_ENDPOINT")) == "always") {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "GOOGLE_API_USE_MTLS_ENDPOINT asks for mutual TLS, which is "
                 "not supported");
  }
  const bool bare = emulator.find("://") == emulator.npos;
  MORTISE_ASSIGN_OR_RETURN(
      settings.endpoint,
      emulator.empty()
          ? ParseEndpoint("endpoint", FirstOf({config.Text("endpoint"),
                                               "storage." + UniverseDomain()}))
          : ParseEndpoint("STORAGE_EMULATOR_HOST",
                          Cat(bare ? "http://" : "", emulator)));
  settings.project =
      FirstOf({config.Text("project"), Variable("GOOGLE_CLOUD_PROJECT"),
               Variable("GCLOUD_PROJECT")});
  settings.billing_project = config.Text("billing_project");
  settings.quota_project = Variable("GOOGLE_CLOUD_QUOTA_PROJECT");
  settings.temporary_prefix = config.Text("temporary_prefix");
  if (!FitsJson(Cat(config.Text("content_type"), config.Text("storage_class"),
                    settings.temporary_prefix))) {
    return Error(MORTISE_INVALID_ARGUMENT, "an option is not UTF-8");
  }
  if (!settings.temporary_prefix.ends_with('/') ||
      settings.temporary_prefix.starts_with('/')) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "temporary_prefix is written as in scratch/parts/");
  }
  MORTISE_ASSIGN_OR_RETURN(const int64_t above,
                           config.IntegerIn("compose_above_mib", 0, 1 << 24));
  settings.compose_above = above * kMiB;
  return settings;
}

}  // namespace

absl::StatusOr<std::unique_ptr<GcsBucket>> GcsBucket::Create(
    const Context&, const Config& config) {
  const std::string emulator =
      config.Text("endpoint").empty() ? Variable("STORAGE_EMULATOR_HOST") : "";
  MORTISE_ASSIGN_OR_RETURN(Settings settings, ReadSettings(config, emulator));
  MORTISE_ASSIGN_OR_RETURN(Traits traits, TraitsFor(config, 1));
  traits.removals_at_once = 100;
  traits.attributes = AttributeRulesOfGcs(
      {{"content-type", Cat(config.Text("content_type"))},
       {Cat(kStorageClass), Cat(config.Text("storage_class"))},
       {Cat(kKmsKey), Cat(config.Text("kms_key"))}});
  // The service sets no number, so parts need hardly grow.
  traits.upload.most_parts = 1'000'000;
  MORTISE_ASSIGN_OR_RETURN(auto client, Client::Create(config));
  auto sources = CredentialSources(config, *client, !emulator.empty());
  return std::make_unique<GcsBucket>(std::move(client), std::move(traits),
                                     std::move(settings), std::move(sources));
}

}  // namespace mortise::gcs

MORTISE_PLUGIN("org.mortise.gcs", MORTISE_VERSION, "Google Cloud Storage",
               mortise::objects::OfferOf<mortise::gcs::GcsBucket>(
                   "gs", mortise::gcs::OwnOptions()))
