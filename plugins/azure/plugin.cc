// az://CONTAINER/NAME, and
// abfs[s]://CONTAINER@ACCOUNT.dfs.core.windows.net/NAME.

#include "container.h"

namespace mortise::azure {
namespace {

using namespace cloud;
using namespace objects;

Offer OfferFor(std::string_view scheme) {
  constexpr int32_t kText = MORTISE_OPTION_TEXT;
  constexpr uint32_t kHidden = MORTISE_OPTION_SECRET;
  return OfferOf<Container>(
      scheme,
      {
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
      });
}

}  // namespace

absl::StatusOr<std::unique_ptr<Container>> Container::Create(
    const Context&, const Config& config) {
  MORTISE_ASSIGN_OR_RETURN(const Account account, FindAccount(config));
  MORTISE_ASSIGN_OR_RETURN(Traits traits, TraitsFor(config, 1));
  traits.removals_at_once = 256;
  traits.directory_metadata = {{Cat(kFolderMetadata), "true"}};
  traits.attributes =
      AttributeRulesOfAzure({{"content-type", Cat(config.Text("content_type"))},
                             {Cat(kTier), Cat(config.Text("access_tier"))}});
  traits.upload.most_parts = 50'000;
  // The service sets no limit, and this one keeps the date in range.
  traits.most_signed_days = 36'500;
  MORTISE_ASSIGN_OR_RETURN(auto client, Client::Create(config));
  auto sources = CredentialSources(config, account, *client);
  return std::make_unique<Container>(std::move(client), std::move(traits),
                                     Settings{account}, std::move(sources));
}

}  // namespace mortise::azure

MORTISE_PLUGIN("org.mortise.azure", MORTISE_VERSION, "Azure Blob Storage",
               mortise::azure::OfferFor("az"), mortise::azure::OfferFor("abfs"),
               mortise::azure::OfferFor("abfss"))
