// A store as --speed sees it: through the host's router and default layers, as
// a program does, and with files whose every byte is known. Functions that give
// no status fail the measurement when the plugin fails.

#ifndef MORTISE_CONFORMANCE_SPEED_TIMED_STORE_H_
#define MORTISE_CONFORMANCE_SPEED_TIMED_STORE_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "speed/sampling.h"

namespace mortise::conformance {

// The sizes of one call, when latency and when throughput is measured.
inline constexpr uint64_t kSmallCall = 4 << 10;
inline constexpr uint64_t kLargeCall = 1 << 20;

// "4 KiB", or in bytes if that is not exact.
std::string SizeInWords(uint64_t bytes);

// A file, and what it should hold. A large one repeats its content, so that
// neither memory nor time is spent on making that.
class KnownFile {
 public:
  static KnownFile Holding(std::string uri, std::string content);
  static KnownFile OfSize(std::string uri, uint64_t size, uint64_t salt);

  const std::string& uri() const { return uri_; }
  uint64_t size() const { return size_; }
  // What a read should give. `count` is at most kLargeCall.
  std::string_view Slice(uint64_t offset, uint64_t count) const;
  // Fails unless `got` is what a read of `asked` bytes should give.
  void ExpectRead(uint64_t offset, uint64_t asked, std::string_view got) const;

 private:
  std::string uri_;
  uint64_t size_ = 0;
  uint64_t period_ = 1;
  std::string bytes_;  // One period, and as much of the next as a slice takes.
};

class TimedStore {
 public:
  // Makes the measurement's folder, if the store can be written.
  explicit TimedStore(Trial& trial);

  Trial& trial() const { return trial_; }
  FileSystem& files() const { return files_; }
  double patience() const { return PatienceOf(trial_.options()); }
  // The folder that has the files: its own, or the root that --expect is of.
  const std::string& folder() const { return folder_; }

  // Describes a file of kSmallCall bytes in the folder, and does not write it.
  KnownFile SmallFile(size_t number) const;
  // Opens, writes and commits.
  absl::Status Write(const KnownFile& file) const;
  std::unique_ptr<Reader> Open(const KnownFile& file, int64_t access) const;
  // Checks the file's size, and as much of its content as there is time for.
  void ExpectStored(const KnownFile& file) const;

  // Gives from 1 to `most` files to read. They are small and new, and as many
  // as there was time for; or in a read-only store, those of --expect.
  std::vector<KnownFile> SomeFiles(size_t most) const;

  struct Written {
    KnownFile file;
    double seconds = 0;
    bool filled_store = false;  // There was no room for a larger one.
  };
  // Writes ever larger files, until one takes long enough or is as large as is
  // allowed, and gives that one.
  Written WriteLargeFile() const;
  // The same, or in a read-only store the largest file of --expect.
  KnownFile LargeFile() const;

 private:
  bool writable() const { return trial_.subject().writable(); }
  uint64_t MostBytes() const;
  std::vector<KnownFile> ExpectedFiles() const;

  Trial& trial_;
  FileSystem& files_;
  std::string folder_;
};

// Fails unless the info has the file's size, or does not say.
void ExpectSizeOf(const KnownFile& file, const FileInfo& info);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SPEED_TIMED_STORE_H_
