#ifndef MORTISE_SDK_OBJECTS_FILES_LISTING_H_
#define MORTISE_SDK_OBJECTS_FILES_LISTING_H_

#include <functional>
#include <memory>

#include "files/claims.h"

namespace mortise::objects {

// Hadoop's mark of the directory "dir" is the empty object "dir_$folder$".
inline constexpr std::string_view kFolderSuffix = "_$folder$";
bool IsFolderMarker(std::string_view key);

// At least `count` of the keys and prefixes under `prefix`, or all. They are
// those of one level if the store delimits.
absl::StatusOr<Page> FirstKeys(const Context& context, Bucket& bucket,
                               std::string_view prefix, size_t count);

// Lists the keys that begin with `directory` (which is empty or ends in '/')
// and then `start`. If there are none, `when_empty` says whether that is an
// error.
std::unique_ptr<Cursor> NewObjectCursor(
    Bucket& bucket, std::string directory, std::string_view start,
    bool recursive, std::function<absl::Status(const Context&)> when_empty);

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_LISTING_H_
