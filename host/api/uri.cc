#include "mortise/host/uri.h"

#include "absl/strings/ascii.h"
#include "base/urls.h"
#include "mortise/sdk/text.h"

namespace mortise {

Uri ParseUri(std::string_view text) {
  size_t end = 0;
  while (end < text.size() &&
         (absl::ascii_isalnum(text[end]) || text[end] == '+' ||
          text[end] == '-' || text[end] == '.')) {
    ++end;
  }
  if (end == 0 || !absl::ascii_isalpha(text[0]) ||
      !text.substr(end).starts_with("://")) {
    return {"file", {}, text, {}};
  }
  const char* after_authority = TakesUrl(text.substr(0, end)) ? "/?#" : "/";
  const std::string_view origin =
      text.substr(0, text.find_first_of(after_authority, end + 3));
  const std::string_view path = text.substr(origin.size());
  return {text.substr(0, end), origin.substr(end + 3),
          path.empty() ? "/" : path, origin};
}

std::string Join(std::string_view directory, std::string_view name) {
  if (directory.empty()) {
    // A relative path must not come to look like a URI.
    return Cat(name.ends_with(':') ? "./" : "", name);
  }
  const bool has_slash = directory.ends_with('/') &&
                         ParseUri(directory).origin.size() < directory.size();
  return Cat(directory, has_slash ? "" : "/", name, name.empty() ? "/" : "");
}

std::string_view BaseName(std::string_view uri) {
  std::string_view path = ParseUri(uri).path;
  while (path.ends_with('/')) path.remove_suffix(1);
  return path.substr(path.rfind('/') + 1);
}

}  // namespace mortise
