// What the buckets of the three services have in common, on top of the kit.

#ifndef MORTISE_PLUGINS_CLOUD_OBJECTS_BUCKET_H_
#define MORTISE_PLUGINS_CLOUD_OBJECTS_BUCKET_H_

#include <memory>
#include <string>
#include <vector>

#include "client/replies.h"
#include "formats/digest.h"
#include "mortise/objects/http_bucket.h"
#include "objects/headers.h"

namespace mortise::cloud {

// A bucket of a service that has every optional part of the kit. Thread-safe.
class FullBucket : public objects::HttpBucket {
 public:
  // With `part_mib`, and then those of the kit.
  static std::vector<Option> Options(std::vector<Option> own);
  // What such a service can do, with the parts that `part_mib` asks for. The
  // plugin adds its own limits and rules.
  static absl::StatusOr<objects::Traits> TraitsFor(const Config& config,
                                                   int64_t least_part_mib);

  // `version_parameter` is a literal: the parameter of a query that names a
  // version of an object by its id.
  FullBucket(std::unique_ptr<objects::Client> client, objects::Traits traits,
             std::string_view version_parameter)
      : HttpBucket(std::move(client), std::move(traits)),
        version_parameter_(version_parameter) {}

  std::unique_ptr<objects::Checksum> NewChecksum(
      std::string_view algorithm) override;

  // Makes a request about an object one about the version that is meant.
  void AddVersionId(objects::Request& request,
                    const objects::ObjectRef& object) const;
  // Has a call describe an object from the headers of its reply.
  Parse DescribeInto(objects::ObjectInfo& info);

 private:
  const std::string_view version_parameter_;
};

// Waits for Bucket::Stat.
absl::StatusOr<objects::ObjectInfo> StatObject(const Context& context,
                                               objects::Bucket& bucket,
                                               std::string_view key);
// Waits for Bucket::Remove. An object that has gone is no error.
absl::Status RemoveObject(const Context& context, objects::Bucket& bucket,
                          std::string_view key);

// Gives the context in which to undo what a failed operation has begun. If the
// caller has given up, that is a moment of its own, and otherwise a while
// within the caller's.
Context TimeToUndo(const Context& context);

absl::Status VersionChanged();
// Reason CROSS_DEVICE, for a source that the service cannot copy by itself.
absl::Status OutOfReach(std::string_view why);
// Reason NOT_EMPTY, for a bucket that a listing shows as empty.
absl::Status HoldsOldVersions();

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_OBJECTS_BUCKET_H_
