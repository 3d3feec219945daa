// Operations on whole files and trees, derived from the slots. mortise/host.h
// gives their meanings.

#ifndef MORTISE_HOST_FILES_TREE_H_
#define MORTISE_HOST_FILES_TREE_H_

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "files/router.h"
#include "mortise/host.h"

namespace mortise::host {

// A store that invents directories without end must not take the host along.
inline constexpr size_t kDeepest = 1024;
absl::Status CheckDepth(size_t depth, std::string_view uri);

using Visitor = absl::FunctionRef<absl::Status(const Entry&)>;

// The directories of a tree, relative to its top: "", "a/", "a/b/".
using Directories = std::set<std::string>;

// The one of them that holds a name such as "a/b/file".
inline std::string_view DirectoryOf(std::string_view name) {
  return name.substr(0, name.rfind('/') + 1);
}

// Visits what one cursor gives, as it comes.
absl::Status ForEachEntry(const Context& context, Router& files,
                          std::string_view uri, uint64_t flags,
                          absl::FunctionRef<absl::Status(Entry&)> visit);

// `flags` may have MORTISE_LIST_NAMES_ONLY, and for Children
// MORTISE_LIST_PREFIX.
absl::StatusOr<std::vector<Entry>> Children(const Context& context,
                                            Router& files, std::string_view uri,
                                            uint64_t flags);
absl::Status Walk(const Context& context, Router& files, std::string_view uri,
                  uint64_t flags, Visitor visit);

// A Walk in which each directory has those of the attributes `wanted` that it
// has in its store. In an object store it asks only about the directories that
// the listing shows to have a marker. If a marker is listed after something
// below it, that directory is visited a second time.
absl::Status WalkWithAttributes(const Context& context, Router& files,
                                std::string_view uri, uint64_t wanted,
                                Visitor visit);

// The directory that a URI's last name is in; empty if the URI shows none.
std::string_view Parent(std::string_view uri);

// What the URIs of all that is below a directory start with.
std::string Below(std::string_view directory);

// Whether a URI is a directory's own or lies below it, going by their paths.
// The directory's ends in '/'.
bool IsWithin(std::string_view uri, std::string_view directory);

bool IsRootOrDots(std::string_view uri);

// Describes the last name of a URI, and not what a symlink there leads to.
// `wanted` has the MORTISE_FILE_ bits of the attributes to ask for.
absl::StatusOr<FileInfo> StatItself(const Context& context, Router& files,
                                    std::string_view uri, uint64_t wanted = 0);

// Whether a failure of stat or of a listing means that nothing can be seen at
// the name, and not that the store has failed to answer. S3 denies a missing
// key to whoever may not list.
bool ShowsNothing(const absl::Status& failure);

absl::Status MakeDirectories(const Context& context, Router& files,
                             std::string_view uri);

absl::StatusOr<std::string> ReadFile(const Context& context, Router& files,
                                     std::string_view uri);

// Calls `write`, which writes a whole file in that mode, and calls it a few
// times more if the store aborts it. S3 does so when writes to one name
// overlap, and a writer cannot start again by itself. Only a write with a
// condition is repeated, since that cannot take effect twice.
absl::Status RewriteIfAborted(int32_t mode,
                              absl::FunctionRef<absl::Status()> write);
absl::Status WriteFile(const Context& context, Router& files,
                       std::string_view uri, std::string_view content,
                       WriteOptions options);

absl::StatusOr<std::vector<Entry>> Glob(const Context& context, Router& files,
                                        std::string_view pattern);

absl::Status Copy(const Context& context, Router& files, std::string_view from,
                  std::string_view to, const mortise_copy_options& options);
absl::Status Move(const Context& context, Router& files, std::string_view from,
                  std::string_view to, const mortise_copy_options& options);

}  // namespace mortise::host

#endif  // MORTISE_HOST_FILES_TREE_H_
