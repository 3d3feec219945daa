#ifndef MORTISE_PLUGINS_CLOUD_OBJECTS_WRITER_H_
#define MORTISE_PLUGINS_CLOUD_OBJECTS_WRITER_H_

#include <memory>

#include "objects/bucket.h"

namespace mortise::cloud {

// Makes no request yet. Up to one part is sent as one request when it is
// published, and more goes up part by part as it is written.
absl::StatusOr<std::unique_ptr<Writer>> NewObjectWriter(
    Bucket& bucket, std::string_view key, const WriteOptions& options);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_OBJECTS_WRITER_H_
