#include "stream.h"

#include <thread>

namespace mortise::http {
namespace {

using namespace objects;
using Clock = Context::Clock;

constexpr uint64_t kBlock = Fingerprints::kBlock;
// Reading through so many blocks takes about as long as a new request.
constexpr uint64_t kNearBlocks = 4;
constexpr uint64_t kMostKept = 1024 * kMiB;
// A block this often drains the sockets' buffers before a server times out.
constexpr std::chrono::seconds kLongestRest(1);

absl::Status Replaced() {
  return WithPrefix(VersionChanged(), "it was replaced while open");
}

}  // namespace

Stream::Stream(Resource& resource, Fingerprints& fingerprints, int64_t size)
    : resource_(resource),
      fingerprints_(fingerprints),
      size_(size),
      end_(size < 0 ? UINT64_MAX : size) {}

void Stream::Adopt(Answer answer) {
  Close();
  download_ = std::move(answer);
}

void Stream::Close() {
  download_.reset();
  blocks_read_ = 0;
}

void Stream::KeepAlive(const Context& context, uint64_t offset) {
  if (download_ && blocks_read_ * kBlock <= offset &&
      Clock::now() > last_block_time_ + kLongestRest) {
    ReadBlock(context).IgnoreError();
  }
}

absl::Status Stream::Open(const Context& context) {
  if (download_) return absl::OkStatus();
  auto answer = AskForAll(context, resource_);
  if (absl::IsNotFound(answer.status()))
    return WithPrefix(VersionChanged(), "it was removed while open");
  MORTISE_RETURN_IF_ERROR(answer.status());
  // The versions are not compared, since mirrors differ in them.
  if (size_ >= 0 && answer->file.size >= 0 && answer->file.size != size_)
    return Replaced();
  Adopt(*std::move(answer));
  return absl::OkStatus();
}

absl::StatusOr<std::optional<uint64_t>> Stream::ReadIfNear(
    const Context& context, uint64_t offset, std::span<char> data) {
  const uint64_t index = offset / kBlock;
  if (!download_ || index + 1 < blocks_read_ ||
      index > blocks_read_ + kNearBlocks) {
    return std::nullopt;
  }
  while (blocks_read_ <= index) {
    if (!ReadBlock(context).ok()) {
      MORTISE_RETURN_IF_ERROR(context.Check());
      return std::nullopt;
    }
  }
  return CopyFrom(block_, offset % kBlock, data);
}

absl::StatusOr<uint64_t> Stream::Read(const Context& context, uint64_t offset,
                                      std::span<char> data) {
  if (offset >= end_) return 0;
  const uint64_t index = offset / kBlock;
  // No byte is given out before all that came in ranges has been compared.
  const uint64_t to_compare = fingerprints_.blocks_with_ranges();
  if (index < std::exchange(last_wanted_, index) || index + 1 < to_compare)
    StartKeeping(context);
  while (fingerprints_.blocks() < to_compare)
    MORTISE_RETURN_IF_ERROR(Advance(context));

  if (kept_ && offset < kept_->size()) {
    data = data.first(std::min<uint64_t>(data.size(), kept_->size() - offset));
    MORTISE_RETURN_IF_ERROR(kept_->Read(offset, data));
    return data.size();
  }
  if (blocks_read_ > index + 1) Close();
  while (blocks_read_ <= index && offset < end_)
    MORTISE_RETURN_IF_ERROR(Advance(context));
  return offset < end_ ? CopyFrom(block_, offset % kBlock, data) : 0;
}

absl::Status Stream::Advance(const Context& context) {
  absl::Status status = Open(context);
  // A request that could not be made has had its retries.
  const bool was_open = status.ok();
  if (was_open) status = ReadBlock(context);
  if (!was_open || !absl::IsUnavailable(status)) return status;
  if (!backoff_) backoff_ = resource_.resources().NewBackoff();
  const auto next = backoff_->Next(status, Clock::now(), context.deadline());
  if (!next) {
    backoff_.reset();
    return status;
  }
  resource_.resources().Count("retries");
  while (Clock::now() < *next) {
    MORTISE_RETURN_IF_ERROR(context.Check());
    std::this_thread::sleep_until(std::min(
        *next, Clock::now() + std::chrono::milliseconds(kCheckIntervalMs)));
  }
  return absl::OkStatus();
}

// A failure closes the download.
absl::Status Stream::ReadBlock(const Context& context) {
  const uint64_t start = blocks_read_ * kBlock;
  const uint64_t known_blocks = fingerprints_.blocks();
  const absl::Status status = [&] {
    block_.resize(kBlock);
    MORTISE_ASSIGN_OR_RETURN(const size_t count,
                             download_->body->Read(context, block_));
    block_.resize(count);
    resource_.resources().Count("bytes_received", count);
    if (start + count > end_) return Replaced();
    if (count == kBlock && start + count == end_ && download_->file.size < 0) {
      char more[1];
      MORTISE_ASSIGN_OR_RETURN(const size_t extra,
                               download_->body->Read(context, more));
      if (extra > 0) return Replaced();
    }
    if (count < kBlock)
      MORTISE_RETURN_IF_ERROR(CheckEnd(context, start + count));
    return fingerprints_.AddBlock(blocks_read_, block_) ? absl::OkStatus()
                                                        : Replaced();
  }();
  if (!status.ok()) {
    Close();
    return status;
  }
  last_block_time_ = Clock::now();
  if (block_.size() < kBlock) end_ = start + block_.size();
  if (++blocks_read_ > known_blocks) backoff_.reset();
  KeepBlock(context);
  return absl::OkStatus();
}

// Fails as a cut does if the body has ended before the file.
absl::Status Stream::CheckEnd(const Context& context, uint64_t end) {
  const Answer& answer = *download_;
  bool early = false;
  if (end_ != UINT64_MAX || answer.file.size >= 0) {
    early = end < (end_ != UINT64_MAX ? end_ : answer.file.size);
  } else {
    early = answer.doubtful_size == end ||
            (answer.end_in_doubt && HasByteAt(context, resource_, end));
    MORTISE_RETURN_IF_ERROR(context.Check());
  }
  if (!early) return absl::OkStatus();
  return Error(MORTISE_UNAVAILABLE, "the reply ended after ", end,
               " bytes, before the end of the file");
}

void Stream::StartKeeping(const Context& context) {
  if (kept_) return;
  kept_.emplace(resource_.resources().budget());
  keeping_ = true;
  if (blocks_read_ > 0) KeepBlock(context);
}

// Where there is no room on the disk, going back only takes longer.
void Stream::KeepBlock(const Context& context) {
  if (!keeping_ || kept_->size() != (blocks_read_ - 1) * kBlock) return;
  keeping_ = kept_->size() < kMostKept && kept_->Spill(context, block_).ok();
}

}  // namespace mortise::http
