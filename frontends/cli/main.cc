// The `mortise` command: its flags and help.

#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <iostream>

#include "attribute_flags.h"
#include "base/urls.h"
#include "check.h"
#include "commands.h"
#include "copy_flags.h"
#include "manual.h"
#include "recipients.h"

namespace mortise::cli {
namespace {

constexpr int kWrongUsage = 2;

struct Command {
  const char* name;
  void (*run)(const Invocation&);
  const char* summary;
  const char* operand;  // Null if it takes none.
  int fewest_operands;
  // By their letters. J is --json, V is --version-id and D is --no-dereference.
  // A, L, M, N and S are all the flags of set, ln, mount, new and sign, and C
  // and R those that only cp and mv have.
  std::string_view flags;
  const char* examples;
  int most_operands = -1;  // No limit.
};

constexpr Command kCommands[] = {
    {"plugins", Plugins, "List the plugins that are found", nullptr, 0, "J",
     "  mortise plugins\n"
     "  MORTISE_PLUGIN_PATH=/opt/vendor/plugins mortise plugins --json"},
    {"devices", Devices, "List the compute devices", nullptr, 0, "J",
     "  mortise devices\n"
     "  mortise devices -o cpu:devices=8 --json"},
    {"inspect", Inspect,
     "Show a plugin's offers, options, capabilities and libraries", "PLUGIN", 1,
     "J",
     "  mortise inspect ./tape.so\n"
     "  mortise inspect file cpu --json"},
    {"new", New, "Write a plugin's project into a new folder", "NAME", 1, "N",
     "  mortise new filesystem tape\n"
     "  mortise new objects shelf\n"
     "  mortise new device plugins/npu --lang=cpp\n"
     "  mortise new device npu --graph",
     1},
    {"ls", List, "List a directory, one name a line", "URI", 0, "lrJ",
     "  mortise ls -l /usr/include\n"
     "  mortise ls -r --json file:///etc/apt"},
    {"stat", Stat, "Show the kind, size, time and attributes of a path", "URI",
     1, "JDV",
     "  mortise stat --json /etc/hostname\n"
     "  mortise stat s3://my-bucket/index.html"},
    {"cat", Concatenate, "Print files", "URI", 1, "V",
     "  mortise cat notes.txt\n"
     "  mortise cat --version-id=1767225600000001 gs://my-bucket/notes.txt\n"
     "  mortise cat --dso=./hello.so hello:///hello.txt"},
    {"cp", Copy, "Copy files or trees, within a store or between two",
     "SOURCE... TARGET", 2, "rCnjq",
     "  mortise cp -r /usr/include /tmp/include\n"
     "  mortise cp -aT project s3://my-bucket/project\n"
     "  mortise cp -n a.txt b.txt backup/\n"
     "  tar c src | mortise cp - src.tar"},
    {"mv", Move, "Move files or trees, within a store or between two",
     "SOURCE... TARGET", 2, "Rnjq",
     "  mortise mv draft.txt final.txt\n"
     "  mortise mv -n *.log archive/"},
    {"rm", Remove, "Remove files or trees", "URI", 1, "rf",
     "  mortise rm old.txt\n"
     "  mortise rm -rf /tmp/include"},
    {"mkdir", MakeDirectory, "Make directories", "URI", 1, "pm",
     "  mortise mkdir -p out/2026/logs\n"
     "  mortise mkdir -m 700 keys"},
    {"set", SetAttributes, "Set attributes, and keep the others", "URI", 1,
     "AD",
     "  mortise set --mode=600 --time=2026-01-31T12:00:00Z notes.txt\n"
     "  mortise set --content-type=text/html --metadata=draft= "
     "s3://site/index"},
    {"ln", Link, "Make a symlink", "TARGET URI", 2, "L",
     "  mortise ln -s step-900 s3://my-bucket/run/latest\n"
     "  mortise ln -sfn releases/2.1 current",
     2},
    {"sign", Sign, "Print a URL that lets anybody use a file for a while",
     "URI", 1, "S",
     "  mortise sign s3://my-bucket/report.pdf\n"
     "  mortise sign --method=PUT --expires-in=15m gs://my-bucket/upload.bin"},
    {"mb", MakeBucket, "Make buckets", "URI", 1, "",
     "  mortise mb s3://my-bucket"},
    {"rb", RemoveBucket, "Remove buckets that are empty", "URI", 1, "",
     "  mortise rb s3://my-bucket"},
    {"glob", Glob, "Print the paths that match a pattern", "PATTERN", 1, "lJ",
     "  mortise glob '/usr/include/std*.h'\n"
     "  mortise glob -l 'data/**/part-[0-9]*.csv'"},
    {"pack", Pack, "Pack a directory into a bundle, an aligned ZIP file",
     "DIR OUT", 2, "q",
     "  mortise pack checkpoint/ model.zip\n"
     "  mortise ls -r 'bundle://./model.zip!/'\n"
     "  mortise pack data/ - | sha256sum",
     2},
    {"mount", Mount, "Show a store as a folder, until a signal or an unmount",
     "URI DIR", 2, "M",
     "  mortise mount s3://my-bucket/photos ~/photos &\n"
     "  mortise mount --read-only 'bundle://./model.zip!/' /mnt/model",
     2},
};

struct Flags {
  HostSetup setup;
  std::vector<std::string> options;
  bool stats = false;
  Arguments arguments;
  conformance::CheckOptions check;
  uint64_t seed = 0;
  std::string format = "text";
};

// A flag that may be given many times, with one value each.
CLI::Option* AddRepeatable(CLI::App& app, const char* name,
                           std::vector<std::string>& values, const char* type,
                           const char* help) {
  return app.add_option(name, values, help)
      ->allow_extra_args(false)
      ->type_name(type);
}

void AddHostFlags(CLI::App& app, Flags& flags) {
  const auto add = [](std::vector<std::string>& values) {
    return [&values](const std::string& value) { values.push_back(value); };
  };
  app.add_option_function<std::string>(
         "--dso", add(flags.setup.dsos),
         "Load this plugin, in place of any that has its scheme")
      ->type_name("FILE")
      ->trigger_on_parse();
  app.add_option_function<std::string>(
         "-o,--option", add(flags.options),
         "Set an option; SCOPE is a scheme, a device type or "
         "scheme://bucket")
      ->type_name("[SCOPE:]NAME=VALUE")
      ->trigger_on_parse();
  app.add_flag("--isolate", flags.setup.isolate,
               "Run plugins in processes of their own");
  app.add_flag("--stats", flags.stats,
               "Print counters to standard error at the end");
}

void AddCommand(CLI::App& tool, const Command& command, Flags& flags) {
  CLI::App& app = *tool.add_subcommand(command.name, command.summary);
  Arguments& arguments = flags.arguments;
  app.footer(Cat("Examples:\n", command.examples));
  if (command.flags == "N") {
    app.add_option("kind", arguments.kind, "filesystem|objects|device")
        ->required()
        ->check(CLI::IsMember({"filesystem", "objects", "device"}));
    app.add_option("--lang", arguments.language,
                   "The language (c; for objects and with --graph, cpp)")
        ->check(CLI::IsMember({"c", "cpp"}));
    app.add_flag("--graph", arguments.graph,
                 "Give the device a graph compiler");
    app.callback([&arguments] {
      if (arguments.graph && arguments.kind != "device")
        throw CLI::ValidationError("--graph", "only a device has a compiler");
      if (arguments.graph && arguments.language == "c")
        throw CLI::ValidationError("--graph",
                                   "its project is in C++, not --lang=c");
      if (arguments.kind == "objects" && arguments.language == "c")
        throw CLI::ValidationError("objects",
                                   "the kit is in C++, not --lang=c");
    });
  }
  if (command.operand) {
    app.add_option("operands", arguments.operands, command.operand)
        ->type_name("")
        ->expected(std::max(command.fewest_operands, 1), command.most_operands)
        ->required(command.fewest_operands > 0);
  }
  for (const char letter : command.flags) {
    if (letter == 'J') app.add_flag("--json", arguments.json, "Answer in JSON");
    if (letter == 'l')
      app.add_flag("-l,--long", arguments.long_form,
                   "Show kind, size and time");
    if (letter == 'r')
      app.add_flag("-r,-R,--recursive", arguments.recursive,
                   "Take whole trees");
    if (letter == 'n')
      app.add_flag("-n,--no-clobber", arguments.no_clobber,
                   "Leave files that exist");
    if (letter == 'f')
      app.add_flag("-f,--force", arguments.force, "A missing path is no error");
    if (letter == 'p')
      app.add_flag("-p,--parents", arguments.parents, "Make parents as needed");
    if (letter == 'q')
      app.add_flag("-q,--quiet", arguments.quiet, "Show no progress bar");
    if (letter == 'D')
      app.add_flag("--no-dereference", arguments.no_dereference,
                   "Take a symlink itself, not what it leads to");
    if (letter == 'C') AddCopyFlags(app, arguments);
    if (letter == 'R') AddMoveFlags(app, arguments);
    if (letter == 'm') AddModeFlag(app, arguments);
    if (letter == 'V') AddVersionFlag(app, arguments);
    if (letter == 'A') AddSetFlags(app, arguments);
    if (letter == 'L') AddLinkFlags(app, arguments);
    if (letter == 'S') AddSignFlags(app, arguments);
    if (letter == 'M') {
      app.add_flag("--read-only", arguments.read_only, "Refuse every change");
      app.add_option("--cache-seconds", arguments.cache_seconds,
                     "How long names and sizes are remembered (5)")
          ->check(CLI::Range(0.0, 1e9).description(""));
    }
    if (letter == 'j') {
      app.add_option("-j,--jobs", arguments.jobs,
                     "Files to copy at once (16; up to 128 small objects)")
          ->check(CLI::Range(1, 256));
    }
  }
  AddHostFlags(app, flags);
}

void AddCheck(CLI::App& tool, Flags& flags) {
  CLI::App& app =
      *tool.add_subcommand("check", "Run the conformance suite on plugins");
  conformance::CheckOptions& check = flags.check;
  app.footer(
      "Examples:\n"
      "  mortise check --scheme=file --scheme=mem --device=cpu "
      "--device=parallel\n"
      "  mortise check --dso=./tape.so --scheme=tape "
      "--root=tape://lab/scratch\n"
      "  mortise check --dso=./archive.so --root=archive:/// "
      "--expect=./content\n"
      "  mortise check --scheme=mem --filter='*rename*' --format=junit");
  AddRepeatable(app, "--scheme", check.schemes, "NAME",
                "Check this scheme; empty is local paths");
  AddRepeatable(app, "--device", check.devices, "NAME",
                "Check this device or device type");
  AddRepeatable(app, "--root", check.roots, "URI",
                "Work in fresh folders under this one");
  AddRepeatable(app, "--spare-bucket", check.spare_buckets, "URI",
                "A second bucket to use; made and removed if it is missing");
  app.add_option("--relay", check.relay,
                 "The server that {relay} in a root or an option leads to; "
                 "adds the outage cases")
      ->type_name("HOST:PORT");
  app.add_option("--expect", check.expect,
                 "A local copy of a read-only store's content")
      ->type_name("DIR");
  AddRepeatable(app, "--hook", check.hooks, "NAME=COMMAND",
                "A shell command: fill, unfill, deny, allow, restart, handles");
  AddRepeatable(app, "--filter", check.filters, "GLOB",
                "Run only the cases that match");
  AddRepeatable(app, "--require", check.required, "CAPABILITY",
                "Fail unless this is claimed");
  app.add_option("--seed", flags.seed, "Seed of the random cases");
  app.add_option("-j,--jobs", check.jobs, "Cases to run at once")
      ->check(CLI::Range(1, 256));
  app.add_option("--timeout", check.timeout_seconds,
                 "Seconds for each case (60)")
      ->check(CLI::Range(0.001, 1e6).description(""));
  app.add_option("--format", flags.format, "Form of the report")
      ->check(CLI::IsMember({"text", "json", "junit", "html"}));
  app.add_flag("--large", check.large, "Also check files above 2 and 4 GiB");
  app.add_flag("--quick", check.quick,
               "Try kernels on small samples only, and not at real sizes");
  app.add_flag("--speed", check.speed,
               "Also measure a store's calls, or a device's kernels");
  app.add_flag("--list", check.list, "Print the cases, and run none");
  app.add_flag("--rules", check.rules, "Print the rules of the contract");
  app.add_flag("-v,--verbose", check.verbose,
               "Print every case, not only failures");
  AddHostFlags(app, flags);
}

std::string Footer() {
  std::string text =
      "Examples:\n"
      "  mortise check --dso=./tape.so --scheme=tape\n"
      "  mortise cp -r /usr/include /tmp/include\n"
      "  mortise COMMAND --help\n\n"
      "Options of every plugin (-o NAME=VALUE; `mortise inspect` shows its "
      "own):";
  uint64_t count = 0;
  const mortise_option* options = mortise_host_options(&count);
  for (uint64_t i = 0; i < count; ++i) {
    const mortise_option option = ReadStruct(options, i);
    text += Cat("\n  ", View(option.name), "=", View(option.default_value),
                "\n      ", View(option.help));
  }
  return text;
}

// CLI11 takes "--scheme=" to have no value, and would eat the next word.
std::vector<std::string> WordsInReverse(int argc, char** argv) {
  std::vector<std::string> words;
  bool flags_ended = false;
  for (const std::string word : std::span(argv, argc).subspan(1)) {
    flags_ended |= word == "--";
    const bool bare = !flags_ended && word.starts_with("--") &&
                      word.find('=') == word.size() - 1;
    words.push_back(bare ? word.substr(0, word.size() - 1) : word);
    if (bare) words.emplace_back();
  }
  return {words.rbegin(), words.rend()};
}

int WrongUsage(std::string_view message) {
  std::cerr << "mortise: " << Printable(BlankUrisIn(message))
            << "\nRun with --help for more.\n";
  return kWrongUsage;
}

int RunCheck(const CLI::App& app, Flags& flags, const char* program) {
  if (flags.stats)
    return WrongUsage("check has no --stats: each case has a host of its own");
  conformance::CheckOptions& check = flags.check;
  check.program = program;
  check.setup = flags.setup;
  if (app.count("--seed")) check.seed = flags.seed;
  if (flags.format == "json") check.format = conformance::Format::kJson;
  if (flags.format == "junit") check.format = conformance::Format::kJunit;
  if (flags.format == "html") check.format = conformance::Format::kHtml;
  return conformance::RunCheck(check);
}

// Whether the command can do without the plugins that it does not name, whose
// libraries take longer to load than most commands to run. Plugins of the
// user's own may fail or clash, which is to be said at once; and an option with
// no scope is checked against them all.
bool LoadsOnDemand(const Command& command, const HostSetup& setup) {
  if (command.run == Plugins || command.run == Devices ||
      command.run == Inspect || command.run == New)
    return false;
  const char* own_plugins = secure_getenv("MORTISE_PLUGIN_PATH");
  return !(own_plugins && *own_plugins) &&
         std::none_of(
             setup.options.begin(), setup.options.end(),
             [](const OptionFlag& option) { return option.scope.empty(); });
}

int RunCommand(const Command& command, Flags& flags) {
  if (command.run == Inspect) {
    for (const std::string& operand : flags.arguments.operands) {
      if (operand.find('/') != std::string::npos || operand.ends_with(".so")) {
        flags.setup.dsos.push_back(operand);
      }
    }
  }
  flags.setup.on_demand = LoadsOnDemand(command, flags.setup);
  if (flags.stats) flags.setup.options.push_back({"", "stats", "true"});
  const std::vector<OptionFlag> options =
      std::exchange(flags.setup.options, {});
  Console console;
  absl::Status discovery;
  // The host is gone, with its helpers and its trace, before a signal is
  // obeyed.
  if (const auto host = SetUpHost(flags.setup, nullptr, &discovery);
      console.Report(host.status())) {
    if (command.run == Plugins) {
      console.Report(discovery);
    } else if (!discovery.ok()) {
      console.Warn(MessageOf(discovery));
    }
    for (const OptionFlag& option : options) {
      const absl::Status status =
          host->SetOption(option.scope, option.name, option.value);
      if (!status.ok()) return WrongUsage(MessageOf(status));
    }
    if (const absl::Status status =
            CheckRecipients(*host, options, flags.arguments.operands);
        !status.ok()) {
      return WrongUsage(MessageOf(status));
    }
    command.run({console.context(), *host, flags.arguments, console});
    if (flags.stats) std::cerr << FormatCounters(*host);
  }
  return console.Finish();
}

int Main(int argc, char** argv) {
  Flags flags;
  CLI::App tool(
      "Use and check Mortise plugins: filesystems and compute devices.",
      "mortise");
  tool.set_version_flag("--version", "mortise " MORTISE_VERSION);
  tool.require_subcommand(0, 1);
  AddHostFlags(tool, flags);
  AddCheck(tool, flags);
  for (const Command& command : kCommands) AddCommand(tool, command, flags);
  tool.footer(Footer());
  // For the build, and not promised.
  std::string document;
  tool.add_option("--internal-print", document)->group("");
  try {
    tool.parse(WordsInReverse(argc, argv));
  } catch (const CLI::Success& request) {
    return tool.exit(request);
  } catch (const CLI::ParseError& error) {
    return WrongUsage(error.what());
  }
  if (!document.empty()) {
    std::cout << (document == "man" ? ManPage(tool) : BashCompletion(tool));
    return 0;
  }
  if (tool.get_subcommands().empty()) return WrongUsage("name a command");
  for (const std::string& text : flags.options) {
    const auto option = ParseOptionFlag(text);
    if (!option.ok()) return WrongUsage(MessageOf(option.status()));
    flags.setup.options.push_back(*option);
  }
  const CLI::App& chosen = *tool.get_subcommands()[0];
  for (const Command& command : kCommands) {
    if (chosen.get_name() == command.name) return RunCommand(command, flags);
  }
  return RunCheck(chosen, flags, argv[0]);
}

}  // namespace
}  // namespace mortise::cli

int main(int argc, char** argv) {
  try {
    return mortise::cli::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "mortise: " << error.what() << "\n";
    return 1;
  }
}
