#include "mortise/host/host.h"

#include <charconv>

#include "call.h"
#include "internal/conversions.h"

namespace mortise {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

mortise_pair_sink SinkInto(Pairs& pairs) {
  return {sizeof(mortise_pair_sink), &pairs,
          [](void* self, mortise_string name, mortise_string value) noexcept {
            static_cast<Pairs*>(self)->emplace_back(View(name), View(value));
          }};
}

absl::Status Visit(const Context& context,
                   decltype(&mortise_host_walk) function, mortise_host* host,
                   std::string_view uri, Host::Visitor visit) {
  const mortise_visitor visitor{
      sizeof visitor, &visit,
      [](mortise_call* call, void* self, const mortise_entry* entry) {
        return Serve(call, [&](const Context&) {
          return (*static_cast<Host::Visitor*>(self))(FromC(entry));
        });
      }};
  return Call(context, function, host, ToC(uri), &visitor);
}

absl::StatusOr<std::vector<Entry>> Collect(
    const Context& context, decltype(&mortise_host_walk) function,
    mortise_host* host, std::string_view uri) {
  std::vector<Entry> entries;
  MORTISE_RETURN_IF_ERROR(
      Visit(context, function, host, uri, [&](const Entry& entry) {
        entries.push_back(entry);
        return absl::OkStatus();
      }));
  return entries;
}

mortise_copy_options Lower(const CopyOptions& options) {
  auto lowered = NewStruct<mortise_copy_options>();
  lowered.flags = options.flags;
  lowered.jobs = options.jobs;
  lowered.self = const_cast<CopyOptions*>(&options);
  if (options.failed) {
    lowered.failed = [](void* self, mortise_code code,
                        mortise_string message) noexcept {
      static_cast<const CopyOptions*>(self)->failed(Error(code, View(message)));
    };
  }
  if (options.progress) {
    lowered.progress = [](void* self,
                          const mortise_copy_progress* now) noexcept {
      static_cast<const CopyOptions*>(self)->progress(ReadStruct(now));
    };
  }
  return lowered;
}

template <typename Table, typename Instance, typename Function,
          typename... Arguments>
auto CallAndImport(const Context& context, Function function,
                   Arguments... arguments)
    -> absl::StatusOr<decltype(Import(std::declval<const Table*>(), {}))> {
  const Table* table = nullptr;
  Instance* instance = nullptr;
  MORTISE_RETURN_IF_ERROR(
      Call(context, function, arguments..., &table, &instance));
  return Import(table, Handle<Instance>(instance, {table->release}));
}

}  // namespace

int ErrnoOf(const absl::Status& status) {
  const std::string text = DetailOf(status, "errno").value_or("");
  int32_t detail = 0;  // It stays 0 if the text is no number.
  std::from_chars(text.data(), text.data() + text.size(), detail);
  return mortise_errno(CodeOf(status), ReasonOf(status), detail);
}

absl::StatusOr<LibraryInfo> InspectLibrary(std::string_view path) {
  Pairs pairs;
  const mortise_pair_sink sink = SinkInto(pairs);
  MORTISE_RETURN_IF_ERROR(Call({}, mortise_inspect_library, ToC(path), &sink));
  LibraryInfo info;
  for (const auto& [name, value] : pairs) {
    if (name == "needs") info.needs.push_back(value);
    if (name == "exports") info.exports.push_back(value);
    if (name == "imports") info.imports.push_back(value);
    if (name == "glibc") info.glibc = value;
  }
  return info;
}

absl::StatusOr<Host> Host::Create(const mortise_host_config* config) {
  mortise_host* raw = nullptr;
  MORTISE_RETURN_IF_ERROR(Call({}, mortise_host_create, config, &raw));
  Handle<mortise_host> host(raw, {mortise_host_release});
  MORTISE_ASSIGN_OR_RETURN(
      auto files,
      CallAndImport<mortise_fs_table, mortise_fs>({}, mortise_host_files, raw));
  return Host(std::move(host), std::move(files));
}

absl::Status Host::Load(std::string_view path, uint64_t flags) const {
  return Call({}, mortise_host_load, get(), ToC(path), flags);
}

absl::Status Host::Discover(uint64_t flags) const {
  return Call({}, mortise_host_discover, get(), flags);
}

std::vector<LoadedPlugin> Host::Plugins() const {
  std::vector<LoadedPlugin> plugins;
  mortise_string path{};
  while (const auto* plugin =
             mortise_host_plugin(get(), plugins.size(), &path)) {
    plugins.push_back({View(path), plugin});
  }
  return plugins;
}

