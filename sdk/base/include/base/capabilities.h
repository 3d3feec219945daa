// The capability bits of filesystems: their names, what each needs, and which
// of them a mode, a flag or an attribute calls for.

#ifndef MORTISE_SDK_BASE_CAPABILITIES_H_
#define MORTISE_SDK_BASE_CAPABILITIES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "mortise/sdk/filesystem.h"

namespace mortise {

// The names of the known bits among `bits`: "atomic-commit" and so on.
std::vector<std::string> CapabilityNames(uint64_t bits);

// INVALID_ARGUMENT, listing the names, for one that is not known.
absl::StatusOr<uint64_t> ParseCapability(std::string_view name);

// The bits that stand for something a caller can ask for, as opposed to a
// promise about how a store behaves.
uint64_t RequestableCapabilities();

// Asks an instance what it claims. A table of revision 1 can claim only the
// bits of that revision, though a plugin that stacks on the host's files may
// pass on later ones that it has never heard of.
uint64_t ClaimsOf(const mortise_fs_table* table, mortise_fs* fs);

// FAILED_PRECONDITION if a claimed bit needs another that is not claimed.
absl::Status CheckPrerequisites(uint64_t claimed);

// Whether what is written to a store lasts only as long as its instance.
inline bool HoldsItsContent(uint64_t claimed) {
  return (claimed & (MORTISE_FS_WRITE | MORTISE_FS_SHARED)) == MORTISE_FS_WRITE;
}

// The names that FileAttributes::properties may hold.
inline constexpr std::string_view kPropertyNames[] = {
    "content-type", "content-encoding", "content-language",
    "content-disposition", "cache-control"};

// The MORTISE_FILE_ bits of the attributes that can be given to a store.
uint64_t AttributesKeptBy(uint64_t claimed);

// These check the arguments of a call against what a store claims. They give
// UNIMPLEMENTED, naming what is missing, or INVALID_ARGUMENT for an argument
// that no store takes. Export and the host's router both use them.
absl::Status Require(uint64_t claimed, uint64_t needed);
absl::Status CheckStatFlags(uint64_t claimed, uint64_t flags);
absl::Status CheckListFlags(uint64_t claimed, uint64_t flags);
absl::Status CheckWriteMode(uint64_t claimed, int64_t mode);
absl::Status CheckRenameFlags(uint64_t claimed, uint64_t flags);
absl::Status CheckCopyFlags(uint64_t claimed, uint64_t flags);
absl::Status CheckWriteOptions(uint64_t claimed, const WriteOptions& options);
absl::Status CheckSetAttributes(uint64_t claimed,
                                const FileAttributes& attributes,
                                uint64_t flags);
absl::Status CheckDirectoryAttributes(uint64_t claimed,
                                      const FileAttributes& attributes);
absl::Status CheckNewLink(uint64_t claimed, std::string_view target,
                          const FileAttributes& attributes, uint64_t flags);
absl::Status CheckTicketFlags(uint64_t claimed, uint64_t flags);
absl::Status CheckBucketPath(uint64_t claimed, std::string_view path);

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_CAPABILITIES_H_
