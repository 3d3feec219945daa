// Settings, from options, the environment and small local files.

#ifndef MORTISE_PLUGINS_CLOUD_FORMATS_SETTINGS_H_
#define MORTISE_PLUGINS_CLOUD_FORMATS_SETTINGS_H_

#include <initializer_list>
#include <string>
#include <string_view>

#include "mortise/sdk/config.h"

namespace mortise::cloud {

// Without white space at its ends. Empty if it is not set.
std::string Variable(const char* name);
// Whether it is "true", "1" or the like, in any case.
bool VariableIsTrue(const char* name);

// The first that is not empty.
std::string FirstOf(std::initializer_list<std::string_view> choices);

// Replaces a leading "~/".
std::string ExpandHome(std::string_view path);

// The bytes of a file of at most 1 MiB.
absl::StatusOr<std::string> ReadSmallFile(const std::string& path);
// The text of such a file, without a UTF-8 byte-order mark. NOT_FOUND if it is
// missing.
absl::StatusOr<std::string> ReadSettingsFile(const std::string& path);
// A file that holds one token, which has to be there.
absl::StatusOr<std::string> ReadTokenFile(const std::string& path);

absl::StatusOr<std::string> ChoiceOption(
    std::string_view name, std::string_view value,
    std::initializer_list<std::string_view> choices);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_FORMATS_SETTINGS_H_
