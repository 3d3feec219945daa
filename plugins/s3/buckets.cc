// Making and removing the bucket itself.

#include "bucket.h"

namespace mortise::s3 {
namespace {

using namespace cloud;
using namespace objects;

// The body of a CreateBucket. AWS refuses to have its first region named.
std::string LocationDocument(const std::string& region) {
  if (region == "us-east-1") return "";
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("CreateBucketConfiguration");
  root.append_attribute("xmlns") = "http://s3.amazonaws.com/doc/2006-03-01/";
  root.append_child("LocationConstraint").text() = region.c_str();
  return XmlText(document);
}

}  // namespace

absl::Status S3Bucket::MakeBucket(const Context& context) {
  // In us-east-1 a bucket that the caller owns would be made again, with its
  // access control lists reset. One who may make a bucket need not be allowed
  // to look at it.
  const absl::Status found = Start(For("HEAD", "")).Wait(context);
  if (found.ok()) return Error(MORTISE_ALREADY_EXISTS, "it exists");
  if (absl::IsUnavailable(found)) return found;
  // A refusal may correct the region, so each attempt has a body of its own.
  const auto prepare = [this](const Context& own) -> absl::StatusOr<Request> {
    Request request = For("PUT", "");
    request.body.head = LocationDocument(region());
    MORTISE_RETURN_IF_ERROR(Authorize(own, request));
    return request;
  };
  const auto conclude = [this](const Request& request, Reply& reply) {
    return Verdict(request, reply);
  };
  return client().Start(prepare, conclude).Wait(context);
}

absl::Status S3Bucket::CheckEmpty(const Context& context) {
  // A store gives empty pages while it passes over removed objects.
  constexpr int kMostPages = 10'000;
  ListQuery query{"", true, "", 1};
  for (int pages = 0; pages == 0 || !query.token.empty(); ++pages) {
    if (pages == kMostPages)
      return Malformed("the listing goes on without getting further");
    Page page;
    MORTISE_RETURN_IF_ERROR(List(query, page).Wait(context));
    if (!page.objects.empty() || !page.prefixes.empty())
      return ErrorForReason(MORTISE_REASON_NOT_EMPTY);
    query.token = page.token;
  }
  const auto reply =
      Fetch(context, For("GET", "", {{"versions", ""}, {"max-keys", "1"}}));
  if (absl::IsUnimplemented(reply.status())) return absl::OkStatus();
  MORTISE_RETURN_IF_ERROR(reply.status());
  pugi::xml_document document;
  const pugi::xml_node root =
      ParseXml(reply->body, "ListVersionsResult", document)
          .value_or(pugi::xml_node());
  return root.child("Version") || root.child("DeleteMarker")
             ? HoldsOldVersions()
             : absl::OkStatus();
}

absl::Status S3Bucket::RemoveBucket(const Context& context) {
  // AWS refuses a bucket that is not empty, but SeaweedFS removes it with all
  // that it holds. One who may remove a bucket need not be allowed to list it.
  if (settings_.endpoint) {
    const absl::Status empty = CheckEmpty(context);
    if (!IsForbidden(empty) || layout_ != Layout::kFlat)
      MORTISE_RETURN_IF_ERROR(empty);
  }
  Request request = For("DELETE", "");
  request.publishes = true;
  return Start(std::move(request)).Wait(context);
}

}  // namespace mortise::s3
