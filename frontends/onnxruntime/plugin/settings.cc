#include "plugin/settings.h"

#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "tracing/claims.h"

namespace mortise::onnx {
namespace {

void Apply(std::string_view name, const std::string& value,
           Settings& settings) {
  constexpr std::string_view kHostOption = "option.";
  const auto require = [&](bool is_valid, std::string_view wanted) {
    if (is_valid) return;
    Must(Error(MORTISE_INVALID_ARGUMENT, "the provider option ", name, " is ",
               Quote(value), ", and must be ", wanted));
  };
  if (name == "device") {
    settings.device = value;
  } else if (name == "isolate") {
    require(absl::SimpleAtob(value, &settings.host.isolate), "0 or 1");
  } else if (name == "plugins") {
    settings.host.dsos = absl::StrSplit(value, ':', absl::SkipEmpty());
  } else if (name == "plugin_path") {
    settings.plugin_path = absl::StrSplit(value, ':', absl::SkipEmpty());
  } else if (name == "traces") {
    require(absl::SimpleAtoi(value, &settings.most_traces) &&
                settings.most_traces > 0,
            "a number above 0");
  } else if (name.starts_with(kHostOption)) {
    settings.host.options.push_back(Must(
        ParseOptionFlag(Cat(name.substr(kHostOption.size()), "=", value))));
  } else {
    Must(Error(MORTISE_INVALID_ARGUMENT, "there is no provider option ",
               Quote(name),
               "; there are device, isolate, plugins, plugin_path, traces and "
               "option.[SCOPE:]NAME"));
  }
}

std::set<std::filesystem::path> PluginsIn(const std::string& folder) {
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".so") files.insert(entry.path());
  }
  return files;
}

}  // namespace

Settings Settings::Of(const OrtSessionOptions* options) {
  const Owned<OrtKeyValuePairs> entries(
      Ask<OrtKeyValuePairs*>(Api().GetSessionOptionsConfigEntries, options),
      Api().ReleaseKeyValuePairs);
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  size_t count = 0;
  Api().GetKeyValuePairs(entries.get(), &keys, &values, &count);

  // The runtime keeps provider options among the session's, under this prefix.
  const std::string prefix =
      Cat("ep.", absl::AsciiStrToLower(kProviderName), ".");
  Settings settings;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view key = keys[i];
    const std::string value = values[i];
    if (key.starts_with(prefix))
      Apply(key.substr(prefix.size()), value, settings);
    if (key == "session.disable_cpu_ep_fallback") {
      settings.forbids_fallback = value == "1";
    }
  }
  return settings;
}

std::shared_ptr<const Target> Settings::Open(
    absl::FunctionRef<void(std::string_view)> warn) const {
  const auto heed = [&](const absl::Status& status) {
    if (!status.ok()) warn(MessageOf(status));
  };
  // The options wait until every plugin that may have them has been loaded.
  absl::Status discovery;
  Host made = Must(SetUpHost({host.dsos, host.isolate, {}, /*on_demand=*/true},
                             nullptr, &discovery));
  heed(discovery);
  for (const std::string& folder : plugin_path) {
    for (const std::filesystem::path& file : PluginsIn(folder)) {
      heed(made.Load(file.native(),
                     MORTISE_LOAD_SKIP_TAKEN |
                         (host.isolate ? MORTISE_LOAD_ISOLATED : 0)));
    }
  }
  for (const OptionFlag& option : host.options) {
    Must(made.SetOption(option.scope, option.name, option.value));
  }
  return std::make_shared<Target>(std::move(made), device, most_traces);
}

}  // namespace mortise::onnx
