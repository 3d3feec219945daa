#include "zip_writer.h"

#include <algorithm>
#include <cassert>

#include "base/utf8.h"
#include "zip/bundle.h"
#include "zip/extras.h"

namespace mortise::cli {
namespace {

// An entry that is being written.
struct Member {
  std::string_view name;
  uint64_t offset;
  bool large;
  uint64_t size;
  uint32_t crc;
};

// The fields that the two headers share, but for the size of the extra fields.
zip::EntryFields SharedFields(const Member& member, uint32_t crc,
                              uint64_t size) {
  // Python refuses a whole archive for one name that wrongly claims to be
  // UTF-8.
  const uint16_t flags = (member.large ? zip::kDescriptorFlag : 0) |
                         (IsUtf8(member.name) ? zip::kUtf8Flag : 0);
  return {.version_needed = zip::kBundleVersion,
          .flags = flags,
          .method = zip::kStored,
          .dos_date = zip::kBundleDosDate,
          .crc = crc,
          .stored_size = zip::Narrow<uint32_t>(size),
          .size = zip::Narrow<uint32_t>(size),
          .name_size = static_cast<uint16_t>(member.name.size())};
}

std::string LocalHeaderOf(const Member& member) {
  zip::LocalHeader header{member.large
                              ? SharedFields(member, 0, zip::kSeeZip64)
                              : SharedFields(member, member.crc, member.size)};
  // Its presence tells a reader that the descriptor has 64-bit sizes.
  std::string extras = member.large ? zip::EncodeZip64(0, 0, std::nullopt) : "";
  extras += zip::EncodeAlignment(
      zip::kBundleAlignment, member.offset + zip::kSizeOf<zip::LocalHeader> +
                                 member.name.size() + extras.size());
  header.entry.extras_size = extras.size();
  return Cat(zip::Encode(header), member.name, extras);
}

std::string CentralHeaderOf(const Member& member) {
  constexpr uint16_t kDosDirectory = 0x10;
  const bool wide = std::max(member.size, member.offset) >= zip::kSeeZip64;
  const bool is_directory = member.name.ends_with('/');
  const std::string extras =
      wide ? zip::EncodeZip64(member.size, member.size, member.offset) : "";
  zip::CentralHeader header{
      .version_made_by = zip::kBundleVersion,
      .system = zip::kUnix,
      .entry =
          SharedFields(member, member.crc, wide ? zip::kSeeZip64 : member.size),
      .dos_attributes = is_directory ? kDosDirectory : uint16_t{0},
      .unix_mode =
          is_directory ? zip::kBundleDirectoryMode : zip::kBundleFileMode,
      .offset = wide ? zip::kSeeZip64 : static_cast<uint32_t>(member.offset)};
  header.entry.extras_size = extras.size();
  return Cat(zip::Encode(header), member.name, extras);
}

}  // namespace

absl::Status ZipWriter::Add(std::string_view name, std::string_view start,
                            const Source& rest) {
  assert(name.size() <= kLongestName);
  Member member{name, offset_, start.size() >= kLarge, start.size(),
                zip::Crc32(start)};
  MORTISE_RETURN_IF_ERROR(Emit(LocalHeaderOf(member)));
  MORTISE_RETURN_IF_ERROR(Emit(start));
  if (member.large) {
    while (true) {
      MORTISE_ASSIGN_OR_RETURN(const std::string_view bytes, rest());
      if (bytes.empty()) break;
      member.size += bytes.size();
      member.crc = zip::Crc32(bytes, member.crc);
      MORTISE_RETURN_IF_ERROR(Emit(bytes));
    }
    MORTISE_RETURN_IF_ERROR(Emit(zip::Encode(
        zip::DataDescriptor{member.crc, member.size, member.size})));
  }
  directory_ += CentralHeaderOf(member);
  ++entries_;
  return absl::OkStatus();
}

absl::Status ZipWriter::Finish() {
  const uint64_t start = offset_;
  const uint64_t size = directory_.size();
  const std::string comment =
      Cat(zip::BundleCommentBeforeCrc(start, size),
          absl::Hex(zip::Crc32(directory_), absl::kZeroPad8));
  MORTISE_RETURN_IF_ERROR(Emit(directory_));
  pending_ += zip::Encode(zip::End64{.version_made_by = zip::kBundleVersion,
                                     .system = zip::kUnix,
                                     .version_needed = zip::kBundleVersion,
                                     .entries_on_disk = entries_,
                                     .entries = entries_,
                                     .directory_size = size,
                                     .directory_offset = start});
  pending_ += zip::Encode(zip::End64Locator{.offset = start + size});
  pending_ += zip::Encode(
      zip::End{.entries_on_disk = zip::Narrow<uint16_t>(entries_),
               .entries = zip::Narrow<uint16_t>(entries_),
               .directory_size = zip::Narrow<uint32_t>(size),
               .directory_offset = zip::Narrow<uint32_t>(start),
               .comment_size = static_cast<uint16_t>(comment.size())});
  pending_ += comment;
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
