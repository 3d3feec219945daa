#include "report/element.h"

#include <sstream>
#include <utility>

#include "absl/strings/str_split.h"
#include "report/wording.h"

namespace mortise::conformance {

Element Element::Add(const char* tag, std::string_view css_class) const {
  const Element child(pugi::xml_node(node_).append_child(tag));
  return css_class.empty() ? child : child.Set("class", Cat(css_class));
}

Element Element::Set(const char* attribute, const std::string& value) const {
  pugi::xml_node(node_).append_attribute(attribute) = value.c_str();
  return *this;
}

Element Element::Text(std::string_view text) const {
  pugi::xml_node(node_)
      .append_child(pugi::node_pcdata)
      .set_value(Visible(text).c_str());
  return *this;
}

Element Element::Lines(const std::string& text) const {
  std::string lines;
  const char* separator = "";
  for (const auto line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    lines += std::exchange(separator, "\n");
    lines += Visible({line.data(), line.size()});
  }
  pugi::xml_node(node_)
      .append_child(pugi::node_pcdata)
      .set_value(lines.c_str());
  return *this;
}

Element Element::Term(std::string_view term, std::string_view css_class) const {
  Add("dt").Text(term);
  return Add("dd", css_class);
}

std::string Element::ToHtml() const {
  std::ostringstream html;
  node_.print(html, "", pugi::format_raw | pugi::format_no_empty_element_tags);
  return html.str();
}

}  // namespace mortise::conformance
