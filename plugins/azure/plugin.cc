// az://CONTAINER/NAME, and
// abfs[s]://CONTAINER@ACCOUNT.dfs.core.windows.net/NAME.

#include "container.h"
#include "objects/object_store.h"

namespace mortise::azure {
namespace {

using namespace cloud;

class Azure final : public ObjectStore {
 public:
  using ObjectStore::ObjectStore;

  static absl::StatusOr<std::unique_ptr<Azure>> Create(const Context&,
                                                       const Config& config) {
    MORTISE_ASSIGN_OR_RETURN(const Account account, FindAccount(config));
    Bucket::Traits traits{
        .removals_at_once = 256,
        .directory_metadata = {{Cat(kFolderMetadata), "true"}},
        .attributes = AttributeRulesOfAzure(
            {{"content-type", Cat(config.Text("content_type"))},
             {Cat(kTier), Cat(config.Text("access_tier"))}})};
    MORTISE_ASSIGN_OR_RETURN(traits.upload.part_size,
                             PartSizeOption(config, 1));
    traits.upload.most_parts = 50'000;
    traits.version_parameter = "versionid";
    // The service sets no limit, and this one keeps the date in range.
    traits.most_signed_days = 36'500;
    MORTISE_ASSIGN_OR_RETURN(auto client, Client::Create(config));
    auto container = std::make_unique<Container>(
        *client, traits, Settings{account},
        CredentialSources(config, account, *client));
    return std::make_unique<Azure>(std::move(client), std::move(container));
  }
};

Offer OfferFor(std::string_view scheme) {
  constexpr int32_t kText = MORTISE_OPTION_TEXT;
  constexpr uint32_t kHidden = MORTISE_OPTION_SECRET;
  return Offer::Of<Azure>(
      scheme,
      ObjectStore::Options({
          {"account", kText, "",
           "The storage account, unless the URI names one"},
          {"endpoint", kText, "",
           "A URL in place of https://ACCOUNT.blob.core.windows.net"},
          {"connection_string", kText, "",
           "The account, its address and its key or SAS", kHidden},
          {kAccountKey, kText, "", "The account's shared key", kHidden},
          {kSas, kText, "", "A shared access signature", kHidden},
          {kToken, kText, "", "An OAuth 2.0 access token", kHidden},
          {"anonymous", MORTISE_OPTION_BOOL, "false", "Send no credentials"},
          {"content_type", kText, "", "For new blobs that are given none"},
          {"access_tier", kText, "", "For new blobs, such as Cool"},
      }));
}

}  // namespace
}  // namespace mortise::azure

MORTISE_PLUGIN("org.mortise.azure", MORTISE_VERSION, "Azure Blob Storage",
               mortise::azure::OfferFor("az"), mortise::azure::OfferFor("abfs"),
               mortise::azure::OfferFor("abfss"))
