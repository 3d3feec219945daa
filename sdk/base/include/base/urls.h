// What is special about http and https, and what in a URI is secret.

#ifndef MORTISE_SDK_BASE_URLS_H_
#define MORTISE_SDK_BASE_URLS_H_

#include <string>
#include <string_view>

namespace mortise {

// What stands in a message for a secret.
inline constexpr std::string_view kBlank = "(secret)";

// Whether the scheme takes a real URL, in which '?' and '#' end the path.
bool TakesUrl(std::string_view scheme);

// Gives "scheme://host[:port]" for such a scheme. Spellings that differ only in
// case, in their login or by a default port give the same text.
std::string WebOrigin(std::string_view scheme, std::string_view authority);

// Gives "http://host/a.zip!/b" for "bundle://http://host/a.zip!/b", however
// deeply it is nested, and any other URI as it is.
std::string_view InnermostUri(std::string_view uri);

// Blanks the password of an authority and the query of a URL, also in a URI
// that lies within this one. A URL's user name is blanked if it has no
// password, since it is then usually a token. Quote() does this itself.
std::string BlankUri(std::string_view uri);

// BlankUri for each word of a message.
std::string BlankUrisIn(std::string_view message);

// Blanks the secrets in a path that the instance for `scheme` and `authority`
// is given.
std::string BlankPath(std::string_view scheme, std::string_view authority,
                      std::string_view path);

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_URLS_H_
