#ifndef MORTISE_SDK_OBJECTS_FILES_WRITER_H_
#define MORTISE_SDK_OBJECTS_FILES_WRITER_H_

#include <memory>

#include "files/claims.h"

namespace mortise::objects {

// Makes no request yet. Up to one part is sent as one request when it is
// published, and more goes up part by part as it is written.
absl::StatusOr<std::unique_ptr<Writer>> NewObjectWriter(
    Bucket& bucket, std::string_view key, const WriteOptions& options);

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_WRITER_H_
