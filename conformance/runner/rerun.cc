#include "runner/rerun.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "base/urls.h"

namespace mortise::conformance {
namespace {

std::string ShellWord(const std::string& word) {
  const bool plain = std::all_of(word.begin(), word.end(), [](char c) {
    return absl::ascii_isalnum(c) ||
           std::string_view("_-+=/.,:@%").find(c) != std::string_view::npos;
  });
  if (plain && !word.empty()) return word;
  // A report cannot hold such bytes as they are.
  if (Printable(word) != word) return Cat("$'", absl::CEscape(word), "'");
  return Cat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

std::string RerunCommand(const CheckOptions& options,
                         const std::set<std::string>& public_options,
                         const std::string& name) {
  std::string command = ShellWord(options.program) + " check";
  const auto add = [&](std::string_view flag,
                       const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      // Not every parser takes --flag= for an empty value.
      command += Cat(" ", flag, value.empty() || flag == "-o" ? " " : "=",
                     ShellWord(BlankUri(value)));
    }
  };
  add("--dso", options.setup.dsos);
  add("--scheme", options.schemes);
  add("--device", options.devices);
  add("--root", options.roots);
  if (!options.relay.empty()) add("--relay", {options.relay});
  add("--spare-bucket", options.spare_buckets);
  for (const std::string& hook : options.hooks) {
    command += Cat(" --hook=", ShellWord(hook));
  }
  add("--require", options.required);
  if (!options.expect.empty()) add("--expect", {options.expect});
  for (const OptionFlag& option : options.setup.options) {
    add("-o",
        {Cat(option.scope, option.scope.empty() ? "" : ":", option.name, "=",
             public_options.contains(option.name) ? option.value : kHidden)});
  }
  if (options.setup.isolate) command += " --isolate";
  if (options.large) command += " --large";
  if (options.quick) command += " --quick";
  if (name.find("/speed/") != name.npos) command += " --speed";
  if (options.timeout_seconds != CheckOptions().timeout_seconds) {
    add("--timeout", {Cat(options.timeout_seconds)});
  }
  add("--seed", {Cat(options.seed.value_or(0))});
  add("--filter", {name});
  return command;
}

}  // namespace

void PrepareForReport(const CheckOptions& options,
                      const std::set<std::string>& public_options,
                      Result& result) {
  std::vector<std::pair<std::string, std::string>> secrets;
  for (const OptionFlag& option : options.setup.options) {
    if (!public_options.contains(option.name)) {
      secrets.emplace_back(option.value, kHidden);
    }
  }
  const auto redact = [&](std::string& text) {
    text = BlankUrisIn(absl::StrReplaceAll(text, secrets));
  };
  redact(result.skip_reason);
  if (!result.bad()) return;
  redact(result.breach.actual);
  redact(result.output);
  CheckOptions shown = options;
  std::ranges::for_each(shown.hooks, redact);
  result.rerun = RerunCommand(shown, public_options, result.name);
}

}  // namespace mortise::conformance
