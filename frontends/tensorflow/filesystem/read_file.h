#ifndef MORTISE_FRONTENDS_TENSORFLOW_FILESYSTEM_READ_FILE_H_
#define MORTISE_FRONTENDS_TENSORFLOW_FILESYSTEM_READ_FILE_H_

#include <memory>
#include <span>
#include <string>

#include "base/mutex.h"
#include "filesystem/moment.h"
#include "mortise/host/host.h"
#include "mortise/sdk/fork.h"

namespace mortise::tensorflow {

// TensorFlow's random-access file. A store's reader stays with one version, but
// programs expect to see what is appended, as to a log of summaries. So this
// goes on to a later version that continues the one before. Thread-safe.
class ReadFile {
 public:
  static absl::StatusOr<std::unique_ptr<ReadFile>> Open(const Host& host,
                                                        std::string uri);

  // Gives the count, which is short only at the end of the file.
  absl::StatusOr<uint64_t> Read(uint64_t offset, std::span<char> data);

 private:
  struct Extent {
    uint64_t offset = 0;
    std::string bytes;
  };

  ReadFile(const Host& host, std::string uri, bool remote,
           std::unique_ptr<Reader> reader)
      : host_(host),
        uri_(std::move(uri)),
        remote_(remote),
        reader_(std::move(reader)) {}

  absl::StatusOr<uint64_t> ReadVersion(Reader& reader, uint64_t offset,
                                       std::span<char> data);
  // The version that continues `old`, or null if there is none.
  absl::StatusOr<std::shared_ptr<Reader>> Continuation(const Reader& old);

  const Host& host_;
  const std::string uri_;
  const bool remote_;
  const Moment opened_;

  ForkSafeMutex mutex_;
  std::shared_ptr<Reader> reader_ ABSL_GUARDED_BY(mutex_);
  // Some bytes that were given out, by which to know the file again.
  Extent sample_ ABSL_GUARDED_BY(mutex_);
  // What was fetched along with the byte that a seek reads.
  std::shared_ptr<const Extent> after_seek_ ABSL_GUARDED_BY(mutex_);
  bool has_ended_ ABSL_GUARDED_BY(mutex_) = false;
};

// A whole file in memory, aligned for use as a tensor.
absl::StatusOr<Buffer> MapFile(const Host& host, const std::string& uri);

}  // namespace mortise::tensorflow

#endif  // MORTISE_FRONTENDS_TENSORFLOW_FILESYSTEM_READ_FILE_H_
