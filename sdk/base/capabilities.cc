#include "base/capabilities.h"

#include <algorithm>

#include "absl/strings/str_join.h"

namespace mortise {
namespace {

struct Capability {
  enum class Meaning {
    kRequest,  // An operation, a mode or a flag that a caller can ask for.
    kPromise,  // What a store promises about how it behaves.
  } meaning;
  uint64_t bit;
  const char* name;
  uint64_t needs = 0;  // The other bits that a store must claim with this one.
};
using enum Capability::Meaning;

constexpr Capability kCapabilities[] = {
    {kRequest, MORTISE_FS_LIST, "list"},
    {kRequest, MORTISE_FS_LIST_RECURSIVE, "list-recursive", MORTISE_FS_LIST},
    {kRequest, MORTISE_FS_READ_RANGES, "read-ranges"},
    {kRequest, MORTISE_FS_MAP, "map"},
    {kRequest, MORTISE_FS_WRITE, "write"},
    {kRequest, MORTISE_FS_CREATE_ONLY, "create-only", MORTISE_FS_WRITE},
    {kRequest, MORTISE_FS_APPEND, "append", MORTISE_FS_WRITE},
    {kRequest, MORTISE_FS_IF_VERSION, "if-version",
     MORTISE_FS_WRITE | MORTISE_FS_VERSIONS},
    {kRequest, MORTISE_FS_SYNC, "sync", MORTISE_FS_WRITE},
    {kRequest, MORTISE_FS_DIRECTORIES, "directories"},
    {kRequest, MORTISE_FS_REMOVE, "remove"},
    {kRequest, MORTISE_FS_REMOVE_MANY, "remove-many", MORTISE_FS_REMOVE},
    {kRequest, MORTISE_FS_RENAME, "rename"},
    {kRequest, MORTISE_FS_RENAME_NO_REPLACE, "rename-no-replace",
     MORTISE_FS_RENAME},
    {kRequest, MORTISE_FS_COPY, "copy"},
    {kRequest, MORTISE_FS_LIST_PREFIX, "list-prefix", MORTISE_FS_LIST},
    {kRequest, MORTISE_FS_ATTRIBUTES, "attributes"},
    {kRequest, MORTISE_FS_SET_ATTRIBUTES, "set-attributes",
     MORTISE_FS_ATTRIBUTES},
    {kRequest, MORTISE_FS_DIRECTORY_ATTRIBUTES, "directory-attributes",
     MORTISE_FS_DIRECTORIES | MORTISE_FS_SET_ATTRIBUTES},
    {kRequest, MORTISE_FS_LINKS, "links", MORTISE_FS_ATTRIBUTES},
    {kRequest, MORTISE_FS_COPY_BETWEEN, "copy-between", MORTISE_FS_COPY},
    {kRequest, MORTISE_FS_OLD_VERSIONS, "old-versions", MORTISE_FS_ATTRIBUTES},
    {kRequest, MORTISE_FS_BUCKETS, "buckets"},
    {kRequest, MORTISE_FS_SIGN, "sign"},
    {kRequest, MORTISE_FS_KEEPS_MODE, "keeps-mode", MORTISE_FS_SET_ATTRIBUTES},
    {kRequest, MORTISE_FS_KEEPS_TIME, "keeps-time", MORTISE_FS_SET_ATTRIBUTES},
    {kRequest, MORTISE_FS_KEEPS_OWNER, "keeps-owner",
     MORTISE_FS_SET_ATTRIBUTES},
    {kRequest, MORTISE_FS_KEEPS_PROPERTIES, "keeps-properties",
     MORTISE_FS_SET_ATTRIBUTES},
    {kRequest, MORTISE_FS_KEEPS_METADATA, "keeps-metadata",
     MORTISE_FS_SET_ATTRIBUTES},
    {kRequest, MORTISE_FS_KEEPS_CHECKSUMS, "keeps-checksums",
     MORTISE_FS_SET_ATTRIBUTES},
    {kPromise, MORTISE_FS_REAL_DIRECTORIES, "real-directories"},
    {kPromise, MORTISE_FS_ATOMIC_COMMIT, "atomic-commit", MORTISE_FS_WRITE},
    {kPromise, MORTISE_FS_ATOMIC_RENAME, "atomic-rename", MORTISE_FS_RENAME},
    {kPromise, MORTISE_FS_PINNED_READS, "pinned-reads"},
    {kPromise, MORTISE_FS_VERSIONS, "versions"},
    {kPromise, MORTISE_FS_SHARED, "shared"},
    {kPromise, MORTISE_FS_FORK_SAFE, "fork-safe"},
    {kPromise, MORTISE_FS_INTERRUPTIBLE, "interruptible"},
    {kPromise, MORTISE_FS_LOCAL, "local"},
    {kPromise, MORTISE_FS_READS_AHEAD, "reads-ahead"},
};

struct AttributeFacts {
  uint64_t bit;
  const char* name;     // As a message says it.
  uint64_t capability;  // Of a store that keeps it; 0 if it is only read.
};

constexpr AttributeFacts kAttributes[] = {
    {MORTISE_FILE_MODE, "a mode", MORTISE_FS_KEEPS_MODE},
    {MORTISE_FILE_INITIAL_MODE, "an initial mode", MORTISE_FS_KEEPS_MODE},
    {MORTISE_FILE_TIME, "a time", MORTISE_FS_KEEPS_TIME},
    {MORTISE_FILE_OWNER, "an owner", MORTISE_FS_KEEPS_OWNER},
    {MORTISE_FILE_PROPERTIES, "properties", MORTISE_FS_KEEPS_PROPERTIES},
    {MORTISE_FILE_METADATA, "metadata", MORTISE_FS_KEEPS_METADATA},
    {MORTISE_FILE_CHECKSUMS, "checksums", MORTISE_FS_KEEPS_CHECKSUMS},
    {MORTISE_FILE_NATIVE, "native attributes", MORTISE_FS_SET_ATTRIBUTES},
    {MORTISE_FILE_LINK_TARGET, "a link's target", 0},
    {MORTISE_FILE_VERSION_ID, "a version id", 0},
};

std::string List(uint64_t bits) {
  return absl::StrJoin(CapabilityNames(bits), ", ");
}

absl::Status CheckKnown(uint64_t flags, uint64_t known) {
  if ((flags & ~known) == 0) return absl::OkStatus();
  return Error(MORTISE_UNIMPLEMENTED, "unknown flags 0x",
               absl::Hex(flags & ~known));
}

// Checks the attributes that a caller gives. `unsuitable` has the bits of
// those that make no sense for `subject`.
absl::Status CheckGiven(uint64_t claimed, const FileAttributes& given,
                        uint64_t unsuitable, std::string_view subject) {
  const uint64_t present = given.present();
  for (const AttributeFacts& attribute : kAttributes) {
    if (!(present & attribute.bit)) continue;
    if (!attribute.capability || (unsuitable & attribute.bit)) {
      return Error(MORTISE_INVALID_ARGUMENT, subject, " cannot be given ",
                   attribute.name);
    }
    MORTISE_RETURN_IF_ERROR(Require(claimed, attribute.capability));
  }
  constexpr uint32_t kWidestMode = 07777;
  if (given.mode > kWidestMode || given.initial_mode > kWidestMode)
    return Error(MORTISE_INVALID_ARGUMENT, "a mode is at most 07777");
  // To chown(2), the largest number means "leave it as it is".
  if (given.owner && (given.owner->user_id == UINT32_MAX ||
                      given.owner->group_id == UINT32_MAX)) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "the id of a user or a group is below ", UINT32_MAX);
  }
  if (!given.properties) return absl::OkStatus();
  for (const auto& [name, value] : *given.properties) {
    if (std::ranges::count(kPropertyNames, name) == 0) {
      return Error(MORTISE_INVALID_ARGUMENT, "no property is named ",
                   Quote(name));
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> CapabilityNames(uint64_t bits) {
  std::vector<std::string> names;
  for (const Capability& capability : kCapabilities) {
    if (bits & capability.bit) names.emplace_back(capability.name);
  }
  return names;
}

absl::StatusOr<uint64_t> ParseCapability(std::string_view name) {
  for (const Capability& capability : kCapabilities) {
    if (name == capability.name) return capability.bit;
  }
  return Error(MORTISE_INVALID_ARGUMENT, "no capability is named ", Quote(name),
               "; they are ", List(~uint64_t{0}));
}

uint64_t RequestableCapabilities() {
  uint64_t bits = 0;
  for (const Capability& capability : kCapabilities) {
    if (capability.meaning == kRequest) bits |= capability.bit;
  }
  return bits;
}

uint64_t ClaimsOf(const mortise_fs_table* table, mortise_fs* fs) {
  constexpr uint64_t kBitsOfRevision1 = 0xff'0000'ffff;
  const auto ask = ReadStruct(table).capabilities;
  const uint64_t claimed = ask ? ask(fs) : 0;
  const bool revision_1 =
      table->struct_size <= offsetof(mortise_fs_table, set_attributes);
  return revision_1 ? claimed & kBitsOfRevision1 : claimed;
}

absl::Status CheckPrerequisites(uint64_t claimed) {
  for (const Capability& capability : kCapabilities) {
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

uint64_t AttributesKeptBy(uint64_t claimed) {
  uint64_t kept = 0;
  for (const AttributeFacts& attribute : kAttributes) {
    if (claimed & attribute.capability) kept |= attribute.bit;
  }
  return kept;
}

absl::Status CheckStatFlags(uint64_t claimed, uint64_t flags) {
  MORTISE_RETURN_IF_ERROR(CheckKnown(
      flags, uint64_t{MORTISE_STAT_NO_FOLLOW} | MORTISE_FILE_ALL_ATTRIBUTES));
  return Require(
      claimed, flags & MORTISE_FILE_ALL_ATTRIBUTES ? MORTISE_FS_ATTRIBUTES : 0);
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
  MORTISE_RETURN_IF_ERROR(CheckKnown(
      flags, uint64_t{MORTISE_NO_REPLACE} | MORTISE_KEEP_ATTRIBUTES));
  return Require(
      claimed,
      MORTISE_FS_COPY |
          (flags & MORTISE_NO_REPLACE ? MORTISE_FS_CREATE_ONLY : 0) |
          (flags & MORTISE_KEEP_ATTRIBUTES ? MORTISE_FS_SET_ATTRIBUTES : 0));
}

absl::Status CheckWriteOptions(uint64_t claimed, const WriteOptions& options) {
  MORTISE_RETURN_IF_ERROR(CheckWriteMode(claimed, options.mode));
  return CheckGiven(claimed, options.attributes, 0, "a new file");
}

absl::Status CheckSetAttributes(uint64_t claimed,
                                const FileAttributes& attributes,
                                uint64_t flags) {
  MORTISE_RETURN_IF_ERROR(CheckKnown(flags, MORTISE_STAT_NO_FOLLOW));
  MORTISE_RETURN_IF_ERROR(Require(claimed, MORTISE_FS_SET_ATTRIBUTES));
  return CheckGiven(claimed, attributes,
                    MORTISE_FILE_INITIAL_MODE | MORTISE_FILE_CHECKSUMS,
                    "a file that exists");
}

absl::Status CheckDirectoryAttributes(uint64_t claimed,
                                      const FileAttributes& attributes) {
  MORTISE_RETURN_IF_ERROR(Require(claimed, MORTISE_FS_DIRECTORY_ATTRIBUTES));
  return CheckGiven(claimed, attributes, MORTISE_FILE_CHECKSUMS, "a directory");
}

absl::Status CheckNewLink(uint64_t claimed, std::string_view target,
                          const FileAttributes& attributes, uint64_t flags) {
  MORTISE_RETURN_IF_ERROR(CheckKnown(flags, MORTISE_NO_REPLACE));
  MORTISE_RETURN_IF_ERROR(Require(
      claimed, MORTISE_FS_LINKS | (flags ? MORTISE_FS_CREATE_ONLY : 0)));
  if (target.empty() || target.find('\0') != target.npos) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "a symlink's target is not empty, and has no NUL");
  }
  return CheckGiven(claimed, attributes,
                    ~uint64_t{MORTISE_FILE_TIME | MORTISE_FILE_OWNER},
                    "a symlink");
}

absl::Status CheckTicketFlags(uint64_t claimed, uint64_t flags) {
  MORTISE_RETURN_IF_ERROR(Require(claimed, MORTISE_FS_COPY_BETWEEN));
  return CheckCopyFlags(claimed, flags);
}

absl::Status CheckBucketPath(uint64_t claimed, std::string_view path) {
  MORTISE_RETURN_IF_ERROR(Require(claimed, MORTISE_FS_BUCKETS));
  if (path == "/") return absl::OkStatus();
  return Error(MORTISE_INVALID_ARGUMENT, "a bucket is named without a path");
}

}  // namespace mortise
