#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>

#include "attributes.h"
#include "posix.h"

namespace mortise::posix {
namespace {

constexpr size_t kSmallRead = 1 << 20;

struct Mapping {
  void* address;
  size_t size;
  ~Mapping() { munmap(address, size); }
};

// The descriptor pins the file against replacement, and the size that was seen
// at opening pins it against appends.
class FileReader final : public Reader {
 public:
  FileReader(Descriptor file, FileInfo info)
      : Reader(std::move(info)), file_(std::move(file)) {}

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    if (info().size == MORTISE_UNKNOWN_SIZE) {
      return ReadFully(context, file_.get(), offset, data);
    }
    const auto size = static_cast<uint64_t>(info().size);
    data = data.first(std::min(data.size(), size - std::min(size, offset)));
    // The usual read is one system call, made from here: after one, the return
    // from each function that led to it is mispredicted.
    if (data.size() <= kSmallRead && context.CheckCode() == MORTISE_OK &&
        pread(file_.get(), data.data(), data.size(),
              static_cast<off_t>(offset)) == std::ssize(data)) {
      return data.size();
    }
    MORTISE_ASSIGN_OR_RETURN(const size_t count,
                             ReadFully(context, file_.get(), offset, data));
    if (count < data.size()) {
      return WithPrefix(ErrorForReason(MORTISE_REASON_VERSION_CHANGED),
                        "it was truncated while open");
    }
    return count;
  }

  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    return ReadEachRange(context, *this, ranges);
  }

  absl::StatusOr<Buffer> Map(const Context& context) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (info().size == MORTISE_UNKNOWN_SIZE) {
      return Error(MORTISE_FAILED_PRECONDITION,
                   "a file of unknown size cannot be mapped");
    }
    const auto size = static_cast<size_t>(info().size);
    if (size == 0) return Buffer();
    void* address = mmap(nullptr, size, PROT_READ, MAP_SHARED, file_.get(), 0);
    if (address == MAP_FAILED) return ErrorForErrno(errno);
    return Buffer::Holding(
        {static_cast<const char*>(address), size},
        std::unique_ptr<Mapping>(new Mapping{address, size}));
  }

 private:
  Descriptor file_;
};

// A pipe or a terminal, which can only be read from front to back.
class StreamReader final : public Reader {
 public:
  StreamReader(Descriptor stream, FileInfo info)
      : Reader(std::move(info)), stream_(std::move(stream)) {}

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    // Claims the position, so that a second thread is refused.
    uint64_t expected = offset;
    if (offset == kClaimed ||
        !position_.compare_exchange_strong(expected, kClaimed)) {
      return Error(MORTISE_FAILED_PRECONDITION,
                   "a pipe or terminal can only be read in order");
    }
    size_t done = 0;
    while (done < data.size()) {
      // After a failure it stays claimed: bytes may have been consumed.
      MORTISE_ASSIGN_OR_RETURN(
          const size_t count,
          ReadSome(context, stream_.get(), data.subspan(done)));
      if (count == 0) break;
      done += count;
    }
    position_ = offset + done;
    return done;
  }

  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    return ReadEachRange(context, *this, ranges);
  }

 private:
  static constexpr uint64_t kClaimed = ~uint64_t{0};
  Descriptor stream_;
  std::atomic<uint64_t> position_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Reader>> OpenReader(const std::string& path,
                                                   const ReadHints& hints) {
  // Without O_NONBLOCK, opening a FIFO would wait where nothing can stop it.
  MORTISE_ASSIGN_OR_RETURN(
      Descriptor file,
      Descriptor::Check(
          open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)));
  FileStatus status{};
  MORTISE_RETURN_IF_ERROR(CheckErrno(StatOpen(file.get(), status)));
  FileInfo info = InfoOf(status);
  if (info.kind == Kind::kDirectory) return ErrorForErrno(EISDIR);
  if (hints.attributes) {
    MORTISE_ASSIGN_OR_RETURN(
        FileAttributes attributes,
        ReadAttributes(Inode(file.get()), status, hints.attributes));
    info.attributes = std::make_shared<FileAttributes>(std::move(attributes));
  }
  if (info.kind == Kind::kOther && !S_ISBLK(status.st_mode)) {
    return std::make_unique<StreamReader>(std::move(file), std::move(info));
  }
  if (status.st_blocks == 0 && IsInKernelTree(file.get())) {
    info.size = MORTISE_UNKNOWN_SIZE;
  }
  if (hints.access == MORTISE_ACCESS_RANDOM) {
    posix_fadvise(file.get(), 0, 0, POSIX_FADV_RANDOM);
  }
  return std::make_unique<FileReader>(std::move(file), std::move(info));
}

}  // namespace mortise::posix
