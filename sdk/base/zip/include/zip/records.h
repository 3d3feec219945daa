// The records of a ZIP file, as PKWARE's APPNOTE.TXT gives them. An archive is
// its entries, each a LocalHeader, the data and perhaps a DataDescriptor; then
// the directory, with a CentralHeader for each entry; then perhaps an End64 and
// its End64Locator; and last an End.

#ifndef MORTISE_ZIP_RECORDS_H_
#define MORTISE_ZIP_RECORDS_H_

#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string_view>

#include "zip/fields.h"

namespace mortise::zip {

// Methods of compression.
inline constexpr uint16_t kStored = 0;
inline constexpr uint16_t kDeflated = 8;

inline constexpr uint16_t kEncryptedFlag = 1 << 0;
inline constexpr uint16_t kDescriptorFlag = 1 << 3;
inline constexpr uint16_t kUtf8Flag = 1 << 11;

// The systems on which an entry can be made. Info-ZIP and PKWARE number NTFS
// differently.
enum System : uint8_t {
  kFat = 0,
  kUnix = 3,
  kNtfs = 10,
  kInfoZipNtfs = 11,
  kVfat = 14,
  kMacOs = 19
};

// In a 32-bit field, this says that the value is in a ZIP64 field or record.
inline constexpr uint32_t kSeeZip64 = 0xffffffff;

// The value for a narrow field, which is all ones if the value does not fit.
template <typename T>
constexpr T Narrow(uint64_t value) {
  return static_cast<T>(
      std::min<uint64_t>(value, std::numeric_limits<T>::max()));
}

// `crc` is that of the bytes before these.
inline uint32_t Crc32(std::string_view bytes, uint32_t crc = 0) {
  if (bytes.empty()) return crc;  // zlib takes a null pointer as a reset.
  return crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()),
                 bytes.size());
}

// The fields that both headers of an entry have.
struct EntryFields {
  uint16_t version_needed = 0;
  uint16_t flags = 0;
  uint16_t method = 0;
  uint16_t dos_time = 0;
  uint16_t dos_date = 0;
  uint32_t crc = 0;
  uint32_t stored_size = 0;
  uint32_t size = 0;
  uint16_t name_size = 0;
  uint16_t extras_size = 0;

  constexpr void ForEachField(auto each) {
    each(version_needed, flags, method, dos_time, dos_date, crc, stored_size,
         size, name_size, extras_size);
  }
};

// The name, the extra fields and the data follow it.
struct LocalHeader {
  static constexpr std::string_view kSignature = "PK\3\4";
  EntryFields entry{};

  constexpr void ForEachField(auto each) { entry.ForEachField(each); }
};

// It follows the data of an entry that has kDescriptorFlag. This is its form
// for an entry whose local header has a ZIP64 field.
struct DataDescriptor {
  static constexpr std::string_view kSignature = "PK\7\10";
  uint32_t crc = 0;
  uint64_t stored_size = 0;
  uint64_t size = 0;

  constexpr void ForEachField(auto each) { each(crc, stored_size, size); }
};

// The name, the extra fields and the comment follow it.
struct CentralHeader {
  static constexpr std::string_view kSignature = "PK\1\2";
  uint8_t version_made_by = 0;
  uint8_t system = 0;
  EntryFields entry{};
  uint16_t comment_size = 0;
  uint16_t disk = 0;
  uint16_t internal_attributes = 0;
  uint16_t dos_attributes = 0;
  uint16_t unix_mode = 0;  // As st_mode, if the system is a Unix.
  uint32_t offset = 0;     // Of the local header.

  constexpr void ForEachField(auto each) {
    each(version_made_by, system);
    entry.ForEachField(each);
    each(comment_size, disk, internal_attributes, dos_attributes, unix_mode,
         offset);
  }
};

struct End64 {
  static constexpr std::string_view kSignature = "PK\6\6";
  uint64_t size_of_rest = 44;  // The size of the fields after this one.
  uint8_t version_made_by = 0;
  uint8_t system = 0;
  uint16_t version_needed = 0;
  uint32_t disk = 0;
  uint32_t directory_disk = 0;
  uint64_t entries_on_disk = 0;
  uint64_t entries = 0;
  uint64_t directory_size = 0;
  uint64_t directory_offset = 0;

  constexpr void ForEachField(auto each) {
    each(size_of_rest, version_made_by, system, version_needed, disk,
         directory_disk, entries_on_disk, entries, directory_size,
         directory_offset);
  }
};

struct End64Locator {
  static constexpr std::string_view kSignature = "PK\6\7";
  uint32_t disk = 0;
  uint64_t offset = 0;  // Of the End64.
  uint32_t disks = 1;

  constexpr void ForEachField(auto each) { each(disk, offset, disks); }
};

// The archive's comment follows it.
struct End {
  static constexpr std::string_view kSignature = "PK\5\6";
  uint16_t disk = 0;
  uint16_t directory_disk = 0;
  uint16_t entries_on_disk = 0;
  uint16_t entries = 0;
  uint32_t directory_size = 0;
  uint32_t directory_offset = 0;
  uint16_t comment_size = 0;

  constexpr void ForEachField(auto each) {
    each(disk, directory_disk, entries_on_disk, entries, directory_size,
         directory_offset, comment_size);
  }
};

static_assert(kSizeOf<LocalHeader> == 30 && kSizeOf<CentralHeader> == 46 &&
              kSizeOf<End64> == 56 && kSizeOf<End64Locator> == 20 &&
              kSizeOf<End> == 22);

}  // namespace mortise::zip

#endif  // MORTISE_ZIP_RECORDS_H_
