#include "loader/registry.h"

#include <dlfcn.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/descriptor.h"
#include "isolation/isolated.h"
#include "loader/elf.h"
#include "mortise/host.h"
#include "mortise/host/uri.h"

namespace mortise::host {
namespace {

Family FamilyOf(const OfferSpec& offer) {
  if (offer.interface_id == MORTISE_FS_INTERFACE) return Family::kScheme;
  if (offer.interface_id == MORTISE_OPS_INTERFACE) return Family::kOps;
  const bool device = offer.interface_id == MORTISE_DEVICE_INTERFACE ||
                      offer.interface_id == MORTISE_COMPOSITE_INTERFACE;
  return device ? Family::kDevice : Family::kUnknown;
}

const char* Noun(Family family) {
  if (family == Family::kOps) return "op namespace";
  return family == Family::kScheme ? "scheme" : "device type";
}

bool Clash(const OfferSpec& a, const OfferSpec& b) {
  return &a != &b && a.name == b.name && FamilyOf(a) == FamilyOf(b) &&
         FamilyOf(a) != Family::kUnknown;
}

// The offer of `newcomer` whose name `holder` has.
const OfferSpec* FindClash(const Registered& newcomer,
                           const Registered& holder) {
  for (const OfferSpec& wanted : newcomer.provider->manifest().offers) {
    for (const OfferSpec& held : holder.provider->manifest().offers) {
      if (Clash(wanted, held)) return &wanted;
    }
  }
  return nullptr;
}

absl::StatusOr<std::string> Canonical(std::string_view path) {
  if (path.find('\0') != std::string_view::npos) return ErrorForErrno(EINVAL);
  char resolved[PATH_MAX];
  if (!realpath(std::string(path).c_str(), resolved))
    return ErrorForErrno(errno);
  return resolved;
}

// The folder "mortise" beside this library, or "" if that cannot be found.
std::string OwnFolder() {
  Dl_info info{};
  if (!dladdr(reinterpret_cast<void*>(&OwnFolder), &info)) return {};
  const std::string library = Canonical(info.dli_fname).value_or("");
  if (library.empty()) return {};
  return library.substr(0, library.rfind('/')) + "/mortise";
}

absl::Status CheckFlags(uint64_t flags) {
  if (flags & ~uint64_t{MORTISE_LOAD_ISOLATED | MORTISE_LOAD_SKIP_TAKEN}) {
    return Error(MORTISE_UNIMPLEMENTED, "unknown flags for loading: ", flags);
  }
  return absl::OkStatus();
}

void Accumulate(absl::Status& all, const absl::Status& one) {
  if (one.ok()) return;
  all = all.ok() ? one : Error(CodeOf(all), all.message(), "\n", one.message());
}

absl::Status AddLibrariesIn(const std::string& folder,
                            std::vector<std::string>& files) {
  if (!folder.starts_with('/')) {
    return Error(MORTISE_INVALID_ARGUMENT, "MORTISE_PLUGIN_PATH has ",
                 Quote(folder), ", which is not an absolute path");
  }
  std::error_code error;
  std::set<std::string> sorted;
  for (std::filesystem::directory_iterator next(folder, error), end;
       !error && next != end; next.increment(error)) {
    if (next->path().extension() == ".so") sorted.insert(next->path());
  }
  files.insert(files.end(), sorted.begin(), sorted.end());
  if (!error || error.value() == ENOENT) return absl::OkStatus();
  return WithPrefix(ErrorForErrno(error.value()),
                    Cat("look for plugins in ", Quote(folder)));
}

// Whether loading it would bring in a library that the process lacks so far.
bool NeedsMoreLibraries(const std::string& file) {
  const absl::StatusOr<ElfFacts> facts = ReadElf(file);
  return !facts.ok() ||
         std::any_of(facts->needs.begin(), facts->needs.end(),
                     [](const std::string& library) {
                       void* loaded =
                           dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
                       if (loaded) dlclose(loaded);
                       return !loaded;
                     });
}

// Only loading a plugin tells what it offers, and its libraries may take many
// times as long as a small command. So first come the files whose names begin
// as the wanted one does, and then those that are quick to try.
void SortByPromise(std::span<std::string> files, std::string_view wanted) {
  std::map<std::string, std::pair<ptrdiff_t, bool>> ranks;
  for (const std::string& file : files) {
    const std::string_view name = BaseName(file);
    const auto shared =
        std::mismatch(name.begin(), name.end(), wanted.begin(), wanted.end())
            .first -
        name.begin();
    ranks[file] = {-shared, NeedsMoreLibraries(file)};
  }
  std::sort(files.begin(), files.end(), [&](const auto& a, const auto& b) {
    return std::tie(ranks[a], a) < std::tie(ranks[b], b);
  });
}

}  // namespace

Registry::Registry(Surroundings surroundings)
    : surroundings_(std::move(surroundings)), own_folder_(OwnFolder()) {}

absl::Status Registry::Load(const Context& context, std::string_view path,
                            uint64_t flags) {
  MORTISE_RETURN_IF_ERROR(CheckFlags(flags));
  return WithPrefix(
      LoadFile(context, path, {(flags & MORTISE_LOAD_ISOLATED) != 0}),
      Cat("load ", Quote(path)));
}

absl::Status Registry::LoadFile(const Context& context, std::string_view path,
                                Loading loading) {
  const auto [isolated, stand_ins, discovered] = loading;
  auto plugin = std::make_unique<Registered>();
  plugin->isolated = isolated;
  MORTISE_ASSIGN_OR_RETURN(plugin->path, Canonical(path));
  for (const Registered* loaded : Plugins()) {
    if (loaded->path != plugin->path) continue;
    if (loaded->isolated || !isolated || stand_ins > 0) return absl::OkStatus();
    return Error(MORTISE_FAILED_PRECONDITION,
                 "it cannot be isolated: it is loaded in this process already");
  }

  struct stat file {};
  MORTISE_RETURN_IF_ERROR(CheckErrno(stat(plugin->path.c_str(), &file)));
  plugin->edition = Cat(plugin->path, "\n", file.st_size, " ",
                        file.st_mtim.tv_sec, ".", file.st_mtim.tv_nsec);
  MORTISE_ASSIGN_OR_RETURN(
      plugin->provider, isolated ? LoadIsolated(context, plugin->path,
                                                own_folder_ + "/mortise-helper",
                                                surroundings_, !discovered)
                                 : LoadInProcess(plugin->path, surroundings_));
  const Manifest& manifest = plugin->provider->manifest();
  MORTISE_RETURN_IF_ERROR(CheckManifest(manifest));
  if (const OfferSpec* twice = FindClash(*plugin, *plugin)) {
    return Error(MORTISE_INVALID_ARGUMENT, "it offers ", Quote(twice->name),
                 " twice");
  }

  plugin->holder = Describe(manifest);
  plugin->descriptor = *plugin->holder->descriptor();
  plugin->descriptor.abi_version = manifest.abi_version;
  plugin->descriptor.min_abi_version = manifest.min_abi_version;
  return Register(plugin, stand_ins);
}

// A plugin that is not taken is destroyed by the caller, outside the lock.
absl::Status Registry::Register(std::unique_ptr<Registered>& plugin,
                                size_t stand_ins) {
  const MutexLock lock(mutex_);
  for (size_t i = 0; i < plugins_.size(); ++i) {
    const Registered& holder = *plugins_[i];
    if (holder.path == plugin->path) return absl::OkStatus();  // By a race.
    const OfferSpec* offer = FindClash(*plugin, holder);
    if (!offer) continue;
    if (i < stand_ins) return absl::OkStatus();
    return Error(MORTISE_ALREADY_EXISTS, "the ", Noun(FamilyOf(*offer)), " ",
                 Quote(offer->name), " is taken by ", Quote(holder.path));
  }
  plugins_.push_back(std::move(plugin));
  return absl::OkStatus();
}

absl::Status Registry::Discover(const Context& context, uint64_t flags) {
  MORTISE_RETURN_IF_ERROR(
      CheckFlags(flags & ~uint64_t{MORTISE_LOAD_ON_DEMAND}));
  const Loading loading{(flags & MORTISE_LOAD_ISOLATED) != 0,
                        flags & MORTISE_LOAD_SKIP_TAKEN ? Plugins().size() : 0,
                        true};
  if (flags & MORTISE_LOAD_ON_DEMAND) {
    const MutexLock lock(mutex_);
    postponed_ = loading;
    return absl::OkStatus();
  }
  absl::Status failures;
  for (const std::string& file : Candidates(failures, "")) {
    Accumulate(failures, WithPrefix(LoadFile(context, file, loading),
                                    Cat("load ", Quote(file))));
  }
  return failures;
}

std::vector<std::string> Registry::Candidates(absl::Status& failures,
                                              std::string_view wanted) const {
  const char* variable = secure_getenv("MORTISE_PLUGIN_PATH");
  std::vector<std::string> folders =
      absl::StrSplit(variable ? variable : "", ':', absl::SkipEmpty());
  std::vector<std::string> files;
  for (const std::string& folder : folders) {
    Accumulate(failures, AddLibrariesIn(folder, files));
  }
  if (own_folder_.empty()) return files;
  // The order of the others decides which gets a name that two of them offer.
  const size_t others = files.size();
  Accumulate(failures, AddLibrariesIn(own_folder_, files));
  if (!wanted.empty()) SortByPromise(std::span(files).subspan(others), wanted);
  return files;
}

bool Registry::DiscoverPostponed(std::string_view name) {
  return DiscoverPostponedUntil(name, [&] {
    return Lookup(Family::kScheme, name) || Lookup(Family::kDevice, name);
  });
}

bool Registry::DiscoverPostponedUntil(std::string_view wanted,
                                      absl::FunctionRef<bool()> satisfied) {
  Loading loading;
  {
    const MutexLock lock(mutex_);
    if (!postponed_) return false;
    loading = *postponed_;
  }
  absl::Status failures;
  for (const std::string& file : Candidates(failures, wanted)) {
    Accumulate(failures, WithPrefix(LoadFile({}, file, loading),
                                    Cat("load ", Quote(file))));
    if (satisfied()) return true;
  }
  const MutexLock lock(mutex_);
  postponed_.reset();
  if (!failures.ok()) passed_over_ = Cat("\n", failures.message());
  return true;
}

std::vector<const Registered*> Registry::Plugins() const {
  const MutexLock lock(mutex_);
  std::vector<const Registered*> plugins;
  plugins.reserve(plugins_.size());
  for (const auto& plugin : plugins_) plugins.push_back(plugin.get());
  return plugins;
}

std::vector<Claim> Registry::Claims() const {
  return ClaimsOf({Family::kScheme, Family::kDevice});
}

std::vector<Claim> Registry::ClaimsOf(
    std::initializer_list<Family> families) const {
  std::vector<Claim> claims;
  for (const Registered* plugin : Plugins()) {
    for (const OfferSpec& offer : plugin->provider->manifest().offers) {
      if (std::count(families.begin(), families.end(), FamilyOf(offer)))
        claims.push_back({plugin, &offer});
    }
  }
  return claims;
}

std::optional<Claim> Registry::Lookup(Family family,
                                      std::string_view name) const {
  for (const Claim& claim : ClaimsOf({family})) {
    if (claim.offer->name == name) return claim;
  }
  return std::nullopt;
}

absl::StatusOr<Claim> Registry::Find(Family family, std::string_view name) {
  const auto found = [&] { return Lookup(family, name).has_value(); };
  if (!found()) DiscoverPostponedUntil(name, found);
  if (const auto claim = Lookup(family, name)) return *claim;
  std::set<std::string> others;
  for (const Claim& claim : ClaimsOf({family}))
    others.insert(claim.offer->name);
  const MutexLock lock(mutex_);
  return Error(MORTISE_UNIMPLEMENTED, "no plugin serves the ", Noun(family),
               " ", Quote(name), " (loaded: ",
               others.empty() ? "none" : absl::StrJoin(others, ", "),
               "); add its folder to MORTISE_PLUGIN_PATH", passed_over_);
}

}  // namespace mortise::host
