// The functions of mortise/host.h.

#include "c_api.h"

#include "files/remove.h"
#include "files/tree.h"
#include "internal/conversions.h"
#include "internal/unscreened.h"
#include "loader/elf.h"
#include "runtime/exit_gate.h"
#include "runtime/place.h"

using namespace mortise;
using namespace mortise::host;

namespace {

// The thread that loads this library is as a rule the one that will exit.
[[gnu::constructor]] void WatchLoadingThread() { ExitGate::WatchThisThread(); }

// A pointer to `instance` that also keeps the host's state alive.
template <typename T>
std::shared_ptr<T> KeepingHost(const mortise_host* host,
                               std::shared_ptr<T> instance) {
  struct Both {
    std::shared_ptr<Core> core;
    std::shared_ptr<T> instance;
  };
  T* pointer = instance.get();
  return {std::make_shared<Both>(Both{host->core, std::move(instance)}),
          pointer};
}

absl::Status Deliver(const Context& context, const mortise_visitor* visitor,
                     const Entry& entry) {
  const mortise_entry converted = ToC(entry);
  return Invoke(context, [&](mortise_call* call) {
    return visitor->visit(call, visitor->self, &converted);
  });
}

absl::Status Deliver(const Context& context, const mortise_visitor* visitor,
                     const absl::StatusOr<std::vector<Entry>>& entries) {
  MORTISE_RETURN_IF_ERROR(entries.status());
  for (const Entry& entry : *entries)
    MORTISE_RETURN_IF_ERROR(Deliver(context, visitor, entry));
  return absl::OkStatus();
}

}  // namespace

mortise_code mortise_host_create(mortise_call* call,
                                 const mortise_host_config* config,
                                 mortise_host** host) {
  return Serve(call, [&](const Context&) {
    ExitGate::WatchThisThread();
    *host = new mortise_host{Core::Create(config)};
    return absl::OkStatus();
  });
}

void mortise_host_release(mortise_host* host) { delete host; }

mortise_code mortise_host_load(mortise_call* call, mortise_host* host,
                               mortise_string path, uint64_t flags) {
  return Serve(call, [&](const Context& context) {
    return host->core->registry().Load(context, View(path), flags);
  });
}

mortise_code mortise_host_discover(mortise_call* call, mortise_host* host,
                                   uint64_t flags) {
  return Serve(call, [&](const Context& context) {
    return host->core->registry().Discover(context, flags);
  });
}

const mortise_plugin* mortise_host_plugin(mortise_host* host, uint64_t index,
                                          mortise_string* path) {
  const std::vector<const Registered*> plugins =
      host->core->registry().Plugins();
  if (index >= plugins.size()) return nullptr;
  *path = ToC(plugins[index]->path);
  return &plugins[index]->descriptor;
}

mortise_code mortise_inspect_library(mortise_call* call, mortise_string path,
                                     const mortise_pair_sink* sink) {
  return Serve(call, [&](const Context&) {
    const auto facts = ReadElf(std::string(View(path)));
    if (!facts.ok())
      return WithPrefix(facts.status(), Cat("inspect ", Quote(View(path))));
    const auto add = [&](std::string_view name,
                         const std::vector<std::string>& values) {
      for (const std::string& value : values)
        sink->add(sink->self, ToC(name), ToC(value));
    };
    add("needs", facts->needs);
    add("exports", facts->exports);
    add("imports", facts->imports);
    if (!facts->glibc.empty()) add("glibc", {facts->glibc});
    return absl::OkStatus();
  });
}

const mortise_option* mortise_host_options(uint64_t* count) {
  *count = HostOptions().size();
  return HostOptions().data();
}

mortise_code mortise_host_set_option(mortise_call* call, mortise_host* host,
                                     mortise_string scope, mortise_string name,
                                     mortise_string value) {
  return Serve(call, [&](const Context&) {
    Registry& registry = host->core->registry();
    const auto set = [&] {
      return host->core->options().Set(registry.Claims(), View(scope),
                                       View(name), View(value));
    };
    const absl::Status status = set();
    const std::string_view offer = View(scope).substr(0, View(scope).find(':'));
    return status.ok() || !registry.DiscoverPostponed(offer) ? status : set();
  });
}

void mortise_host_counters(mortise_host* host, const mortise_pair_sink* sink) {
  for (const auto& [name, value] : host->core->Counters()) {
    sink->add(sink->self, ToC(name), ToC(Cat(value)));
  }
}

mortise_code mortise_host_files(mortise_call* call, mortise_host* host,
                                const mortise_fs_table** table,
                                mortise_fs** fs) {
  return Serve(call, [&](const Context&) {
    *table = ExportedFileSystemTable();
    *fs = Export(host->files);
    if (host->core->options().validates_all()) {  // The caller is checked too.
      *fs = Validate({host->core->validator(), "the host", true}, *table, *fs);
      *table = ValidatingFileSystemTable();
    }
    return absl::OkStatus();
  });
}

mortise_code mortise_host_capabilities(mortise_call* call, mortise_host* host,
                                       mortise_string uri,
                                       uint64_t* capabilities) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(*capabilities,
                             host->files->CapabilitiesOf(context, View(uri)));
    return absl::OkStatus();
  });
}

