#ifndef MORTISE_SDK_OBJECTS_FILES_EXPECTED_CHECKSUMS_H_
#define MORTISE_SDK_OBJECTS_FILES_EXPECTED_CHECKSUMS_H_

#include <memory>
#include <vector>

#include "files/claims.h"

namespace mortise::objects {

// The checksums that a writer was given, and those of the bytes that it has
// sent. One thread at a time.
class ExpectedChecksums {
 public:
  // Gives UNIMPLEMENTED for an algorithm whose digest the store would not keep,
  // and INVALID_ARGUMENT for a value that is not such a digest.
  static absl::StatusOr<ExpectedChecksums> Of(Bucket& bucket,
                                              const FileAttributes& given);

  bool empty() const { return digests_.empty(); }
  // The MD5 that was given, as raw bytes, or "".
  std::string md5() const;

  // Forgets the bytes that have been added.
  void Restart();
  absl::Status Add(const Spool& bytes);
  // Gives DATA_LOSS unless the bytes match. Restart comes before any more.
  absl::Status Verify();

 private:
  struct Expected {
    std::string name;
    std::string bytes;
    std::unique_ptr<Checksum> running{};
  };

  explicit ExpectedChecksums(Bucket& bucket) : bucket_(&bucket) {}

  Bucket* bucket_;
  std::vector<Expected> digests_;
};

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_EXPECTED_CHECKSUMS_H_
