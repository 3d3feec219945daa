#include "crc32c.h"

#include <arpa/inet.h>
#include <isa-l/crc.h>

#include <cstring>

#include "absl/strings/escaping.h"

namespace mortise::gcs {

absl::StatusOr<Crc32c> Crc32c::After(std::string_view text) {
  std::string bytes;
  uint32_t value = 0;
  if (!absl::Base64Unescape(Cat(text), &bytes) ||
      bytes.size() != sizeof value) {
    return objects::Malformed("an object has no CRC32C");
  }
  std::memcpy(&value, bytes.data(), sizeof value);
  Crc32c crc;
  crc.state_ = ~ntohl(value);
  return crc;
}

void Crc32c::Add(std::string_view bytes) {
  // The library counts in an int.
  for (std::string_view piece; !bytes.empty();
       bytes.remove_prefix(piece.size())) {
    piece = bytes.substr(0, 1 << 30);
    state_ = crc32_iscsi(
        reinterpret_cast<unsigned char*>(const_cast<char*>(piece.data())),
        static_cast<int>(piece.size()), state_);
  }
}

absl::Status Crc32c::Add(const objects::Body& body) {
  return body.ForEachPiece([&](std::string_view piece) {
    Add(piece);
    return absl::OkStatus();
  });
}

std::string Crc32c::Finish() {
  const uint32_t value = htonl(~state_);
  return cloud::Base64({reinterpret_cast<const char*>(&value), sizeof value});
}

}  // namespace mortise::gcs
