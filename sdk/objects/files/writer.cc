#include "files/writer.h"

#include <algorithm>

#include "files/attributes.h"
#include "files/download.h"
#include "files/expected_checksums.h"
#include "files/publish.h"

namespace mortise::objects {
namespace {

// How often an append starts again because another got in first.
constexpr int kMostAppendRaces = 100;
constexpr std::chrono::seconds kLandingTime{5};
// How much of a file that goes up in one put is kept in memory. The rest waits
// on disk, so that one large file does not take the whole budget.
constexpr uint64_t kLargestHeld = 32 * kMiB;

// Whether a store could have given this version. Some would take another text
// for a wildcard or a list.
bool CouldBeVersion(std::string_view text) {
  return !text.empty() && IsAscii(text) && !HasControlCharacter(text) &&
         text.find_first_of(" \"*,\\") == text.npos;
}

// Collects bytes into parts, and publishes them as one version of an object.
// Bytes that follow a sync, like those of an append, make a new version that
// begins with the last.
class ObjectWriter final : public Writer {
 public:
  ObjectWriter(Bucket& bucket, Target target, StoredAttributes plain,
               ExpectedChecksums checksums, const WriteOptions& options)
      : bucket_(bucket),
        limits_(bucket.traits().upload),
        budget_(ResourcesOf(bucket).budget()),
        target_(std::move(target)),
        given_(GivenToWriter(bucket, options)),
        plain_(std::move(plain)),
        checksums_(std::move(checksums)),
        size_hint_(options.size_hint),
        appends_(options.mode == MORTISE_WRITE_APPEND),
        extending_(appends_) {
    target_.attributes.md5 = checksums_.md5();
  }

  ~ObjectWriter() override {
    if (stamp_.inherited()) return;
    const Context unlimited;
    EndUpload(unlimited);
    for (const auto& upload : unswept_)
      CleanUp(unlimited, bucket_, *upload, target_.key);
  }

