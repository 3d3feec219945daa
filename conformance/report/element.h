// Building an HTML page in which any text stays text.

#ifndef MORTISE_CONFORMANCE_REPORT_ELEMENT_H_
#define MORTISE_CONFORMANCE_REPORT_ELEMENT_H_

#include <pugixml.hpp>
#include <string>
#include <string_view>

namespace mortise::conformance {

// Refers to an element of a document. Tags and attributes are this program's
// own words. All other text goes in through Text or Lines, and so is escaped.
class Element {
 public:
  explicit Element(pugi::xml_node node) : node_(node) {}

  // Appends a child and gives it. The tag must be one that has an end tag.
  Element Add(const char* tag, std::string_view css_class = {}) const;

  // These give this element.
  Element Set(const char* attribute, const std::string& value) const;
  Element Text(std::string_view text) const;
  Element Lines(const std::string& text) const;  // It keeps the line feeds.

  // Appends a term to a <dl>, and gives the place for its description.
  Element Term(std::string_view term, std::string_view css_class = {}) const;

  std::string ToHtml() const;

 private:
  pugi::xml_node node_;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_REPORT_ELEMENT_H_
