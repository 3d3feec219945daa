#include "end_record.h"

#include "base/integers.h"
#include "reading.h"
#include "zip/bundle.h"
#include "zip/records.h"

namespace mortise::bundle {
namespace {

constexpr size_t kEndSize = zip::kSizeOf<zip::End>;
constexpr size_t kLocatorSize = zip::kSizeOf<zip::End64Locator>;
constexpr size_t kZip64RecordsSize = zip::kSizeOf<zip::End64> + kLocatorSize;

// Gives the CRC in a bundle's comment, if it is that of this directory.
std::optional<uint32_t> CrcInComment(std::string_view comment,
                                     const EndRecord& record) {
  const std::string lead = zip::BundleCommentBeforeCrc(record.directory_offset,
                                                       record.directory_size);
  if (!record.zip64 || !comment.starts_with(lead)) return std::nullopt;
  return ParseInteger<uint32_t>(comment.substr(lead.size()), 16);
}

// `before` is what precedes the classic record. Gives the number of parts.
absl::StatusOr<uint32_t> ParseZip64(std::string_view before,
                                    EndRecord& record) {
  zip::Fields fields(before.substr(before.size() -
                                   std::min(before.size(), kZip64RecordsSize)));
  const auto end = fields.Take<zip::End64>();
  const auto locator = fields.Take<zip::End64Locator>();
  if (!end || !locator ||
      (locator->disks <= 1 &&
       locator->offset != end->directory_offset + end->directory_size)) {
    return Corrupt("its ZIP64 end record is missing or misplaced");
  }
  record.entries = end->entries;
  record.directory_size = end->directory_size;
  record.directory_offset = end->directory_offset;
  return locator->disks;
}

// Interprets `end`, which lies at `at` in the tail.
absl::StatusOr<EndRecord> ParseAt(std::string_view tail, uint64_t tail_offset,
                                  size_t at, const zip::End& end) {
  EndRecord record;
  bool split = end.disk != 0;
  record.entries = end.entries;
  record.directory_size = end.directory_size;
  record.directory_offset = end.directory_offset;
  const std::string_view comment = tail.substr(at + kEndSize, end.comment_size);

  uint64_t directory_end = tail_offset + at;
  record.zip64 =
      at >= kLocatorSize &&
      tail.substr(at - kLocatorSize).starts_with(zip::End64Locator::kSignature);
  if (record.zip64) {
    MORTISE_ASSIGN_OR_RETURN(const uint32_t parts,
                             ParseZip64(tail.substr(0, at), record));
    split &= parts > 1;
    directory_end -= kZip64RecordsSize;
  }
  if (split) {
    return Error(MORTISE_UNIMPLEMENTED,
                 "the archive is split into several files; join them with "
                 "`zip -s 0 ARCHIVE --out WHOLE`");
  }
  if (record.directory_size > directory_end ||
      record.directory_offset > directory_end - record.directory_size) {
    return Corrupt("its directory does not lie within it");
  }
  // Nothing else needs its comment, but a bundle's has a checksum.
  if (record.zip64 && comment.size() < end.comment_size &&
      zip::kBundleCommentStart.starts_with(
          comment.substr(0, zip::kBundleCommentStart.size()))) {
    return Corrupt("it is truncated");
  }
  record.is_bundle = comment.starts_with(zip::kBundleCommentStart);
  record.directory_crc = CrcInComment(comment, record);
  record.prefix_size =
      directory_end - record.directory_size - record.directory_offset;
  record.directory_offset += record.prefix_size;
  return record;
}

// Whether a directory starts where the record says, as far as the tail shows.
bool LeadsToDirectory(const EndRecord& record, std::string_view tail,
                      uint64_t tail_offset) {
  if (record.directory_size == 0) return record.prefix_size == 0;
  return record.directory_offset < tail_offset ||
         tail.substr(record.directory_offset - tail_offset)
             .starts_with(zip::CentralHeader::kSignature);
}

}  // namespace

// The signature may also occur in the comment, in an archive that is an entry,
// or in bytes that were added after the archive, such as a signer's. A record
// that ends the file is the true one. Failing that, it is the last that makes
// sense.
absl::StatusOr<EndRecord> ParseEndRecord(std::string_view tail,
                                         uint64_t tail_offset) {
  const size_t first_zero = tail.find_last_not_of('\0') + 1;
  std::optional<EndRecord> likely;
  for (size_t end = tail.size(); end >= kEndSize; --end) {
    const size_t at = end - kEndSize;
    const auto found = zip::Fields(tail.substr(at)).Take<zip::End>();
    if (!found) continue;
    const absl::StatusOr<EndRecord> record =
        ParseAt(tail, tail_offset, at, *found);
    // Some tools fill their last block with zeros, after the comment.
    const size_t comment_end = end + found->comment_size;
    if (comment_end >= first_zero && comment_end <= tail.size()) return record;
    if (!likely && record.ok() &&
        LeadsToDirectory(*record, tail, tail_offset)) {
      likely = *record;
    }
  }
  if (likely) return *likely;
  return Error(MORTISE_DATA_LOSS,
               "the archive has no end record: it is truncated, or is not a "
               "ZIP file");
}

}  // namespace mortise::bundle
