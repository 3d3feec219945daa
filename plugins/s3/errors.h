#ifndef MORTISE_PLUGINS_S3_ERRORS_H_
#define MORTISE_PLUGINS_S3_ERRORS_H_

#include "client/replies.h"

namespace mortise::s3 {

// The error that a refusal's XML names, as S3 and STS give it.
absl::Status ErrorFor(const objects::Reply& reply);

// The same for an error inside a reply that has succeeded.
absl::Status ErrorFor(const objects::Reply& reply, std::string_view name,
                      std::string_view explanation);

}  // namespace mortise::s3

#endif  // MORTISE_PLUGINS_S3_ERRORS_H_
