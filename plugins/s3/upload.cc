// Making objects: from bytes, in parts, and from other objects.

#include <deque>

#include "bucket.h"
#include "formats/digest.h"
#include "formats/settings.h"
#include "mortise/services.h"
#include "signing.h"

namespace mortise::s3 {
namespace {

using namespace cloud;
using namespace objects;

constexpr uint64_t kLargestCopy = 5 * 1024 * kMiB;
constexpr uint64_t kCopyPart = 512 * kMiB;
constexpr size_t kCopiesAtOnce = 16;

// The content of an empty file. Unlike no content, it is sent with a checksum.
class NoBytes final : public Content {
 public:
  uint64_t size() const override { return 0; }
  absl::Status Read(uint64_t, std::span<char>) const override {
    return absl::OkStatus();
  }
  absl::Status ForEachPiece(
      absl::FunctionRef<absl::Status(std::string_view)>) const override {
    return absl::OkStatus();
  }
};

bool HasCustomerKey(const ObjectInfo& object) {
  return !ValueOf(object.attributes.headers, kCustomerAlgorithm).empty();
}

// Such a reply is begun before the work is done, so only its end confirms it.
Service::Parse TagFromResult(const char* root, std::string& tag) {
  return [root, &tag](Reply& reply) {
    pugi::xml_document document;
    const auto result = ParseXml(reply.body, root, document);
    if (result.ok()) tag = Unquote(result->child_value("ETag"));
    return tag.empty() ? Error(MORTISE_UNAVAILABLE, "the reply has no ", root,
                               " with an ETag to confirm it")
                       : absl::OkStatus();
  };
}

absl::Status AboutSource(const absl::Status& status) {
  return NameOf(status) == "NoSuchKey" ||
                 ReasonOf(status) == MORTISE_REASON_VERSION_CHANGED
             ? SourceChanged()
             : status;
}

}  // namespace

class S3Bucket::Multipart final : public Upload {
 public:
  Multipart(S3Bucket& bucket, Target target, std::string id, uint64_t size_hint)
      : bucket_(bucket),
        target_(std::move(target)),
        id_(std::move(id)),
        size_hint_(size_hint) {}

  absl::StatusOr<uint64_t> Keep(const Context& context,
                                const ObjectInfo& base) override {
    MORTISE_ASSIGN_OR_RETURN(
        const bool faithful,
        bucket_.CopiesFaithfully(context, target_.key, base));
    if (!faithful) return 0;
    const UploadLimits& limits = bucket_.traits().upload;
    const auto size = static_cast<uint64_t>(base.file.size);
    const uint64_t part =
        limits.equal_parts ? limits.PartSize(0, size_hint_) : EvenPart(size);
    const uint64_t kept = limits.equal_parts ? size / part * part : size;
    const absl::Status status =
        CopyParts(context, target_.key, base, true, kept, part);
    if (status.ok()) return kept;
    return status == SourceChanged() ? VersionChanged() : status;
  }

  // So that the last part is about as large as the others, and more may follow.
  static uint64_t EvenPart(uint64_t size) {
    const uint64_t count =
        std::min<uint64_t>((size + kCopyPart - 1) / kCopyPart, 9000);
    return (size + count - 1) / count;
  }

  absl::Status CopyParts(const Context& context, std::string_view key,
                         const ObjectInfo& source, bool has_key, uint64_t size,
                         uint64_t part) {
    Calls calls;
    for (uint64_t at = 0; at < size; at += part) {
      Request request = NextPart();
      bucket_.AddCopySource(request, key, source, has_key);
      // A range is refused for a source of 5 MiB or less.
      if (part < static_cast<uint64_t>(source.file.size)) {
        request.Add("x-amz-copy-source-range",
                    RangeHeader(at, std::min(part, size - at)));
      }
      MORTISE_RETURN_IF_ERROR(AboutSource(calls.Add(
          context,
          bucket_.Start(std::move(request),
                        TagFromResult("CopyPartResult", tags_.back())),
          kCopiesAtOnce)));
    }
    return AboutSource(calls.Wait(context));
  }

  Call Send(Body part, bool) override {
    Request request = NextPart();
    const absl::Status status = bucket_.SetContent(request, std::move(part));
    if (!status.ok()) return Call(status);
    return bucket_.Start(std::move(request), VersionFromTag(tags_.back()));
  }

  absl::StatusOr<std::string> Complete(const Context& context) override {
    pugi::xml_document document;
    pugi::xml_node list = document.append_child("CompleteMultipartUpload");
    for (size_t i = 0; i < tags_.size(); ++i) {
      pugi::xml_node part = list.append_child("Part");
      part.append_child("PartNumber").text() = static_cast<unsigned>(i + 1);
      part.append_child("ETag").text() = Cat("\"", tags_[i], "\"").c_str();
    }
    Request request = For("POST", target_.key, {{"uploadId", id_}});
    request.body.head = XmlText(document);
    request.Add("content-type", "application/xml");
    bucket_.AddCustomerKey(request);
    request.slow = true;
    std::string version;
    MORTISE_RETURN_IF_ERROR(bucket_.PublishTarget(
        context, std::move(request), target_,
        TagFromResult("CompleteMultipartUploadResult", version)));
    completed_ = true;
    return version;
  }

