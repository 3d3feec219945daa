#ifndef MORTISE_HOST_FILES_DIRECTORY_COPIER_H_
#define MORTISE_HOST_FILES_DIRECTORY_COPIER_H_

#include "files/copy_plan.h"

namespace mortise::host {

// Makes the directories of one plan, each without its content, and gives them
// their attributes. Thread-safe. In each method, `source` describes the
// directory that is copied to `to`.
class DirectoryCopier {
 public:
  DirectoryCopier(Router& files, const CopyPlan& plan)
      : files_(files), plan_(plan) {}

  // A real directory that is ready to be filled.
  struct Begun {
    bool existed = false;
    // The permission bits that the copy may have given it. Those of them that
    // the source lacks are taken away at the end.
    uint32_t granted = 0;
  };

  // For a target with real directories. Makes one that its owner can fill, and
  // that is open to nobody else to whom the source is closed.
  absl::StatusOr<Begun> Begin(const Context& context, std::string_view to,
                              const FileInfo& source) const;

  // Gives that directory its attributes. Call it after the last write inside
  // it, which would change its time, and which its mode may forbid.
  absl::Status Finish(const Context& context, std::string_view to,
                      const FileInfo& source, const Begun& begun) const;

  // For an object store, in which a directory exists by what it holds. It needs
  // a marker only if it is empty, or has attributes that are worth a request.
  bool NeedsMarker(const FileInfo& source) const;
  absl::Status Mark(const Context& context, std::string_view to,
                    const FileInfo& source) const;

 private:
  // Gives a directory that exists the mode with which it is filled, and returns
  // the bits that it added. Finish reports it if the mode may not be changed.
  uint32_t PrepareExisting(const Context& context, std::string_view to,
                           uint32_t source_mode) const;
  absl::StatusOr<std::optional<uint32_t>> ModeOf(const Context& context,
                                                 std::string_view uri) const;
  absl::Status Set(const Context& context, std::string_view to,
                   const FileAttributes& attributes) const;

  Router& files_;
  const CopyPlan& plan_;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_FILES_DIRECTORY_COPIER_H_
