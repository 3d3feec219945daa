#ifndef MORTISE_PLUGINS_GCS_CRC32C_H_
#define MORTISE_PLUGINS_GCS_CRC32C_H_

#include "objects/bucket.h"

namespace mortise::gcs {

// Its text is the big-endian value in base64, as the service gives it.
class Crc32c final : public objects::Checksum {
 public:
  // To go on after bytes whose checksum is `text`.
  static absl::StatusOr<Crc32c> After(std::string_view text);

  void Add(std::string_view bytes) override;
  absl::Status Add(const objects::Body& body);
  std::string Finish() override;

 private:
  uint32_t state_ = ~uint32_t{0};
};

}  // namespace mortise::gcs

#endif  // MORTISE_PLUGINS_GCS_CRC32C_H_
