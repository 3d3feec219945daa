#include "files/carried_attributes.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cassert>

#include "base/capabilities.h"

namespace mortise::host {
namespace {

constexpr uint32_t kSetIdBits = S_ISUID | S_ISGID;

constexpr std::array kListsOfPairs = {&FileAttributes::properties,
                                      &FileAttributes::metadata,
                                      &FileAttributes::native};

// A disk has no properties, and its metadata are extended attributes.
bool HasExtendedAttributes(uint64_t capabilities) {
  return (capabilities & MORTISE_FS_KEEPS_METADATA) &&
         !(capabilities & MORTISE_FS_KEEPS_PROPERTIES);
}

// Like GNU's cp, this tries for the group alone before it gives up the owner.
// The setuid and setgid bits would then stand for someone else, so they go.
FileAttributes WithLessOwner(FileAttributes given) {
  if (given.owner->user_id != geteuid()) {
    given.owner->user_id = geteuid();
  } else {
    given.owner.reset();
  }
  if (given.mode) *given.mode &= ~kSetIdBits;
  return given;
}

// Keeps as many pairs of the lists among `bits` as the target accepts.
FileAttributes WithAcceptedPairs(
    const FileAttributes& given, uint64_t bits,
    absl::FunctionRef<bool(const FileAttributes&)> accepts) {
  const FileAttributes required = given.Only(~bits);
  FileAttributes kept = required;
  for (const auto list : kListsOfPairs) {
    if (!(given.*list) || required.*list) continue;
    for (const auto& pair : *(given.*list)) {
      FileAttributes trial = kept;
      if (!(trial.*list)) (trial.*list).emplace();
      (trial.*list)->insert(pair);
      if (accepts(trial)) kept = std::move(trial);
    }
  }
  // If each was accepted, the target refuses later than `accepts` can see.
  if (kept == given) kept = required;
  // Beside an ACL, the group's bits are only the most that the ACL may grant.
  const auto has_acl = [](const FileAttributes& attributes) {
    return attributes.native &&
           attributes.native->contains("system.posix_acl_access");
  };
  if (kept.mode && has_acl(given) && !has_acl(kept)) *kept.mode &= ~S_IRWXG;
  return kept;
}

}  // namespace

CarriedAttributes::CarriedAttributes(const Terms& terms) : terms_(terms) {
  assert(terms.preserve || !terms.moving);
}

bool CarriedAttributes::trusts_source() const {
  if (terms_.trust_source || (terms_.source_can & MORTISE_FS_LOCAL))
    return true;
  // An object store only records owners and modes, and a service is as
  // trustworthy as itself.
  return !(terms_.target_can & MORTISE_FS_LOCAL) &&
         (terms_.same_scheme ||
          !(terms_.target_can & MORTISE_FS_REAL_DIRECTORIES));
}

uint64_t CarriedAttributes::CarriedBits() const {
  const uint64_t kept = AttributesKeptBy(
      terms_.target_can | (loses_nothing() ? terms_.source_can : 0));
  uint64_t bits = MORTISE_FILE_MODE | MORTISE_FILE_PROPERTIES;
  if (terms_.preserve) {
    bits |= MORTISE_FILE_TIME | MORTISE_FILE_METADATA;
    if (trusts_source()) bits |= MORTISE_FILE_OWNER;
    if (trusts_source() && terms_.same_scheme) bits |= MORTISE_FILE_NATIVE;
  } else if (!HasExtendedAttributes(terms_.source_can) &&
             !HasExtendedAttributes(terms_.target_can)) {
    bits |= MORTISE_FILE_METADATA;
  }
  return bits & kept;
}

uint64_t CarriedAttributes::WantedOfFile() const {
  if (!(terms_.source_can & MORTISE_FS_ATTRIBUTES)) return 0;
  return CarriedBits() | MORTISE_FILE_LINK_TARGET |
         (takes_plain_pairs() ? MORTISE_FILE_PROPERTIES : 0);
}

uint64_t CarriedAttributes::WantedOfDirectory() const {
  if (!(terms_.source_can & MORTISE_FS_ATTRIBUTES) ||
      !(terms_.target_can & MORTISE_FS_DIRECTORY_ATTRIBUTES)) {
    return 0;
  }
  return terms_.preserve ? CarriedBits() : CarriedBits() & MORTISE_FILE_MODE;
}

FileAttributes CarriedAttributes::ForFile(const FileInfo& source) const {
  const uint64_t bits = CarriedBits();
  FileAttributes given;
  if (source.attributes) given = source.attributes->Only(bits);
  if (given.properties && given.properties->empty()) given.properties.reset();
  if (given.metadata && given.metadata->empty()) given.metadata.reset();
  if (!terms_.preserve && given.mode) {
    const uint32_t sticky = source.kind == Kind::kDirectory ? S_ISVTX : 0;
    given.initial_mode = *given.mode & (ACCESSPERMS | sticky);
    given.mode.reset();
  }
  if (given.mode && !trusts_source()) *given.mode &= ~kSetIdBits;
  // If the source has recorded no time, the one that its store shows stands in.
  if ((bits & MORTISE_FILE_TIME) && !given.modified_ns && source.modified_ns)
    given.modified_ns = source.modified_ns;
  return given;
}

std::vector<mortise_pair> CarriedAttributes::PlainPairsFor(
    const FileInfo& source) const {
  std::vector<mortise_pair> pairs;
  if (!takes_plain_pairs() || !source.attributes ||
      !source.attributes->properties)
    return pairs;
  for (const auto& [name, value] : *source.attributes->properties)
    pairs.push_back({ToC(name), ToC(value)});
  return pairs;
}

FileAttributes CarriedAttributes::ForDirectory(const FileInfo& source) const {
  if (!(terms_.target_can & MORTISE_FS_DIRECTORY_ATTRIBUTES)) return {};
  FileAttributes given = ForFile(source);
  return terms_.preserve ? given : given.Only(MORTISE_FILE_INITIAL_MODE);
}

FileAttributes CarriedAttributes::ForLink(const FileInfo& source) const {
  return ForFile(source).Only(MORTISE_FILE_TIME | MORTISE_FILE_OWNER);
}

std::optional<FileAttributes> CarriedAttributes::AfterRefusal(
    FileAttributes given, const absl::Status& refusal,
    absl::FunctionRef<bool(const FileAttributes&)> accepts) const {
  // A disk says which attribute its volume or the caller's rights cannot keep.
  const std::string named(DetailOf(refusal, "attribute").value_or(""));
  if (named == "owner" && given.owner) return WithLessOwner(std::move(given));
  if (named == "time" && given.modified_ns)
    return given.Only(~uint64_t{MORTISE_FILE_TIME});
  if (named == "mode" && given.mode) {
    given.initial_mode = *given.mode & ACCESSPERMS;
    given.mode.reset();
    return given;
  }
  if (named.empty() && absl::IsPermissionDenied(refusal) && given.owner &&
      (terms_.target_can & MORTISE_FS_REAL_DIRECTORIES)) {
    return WithLessOwner(std::move(given));
  }
  if (named.empty() && !absl::IsInvalidArgument(refusal)) return std::nullopt;
  // Nobody has asked a plain copy for properties or metadata. GNU's cp -a and
  // mv pass over the extended attributes that the target has no place for.
  uint64_t optional_bits = 0;
  if (named == "native") {
    optional_bits = MORTISE_FILE_NATIVE;
  } else if (!terms_.preserve) {
    optional_bits = MORTISE_FILE_PROPERTIES | MORTISE_FILE_METADATA;
  } else if (!loses_nothing() && (HasExtendedAttributes(terms_.source_can) ||
                                  HasExtendedAttributes(terms_.target_can))) {
    optional_bits = MORTISE_FILE_METADATA;
  }
  if (!(given.present() & optional_bits)) return std::nullopt;
  return WithAcceptedPairs(given, optional_bits, accepts);
}

std::vector<std::string> NamesLeftOut(const FileAttributes& all,
                                      const FileAttributes& kept) {
  std::vector<std::string> names;
  if (all.mode && !kept.mode) names.emplace_back("the mode");
  if (all.modified_ns && !kept.modified_ns) names.emplace_back("the time");
  for (const auto list : kListsOfPairs) {
    if (!(all.*list)) continue;
    for (const auto& [name, value] : *(all.*list)) {
      if (!(kept.*list) || !(kept.*list)->contains(name))
        names.push_back(Cat("the attribute ", Quote(name)));
    }
  }
  return names;
}

}  // namespace mortise::host
