#ifndef MORTISE_PLUGINS_CLOUD_FORMATS_XML_H_
#define MORTISE_PLUGINS_CLOUD_FORMATS_XML_H_

#include <pugixml.hpp>
#include <string>
#include <string_view>

#include "mortise/sdk/status.h"

namespace mortise::cloud {

// Parses a reply into `document`, and gives its root, which must be named
// `root`. The number of elements is limited, and no entity is expanded.
absl::StatusOr<pugi::xml_node> ParseXml(std::string_view text,
                                        std::string_view root,
                                        pugi::xml_document& document);

std::string XmlText(const pugi::xml_document& document);

// The tags in the TagSet under `root`, sorted, as "name=value&name=value". S3
// and Azure both list tags so, and both take such a query in a header.
std::string TagsAsQuery(pugi::xml_node root);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_FORMATS_XML_H_
