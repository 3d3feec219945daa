// What several commands do with an operand.

#ifndef MORTISE_FRONTENDS_CLI_OPERANDS_H_
#define MORTISE_FRONTENDS_CLI_OPERANDS_H_

#include "commands.h"

namespace mortise::cli {

inline constexpr std::string_view kStandardStream = "-";
inline constexpr std::string_view kNamesAreLiteral =
    "; names are literal, and `mortise glob` lists what a pattern matches";

using Consumer = absl::FunctionRef<absl::Status(std::string_view)>;

// Feeds `consume` all of a file, or of standard input.
absl::Status ReadAll(const Invocation& run, const std::string& uri,
                     Consumer consume);

// A symlink that leads nowhere exists too.
bool Exists(const Invocation& run, const std::string& uri);

bool HasWildcard(std::string_view operand);

// Tells whoever meant a missing operand as a pattern that it is not one.
absl::Status Explained(const absl::Status& status, std::string_view operand);

}  // namespace mortise::cli

#endif  // MORTISE_FRONTENDS_CLI_OPERANDS_H_
