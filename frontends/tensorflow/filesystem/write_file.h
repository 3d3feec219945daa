#ifndef MORTISE_FRONTENDS_TENSORFLOW_FILESYSTEM_WRITE_FILE_H_
#define MORTISE_FRONTENDS_TENSORFLOW_FILESYSTEM_WRITE_FILE_H_

#include <memory>
#include <string>
#include <string_view>

#include "base/mutex.h"
#include "mortise/host/host.h"
#include "mortise/sdk/fork.h"

namespace mortise::tensorflow {

// TensorFlow's writable file. Programs treat it as they would a FILE*: threads
// share it, and what they wrote arrives even if they drop it or exit. After a
// failure every call gives that error. Thread-safe.
//
// In a forked child it belongs to the parent: appending is refused, and
// flushing, closing and releasing do nothing.
class WriteFile {
 public:
  // `mode` is a MORTISE_WRITE_ value. The file lives until Release.
  static absl::StatusOr<WriteFile*> Open(const Host& host, std::string uri,
                                         int64_t mode);
  // Closes the file if need be, and logs a failure.
  static void Release(WriteFile* file);

  absl::Status Append(std::string_view data);
  absl::StatusOr<int64_t> Tell();
  // Publishes what is new, if the store can do that before Close.
  absl::Status Flush();
  absl::Status Close();

 private:
  WriteFile(std::string uri, bool can_sync, int64_t position,
            std::unique_ptr<Writer> writer)
      : uri_(std::move(uri)),
        can_sync_(can_sync),
        position_(position),
        writer_(std::move(writer)) {}

  static void CloseAllAtExit();
  void CloseUnasked();
  absl::Status Refusal(std::string_view cause) const;
  absl::Status Failure() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Drain() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Note(absl::Status status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string uri_;
  const bool can_sync_;
  const ProcessStamp stamp_;

  Mutex mutex_;
  int64_t position_ ABSL_GUARDED_BY(mutex_);
  // Null once the file is closed or has failed.
  std::unique_ptr<Writer> writer_ ABSL_GUARDED_BY(mutex_);
  std::string buffer_ ABSL_GUARDED_BY(mutex_);
  // Whether the store shows all that was appended.
  bool published_ ABSL_GUARDED_BY(mutex_) = false;
  bool warned_ ABSL_GUARDED_BY(mutex_) = false;
  mortise_code failure_code_ ABSL_GUARDED_BY(mutex_) = MORTISE_OK;
  std::string failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::tensorflow

#endif  // MORTISE_FRONTENDS_TENSORFLOW_FILESYSTEM_WRITE_FILE_H_
