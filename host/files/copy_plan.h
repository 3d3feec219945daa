#ifndef MORTISE_HOST_FILES_COPY_PLAN_H_
#define MORTISE_HOST_FILES_COPY_PLAN_H_

#include <string_view>

#include "files/carried_attributes.h"
#include "files/router.h"
#include "mortise/host.h"

namespace mortise::host {

// What one copy or move is to do.
struct CopyPlan {
  // Checks the options, and asks what the two stores can do.
  static absl::StatusOr<CopyPlan> Make(const Context& context, Router& files,
                                       std::string_view from,
                                       std::string_view to,
                                       const mortise_copy_options& options,
                                       bool moving);

  bool skips() const { return options.flags & MORTISE_COPY_SKIP_EXISTING; }
  bool keeps_links() const {
    return moving || (options.flags & MORTISE_COPY_KEEP_LINKS);
  }
  bool follows_all_links() const {
    return options.flags & MORTISE_COPY_FOLLOW_LINKS;
  }
  int64_t mode() const {
    return skips() ? MORTISE_WRITE_CREATE_ONLY : MORTISE_WRITE_REPLACE;
  }
  bool real_source() const { return source_can & MORTISE_FS_REAL_DIRECTORIES; }
  bool real_target() const { return target_can & MORTISE_FS_REAL_DIRECTORIES; }

  // Refuses a symlink that one of the stores could not read or make.
  absl::Status CheckCanCopyLinks() const;

  // Names the operation, its source and its target in an error. OK stays OK.
  absl::Status Refusal(const absl::Status& cause) const {
    return Refusal(cause, from, to);
  }
  // Does the same for one entry of a tree.
  absl::Status Refusal(const absl::Status& cause, std::string_view source,
                       std::string_view target) const;

  std::string_view from;
  std::string_view to;
  mortise_copy_options options;
  bool moving = false;
  uint64_t source_can = 0;  // The capabilities of the two stores.
  uint64_t target_can = 0;
  bool same_store = false;
  // Whether the stores offer to copy a file without sending its bytes here.
  bool store_copies = false;
  CarriedAttributes carried;
};

// Calls `attempt` with `attributes`, which are for the target `to`. For as long
// as the target refuses some that may be passed over, it calls it again with
// fewer, and then warns of what was left out.
// `accepts` is that of CarriedAttributes::AfterRefusal.
absl::Status GiveAttributes(
    Router& files, const CopyPlan& plan, std::string_view to,
    const FileAttributes& attributes,
    absl::FunctionRef<absl::Status(const FileAttributes&)> attempt,
    absl::FunctionRef<bool(const FileAttributes&)> accepts =
        [](const FileAttributes&) { return false; });

}  // namespace mortise::host

#endif  // MORTISE_HOST_FILES_COPY_PLAN_H_
