// How a request to Azure is authorised, and what a refusal means.

#include <algorithm>
#include <map>

#include "container.h"
#include "formats/digest.h"
#include "formats/xml.h"
#include "sas.h"

namespace mortise::azure {
namespace {

using namespace cloud;
using namespace objects;

constexpr KnownError kErrors[] = {
    {"Md5Mismatch", MORTISE_UNAVAILABLE},
    {"AuthenticationFailed", MORTISE_UNAUTHENTICATED},
    {"PublicAccessNotPermitted", MORTISE_UNAUTHENTICATED},
    {"BlobAlreadyExists", MORTISE_ALREADY_EXISTS},
    {"ContainerAlreadyExists", MORTISE_ALREADY_EXISTS},
    {"BlobArchived", MORTISE_FAILED_PRECONDITION},
    {"InvalidBlobType", MORTISE_FAILED_PRECONDITION},
    {"LeaseIdMissing", MORTISE_FAILED_PRECONDITION},
    {"SnapshotsPresent", MORTISE_FAILED_PRECONDITION},
    {"DirectoryIsNotEmpty", MORTISE_FAILED_PRECONDITION,
     MORTISE_REASON_NOT_EMPTY},
    {"InvalidBlockList", MORTISE_ABORTED},
    {"FeatureNotYetSupportedForHierarchicalNamespaceAccounts",
     MORTISE_UNIMPLEMENTED},
};

// How long the service may go on reading the source of a copy.
constexpr int64_t kSourceLifetimeSeconds = 3600;

// In the order in which a shared key signs them.
constexpr std::string_view kSignedHeaders[] = {"content-encoding",
                                               "content-language",
                                               "content-length",
                                               "content-md5",
                                               "content-type",
                                               "date",
                                               "if-modified-since",
                                               "if-match",
                                               "if-none-match",
                                               "if-unmodified-since",
                                               "range"};

std::string StringToSign(const Request& request, std::string_view account) {
  std::string text = request.method + "\n";
  const uint64_t size = request.body.size();
  for (const std::string_view name : kSignedHeaders) {
    text += name == "content-length" && size > 0
                ? Cat(size)
                : Cat(ValueOf(request.headers, name));
    text += "\n";
  }
  std::map<std::string, std::string> lines;
  for (const auto& [name, value] : request.headers) {
    if (!name.starts_with("x-ms-")) continue;
    // The service sorts '_' before the digits.
    std::string order = Lower(name);
    std::replace(order.begin(), order.end(), '_', '!');
    lines[order] = Cat(Lower(name), ":", Trim(value), "\n");
  }
  for (const auto& line : lines) text += line.second;
  text += Cat("/", account, request.path.empty() ? "/" : request.path);
  Fields query = request.query;
  std::sort(query.begin(), query.end());
  for (const auto& [name, value] : query) text += Cat("\n", name, ":", value);
  return text;
}

void AddToSourceUrl(Request& request, const Fields& sas) {
  for (auto& [name, value] : request.headers) {
    if (name == kCopySource) value += "?" + EncodeFields(sas);
  }
}

// Whether the service fetches the source as a client of its own, which then
// needs credentials apart from those of the request.
bool FetchesSource(const Request& request) {
  return !ValueOf(request.headers, kCopySource).empty() &&
         (ValueOf(request.query, "comp") == "block" ||
          !ValueOf(request.headers, "x-ms-requires-sync").empty());
}

}  // namespace

std::string Container::ServiceName() const {
  const Account& account = settings_.account;
  return Cat("az ", account.name, " ", account.endpoint.origin,
             account.endpoint.path);
}

absl::StatusOr<CredentialCache::Shared> Container::FindCredentials(
    const Context& context, bool for_writing) {
  if (settings_.account.name.empty()) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "no storage account is named; set the option account, "
                 "AZURE_STORAGE_ACCOUNT or "
                 "AZURE_STORAGE_CONNECTION_STRING");
  }
  return credentials_.Get(context, for_writing);
}

absl::Status Container::Sign(const Context& context, Request& request) {
  const Account& account = settings_.account;
  request.origin = account.endpoint.origin;
  request.path.insert(0, account.endpoint.path);
  request.Add("x-ms-date", HttpTime(NowNs()));
  MORTISE_ASSIGN_OR_RETURN(request.credentials,
                           FindCredentials(context, !request.reads()));
  const Credentials& given = *request.credentials;
  if (const std::string key = AccountKeyIn(given); !key.empty()) {
    if (FetchesSource(request)) {
      const std::string path = Unescape(
          ValueOf(request.headers, kCopySource)
              .substr(request.origin.size() + account.endpoint.path.size()));
      AddToSourceUrl(
          request,
          SasFor({account.name, path, "r", kSourceLifetimeSeconds}, {key}));
    }
    request.Add(
        "authorization",
        Cat("SharedKey ", account.name, ":",
            Base64(HmacSha256(key, StringToSign(request, account.name)))));
  } else if (std::string_view sas = ValueOf(given, kSas); !sas.empty()) {
    const Fields fields = DecodeFields(sas.substr(sas.find('?') + 1));
    request.query.insert(request.query.end(), fields.begin(), fields.end());
    AddToSourceUrl(request, fields);
  } else if (!given.values.empty()) {
    const std::string bearer = Cat("Bearer ", ValueOf(given, kToken));
    request.Add("authorization", bearer);
    if (FetchesSource(request))
      request.Add("x-ms-copy-source-authorization", bearer);
  }
  return absl::OkStatus();
}

absl::Status Container::Authorize(const Context& context, Request& request) {
  request.Add("x-ms-version", kApiVersion);
  return Sign(context, request);
}

absl::Status Container::ErrorFor(const Reply& reply) {
  pugi::xml_document document;
  const pugi::xml_node error =
      ParseXml(reply.body, "Error", document).value_or(pugi::xml_node());
  const std::string_view name = reply["x-ms-error-code"];
  return ErrorForReply(reply, name.empty() ? error.child_value("Code") : name,
                       error.child_value("Message"), kErrors);
}

absl::Status Container::Check(const Request& request, const Reply& reply) {
  if (reply.succeeded()) return absl::OkStatus();
  const absl::Status error = ErrorFor(reply);
  // This one is about the service's own attempt to read a copy's source.
  if (NameOf(error) == "CannotVerifyCopySource") return error;
  const bool lapsed = absl::IsUnauthenticated(error);
  // A private container may deny to a stranger that it exists.
  const bool hidden = request.credentials->values.empty() &&
                      NameOf(error) == "ResourceNotFound";
  if (!lapsed && !hidden && !absl::IsPermissionDenied(error)) return error;
  return credentials_.Refused(error, request.credentials, lapsed);
}

}  // namespace mortise::azure
