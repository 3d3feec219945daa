// Many requests in one, as multipart/mixed.

#ifndef MORTISE_PLUGINS_CLOUD_CLIENT_BATCH_H_
#define MORTISE_PLUGINS_CLOUD_CLIENT_BATCH_H_

#include <span>

#include "mortise/objects/http_message.h"

namespace mortise::cloud {

// Makes `batch` a POST of the parts, which have no bodies.
void SetBatch(objects::Request& batch, std::span<const objects::Request> parts);

// Sets a result for each part, from the reply to the batch.
absl::Status JudgeBatch(const objects::Reply& reply,
                        absl::Status (*error_for)(const objects::Reply&),
                        std::span<absl::Status> results);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_CLIENT_BATCH_H_
