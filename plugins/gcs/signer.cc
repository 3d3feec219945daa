#include "signer.h"

#include "absl/strings/escaping.h"

namespace mortise::gcs {

using namespace cloud;
using namespace objects;

Request IamRequest(const Url& url, Credentials caller) {
  Request request = RequestTo("POST", url);
  request.Add("authorization", Cat("Bearer ", ValueOf(caller, "token")));
  request.Add("content-type", "application/json");
  request.credentials = std::make_shared<Credentials>(std::move(caller));
  return request;
}

Signer SignerThroughIam(const Context& context, Client& client,
                        std::string email, Request request,
                        std::vector<std::string> delegates) {
  auto sign = [&context, &client, request = std::move(request),
               delegates = std::move(delegates)](
                  std::string_view text) -> absl::StatusOr<std::string> {
    Request asking = request;
    asking.body.head = Cat(
        "{", JsonMembers({{"payload", Base64(text)}}),
        delegates.empty() ? "" : R"(,"delegates":)" + JsonList(delegates), "}");
    const auto answer = FetchJson(context, client, std::move(asking));
    if (absl::IsUnauthenticated(answer.status())) {
      return Error(MORTISE_FAILED_PRECONDITION,
                   "the credentials have no key, and IAM refuses to sign for "
                   "them, which takes iam.serviceAccounts.signBlob: ",
                   answer.status().message());
    }
    MORTISE_RETURN_IF_ERROR(answer.status());
    std::string signature;
    if (!absl::Base64Unescape((*answer)["signedBlob"].text(), &signature) ||
        signature.empty())
      return Malformed("it has no signedBlob");
    return signature;
  };
  return {std::move(email), std::move(sign)};
}

absl::Status CannotSign() {
  return Error(MORTISE_FAILED_PRECONDITION,
               "only a service account can sign a URL; name its key, or a file "
               "that impersonates it, with the option credentials_file");
}

}  // namespace mortise::gcs
