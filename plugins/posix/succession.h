#ifndef MORTISE_PLUGINS_POSIX_SUCCESSION_H_
#define MORTISE_PLUGINS_POSIX_SUCCESSION_H_

#include <string>

#include "inode.h"

namespace mortise::posix {

// Gives `successor`, an open file that is about to replace `name` in
// `directory`, what a write in place would have kept: the owner, the group, the
// mode, the ACL and the other extended attributes. Where the owner or the group
// cannot be kept, nobody gains a right by that. It fails if it cannot keep the
// rest, and does nothing if no regular file has that name.
//
// `given` has the attributes that the successor will be given afterwards. It
// stays private if they state its rights.
absl::Status TakeOverAttributes(const Context& context, int directory,
                                const std::string& name,
                                const FileAttributes& given,
                                const Inode& successor);

// The permission bits for a new copy of `file`, an open file with this mode.
// The copy has no ACL, so where the file has one they give nobody more than it.
absl::StatusOr<mode_t> PermissionsForCopy(const Inode& file, mode_t mode);

}  // namespace mortise::posix

#endif  // MORTISE_PLUGINS_POSIX_SUCCESSION_H_
