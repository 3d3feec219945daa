#ifndef MORTISE_HOST_FILES_FILE_COPIER_H_
#define MORTISE_HOST_FILES_FILE_COPIER_H_

#include <optional>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "files/copy_plan.h"

namespace mortise::host {

// One file or symlink to copy.
struct FileToCopy {
  std::string from;
  FileInfo info;  // What stat or a listing has said of it.
  std::string to;
  // Whether to look at `to` first. It could hold a symlink, which must not be
  // written through, or the very file that `from` is a symlink to.
  bool inspect_target = false;
};

// Copies the files and symlinks of one plan, and reports its progress.
// Thread-safe.
class FileCopier {
 public:
  FileCopier(Router& files, const CopyPlan& plan)
      : files_(files), plan_(plan) {}

  // Opens a source with the attributes that the plan carries. `size` is what
  // the file is expected to have.
  absl::StatusOr<std::unique_ptr<Reader>> Open(
      const Context& context, std::string_view from,
      int64_t size = MORTISE_UNKNOWN_SIZE);

  // Counts a file that will be copied.
  void Announce() { Report(1, 0, 0); }
  // Counts a symlink as done that is followed instead of copied.
  void CountFollowed() { Report(0, 1, 0); }

  // Tells the plan's caller of an entry that could not be copied.
  void ReportFailure(const absl::Status& failure);

  // Whether the plan leaves files that exist, and a look shows one at `to`. It
  // looks only where that is cheaper than to be refused after the copying.
  bool IsSkipped(const Context& context, const FileInfo& source,
                 std::string_view to);

  // Refuses to write to `to` if a symlink is there.
  absl::Status CheckNoLinkAt(const Context& context, std::string_view from,
                             std::string_view to);

  // Copies a file as a file, or a symlink as a symlink. `reader` is null unless
  // the source is open already.
  absl::Status Copy(const Context& context, FileToCopy file,
                    std::unique_ptr<Reader> reader = nullptr);

  // Does what Copy does and gives true, or leaves a symlink to the caller and
  // gives false. A listing does not show which objects are symlinks, so this
  // may be the first to know, and then puts the link's attributes in `file`. A
  // service that copies its own objects copies such links too.
  absl::StatusOr<bool> CopyUnlessLink(const Context& context, FileToCopy& file,
                                      std::unique_ptr<Reader> reader = nullptr);

  // For a move, the sources that have arrived, by URI.
  std::vector<Entry> TakeCopied();

 private:
  // Gives nothing if the store cannot, and the bytes must be streamed.
  std::optional<absl::Status> CopyInStore(const Context& context,
                                          const FileToCopy& file);
  // A disk's own copy passes over metadata that the other volume cannot keep,
  // and a move must not then remove the source.
  absl::Status CheckMetadataArrived(const Context& context,
                                    const FileToCopy& file);
  absl::Status CopyLink(const Context& context, const FileToCopy& file);
  absl::Status Stream(const Context& context, const FileToCopy& file,
                      Reader& reader);
  // Writes and commits all that the reader has. `reported` is how many of the
  // bytes this and earlier attempts have reported.
  absl::Status Pump(const Context& context, const FileToCopy& file,
                    Reader& reader, Writer& writer, uint64_t& reported);
  // Counts a file that was copied or skipped, and gives any other outcome.
  absl::Status Conclude(const FileToCopy& file, const absl::Status& outcome);
  void Report(uint64_t found, uint64_t done, uint64_t bytes);

  Router& files_;
  const CopyPlan& plan_;

  Mutex mutex_;  // It is also held while a callback of the plan runs.
  mortise_copy_progress progress_ ABSL_GUARDED_BY(mutex_) =
      NewStruct<mortise_copy_progress>();
  std::vector<Entry> copied_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_FILES_FILE_COPIER_H_
