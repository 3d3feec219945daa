#include "reader.h"

#include <deque>

#include "mortise/sdk/fork.h"
#include "open_file.h"

namespace mortise::sftp {
namespace {

// 8 MiB for each call.
constexpr size_t kMostUnansweredReads = 256;

// A file that is open for reading, and what it was then.
struct Opened {
  std::shared_ptr<OpenFile> file;
  Attrs attrs;
};

absl::StatusOr<Opened> OpenForReading(const Context& context, Pool& pool,
                                      const std::string& remote) {
  MORTISE_ASSIGN_OR_RETURN(
      std::shared_ptr<OpenFile> file,
      OpenFile::Open(context, pool,
                     Request(Type::kOpen, remote, kForReading, Attrs()),
                     /*repeatable=*/true));
  MORTISE_ASSIGN_OR_RETURN(Attrs attrs, file->Describe(context));
  if (attrs.size != 0) return Opened{std::move(file), attrs};
  // A file in /proc has bytes, though its size is given as 0.
  MORTISE_RETURN_IF_ERROR(file->Use(context, [&](Session& session,
                                                 std::string_view handle) {
    const Request first_byte(Type::kRead, handle, uint64_t{0}, uint32_t{1});
    const absl::Status read =
        session.Await(context, session.Send(first_byte), Type::kData).status();
    if (read.ok()) attrs.size.reset();
    return absl::IsOutOfRange(read) ? absl::OkStatus() : read;
  }));
  return Opened{std::move(file), attrs};
}

// One call's reads, with many of them on their way at once.
class Download {
 public:
  // `size` is that of the file when it was opened.
  Download(Session& session, std::string_view handle,
           std::optional<uint64_t> size)
      : session_(session), handle_(handle), size_(size) {}

  absl::Status Run(const Context& context, std::span<Range> ranges) {
    const uint64_t end = size_.value_or(INT64_MAX);
    for (Range& range : ranges) {
      range.count = std::min<uint64_t>(range.data.size(),
                                       end - std::min(range.offset, end));
      for (uint64_t at = 0; at < range.count; at += kPieceSize) {
        Ask(range, at, std::min<uint64_t>(kPieceSize, range.count - at));
        MORTISE_RETURN_IF_ERROR(TakeAllBut(context, kMostUnansweredReads));
      }
    }
    return TakeAllBut(context, 0);
  }

 private:
  struct Piece {
    Range* range;
    uint64_t at;  // Within the range.
    uint32_t size;
    Session::Ticket ticket;
  };

  void Ask(Range& range, uint64_t at, uint64_t count) {
    const auto size = static_cast<uint32_t>(count);
    const uint64_t offset = range.offset + at;
    unanswered_.push_back(
        {&range, at, size,
         session_.Send(Request(Type::kRead, handle_, offset, size))});
  }

  absl::Status TakeAllBut(const Context& context, size_t count) {
    for (; unanswered_.size() > count; unanswered_.pop_front()) {
      MORTISE_RETURN_IF_ERROR(Take(context, unanswered_.front()));
    }
    return absl::OkStatus();
  }

  absl::Status Take(const Context& context, const Piece& piece) {
    Range& range = *piece.range;
    auto reply = session_.Await(context, piece.ticket, Type::kData);
    if (absl::IsOutOfRange(reply.status())) {
      range.count = std::min(range.count, piece.at);
      if (!size_) return absl::OkStatus();
      return WithMessage(ErrorForReason(MORTISE_REASON_VERSION_CHANGED),
                         "the file has become shorter since it was opened");
    }
    MORTISE_RETURN_IF_ERROR(reply.status());
    const std::string_view data = reply->Text();
    if (data.empty() || data.size() > piece.size) {
      return Malformed("data of an impossible length");
    }
    data.copy(range.data.data() + piece.at, data.size());
    // A server may give less than was asked for, anywhere in the file.
    if (data.size() < piece.size) {
      Ask(range, piece.at + data.size(), piece.size - data.size());
    }
    return absl::OkStatus();
  }

  Session& session_;
  const std::string_view handle_;
  const std::optional<uint64_t> size_;
  std::deque<Piece> unanswered_;
};

// Reads through the handle that it opened, and so goes on reading that file
// when the name is given to another. Once its connection is lost it fails. It
// could open the name again, but a size and a time in seconds are too little to
// show that the file is still the same.
class FileReader final : public Reader {
 public:
  FileReader(FileInfo info, Pool& pool, std::string remote, Opened opened)
      : Reader(std::move(info)),
        pool_(pool),
        remote_(std::move(remote)),
        attrs_(opened.attrs),
        file_(std::move(opened.file)) {}

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    Range range{offset, data};
    MORTISE_RETURN_IF_ERROR(ReadRanges(context, {&range, 1}));
    return range.count;
  }

  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    MORTISE_ASSIGN_OR_RETURN(const auto file, FileOfThisProcess(context));
    return file->Use(context, [&](Session& session, std::string_view handle) {
      return Download(session, handle, attrs_.size).Run(context, ranges);
    });
  }

 private:
  // A forked child has no choice but to open the name again. That is why the
  // plugin does not claim pinned reads.
  absl::StatusOr<std::shared_ptr<OpenFile>> FileOfThisProcess(
      const Context& context) {
    {
      const std::lock_guard lock(mutex_);
      if (!file_->inherited()) return file_;
    }
    MORTISE_ASSIGN_OR_RETURN(const Opened again,
                             OpenForReading(context, pool_, remote_));
    if (again.attrs != attrs_) {
      return WithMessage(ErrorForReason(MORTISE_REASON_VERSION_CHANGED),
                         "the file has changed since the parent opened it");
    }
    const std::lock_guard lock(mutex_);
    if (file_->inherited()) file_ = again.file;
    return file_;
  }

  Pool& pool_;
  const std::string remote_;
  const Attrs attrs_;
  ForkSafeMutex mutex_;
  std::shared_ptr<OpenFile> file_;  // Guarded by `mutex_`.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Reader>> OpenFileReader(const Context& context,
                                                       Pool& pool,
                                                       std::string remote,
                                                       const FileInfo& found,
                                                       uint64_t wanted) {
  MORTISE_ASSIGN_OR_RETURN(Opened opened,
                           OpenForReading(context, pool, remote));
  FileInfo info = opened.attrs.Info(wanted);
  info.volume_id = found.volume_id;
  info.file_id = found.file_id;
  return std::make_unique<FileReader>(std::move(info), pool, std::move(remote),
                                      std::move(opened));
}

}  // namespace mortise::sftp
