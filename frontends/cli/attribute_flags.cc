#include "attribute_flags.h"

#include <grp.h>
#include <pwd.h>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "base/capabilities.h"
#include "base/integers.h"

namespace mortise::cli {
namespace {

std::optional<uint32_t> ParseMode(const std::string& text) {
  const auto mode = ParseInteger<uint32_t>(text, 8);
  return mode <= 07777U ? mode : std::nullopt;
}

// Gives nanoseconds since the Unix epoch.
std::optional<int64_t> ParseTime(const std::string& text) {
  absl::Time time;
  if (text == "now") {
    time = absl::Now();
  } else if (!absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) &&
             !absl::ParseTime("@%s", text, &time, nullptr)) {
    return std::nullopt;
  }
  // The conversion saturates for a time that 64 bits cannot hold.
  const int64_t nanoseconds = absl::ToUnixNanos(time);
  if (nanoseconds == INT64_MAX || nanoseconds == INT64_MIN) return std::nullopt;
  return nanoseconds;
}

// A name is looked up on this machine, whichever store the file is in.
std::optional<FileAttributes::Owner> ParseOwner(const std::string& text) {
  const size_t colon = text.find(':');
  if (colon == std::string::npos) return std::nullopt;
  const std::string user_name = text.substr(0, colon);
  const std::string group_name = text.substr(colon + 1);
  auto user_id = ParseInteger<uint32_t>(user_name);
  auto group_id = ParseInteger<uint32_t>(group_name);
  if (const passwd* found = user_id ? nullptr : getpwnam(user_name.c_str()))
    user_id = found->pw_uid;
  if (const group* found = group_id ? nullptr : getgrnam(group_name.c_str()))
    group_id = found->gr_gid;
  if (!user_id || !group_id) return std::nullopt;
  return FileAttributes::Owner{*user_id, *group_id};
}

// Gives seconds. Neither abseil's durations nor the standard's text has days.
std::optional<int64_t> ParseLifetime(const std::string& text) {
  constexpr std::pair<std::string_view, int64_t> kUnits[] = {
      {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}, {"", 1}};
  for (const auto& [suffix, seconds] : kUnits) {
    if (!text.ends_with(suffix)) continue;
    const auto count = ParseInteger<uint32_t>(
        std::string_view(text).substr(0, text.size() - suffix.size()));
    if (count && *count > 0) return *count * seconds;
  }
  return std::nullopt;
}

std::optional<std::string> ParseVersionId(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

// Adds a flag whose value `parse` reads into `result`. `form` describes the
// value, in the help and in the refusal of one that cannot be read.
template <typename Result, typename Parse>
CLI::Option* AddParsed(CLI::App& command, const std::string& name,
                       Result& result, Parse parse, const char* subject,
                       const char* form) {
  return command.add_option_function<std::string>(
      name,
      [&result, parse, subject, form](const std::string& text) {
        const auto value = parse(text);
        if (!value) {
          throw CLI::ValidationError(
              Cat(subject, " is ", form, ", not ", Quote(text)));
        }
        result = *value;
      },
      Cat(std::string(1, absl::ascii_toupper(subject[0])), subject + 1, ": ",
          form));
}

void AddPair(std::optional<FileAttributes::Pairs>& pairs, std::string name,
             std::string value) {
  if (!pairs) pairs.emplace();
  pairs->insert_or_assign(std::move(name), std::move(value));
}

}  // namespace

void AddModeFlag(CLI::App& command, Arguments& arguments) {
  AddParsed(command, "-m,--mode", arguments.attributes.mode, ParseMode,
            "the mode", "an octal number up to 7777, such as 644")
      ->type_name("MODE");
}

void AddVersionFlag(CLI::App& command, Arguments& arguments) {
  AddParsed(command, "--version-id", arguments.version_id, ParseVersionId,
            "the version to read", "an id that `mortise stat` has shown")
      ->type_name("ID");
}

void AddSetFlags(CLI::App& command, Arguments& arguments) {
  FileAttributes& attributes = arguments.attributes;
  AddModeFlag(command, arguments);
  AddParsed(command, "--time", attributes.modified_ns, ParseTime,
            "the time of modification",
            "`now`, @SECONDS or like 2026-01-31T12:00:00Z, from 1678 to 2261")
      ->type_name("TIME");
  AddParsed(command, "--owner", attributes.owner, ParseOwner, "the owner",
            "USER:GROUP, each a number or a name on this machine")
      ->type_name("OWNER");
  for (const std::string_view property : kPropertyNames) {
    command
        .add_option_function<std::string>(
            Cat("--", property),
            [&attributes, property](const std::string& value) {
              AddPair(attributes.properties, std::string(property), value);
            },
            "Set this property; an empty value removes it")
        ->type_name("VALUE");
  }
  command
      .add_option_function<std::string>(
          "--metadata",
          [&attributes](const std::string& text) {
            const size_t equals = text.find('=');
            if (equals == 0 || equals == std::string::npos) {
              throw CLI::ValidationError(
                  Cat("metadata is NAME=VALUE, not ", Quote(text)));
            }
            AddPair(attributes.metadata, text.substr(0, equals),
                    text.substr(equals + 1));
          },
          "Set one name, and keep the others; an empty value removes it")
      ->type_name("NAME=VALUE")
      ->trigger_on_parse();
  command.callback([&attributes] {
    if (attributes.present() == 0)
      throw CLI::ValidationError("name an attribute to set, such as --mode");
  });
}

void AddLinkFlags(CLI::App& command, Arguments& arguments) {
  command.add_flag("-s,--symbolic")
      ->description("Make a symlink; there is no other kind")
      ->required();
  command.add_flag("-f,--force", arguments.force,
                   "Replace a file or a symlink that has the name");
  command.add_flag("-n,--no-dereference", arguments.no_dereference,
                   "Do not take a symlink to a directory for that directory");
}

void AddSignFlags(CLI::App& command, Arguments& arguments) {
  command.add_option("--method", arguments.method, "What the URL allows (GET)")
      ->transform(
          CLI::IsMember({"GET", "HEAD", "PUT", "DELETE"}, CLI::ignore_case));
  AddParsed(command, "--expires-in", arguments.lifetime_s, ParseLifetime,
            "the lifetime",
            "a positive number of seconds, or like 15m, 12h or 7d")
      ->type_name("DURATION")
      ->default_str("1h");
}

}  // namespace mortise::cli
