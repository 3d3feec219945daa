// Giving a file its mode, its time and its owner.

#ifndef MORTISE_PLUGINS_SFTP_ATTRIBUTES_H_
#define MORTISE_PLUGINS_SFTP_ATTRIBUTES_H_

#include "open_file.h"

namespace mortise::sftp {

// Converts the mode, the time and the owner. It refuses what the protocol has
// no place for.
absl::StatusOr<Attrs> ToAttrs(const FileAttributes& given);

// Sets `attrs` through `change`, which sends one request. The owner goes first
// and by itself: a new owner clears the setuid bit, and is the part that a
// server is likely to refuse.
absl::Status GiveAttrs(const Attrs& attrs,
                       absl::FunctionRef<absl::Status(const Attrs&)> change);

// Prepares `draft`, which only its owner can open so far, to replace a file
// that is `old`. It passes on the owner and the group where it may, and gives
// the mode by which nobody gains a right. It refuses if the user could not have
// written to the old file.
absl::StatusOr<uint32_t> SucceedFile(const Context& context,
                                     const OpenFile& draft, const Attrs& old,
                                     const Attrs& given);

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_ATTRIBUTES_H_
