// The flags whose values are attributes, versions and lifetimes. A value that
// cannot be read is wrong usage, and is refused before any store is touched.

#ifndef MORTISE_FRONTENDS_CLI_ATTRIBUTE_FLAGS_H_
#define MORTISE_FRONTENDS_CLI_ATTRIBUTE_FLAGS_H_

#include <CLI/App.hpp>

#include "commands.h"

namespace mortise::cli {

// Each adds flags to a command, which fill `arguments` as they are parsed.
void AddModeFlag(CLI::App& command, Arguments& arguments);
void AddVersionFlag(CLI::App& command, Arguments& arguments);
void AddSetFlags(CLI::App& command, Arguments& arguments);
void AddLinkFlags(CLI::App& command, Arguments& arguments);
void AddSignFlags(CLI::App& command, Arguments& arguments);

}  // namespace mortise::cli

#endif  // MORTISE_FRONTENDS_CLI_ATTRIBUTE_FLAGS_H_
