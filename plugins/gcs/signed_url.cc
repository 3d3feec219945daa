// Signed URLs, which belong to the service's XML API.

#include "bucket.h"
#include "client/signature_v4.h"
#include "credentials.h"

namespace mortise::gcs {

using namespace cloud;
using namespace objects;

absl::StatusOr<std::string> GcsBucket::SignUrl(const Context& context,
                                               std::string_view key,
                                               const SignOptions& options) {
  MORTISE_ASSIGN_OR_RETURN(const auto credentials,
                           credentials_.Get(context, true));
  MORTISE_ASSIGN_OR_RETURN(const Signer signer,
                           SignerFor(context, client(), *credentials));
  Request request{Cat(options.method), settings_.endpoint.origin,
                  Cat(settings_.endpoint.path, "/", settings_.bucket, "/",
                      Escape(key, "/"))};
  if (!settings_.billing_project.empty())
    request.query.emplace_back("userProject", settings_.billing_project);
  const std::string text =
      SignatureV4("GOOG4-RSA-SHA256", NowNs(), "auto/storage/goog4_request")
          .PrepareUrl(request, "X-Goog-", signer.email, options.lifetime_s);
  MORTISE_ASSIGN_OR_RETURN(const std::string signature, signer.sign(text));
  request.query.emplace_back("X-Goog-Signature", Hex(signature));
  return request.origin + request.Target();
}

}  // namespace mortise::gcs
