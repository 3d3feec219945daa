// The commands of the tool, other than `check`.

#ifndef MORTISE_FRONTENDS_CLI_COMMANDS_H_
#define MORTISE_FRONTENDS_CLI_COMMANDS_H_

#include <optional>
#include <string>
#include <vector>

#include "console.h"
#include "mortise/host/setup.h"

namespace mortise::cli {

// Whether the sources of cp or mv go into the last operand, or take its name.
enum class Placement { kByTarget, kInto, kOnto };

struct Arguments {
  std::vector<std::string> operands;
  std::string kind;      // Of the plugin that `new` writes.
  std::string language;  // Empty if it is not given.
  bool graph = false;
  bool recursive = false;
  bool long_form = false;
  bool parents = false;
  bool no_clobber = false;
  bool force = false;
  bool json = false;
  bool quiet = false;
  bool read_only = false;
  uint64_t jobs = 0;
  uint64_t copy_flags = 0;  // The MORTISE_COPY_ bits for attributes and links.
  Placement placement = Placement::kByTarget;
  std::optional<std::string> target_directory;  // It is the last operand too.
  double cache_seconds = 5;
  bool no_dereference = false;  // An operand that is a symlink means itself.
  // Those that flags name. Each list holds the changes to a file's own, and in
  // it an empty value removes a name.
  FileAttributes attributes;
  std::optional<std::string> version_id;  // Of the content to read.
  std::string method{SignOptions().method};
  int64_t lifetime_s = SignOptions().lifetime_s;
};

struct Invocation {
  const Context& context;
  const Host& host;
  const Arguments& arguments;
  Console& console;
};

// Each goes on past an operand that fails, which it reports to the console.
void Plugins(const Invocation& run);
void Devices(const Invocation& run);
void Inspect(const Invocation& run);
void New(const Invocation& run);
void List(const Invocation& run);
void Stat(const Invocation& run);
void Glob(const Invocation& run);
void Concatenate(const Invocation& run);
void Copy(const Invocation& run);
void Move(const Invocation& run);
void Remove(const Invocation& run);
void MakeDirectory(const Invocation& run);
void MakeBucket(const Invocation& run);
void RemoveBucket(const Invocation& run);
void SetAttributes(const Invocation& run);
void Link(const Invocation& run);
void Sign(const Invocation& run);
void Pack(const Invocation& run);
void Mount(const Invocation& run);

// Whether cp reads standard input or writes standard output.
bool UsesStandardStream(const Arguments& arguments);

// The table of --stats.
std::string FormatCounters(const Host& host);

}  // namespace mortise::cli

#endif  // MORTISE_FRONTENDS_CLI_COMMANDS_H_
