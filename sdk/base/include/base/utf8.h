#ifndef MORTISE_SDK_BASE_UTF8_H_
#define MORTISE_SDK_BASE_UTF8_H_

#include <bit>
#include <cassert>
#include <cstdint>
#include <string_view>

namespace mortise {

struct Utf8Character {
  uint32_t point = 0;
  size_t length = 0;  // In bytes. It is 0 if the bytes are not UTF-8.
};

// Decodes the character with which `text` starts. `text` must not be empty.
// Like Python's decoder, this refuses surrogates and overlong forms.
inline Utf8Character FirstCharacter(std::string_view text) {
  assert(!text.empty());
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const size_t length = std::countl_one(lead);
  if (length == 1 || length > 4 || length > text.size()) return {};
  uint32_t point = lead & 0x7f >> length;
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return {};
    point = point << 6 | (next & 0x3f);
  }
  constexpr uint32_t kLeastOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = point >= 0xd800 && point <= 0xdfff;
  if (point < kLeastOfLength[length] || point > 0x10ffff || surrogate)
    return {};
  return {point, length};
}

inline bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    const size_t length = FirstCharacter(text).length;
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_UTF8_H_
