#ifndef MORTISE_SDK_OBJECTS_BLOCKING_BLOCKING_SOURCE_H_
#define MORTISE_SDK_OBJECTS_BLOCKING_BLOCKING_SOURCE_H_

#include "blocking/runner.h"
#include "files/download.h"
#include "mortise/objects/blocking_bucket.h"

namespace mortise::objects {

// Reads objects through BlockingBucket::Get, whose bytes go straight to their
// places. They count only once Get has said which object they came from, so an
// attempt that fails is repeated from its start. Thread-safe.
class BlockingSource final : public Source {
 public:
  // Both outlive every job of the runner's.
  BlockingSource(Runner& runner, BlockingBucket& bucket)
      : Source(runner.resources()), runner_(runner), bucket_(bucket) {}

  Call Open(const ObjectRef& object, uint64_t offset, std::vector<Piece> sink,
            Opened opened) override;
  Call Fetch(const RemoteFile& file, uint64_t offset,
             std::vector<Piece> sink) override;

 private:
  struct Download;

  Call Start(std::shared_ptr<Download> download, Runner::Conclude conclude);

  Runner& runner_;
  BlockingBucket& bucket_;
};

// Refuses a description that lacks what the bucket's traits promise.
absl::Status CheckDescription(const Traits& traits, const ObjectInfo& info);

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_BLOCKING_BLOCKING_SOURCE_H_
