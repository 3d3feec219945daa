#include "entry_name.h"

#include "base/utf8.h"
#include "zip/extras.h"

namespace mortise::bundle {
namespace {

// The upper half of IBM code page 437, which is the format's default. iconv has
// it only where the C library's modules are installed.
constexpr char16_t kCodePage437[] =
    u"ÇüéâäàåçêëèïîìÄÅ"
    u"ÉæÆôöòûùÿÖÜ¢£¥₧ƒ"
    u"áíóúñÑªº¿⌐¬½¼¡«»"
    u"░▒▓│┤╡╢╖╕╣║╗╝╜╛┐"
    u"└┴┬├─┼╞╟╚╔╩╦╠═╬╧"
    u"╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀"
    u"αßΓπΣσµτΦΘΩδ∞φε∩"
    u"≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u00a0";
static_assert(std::size(kCodePage437) == 128 + 1);

std::string FromCodePage437(std::string_view name) {
  std::string text;
  const auto add = [&](int byte) { text += static_cast<char>(byte); };
  for (const char letter : name) {
    const auto byte = static_cast<uint8_t>(letter);
    if (byte < 0x80) {
      add(byte);
      continue;
    }
    const int point = kCodePage437[byte - 0x80];
    if (point < 0x800) {
      add(0xc0 | point >> 6);
    } else {
      add(0xe0 | point >> 12);
      add(0x80 | (point >> 6 & 0x3f));
    }
    add(0x80 | (point & 0x3f));
  }
  return text;
}

// No store has a name with a NUL in it.
std::string_view UpToNul(std::string_view name) {
  return name.substr(0, name.find('\0'));
}

}  // namespace

std::optional<std::string> DecodeName(std::string_view written,
                                      std::string_view unicode_path,
                                      bool is_literal) {
  const std::string_view unicode = zip::ParseUnicodePath(unicode_path, written);
  if (!unicode.empty() && IsUtf8(unicode)) return std::string(UpToNul(unicode));
  const std::string_view name = UpToNul(written);
  if (!is_literal && !IsUtf8(name)) return FromCodePage437(name);
  if (name.size() < written.size()) return std::string(name);
  return std::nullopt;
}

}  // namespace mortise::bundle
