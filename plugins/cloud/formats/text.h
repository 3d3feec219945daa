// Text and times as the three services write them.

#ifndef MORTISE_PLUGINS_CLOUD_FORMATS_TEXT_H_
#define MORTISE_PLUGINS_CLOUD_FORMATS_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "mortise/objects/encoding.h"
#include "mortise/sdk/status.h"

namespace mortise::cloud {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;

std::string_view Trim(std::string_view text);
std::string Lower(std::string_view text);
std::vector<std::string_view> Split(std::string_view text, char separator);
bool HasControlCharacter(std::string_view text);
bool IsAscii(std::string_view text);

std::string Hex(std::string_view bytes);
// Gives "" unless the text is pairs of hex digits in lower case.
std::string FromHex(std::string_view text);
std::string Base64(std::string_view bytes);

// An entity tag without its quotes.
std::string Unquote(std::string_view tag);

inline constexpr int64_t kSecondsPerDay = 86'400;

// Times are in nanoseconds since the Unix epoch, and 0 if they do not parse.
int64_t NowNs();
int64_t ParseIsoTime(std::string_view text);
// In UTC, with the conversions of strftime that no locale changes.
std::string FormatTime(const char* format, int64_t ns);
std::string HttpTime(int64_t ns);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_FORMATS_TEXT_H_
