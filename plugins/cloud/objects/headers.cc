#include "objects/headers.h"

#include <algorithm>

namespace mortise::cloud {

using namespace objects;

bool IsProperty(std::string_view header) {
  return std::ranges::count(kProperties, header) > 0;
}

bool IsHeaderName(std::string_view name) {
  return !name.empty() && Escape(name, "!#$%&'*+^`|") == name;
}

StoredAttributes AttributesOf(const Reply& reply, std::string_view prefix) {
  StoredAttributes attributes;
  for (const auto& [name, value] : reply.headers) {
    if (name.starts_with(prefix)) {
      attributes.custom.emplace_back(name.substr(prefix.size()), value);
    } else if (IsProperty(name)) {
      attributes.headers.emplace_back(name, value);
    }
  }
  return attributes;
}

void Unmark(StoredAttributes& attributes) {
  std::erase_if(attributes.custom,
                [](const auto& field) { return field.first == kWriteToken; });
}

bool SamePairs(const Fields& one, const Fields& other) {
  return std::ranges::is_permutation(one, other);
}

bool SameProperties(const Fields& one, const Fields& other) {
  return std::ranges::all_of(kProperties, [&](std::string_view name) {
    return ValueOf(one, name) == ValueOf(other, name);
  });
}

Service::Parse VersionFromTag(std::string& version) {
  return [&version](Reply& reply) {
    version = Unquote(reply["etag"]);
    return version.empty() ? Malformed("it has no ETag") : absl::OkStatus();
  };
}

void AddCondition(Request& request, const Target& target) {
  if (target.create_only()) {
    request.Add("if-none-match", "*");
  } else if (target.condition) {
    request.Add("if-match", Cat("\"", *target.condition, "\""));
  }
}

std::string RangeHeader(uint64_t offset, uint64_t size) {
  return Cat("bytes=", offset, "-", offset + size - 1);
}

}  // namespace mortise::cloud
