#include "objects/tags.h"

#include "formats/xml.h"

namespace mortise::cloud {

using namespace objects;

absl::Status ReplaceCountWithTags(const Context& context, FullBucket& bucket,
                                  Request request, const TagNames& names,
                                  StoredAttributes& attributes) {
  const auto count =
      ParseCount(ValueOf(attributes.headers, names.count_header));
  std::erase_if(attributes.headers, [&](const auto& header) {
    return header.first == names.count_header;
  });
  if (count.value_or(0) == 0) return absl::OkStatus();
  MORTISE_ASSIGN_OR_RETURN(const Reply reply,
                           bucket.Fetch(context, std::move(request)));
  pugi::xml_document document;
  MORTISE_ASSIGN_OR_RETURN(const pugi::xml_node root,
                           ParseXml(reply.body, names.root_element, document));
  attributes.headers.emplace_back(names.tags_header, TagsAsQuery(root));
  return absl::OkStatus();
}

}  // namespace mortise::cloud
