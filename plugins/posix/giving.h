// Giving attributes to a file, a directory or a symlink, in an order in which
// nobody has a right on the way that they have neither before nor after.

#ifndef MORTISE_PLUGINS_POSIX_GIVING_H_
#define MORTISE_PLUGINS_POSIX_GIVING_H_

#include "inode.h"

namespace mortise::posix {

// What to do about an attribute that the volume has no notion of, or that the
// caller has no right to give.
enum class IfRefused {
  // The error has the detail "attribute", which is "mode", "time", "owner",
  // "metadata" or "native".
  kFail,
  // It is left out, as by `cp -a`, and nobody gains a right by that.
  kPassOver,
};

// Gives attributes to an inode that has just been made and has no name that
// others know, so that a failure may leave it half done. With a mode, it loses
// the ACL that its directory handed down. The initial mode is ignored.
absl::Status GiveToNew(const Inode& inode, const FileAttributes& given,
                       IfRefused if_refused = IfRefused::kFail);

// Gives attributes to an inode that is in use. If one is refused, it puts back
// those that it had changed.
absl::Status ChangeAttributes(const Inode& inode, const FileAttributes& given);

// For a pipe or a device, whose attributes are not those of the bytes written
// to it: refuses any that is given, but for the initial mode.
absl::Status RefuseAttributes(const FileAttributes& given);

// Whether there is more to give than the call that creates an inode takes.
inline bool NeedsGiving(const FileAttributes& given) {
  return given.present() & ~uint64_t{MORTISE_FILE_INITIAL_MODE};
}

// Whether the attributes say who may use the file, by a mode or by an ACL.
bool StatesRights(const FileAttributes& given);

// The mode with which to create an inode that is to be given these attributes.
// `widest` is 0666 for a file and 0777 for a directory. One whose rights are
// stated is private until it has them.
mode_t CreationMode(const FileAttributes& given, mode_t widest);

}  // namespace mortise::posix

#endif  // MORTISE_PLUGINS_POSIX_GIVING_H_
