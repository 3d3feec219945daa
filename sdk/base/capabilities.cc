#include "base/capabilities.h"

#include "absl/strings/str_join.h"

namespace mortise {
namespace {

struct Capability {
  uint64_t bit;
  const char* name;
  uint64_t needs = 0;  // The other bits that a store must claim with this one.
};

// Operations, modes and flags: what a caller can ask a store to do.
constexpr Capability kRequestable[] = {
    {MORTISE_FS_LIST, "list"},
    {MORTISE_FS_LIST_RECURSIVE, "list-recursive", MORTISE_FS_LIST},
    {MORTISE_FS_READ_RANGES, "read-ranges"},
    {MORTISE_FS_MAP, "map"},
    {MORTISE_FS_WRITE, "write"},
    {MORTISE_FS_CREATE_ONLY, "create-only", MORTISE_FS_WRITE},
    {MORTISE_FS_APPEND, "append", MORTISE_FS_WRITE},
    {MORTISE_FS_IF_VERSION, "if-version",
     MORTISE_FS_WRITE | MORTISE_FS_VERSIONS},
    {MORTISE_FS_SYNC, "sync", MORTISE_FS_WRITE},
    {MORTISE_FS_DIRECTORIES, "directories"},
    {MORTISE_FS_REMOVE, "remove"},
    {MORTISE_FS_REMOVE_MANY, "remove-many", MORTISE_FS_REMOVE},
    {MORTISE_FS_RENAME, "rename"},
    {MORTISE_FS_RENAME_NO_REPLACE, "rename-no-replace", MORTISE_FS_RENAME},
    {MORTISE_FS_COPY, "copy"},
    {MORTISE_FS_LIST_PREFIX, "list-prefix", MORTISE_FS_LIST},
};

// What a store promises about how it behaves.
constexpr Capability kPromises[] = {
    {MORTISE_FS_REAL_DIRECTORIES, "real-directories"},
    {MORTISE_FS_ATOMIC_COMMIT, "atomic-commit", MORTISE_FS_WRITE},
    {MORTISE_FS_ATOMIC_RENAME, "atomic-rename", MORTISE_FS_RENAME},
    {MORTISE_FS_PINNED_READS, "pinned-reads"},
    {MORTISE_FS_VERSIONS, "versions"},
    {MORTISE_FS_SHARED, "shared"},
    {MORTISE_FS_FORK_SAFE, "fork-safe"},
    {MORTISE_FS_INTERRUPTIBLE, "interruptible"},
};

std::vector<Capability> AllCapabilities() {
  std::vector<Capability> all(std::begin(kRequestable), std::end(kRequestable));
  all.insert(all.end(), std::begin(kPromises), std::end(kPromises));
  return all;
}

std::string List(uint64_t bits) {
  return absl::StrJoin(CapabilityNames(bits), ", ");
}

absl::Status CheckKnown(uint64_t flags, uint64_t known) {
  if ((flags & ~known) == 0) return absl::OkStatus();
  return Error(MORTISE_UNIMPLEMENTED, "unknown flags 0x",
               absl::Hex(flags & ~known));
}

}  // namespace

std::vector<std::string> CapabilityNames(uint64_t bits) {
  std::vector<std::string> names;
  for (const Capability& capability : AllCapabilities()) {
    if (bits & capability.bit) names.emplace_back(capability.name);
  }
  return names;
}

absl::StatusOr<uint64_t> ParseCapability(std::string_view name) {
  for (const Capability& capability : AllCapabilities()) {
    if (name == capability.name) return capability.bit;
  }
  return Error(MORTISE_INVALID_ARGUMENT, "no capability is named ", Quote(name),
               "; they are ", List(~uint64_t{0}));
}

uint64_t RequestableCapabilities() {
  uint64_t bits = 0;
  for (const Capability& capability : kRequestable) bits |= capability.bit;
  return bits;
}

absl::Status CheckPrerequisites(uint64_t claimed) {
  for (const Capability& capability : AllCapabilities()) {
    if ((claimed & capability.bit) && (capability.needs & ~claimed)) {
      return Error(MORTISE_FAILED_PRECONDITION, "it claims ", capability.name,
                   " but not ", List(capability.needs & ~claimed));
    }
  }
  return absl::OkStatus();
}

absl::Status Require(uint64_t claimed, uint64_t needed) {
  if ((needed & ~claimed) == 0) return absl::OkStatus();
  return Error(MORTISE_UNIMPLEMENTED, "the store does not support ",
               List(needed & ~claimed));
}

absl::Status CheckStatFlags(uint64_t flags) {
  return CheckKnown(flags, MORTISE_STAT_NO_FOLLOW);
}

absl::Status CheckListFlags(uint64_t claimed, uint64_t flags) {
  MORTISE_RETURN_IF_ERROR(CheckKnown(flags, MORTISE_LIST_RECURSIVE |
                                                MORTISE_LIST_NAMES_ONLY |
                                                MORTISE_LIST_PREFIX));
  if (flags & MORTISE_LIST_PREFIX) {
    return flags & MORTISE_LIST_RECURSIVE
               ? Error(MORTISE_UNIMPLEMENTED,
                       "a listing by prefix is never recursive")
               : Require(claimed, MORTISE_FS_LIST_PREFIX);
  }
  return Require(claimed, flags & MORTISE_LIST_RECURSIVE
                              ? MORTISE_FS_LIST_RECURSIVE
                              : MORTISE_FS_LIST);
}

absl::Status CheckWriteMode(uint64_t claimed, int64_t mode) {
  switch (mode) {
    case MORTISE_WRITE_REPLACE:
      return Require(claimed, MORTISE_FS_WRITE);
    case MORTISE_WRITE_CREATE_ONLY:
      return Require(claimed, MORTISE_FS_WRITE | MORTISE_FS_CREATE_ONLY);
    case MORTISE_WRITE_APPEND:
      return Require(claimed, MORTISE_FS_WRITE | MORTISE_FS_APPEND);
    case MORTISE_WRITE_IF_VERSION:
      return Require(claimed, MORTISE_FS_WRITE | MORTISE_FS_IF_VERSION);
    default:
      return Error(MORTISE_UNIMPLEMENTED, "unknown write mode ", mode);
  }
}

absl::Status CheckRenameFlags(uint64_t claimed, uint64_t flags) {
  MORTISE_RETURN_IF_ERROR(CheckKnown(flags, MORTISE_NO_REPLACE));
  return Require(
      claimed, MORTISE_FS_RENAME | (flags ? MORTISE_FS_RENAME_NO_REPLACE : 0));
}

absl::Status CheckCopyFlags(uint64_t claimed, uint64_t flags) {
  MORTISE_RETURN_IF_ERROR(CheckKnown(flags, MORTISE_NO_REPLACE));
  return Require(claimed,
                 MORTISE_FS_COPY | (flags ? MORTISE_FS_CREATE_ONLY : 0));
}

}  // namespace mortise
