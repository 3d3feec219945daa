#include "formats/xml.h"

#include <algorithm>
#include <sstream>

#include "mortise/objects/object.h"

namespace mortise::cloud {

using namespace objects;

absl::StatusOr<pugi::xml_node> ParseXml(std::string_view text,
                                        std::string_view root,
                                        pugi::xml_document& document) {
  // Tags and attributes. Azure's list of 50,000 blocks has up to 400,000.
  constexpr int64_t kMostMarks = 500'000;
  if (std::count_if(text.begin(), text.end(), [](char letter) {
        return letter == '<' || letter == '=';
      }) > kMostMarks) {
    return Malformed("it has too many XML elements");
  }
  // A name may be all spaces, or have a CR in it.
  const pugi::xml_parse_result parsed = document.load_buffer(
      text.data(), text.size(),
      (pugi::parse_default | pugi::parse_ws_pcdata_single) & ~pugi::parse_eol,
      pugi::encoding_utf8);
  if (!parsed) return Malformed(Cat("it is not XML: ", parsed.description()));
  const pugi::xml_node element = document.document_element();
  if (element.name() == root) return element;
  return Malformed(Cat("it is ", Quote(element.name()), " and not ", root));
}

std::string XmlText(const pugi::xml_document& document) {
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return text.str();
}

std::string TagsAsQuery(pugi::xml_node root) {
  Fields tags;
  for (const pugi::xml_node tag : root.child("TagSet").children("Tag"))
    tags.emplace_back(tag.child_value("Key"), tag.child_value("Value"));
  std::sort(tags.begin(), tags.end());
  return EncodeFields(tags);
}

}  // namespace mortise::cloud
