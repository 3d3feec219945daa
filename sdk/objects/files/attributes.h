// The attributes that an object is to be stored with: those that a caller
// gives, those of the options, and those that it inherits, in that order.

#ifndef MORTISE_SDK_OBJECTS_FILES_ATTRIBUTES_H_
#define MORTISE_SDK_OBJECTS_FILES_ATTRIBUTES_H_

#include "files/claims.h"
#include "files/recorded.h"

namespace mortise::objects {

// Whether a header is among FileAttributes::properties.
bool IsProperty(std::string_view header);

// These give INVALID_ARGUMENT for a name or a value that the service cannot
// hold. They leave the checksums among `given` to the writer.

// For a new link or marker.
absl::StatusOr<StoredAttributes> AttributesForNew(const Bucket& bucket,
                                                  std::string_view key,
                                                  Kind kind,
                                                  const FileAttributes& given);

// The pairs of WriteOptions::metadata, which are stored as they are.
absl::StatusOr<StoredAttributes> PlainPairsOf(const WriteOptions& options);

// The attributes that a writer has been given. Those of a file that is being
// copied give way to the store's options, so these are left out.
FileAttributes GivenToWriter(const Bucket& bucket, const WriteOptions& options);

// For what a writer makes. The `plain` pairs rank below `given`. `base` is
// null, or the object to which the writer adds bytes.
absl::StatusOr<StoredAttributes> AttributesForWriter(
    const Bucket& bucket, std::string_view key, const FileAttributes& given,
    const StoredAttributes& plain, const StoredAttributes* base);

// For an object that keeps its content. The options play no part in this.
absl::StatusOr<StoredAttributes> AttributesForChange(
    const Bucket& bucket, std::string_view key, const ObjectInfo& object,
    const FileAttributes& given);

// For a copy of `source` that is named `key`.
StoredAttributes AttributesForCopy(const Bucket& bucket,
                                   const ObjectInfo& source,
                                   std::string_view key, bool keeps_time);

// Gives an object the attributes `given`, with no request if it has them. It
// fails with reason VERSION_CHANGED if another write has come between.
absl::Status ChangeAttributes(const Context& context, Bucket& bucket,
                              std::string_view key, const ObjectInfo& object,
                              const FileAttributes& given);
// How often reading or changing attributes starts again after such a write.
inline constexpr int kMostAttributeRaces = 20;

// What a service's metadata says, with the pairs that the bucket itself writes,
// such as a write's token, counted among `own`.
Recorded RecordedIn(const Bucket& bucket, const Fields& metadata, Kind kind);

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_ATTRIBUTES_H_
