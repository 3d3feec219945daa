// Reading an object by the id of one of its versions.

#ifndef MORTISE_PLUGINS_CLOUD_OBJECTS_OLD_VERSIONS_H_
#define MORTISE_PLUGINS_CLOUD_OBJECTS_OLD_VERSIONS_H_

#include <memory>

#include "objects/bucket.h"

namespace mortise::cloud {

// Describes that version of a file. Gives NOT_FOUND unless the service says
// that it is that very version, since some servers ignore the id.
absl::StatusOr<ObjectInfo> FindVersion(const Context& context, Bucket& bucket,
                                       std::string_view key,
                                       std::string_view version_id);

// A source whose reads name that version, or the bucket itself if the id is
// empty. The bucket must outlive it.
std::shared_ptr<Source> SourceAt(Bucket& bucket, std::string_view version_id);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_OBJECTS_OLD_VERSIONS_H_
