#include "zip_writer.h"

#include <zlib.h>

#include <algorithm>

#include "base/utf8.h"

namespace mortise::cli {
namespace {

constexpr uint64_t kAlignment = 64;
constexpr uint64_t kVersion = 45;  // 4.5, the first with ZIP64.
constexpr uint64_t kMadeOnUnix = 3 << 8 | kVersion;
constexpr uint64_t kDescriptorFlag = 1 << 3;
constexpr uint64_t kUtf8Flag = 1 << 11;
constexpr uint64_t kFirstOf1980 = (1 << 5 | 1) << 16;
constexpr uint64_t kFileAttributes = uint64_t{0100644} << 16;
constexpr uint64_t kDirectoryAttributes = uint64_t{040755} << 16 | 0x10;
constexpr uint64_t kZip64Extra = 0x0001;
constexpr uint64_t kAlignmentExtra = 0xa11e;
constexpr uint64_t kSeeZip64 = UINT32_MAX;

// Little-endian. A value that does not fit becomes all ones, which is how the
// format refers a reader to the ZIP64 field.
template <size_t kBytes>
std::string Field(uint64_t value) {
  value = std::min(value, UINT64_MAX >> (64 - 8 * kBytes));
  std::string bytes(kBytes, '\0');
  for (size_t i = 0; i < kBytes; ++i)
    bytes[i] = static_cast<char>(value >> 8 * i);
  return bytes;
}
constexpr auto U16 = Field<2>;
constexpr auto U32 = Field<4>;
constexpr auto U64 = Field<8>;

std::string Extra(uint64_t id, std::string_view body) {
  return Cat(U16(id), U16(body.size()), body);
}

uint32_t Extend(uint32_t crc, std::string_view bytes) {
  if (bytes.empty()) return crc;  // zlib takes a null pointer as a reset.
  return crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()),
                 bytes.size());
}

struct Member {
  std::string_view name;
  uint64_t offset;
  bool large;
  uint64_t size;
  uint32_t crc;
};

// The fields that the two headers share, from the version to the name's size.
std::string SharedFields(const Member& member, uint32_t crc, uint64_t size) {
  // Python refuses a whole archive for one name that wrongly claims to be
  // UTF-8.
  const uint64_t flags = (member.large ? kDescriptorFlag : 0) |
                         (IsUtf8(member.name) ? kUtf8Flag : 0);
  return Cat(U16(kVersion), U16(flags), U16(0), U32(kFirstOf1980), U32(crc),
             U32(size), U32(size), U16(member.name.size()));
}

std::string LocalHeader(const Member& member) {
  const std::string fixed = Cat(
      "PK\3\4", member.large ? SharedFields(member, 0, kSeeZip64)
                             : SharedFields(member, member.crc, member.size));
  // Its presence tells a reader that the descriptor has 64-bit sizes.
  std::string extras = member.large ? Extra(kZip64Extra, U64(0) + U64(0)) : "";
  const uint64_t unpadded =
      member.offset + fixed.size() + 2 + member.name.size() + extras.size() + 6;
  extras += Extra(kAlignmentExtra,
                  U16(kAlignment) + std::string(-unpadded % kAlignment, '\0'));
  return Cat(fixed, U16(extras.size()), member.name, extras);
}

std::string CentralHeader(const Member& member) {
  const bool wide = std::max(member.size, member.offset) >= kSeeZip64;
  const std::string extras =
      wide ? Extra(kZip64Extra,
                   Cat(U64(member.size), U64(member.size), U64(member.offset)))
           : "";
  const std::string no_comment_disk_or_text_flag(6, '\0');
  return Cat(
      "PK\1\2", U16(kMadeOnUnix),
      SharedFields(member, member.crc, wide ? kSeeZip64 : member.size),
      U16(extras.size()), no_comment_disk_or_text_flag,
      U32(member.name.ends_with('/') ? kDirectoryAttributes : kFileAttributes),
      U32(wide ? kSeeZip64 : member.offset), member.name, extras);
}

}  // namespace

absl::Status ZipWriter::Add(std::string_view name, std::string_view start,
                            const Source& rest) {
  Member member{name, offset_, start.size() >= kLarge, start.size(),
                Extend(0, start)};
  MORTISE_RETURN_IF_ERROR(Emit(LocalHeader(member)));
  MORTISE_RETURN_IF_ERROR(Emit(start));
  if (member.large) {
    while (true) {
      MORTISE_ASSIGN_OR_RETURN(const std::string_view bytes, rest());
      if (bytes.empty()) break;
      member.size += bytes.size();
      member.crc = Extend(member.crc, bytes);
      MORTISE_RETURN_IF_ERROR(Emit(bytes));
    }
    MORTISE_RETURN_IF_ERROR(Emit(
        Cat("PK\7\10", U32(member.crc), U64(member.size), U64(member.size))));
  }
  directory_ += CentralHeader(member);
  ++entries_;
  return absl::OkStatus();
}

absl::Status ZipWriter::Finish() {
  constexpr uint64_t kRestOfEnd64 = 44;
  const uint64_t start = offset_;
  const uint64_t size = directory_.size();
  // The format has no checksum of its own for the names.
  const std::string comment =
      Cat("mortise bundle 1: ", start, "+", size,
          " crc32=", absl::Hex(Extend(0, directory_), absl::kZeroPad8));
  MORTISE_RETURN_IF_ERROR(Emit(directory_));
  pending_ +=
      Cat("PK\6\6", U64(kRestOfEnd64), U16(kMadeOnUnix), U16(kVersion), U32(0),
          U32(0), U64(entries_), U64(entries_), U64(size), U64(start));
  pending_ += Cat("PK\6\7", U32(0), U64(start + size), U32(1));
  pending_ += Cat("PK\5\6", U16(0), U16(0), U16(entries_), U16(entries_),
                  U32(size), U32(start), U16(comment.size()), comment);
  return sink_(pending_);
}

absl::Status ZipWriter::Emit(std::string_view bytes) {
  constexpr size_t kBuffer = 256 << 10;
  offset_ += bytes.size();
  if (pending_.size() + bytes.size() > kBuffer) {
    MORTISE_RETURN_IF_ERROR(sink_(pending_));
    pending_.clear();
    if (bytes.size() > kBuffer) return sink_(bytes);
  }
  pending_ += bytes;
  return absl::OkStatus();
}

}  // namespace mortise::cli
