#include "filesystem/read_file.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace mortise::tensorflow {
namespace {

constexpr uint64_t kGFileBuffer = 512 << 10;
constexpr uint64_t kSampleSize = 256;
// How often one read follows a file that others keep adding to.
constexpr int kMostVersions = 8;

struct alignas(64) TensorBlock {
  char bytes[64];
};

bool VersionChanged(const absl::Status& status) {
  return ReasonOf(status) == MORTISE_REASON_VERSION_CHANGED;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ReadFile>> ReadFile::Open(const Host& host,
                                                         std::string uri) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t capabilities,
                           host.Capabilities({}, uri));
  MORTISE_ASSIGN_OR_RETURN(
      auto reader,
      host.files().OpenReader({}, uri, {.first_size = kGFileBuffer}));
  const bool remote = !(capabilities & MORTISE_FS_LOCAL);
  return std::unique_ptr<ReadFile>(
      new ReadFile(host, std::move(uri), remote, std::move(reader)));
}

absl::StatusOr<uint64_t> ReadFile::Read(uint64_t offset, std::span<char> data) {
  // It is declared before the locks, since releasing a reader may wait.
  std::shared_ptr<Reader> reader;
  bool had_ended = false;
  {
    const MutexLock lock(mutex_);
    reader = reader_;
    had_ended = has_ended_;
  }

  absl::StatusOr<uint64_t> count = ReadVersion(*reader, offset, data);
  bool outdated = VersionChanged(count.status());
  if (count.ok() && *count < data.size()) {
    // To open a small file and read it through should take one request.
    outdated = *count == 0 || had_ended || !opened_.recent();
  }
  for (int tries = 0; outdated && tries < kMostVersions; ++tries) {
    auto next = Continuation(*reader);
    if (VersionChanged(next.status())) continue;
    MORTISE_RETURN_IF_ERROR(next.status());
    if (!*next) break;
    reader = *std::move(next);
    count = ReadVersion(*reader, offset, data);
    outdated = VersionChanged(count.status());
  }
  if (!count.ok()) return count;

  const MutexLock lock(mutex_);
  if (reader->info().size > reader_->info().size) reader_.swap(reader);
  has_ended_ |= *count < data.size();
  const uint64_t size = std::min(*count, kSampleSize);
  if (size >= sample_.bytes.size()) {
    sample_.offset = offset + *count - size;
    sample_.bytes.assign(data.data() + *count - size, size);
  }
  return count;
}

// A seek reads the byte before its target, and the next call is for a buffer's
// worth after it. One request serves both.
absl::StatusOr<uint64_t> ReadFile::ReadVersion(Reader& reader, uint64_t offset,
                                               std::span<char> data) {
  if (!remote_ || reader.info().size == MORTISE_UNKNOWN_SIZE) {
    return reader.ReadAt({}, offset, data);
  }
  const auto size = static_cast<uint64_t>(reader.info().size);
  if (offset >= size) return 0;
  data = data.first(std::min(data.size(), size - offset));

  std::shared_ptr<const Extent> held;
  {
    const MutexLock lock(mutex_);
    held.swap(after_seek_);
  }
  if (!held || offset < held->offset ||
      offset + data.size() > held->offset + held->bytes.size()) {
    if (data.size() != 1) return reader.ReadAt({}, offset, data);
    Extent fetched{offset, {}};
    fetched.bytes.resize(std::min(1 + kGFileBuffer, size - offset));
    MORTISE_ASSIGN_OR_RETURN(const uint64_t count,
                             reader.ReadAt({}, offset, fetched.bytes));
    fetched.bytes.resize(count);
    held = std::make_shared<const Extent>(std::move(fetched));
  }
  const uint64_t count = CopyFrom(held->bytes, offset - held->offset, data);
  const MutexLock lock(mutex_);
  after_seek_ = std::move(held);
  return count;
}

absl::StatusOr<std::shared_ptr<Reader>> ReadFile::Continuation(
    const Reader& old) {
  if (old.info().size == MORTISE_UNKNOWN_SIZE) return nullptr;
  Extent sample;
  {
    const MutexLock lock(mutex_);
    sample = sample_;
  }

  auto opened = host_.files().OpenReader(
      {}, uri_, {.first_offset = sample.offset, .first_size = kSampleSize});
  if (absl::IsNotFound(opened.status())) return nullptr;
  MORTISE_ASSIGN_OR_RETURN(std::shared_ptr<Reader> next, std::move(opened));
  if (next->info().size <= old.info().size) return nullptr;
  std::string now(sample.bytes.size(), '\0');
  MORTISE_RETURN_IF_ERROR(next->ReadAt({}, sample.offset, now).status());
  if (now != sample.bytes) return nullptr;
  return next;
}

absl::StatusOr<Buffer> MapFile(const Host& host, const std::string& uri) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t capabilities,
                           host.Capabilities({}, uri));
  Buffer content;
  if (capabilities & MORTISE_FS_MAP) {
    MORTISE_ASSIGN_OR_RETURN(const auto reader,
                             host.files().OpenReader({}, uri, {}));
    MORTISE_ASSIGN_OR_RETURN(content, reader->Map({}));
  } else {
    MORTISE_ASSIGN_OR_RETURN(std::string bytes, host.ReadFile({}, uri));
    content = Buffer::Of(std::move(bytes));
  }
  const std::string_view bytes = content.view();
  if (bytes.empty()) {
    return Error(MORTISE_INVALID_ARGUMENT, "map ", Quote(uri), ": it is empty");
  }
  if (reinterpret_cast<uintptr_t>(bytes.data()) % alignof(TensorBlock) == 0) {
    return content;
  }
  auto blocks = std::make_unique<std::vector<TensorBlock>>(
      bytes.size() / sizeof(TensorBlock) + 1);
  const auto* copy = static_cast<const char*>(
      std::memcpy(blocks->data(), bytes.data(), bytes.size()));
  return Buffer::Holding({copy, bytes.size()}, std::move(blocks));
}

}  // namespace mortise::tensorflow
