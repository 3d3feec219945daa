#include "copy_flags.h"

namespace mortise::cli {
namespace {

// Each flag takes effect where it stands, so that of -L and -P the later wins.
CLI::Option* AddCopyBits(CLI::App& app, Arguments& arguments, const char* name,
                         uint64_t bits, const char* help) {
  constexpr uint64_t kLinkBits =
      MORTISE_COPY_KEEP_LINKS | MORTISE_COPY_FOLLOW_LINKS;
  const auto set = [&arguments, bits] {
    if (bits & kLinkBits) arguments.copy_flags &= ~kLinkBits;
    arguments.copy_flags |= bits;
  };
  return app.add_flag_callback(name, set, help)
      ->trigger_on_parse()
      ->disable_flag_override();
}

void AddFlagsOfBoth(CLI::App& app, Arguments& arguments) {
  const auto into = [&app, &arguments](const std::string& directory) {
    if (arguments.target_directory)
      throw CLI::ValidationError("-t is given twice");
    arguments.target_directory = directory;

    app.get_option("operands")->expected(1, -1);
  };
  app.add_option_function<std::string>("-t,--target-directory", into,
                                       "Put every operand into this one")
      ->type_name("DIR")
      ->trigger_on_parse();
  app.add_flag("-T,--no-target-directory")
      ->description("TARGET is the new name, even if it is a directory")
      ->disable_flag_override()
      ->excludes("-t");
  AddCopyBits(app, arguments, "--trust-source", MORTISE_COPY_TRUST_SOURCE,
              "Keep owners and setuid bits that come from another machine");
}

void SettleTarget(const CLI::App& app, Arguments& arguments) {
  if (arguments.target_directory) {
    arguments.placement = Placement::kInto;
    arguments.operands.push_back(*arguments.target_directory);
  }
  if (!app.count("-T")) return;
  arguments.placement = Placement::kOnto;
  if (arguments.operands.size() > 2)
    throw CLI::ValidationError("-T takes one source and one target");
}

}  // namespace

void AddCopyFlags(CLI::App& app, Arguments& arguments) {
  AddCopyBits(
      app, arguments, "-a,--archive",
      MORTISE_COPY_RECURSIVE | MORTISE_COPY_PRESERVE | MORTISE_COPY_KEEP_LINKS,
      "The same as -r -p -P");
  AddCopyBits(app, arguments, "-p,--preserve", MORTISE_COPY_PRESERVE,
              "Keep modes, times, owners and all other attributes");
  AddCopyBits(app, arguments, "-P,--no-dereference", MORTISE_COPY_KEEP_LINKS,
              "Copy symlinks as symlinks");
  AddCopyBits(app, arguments, "-L,--dereference", MORTISE_COPY_FOLLOW_LINKS,
              "Follow every symlink of the source, in object stores too");
  AddFlagsOfBoth(app, arguments);
  app.callback([&app, &arguments] {
    SettleTarget(app, arguments);
    const bool preserves = arguments.copy_flags & MORTISE_COPY_PRESERVE;
    if ((arguments.copy_flags & MORTISE_COPY_TRUST_SOURCE) && !preserves)
      throw CLI::ValidationError("--trust-source needs -a or -p");
    if (UsesStandardStream(arguments) &&
        (preserves || (arguments.copy_flags & MORTISE_COPY_KEEP_LINKS))) {
      throw CLI::ValidationError(
          "'-' carries only content, so it does not go with -a, -p or -P");
    }
  });
}

void AddMoveFlags(CLI::App& app, Arguments& arguments) {
  AddFlagsOfBoth(app, arguments);
  app.callback([&app, &arguments] { SettleTarget(app, arguments); });
}

}  // namespace mortise::cli
