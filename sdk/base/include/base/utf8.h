#ifndef MORTISE_SDK_BASE_UTF8_H_
#define MORTISE_SDK_BASE_UTF8_H_

#include <bit>
#include <cstdint>
#include <string_view>

namespace mortise {

// As strict as Python's decoder: it refuses surrogates and overlong forms.
inline bool IsUtf8(std::string_view text) {
  constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<uint8_t>(text[at++]);
    const int length = std::countl_one(lead);
    if (length == 0) continue;
    if (length == 1 || length > 4) return false;
    uint32_t point = lead & 0x7f >> length;
    for (int i = 1; i < length; ++i, ++at) {
      if (at == text.size() || (text[at] & 0xc0) != 0x80) return false;
      point = point << 6 | (text[at] & 0x3f);
    }
    const bool surrogate = point >= 0xd800 && point <= 0xdfff;
    if (point < kLeast[length] || point > 0x10ffff || surrogate) return false;
  }
  return true;
}

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_UTF8_H_
