#include "managed_identity.h"

#include "formats/settings.h"

namespace mortise::azure {
namespace {

using namespace cloud;
using namespace objects;

// A request for a token. The `headers` are kept out of messages. `identity` is
// the parameter that chooses among identities, unless its value is empty.
absl::StatusOr<Request> TokenRequest(std::string_view address,
                                     const char* version, Fields headers,
                                     const Fields::value_type& identity = {
                                         "client_id",
                                         Variable("AZURE_CLIENT_ID")}) {
  MORTISE_ASSIGN_OR_RETURN(const Url url, ParseUrl(address));
  Request request = RequestTo("GET", url);
  request.query.insert(request.query.end(), {{"api-version", version},
                                             {"resource", Cat(kResource)}});
  if (!identity.second.empty()) request.query.push_back(identity);
  request.credentials = std::make_shared<Credentials>(
      Credentials{{headers.begin(), headers.end()}});
  request.headers = std::move(headers);
  request.on_link = true;
  return request;
}

absl::StatusOr<Credentials> AskForToken(const Context& context, Client& client,
                                        absl::StatusOr<Request> request) {
  MORTISE_RETURN_IF_ERROR(request.status());
  return FetchBearerToken(context, client, *std::move(request));
}

// Azure Arc's agent refuses the first request, and names a file that only a
// privileged user can read. The second request quotes that file.
class ArcAgent final : public Service {
 public:
  using Service::Service;

  absl::Status Check(const Request&, const Reply& reply) override {
    if (reply.status == 401) return absl::OkStatus();
    return reply.succeeded() ? Malformed("it has no challenge")
                             : ErrorForReply(reply);
  }

  absl::StatusOr<Credentials> Token(const Context& context,
                                    std::string_view address) {
    constexpr char kVersion[] = "2020-06-01";
    MORTISE_ASSIGN_OR_RETURN(
        Request first, TokenRequest(address, kVersion, {{"metadata", "true"}}));
    const auto reply = Fetch(context, std::move(first));
    if (absl::IsNotFound(reply.status()))
      return WithCode(reply.status(), MORTISE_UNAUTHENTICATED);
    MORTISE_RETURN_IF_ERROR(reply.status());
    const std::string_view challenge = (*reply)["www-authenticate"];
    if (!challenge.ends_with(".key"))
      return Malformed("its challenge names no key file");
    // Only the file's name is taken, so that no other file can be asked for.
    MORTISE_ASSIGN_OR_RETURN(
        const std::string key,
        ReadTokenFile(Cat("/var/opt/azcmagent/tokens/",
                          challenge.substr(challenge.rfind('/') + 1))));
    MORTISE_ASSIGN_OR_RETURN(Request second,
                             TokenRequest(address, kVersion,
                                          {{"metadata", "true"},
                                           {"authorization", "Basic " + key}}));
    const std::string wanted(ValueOf(second.query, "client_id"));
    const int64_t asked_ns = NowNs();
    MORTISE_ASSIGN_OR_RETURN(const Json answer,
                             FetchJson(context, client(), std::move(second)));
    // An old agent ignores the choice, and answers for the machine itself.
    if (!wanted.empty() && Lower(answer["client_id"].text()) != Lower(wanted)) {
      return Error(MORTISE_UNAUTHENTICATED,
                   "Azure Arc's agent does not confirm that its token is for "
                   "the identity that AZURE_CLIENT_ID names");
    }
    return BearerTokenIn(answer, asked_ns);
  }
};

}  // namespace

absl::StatusOr<Credentials> FromIdentityEndpoint(const Context& context,
                                                 Client& client) {
  const std::string address = Variable("IDENTITY_ENDPOINT");
  const std::string secret = Variable("IDENTITY_HEADER");
  if (address.empty()) return NotSet();
  if (secret.empty()) {
    if (Variable("IMDS_ENDPOINT").empty()) return NotSet();
    return ArcAgent(client).Token(context, address);
  }
  std::string thumbprint = Lower(Variable("IDENTITY_SERVER_THUMBPRINT"));
  std::erase_if(thumbprint,
                [](char each) { return each == ':' || each == ' '; });
  if (!thumbprint.empty()) {
    // In Service Fabric the cluster chooses the identity, and no authority has
    // signed the certificate.
    MORTISE_ASSIGN_OR_RETURN(
        Request request,
        TokenRequest(address, "2019-07-01-preview", {{"secret", secret}}, {}));
    request.thumbprint = std::move(thumbprint);
    return FetchBearerToken(context, client, std::move(request));
  }
  return AskForToken(
      context, client,
      TokenRequest(address, "2019-08-01", {{"x-identity-header", secret}}));
}

absl::StatusOr<Credentials> FromMsiEndpoint(const Context& context,
                                            Client& client) {
  const std::string address = Variable("MSI_ENDPOINT");
  if (address.empty()) return NotSet();
  if (const std::string secret = Variable("MSI_SECRET"); !secret.empty()) {
    // Azure ML spells the parameter so, and names the compute's own identity in
    // a variable of its own.
    return AskForToken(
        context, client,
        TokenRequest(
            address, "2017-09-01", {{"secret", secret}},
            {"clientid", FirstOf({Variable("AZURE_CLIENT_ID"),
                                  Variable("DEFAULT_IDENTITY_CLIENT_ID")})}));
  }
  // Cloud Shell has only the identity of the user who is signed in.
  MORTISE_ASSIGN_OR_RETURN(const Url url, ParseUrl(address));
  Request request = RequestTo("POST", url);
  SetForm(request, {{"resource", Cat(kResource)}}, {});
  request.Add("metadata", "true");
  request.on_link = true;
  return FetchBearerToken(context, client, std::move(request));
}

absl::StatusOr<Credentials> FromInstance(const Context& context,
                                         Client& client) {
  std::string host = FirstOf({Variable("AZURE_POD_IDENTITY_AUTHORITY_HOST"),
                              "http://169.254.169.254"});
  if (host.ends_with('/')) host.pop_back();
  auto found =
      AskForToken(context.WithTimeout(std::chrono::seconds(10)), client,
                  TokenRequest(host + "/metadata/identity/oauth2/token",
                               "2018-02-01", {{"metadata", "true"}}));
  return found.ok() ? found : MetadataFailure(found.status());
}

}  // namespace mortise::azure
