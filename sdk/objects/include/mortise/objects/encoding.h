// Text as URLs, queries and listings carry it. Each function is thread-safe.

#ifndef MORTISE_OBJECTS_ENCODING_H_
#define MORTISE_OBJECTS_ENCODING_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mortise::objects {

// Names with their values, in order: headers, metadata, or the parameters of a
// query. The name of a header is in lower case.
using Fields = std::vector<std::pair<std::string, std::string>>;

// Gives the first value of that name, or "". The result points into `fields`.
std::string_view ValueOf(const Fields& fields, std::string_view name);

// Percent-encodes all but the unreserved characters of RFC 3986 and those in
// `keep`. Escape(key, "/") makes a key a part of a path.
std::string Escape(std::string_view text, std::string_view keep = "");
// Decodes each "%XX". Anything else stays as it is, '+' included.
std::string Unescape(std::string_view text);

// These convert to and from "a=1&b=2", as in a query or a form.
std::string EncodeFields(const Fields& fields);
Fields DecodeFields(std::string_view text);

// Reads a size or a count: a decimal number from 0 to 2^63 - 1, with nothing
// round it. Gives nothing for any other text.
std::optional<int64_t> ParseCount(std::string_view text);

}  // namespace mortise::objects

#endif  // MORTISE_OBJECTS_ENCODING_H_
