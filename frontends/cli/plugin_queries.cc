// The commands that describe plugins and devices, and the table of --stats.

#include "absl/strings/str_join.h"
#include "answer.h"
#include "base/capabilities.h"
#include "commands.h"
#include "mortise/composite.h"

namespace mortise::cli {
namespace {

std::span<const mortise_offer> OffersOf(const LoadedPlugin& plugin) {
  return {plugin.descriptor->offers, plugin.descriptor->offer_count};
}

// "s3://", "cpu:N", "parallel(...)".
std::string Spelling(const mortise_offer& offer) {
  const std::string_view id = View(offer.interface_id);
  return Cat(View(offer.name), id == MORTISE_FS_INTERFACE          ? "://"
                               : id == MORTISE_DEVICE_INTERFACE    ? ":N"
                               : id == MORTISE_COMPOSITE_INTERFACE ? "(...)"
                                                                   : "");
}

Json ToJson(const LoadedPlugin& plugin) {
  const mortise_plugin& descriptor = *plugin.descriptor;
  Json offers = Json::array();
  for (const mortise_offer& offer : OffersOf(plugin)) {
    offers.push_back(
        {{"name", View(offer.name)}, {"interface", View(offer.interface_id)}});
  }
  return {{"id", View(descriptor.id)},
          {"version", View(descriptor.version)},
          {"summary", View(descriptor.summary)},
          {"path", plugin.path},
          {"abi_version", descriptor.abi_version},
          {"min_abi_version", descriptor.min_abi_version},
          {"offers", offers}};
}

void DescribeOptions(const mortise_offer& offer, Json& json,
                     std::string& text) {
  constexpr const char* kTypes[] = {"text", "bool", "integer", "real"};
  json["options"] = Json::array();
  for (const mortise_option& option :
       std::span(offer.options, offer.option_count)) {
    const bool secret = option.flags & MORTISE_OPTION_SECRET;
    const char* type =
        kTypes[option.type >= 0 && option.type < 4 ? option.type : 0];
    const std::string_view standard = secret ? "" : View(option.default_value);
    json["options"].push_back({{"name", View(option.name)},
                               {"type", type},
                               {"default", standard},
                               {"secret", secret},
                               {"help", View(option.help)}});
    text += Cat("  option    ", View(option.name), "=", Printable(standard),
                " (", type, secret ? ", secret" : "",
                "): ", Printable(View(option.help)), "\n");
  }
}

// An operand is a file, or a scheme or device type of a plugin that is loaded.
absl::StatusOr<LoadedPlugin> FindPlugin(const Host& host,
                                        const std::string& operand) {
  const std::unique_ptr<char, decltype(&free)> path(
      realpath(operand.c_str(), nullptr), free);
  for (const LoadedPlugin& plugin : host.Plugins()) {
    if (path && plugin.path == path.get()) return plugin;
    for (const mortise_offer& offer : OffersOf(plugin)) {
      if (View(offer.name) == operand) return plugin;
    }
  }
  return Error(MORTISE_NOT_FOUND, "no plugin offers ", Quote(operand),
               "; to name a file, write a path with a '/' in it");
}

absl::Status InspectOne(const Invocation& run, Answer& answer,
                        const std::string& operand) {
  MORTISE_ASSIGN_OR_RETURN(const LoadedPlugin plugin,
                           FindPlugin(run.host, operand));
  MORTISE_ASSIGN_OR_RETURN(const LibraryInfo library,
                           InspectLibrary(plugin.path));
  const mortise_plugin& descriptor = *plugin.descriptor;
  Json json = ToJson(plugin);
  json["needs"] = library.needs;
  json["glibc"] = library.glibc;
  json["exports"] = library.exports;
  const auto row = [](const char* label, std::string_view value) {
    return Cat(Padded(label, 12), Printable(value), "\n");
  };
  std::string text = Cat(
      row("plugin", Cat(View(descriptor.id), " ", View(descriptor.version))),
      row("summary", View(descriptor.summary)), row("file", plugin.path),
      row("abi", Cat(descriptor.abi_version, " (needs a host of ",
                     descriptor.min_abi_version, ")")),
      row("needs", absl::StrJoin(library.needs, " ")),
      row("glibc", library.glibc),
      row("exports", absl::StrJoin(library.exports, " ")));
  size_t index = 0;
  for (const mortise_offer& offer : OffersOf(plugin)) {
    Json& offer_json = json["offers"][index++];
    text +=
        row("offers", Cat(Spelling(offer), " as ", View(offer.interface_id)));
    DescribeOptions(offer, offer_json, text);
    if (View(offer.interface_id) != MORTISE_FS_INTERFACE) continue;
    // Claims are an instance's, and some stores have none without a bucket.
    const auto claims = run.host.Capabilities(run.context, Spelling(offer));
    offer_json["capabilities"] =
        claims.ok() ? Json(CapabilityNames(*claims)) : Json();
    text += row("  claims", claims.ok()
                                ? absl::StrJoin(CapabilityNames(*claims), " ")
                                : Cat("unknown: ", claims.status().message()));
  }
  answer.Add(json, text);
  return absl::OkStatus();
}

absl::Status ListDevices(const Invocation& run, Answer& answer,
                         const LoadedPlugin& plugin,
                         const mortise_offer& offer) {
  const auto add = [&](std::string_view name, const char* kind,
                       std::string_view description, bool compiler) {
    answer.Add({{"name", name},
                {"kind", kind},
                {"description", description},
                {"compiler", compiler},
                {"plugin", View(plugin.descriptor->id)}},
               Cat(Padded(std::string(name), 16), Printable(description),
                   compiler ? " (graph compiler)" : "", "\n"));
  };
  if (View(offer.interface_id) == MORTISE_COMPOSITE_INTERFACE) {
    add(Spelling(offer), "composite", View(plugin.descriptor->summary), false);
  }
  if (View(offer.interface_id) != MORTISE_DEVICE_INTERFACE)
    return absl::OkStatus();
  MORTISE_ASSIGN_OR_RETURN(
      const auto driver, run.host.CreateDriver(run.context, View(offer.name)));
  MORTISE_ASSIGN_OR_RETURN(const uint64_t count,
                           driver->Enumerate(run.context));
  for (uint64_t i = 0; i < count; ++i) {
    const std::string name = Cat(View(offer.name), ":", i);
    const auto device = driver->Open(run.context, i);
    if (run.console.Report(
            WithPrefix(device.status(), Cat("open device ", Quote(name))))) {
      add(name, "hardware", (*device)->description(),
          (*device)->compiler() != nullptr);
    }
  }
  return absl::OkStatus();
}

}  // namespace

void Plugins(const Invocation& run) {
  Answer answer(run);
  for (const LoadedPlugin& plugin : run.host.Plugins()) {
    std::vector<std::string> offers;
    for (const mortise_offer& offer : OffersOf(plugin))
      offers.push_back(Spelling(offer));
    answer.Add(ToJson(plugin),
               Cat(Padded(Printable(View(plugin.descriptor->id)), 24),
                   Padded(Printable(View(plugin.descriptor->version)), 9),
                   Padded(absl::StrJoin(offers, " "), 16),
                   Printable(View(plugin.descriptor->summary)), "\n"));
  }
}

void Devices(const Invocation& run) {
  Answer answer(run);
  for (const LoadedPlugin& plugin : run.host.Plugins()) {
    for (const mortise_offer& offer : OffersOf(plugin)) {
      run.console.Report(
          WithPrefix(ListDevices(run, answer, plugin, offer),
                     Cat("list the devices of ", Quote(plugin.path))));
    }
  }
}

void Inspect(const Invocation& run) {
  Answer answer(run);
  for (const std::string& operand : run.arguments.operands) {
    run.console.Report(InspectOne(run, answer, operand));
  }
}

std::string FormatCounters(const Host& host) {
  const std::map<std::string, int64_t> counters = host.Counters();
  std::string table = Cat(Padded("operation", 28), Padded("calls", 10),
                          Padded("errors", 8), Padded("bytes", 14), "ms\n");
  std::string others;
  for (const auto& [name, value] : counters) {
    const std::string stem = name.substr(0, name.rfind('.'));
    const auto get = [&](const char* suffix) {
      const auto found = counters.find(stem + suffix);
      return found == counters.end() ? 0 : found->second;
    };
    if (!counters.contains(stem + ".calls")) {
      others += Cat(Padded(Printable(name), 28), value, "\n");
    } else if (name.ends_with(".calls")) {
      table +=
          Cat(Padded(Printable(stem), 28), Padded(Cat(value), 10),
              Padded(Cat(get(".errors")), 8), Padded(Cat(get(".bytes")), 14),
              static_cast<double>(get(".ns")) / 1e6, "\n");
    }
  }
  return table + others;
}

}  // namespace mortise::cli
