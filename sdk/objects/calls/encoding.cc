#include "mortise/objects/encoding.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/integers.h"
#include "calls/text.h"

namespace mortise::objects {

std::string_view ValueOf(const Fields& fields, std::string_view name) {
  for (const auto& field : fields) {
    if (field.first == name) return field.second;
  }
  return "";
}

std::optional<int64_t> ParseCount(std::string_view text) {
  const auto count = ParseInteger<int64_t>(text);
  return count >= 0 ? count : std::nullopt;
}

std::string Escape(std::string_view text, std::string_view keep) {
  std::string result;
  for (const char letter : text) {
    if (absl::ascii_isalnum(letter) ||
        std::string_view("-._~").find(letter) != text.npos ||
        keep.find(letter) != text.npos) {
      result += letter;
    } else {
      result += '%' + absl::AsciiStrToUpper(Hex({&letter, 1}));
    }
  }
  return result;
}

std::string Unescape(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = text[at] == '%' && at + 2 < text.size()
                          ? ParseInteger<uint8_t>(text.substr(at + 1, 2), 16)
                          : std::nullopt;
    plain += byte ? static_cast<char>(*byte) : text[at];
    if (byte) at += 2;
  }
  return plain;
}

std::string EncodeFields(const Fields& fields) {
  std::string text;
  for (const auto& [name, value] : fields) {
    text += Cat(text.empty() ? "" : "&", Escape(name), "=", Escape(value));
  }
  return text;
}

Fields DecodeFields(std::string_view text) {
  Fields fields;
  for (const std::string_view field : Split(text, '&')) {
    if (field.empty()) continue;
    const std::string_view name = field.substr(0, field.find('='));
    fields.emplace_back(
        Unescape(name),
        Unescape(field.substr(std::min(name.size() + 1, field.size()))));
  }
  return fields;
}

}  // namespace mortise::objects
