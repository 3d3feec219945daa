// The entry point: decides which schemes to give TensorFlow.

#include <cstdlib>
#include <cstring>
#include <set>
#include <vector>

#include "base/mutex.h"
#include "filesystem/names.h"
#include "filesystem/tables.h"
#include "process_host.h"
#include "symbols.h"

namespace mortise::tensorflow {
namespace {

// TensorFlow's C API has no list of schemes, and to offer one that is taken
// makes the whole registration report failure. But a bare "scheme://" names
// nothing that a filesystem would look up, and only a free scheme is
// UNIMPLEMENTED.
absl::StatusOr<bool> IsTaken(std::string_view scheme) {
  abi::Status* (*new_status)() = nullptr;
  void (*delete_status)(abi::Status*) = nullptr;
  int (*get_code)(const abi::Status*) = nullptr;
  void (*file_stat)(const char*, abi::Statistics*, abi::Status*) = nullptr;
  MORTISE_RETURN_IF_ERROR(Bind("TF_NewStatus", new_status));
  MORTISE_RETURN_IF_ERROR(Bind("TF_DeleteStatus", delete_status));
  MORTISE_RETURN_IF_ERROR(Bind("TF_GetCode", get_code));
  MORTISE_RETURN_IF_ERROR(Bind("TF_FileStat", file_stat));
  const Handle<abi::Status> status(new_status(), {delete_status});
  abi::Statistics ignored{};
  file_stat(Cat(scheme, "://").c_str(), &ignored, status.get());
  return get_code(status.get()) != MORTISE_UNIMPLEMENTED;
}

std::set<std::string> OfferedSchemes(const Host& host) {
  std::set<std::string> schemes;
  for (const LoadedPlugin& plugin : host.Plugins()) {
    for (uint64_t i = 0; i < plugin.descriptor->offer_count; ++i) {
      const mortise_offer& offer = plugin.descriptor->offers[i];
      if (View(offer.interface_id) == MORTISE_FS_INTERFACE) {
        schemes.emplace(View(offer.name));
      }
    }
  }
  return schemes;
}

absl::Status CheckAlias(const std::string& alias, const std::string& scheme,
                        const std::set<std::string>& offered) {
  if (!IsRoutable(alias)) {
    return Error(MORTISE_INVALID_ARGUMENT, "TensorFlow cannot use ",
                 Quote(alias),
                 ": its schemes are a letter, then letters, digits and '.'");
  }
  if (!offered.contains(scheme)) {
    return Error(MORTISE_INVALID_ARGUMENT, "no plugin that is loaded offers ",
                 Quote(scheme));
  }
  MORTISE_ASSIGN_OR_RETURN(const bool taken, IsTaken(alias));
  if (!taken) return absl::OkStatus();
  return Error(MORTISE_INVALID_ARGUMENT, "TensorFlow already has ",
               Quote(alias));
}

absl::StatusOr<Schemes> ChooseSchemes(const Host& host) {
  const std::set<std::string> offered = OfferedSchemes(host);
  MORTISE_ASSIGN_OR_RETURN(Schemes schemes, AliasesFromEnvironment());
  std::set<std::string> aliased;
  for (const auto& [alias, scheme] : schemes) {
    MORTISE_RETURN_IF_ERROR(
        WithPrefix(CheckAlias(alias, scheme, offered), "MORTISE_TF_SCHEMES"));
    aliased.insert(scheme);
  }
  for (const std::string& scheme : offered) {
    if (IsRoutable(scheme)) {
      MORTISE_ASSIGN_OR_RETURN(const bool taken, IsTaken(scheme));
      if (!taken) schemes.emplace(scheme, scheme);
    } else if (!aliased.contains(scheme)) {
      Warn(Cat("TensorFlow takes ", scheme,
               ":// for a local path; give it another name with "
               "MORTISE_TF_SCHEMES=NAME=",
               scheme));
    }
  }
  return schemes;
}

absl::Status SetUp(Bridge& bridge) {
  MORTISE_ASSIGN_OR_RETURN(bridge.host, ProcessHost());
  MORTISE_ASSIGN_OR_RETURN(bridge.schemes, ChooseSchemes(*bridge.host));
  return absl::OkStatus();
}

// Each scheme is given once, however often the library is registered.
std::vector<std::string> SchemesToRegister() {
  static Mutex mutex;  // Guards `bridge` while schemes are registered.
  static Bridge& bridge = *new Bridge;
  const MutexLock lock(mutex);
  std::vector<std::string> names;
  if (!bridge.set_status) {
    const absl::Status bound = Bind("TF_SetStatus", bridge.set_status);
    if (!bound.ok()) {
      Warn(MessageOf(bound));
      return names;
    }
    const absl::Status status = SetUp(bridge);
    bridge.failure_code = CodeOf(status);
    bridge.failure = MessageOf(status);
    Connect(&bridge);
    for (const auto& entry : bridge.schemes) names.push_back(entry.first);
  }
  // The only way to report an error is a scheme whose `init` fails.
  if (bridge.failure_code != MORTISE_OK) names.emplace_back("mortise");
  return names;
}

// TensorFlow frees what it is given.
template <typename Ops>
abi::Table<Ops> CopyOf(const Ops& ops) {
  void* copy = std::memcpy(std::malloc(sizeof ops), &ops, sizeof ops);
  return {0, 0, sizeof ops, static_cast<Ops*>(copy)};
}

}  // namespace

MORTISE_TENSORFLOW_EXPORT void TF_InitPlugin(abi::PluginInfo* info) {
  const std::vector<std::string> names = SchemesToRegister();
  auto* schemes = static_cast<abi::Scheme*>(
      std::calloc(names.size() + 1, sizeof(abi::Scheme)));
  for (size_t i = 0; i < names.size(); ++i) {
    schemes[i] = {strdup(names[i].c_str()), CopyOf(kFilesystemOps),
                  CopyOf(kReaderOps), CopyOf(kWriterOps), CopyOf(kRegionOps)};
  }
  *info = {names.size(), schemes, std::malloc, std::free};
}

}  // namespace mortise::tensorflow
