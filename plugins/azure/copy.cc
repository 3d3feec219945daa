// Copying a blob within its account.
//
// The service's own Copy Blob empties its target first, and leaves it so if the
// copy fails. It is therefore used only where the target's name is free. A blob
// is replaced by staging blocks and committing them, as a writer does.

#include <thread>

#include "blocks.h"
#include "container.h"
#include "formats/settings.h"

namespace mortise::azure {
namespace {

using namespace cloud;
using namespace objects;

// The service's limit on a copy that is finished before it answers.
constexpr uint64_t kLargestSynchronousCopy = 256 * kMiB;
constexpr uint64_t kCopiedBlock = 64 * kMiB;
// How often a copy starts again because another writer discarded its blocks.
constexpr int kMostDiscards = 8;

// Whether the service has turned down one way of copying, so that the next is
// worth a try. The last way reports what is really wrong, if anything is.
bool TurnedDown(const absl::Status& status) {
  if (ReasonOf(status) == MORTISE_REASON_OUTCOME_UNKNOWN) return false;
  if (NameOf(status) == "ContainerNotFound") return false;
  if (NameOf(status) == "CannotVerifyCopySource") return true;
  return DetailOf(status, "http_status") && !absl::IsUnavailable(status);
}

// One copy. Each way of making it returns the target's version.
class BlobCopy {
 public:
  BlobCopy(const Context& context, Container& container, std::string_view from,
           const ObjectInfo& source, Target target)
      : context_(context),
        container_(container),
        from_(from),
        source_(source),
        size_(source.file.size),
        target_(std::move(target)) {}

  absl::StatusOr<std::string> Run() {
    // Only Copy Blob can make an append blob or a page blob, so those go that
    // way at any size. It cannot change the properties.
    if (SameProperties(source_.attributes.headers,
                       target_.attributes.headers) &&
        (!IsBlockBlob() || size_ <= kLargestSynchronousCopy)) {
      auto version = OntoFreeName();
      const bool goes_on = absl::IsAlreadyExists(version.status())
                               ? !target_.create_only()
                               : TurnedDown(version.status());
      if (!goes_on) return version;
    }
    for (int discards = 0;; ++discards) {
      auto version = ByBlocks();
      if (!Blocks::WereDiscarded(version.status()) ||
          InDoubt(version.status()) || discards == kMostDiscards) {
        return version;
      }
    }
  }

 private:
  bool IsBlockBlob() const {
    return FirstOf({ValueOf(source_.attributes.headers, kBlobType),
                    "BlockBlob"}) == "BlockBlob";
  }

  std::string SourcePath() const {
    return Cat("/",
               Escape(FirstOf({source_.other_bucket, container_.name()}), "$"),
               "/", Escape(from_, "/"));
  }

  // A PUT of the target whose bytes come from this version of the source.
  Request FromSource() const {
    const Url& endpoint = container_.settings().account.endpoint;
    Request request = container_.For("PUT", target_.key);
    request.Add(kCopySource, Cat(endpoint.origin, endpoint.path, SourcePath()));
    request.Add("x-ms-source-if-match", Cat("\"", source_.file.version, "\""));
    request.slow = true;
    return request;
  }

  absl::StatusOr<std::string> OntoFreeName() {
    Target fresh = target_;
    fresh.condition = "";
    Request request = FromSource();
    if (IsBlockBlob()) {
      request.Add("x-ms-requires-sync", "true");
      AddScope(request, fresh);
    }
    AddTierAndTags(request, fresh);
    // Given no metadata, the service keeps the source's. The token has to be
    // added only if the copy cannot simply be made again.
    const bool marked = target_.create_only() || !IsBlockBlob();
    StoredAttributes had = source_.attributes;
    if (!marked) {
      Unmark(had);
      Unmark(fresh.attributes);
    }
    if (!SamePairs(had.custom, fresh.attributes.custom))
      AddMetadata(request, fresh);
    AddCondition(request, fresh);
    request.publishes = true;
    const auto reply = container_.Fetch(context_, std::move(request));
    if (reply.ok()) {
      if ((*reply)["x-ms-copy-status"] == "success")
        return Unquote((*reply)["etag"]);
      return Await(Cat((*reply)["x-ms-copy-id"]));
    }
    if (!marked || !InDoubt(reply.status()) ||
        absl::IsUnimplemented(reply.status())) {
      return reply.status();
    }
    return AfterLostReply(fresh, reply.status());
  }

  // Learns from the token whether the request for a copy onto a free name took
  // effect, though it ended in `failure`.
  absl::StatusOr<std::string> AfterLostReply(const Target& fresh,
                                             const absl::Status& failure) {
    const auto found = StatObject(context_, container_, fresh.key);
    // The token shows that a copy was begun, and not that it has ended.
    if (found.ok() && ValueOf(found->attributes.custom, kWriteToken) ==
                          ValueOf(fresh.attributes.custom, kWriteToken)) {
      return Await("");
    }
    const bool refused = absl::IsAlreadyExists(failure) ||
                         ReasonOf(failure) == MORTISE_REASON_VERSION_CHANGED;
    if (refused && found.ok())
      return Error(MORTISE_ALREADY_EXISTS, "it exists");
    return WithReason(
        Error(refused ? MORTISE_ABORTED : CodeOf(failure), failure.message(),
              "; it is not known whether the write took effect"),
        MORTISE_REASON_OUTCOME_UNKNOWN);
  }

