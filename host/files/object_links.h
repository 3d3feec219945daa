// A store without real directories keeps a symlink as an object whose content
// is the target, and never follows it. The host does that here.

#ifndef MORTISE_HOST_FILES_OBJECT_LINKS_H_
#define MORTISE_HOST_FILES_OBJECT_LINKS_H_

#include "files/router.h"

namespace mortise::host {

// Whether this is a symlink of either kind. One that is kept as an object shows
// only if MORTISE_FILE_LINK_TARGET was asked for.
inline bool IsLink(const FileInfo& info) {
  return info.kind == Kind::kSymlink ||
         (info.attributes && info.attributes->link_target);
}

// Gives the URI of what the link object at `uri` leads to, and describes that
// with the attributes `wanted`. It refuses a target outside the store.
absl::StatusOr<Entry> FollowObjectLink(const Context& context, Router& files,
                                       std::string_view uri,
                                       const FileInfo& link, uint64_t wanted);

}  // namespace mortise::host

#endif  // MORTISE_HOST_FILES_OBJECT_LINKS_H_
