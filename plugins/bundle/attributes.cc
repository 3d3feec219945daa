#include "attributes.h"

#include <sys/stat.h>

#include "zip/bundle.h"
#include "zip/extras.h"

namespace mortise::bundle {
namespace {

// As st_mode, or 0 for an entry that was not made on a Unix.
mode_t UnixModeOf(const zip::CentralHeader& header) {
  return header.system == zip::kUnix || header.system == zip::kMacOs
             ? header.unix_mode
             : 0;
}

// Whether this is what `mortise pack` writes for every file, private or not. To
// report it would open a copy to all, whatever the umask says. An entry that
// another tool has added to a bundle has a time and a mode of its own.
bool HasPlaceholderMode(const zip::CentralHeader& header) {
  return header.entry.dos_date == zip::kBundleDosDate &&
         (header.unix_mode == zip::kBundleFileMode ||
          header.unix_mode == zip::kBundleDirectoryMode);
}

}  // namespace

bool IsLink(const Record& record) {
  return S_ISLNK(UnixModeOf(record.header())) && record.size > 0 &&
         record.size <= kLongestLinkTarget && !record.name.ends_with('/');
}

FileAttributes AttributesOf(const Directory& directory, const Record& record,
                            uint64_t wanted) {
  FileAttributes all;
  const zip::CentralHeader header = record.header();
  const mode_t mode = UnixModeOf(header);
  if (mode != 0 && !S_ISLNK(mode) &&
      !(directory.is_bundle() && HasPlaceholderMode(header)))
    all.mode = mode & ALLPERMS;
  if (record.modified_ns() != 0) all.modified_ns = record.modified_ns();
  zip::ForEachExtra(record.extras(), [&](uint16_t id, std::string_view body) {
    if (id == zip::kUnixOwnerExtra) all.owner = zip::ParseUnixOwner(body);
    // To FileInfo a time of 0 means "unknown", but here it is a time.
    if (id == zip::kUnixTimeExtra && zip::ParseUnixTime(body))
      all.modified_ns = record.modified_ns();
  });
  // An encrypted entry may have zero in place of its CRC.
  if ((wanted & MORTISE_FILE_CHECKSUMS) && !record.name.ends_with('/') &&
      !(record.flags & zip::kEncryptedFlag)) {
    all.checksums.emplace().emplace(
        "crc32", Cat(absl::Hex(record.crc, absl::kZeroPad8)));
  }
  return all.Only(wanted);
}

}  // namespace mortise::bundle
