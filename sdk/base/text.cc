#include "mortise/sdk/text.h"

#include <cstdint>

#include "base/urls.h"

namespace mortise {
namespace {

// The length of the character that starts `text`, or 0 if it is not well-formed
// UTF-8, is a control character, or is one that XML forbids.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  uint32_t point = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xc0) != 0x80) return 0;
    point = point << 6 | (next & 0x3fU);
  }
  constexpr uint32_t kLowest[] = {0, 0, 0xa0, 0x800, 0x10000};
  const bool surrogate = point >= 0xd800 && point <= 0xdfff;
  const bool forbidden = point == 0xfffe || point == 0xffff || point > 0x10ffff;
  return point < kLowest[length] || surrogate || forbidden ? 0 : length;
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
  // Before the middle goes, and with it the sign of where a secret starts.
  const std::string blanked = BlankUri(text);
  text = blanked;
  if (text.size() <= 2 * kEnd) return Cat("'", Printable(text), "'");
  return Cat("'", Printable(text.substr(0, kEnd)), "...",
             Printable(text.substr(text.size() - kEnd)), "'");
}

}  // namespace mortise
