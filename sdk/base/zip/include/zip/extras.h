// The extra fields of an entry's headers. Each is an id, a size and a body.

#ifndef MORTISE_ZIP_EXTRAS_H_
#define MORTISE_ZIP_EXTRAS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "mortise/sdk/attributes.h"
#include "zip/records.h"

namespace mortise::zip {

inline constexpr uint16_t kZip64Extra = 0x0001;
inline constexpr uint16_t kUnixTimeExtra = 0x5455;
inline constexpr uint16_t kUnicodePathExtra = 0x7075;
inline constexpr uint16_t kUnixOwnerExtra = 0x7875;
inline constexpr uint16_t kAlignmentExtra = 0xa11e;

inline std::string EncodeExtra(uint16_t id, std::string_view body) {
  return EncodeNumbers(id, static_cast<uint16_t>(body.size())).append(body);
}

// Calls each(id, body) for the extra fields in these bytes.
void ForEachExtra(std::string_view bytes, auto each) {
  for (Fields extras(bytes); extras.left() >= 4;) {
    const auto id = extras.Number<uint16_t>();
    each(id, extras.Bytes(extras.Number<uint16_t>()));
  }
}

// The ZIP64 field has, in this order, those of an entry's size, stored size and
// offset that are kSeeZip64 in its header. A local header has no offset.
inline std::string EncodeZip64(uint64_t size, uint64_t stored_size,
                               std::optional<uint64_t> offset) {
  return EncodeExtra(kZip64Extra, EncodeNumbers(size, stored_size) +
                                      (offset ? EncodeNumbers(*offset) : ""));
}

// Replaces each value that is kSeeZip64. Gives false if the body lacks one.
inline bool ApplyZip64(std::string_view body, uint64_t& size,
                       uint64_t& stored_size, uint64_t& offset) {
  Fields fields(body);
  for (uint64_t* value : {&size, &stored_size, &offset}) {
    if (*value == kSeeZip64) *value = fields.Number<uint64_t>();
  }
  return !fields.overran();
}

// The padding that aligns an entry's data, for a local header that would end at
// the offset `end` without it.
inline std::string EncodeAlignment(uint16_t alignment, uint64_t end) {
  const std::string body = EncodeNumbers(alignment);
  const uint64_t excess =
      (end + EncodeExtra(kAlignmentExtra, body).size()) % alignment;
  return EncodeExtra(
      kAlignmentExtra,
      body + std::string((alignment - excess) % alignment, '\0'));
}

// The low 32 bits of the modification time, in seconds since the Unix epoch.
inline std::optional<uint32_t> ParseUnixTime(std::string_view body) {
  constexpr uint8_t kHasModificationTime = 1;
  Fields fields(body);
  if (!(fields.Number<uint8_t>() & kHasModificationTime) || fields.left() < 4)
    return std::nullopt;
  return fields.Number<uint32_t>();
}

// The name in UTF-8, or "" if the field does not count. A tool that renames an
// entry may leave an old field behind, so the field has the CRC of the name in
// the header that it was made for.
inline std::string_view ParseUnicodePath(std::string_view body,
                                         std::string_view name_in_header) {
  Fields fields(body);
  if (fields.Number<uint8_t>() != 1 ||
      fields.Number<uint32_t>() != Crc32(name_in_header))
    return {};
  return fields.Bytes(fields.left());
}

// After a version, the field has two ids, each behind its own size in bytes.
inline std::optional<FileAttributes::Owner> ParseUnixOwner(
    std::string_view body) {
  Fields fields(body);
  if (fields.Number<uint8_t>() != 1) return std::nullopt;
  FileAttributes::Owner owner;
  for (uint32_t* id : {&owner.user_id, &owner.group_id}) {
    std::string bytes(fields.Bytes(fields.Number<uint8_t>()));
    if (bytes.empty() || bytes.size() > sizeof(uint64_t)) return std::nullopt;
    bytes.resize(sizeof(uint64_t));
    *id = Narrow<uint32_t>(Fields(bytes).Number<uint64_t>());
    if (*id == UINT32_MAX) return std::nullopt;  // No user or group has it.
  }
  return owner;
}

}  // namespace mortise::zip

#endif  // MORTISE_ZIP_EXTRAS_H_
