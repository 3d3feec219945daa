// The operations of ObjectStore that have the service copy an object: within
// the bucket, as the first step of a rename, or from another bucket by ticket.

#include "files/attributes.h"
#include "files/listing.h"
#include "files/object_store.h"
#include "files/publish.h"
#include "files/removal.h"
#include "files/ticket.h"

namespace mortise::objects {
namespace {

// How often a copy starts again because its source was replaced.
constexpr int kMostCopyRaces = 3;

// Reason CROSS_DEVICE, for a source that the service cannot copy by itself.
absl::Status OutOfReach(std::string_view why) {
  return WithMessage(ErrorForReason(MORTISE_REASON_CROSS_DEVICE),
                     Cat("the target's service cannot copy the source: ", why));
}

absl::Status SameObject() {
  return Error(MORTISE_FAILED_PRECONDITION, "they are the same object");
}

// Copies the object `from`, which `source` describes, to `key`.
absl::Status CopyObject(const Context& context, Bucket& bucket,
                        std::string_view from, const ObjectInfo& source,
                        const std::string& key, uint64_t flags) {
  Target target{key, AttributesForCopy(bucket, source, key,
                                       flags & MORTISE_KEEP_ATTRIBUTES)};
  if (flags & MORTISE_NO_REPLACE) target.condition = "";
  for (int conflicts = 0;; ++conflicts) {
    Mark(bucket, target);
    const absl::Status status =
        Settle(context, bucket, target,
               bucket.Copy(context, from, source, target))
            .status();
    if (status != UploadConflict() || conflicts == kMostUploadConflicts)
      return status;
  }
}

// Whether the service has refused a copy outright, in a way that may be due to
// its source: the target's credentials cannot read it, say, or its key of
// encryption belongs to another region. Reading and writing may still work.
bool MayBlameSource(const absl::Status& status) {
  if (!DetailOf(status, "http_status") || ReasonOf(status)) return false;
  return absl::IsPermissionDenied(status) || absl::IsUnauthenticated(status) ||
         absl::IsNotFound(status) || absl::IsInvalidArgument(status) ||
         absl::IsUnimplemented(status) || absl::IsFailedPrecondition(status);
}

}  // namespace

// Gives the source as it was copied.
absl::StatusOr<ObjectInfo> ObjectStore::CopyFile(const Context& context,
                                                 const Name& from,
                                                 std::string_view to,
                                                 uint64_t flags) {
  for (int races = 0;; ++races) {
    MORTISE_ASSIGN_OR_RETURN(const ObjectInfo source, FindFile(context, from));
    MORTISE_ASSIGN_OR_RETURN(const std::string key, KeyToWrite(context, to));
    if (key == from.key) return source;
    const absl::Status status =
        CopyObject(context, *bucket_, from.key, source, key, flags);
    if (status.ok()) return source;
    if (status != SourceChanged() || races == kMostCopyRaces) return status;
  }
}

absl::Status ObjectStore::Copy(const Context& context, std::string_view from,
                               std::string_view to, uint64_t flags) {
  MORTISE_ASSIGN_OR_RETURN(const Name source, Parse(context, from));
  MORTISE_RETURN_IF_ERROR(CopyFile(context, source, to, flags).status());
  return from == to ? SameObject() : absl::OkStatus();
}

absl::Status ObjectStore::Rename(const Context& context, std::string_view from,
                                 std::string_view to, uint64_t flags) {
  MORTISE_ASSIGN_OR_RETURN(const Name source, Parse(context, from));
  const auto copied =
      CopyFile(context, source, to, flags | MORTISE_KEEP_ATTRIBUTES);
  if (ReasonOf(copied.status()) == MORTISE_REASON_IS_A_DIRECTORY &&
      Find(context, source).value_or(Found()).file.kind == Kind::kDirectory) {
    return Error(MORTISE_UNIMPLEMENTED,
                 "a directory cannot be moved in one step");
  }
  if (!copied.ok() || from == to) return copied.status();
  const absl::Status removed =
      RemoveIfUnchanged(context, *bucket_, source.key, copied->file);
  // The rename has happened, and another writer has made the source anew.
  if (ReasonOf(removed) == MORTISE_REASON_VERSION_CHANGED)
    return absl::OkStatus();
  return WithPrefix(removed,
                    "it has been copied, but the source is still there");
}

absl::StatusOr<std::string> ObjectStore::IssueTicket(const Context& context,
                                                     std::string_view path) {
  MORTISE_ASSIGN_OR_RETURN(const Name name, Parse(context, path));
  MORTISE_ASSIGN_OR_RETURN(Found source, FindFile(context, name));
  if (source.only_listed) {
    return Error(MORTISE_PERMISSION_DENIED,
                 "a copy takes the right to read the object");
  }
  const absl::Status tagged =
      bucket_->FetchTags(context, {name.key}, source.attributes);
  if (IsForbidden(tagged))
    return OutOfReach(Cat("its tags cannot be read: ", tagged.message()));
  MORTISE_RETURN_IF_ERROR(tagged);
  return Ticket{bucket_->ServiceName(), bucket_->name(), name.key,
                std::move(source)}
      .Encode();
}

absl::Status ObjectStore::CopyByTicket(const Context& context,
                                       std::string_view to,
                                       std::string_view ticket,
                                       uint64_t flags) {
  MORTISE_ASSIGN_OR_RETURN(const std::string key, KeyToWrite(context, to));
  std::optional<Ticket> given = Ticket::Decode(ticket);
  if (!given) return OutOfReach("the ticket is not one that it issues");
  if (given->service != bucket_->ServiceName())
    return OutOfReach("it is at another endpoint or in another account");
  ObjectInfo& source = given->object;
  if (given->bucket != bucket_->name()) {
    source.other_bucket = given->bucket;
  } else if (given->key == key) {
    return SameObject();
  }
  const absl::Status status =
      CopyObject(context, *bucket_, given->key, source, key, flags);
  // A service need not say which of the two buckets it has not found.
  if (status == SourceChanged() || absl::IsNotFound(status)) {
    const absl::Status own = FirstKeys(context, *bucket_, key, 1).status();
    if (absl::IsNotFound(own)) return own;
  }
  if (status == SourceChanged()) {
    return WithPrefix(VersionChanged(), "the source was replaced or removed");
  }
  return MayBlameSource(status) ? OutOfReach(MessageOf(status)) : status;
}

}  // namespace mortise::objects