mortise_code mortise_host_find_interface(mortise_call* call, mortise_host* host,
                                         mortise_string uri, mortise_string id,
                                         const void** table, void** self) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(
        const Interface found,
        host->files->FindInterfaceOf(context, View(uri), View(id)));
    *table = found.table;
    *self = found.self;
    return absl::OkStatus();
  });
}

mortise_code mortise_host_create_fs(mortise_call* call, mortise_host* host,
                                    mortise_string uri,
                                    const mortise_fs_table** table,
                                    mortise_fs** fs) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(auto instance, host->core->CreateFileSystem(
                                                context, ParseUri(View(uri))));
    *table = ExportedFileSystemTable();
    *fs = ExportUnscreened(KeepingHost(host, std::move(instance)));
    return absl::OkStatus();
  });
}

mortise_code mortise_host_exists(mortise_call* call, mortise_host* host,
                                 mortise_string uri) {
  return Serve(call, [&](const Context& context) {
    absl::Status status = host->files->Stat(context, View(uri), 0).status();
    if (ReasonOf(status) != MORTISE_REASON_NOT_A_DIRECTORY) return status;
    return Error(MORTISE_NOT_FOUND,
                 status.message());  // Nothing is below a file.
  });
}

mortise_code mortise_host_children(mortise_call* call, mortise_host* host,
                                   mortise_string uri,
                                   const mortise_visitor* visitor) {
  return Serve(call, [&](const Context& context) {
    return Deliver(context, visitor,
                   Children(context, *host->files, View(uri), 0));
  });
}

mortise_code mortise_host_walk(mortise_call* call, mortise_host* host,
                               mortise_string uri,
                               const mortise_visitor* visitor) {
  return Serve(call, [&](const Context& context) {
    return Walk(context, *host->files, View(uri), 0, [&](const Entry& entry) {
      return Deliver(context, visitor, entry);
    });
  });
}

mortise_code mortise_host_glob(mortise_call* call, mortise_host* host,
                               mortise_string pattern,
                               const mortise_visitor* visitor) {
  return Serve(call, [&](const Context& context) {
    return Deliver(context, visitor,
                   Glob(context, *host->files, View(pattern)));
  });
}

mortise_code mortise_host_make_directories(mortise_call* call,
                                           mortise_host* host,
                                           mortise_string uri) {
  return Serve(call, [&](const Context& context) {
    return MakeDirectories(context, *host->files, View(uri));
  });
}

mortise_code mortise_host_remove_tree(mortise_call* call, mortise_host* host,
                                      mortise_string uri) {
  return Serve(call, [&](const Context& context) {
    return RemoveTree(context, *host->files, View(uri));
  });
}

mortise_code mortise_host_read_file(mortise_call* call, mortise_host* host,
                                    mortise_string uri,
                                    mortise_buffer* content) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(std::string bytes,
                             ReadFile(context, *host->files, View(uri)));
    *content = Buffer::Of(std::move(bytes)).Detach();
    return absl::OkStatus();
  });
}

mortise_code mortise_host_write_file(mortise_call* call, mortise_host* host,
                                     mortise_string uri, const void* data,
                                     uint64_t size,
                                     const mortise_write_options* options) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(WriteOptions given, GivenFromC(options));
    return WriteFile(context, *host->files, View(uri),
                     {static_cast<const char*>(data), size}, std::move(given));
  });
}

mortise_code mortise_host_copy(mortise_call* call, mortise_host* host,
                               mortise_string from, mortise_string to,
                               const mortise_copy_options* options) {
  return Serve(call, [&](const Context& context) {
    return Copy(context, *host->files, View(from), View(to),
                ReadStruct(options));
  });
}

mortise_code mortise_host_move(mortise_call* call, mortise_host* host,
                               mortise_string from, mortise_string to,
                               const mortise_copy_options* options) {
  return Serve(call, [&](const Context& context) {
    return Move(context, *host->files, View(from), View(to),
                ReadStruct(options));
  });
}

const mortise_runtime* mortise_host_runtime() { return Runtime(); }

mortise_code mortise_host_count_devices(mortise_call* call, mortise_host* host,
                                        mortise_string type, uint64_t* count) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    const ExitPass pass;
    MORTISE_RETURN_IF_ERROR(ExitGate::CheckOpen());
    MORTISE_ASSIGN_OR_RETURN(const auto driver,
                             host->core->DriverFor(context, View(type)));
    MORTISE_ASSIGN_OR_RETURN(*count, driver->Enumerate(context));
    ExitGate::CoverNewObjects(Cat(View(type)));
    return absl::OkStatus();
  });
}

mortise_code mortise_host_open_place(mortise_call* call, mortise_host* host,
                                     mortise_string name,
                                     mortise_place** place) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(Place opened,
                             OpenPlace(context, host->core, View(name)));
    *place = opened.Detach();
    return absl::OkStatus();
  });
}

mortise_code mortise_host_create_driver(mortise_call* call, mortise_host* host,
                                        mortise_string type,
                                        const mortise_device_table** table,
                                        mortise_driver** driver) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(auto instance,
                             host->core->CreateDriver(context, View(type)));
    *table = ExportedDeviceTable();
    *driver = Export(KeepingHost(host, std::move(instance)));
    return absl::OkStatus();
  });
}
