// Moving the bytes of one open file to another.

#ifndef MORTISE_PLUGINS_POSIX_CONTENT_H_
#define MORTISE_PLUGINS_POSIX_CONTENT_H_

#include <limits>

#include "absl/functional/function_ref.h"
#include "posix.h"

namespace mortise::posix {

inline constexpr off_t kEndOfFile = std::numeric_limits<off_t>::max();

// Passes on the content of a file from `offset` to `end`, or to its own end.
absl::Status Pump(const Context& context, int from, off_t offset,
                  absl::FunctionRef<absl::Status(std::string_view)> write,
                  off_t end = kEndOfFile);

// Copies a regular file, which `status` describes, into the empty regular file
// `to`. The holes of a sparse file stay holes.
absl::Status CopyContent(const Context& context, int from,
                         const FileStatus& status, int to);

}  // namespace mortise::posix

#endif  // MORTISE_PLUGINS_POSIX_CONTENT_H_