  absl::Status CleanUp(const Context& context) override {
    if (completed_) return absl::OkStatus();
    const absl::Status status =
        bucket_.Start(For("DELETE", target_.key, {{"uploadId", id_}}))
            .Wait(context);
    return NameOf(status) == "NoSuchUpload" ? absl::OkStatus() : status;
  }

 private:
  Request NextPart() {
    tags_.emplace_back();
    Request request =
        For("PUT", target_.key,
            {{"partNumber", Cat(tags_.size())}, {"uploadId", id_}});
    bucket_.AddCustomerKey(request);
    return request;
  }

  S3Bucket& bucket_;
  const Target target_;
  const std::string id_;
  const uint64_t size_hint_;
  std::deque<std::string> tags_;
  bool completed_ = false;
};

absl::Status S3Bucket::SetContent(Request& request, Body body) const {
  request.body = std::move(body);
  if (settings_.md5) {
    request.Add(kPayloadHash, kUnsignedPayload);
    return absl::OkStatus();
  }
  MORTISE_ASSIGN_OR_RETURN(const std::string hash,
                           Digest("SHA256", request.body));
  request.Add(kPayloadHash, Hex(hash));
  return absl::OkStatus();
}

absl::Status S3Bucket::AddMd5(Request& request) {
  MORTISE_ASSIGN_OR_RETURN(const std::string hash, Digest("MD5", request.body));
  request.Add("content-md5", Base64(hash));
  return absl::OkStatus();
}

void S3Bucket::AddCopySource(Request& request, std::string_view key,
                             const ObjectInfo& source, bool has_key) const {
  request.Add("x-amz-copy-source",
              Escape(Cat("/", FirstOf({source.other_bucket, settings_.bucket}),
                         "/", key),
                     "/"));
  request.Add("x-amz-copy-source-if-match",
              Cat("\"", source.file.version, "\""));
  if (has_key) AddCustomerKey(request, "x-amz-copy-source-");
  request.slow = true;
}

absl::Status S3Bucket::PublishTarget(const Context& context, Request request,
                                     const Target& target, Parse parse) {
  // MinIO lets If-Match pass when the object is missing.
  if (target.condition && !target.create_only() && settings_.endpoint) {
    MORTISE_RETURN_IF_ERROR(
        CheckVersion(context, target.key, *target.condition));
  }
  AddCondition(request, target);
  request.publishes = true;
  const absl::Status status =
      Start(std::move(request), std::move(parse)).Wait(context);
  if (!target.condition || !absl::IsUnimplemented(status)) return status;
  return WithMessage(status, Cat(status.message(),
                                 " (for a store that has no conditional "
                                 "writes, set conditional_writes=false)"));
}

absl::StatusOr<std::string> S3Bucket::Put(const Context& context,
                                          const Target& target, Body body) {
  Request request = For("PUT", target.key);
  MORTISE_RETURN_IF_ERROR(
      AddAttributes(context, request, target.attributes, target.key));
  MORTISE_RETURN_IF_ERROR(SetContent(request, std::move(body)));
  std::string version;
  MORTISE_RETURN_IF_ERROR(PublishTarget(context, std::move(request), target,
                                        VersionFromTag(version)));
  return version;
}

absl::StatusOr<std::unique_ptr<S3Bucket::Multipart>> S3Bucket::Begin(
    const Context& context, const Target& target, std::string_view tagged_key,
    uint64_t size_hint) {
  Request request = For("POST", target.key, {{"uploads", ""}});
  MORTISE_RETURN_IF_ERROR(
      AddAttributes(context, request, target.attributes, tagged_key));
  MORTISE_ASSIGN_OR_RETURN(const Reply reply,
                           Fetch(context, std::move(request)));
  pugi::xml_document document;
  MORTISE_ASSIGN_OR_RETURN(
      const pugi::xml_node root,
      ParseXml(reply.body, "InitiateMultipartUploadResult", document));
  const std::string id = root.child_value("UploadId");
  if (id.empty()) return Malformed("it has no UploadId");
  return std::make_unique<Multipart>(*this, target, id, size_hint);
}

absl::StatusOr<std::unique_ptr<Upload>> S3Bucket::BeginUpload(
    const Context& context, const Target& target, uint64_t size_hint, bool) {
  return Begin(context, target, target.key, size_hint);
}

absl::StatusOr<std::string> S3Bucket::Copy(const Context& context,
                                           std::string_view from,
                                           const ObjectInfo& source,
                                           const Target& target) {
  // No ticket is issued for an object that the server would spoil.
  if (source.other_bucket.empty()) {
    const auto faithful = CopiesFaithfully(context, from, source);
    MORTISE_RETURN_IF_ERROR(AboutSource(faithful.status()));
    if (!*faithful) return Bucket::Copy(context, from, source, target);
  }
  // MinIO ignores a condition on a copy, and honours one on an upload.
  if (!CanCopyAtOnce(source, target) || target.condition)
    return CopyInParts(context, from, source, target);
  return CopyAtOnce(context, from, source, target);
}

bool S3Bucket::CanCopyAtOnce(const ObjectInfo& source, const Target&) const {
  return static_cast<uint64_t>(source.file.size) <= kLargestCopy;
}

// S3 changes attributes only by making the object again.
absl::Status S3Bucket::Update(const Context& context, const ObjectInfo& object,
                              const Target& target) {
  const bool in_parts = !CanCopyAtOnce(object, target);
  Target again = target;
  if (!writes_conditionally()) again.condition.reset();
  MORTISE_ASSIGN_OR_RETURN(const bool faithful,
                           CopiesFaithfully(context, target.key, object));
  if (!faithful)
    return Bucket::Copy(context, target.key, object, again).status();
  // The condition on the source names the same object. Only AWS is known to
  // take one on the target of a copy as well.
  if (!in_parts && settings_.endpoint) again.condition.reset();
  return (in_parts ? CopyInParts(context, target.key, object, again)
                   : CopyAtOnce(context, target.key, object, again))
      .status();
}

absl::StatusOr<std::string> S3Bucket::CopyAtOnce(const Context& context,
                                                 std::string_view from,
                                                 const ObjectInfo& source,
                                                 const Target& target) {
  StoredAttributes had = source.attributes;
  StoredAttributes wanted = target.attributes;
  Unmark(had);
  Unmark(wanted);
  Request request = For("PUT", target.key);
  const bool onto_itself = from == target.key && source.other_bucket.empty();
  if (!onto_itself && SamePairs(had.custom, wanted.custom) &&
      SameProperties(had.headers, wanted.headers) &&
      ValueOf(wanted.headers, kExpires).empty()) {
    // The service copies all but these by itself, though MinIO loses Expires.
    AddStorage(request, wanted);
    request.Add(kRedirect, ValueOf(wanted.headers, kRedirect));
  } else {
    // One attribute cannot be changed without naming all but the tags.
    request.Add("x-amz-metadata-directive", "REPLACE");
    if (!ValueOf(wanted.headers, kTags).empty() ||
        ValueOf(wanted.headers, kTagCount) != ValueOf(had.headers, kTagCount)) {
      request.Add("x-amz-tagging-directive", "REPLACE");
    }
    std::erase_if(wanted.headers,
                  [](const auto& header) { return header.first == kTagCount; });
    // An ETag that is the MD5 stays so, and needs no pair to repeat it.
    if (ValueOf(had.headers, kEncryption) ==
        ValueOf(wanted.headers, kEncryption))
      wanted.md5.clear();
    MORTISE_RETURN_IF_ERROR(AddAttributes(context, request, wanted, from));
  }
  AddCopySource(request, from, source, HasCustomerKey(source));
  std::string version;
  MORTISE_RETURN_IF_ERROR(
      AboutSource(PublishTarget(context, std::move(request), target,
                                TagFromResult("CopyObjectResult", version))));
  return version;
}

absl::StatusOr<std::string> S3Bucket::CopyInParts(const Context& context,
                                                  std::string_view from,
                                                  const ObjectInfo& source,
                                                  const Target& target) {
  const auto size = static_cast<uint64_t>(source.file.size);
  if (target.create_only() && StatObject(context, *this, target.key).ok()) {
    return Error(MORTISE_ALREADY_EXISTS, "it exists");
  }
  MORTISE_ASSIGN_OR_RETURN(const auto upload, Begin(context, target, from, 0));
  const absl::Status copied =
      size == 0
          ? upload->Send({.content = std::make_shared<NoBytes>()}, true)
                .Wait(context)
          : upload->CopyParts(context, from, source, HasCustomerKey(source),
                              size, Multipart::EvenPart(size));
  auto version = copied.ok() ? upload->Complete(context) : copied;
  const absl::Status cleaned = upload->CleanUp(TimeToUndo(context));
  if (!cleaned.ok() && !absl::IsNotFound(cleaned)) {
    client().services().Log(MORTISE_LOG_WARNING,
                            Cat("parts of an upload to ", Quote(target.key),
                                " are left in the store: ", cleaned.message()));
  }
  return version;
}

}  // namespace mortise::s3
