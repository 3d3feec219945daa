#ifndef MORTISE_PLUGINS_CLOUD_OBJECTS_LISTING_H_
#define MORTISE_PLUGINS_CLOUD_OBJECTS_LISTING_H_

#include <functional>
#include <memory>

#include "objects/bucket.h"

namespace mortise::cloud {

// Hadoop's mark of the directory "dir" is the empty object "dir_$folder$".
inline constexpr std::string_view kFolderSuffix = "_$folder$";
bool IsFolderMarker(std::string_view key);

// At least `count` of the keys and prefixes directly under `prefix`, or all.
absl::StatusOr<Page> FirstKeys(const Context& context, Bucket& bucket,
                               std::string_view prefix, size_t count);

// Lists the keys that begin with `directory` (which is empty or ends in '/')
// and then `start`. If there are none, `when_empty` says whether that is an
// error.
std::unique_ptr<Cursor> NewObjectCursor(
    Bucket& bucket, std::string directory, std::string_view start,
    bool recursive, std::function<absl::Status(const Context&)> when_empty);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_OBJECTS_LISTING_H_
