// Looking at objects, listing and removing them.

#include "bucket.h"

#include "client/batch.h"
#include "crc32c.h"
#include "formats/settings.h"

namespace mortise::gcs {
namespace {

using namespace cloud;
using namespace objects;

constexpr size_t kLongestName = 1024;

constexpr KnownError kErrors[] = {
    {"rateLimitExceeded", MORTISE_UNAVAILABLE},
    {"userRateLimitExceeded", MORTISE_UNAVAILABLE},
    {"orgPolicyConstraintFailed", MORTISE_FAILED_PRECONDITION},
};

absl::Status ErrorFor(const Reply& reply) {
  const auto body = Json::Parse(reply.body);
  // A download or an upload may be refused in plain text.
  if (!body.ok()) {
    return ErrorForReply(reply, "",
                         reply.body.starts_with('<') ? "" : reply.body);
  }
  const Json error = (*body)["error"];
  const std::vector<Json> causes = error["errors"].items();
  return ErrorForReply(reply, causes.empty() ? "" : causes[0]["reason"].text(),
                       error["message"].text(), kErrors);
}

}  // namespace

absl::StatusOr<ObjectInfo> InfoOf(const Json& resource) {
  const auto size = ParseCount(resource["size"].text());
  const std::string generation = resource["generation"].text();
  if (!size || !ParseCount(generation))
    return Malformed("an object has no size or no generation");
  return ObjectInfo{{Kind::kFile, *size,
                     ParseIsoTime(resource["updated"].text()), generation},
                    AttributesIn(resource),
                    resource["crc32c"].text(),
                    generation};
}

std::string GcsBucket::ServiceName() const {
  return Cat("gs ", settings_.endpoint.origin, settings_.endpoint.path);
}

absl::Status GcsBucket::Authorize(const Context& context, Request& request) {
  request.origin = settings_.endpoint.origin;
  request.path.insert(0, settings_.endpoint.path);
  if (!settings_.billing_project.empty()) {
    request.query.emplace_back("userProject", settings_.billing_project);
  }
  MORTISE_ASSIGN_OR_RETURN(
      request.credentials,
      credentials_.Get(context,
                       !request.reads() || !settings_.billing_project.empty()));
  if (request.credentials->values.empty()) return absl::OkStatus();
  request.Add("authorization",
              Cat("Bearer ", ValueOf(*request.credentials, "token")));
  request.Add("x-goog-user-project",
              FirstOf({settings_.quota_project,
                       ValueOf(*request.credentials, "quota_project")}));
  return absl::OkStatus();
}

absl::Status GcsBucket::Check(const Request& request, const Reply& reply) {
  if (reply.succeeded()) return absl::OkStatus();
  const absl::Status error = ErrorFor(reply);
  const bool lapsed = absl::IsUnauthenticated(error);
  if (!request.credentials || (!lapsed && !absl::IsPermissionDenied(error)))
    return error;
  return credentials_.Refused(error, request.credentials, lapsed);
}

std::string GcsBucket::PathOf(std::string_view key) const {
  return Cat("/storage/v1/b/", settings_.bucket, "/o", key.empty() ? "" : "/",
             Escape(key));
}

absl::Status GcsBucket::CheckKey(std::string_view key) const {
  if (settings_.bucket.empty()) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "it names no bucket; write gs://BUCKET/NAME");
  }
  if (key.size() > kLongestName) {
    return WithMessage(ErrorForErrno(ENAMETOOLONG),
                       Cat("a name has at most ", kLongestName, " bytes"));
  }
  if (key.find_first_of("\r\n") == key.npos && key != "." && key != "..") {
    return absl::OkStatus();
  }
  return Error(MORTISE_INVALID_ARGUMENT,
               "a name has no line break, and is not '.' or '..'");
}

Request GcsBucket::ReadRequest(const ObjectRef& object) {
  // Or else what is stored gzip-encoded would be inflated, and Range ignored.
  Request request{"GET",
                  "",
                  "/download" + PathOf(object.key),
                  {{"alt", "media"}},
                  {{"accept-encoding", "gzip"}}};
  if (const std::string& version = object.version; !version.empty())
    request.query.emplace_back("generation",
                               ParseCount(version) ? version : "1");
  AddVersionId(request, object);
  return request;
}

