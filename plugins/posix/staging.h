#ifndef MORTISE_PLUGINS_POSIX_STAGING_H_
#define MORTISE_PLUGINS_POSIX_STAGING_H_

#include <memory>
#include <string>

#include "mortise/sdk/fork.h"
#include "posix.h"

namespace mortise::posix {

// A random name, .mortise-XXXX, for something that is not ready to be seen.
absl::StatusOr<std::string> TemporaryName();

// Waits until the names in a directory, which is at `path` from `base`, are on
// the disk.
absl::Status SyncDirectory(int base, const std::string& path);

// A file that nobody sees until it is published. Where the volume allows it has
// no name, so that not even a killed process leaves anything behind; elsewhere
// it is called .mortise-XXXX.
class StagingFile {
 public:
  // `directory` must outlive it.
  static absl::StatusOr<std::unique_ptr<StagingFile>> Create(
      int directory, mode_t mode, const WriteSettings& settings);
  ~StagingFile();

  int fd() const { return file_.get(); }

  // Gives it a name in the directory, in one step.
  absl::Status Publish(const std::string& name, bool replace);

  // The open file, after it has been published.
  Descriptor TakeFile() { return std::move(file_); }

 private:
  StagingFile(int directory, Descriptor file, std::string name)
      : directory_(directory), file_(std::move(file)), name_(std::move(name)) {}

  int Link(const std::string& name) const;

  int directory_;
  Descriptor file_;
  std::string name_;  // Its temporary name, if it has one.
  ProcessStamp stamp_;
};

}  // namespace mortise::posix

#endif  // MORTISE_PLUGINS_POSIX_STAGING_H_
