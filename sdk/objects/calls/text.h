// Small operations on text. Most only bridge std::string_view and abseil's, and
// none is worth a promise to vendors.

#ifndef MORTISE_SDK_OBJECTS_CALLS_TEXT_H_
#define MORTISE_SDK_OBJECTS_CALLS_TEXT_H_

#include <string>
#include <string_view>
#include <vector>

#include "base/utf8.h"
#include "mortise/objects/encoding.h"
#include "mortise/sdk/status.h"

namespace mortise::objects {

std::string_view Trim(std::string_view text);
std::string Lower(std::string_view text);
std::vector<std::string_view> Split(std::string_view text, char separator);
bool HasControlCharacter(std::string_view text);
bool IsAscii(std::string_view text);
bool IsHeaderName(std::string_view name);
// Whether a header with this value would arrive with the same value.
bool FitsHeader(std::string_view value);

std::string Hex(std::string_view bytes);
// Gives "" unless the text is pairs of hex digits in lower case.
std::string FromHex(std::string_view text);

// An entity tag without its quotes.
std::string Unquote(std::string_view tag);

// The wall clock, in nanoseconds since the Unix epoch.
int64_t NowNs();

// A variable of the environment without white space at its ends, or `otherwise`
// if that leaves nothing.
std::string VariableOr(const char* name, std::string_view otherwise = "");

// The same message and details under another code.
absl::Status WithCode(const absl::Status& status, mortise_code code);

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_CALLS_TEXT_H_
