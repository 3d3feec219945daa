// The encoding that SSH, its agent and SFTP share: a number is big-endian, and
// a text is its length in 32 bits and then its bytes.

#ifndef MORTISE_PLUGINS_SFTP_SSH_FIELDS_H_
#define MORTISE_PLUGINS_SFTP_SSH_FIELDS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace mortise::sftp {

inline void PutField(std::string& bytes, uint32_t number) {
  for (int shift = 24; shift >= 0; shift -= 8) {
    bytes += static_cast<char>(number >> shift);
  }
}

inline void PutField(std::string& bytes, uint64_t number) {
  PutField(bytes, static_cast<uint32_t>(number >> 32));
  PutField(bytes, static_cast<uint32_t>(number));
}

inline void PutField(std::string& bytes, std::string_view text) {
  PutField(bytes, static_cast<uint32_t>(text.size()));
  bytes += text;
}

// Reads the fields of a message in turn, and trusts none of its lengths. A
// field that is not all there reads as empty, and makes ok() false.
class Fields {
 public:
  explicit Fields(std::string bytes) : bytes_(std::move(bytes)) {}

  bool ok() const { return ok_; }
  bool at_end() const { return at_ == bytes_.size(); }

  uint8_t Number8() { return static_cast<uint8_t>(Number(1)); }
  uint32_t Number32() { return static_cast<uint32_t>(Number(4)); }
  uint64_t Number64() { return Number(8); }
  // The result points into this object.
  std::string_view Text() { return Take(Number32()); }

 private:
  std::string_view Take(size_t count) {
    ok_ &= count <= bytes_.size() - at_;
    if (!ok_) return {};
    at_ += count;
    return std::string_view(bytes_).substr(at_ - count, count);
  }

  uint64_t Number(size_t width) {
    uint64_t number = 0;
    for (const unsigned char byte : Take(width)) number = number << 8 | byte;
    return number;
  }

  std::string bytes_;
  size_t at_ = 0;
  bool ok_ = true;
};

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_SSH_FIELDS_H_
