// Making a blob from blocks, which show nowhere until their list is committed.

#ifndef MORTISE_PLUGINS_AZURE_BLOCKS_H_
#define MORTISE_PLUGINS_AZURE_BLOCKS_H_

#include <unordered_set>

#include "container.h"
#include "formats/digest.h"

namespace mortise::azure {

// The service wants the ids of all a blob's blocks to have one length, and
// keeps the blocks that another tool has abandoned for a week. They cannot be
// discarded without changing the blob, so an upload that meets such blocks
// takes over the length of their ids.
//
// One thread at a time. It must outlive the calls that it returns.
class Blocks final : public objects::Upload {
 public:
  Blocks(Container& container, objects::Target target)
      : container_(container), target_(std::move(target)) {}

  absl::StatusOr<uint64_t> Keep(const Context& context,
                                const objects::ObjectInfo& base) override;
  objects::Call Send(objects::Body part, bool last) override;
  absl::StatusOr<std::string> Complete(const Context& context) override;
  // The service has no way to discard blocks, but does so itself after a week.
  absl::Status CleanUp(const Context&) override { return absl::OkStatus(); }

  // Adds the next block. `request` is a PUT of the target that says where the
  // block's bytes come from, and has no query yet.
  objects::Call Stage(objects::Request request);

  // Whether Complete failed because another writer's commit came first.
  static bool WereDiscarded(const absl::Status& status);

 private:
  // Returns an id, in base64, that no other block of this blob has.
  absl::StatusOr<std::string> NewId();
  // Sets `id_length_` to a length that the service accepts, if there is one.
  absl::Status FindIdLength(const Context& context);

  Container& container_;
  const objects::Target target_;
  const std::string writer_ = cloud::NewToken();
  size_t id_length_ = 30;  // In bytes, before base64.
  enum class Search { kNotNeeded, kNeeded, kDone };
  Search search_ = Search::kNotNeeded;
  uint64_t ids_drawn_ = 0;
  std::unordered_set<std::string> taken_ids_;
  // The ids of the blob's blocks in order: those that stay, then the new ones.
  std::vector<std::string> kept_ids_;
  std::vector<std::string> new_ids_;
};

}  // namespace mortise::azure

#endif  // MORTISE_PLUGINS_AZURE_BLOCKS_H_
