// Where a request to S3 goes, and what is learnt from a refusal.

#include "absl/time/time.h"
#include "bucket.h"
#include "errors.h"
#include "mortise/services.h"
#include "signing.h"

namespace mortise::s3 {

using namespace cloud;
using namespace objects;

namespace {

// How long the signing of a URL waits to be told the region.
constexpr std::chrono::seconds kRegionPatience{5};

// The region that a reply names, or "".
std::string RegionIn(const Reply& reply) {
  std::string region(reply["x-amz-bucket-region"]);
  pugi::xml_document document;
  if (const auto error = ParseXml(reply.body, "Error", document);
      error.ok() && region.empty()) {
    region = error->child_value("Region");
  }
  return IsRegion(region) ? region : "";
}

// Whether a refusal is of a kind that the wrong region causes. The reply to a
// HEAD has no body to name its kind.
bool SuggestsWrongRegion(const Request& request, const Reply& reply,
                         std::string_view name) {
  return reply.status == 301 || reply.status == 302 || reply.status == 307 ||
         (reply.status == 400 && request.method == "HEAD") ||
         name == "PermanentRedirect" ||
         name == "AuthorizationHeaderMalformed" ||
         name == "IllegalLocationConstraintException";
}

// Whether it may be a refusal of the credentials, though its status is 400.
// That is how S3 answers an expired token, and an unsigned read of an object
// that is encrypted with a KMS key.
bool MayBlameCredentials(const Request& request, const Reply& reply,
                         const absl::Status& error) {
  if (reply.status != 400) return false;
  const bool is_signed = !request.credentials->values.empty();
  if (request.method == "HEAD")
    return !is_signed || !ValueOf(*request.credentials, kSessionToken).empty();
  return !is_signed &&
         Lower(MessageOf(error)).find("signature") != std::string::npos;
}

// After this the upload cannot be completed, however often that is asked for.
bool EndsTheUpload(const Request& request, const Reply& reply,
                   std::string_view name) {
  return request.method == "POST" &&
         !ValueOf(request.query, "uploadId").empty() &&
         (reply.status == 409 || name == "ConditionalRequestConflict");
}

}  // namespace

std::string S3Bucket::ServiceName() const {
  if (settings_.endpoint)
    return Cat("s3 ", settings_.endpoint->origin, settings_.endpoint->path);
  // AWS copies between the regions of one partition.
  return Cat("s3 ", settings_.host.PartitionName());
}

std::string S3Bucket::region() {
  const Lock lock(mutex_);
  return region_;
}

// Turns a path within the bucket into a URL.
absl::Status S3Bucket::Address(Request& request) {
  HostChoice choice = settings_.host;
  request.signed_for = choice.region = region();
  if (settings_.endpoint) {
    request.origin = settings_.endpoint->origin;
  } else {
    // The accelerated endpoint neither makes nor removes buckets.
    const bool changes_bucket = !request.reads() && request.Target() == "/";
    MORTISE_ASSIGN_OR_RETURN(
        const std::string host,
        choice.S3Host(settings_.accelerated && !changes_bucket));
    request.origin = "https://" + host;
  }
  const std::string& bucket = settings_.bucket;
  if (settings_.virtual_host) {
    request.origin.insert(request.origin.find("://") + 3, bucket + ".");
  } else if (!bucket.empty()) {
    request.path.insert(0, "/" + Escape(bucket));
  }
  if (settings_.endpoint) request.path.insert(0, settings_.endpoint->path);
  return absl::OkStatus();
}

absl::Status S3Bucket::Sign(const Context& context, Request& request) {
  MORTISE_RETURN_IF_ERROR(Address(request));
  if (settings_.requester_pays) request.Add("x-amz-request-payer", "requester");
  MORTISE_ASSIGN_OR_RETURN(
      request.credentials,
      credentials_.Get(context, !request.reads() || settings_.bucket.empty()));
  if (!request.credentials->values.empty()) {
    signer_.Sign(request, NowNs() + clock_offset_ns_);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> S3Bucket::SignUrl(const Context& context,
                                              std::string_view key,
                                              const SignOptions& options) {
  if (!settings_.customer_key.empty() && options.method != "DELETE") {
    return Error(MORTISE_FAILED_PRECONDITION,
                 "a URL cannot carry the option customer_key");
  }
  Request request = For(options.method, key);
  MORTISE_ASSIGN_OR_RETURN(request.credentials,
                           credentials_.Get(context, true));
  if (request.credentials->values.empty()) {
    return Error(
        MORTISE_FAILED_PRECONDITION,
        "signing a URL takes an access key, and the instance has none");
  }
  // A URL for the wrong region is refused, so the service is asked once. If it
  // cannot be reached from here, the region that was set has to do.
  if (!has_signed_url_ && region_question_ != RegionQuestion::kAnswered) {
    AskForRegion(context.WithTimeout(kRegionPatience)).IgnoreError();
    MORTISE_RETURN_IF_ERROR(context.Check());
    has_signed_url_ = true;
  }
  MORTISE_RETURN_IF_ERROR(Address(request));
  if (settings_.requester_pays)
    request.query.emplace_back("x-amz-request-payer", "requester");
  const int64_t expires_ns = request.credentials->expires_ns;
  if (expires_ns &&
      (expires_ns - NowNs()) / 1'000'000'000 < options.lifetime_s) {
    client().services().Log(
        MORTISE_LOG_WARNING,
        Cat("the URL for ", Quote(key),
            " stops working when its credentials expire, at ",
            HttpTime(expires_ns)));
  }
  signer_.SignQuery(request, NowNs() + clock_offset_ns_, options.lifetime_s);
  return request.origin + request.Target();
}

absl::Status S3Bucket::RespellTag(const Context& context, Request& request) {
  const std::string_view source = ValueOf(request.headers, "x-amz-copy-source");
  if (source.empty() ||
      source.starts_with(Cat("/", Escape(settings_.bucket), "/"))) {
    return tag_spelling_.Apply(
        request, [&](std::string_view key, std::string_view version) {
          return CheckVersion(context, key, version);
        });
  }
  // An object in another bucket cannot be looked at from here. So both
  // spellings are tried, and a refusal of both means that it has another
  // version.
  const absl::Status status = tag_spelling_.Apply(
      request,
      [](std::string_view, std::string_view) { return absl::OkStatus(); });
  return status.ok() ? status : VersionChanged();
}

absl::Status S3Bucket::Authorize(const Context& context, Request& request) {
  if (region_question_ == RegionQuestion::kDue)
    MORTISE_RETURN_IF_ERROR(AskForRegion(context));
  MORTISE_RETURN_IF_ERROR(RespellTag(context, request));
  if (const Md5Use use = md5_use_;
      request.body.content && use != Md5Use::kNeedless) {
    // In FIPS mode OpenSSL has no MD5, and the SHA-256 then has to do.
    const absl::Status added = AddMd5(request);
    if (use == Md5Use::kRequired) MORTISE_RETURN_IF_ERROR(added);
  }
  return Sign(context, request);
}

// S3 names the region in its reply to a HeadBucket, even if that is a refusal.
absl::Status S3Bucket::AskForRegion(const Context& context) {
  const auto prepare = [this](const Context& own) -> absl::StatusOr<Request> {
    Request request = For("HEAD", "");
    MORTISE_RETURN_IF_ERROR(Sign(own, request));
    return request;
  };
  const auto conclude = [this](const Request&, Reply& reply) {
    MORTISE_RETURN_IF_ERROR(reply.failure);
    const std::string region = RegionIn(reply);
    const absl::Status error = ErrorFor(reply);
    if (region.empty() && absl::IsUnavailable(error)) return error;
    const Lock lock(mutex_);
    if (!region.empty()) region_ = region;
    region_question_ = RegionQuestion::kAnswered;
    return absl::OkStatus();
  };
  const absl::Status status = client().Start(prepare, conclude).Wait(context);
  // Later requests do not wait on a question that cannot be answered now.
  if (!status.ok()) region_question_ = RegionQuestion::kNotAsked;
  return status;
}

// A redirect is never followed as such: only a region's name is taken from it.
bool S3Bucket::LearnRegion(const Request& request, const Reply& reply,
                           const absl::Status& error) {
  if (reply.status / 100 != 3 && reply.status != 400) return false;
  const std::string region = RegionIn(reply);
  const Lock lock(mutex_);
  if (!region.empty()) {
    if (region != request.signed_for) region_ = region;
    return region != request.signed_for;
  }
  if (settings_.bucket.empty() ||
      !SuggestsWrongRegion(request, reply, NameOf(error)))
    return false;
  if (region_ != request.signed_for)
    return true;  // Another request has learnt it.
  if (region_question_ == RegionQuestion::kAnswered) return false;
  region_question_ = RegionQuestion::kDue;
  return true;
}

void S3Bucket::LearnServer(const Reply& reply) {
  // An error of the 500s may be a proxy's.
  if (reply.status >= 500) return;
  const std::string_view server = reply["server"];
  if (server == "MinIO") is_minio_ = true;
  if (layout_ == Layout::kUnknown)
    layout_ = server.starts_with("SeaweedFS") ? Layout::kTree : Layout::kFlat;
  if (Md5Use use = Md5Use::kPrudent; server == "AmazonS3" || server == "MinIO")
    md5_use_.compare_exchange_strong(use, Md5Use::kNeedless);
}

// A bucket with Object Lock refuses bytes that come without Content-MD5.
bool S3Bucket::LearnToSendMd5(const Request& request,
                              const absl::Status& error) {
  if (!request.body.content ||
      !ValueOf(request.headers, "content-md5").empty() ||
      Lower(MessageOf(error)).find("content-md5") == std::string::npos) {
    return false;
  }
  md5_use_ = Md5Use::kRequired;
  return true;
}

// A signature is good for 15 minutes either way, by the server's clock.
bool S3Bucket::LearnTime(const Request& request, const Reply& reply) {
  const int64_t theirs = ParseHttpTime(reply["date"]);
  absl::Time ours;
  if (reply.status != 403 || theirs == 0 ||
      !absl::ParseTime("%E4Y%m%dT%H%M%SZ",
                       Cat(ValueOf(request.headers, "x-amz-date")), &ours,
                       nullptr) ||
      absl::AbsDuration(absl::FromUnixNanos(theirs) - ours) <
          absl::Minutes(14)) {
    return false;
  }
  clock_offset_ns_ = theirs - NowNs();
  return true;
}

absl::Status S3Bucket::Check(const Request& request, const Reply& reply) {
  LearnServer(reply);
  if (settings_.endpoint && tag_spelling_.Learn(request, reply))
    return Again(Error(MORTISE_ABORTED, "HTTP 412"));
  // In a bucket that keeps versions, SeaweedFS answers for a directory's name
  // as for an empty object, but with an empty tag.
  if (layout_ == Layout::kTree && request.reads() && reply.succeeded() &&
      !request.path.ends_with('/') && reply["etag"] == R"("")" &&
      reply["x-amz-version-id"] == "null" && reply["content-length"] == "0") {
    return Error(MORTISE_NOT_FOUND, "no such file or directory");
  }
  if (reply.succeeded() && !request.slow) return absl::OkStatus();
  const absl::Status error = ErrorFor(reply);
  // What takes long is answered 200 at once, and may fail after that.
  if (reply.succeeded() && NameOf(error).empty()) return absl::OkStatus();
  if (EndsTheUpload(request, reply, NameOf(error))) return UploadConflict();
  if (LearnRegion(request, reply, error) || LearnTime(request, reply) ||
      LearnToSendMd5(request, error)) {
    return Again(error);
  }
  if (!absl::IsUnauthenticated(error) && !absl::IsPermissionDenied(error) &&
      !MayBlameCredentials(request, reply, error)) {
    return error;
  }
  const bool lapsed =
      !absl::IsPermissionDenied(error) && !request.credentials->values.empty();
  return credentials_.Refused(error, request.credentials, lapsed);
}

}  // namespace mortise::s3
