// The flags of cp and mv, under the names that GNU gives them.

#ifndef MORTISE_FRONTENDS_CLI_COPY_FLAGS_H_
#define MORTISE_FRONTENDS_CLI_COPY_FLAGS_H_

#include <CLI/App.hpp>

#include "commands.h"

namespace mortise::cli {

// With -t, both put its directory after the other operands.
void AddCopyFlags(CLI::App& app, Arguments& arguments);
void AddMoveFlags(CLI::App& app, Arguments& arguments);

}  // namespace mortise::cli

#endif  // MORTISE_FRONTENDS_CLI_COPY_FLAGS_H_
