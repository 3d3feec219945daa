#ifndef MORTISE_SDK_OBJECTS_FILES_SOURCE_H_
#define MORTISE_SDK_OBJECTS_FILES_SOURCE_H_

#include <functional>
#include <memory>
#include <vector>

#include "calls/attempts.h"
#include "calls/text.h"

namespace mortise::objects {

struct RemoteFile;

// Where objects can be read in ranges: over HTTP, or through a vendor's
// blocking function. Thread-safe.
class internal::Source {
 public:
  // Takes the description of an object, and the place in it of the `count`
  // bytes that have been put at the start of the sink.
  using Opened =
      std::function<void(ObjectInfo object, uint64_t offset, uint64_t count)>;

  explicit Source(Resources& resources) : resources_(resources) {}
  virtual ~Source() = default;

  Resources& resources() const { return resources_; }

  // Describes an object, and fetches with the same request what it can of the
  // bytes from `offset`, or failing that from 0. The sink is not empty.
  virtual Call Open(const ObjectRef& object, uint64_t offset,
                    std::vector<Piece> sink, Opened opened) = 0;
  // See RemoteFile::Fetch. The file outlives the call.
  virtual Call Fetch(const RemoteFile& file, uint64_t offset,
                     std::vector<Piece> sink) = 0;
  // Starts a digest of the kind that ObjectInfo::checksum is, or gives null.
  virtual std::unique_ptr<Checksum> NewChecksum() { return nullptr; }

 private:
  Resources& resources_;
};
using internal::Source;

// The result does not keep the bucket alive.
inline std::shared_ptr<Source> SourceOf(const Bucket& bucket) {
  return {std::shared_ptr<Source>(), &internal::Access::SourceOf(bucket)};
}

inline Resources& ResourcesOf(const Bucket& bucket) {
  return internal::Access::SourceOf(bucket).resources();
}

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_SOURCE_H_
