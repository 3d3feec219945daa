// `mortise new`, which writes a plugin's project from templates/.

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "commands.h"
#include "installation.h"
#include "mortise/host/uri.h"

namespace mortise::cli {
namespace {

#include "templates.inc"

constexpr size_t kLongestName = 64;

absl::Status CheckName(const Host& host, std::string_view name) {
  const auto fits = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '+' ||
           c == '-' || c == '.';
  };
  if (name.empty() || name.size() > kLongestName ||
      !absl::ascii_islower(name[0]) ||
      !std::all_of(name.begin(), name.end(), fits)) {
    return Error(MORTISE_INVALID_ARGUMENT, Quote(name),
                 " cannot be a scheme or a device type: give a small letter, "
                 "then up to 63 small letters, digits, '+', '-' and '.'");
  }
  for (const LoadedPlugin& plugin : host.Plugins()) {
    const mortise_plugin& descriptor = *plugin.descriptor;
    if (!View(descriptor.id).starts_with("org.mortise.")) continue;
    // An installed plugin would overwrite a file of its name.
    bool taken = BaseName(plugin.path) == Cat(name, ".so");
    for (const auto& offer :
         std::span(descriptor.offers, descriptor.offer_count))
      taken |= View(offer.name) == name;
    if (taken) {
      return Error(MORTISE_ALREADY_EXISTS, Quote(name),
                   " is taken by the bundled plugin ", View(descriptor.id));
    }
  }
  return absl::OkStatus();
}

// Keeps or drops the lines of a template between "// BEGIN --graph" and
// "// END --graph". Those two lines are dropped either way.
std::string ChooseLines(const char* text, bool graph) {
  std::vector<absl::string_view> kept;
  bool wanted = true;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const absl::string_view words = absl::StripAsciiWhitespace(line);
    if (words == "// BEGIN --graph") {
      wanted = graph;
    } else if (words == "// END --graph") {
      wanted = true;
    } else if (wanted) {
      kept.push_back(line);
    }
  }
  return absl::StrJoin(kept, "\n");
}

// What sets one kind of project apart from the others.
struct Blueprint {
  const char* kind;  // As the README names it.
  const char* tutorial;
  const char* source;
  const char* component = nullptr;  // Of the CMake package. Null for C.
  const char* check = k_check_cmake;
  const char* server = nullptr;  // The one that its test starts, if any.
};

Blueprint BlueprintFor(const Arguments& arguments) {
  if (arguments.kind == "objects") {
    return {.kind = "an object store",
            .tutorial = "writing-an-object-store.md",
            .source = k_objects_cc,
            .component = "objects",
            .check = k_objects_check_cmake,
            .server = k_objects_server_py};
  }
  if (arguments.graph)
    return {"a device", "writing-a-compiler.md", k_device_cc, "sdk"};
  const bool cpp = arguments.language == "cpp";
  const char* component = cpp ? "sdk" : nullptr;
  if (arguments.kind == "device") {
    return {"a device", "writing-a-device.md", cpp ? k_device_cc : k_matmul_c,
            component};
  }
  return {"a filesystem", "writing-a-filesystem.md",
          cpp ? k_filesystem_cc : k_filesystem_c, component};
}

std::map<std::string, std::string> ProjectFiles(const Arguments& arguments,
                                                const std::string& name) {
  const Blueprint blueprint = BlueprintFor(arguments);
  const char* component = blueprint.component;
  const std::string source = Cat(name, component ? ".cc" : ".c");
  const auto fill = [&](const char* text) {
    return absl::StrReplaceAll(
        ChooseLines(text, arguments.graph),
        {{"scaffold", name},
         {"matmul", name},  // The device in C is that example.
         {"@KIND@", blueprint.kind},
         {"@TUTORIAL@", blueprint.tutorial},
         {"@SOURCE@", source},
         {"@LANGUAGE@", component ? "CXX" : "C"},
         {"@COMPONENTS@", component ? Cat(" COMPONENTS ", component) : ""},
         {"@LIBRARIES@",
          component ? Cat(" LIBRARIES Mortise::", component) : ""},
         {"@CHECK@\n",
          absl::StrReplaceAll(blueprint.check, {{"scaffold", name}})}});
  };
  std::map<std::string, std::string> files = {
      {".gitignore", "/build/\n"},
      {"CMakeLists.txt", fill(k_project_cmake)},
      {"README.md", fill(k_readme_md)},
      {source, fill(blueprint.source)}};
  if (blueprint.server) files["server.py"] = blueprint.server;
  return files;
}

std::string ForShell(std::string_view text) {
  const std::string word = Printable(text);
  const bool plain = std::all_of(word.begin(), word.end(), [](char c) {
    return absl::ascii_isalnum(c) || std::strchr("/._+-", c);
  });
  if (plain) return word;
  return Cat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

std::string NextSteps(const std::string& folder) {
  const std::string prefix = LibraryFolder().parent_path();
  const bool searched = prefix == "/usr" || prefix == "/usr/local";
  return Cat("Build and check it:\n  cd ", ForShell(folder),
             "\n  cmake -B build",
             searched ? "" : Cat(" -DCMAKE_PREFIX_PATH=", ForShell(prefix)),
             "\n  cmake --build build"
             "\n  ctest --test-dir build --output-on-failure\n");
}

absl::Status WriteProject(const Invocation& run) {
  const auto& [context, host, arguments, console] = run;
  const std::string& folder = arguments.operands[0];
  const std::string name(BaseName(folder));
  MORTISE_RETURN_IF_ERROR(CheckName(host, name));
  MORTISE_RETURN_IF_ERROR(host.MakeDirectories(context, folder));
  MORTISE_ASSIGN_OR_RETURN(const auto present, host.Children(context, folder));
  if (!present.empty()) {
    return Error(MORTISE_ALREADY_EXISTS, Quote(folder),
                 " is there already, and is not empty");
  }
  for (const auto& [file, content] : ProjectFiles(arguments, name)) {
    MORTISE_RETURN_IF_ERROR(host.WriteFile(context, Join(folder, file), content,
                                           {MORTISE_WRITE_CREATE_ONLY}));
    console.Print(Cat("Wrote ", console.Name(Join(folder, file)), "\n"));
  }
  console.Print(NextSteps(folder));
  return absl::OkStatus();
}

}  // namespace

void New(const Invocation& run) { run.console.Report(WriteProject(run)); }

}  // namespace mortise::cli
