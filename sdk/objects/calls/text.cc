#include "calls/text.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"

namespace mortise::objects {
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

bool IsHeaderName(std::string_view name) {
  return !name.empty() && Escape(name, "!#$%&'*+^`|") == name;
}

bool FitsHeader(std::string_view value) {
  return !value.empty() && !HasControlCharacter(value) && Trim(value) == value;
}

std::string Hex(std::string_view bytes) {
  return absl::BytesToHexString(ForAbseil(bytes));
}

std::string FromHex(std::string_view text) {
  const bool valid = text.size() % 2 == 0 &&
                     text.find_first_not_of("0123456789abcdef") == text.npos;
  return valid ? absl::HexStringToBytes(ForAbseil(text)) : "";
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

std::string VariableOr(const char* name, std::string_view otherwise) {
  const char* value = secure_getenv(name);
  const std::string_view bare = Trim(value ? value : "");
  return std::string(bare.empty() ? otherwise : bare);
}

absl::Status WithCode(const absl::Status& status, mortise_code code) {
  absl::Status changed = Error(code, status.message());
  status.ForEachPayload([&](absl::string_view name, const absl::Cord& value) {
    changed.SetPayload(name, value);
  });
  return changed;
}

}  // namespace mortise::objects
