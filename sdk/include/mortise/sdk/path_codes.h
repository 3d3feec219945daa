// Gives the errors of [path-codes] for a server whose own are vague. Many
// servers say "no such file" of a path under a file too, and only "failure" of
// a directory that is not empty. These functions look at the path after an
// operation has failed, so one that succeeds costs nothing more.
//
// They look through `bare`: the store with the server's own errors. It has real
// directories, and its Stat gives NOT_FOUND for a path that leads nowhere,
// whatever the cause. If it has symlinks, Stat gives their targets when asked.
// Its OpenCursor serves to see whether a directory is empty.

#ifndef MORTISE_SDK_PATH_CODES_H_
#define MORTISE_SDK_PATH_CODES_H_

#include <cstdint>
#include <string_view>

#include "mortise/sdk/filesystem.h"

namespace mortise {

// What the operation that failed was to do with its path.
enum class PathUse {
  kFind,        // Use whatever it leads to, as Stat and SetAttributes do.
  kFindItself,  // The same with MORTISE_STAT_NO_FOLLOW.
  kRead,
  kList,
  kWrite,       // Make or replace a file.
  kCreateOnly,  // Make a file or a symlink where there is nothing.
  kRemoveFile,
  kMakeDirectory,
  kRemoveDirectory,
};

// Gives the error that the contract asks for, if the path explains `error`, and
// otherwise `error`. Give UNKNOWN for a failure that the server does not
// explain. OK, an error that has a reason, and one that is not about a path,
// such as UNAVAILABLE, are returned at once. PERMISSION_DENIED never becomes
// NOT_FOUND. If the server is lost meanwhile, that is the result: nothing is
// guessed.
absl::Status ExplainPathError(const Context& context, FileSystem& bare,
                              PathUse use, std::string_view path,
                              absl::Status error);

// The same for a Rename with these arguments.
absl::Status ExplainRenameError(const Context& context, FileSystem& bare,
                                std::string_view from, std::string_view to,
                                uint64_t flags, absl::Status error);

}  // namespace mortise

#endif  // MORTISE_SDK_PATH_CODES_H_
