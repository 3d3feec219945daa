// Making and removing the container itself.

#include "container.h"
#include "formats/xml.h"

namespace mortise::azure {
namespace {

using namespace cloud;
using namespace objects;

// Gives reason NOT_EMPTY if a listing with these additions has any blob.
absl::Status CheckNoneListed(const Context& context, Container& container,
                             std::string_view include) {
  // The service gives empty pages while it passes over removed blobs.
  constexpr int kMostPages = 10'000;
  std::string marker;
  for (int page = 0; page < kMostPages; ++page) {
    Request request = container.For(
        "GET", "",
        {{"restype", "container"}, {"comp", "list"}, {"maxresults", "1"}});
    if (!include.empty()) request.query.emplace_back("include", include);
    if (!marker.empty()) request.query.emplace_back("marker", marker);
    MORTISE_ASSIGN_OR_RETURN(const Reply reply,
                             container.Fetch(context, std::move(request)));
    pugi::xml_document document;
    MORTISE_ASSIGN_OR_RETURN(
        const pugi::xml_node root,
        ParseXml(reply.body, "EnumerationResults", document));
    if (root.child("Blobs").child("Blob")) {
      return include.empty() ? ErrorForReason(MORTISE_REASON_NOT_EMPTY)
                             : HoldsOldVersions();
    }
    marker = Trim(root.child_value("NextMarker"));
    if (marker.empty()) return absl::OkStatus();
  }
  return Malformed("the listing goes on without getting further");
}

}  // namespace

absl::Status Container::MakeBucket(const Context& context) {
  return Start(For("PUT", "", {{"restype", "container"}})).Wait(context);
}

// The service removes a container whatever it holds, so it is listed first.
absl::Status Container::RemoveBucket(const Context& context) {
  MORTISE_RETURN_IF_ERROR(CheckNoneListed(context, *this, ""));
  for (const std::string_view kind : {"versions", "snapshots"}) {
    const absl::Status status = CheckNoneListed(context, *this, kind);
    // An account that cannot keep such blobs may refuse to list them.
    if (!absl::IsInvalidArgument(status) && !absl::IsUnimplemented(status))
      MORTISE_RETURN_IF_ERROR(status);
  }
  Request request = For("DELETE", "", {{"restype", "container"}});
  request.publishes = true;
  return Start(std::move(request)).Wait(context);
}

}  // namespace mortise::azure
