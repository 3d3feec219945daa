#ifndef MORTISE_SDK_OBJECTS_FILES_READER_H_
#define MORTISE_SDK_OBJECTS_FILES_READER_H_

#include <memory>

#include "files/read_ahead.h"

namespace mortise::objects {

// The range that opening should fetch. Its size is not 0.
struct FirstRange {
  uint64_t offset;
  uint64_t size;
};
FirstRange FirstRangeFor(const ReadHints& hints);

// Whether the hints give the version and the size, and ask for no range.
bool OpensWithoutRequest(const ReadHints& hints);

// What the request that opens an object brings. IS_A_DIRECTORY if the object
// stands for one.
struct OpenedObject {
  ObjectInfo object;
  Opening opening;
};
absl::StatusOr<OpenedObject> FetchFirstRange(const Context& context,
                                             Source& source,
                                             std::string_view key,
                                             FirstRange first);

// Opens with FetchFirstRange, or with no request if the hints allow.
absl::StatusOr<std::unique_ptr<Reader>> OpenObject(
    const Context& context, std::shared_ptr<Source> source,
    std::string_view key, const ReadHints& hints);

// For an object that has been opened in another way. `version_id` is empty
// unless an old version is meant.
std::unique_ptr<Reader> NewObjectReader(std::shared_ptr<Source> source,
                                        std::string_view key, ObjectInfo info,
                                        int64_t access, Opening opening,
                                        std::string_view version_id = "");

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_READER_H_
