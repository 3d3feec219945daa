// Making a blob from bytes.

#include "blocks.h"
#include "container.h"
#include "formats/digest.h"

namespace mortise::azure {

using namespace cloud;
using namespace objects;

absl::Status SetBody(Request& request, Body body) {
  MORTISE_ASSIGN_OR_RETURN(const std::string hash, Digest("MD5", body));
  request.Add("content-md5", Base64(hash));
  request.body = std::move(body);
  return absl::OkStatus();
}

absl::StatusOr<std::string> Container::Put(const Context& context,
                                           const Target& target, Body body) {
  Request request = For("PUT", target.key);
  request.Add("x-ms-blob-type", "BlockBlob");
  Target tagged = target;
  MORTISE_RETURN_IF_ERROR(FetchTags(context, {target.key}, tagged.attributes));
  AddTarget(request, tagged);
  MORTISE_RETURN_IF_ERROR(SetBody(request, std::move(body)));
  std::string version;
  MORTISE_RETURN_IF_ERROR(
      Start(std::move(request), VersionFromTag(version)).Wait(context));
  return version;
}

absl::StatusOr<std::unique_ptr<Upload>> Container::BeginUpload(
    const Context& context, const Target& target, uint64_t, bool) {
  Target tagged = target;
  MORTISE_RETURN_IF_ERROR(FetchTags(context, {target.key}, tagged.attributes));
  return std::make_unique<Blocks>(*this, std::move(tagged));
}

}  // namespace mortise::azure
