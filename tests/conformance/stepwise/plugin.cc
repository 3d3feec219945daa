// stepwise:0, which is another plugin's device with the tests' compiler.

#include "mortise/sdk/plugin.h"

#include <dlfcn.h>

#include "absl/strings/str_split.h"
#include "compiler.h"

namespace mortise::stepwise {
namespace {

// Makes an instance of the plugin's first offer, with its default options.
absl::StatusOr<std::unique_ptr<Driver>> CreateBase(const Context& context,
                                                   const std::string& file,
                                                   mortise_config config) {
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) return Error(MORTISE_NOT_FOUND, "cannot load ", file);
  const mortise_offer& offer = reinterpret_cast<decltype(&mortise_plugin_v1)>(
                                   dlsym(library, "mortise_plugin_v1"))()
                                   ->offers[0];
  std::vector<mortise_pair> defaults;
  for (uint64_t i = 0; i < offer.option_count; ++i) {
    const mortise_option option = ReadStruct(offer.options, i);
    defaults.push_back({option.name, option.default_value});
  }
  config.options = defaults.data();
  config.option_count = defaults.size();
  const auto* table = static_cast<const mortise_device_table*>(offer.table);
  mortise_driver* driver = nullptr;
  MORTISE_RETURN_IF_ERROR(Invoke(context, [&](mortise_call* call) {
    return table->create(call, &config, &driver);
  }));
  return Import(table, Handle<mortise_driver>(driver, {table->release}));
}

Switches SwitchesOf(const Config& config) {
  const auto names = [&](std::string_view option) -> std::set<std::string> {
    return absl::StrSplit(std::string(config.Text(option)), ',',
                          absl::SkipEmpty());
  };
  return {names("only"),
          names("except"),
          names("failing"),
          config.Bool("donation"),
          std::string(config.Text("identity")),
          config.Bool("load_fails"),
          static_cast<uint64_t>(config.Integer("held_bytes"))};
}

mortise_code CreateStepwise(mortise_call* call, const mortise_config* given,
                            mortise_driver** driver) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    const Config config(given);
    MORTISE_ASSIGN_OR_RETURN(
        auto base, CreateBase(context, Cat(config.Text("base")), *given));
    *driver = Export(WithCompiler(
        std::move(base), [switches = SwitchesOf(config)](Device& device) {
          return std::make_unique<StepCompiler>(device, switches);
        }));
    return absl::OkStatus();
  });
}

Offer StepwiseOffer() {
  static mortise_device_table table = *ExportedDeviceTable();
  table.create = CreateStepwise;
  return {
      MORTISE_DEVICE_INTERFACE,
      "stepwise",
      &table,
      {{"base", MORTISE_OPTION_TEXT, MORTISE_REFERENCE_PLUGIN,
        "The plugin whose memory and kernels are used"},
       {"only", MORTISE_OPTION_TEXT, "", "The ops to mark, if not all"},
       {"except", MORTISE_OPTION_TEXT, "", "Ops not to mark"},
       {"failing", MORTISE_OPTION_TEXT, "", "Ops that fail to compile"},
       {"donation", MORTISE_OPTION_BOOL, "true", "Overwrite donated inputs"},
       {"identity", MORTISE_OPTION_TEXT, "1", "If empty, nothing is saved"},
       {"load_fails", MORTISE_OPTION_BOOL, "false", "Refuse what was saved"},
       {"held_bytes", MORTISE_OPTION_INTEGER, "0", "Of each kernel"}}};
}

}  // namespace
}  // namespace mortise::stepwise

MORTISE_PLUGIN("test.stepwise", "1", "A compiler that fuses nothing",
               mortise::stepwise::StepwiseOffer())
