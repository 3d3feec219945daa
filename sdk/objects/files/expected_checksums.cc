#include "files/expected_checksums.h"

#include "absl/strings/escaping.h"

namespace mortise::objects {

absl::StatusOr<ExpectedChecksums> ExpectedChecksums::Of(
    Bucket& bucket, const FileAttributes& given) {
  ExpectedChecksums expected(bucket);
  if (!given.checksums) return expected;
  const bool has_crc = bucket.NewChecksum("crc32c") != nullptr;
  for (const auto& [name, value] : *given.checksums) {
    if (name != "md5" && (name != "crc32c" || !has_crc)) {
      return Error(MORTISE_UNIMPLEMENTED, "the store has no checksum named ",
                   Quote(name), "; it has md5", has_crc ? " and crc32c" : "");
    }
    const size_t size = name == "md5" ? 16 : 4;
    std::string bytes = FromHex(value);
    if (bytes.size() != size) {
      return Error(MORTISE_INVALID_ARGUMENT, "the checksum ", name, " has ",
                   2 * size, " hex digits in lower case, unlike ",
                   Quote(value));
    }
    expected.digests_.push_back({name, std::move(bytes)});
  }
  expected.Restart();
  for (const Expected& digest : expected.digests_) {
    if (!digest.running) return NotOverridden("NewChecksum");
  }
  return expected;
}

std::string ExpectedChecksums::md5() const {
  for (const Expected& digest : digests_) {
    if (digest.name == "md5") return digest.bytes;
  }
  return "";
}

void ExpectedChecksums::Restart() {
  for (Expected& digest : digests_)
    digest.running = bucket_->NewChecksum(digest.name);
}

absl::Status ExpectedChecksums::Add(const Spool& bytes) {
  if (empty()) return absl::OkStatus();
  return bytes.ForEachPiece([&](std::string_view piece) {
    for (Expected& digest : digests_) digest.running->Add(piece);
    return absl::OkStatus();
  });
}

absl::Status ExpectedChecksums::Verify() {
  for (Expected& digest : digests_) {
    std::string found;
    if (absl::Base64Unescape(digest.running->Finish(), &found) &&
        found == digest.bytes) {
      continue;
    }
    return Error(MORTISE_DATA_LOSS, "the bytes have the ", digest.name, " ",
                 Hex(found), ", and should have ", Hex(digest.bytes));
  }
  return absl::OkStatus();
}

}  // namespace mortise::objects
