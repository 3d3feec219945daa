// The capability bits of filesystems: their names, what each needs, and which
// of them a mode or a flag calls for.

#ifndef MORTISE_SDK_BASE_CAPABILITIES_H_
#define MORTISE_SDK_BASE_CAPABILITIES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "mortise/filesystem.h"
#include "mortise/sdk/status.h"

namespace mortise {

// The names of the known bits among `bits`: "atomic-commit" and so on.
std::vector<std::string> CapabilityNames(uint64_t bits);

// INVALID_ARGUMENT, listing the names, for one that is not known.
absl::StatusOr<uint64_t> ParseCapability(std::string_view name);

// The bits that stand for something a caller can ask for, as opposed to a
// promise about how a store behaves.
uint64_t RequestableCapabilities();

// FAILED_PRECONDITION if a claimed bit needs another that is not claimed.
absl::Status CheckPrerequisites(uint64_t claimed);

// Whether what is written to a store lasts only as long as its instance.
inline bool HoldsItsContent(uint64_t claimed) {
  return (claimed & (MORTISE_FS_WRITE | MORTISE_FS_SHARED)) == MORTISE_FS_WRITE;
}

// These give UNIMPLEMENTED, naming what is missing.
absl::Status Require(uint64_t claimed, uint64_t needed);
absl::Status CheckStatFlags(uint64_t flags);
absl::Status CheckListFlags(uint64_t claimed, uint64_t flags);
absl::Status CheckWriteMode(uint64_t claimed, int64_t mode);
absl::Status CheckRenameFlags(uint64_t claimed, uint64_t flags);
absl::Status CheckCopyFlags(uint64_t claimed, uint64_t flags);

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_CAPABILITIES_H_
