// Attributes on a server with real directories, as SeaweedFS has.
//
// Such a server keeps nothing of a directory's marker but its content type, so
// the marker's other attributes are folded into that, as a parameter.

#include <algorithm>

#include "tree_guard.h"

namespace mortise::s3 {
namespace {

using namespace cloud;
using namespace objects;

// After this come the marker's headers as a query, which is then escaped again.
constexpr std::string_view kFoldedType = "httpd/unix-directory; attributes=";

}  // namespace

absl::StatusOr<std::string> GuardedBucket::Put(const Context& context,
                                               const Target& target,
                                               Body body) {
  const StoredAttributes& given = target.attributes;
  if (layout() != Layout::kTree || !target.key.ends_with('/') ||
      given == StoredAttributes())
    return S3Bucket::Put(context, target, std::move(body));
  Fields pairs = given.headers;
  for (const auto& [name, value] : given.custom)
    pairs.emplace_back(Cat(kMetadata, name), value);
  Target folded = target;
  folded.attributes = {
      {{"content-type", Cat(kFoldedType, Escape(EncodeFields(pairs)))}}, {}};
  return S3Bucket::Put(context, folded, std::move(body));
}

absl::StatusOr<ObjectInfo> GuardedBucket::Describe(const Reply& reply) {
  const std::string_view type = reply["content-type"];
  if (layout() != Layout::kTree || !type.starts_with(kFoldedType))
    return S3Bucket::Describe(reply);
  Reply unfolded = reply;
  std::erase_if(unfolded.headers, [](const auto& header) {
    return header.first == "content-type";
  });
  for (auto& header : DecodeFields(Unescape(type.substr(kFoldedType.size())))) {
    if (IsProperty(header.first) || header.first.starts_with(kMetadata) ||
        std::ranges::count(traits().attributes.native, header.first))
      unfolded.headers.push_back(std::move(header));
  }
  return S3Bucket::Describe(unfolded);
}

// In one request, the server gives a copy the source's headers whatever it is
// told.
bool GuardedBucket::CanCopyAtOnce(const ObjectInfo& source,
                                  const Target& target) const {
  return S3Bucket::CanCopyAtOnce(source, target) &&
         (layout() != Layout::kTree ||
          SamePairs(source.attributes.headers, target.attributes.headers));
}

}  // namespace mortise::s3