absl::StatusOr<ObjectInfo> GcsBucket::Describe(const Reply& reply) {
  MORTISE_ASSIGN_OR_RETURN(int64_t size, FileSizeOf(reply));
  size = ParseCount(reply["x-goog-stored-content-length"]).value_or(size);
  if (size < 0 || reply["x-goog-generation"].empty()) {
    return Malformed("it does not give the object's size and generation");
  }
  const std::string_view stored = reply["x-goog-stored-content-encoding"];
  if (!stored.empty() &&
      FirstOf({reply["content-encoding"], "identity"}) != stored) {
    return Malformed("its bytes are not encoded as the object's are");
  }
  ObjectInfo info{{Kind::kFile, size, ParseHttpTime(reply["last-modified"]),
                   Cat(reply["x-goog-generation"])}};
  for (const auto& [name, value] : reply.headers) {
    if (name != "x-goog-hash") continue;
    for (const std::string_view hash : Split(value, ',')) {
      if (Trim(hash).starts_with("crc32c="))
        info.checksum = Trim(hash).substr(7);
    }
  }
  return info;
}

std::unique_ptr<Checksum> GcsBucket::NewChecksum(std::string_view algorithm) {
  if (algorithm != "crc32c") return FullBucket::NewChecksum(algorithm);
  return std::make_unique<Crc32c>();
}

Call GcsBucket::Stat(const ObjectRef& object, ObjectInfo& info) {
  Request request{"GET", "", PathOf(object.key)};
  AddVersionId(request, object);
  return Start(std::move(request), [&info](Reply& reply) {
    MORTISE_ASSIGN_OR_RETURN(const Json resource, JsonOf(reply));
    MORTISE_ASSIGN_OR_RETURN(info, InfoOf(resource));
    return absl::OkStatus();
  });
}

Call GcsBucket::List(const ListQuery& query, Page& page) {
  if (settings_.bucket.empty()) return ListBuckets(query, page);
  Fields fields = {
      {"prefix", query.prefix},
      {"maxResults", Cat(query.most)},
      {"prettyPrint", "false"},
      {"fields",
       "kind,nextPageToken,prefixes,items(name,size,updated,generation)"}};
  if (query.delimited) fields.emplace_back("delimiter", "/");
  if (!query.token.empty()) fields.emplace_back("pageToken", query.token);
  // The parts of unfinished uploads show only to one who asks for them by name.
  const bool hides = !query.prefix.starts_with(settings_.temporary_prefix);
  return Start({"GET", "", PathOf(), std::move(fields)}, [this, &page,
                                                          hides](Reply& reply) {
    MORTISE_ASSIGN_OR_RETURN(const Json body, JsonOf(reply));
    if (body["kind"].text() != "storage#objects")
      return Malformed("it is not a listing");
    const auto shown = [&](const std::string& key) {
      return !hides || !key.starts_with(settings_.temporary_prefix);
    };
    for (const Json& item : body["items"].items()) {
      MORTISE_ASSIGN_OR_RETURN(ObjectInfo info, InfoOf(item));
      std::string key = item["name"].text();
      if (shown(key))
        page.objects.push_back({std::move(key), std::move(info.file)});
    }
    for (const Json& prefix : body["prefixes"].items()) {
      if (shown(prefix.text())) page.prefixes.push_back(prefix.text());
    }
    page.token = body["nextPageToken"].text();
    return absl::OkStatus();
  });
}

// Each bucket is given as the marker of a directory.
Call GcsBucket::ListBuckets(const ListQuery& query, Page& page) {
  if (settings_.project.empty()) {
    return Call(Error(
        MORTISE_INVALID_ARGUMENT,
        "listing buckets needs the option project, or GOOGLE_CLOUD_PROJECT"));
  }
  Fields fields = {{"project", settings_.project}, {"prefix", query.prefix}};
  if (!query.token.empty()) fields.emplace_back("pageToken", query.token);
  return Start({"GET", "", "/storage/v1/b", std::move(fields)},
               [&page](Reply& reply) {
                 MORTISE_ASSIGN_OR_RETURN(const Json body, JsonOf(reply));
                 for (const Json& item : body["items"].items()) {
                   page.objects.push_back({item["name"].text() + "/", {}});
                 }
                 page.token = body["nextPageToken"].text();
                 return absl::OkStatus();
               });
}

Call GcsBucket::Remove(const ObjectRef& object) {
  Request request{"DELETE", "", PathOf(object.key)};
  if (!object.version.empty())
    request.query.emplace_back("ifGenerationMatch", object.version);
  return Start(std::move(request));
}

Call GcsBucket::RemoveMany(std::span<const std::string> keys,
                           std::span<absl::Status> results) {
  std::vector<Request> parts;
  for (const std::string& key : keys) {
    parts.push_back({"DELETE", "", PathOf(key)});
    if (settings_.billing_project.empty()) continue;
    parts.back().query.emplace_back("userProject", settings_.billing_project);
  }
  Request batch{.path = "/batch/storage/v1"};
  SetBatch(batch, parts);
  return Start(std::move(batch), [results](Reply& reply) {
    return JudgeBatch(reply, ErrorFor, results);
  });
}

}  // namespace mortise::gcs
