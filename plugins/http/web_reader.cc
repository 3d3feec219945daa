#include "web_reader.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "stream.h"

namespace mortise::http {
namespace {

using namespace objects;

// A smaller file comes as soon over the one connection that is open.
constexpr int64_t kWorthConnections = 8 * kMiB;

class WebReader final : public Reader {
 public:
  WebReader(std::shared_ptr<Resource> resource, const FileInfo& info,
            int64_t access)
      : Reader(info), file_{std::move(resource), "", info}, access_(access) {}

  // Each of these three is called at most once, before the first read.

  void UseRanges(Opening opening) {
    // What came with opening shows later which version was opened.
    if (opening.bytes) {
      uint64_t offset = opening.offset;
      opening.bytes
          ->ForEachPiece([&](std::string_view piece) {
            fingerprints_.AddRange(offset, piece);
            offset += piece.size();
            return absl::OkStatus();
          })
          .IgnoreError();
    }
    ranges_ = NewObjectReader(file_.source, "", {info()}, access_,
                              std::move(opening));
    way_ = Way::kRanges;
  }

  void UseLoneRange(Opening opening) {
    local().lone_range = std::move(opening);
  }

  void UseDownload(Answer answer) {
    Local& state = local();
    if (ranges_) way_ = Way::kFirstDownload;
    if (ranges_ && answer.strong_tag && info().size > kWorthConnections)
      state.probe = file_.Fetch(info().size - 1, {{nullptr, 1}});
    state.stream.Adopt(std::move(answer));
  }

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    const uint64_t size = info().size < 0 ? INT64_MAX : info().size;
    if (offset >= size) return 0;
    data = data.first(std::min<uint64_t>(data.size(), size - offset));
    uint64_t done = 0;
    if (way_ == Way::kFirstDownload) {
      MORTISE_ASSIGN_OR_RETURN(done, ReadFirstDownload(context, offset, data));
    }
    if (done == data.size()) return done;
    if (way_ == Way::kRanges) {
      const std::span<char> rest = data.subspan(done);
      const auto count = ranges_->ReadAt(context, offset + done, rest);
      if (count.ok() &&
          fingerprints_.AddRange(offset + done, {rest.data(), rest.size()})) {
        KeepDownloadAlive(context, offset);
        return data.size();
      }
      MORTISE_RETURN_IF_ERROR(TurnToStream(context, count.status()));
    }
    MORTISE_ASSIGN_OR_RETURN(
        const uint64_t count,
        ReadStream(context, offset + done, data.subspan(done)));
    return done + count;
  }

  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (way_ == Way::kFirstDownload && ranges.size() > 1) {
      MORTISE_ASSIGN_OR_RETURN(const auto turn, TakeTurn(context));
      LeaveFirstDownload();
    }
    if (way_ == Way::kRanges) {
      const absl::Status status = ranges_->ReadRanges(context, ranges);
      const auto record = [&](const Range& range) {
        return fingerprints_.AddRange(range.offset,
                                      {range.data.data(), range.count});
      };
      if (status.ok() && std::ranges::all_of(ranges, record)) return status;
      MORTISE_RETURN_IF_ERROR(TurnToStream(context, status));
    }
    return ReadEachRange(context, *this, ranges);
  }

 private:
  // A reader only ever moves down this list.
  enum class Way {
    // The download that opened the file, for as long as reads are in order.
    kFirstDownload,
    kRanges,
    kStream,
  };

  // What a forked child starts afresh.
  struct Local {
    explicit Local(WebReader* reader)
        : stream(reader->resource(), reader->fingerprints_,
                 reader->info().size) {}

    std::mutex turn;  // Guards the members below, and changes of way.
    Stream stream;
    // The range that opened a file with no version. One reply is of one
    // version, so it serves reads until the first that needs the stream.
    Opening lone_range;
    // Finds out, beside the first download, whether ranges work. Nobody waits
    // for it, since the server may serve one connection at a time.
    std::optional<Call> probe;
  };

  Resource& resource() { return static_cast<Resource&>(*file_.source); }
  Local& local() { return local_.Get(this); }

