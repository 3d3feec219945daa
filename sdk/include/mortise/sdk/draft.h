// Atomic commit for a store that can rename: a writer fills a draft under a
// hidden name beside its target, and a rename publishes it.
//
// All of this works through `bare`: the store without drafts, whose listings
// show every name. It needs Stat, OpenCursor, RemoveFile and a Rename that
// honours MORTISE_NO_REPLACE in one step. When a reply is lost, Rename gives
// UNAVAILABLE or the reason OUTCOME_UNKNOWN, and later calls connect again.

#ifndef MORTISE_SDK_DRAFT_H_
#define MORTISE_SDK_DRAFT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "mortise/sdk/filesystem.h"
#include "mortise/sdk/fork.h"

namespace mortise {

// The name of one draft, and the duty to publish or remove it. The plugin makes
// the file or the symlink at path() itself. It takes one call at a time.
class Draft {
 public:
  // Chooses the name, and sends nothing. `bare` must outlive the draft.
  Draft(FileSystem& bare, std::string_view target);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  // Abandons the draft, and waits up to 3 seconds for that. In a forked child
  // it does nothing.
  ~Draft();

  // In the target's directory. Its last name has 31 bytes, however long the
  // target's is.
  const std::string& path() const { return path_; }

  // Renames the draft, which is complete and has `size` bytes, to the target.
  // With MORTISE_NO_REPLACE in `flags`, exactly one of racing drafts wins. If
  // the reply is lost, this finds out what happened and finishes the rename. An
  // error without the reason OUTCOME_UNKNOWN means that nothing was published.
  absl::Status Publish(const Context& context, int64_t size, uint64_t flags);

  // Removes the draft unless it was published, and waits no longer than
  // `context` allows. Call it before the draft is destroyed within a call that
  // has a deadline. A draft that cannot be removed stays hidden.
  void Abandon(const Context& context);

 private:
  absl::Status Settle(const Context& context, int64_t size, uint64_t flags);

  FileSystem& bare_;
  std::string target_;
  std::string path_;
  bool finished_ = false;  // There is nothing left to remove.
  ProcessStamp stamp_;
};

// Gives INVALID_ARGUMENT if the last name of the path has the form of a
// draft's. Ask before making anything, since no listing would show it.
absl::Status RefuseDraftName(std::string_view path);

// Leaves the drafts out of a listing that is not recursive.
std::unique_ptr<Cursor> HideDrafts(std::unique_ptr<Cursor> cursor);

// Removes the drafts of a directory that holds nothing else, and gives whether
// there were any. Call it when a directory is refused as not empty, and then
// try again: a process that is killed leaves its drafts behind. A writer that
// loses its draft so fails at its commit, as it would on a local disk.
absl::StatusOr<bool> RemoveLoneDrafts(const Context& context, FileSystem& bare,
                                      std::string_view directory);

}  // namespace mortise

#endif  // MORTISE_SDK_DRAFT_H_
