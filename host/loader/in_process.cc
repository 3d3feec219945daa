#include <dlfcn.h>

#include <algorithm>

#include "base/rules.h"
#include "internal/conversions.h"
#include "loader/elf.h"
#include "loader/provider.h"
#include "operations/file_call.h"
#include "runtime/exit_gate.h"

namespace mortise::host {
namespace {

constexpr char kEntryPoint[] = "mortise_plugin_v1";

absl::StatusOr<const mortise_plugin*> OpenLibrary(const std::string& path) {
  const absl::Status not_a_plugin =
      Error(MORTISE_INVALID_ARGUMENT,
            "it is not a Mortise plugin: it does not export ", kEntryPoint);
  // Look first, so that the constructors of some other library are never run.
  MORTISE_ASSIGN_OR_RETURN(const ElfFacts facts, ReadElf(path));
  if (facts.has_symbols && std::count(facts.exports.begin(),
                                      facts.exports.end(), kEntryPoint) == 0) {
    return not_a_plugin;
  }
  const ExitPass pass;
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!library) return Error(MORTISE_FAILED_PRECONDITION, Printable(dlerror()));
  ExitGate::CoverNewObjects(path);
  void* entry = dlsym(library, kEntryPoint);
  if (!entry) return not_a_plugin;
  return reinterpret_cast<decltype(&mortise_plugin_v1)>(entry)();
}

class InProcess final : public Provider {
 public:
  InProcess(Manifest manifest, Surroundings surroundings)
      : manifest_(std::move(manifest)),
        surroundings_(std::move(surroundings)) {}

  const Manifest& manifest() const override { return manifest_; }

  absl::StatusOr<std::shared_ptr<FileSystem>> CreateFileSystem(
      const Context& context, const InstanceSpec& spec) override {
    MORTISE_ASSIGN_OR_RETURN(
        const auto table,
        TableOf<mortise_fs_table>(MORTISE_FS_INTERFACE, spec.name));
    MORTISE_ASSIGN_OR_RETURN(mortise_fs * handle,
                             Create<mortise_fs>(context, table, spec));
    auto fs = ImportAs(spec, table, handle, ValidatingFileSystemTable());
    const absl::Status claims = CheckClaims(table, fs->capabilities());
    if (!claims.ok()) return Breaks(Rule::kClaimedSlots, claims);
    return fs;
  }

  absl::StatusOr<std::shared_ptr<Driver>> CreateDriver(
      const Context& context, const InstanceSpec& spec) override {
    MORTISE_ASSIGN_OR_RETURN(
        const auto table,
        TableOf<mortise_device_table>(MORTISE_DEVICE_INTERFACE, spec.name));
    MORTISE_ASSIGN_OR_RETURN(mortise_driver * handle,
                             Create<mortise_driver>(context, table, spec));
    return ImportAs(spec, table, handle, ValidatingDeviceTable());
  }

  absl::StatusOr<std::unique_ptr<Composite>> CreateComposite(
      const Context& context, const InstanceSpec& spec,
      const Place& place) override {
    MORTISE_ASSIGN_OR_RETURN(const auto table,
                             TableOf<mortise_composite_table>(
                                 MORTISE_COMPOSITE_INTERFACE, spec.name));
    MORTISE_ASSIGN_OR_RETURN(
        mortise_composite * handle,
        Create<mortise_composite>(context, table, spec, place.runtime(),
                                  place.get()));
    return Import(&table, Handle<mortise_composite>(handle, {table.release}));
  }

  absl::StatusOr<mortise_ops_table> OpsTable(const std::string& name) override {
    return TableOf<mortise_ops_table>(MORTISE_OPS_INTERFACE, name);
  }

 private:
  template <typename Table>
  absl::StatusOr<Table> TableOf(std::string_view id,
                                const std::string& name) const {
    for (const OfferSpec& offer : manifest_.offers) {
      if (offer.interface_id != id || offer.name != name) continue;
      const auto* offered = static_cast<const Table*>(offer.table);
      Table table = ReadStruct(offered);
      // The size of a shorter table tells which revision it was built for.
      table.struct_size = std::min(table.struct_size, offered->struct_size);
      if constexpr (requires { table.create; }) {
        if (!table.create) table.release = nullptr;  // There is no instance.
      }
      return table;
    }
    return Error(MORTISE_NOT_FOUND, "the plugin no longer offers ",
                 Quote(name));
  }

  Validation ValidationOf(const InstanceSpec& spec) const {
    return {surroundings_.validator,
            Cat("plugin ", Quote(manifest_.id), " (", spec.name, ")")};
  }

  template <typename Instance, typename Table, typename... Arguments>
  absl::StatusOr<Instance*> Create(const Context& context, const Table& table,
                                   const InstanceSpec& spec,
                                   Arguments... arguments) const {
    Instance* instance = nullptr;
    if (!table.create) return instance;
    std::vector<mortise_pair> options;
    for (const auto& [name, value] : spec.options) {
      options.push_back({ToC(name), ToC(value)});
    }
    const mortise_config config{sizeof config,  surroundings_.services,
                                ToC(spec.name), ToC(spec.authority),
                                options.data(), options.size()};
    const auto create = [&](mortise_call* call) {
      return table.create(call, &config, arguments..., &instance);
    };
    MORTISE_RETURN_IF_ERROR(Invoke(context, [&](mortise_call* call) {
      return spec.validate
                 ? ValidateCall(ValidationOf(spec), "create", call, create)
                 : create(call);
    }));
    if (instance) return instance;
    return Breaks(Rule::kOutputSet,
                  Error(MORTISE_INTERNAL, "create gave OK and no handle"));
  }

  template <typename Table, typename Instance>
  auto ImportAs(const InstanceSpec& spec, const Table& table, Instance* handle,
                const Table* validating) const
      -> decltype(Import(&table, Handle<Instance>())) {
    if (!spec.validate)
      return Import(&table, Handle<Instance>(handle, {table.release}));
    return Import(validating,
                  Handle<Instance>(Validate(ValidationOf(spec), &table, handle),
                                   {validating->release}));
  }

  Manifest manifest_;
  Surroundings surroundings_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Provider>> LoadInProcess(
    const std::string& path, Surroundings surroundings) {
  MORTISE_ASSIGN_OR_RETURN(const mortise_plugin* descriptor, OpenLibrary(path));
  MORTISE_ASSIGN_OR_RETURN(Manifest manifest, ReadManifest(descriptor));
  return std::make_shared<InProcess>(std::move(manifest),
                                     std::move(surroundings));
}

}  // namespace mortise::host
