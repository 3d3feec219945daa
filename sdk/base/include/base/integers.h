// Reading an integer from text, strictly.

#ifndef MORTISE_SDK_BASE_INTEGERS_H_
#define MORTISE_SDK_BASE_INTEGERS_H_

#include <charconv>
#include <optional>
#include <string_view>

namespace mortise {

// Gives the number that is the whole of `text`, if it fits `Integer`. Unlike
// absl::SimpleAtoi, this takes any base, and no spaces, '+' or "0x".
template <typename Integer>
std::optional<Integer> ParseInteger(std::string_view text, int base = 10) {
  Integer number = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number, base);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return number;
}

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_INTEGERS_H_
