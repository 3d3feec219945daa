#ifndef MORTISE_SDK_OBJECTS_FILES_MEDIA_TYPES_H_
#define MORTISE_SDK_OBJECTS_FILES_MEDIA_TYPES_H_

#include <string_view>

namespace mortise::objects {

// The type that /etc/mime.types gives for the extension of a path, or "". The
// table is read at the first call that has an extension to look up.
// Thread-safe.
std::string_view MediaTypeOf(std::string_view path);

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_MEDIA_TYPES_H_
