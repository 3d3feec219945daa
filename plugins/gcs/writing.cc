// Making objects: uploads in one request, and copies.

#include "bucket.h"
#include "crc32c.h"
#include "formats/digest.h"
#include "formats/settings.h"

namespace mortise::gcs {
namespace {

using namespace cloud;
using namespace objects;

// Each call of a rewrite moves at least 1 MiB, as a rule far more.
constexpr int kMostIdleRewrites = 100;

}  // namespace

absl::Status Confirm(const Json& resource, std::string_view checksum,
                     std::string& version) {
  MORTISE_ASSIGN_OR_RETURN(const ObjectInfo made, InfoOf(resource));
  version = made.file.version;
  if (checksum.empty() || made.checksum == checksum) return absl::OkStatus();
  return Error(MORTISE_DATA_LOSS, "the object that was stored has the CRC32C ",
               Quote(made.checksum), ", and should have ", Quote(checksum));
}

Request GcsBucket::Making(const Target& target, std::string path,
                          const char* key_parameter) const {
  Request request{"POST", "", std::move(path)};
  if (target.condition) {
    // No generation is 1, and one of 0 means that there is no object.
    const bool valid = ParseCount(*target.condition).value_or(0) > 0;
    request.query.emplace_back("ifGenerationMatch", target.create_only() ? "0"
                                                    : valid ? *target.condition
                                                            : "1");
  }
  const std::string_view key = ValueOf(target.attributes.headers, kKmsKey);
  if (!key.empty()) request.query.emplace_back(key_parameter, key);
  return request;
}

Call GcsBucket::Insert(const Target& target, Body body, bool publishes,
                       std::string& version) {
  Crc32c crc;
  if (absl::Status status = crc.Add(body); !status.ok()) return Call(status);
  const std::string checksum = crc.Finish();
  const std::string type =
      FirstOf({ValueOf(target.attributes.headers, "content-type"),
               "application/octet-stream"});
  if (HasControlCharacter(type)) {
    return Call(Error(MORTISE_INVALID_ARGUMENT,
                      "the content type has a control character"));
  }
  const std::string boundary = NewToken();
  body.head = Cat("--", boundary,
                  "\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n",
                  Resource(target, checksum), "\r\n--", boundary,
                  "\r\nContent-Type: ", type, "\r\n\r\n");
  body.tail = Cat("\r\n--", boundary, "--\r\n");
  Request request = Making(target, "/upload" + PathOf());
  request.query.emplace_back("uploadType", "multipart");
  request.Add("content-type", "multipart/related; boundary=" + boundary);
  request.body = std::move(body);
  request.publishes = publishes;
  return Start(std::move(request), [checksum, &version](Reply& reply) {
    MORTISE_ASSIGN_OR_RETURN(const Json resource, JsonOf(reply));
    return Confirm(resource, checksum, version);
  });
}

absl::StatusOr<std::string> GcsBucket::Put(const Context& context,
                                           const Target& target, Body body) {
  std::string version;
  MORTISE_RETURN_IF_ERROR(
      Insert(target, std::move(body), true, version).Wait(context));
  return version;
}

absl::StatusOr<std::unique_ptr<Upload>> GcsBucket::BeginUpload(
    const Context& context, const Target& target, uint64_t size_hint,
    bool extends) {
  // A composed object has no MD5.
  const bool large = settings_.compose_above > 0 &&
                     size_hint > settings_.compose_above &&
                     target.attributes.md5.empty();
  if (!extends && !large) return BeginResumable(context, *this, target);
  MORTISE_ASSIGN_OR_RETURN(const Scratch scratch, survey_.Get(context, *this));
  bool composes = scratch.permitted && !scratch.locked;
  if (composes && extends) {
    MORTISE_ASSIGN_OR_RETURN(composes, CanExtend(context, target.key, scratch));
  } else if (composes) {
    // These are gcloud's conditions. A colder class charges for the early
    // removal of the parts of an upload that is given up.
    const std::string_view chosen =
        ValueOf(target.attributes.headers, kStorageClass);
    composes = scratch.known &&
               (chosen.empty() ? !scratch.cold : chosen == "STANDARD");
  }
  if (composes) return BeginComposite(*this, target, scratch);
  return BeginResumable(context, *this, target);
}

// The roles for working with objects do not allow reading the bucket's
// settings, but an object shows whether the bucket has put a lock on it.
absl::StatusOr<bool> GcsBucket::CanExtend(const Context& context,
                                          std::string_view key,
                                          const Scratch& scratch) {
  if (scratch.known) return true;
  const auto reply = Fetch(context, {"GET", "", PathOf(key)});
  if (absl::IsNotFound(reply.status())) return VersionChanged();
  MORTISE_RETURN_IF_ERROR(reply.status());
  MORTISE_ASSIGN_OR_RETURN(const Json resource, JsonOf(*reply));
  // A hold that has been released shows as false.
  return !resource["retentionExpirationTime"] && !resource["eventBasedHold"];
}

absl::StatusOr<std::string> GcsBucket::Copy(const Context& context,
                                            std::string_view from,
                                            const ObjectInfo& source,
                                            const Target& target) {
  Request first =
      Making(target,
             Cat("/storage/v1/b/",
                 Escape(FirstOf({source.other_bucket, settings_.bucket})),
                 "/o/", Escape(from), "/rewriteTo/b/", settings_.bucket, "/o/",
                 Escape(target.key)),
             "destinationKmsKeyName");
  first.query.emplace_back("sourceGeneration", source.file.version);
  first.Add("content-type", "application/json");
  first.body.head = Resource(target, "");
  first.publishes = first.slow = true;
  std::string token;
  int64_t rewritten = 0;
  for (int idle = 0; idle < kMostIdleRewrites; ++idle) {
    Request request = first;
    if (!token.empty()) request.query.emplace_back("rewriteToken", token);
    const auto reply = Fetch(context, std::move(request));
    if (absl::IsNotFound(reply.status())) return SourceChanged();
    MORTISE_RETURN_IF_ERROR(reply.status());
    MORTISE_ASSIGN_OR_RETURN(const Json body, JsonOf(*reply));
    if (body["done"].text() == "true") {
      std::string version;
      MORTISE_RETURN_IF_ERROR(
          Confirm(body["resource"], source.checksum, version));
      return version;
    }
    token = body["rewriteToken"].text();
    const int64_t now =
        ParseCount(body["totalBytesRewritten"].text()).value_or(0);
    if (token.empty() || now > source.file.size) break;
    if (now > rewritten) idle = 0;
    rewritten = std::max(rewritten, now);
  }
  return Malformed("the rewrite goes on without getting further");
}

}  // namespace mortise::gcs
