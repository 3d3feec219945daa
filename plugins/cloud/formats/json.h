#ifndef MORTISE_PLUGINS_CLOUD_FORMATS_JSON_H_
#define MORTISE_PLUGINS_CLOUD_FORMATS_JSON_H_

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "formats/text.h"

namespace mortise::cloud {

// A value in a JSON document. What is missing, or of another type than is asked
// for, reads as empty. The parser's large header stays in one file this way.
class Json {
 public:
  // Limits the depth and the number of values. The error says where the text is
  // wrong and quotes none of it, since it may hold secrets.
  static absl::StatusOr<Json> Parse(std::string_view text);

  explicit operator bool() const { return value_ != nullptr; }
  Json operator[](const char* name) const;
  // Of a string, a number or a boolean.
  std::string text() const;
  std::vector<Json> items() const;
  objects::Fields fields() const;

 private:
  std::shared_ptr<const nlohmann::json> value_;
};

// Whether JSON can hold the text, which is so if it is UTF-8.
bool FitsJson(std::string_view text);
// The text must fit.
std::string JsonString(std::string_view text);
// `["text",...]`.
std::string JsonList(const std::vector<std::string>& texts);
// `"name":"value",...`, without braces.
std::string JsonMembers(const objects::Fields& fields);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_FORMATS_JSON_H_
