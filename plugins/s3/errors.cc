#include "errors.h"

#include "formats/xml.h"

namespace mortise::s3 {
namespace {

constexpr objects::KnownError kErrors[] = {
    {"InternalError", MORTISE_UNAVAILABLE},
    {"ServiceUnavailable", MORTISE_UNAVAILABLE},
    {"SlowDown", MORTISE_UNAVAILABLE},
    {"Throttling", MORTISE_UNAVAILABLE},
    {"RequestTimeout", MORTISE_UNAVAILABLE},
    {"OperationAborted", MORTISE_UNAVAILABLE},
    {"ConditionalRequestConflict", MORTISE_UNAVAILABLE},
    {"IDPCommunicationError", MORTISE_UNAVAILABLE},
    // The body was damaged on its way.
    {"BadDigest", MORTISE_UNAVAILABLE},
    {"IncompleteBody", MORTISE_UNAVAILABLE},
    {"XAmzContentSHA256Mismatch", MORTISE_UNAVAILABLE},

    {"ExpiredToken", MORTISE_UNAUTHENTICATED},
    {"InvalidAccessKeyId", MORTISE_UNAUTHENTICATED},
    {"InvalidToken", MORTISE_UNAUTHENTICATED},
    {"InvalidTokenId", MORTISE_UNAUTHENTICATED},
    {"SignatureDoesNotMatch", MORTISE_UNAUTHENTICATED},
    {"TokenRefreshRequired", MORTISE_UNAUTHENTICATED},
    {"AccessDenied", MORTISE_PERMISSION_DENIED},

    {"BucketAlreadyExists", MORTISE_ALREADY_EXISTS},
    {"BucketAlreadyOwnedByYou", MORTISE_ALREADY_EXISTS},
    {"BucketNotEmpty", MORTISE_FAILED_PRECONDITION, MORTISE_REASON_NOT_EMPTY},
    {"NoSuchKey", MORTISE_NOT_FOUND},
    {"NoSuchUpload", MORTISE_ABORTED},
    {"InvalidObjectState", MORTISE_FAILED_PRECONDITION},
    {"QuotaExceeded", MORTISE_RESOURCE_EXHAUSTED, MORTISE_REASON_NO_SPACE},
    {"PreconditionFailed", MORTISE_FAILED_PRECONDITION,
     MORTISE_REASON_VERSION_CHANGED},
    // Of stores that keep their objects in real directories.
    {"ExistingObjectIsDirectory", MORTISE_FAILED_PRECONDITION,
     MORTISE_REASON_IS_A_DIRECTORY},
    {"ExistingObjectIsFile", MORTISE_FAILED_PRECONDITION,
     MORTISE_REASON_NOT_A_DIRECTORY},
};

}  // namespace

absl::Status ErrorFor(const objects::Reply& reply, std::string_view name,
                      std::string_view explanation) {
  const absl::Status status =
      objects::ErrorForReply(reply, name, explanation, kErrors);
  if (name != "KeyTooLongError") return status;
  return WithDetail(status, "errno", Cat(ENAMETOOLONG));
}

absl::Status ErrorFor(const objects::Reply& reply) {
  pugi::xml_document document;
  const auto root = cloud::ParseXml(reply.body, "Error", document);
  const pugi::xml_node error =
      root.ok() ? *root : document.child("ErrorResponse").child("Error");
  return ErrorFor(reply, error.child_value("Code"),
                  error.child_value("Message"));
}

}  // namespace mortise::s3