  absl::StatusOr<std::unique_lock<std::mutex>> TakeTurn(
      const Context& context) {
    std::unique_lock turn(local().turn, std::defer_lock);
    while (!turn.try_lock()) {
      MORTISE_RETURN_IF_ERROR(context.Check());
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return turn;
  }

  // Gives the count, which is short if the rest must come in another way.
  absl::StatusOr<uint64_t> ReadFirstDownload(const Context& context,
                                             uint64_t offset,
                                             std::span<char> data) {
    MORTISE_ASSIGN_OR_RETURN(const auto turn, TakeTurn(context));
    Local& state = local();
    uint64_t done = 0;
    while (done < data.size() && way_ == Way::kFirstDownload) {
      bool ranges_work = false;
      if (state.probe && state.probe->Poll(context)) {
        ranges_work = state.probe->Wait(context).ok();
        state.probe.reset();
      }
      MORTISE_ASSIGN_OR_RETURN(
          const std::optional<uint64_t> count,
          state.stream.ReadIfNear(context, offset + done, data.subspan(done)));
      done += count.value_or(0);
      if (!count) {
        LeaveFirstDownload();
      } else if (ranges_work) {
        // The download stays open, since a link may lapse while it is in use.
        way_ = Way::kRanges;
      }
    }
    return done;
  }

  absl::StatusOr<uint64_t> ReadStream(const Context& context, uint64_t offset,
                                      std::span<char> data) {
    MORTISE_ASSIGN_OR_RETURN(const auto turn, TakeTurn(context));
    Local& state = local();
    const auto& [first, bytes] = state.lone_range;
    if (bytes && offset >= first &&
        offset + data.size() <= first + bytes->size()) {
      MORTISE_RETURN_IF_ERROR(bytes->Read(offset - first, data));
      fingerprints_.AddRange(offset, {data.data(), data.size()});
      return data.size();
    }
    state.lone_range = {};
    uint64_t done = 0;
    while (done < data.size()) {
      MORTISE_ASSIGN_OR_RETURN(
          const uint64_t count,
          state.stream.Read(context, offset + done, data.subspan(done)));
      if (count == 0) break;
      done += count;
    }
    return done;
  }

  void KeepDownloadAlive(const Context& context, uint64_t offset) {
    Local& state = local();
    if (const std::unique_lock turn(state.turn, std::try_to_lock); turn)
      state.stream.KeepAlive(context, offset);
  }

  // The caller has the turn. The download is closed, since the server may
  // answer nothing else while it is open.
  void LeaveFirstDownload() {
    if (way_ != Way::kFirstDownload) return;
    local().probe.reset();
    local().stream.Close();
    way_ = Way::kRanges;
  }

  // Gives up ranges after their `failure`, which is OK if another thread has
  // given them up already.
  absl::Status TurnToStream(const Context& context,
                            const absl::Status& failure) {
    if (failure.ok() || context.CheckCode() != MORTISE_OK ||
        !fingerprints_.complete()) {
      return failure;
    }
    MORTISE_ASSIGN_OR_RETURN(const auto turn, TakeTurn(context));
    if (way_ == Way::kStream) return absl::OkStatus();
    // If the server is down or the file has changed its size, nothing is gained
    // by giving up ranges.
    MORTISE_RETURN_IF_ERROR(local().stream.Open(context));
    fingerprints_.Seal();
    way_ = Way::kStream;
    return absl::OkStatus();
  }

  const RemoteFile file_;
  const int64_t access_;
  Fingerprints fingerprints_;
  std::unique_ptr<Reader> ranges_;  // Null if ranges could mix two versions.
  std::atomic<Way> way_ = Way::kStream;
  PerProcess<Local> local_;
};

// Takes in the range that opened the file. What does not come now is asked for
// when it is read.
Opening Receive(const Context& context, Resources& resources, Answer& answer,
                FirstRange asked) {
  const ContentRange part = *answer.part;
  if (static_cast<uint64_t>(part.first) != asked.offset ||
      static_cast<uint64_t>(part.count) > asked.size) {
    return {};
  }
  Opening opening{asked.offset, std::make_unique<Spool>(resources.budget())};
  uint64_t arrived = 0;
  for (const Piece& piece :
       opening.bytes->Reserve(part.count, Need::kReadAhead)) {
    const uint64_t count =
        answer.body->Read(context, {piece.data, piece.size}).value_or(0);
    arrived += count;
    if (count < piece.size) break;
  }
  resources.Count("bytes_received", arrived);
  // A body of another length than was stated may not be that range at all.
  char more[1];
  if (arrived != static_cast<uint64_t>(part.count) ||
      answer.body->Read(context, more).value_or(1) != 0) {
    return {};
  }
  return opening;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Reader>> OpenWebReader(
    const Context& context, const std::shared_ptr<Resource>& resource,
    const ReadHints& hints) {
  const FirstRange first = FirstRangeFor(hints);
  const bool wants_all =
      hints.access == MORTISE_ACCESS_SEQUENTIAL && first.offset == 0;
  MORTISE_ASSIGN_OR_RETURN(
      Answer answer,
      wants_all ? AskForAll(context, *resource, hints.attributes)
                : AskForRange(context, *resource, first, hints.attributes));
  const bool has_version = !answer.file.version.empty();
  if (answer.part && !has_version && hints.first_size == 0) {
    const int64_t size = answer.file.size;
    answer.body = nullptr;
    MORTISE_ASSIGN_OR_RETURN(answer,
                             AskForAll(context, *resource, hints.attributes));
    if (answer.file.size < 0) answer.file.size = size;
  }
  auto reader =
      std::make_unique<WebReader>(resource, answer.file, hints.access);
  if (answer.part) {
    Opening opening = Receive(context, resource->resources(), answer, first);
    if (has_version) {
      reader->UseRanges(std::move(opening));
    } else {
      reader->UseLoneRange(std::move(opening));
    }
    return reader;
  }
  if (answer.file.size >= 0 && !answer.file.version.empty() &&
      !answer.refuses_ranges) {
    reader->UseRanges({});
  }
  reader->UseDownload(std::move(answer));
  return reader;
}

}  // namespace mortise::http
