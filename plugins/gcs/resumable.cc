#include "bucket.h"
#include "crc32c.h"

namespace mortise::gcs {
namespace {

using namespace cloud;
using namespace objects;

// Every chunk but the last is a multiple of this.
constexpr uint64_t kQuantum = 256 * kKiB;

// A part without the bytes at its start that the server has already.
class Remains final : public Content {
 public:
  Remains(Body part, uint64_t skipped)
      : part_(std::move(part)), skipped_(skipped) {}

  uint64_t size() const override { return part_.size() - skipped_; }
  absl::Status Read(uint64_t offset, std::span<char> data) const override {
    return part_.Read(skipped_ + offset, data).status();
  }
  absl::Status ForEachPiece(
      absl::FunctionRef<absl::Status(std::string_view)> visit) const override {
    uint64_t left = skipped_;
    return part_.ForEachPiece([&](std::string_view piece) {
      const uint64_t dropped = std::min(left, piece.size());
      left -= dropped;
      return visit(piece.substr(dropped));
    });
  }

 private:
  const Body part_;
  const uint64_t skipped_;
};

class Resumable final : public Upload {
 public:
  Resumable(GcsBucket& bucket, Url session)
      : bucket_(bucket), session_(std::move(session)) {}

  size_t width() const override { return 1; }

  Call Send(Body part, bool last) override {
    if (absl::Status status = crc_.Add(part); !status.ok()) return Call(status);
    start_ = end_;
    end_ += part.size();
    if (!last) return SendChunk(std::move(part), false);
    // Sending it is what makes the object.
    last_ = std::move(part);
    return Call(absl::OkStatus());
  }

  absl::StatusOr<std::string> Complete(const Context& context) override {
    MORTISE_RETURN_IF_ERROR(SendChunk(std::move(last_), true).Wait(context));
    return version_;
  }

  absl::Status CleanUp(const Context& context) override {
    if (!version_.empty()) return absl::OkStatus();
    const auto conclude = [&](const Request& request, Reply& reply) {
      // 499 is how it agrees; any other refusal is of a session that has ended.
      return reply.status / 100 == 4 && reply.status != 429
                 ? absl::OkStatus()
                 : bucket_.Verdict(request, reply);
    };
    return bucket_.client()
        .Start([&](const Context&) { return To("DELETE"); }, conclude)
        .Wait(context);
  }

 private:
  // The session's URL is all the authority that it takes.
  Request To(std::string_view method) const {
    return {.method = Cat(method),
            .origin = session_.origin,
            .path = Cat(session_.path, "?", session_.query)};
  }

  Call SendChunk(Body part, bool last) {
    const auto prepare = [this, part = std::move(part), last](const Context&) {
      Request request = To("PUT");
      request.publishes = last;
      const std::string total = last ? Cat(end_) : "*";
      if (last) request.Add("x-goog-hash", "crc32c=" + crc_.Finish());
      if (unsure_ || stored_ == end_) {
        request.Add("content-range", "bytes */" + total);
        return request;
      }
      // Bytes that it has already are ignored, and keep the chunk aligned.
      const uint64_t from = stored_ / kQuantum * kQuantum;
      request.Add("content-range",
                  Cat("bytes ", from, "-", end_ - 1, "/", total));
      request.body.content = std::make_shared<Remains>(part, from - start_);
      return request;
    };
    return bucket_.client().Start(
        prepare, [this, last](const Request& request, Reply& reply) {
          return Conclude(request, reply, last);
        });
  }

  absl::Status Conclude(const Request& request, const Reply& reply, bool last) {
    const bool asked = std::exchange(unsure_, true);
    if (reply.status != 308) {
      MORTISE_RETURN_IF_ERROR(bucket_.Verdict(request, reply));
      if (!last) return Malformed("the upload has ended before its last chunk");
      MORTISE_ASSIGN_OR_RETURN(const Json resource, JsonOf(reply));
      return Confirm(resource, crc_.Finish(), version_);
    }
    // "bytes=0-N", or no header if it has nothing.
    const std::string_view range = reply["range"];
    const uint64_t stored =
        range.starts_with("bytes=0-")
            ? ParseCount(range.substr(8)).value_or(-1) + uint64_t{1}
            : 0;
    if (stored < start_ || stored > end_) {
      return Error(MORTISE_DATA_LOSS, "the store says that it has ", stored,
                   " bytes of the upload, and should have from ", start_,
                   " to ", end_);
    }
    unsure_ = false;
    const bool further =
        stored > std::exchange(most_stored_, std::max(most_stored_, stored));
    stored_ = stored;
    if (stored == end_ && !last) return absl::OkStatus();
    if (further) return Progress();
    const absl::Status stuck =
        Error(MORTISE_UNAVAILABLE, "the store keeps no more of the upload");
    return asked ? Again(stuck) : stuck;
  }

  GcsBucket& bucket_;
  const Url session_;
  Crc32c crc_;
  uint64_t start_ = 0;  // Of the part that is being sent.
  uint64_t end_ = 0;
  uint64_t stored_ = 0;  // As the server last said.
  uint64_t most_stored_ = 0;
  bool unsure_ = false;  // A request has failed since then.
  Body last_;
  std::string version_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Upload>> BeginResumable(const Context& context,
                                                       GcsBucket& bucket,
                                                       const Target& target) {
  Request request = bucket.Making(target, "/upload" + bucket.PathOf());
  request.query.emplace_back("uploadType", "resumable");
  request.Add("content-type", "application/json");
  request.body.head = Resource(target, "");
  MORTISE_ASSIGN_OR_RETURN(const Reply reply,
                           bucket.Fetch(context, std::move(request)));
  auto session = ParseUrl(reply["location"]);
  if (!session.ok() ||
      (bucket.settings().endpoint.secure() && !session->secure())) {
    return Malformed("it gives no usable URL for the upload");
  }
  return std::make_unique<Resumable>(bucket, *std::move(session));
}

}  // namespace mortise::gcs