  // Waits for a copy that the service makes in the background. An empty `id`
  // stands for the one that the target has.
  absl::StatusOr<std::string> Await(std::string id) {
    constexpr std::chrono::milliseconds kStep(50);
    for (int round = 0;; ++round) {
      const auto reply =
          container_.Fetch(context_, container_.For("HEAD", target_.key));
      if (!reply.ok()) {
        Withdraw(id);
        return WithReason(reply.status(), MORTISE_REASON_OUTCOME_UNKNOWN);
      }
      if (id.empty()) id = (*reply)["x-ms-copy-id"];
      const std::string_view state = (*reply)["x-ms-copy-id"] == id
                                         ? (*reply)["x-ms-copy-status"]
                                         : "replaced by another write";
      if (state == "success") return Unquote((*reply)["etag"]);
      if (state != "pending") {
        Withdraw(id);
        return Error(MORTISE_ABORTED, "the copy has ended as ", Quote(state),
                     " ", Printable((*reply)["x-ms-copy-status-description"]));
      }
      for (int i = 0; i < std::min(round, 40) && context_.Check().ok(); ++i) {
        std::this_thread::sleep_for(kStep);
      }
    }
  }

  // Stops such a copy and removes the empty blob that it leaves, whether or not
  // the caller has given up.
  void Withdraw(const std::string& id) {
    const Context own = TimeToUndo(context_);
    Request abort =
        container_.For("PUT", target_.key, {{"comp", "copy"}, {"copyid", id}});
    abort.Add("x-ms-copy-action", "abort");
    container_.Fetch(own, std::move(abort)).IgnoreError();
    const auto left =
        container_.Fetch(own, container_.For("HEAD", target_.key));
    if (!left.ok() || (*left)["x-ms-copy-id"] != id) return;
    const std::string_view state = (*left)["x-ms-copy-status"];
    if (state != "aborted" && state != "failed") return;
    container_.Remove({target_.key, Unquote((*left)["etag"])})
        .Wait(own)
        .IgnoreError();
  }

  absl::StatusOr<std::string> ByBlocks() {
    if (size_ == 0) return container_.Put(context_, target_, {});
    Blocks blocks(container_, target_);
    const absl::Status staged = StageFromSource(blocks);
    if (staged.ok()) return blocks.Complete(context_);
    if (!TurnedDown(staged)) return staged;
    if (!source_.other_bucket.empty()) return Explain(staged);
    // The service cannot fetch the source. It is an emulator, or the account's
    // firewall shuts out the service itself.
    return container_.Bucket::Copy(context_, from_, source_, target_);
  }

  // Says why the service has turned down a source in another container. The
  // bytes of such a blob are for the host to carry, with its own credentials.
  absl::Status Explain(const absl::Status& refusal) {
    const auto now = container_.Fetch(context_, {"HEAD", "", SourcePath()});
    if (NameOf(now.status()) == "BlobNotFound" ||
        (now.ok() && Unquote((*now)["etag"]) != source_.file.version)) {
      return SourceChanged();
    }
    return OutOfReach(MessageOf(refusal));
  }

  absl::Status StageFromSource(Blocks& blocks) {
    const uint64_t step =
        std::max(kCopiedBlock, container_.traits().upload.PartSize(0, size_));
    Calls calls;
    for (uint64_t offset = 0; offset < size_; offset += step) {
      Request request = FromSource();
      request.Add("x-ms-source-range",
                  RangeHeader(offset, std::min(step, size_ - offset)));
      MORTISE_RETURN_IF_ERROR(calls.Add(
          context_, blocks.Stage(std::move(request)), blocks.width()));
    }
    return calls.Wait(context_);
  }

  const Context& context_;
  Container& container_;
  const std::string_view from_;
  const ObjectInfo& source_;
  const uint64_t size_;
  Target target_;
};

}  // namespace

absl::StatusOr<std::string> Container::Copy(const Context& context,
                                            std::string_view from,
                                            const ObjectInfo& source,
                                            const Target& target) {
  // No way of copying takes the tags along by itself.
  Target tagged = target;
  const absl::Status fetched =
      FetchTags(context, {Cat(from)}, tagged.attributes);
  MORTISE_RETURN_IF_ERROR(absl::IsNotFound(fetched) ? SourceChanged()
                                                    : fetched);
  auto version =
      BlobCopy(context, *this, from, source, std::move(tagged)).Run();
  if (NameOf(version.status()) != "InvalidBlobType") return version;
  return WithPrefix(version.status(),
                    "an append blob or a page blob cannot be replaced without "
                    "the risk of losing it, so remove the target first");
}

}  // namespace mortise::azure
