#include "mortise/sdk/text.h"

#include "base/urls.h"
#include "base/utf8.h"

namespace mortise {
namespace {

// The length of the character that starts `text`, or 0 if it is not well-formed
// UTF-8, is a control character, or is one that XML forbids.
size_t PrintableLength(std::string_view text) {
  const auto [point, length] = FirstCharacter(text);
  const bool control = point < 0x20 || (point >= 0x7f && point < 0xa0);
  const bool forbidden = point == 0xfffe || point == 0xffff;
  return control || forbidden ? 0 : length;
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    if (length == 0) {
      absl::StrAppend(
          &result, "\\x",
          absl::Hex(static_cast<unsigned char>(text[0]), absl::kZeroPad2));
    }
    result += text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return result;
}

std::string Quote(std::string_view text) {
  constexpr size_t kEnd = 200;
  // Secrets are blanked before a long text is shortened, since shortening could
  // remove the "://" or the '?' by which they are found.
  const std::string blanked = BlankUri(text);
  text = blanked;
  if (text.size() <= 2 * kEnd) return Cat("'", Printable(text), "'");
  return Cat("'", Printable(text.substr(0, kEnd)), "...",
             Printable(text.substr(text.size() - kEnd)), "'");
}

}  // namespace mortise