  absl::Status Write(const Context& context, std::string_view data) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    while (!data.empty()) {
      // A full part waits for the next byte, since it may be the only one.
      const uint64_t room =
          limits_.PartSize(parts_sent_, size_hint_) - buffer_->size();
      if (room > 0) {
        const std::string_view piece = data.substr(0, room);
        MORTISE_RETURN_IF_ERROR(Hold(context, piece));
        data.remove_prefix(piece.size());
      } else if (extending_) {
        MORTISE_RETURN_IF_ERROR(FindBase(context));
        MORTISE_RETURN_IF_ERROR(Rebase(context, *TakeBuffer()));
      } else {
        MORTISE_RETURN_IF_ERROR(SendPart(context, false));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Sync(const Context& context) override {
    return Publish(context).status();
  }

  absl::StatusOr<std::string> Commit(const Context& context) override {
    committing_ = true;
    auto version = Publish(context);
    published_ = nullptr;
    return version;
  }

 private:
  std::shared_ptr<Spool> TakeBuffer() {
    return std::exchange(buffer_, std::make_shared<Spool>(budget_));
  }

  // Whether adding to an object of this size sends it again.
  bool Resends(uint64_t size) const {
    return !TakesParts(bucket_) || size < limits_.resend_below;
  }

  // Keeps bytes for the next part: in memory, waiting for its own parts to give
  // some back if need be, and failing that on disk.
  absl::Status Hold(const Context& context, std::string_view data) {
    if (buffer_->size() % kSlabSize + data.size() >= kSlabSize) {
      MORTISE_RETURN_IF_ERROR(parts_.Poll(context));
    }
    while (true) {
      const size_t flying = parts_.size();
      const uint64_t room =
          TakesParts(bucket_)
              ? data.size()
              : kLargestHeld - std::min(kLargestHeld, buffer_->size());
      data.remove_prefix(buffer_->Append(
          data.substr(0, room), flying ? Need::kWriteBehind : Need::kWrite));
      if (data.empty()) return absl::OkStatus();
      if (flying == 0 || buffer_->spilled()) break;
      MORTISE_RETURN_IF_ERROR(parts_.WaitForFewerThan(context, flying));
    }
    ResourcesOf(bucket_).Count("bytes_spilled", data.size());
    return buffer_->Spill(context, data);
  }

  absl::Status BeginUpload(const Context& context, bool extends) {
    // Find out before the bytes go up, and not after.
    if (target_.create_only() &&
        StatObject(context, bucket_, target_.key).ok()) {
      return Error(MORTISE_ALREADY_EXISTS, "it exists");
    }
    Mark(bucket_, target_);
    auto begun = bucket_.BeginUpload(context, target_, size_hint_, extends);
    // A store may look at the condition now already.
    if (!begun.ok())
      return Settle(context, bucket_, target_, begun.status()).status();
    upload_ = *std::move(begun);
    share_.emplace(budget_);
    return absl::OkStatus();
  }

  absl::Status SendPart(const Context& context, bool last) {
    if (!upload_) MORTISE_RETURN_IF_ERROR(BeginUpload(context, false));
    if (parts_sent_ >= limits_.most_parts) {
      return Error(MORTISE_RESOURCE_EXHAUSTED, "the store takes at most ",
                   limits_.most_parts,
                   " parts; they must be larger (part_mib)");
    }
    MORTISE_RETURN_IF_ERROR(checksums_.Add(*buffer_));
    if (last) MORTISE_RETURN_IF_ERROR(checksums_.Verify());
    const uint64_t size = buffer_->size();
    ResourcesOf(bucket_).Count("bytes_sent", size);
    size_ += size;
    ++parts_sent_;
    MORTISE_RETURN_IF_ERROR(parts_.WaitForFewerThan(context, upload_->width()));
    MORTISE_RETURN_IF_ERROR(
        parts_.Add(context, upload_->Send({.content = TakeBuffer()}, last)));
    if (last) return parts_.Wait(context);
    // The next part is filled once it fits in this writer's share.
    const uint64_t fit = share_->bytes(Need::kWriteBehind) / size;
    return parts_.WaitForFewerThan(context, std::max<uint64_t>(fit, 1));
  }

  // What the context leaves no time for is left to the destructor.
  void EndUpload(const Context& context) {
    if (upload_ && upload_->parts_linger()) {
      const Context landing = context.WithTimeout(kLandingTime);
      while (!parts_.Wait(landing).ok() && landing.Check().ok()) {
      }
    }
    parts_ = {};
    if (upload_ && !CleanUp(context, bucket_, *upload_, target_.key))
      unswept_.push_back(std::move(upload_));
    upload_ = nullptr;
    share_.reset();
    parts_sent_ = 0;
  }

  absl::Status FindBase(const Context& context) {
    if (base_) return absl::OkStatus();
    auto found = StatObject(context, bucket_, target_.key);
    if (absl::IsNotFound(found.status())) return absl::OkStatus();
    if (IsForbidden(found.status())) {
      // It may be missing all the same, which a create-only write will show.
      if (WritesConditionally(bucket_) && !known_to_exist_)
        return absl::OkStatus();
      return WithPrefix(found.status(), "an append has to read the object");
    }
    MORTISE_ASSIGN_OR_RETURN(base_, std::move(found));
    if (base_->file.kind == Kind::kFile) return absl::OkStatus();
    return ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
  }

  // Turns adding `fresh` to the object into writing a new version of it. It
  // follows FindBase.
  absl::Status Rebase(const Context& context, const Spool& fresh) {
    extending_ = false;
    size_ = 0;
    const auto write = [&](std::string_view bytes) {
      return Write(context, bytes);
    };
    target_.condition.reset();
    if (Claims(bucket_, base_ ? MORTISE_FS_IF_VERSION : MORTISE_FS_CREATE_ONLY))
      target_.condition = base_ ? base_->file.version : "";
    checksums_.Restart();
    MORTISE_ASSIGN_OR_RETURN(
        target_.attributes,
        AttributesForWriter(bucket_, target_.key, given_, plain_,
                            base_ ? &base_->attributes : nullptr));
    target_.attributes.md5 = checksums_.md5();
    if (!base_) return fresh.ForEachPiece(write);
    const auto size = static_cast<uint64_t>(base_->file.size);
    // A checksum can be verified only if every byte passes through here.
    if (size > 0 && !Resends(size) && checksums_.empty()) {
      MORTISE_RETURN_IF_ERROR(BeginUpload(context, true));
      MORTISE_ASSIGN_OR_RETURN(size_, upload_->Keep(context, *base_));
    }
    if (const auto own = std::exchange(published_, nullptr);
        own && size_ == 0) {
      MORTISE_RETURN_IF_ERROR(own->ForEachPiece(write));
    } else {
      MORTISE_RETURN_IF_ERROR(Resend(context, size_));
    }
    return fresh.ForEachPiece(write);
  }

  absl::Status Resend(const Context& context, uint64_t from) {
    const RemoteFile file{SourceOf(bucket_), target_.key, base_->file};
    const auto size = static_cast<uint64_t>(base_->file.size);
    while (from < size) {
      Spool piece(budget_);
      std::vector<Piece> sink = piece.Reserve(
          std::min(size - from,
                   TakesParts(bucket_) ? limits_.part_size : kLargestFetch),
          Need::kReadAhead);
      std::string spare(sink.empty() ? std::min(size - from, kSlabSize) : 0,
                        '\0');
      if (sink.empty()) sink = {{spare.data(), spare.size()}};
      MORTISE_RETURN_IF_ERROR(file.Fetch(from, sink).Wait(context));
      for (const Piece& each : sink) {
        MORTISE_RETURN_IF_ERROR(Write(context, {each.data, each.size}));
        from += each.size;
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Publish(const Context& context) {
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (!extending_) {
      auto version = PublishAll(context);
      if (!appends_ || !absl::IsAlreadyExists(version.status())) return version;
      // It is too late to start again, since bytes have gone up and are not
      // held.
      MORTISE_RETURN_IF_ERROR(FindBase(context));
      return VersionChanged();
    }
    const std::shared_ptr<const Spool> fresh = TakeBuffer();
    for (int races = 0, conflicts = 0;;) {
      MORTISE_RETURN_IF_ERROR(FindBase(context));
      auto version = Extend(context, *fresh);
      const bool raced =
          absl::IsAlreadyExists(version.status()) ||
          ReasonOf(version.status()) == MORTISE_REASON_VERSION_CHANGED;
      const bool again = raced ? appends_ && ++races <= kMostAppendRaces
                               : version.status() == UploadConflict() &&
                                     ++conflicts <= kMostUploadConflicts;
      if (!again) return version;
      EndUpload(context);
      TakeBuffer();
      extending_ = true;
      if (raced) base_.reset();
      published_ = nullptr;
    }
  }

  // One try at publishing `fresh` at the end of the object. It follows
  // FindBase.
  absl::StatusOr<std::string> Extend(const Context& context,
                                     const Spool& fresh) {
    if (!base_ || fresh.size() > 0 || (committing_ && !checksums_.empty())) {
      MORTISE_RETURN_IF_ERROR(Rebase(context, fresh));
      return PublishAll(context);
    }
    // The content stays as it is, but the attributes still have to be given.
    const FileAttributes changes = given_.Only(
        ~uint64_t{MORTISE_FILE_INITIAL_MODE | MORTISE_FILE_CHECKSUMS});
    if (has_published_ || !changes.present()) return base_->file.version;
    MORTISE_RETURN_IF_ERROR(
        ChangeAttributes(context, bucket_, target_.key, *base_, changes));
    MORTISE_ASSIGN_OR_RETURN(base_, StatObject(context, bucket_, target_.key));
    has_published_ = true;
    return base_->file.version;
  }

  absl::StatusOr<std::string> PublishAll(const Context& context) {
    absl::StatusOr<std::string> result;
    std::shared_ptr<const Spool> whole;
    if (upload_) {
      // The upload has stated the checksum of the whole file at its beginning.
      if (!committing_ && !checksums_.empty()) {
        return Error(MORTISE_UNIMPLEMENTED,
                     "a file that is given a checksum cannot be synced once it "
                     "is larger than one part");
      }
      MORTISE_RETURN_IF_ERROR(SendPart(context, true));
      result = upload_->Complete(context);
    } else {
      whole = TakeBuffer();
      size_ = whole->size();
      if (committing_) {
        MORTISE_RETURN_IF_ERROR(checksums_.Add(*whole));
        MORTISE_RETURN_IF_ERROR(checksums_.Verify());
      } else {
        target_.attributes.md5.clear();
      }
      target_.condition ? Mark(bucket_, target_) : Unmark(target_.attributes);
      ResourcesOf(bucket_).Count("bytes_sent", size_);
      result = bucket_.Put(context, target_, {.content = whole});
    }
    result = Settle(context, bucket_, target_, std::move(result));
    EndUpload(context);
    known_to_exist_ |= absl::IsAlreadyExists(result.status());
    if (!result.ok()) return result;
    base_ = {{Kind::kFile, static_cast<int64_t>(size_), 0, *result},
             target_.attributes};
    extending_ = has_published_ = true;
    if (Resends(size_)) published_ = whole;
    return result;
  }

  Bucket& bucket_;
  const UploadLimits& limits_;
  Budget& budget_;
  Target target_;
  const FileAttributes given_;
  const StoredAttributes plain_;  // From WriteOptions::metadata.
  ExpectedChecksums checksums_;
  const uint64_t size_hint_;
  const bool appends_;

  // Whether `buffer_` has bytes for the end of an object, and not of a new one.
  bool extending_;
  std::optional<ObjectInfo> base_;  // That object, if it is known.
  bool known_to_exist_ = false;     // A create-only write has been refused.
  bool has_published_ = false;
  bool committing_ = false;  // No more bytes will come.
  // All of it, if this writer has made it and would have to send it again.
  std::shared_ptr<const Spool> published_;

  std::shared_ptr<Spool> buffer_ = std::make_shared<Spool>(budget_);
  uint64_t size_ = 0;  // Of what comes before the buffer.
  uint64_t parts_sent_ = 0;
  std::optional<Budget::Share> share_;
  std::unique_ptr<Upload> upload_;
  // Uploads that have ended, and that a caller had no time to clean up.
  std::vector<std::unique_ptr<Upload>> unswept_;
  Calls parts_;
  ProcessStamp stamp_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Writer>> NewObjectWriter(
    Bucket& bucket, std::string_view key, const WriteOptions& options) {
  Target target{std::string(key)};
  if (options.mode == MORTISE_WRITE_CREATE_ONLY) target.condition = "";
  if (options.mode == MORTISE_WRITE_IF_VERSION) {
    if (!CouldBeVersion(options.version)) return VersionChanged();
    target.condition = options.version;
  }
  MORTISE_ASSIGN_OR_RETURN(StoredAttributes plain, PlainPairsOf(options));
  MORTISE_ASSIGN_OR_RETURN(
      target.attributes,
      AttributesForWriter(bucket, key, GivenToWriter(bucket, options), plain,
                          nullptr));
  MORTISE_ASSIGN_OR_RETURN(ExpectedChecksums checksums,
                           ExpectedChecksums::Of(bucket, options.attributes));
  return std::make_unique<ObjectWriter>(bucket, std::move(target),
                                        std::move(plain), std::move(checksums),
                                        options);
}

}  // namespace mortise::objects
