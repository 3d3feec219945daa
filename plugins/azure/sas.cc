#include "sas.h"

#include "absl/strings/escaping.h"
#include "container.h"
#include "formats/digest.h"
#include "formats/xml.h"

namespace mortise::azure {
namespace {

using namespace cloud;
using namespace objects;

// The service's limit on the life of a key that it lends.
constexpr int64_t kMostDelegatedDays = 7;
// How far the service's clock may be behind ours.
constexpr int64_t kClockSlackSeconds = 300;

// The parameters that describe a lent key, and their names in the reply.
constexpr std::pair<const char*, const char*> kDelegationFields[] = {
    {"skoid", "SignedOid"},   {"sktid", "SignedTid"},
    {"skt", "SignedStart"},   {"ske", "SignedExpiry"},
    {"sks", "SignedService"}, {"skv", "SignedVersion"}};

std::string TimeAfter(int64_t seconds) {
  return FormatTime("%Y-%m-%dT%H:%M:%SZ", NowNs() + seconds * 1'000'000'000);
}

// The permissions of a signature have no letter for HEAD alone.
std::string_view PermissionsFor(std::string_view method) {
  return method == "PUT" ? "cw" : method == "DELETE" ? "d" : "r";
}

// Asks the service for a key that lasts at least so long.
absl::StatusOr<SigningKey> BorrowKey(const Context& context,
                                     Container& container, int64_t lifetime_s) {
  constexpr int64_t kLongest = kMostDelegatedDays * kSecondsPerDay;
  if (lifetime_s > kLongest) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "without the account's key, a signed URL lasts at most ",
                 kMostDelegatedDays, " days");
  }
  pugi::xml_document document;
  pugi::xml_node span = document.append_child("KeyInfo");
  span.append_child("Start").text() = TimeAfter(-kClockSlackSeconds).c_str();
  span.append_child("Expiry").text() =
      TimeAfter(std::min(lifetime_s + kClockSlackSeconds, kLongest)).c_str();
  Request request{
      "POST", "", "/", {{"restype", "service"}, {"comp", "userdelegationkey"}}};
  request.Add("content-type", "application/xml");
  request.body.head = XmlText(document);
  const auto reply = container.Fetch(context, std::move(request));
  if (absl::IsPermissionDenied(reply.status())) {
    return Error(MORTISE_FAILED_PRECONDITION,
                 "the service refuses these credentials a key to sign with, "
                 "which takes the role Storage Blob Delegator: ",
                 reply.status().message());
  }
  MORTISE_RETURN_IF_ERROR(reply.status());
  MORTISE_ASSIGN_OR_RETURN(
      const pugi::xml_node root,
      ParseXml(reply->body, "UserDelegationKey", document));
  SigningKey key;
  if (!absl::Base64Unescape(root.child_value("Value"), &key.bytes) ||
      key.bytes.empty())
    return Malformed("it has no key");
  for (const auto& [name, element] : kDelegationFields)
    key.delegation.emplace_back(name, root.child_value(element));
  return key;
}

}  // namespace

std::string AccountKeyIn(const Credentials& credentials) {
  std::string key;
  return absl::Base64Unescape(Cat(ValueOf(credentials, kAccountKey)), &key)
             ? key
             : "";
}

Fields SasFor(const Grant& grant, const SigningKey& key) {
  const std::string expiry = TimeAfter(grant.lifetime_s);
  const std::string protocol = grant.https_only ? "https" : "";
  // Each field has a line, which is empty if it is not used: here the start.
  std::string text = Cat(grant.permissions, "\n\n", expiry, "\n/blob/",
                         grant.account, grant.path, "\n");
  for (const auto& [name, value] : key.delegation) text += value + "\n";
  // Not used are a stored policy or, for a lent key, three more identities.
  text += key.delegation.empty() ? "\n" : "\n\n\n";
  // Nor are a range of addresses, a snapshot, a scope of encryption, and five
  // headers for the reply.
  text += Cat("\n", protocol, "\n", kApiVersion, "\nb\n\n\n\n\n\n\n");

  Fields fields = {{"sp", Cat(grant.permissions)},
                   {"se", expiry},
                   {"sv", Cat(kApiVersion)},
                   {"sr", "b"}};
  if (grant.https_only) fields.emplace_back("spr", protocol);
  fields.insert(fields.end(), key.delegation.begin(), key.delegation.end());
  fields.emplace_back("sig", Base64(HmacSha256(key.bytes, text)));
  return fields;
}

absl::StatusOr<std::string> Container::SignUrl(const Context& context,
                                               std::string_view key,
                                               const SignOptions& options) {
  const Account& account = settings_.account;
  MORTISE_ASSIGN_OR_RETURN(const auto credentials,
                           FindCredentials(context, true));
  SigningKey signing{AccountKeyIn(*credentials)};
  if (signing.bytes.empty()) {
    // The instance's own SAS is never handed out, since it may grant far more.
    if (ValueOf(*credentials, kToken).empty()) {
      return Error(
          MORTISE_FAILED_PRECONDITION,
          "signing a URL takes the account's key or a token, and the instance "
          "has ",
          credentials->values.empty() ? "no credentials" : "only a SAS");
    }
    MORTISE_ASSIGN_OR_RETURN(signing,
                             BorrowKey(context, *this, options.lifetime_s));
  }
  const std::string path = Cat("/", account.container, "/", key);
  const Grant grant{account.name, path, PermissionsFor(options.method),
                    options.lifetime_s, account.endpoint.secure()};
  return Cat(account.endpoint.origin, account.endpoint.path,
             For(options.method, key, SasFor(grant, signing)).Target());
}

}  // namespace mortise::azure
