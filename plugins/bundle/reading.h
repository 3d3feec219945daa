// What all records of a ZIP file have in common. The format is that of PKWARE's
// APPNOTE.TXT.

#ifndef MORTISE_PLUGINS_BUNDLE_ZIP_H_
#define MORTISE_PLUGINS_BUNDLE_ZIP_H_

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

#include "mortise/sdk/filesystem.h"

namespace mortise::bundle {

inline constexpr std::string_view kLocalSignature = "PK\3\4";
inline constexpr std::string_view kCentralSignature = "PK\1\2";
inline constexpr size_t kLocalHeaderSize = 30;
inline constexpr size_t kCentralHeaderSize = 46;

// In a 32-bit field: the value is in the ZIP64 extra field.
inline constexpr uint32_t kSeeZip64 = 0xffffffff;

// Takes little-endian fields from the front of a record. Past its end they are
// zero or empty, and overran() says so.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  std::string_view Bytes(size_t count) {
    if (count > rest_.size()) {
      overran_ = true;
      return rest_ = {};
    }
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }

  uint8_t U8() { return Number<uint8_t>(); }
  uint16_t U16() { return Number<uint16_t>(); }
  uint32_t U32() { return Number<uint32_t>(); }
  uint64_t U64() { return Number<uint64_t>(); }

  size_t left() const { return rest_.size(); }
  bool overran() const { return overran_; }

 private:
  template <typename T>
  T Number() {
    T value = 0;
    const std::string_view bytes = Bytes(sizeof value);
    for (size_t i = 0; i < bytes.size(); ++i) {
      value |= static_cast<T>(static_cast<uint8_t>(bytes[i])) << (8 * i);
    }
    return value;
  }

  std::string_view rest_;
  bool overran_ = false;
};

template <typename... Pieces>
absl::Status Corrupt(const Pieces&... cause) {
  return Error(MORTISE_DATA_LOSS, "the archive is damaged: ", cause...,
               "; fetch or pack it again");
}

// For bytes that the archive's own records say are there.
inline absl::Status ReadExactly(const Context& context, Reader& file,
                                uint64_t offset, std::span<char> data) {
  if (data.empty()) return absl::OkStatus();
  MORTISE_ASSIGN_OR_RETURN(const uint64_t count,
                           file.ReadAt(context, offset, data));
  if (count == data.size()) return absl::OkStatus();
  return Corrupt("it ends early, at byte ", offset + count);
}

// The part of a read's buffer that a file of `size` bytes fills.
inline std::span<char> Clip(std::span<char> data, uint64_t offset,
                            uint64_t size) {
  return data.first(
      std::min<uint64_t>(data.size(), size - std::min(size, offset)));
}

}  // namespace mortise::bundle

#endif  // MORTISE_PLUGINS_BUNDLE_ZIP_H_
