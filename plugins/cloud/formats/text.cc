#include "formats/text.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/time/time.h"

namespace mortise::cloud {
namespace {

absl::string_view ForAbseil(std::string_view text) {
  return {text.data(), text.size()};
}

}  // namespace

std::string_view Trim(std::string_view text) {
  const absl::string_view bare = absl::StripAsciiWhitespace(ForAbseil(text));
  return {bare.data(), bare.size()};
}

std::string Lower(std::string_view text) {
  return absl::AsciiStrToLower(ForAbseil(text));
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start <= text.size();
       start += parts.back().size() + 1) {
    parts.push_back(text.substr(start, text.find(separator, start) - start));
  }
  return parts;
}

bool HasControlCharacter(std::string_view text) {
  return std::any_of(text.begin(), text.end(), absl::ascii_iscntrl);
}

bool IsAscii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), absl::ascii_isascii);
}

std::string Hex(std::string_view bytes) {
  return absl::BytesToHexString(ForAbseil(bytes));
}

std::string FromHex(std::string_view text) {
  const bool valid = text.size() % 2 == 0 &&
                     text.find_first_not_of("0123456789abcdef") == text.npos;
  return valid ? absl::HexStringToBytes(ForAbseil(text)) : "";
}

std::string Base64(std::string_view bytes) {
  return absl::Base64Escape(ForAbseil(bytes));
}

std::string Unquote(std::string_view tag) {
  const bool quoted =
      tag.size() >= 2 && tag.front() == '"' && tag.back() == '"';
  return std::string(quoted ? tag.substr(1, tag.size() - 2) : tag);
}

int64_t NowNs() {
  return std::chrono::nanoseconds(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

int64_t ParseIsoTime(std::string_view text) {
  absl::Time time;
  return absl::ParseTime(absl::RFC3339_full, ForAbseil(text), &time, nullptr)
             ? absl::ToUnixNanos(time)
             : 0;
}

std::string FormatTime(const char* format, int64_t ns) {
  return absl::FormatTime(format, absl::FromUnixNanos(ns), absl::UTCTimeZone());
}

std::string HttpTime(int64_t ns) {
  // The names of strftime follow the host's locale.
  const absl::CivilDay day =
      absl::ToCivilDay(absl::FromUnixNanos(ns), absl::UTCTimeZone());
  const auto name = [](std::string_view names, size_t index) {
    return names.substr(3 * index, 3);
  };
  return Cat(
      name("MonTueWedThuFriSatSun", static_cast<size_t>(absl::GetWeekday(day))),
      FormatTime(", %d ", ns),
      name("JanFebMarAprMayJunJulAugSepOctNovDec", day.month() - 1),
      FormatTime(" %Y %H:%M:%S GMT", ns));
}

}  // namespace mortise::cloud
