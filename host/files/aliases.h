// Finds out whether the source and the target of a copy or a move are two names
// for one thing. Links, mounts, and two schemes for one service all make such
// names, and a move between them would remove the only copy.

#ifndef MORTISE_HOST_FILES_ALIASES_H_
#define MORTISE_HOST_FILES_ALIASES_H_

#include "files/copy_plan.h"
#include "files/router.h"

namespace mortise::host {

// Whether the file comes from a store in which names may be links.
inline bool HasIdentity(const FileInfo& info) {
  return info.volume_id || info.file_id;
}

inline bool SameObject(const FileInfo& a, const FileInfo& b) {
  return HasIdentity(a) && a.volume_id == b.volume_id && a.file_id == b.file_id;
}

// Refuses a file onto itself and a directory into itself, as far as names and
// identities show it. `source` describes what is at `plan.from`.
absl::Status CheckApart(const Context& context, Router& files,
                        const CopyPlan& plan, const FileInfo& source);

// Refuses to copy the symlink `from` onto the file that it leads to, which
// would lose the file.
absl::Status CheckApartForLink(const Context& context, Router& files,
                               std::string_view from, std::string_view to);

// Refuses a rename between two links to one file, which would do nothing, and
// that of a symlink onto the file that it leads to, which would lose the file.
absl::Status CheckApartForRename(const Context& context, Router& files,
                                 const CopyPlan& plan);

// Does for a move what CheckApart does, where the two names lead through
// different stores or volumes and so nothing about them can be compared. If
// they could be one, it makes an empty file beside one of them for a moment,
// and looks for it beside the other. `target` is null if nothing is there.
absl::Status CheckApartByTrial(const Context& context, Router& files,
                               const CopyPlan& plan, const FileInfo& source,
                               const FileInfo* target);

}  // namespace mortise::host

#endif  // MORTISE_HOST_FILES_ALIASES_H_