absl::Status Host::SetOption(std::string_view scope, std::string_view name,
                             std::string_view value) const {
  return Call({}, mortise_host_set_option, get(), ToC(scope), ToC(name),
              ToC(value));
}

std::map<std::string, int64_t> Host::Counters() const {
  Pairs pairs;
  const mortise_pair_sink sink = SinkInto(pairs);
  mortise_host_counters(get(), &sink);
  std::map<std::string, int64_t> counters;
  for (const auto& [name, value] : pairs) counters[name] = std::stoll(value);
  return counters;
}

absl::StatusOr<uint64_t> Host::Capabilities(const Context& context,
                                            std::string_view uri) const {
  uint64_t bits = 0;
  MORTISE_RETURN_IF_ERROR(
      Call(context, mortise_host_capabilities, get(), ToC(uri), &bits));
  return bits;
}

absl::StatusOr<Interface> Host::FindInterface(const Context& context,
                                              std::string_view uri,
                                              std::string_view id) const {
  Interface found;
  MORTISE_RETURN_IF_ERROR(Call(context, mortise_host_find_interface, get(),
                               ToC(uri), ToC(id), &found.table, &found.self));
  return found;
}

absl::StatusOr<std::unique_ptr<FileSystem>> Host::CreateFileSystem(
    const Context& context, std::string_view uri) const {
  return CallAndImport<mortise_fs_table, mortise_fs>(
      context, mortise_host_create_fs, get(), ToC(uri));
}

absl::Status Host::Exists(const Context& context, std::string_view uri) const {
  return Call(context, mortise_host_exists, get(), ToC(uri));
}

absl::StatusOr<std::vector<Entry>> Host::Children(const Context& context,
                                                  std::string_view uri) const {
  return Collect(context, mortise_host_children, get(), uri);
}

absl::Status Host::Walk(const Context& context, std::string_view uri,
                        Visitor visit) const {
  return Visit(context, mortise_host_walk, get(), uri, visit);
}

absl::StatusOr<std::vector<Entry>> Host::Glob(const Context& context,
                                              std::string_view pattern) const {
  return Collect(context, mortise_host_glob, get(), pattern);
}

absl::Status Host::MakeDirectories(const Context& context,
                                   std::string_view uri) const {
  return Call(context, mortise_host_make_directories, get(), ToC(uri));
}

absl::Status Host::RemoveTree(const Context& context,
                              std::string_view uri) const {
  return Call(context, mortise_host_remove_tree, get(), ToC(uri));
}

absl::StatusOr<std::string> Host::ReadFile(const Context& context,
                                           std::string_view uri) const {
  mortise_buffer content{};
  MORTISE_RETURN_IF_ERROR(
      Call(context, mortise_host_read_file, get(), ToC(uri), &content));
  return std::string(Buffer(content).view());
}

absl::Status Host::WriteFile(const Context& context, std::string_view uri,
                             std::string_view content,
                             const WriteOptions& options) const {
  const WriteOptionsInC lowered(options);
  return Call(context, mortise_host_write_file, get(), ToC(uri), content.data(),
              content.size(), lowered.get());
}

absl::Status Host::Copy(const Context& context, std::string_view from,
                        std::string_view to, const CopyOptions& options) const {
  const mortise_copy_options lowered = Lower(options);
  return Call(context, mortise_host_copy, get(), ToC(from), ToC(to), &lowered);
}

absl::Status Host::Move(const Context& context, std::string_view from,
                        std::string_view to, const CopyOptions& options) const {
  const mortise_copy_options lowered = Lower(options);
  return Call(context, mortise_host_move, get(), ToC(from), ToC(to), &lowered);
}

absl::StatusOr<uint64_t> Host::CountDevices(const Context& context,
                                            std::string_view type) const {
  uint64_t count = 0;
  MORTISE_RETURN_IF_ERROR(
      Call(context, mortise_host_count_devices, get(), ToC(type), &count));
  return count;
}

absl::StatusOr<Place> Host::OpenPlace(const Context& context,
                                      std::string_view name) const {
  mortise_place* place = nullptr;
  MORTISE_RETURN_IF_ERROR(
      Call(context, mortise_host_open_place, get(), ToC(name), &place));
  return Place(mortise_host_runtime(), place);
}

absl::StatusOr<std::unique_ptr<Driver>> Host::CreateDriver(
    const Context& context, std::string_view type) const {
  return CallAndImport<mortise_device_table, mortise_driver>(
      context, mortise_host_create_driver, get(), ToC(type));
}

}  // namespace mortise
