// How Mortise's attributes are kept on a local disk.
//
// The metadata is the extended attributes "user.NAME". The native attributes
// are "atime", the time of the last access in nanoseconds, and every other
// extended attribute under its own name, with its value in hex. ACLs are among
// those.

#ifndef MORTISE_PLUGINS_POSIX_ATTRIBUTES_H_
#define MORTISE_PLUGINS_POSIX_ATTRIBUTES_H_

#include <string_view>

#include "inode.h"

namespace mortise::posix {

inline constexpr std::string_view kMetadataPrefix = "user.";
inline constexpr char kAccessTime[] = "atime";

// Reads the attributes among the MORTISE_FILE_ bits of `wanted`, but for a
// link's target. Only the metadata and the native attributes take system calls.
// It leaves out the metadata of a file that the caller may not read.
absl::StatusOr<FileAttributes> ReadAttributes(const Inode& inode,
                                              const FileStatus& status,
                                              uint64_t wanted);

}  // namespace mortise::posix

#endif  // MORTISE_PLUGINS_POSIX_ATTRIBUTES_H_
