// Attributes, conditions and ranges as headers, in the way of S3 and Azure.

#ifndef MORTISE_PLUGINS_CLOUD_OBJECTS_HEADERS_H_
#define MORTISE_PLUGINS_CLOUD_OBJECTS_HEADERS_H_

#include <string>
#include <string_view>

#include "formats/text.h"
#include "mortise/objects/http_client.h"

namespace mortise::cloud {

// The headers that are properties, as mortise/attributes.h lists them.
inline constexpr std::string_view kProperties[] = {
    "content-type", "content-encoding", "content-language",
    "content-disposition", "cache-control"};
bool IsProperty(std::string_view header);

bool IsHeaderName(std::string_view name);

// The attributes of a reply, whose custom ones are headers that start with
// `prefix`.
objects::StoredAttributes AttributesOf(const objects::Reply& reply,
                                       std::string_view prefix);
// Removes the token of the write that made an object.
void Unmark(objects::StoredAttributes& attributes);

// Whether they have the same pairs, in any order.
bool SamePairs(const objects::Fields& one, const objects::Fields& other);
// Whether two lists of headers agree on every property.
bool SameProperties(const objects::Fields& one, const objects::Fields& other);

// Takes the ETag of a reply as `version`.
objects::Service::Parse VersionFromTag(std::string& version);
// Adds If-Match or If-None-Match, for a store whose versions are entity tags.
void AddCondition(objects::Request& request, const objects::Target& target);

// "bytes=FIRST-LAST". The size is not 0.
std::string RangeHeader(uint64_t offset, uint64_t size);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_OBJECTS_HEADERS_H_
