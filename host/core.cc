#include "core.h"

#include <unistd.h>

#include <thread>

#include "absl/strings/ascii.h"
#include "base/allowance.h"
#include "base/capabilities.h"
#include "base/urls.h"
#include "files/router.h"
#include "layers/faults.h"
#include "layers/read_ahead.h"

namespace mortise::host {
namespace {

// A plugin that makes up names must not exhaust the host's memory.
constexpr size_t kMostCounters = 10'000;
constexpr size_t kLongestCounterName = 256;
constexpr size_t kStoresAlwaysKept = 8;

// Is counted for as long as it lasts.
class CountedCall {
 public:
  explicit CountedCall(std::atomic<int64_t>& count) : count_(count) {
    ++count_;
  }
  CountedCall(const CountedCall&) = delete;
  CountedCall& operator=(const CountedCall&) = delete;
  ~CountedCall() { --count_; }

 private:
  std::atomic<int64_t>& count_;
};

std::string LowerScheme(const Uri& uri) {
  return absl::AsciiStrToLower(std::string(uri.scheme));
}

// Our own plugins keep no thread or descriptor for an idle store, but a
// vendor's may keep a few.
size_t CountIdleStoresToKeep() {
  constexpr size_t kMost = 256;
  constexpr int64_t kDescriptorsEach = 4;
  return Allowance::Now().Threads(kMost, kDescriptorsEach);
}

// `capabilities` are the plugin's own, since a cache hides that it is shared.
Store::Replaceable ReplaceabilityOf(std::string_view authority,
                                    uint64_t capabilities,
                                    const LayerSettings& layers) {
  // A scheme has only one store with no authority, and injected faults go by
  // the number of calls so far.
  if (HoldsItsContent(capabilities) || authority.empty() ||
      layers.fault_rate != 0) {
    return Store::Replaceable::kNever;
  }
  return layers.stack.requests_per_second || layers.stack.bytes_per_second
             ? Store::Replaceable::kAfterRest
             : Store::Replaceable::kNow;
}

}  // namespace

Core::Core(const mortise_host_config* config)
    : log_(ReadStruct(ReadStruct(config).log)),
      credentials_(ReadStruct(ReadStruct(config).credentials)),
      validator_(NewValidator(
          [this](std::string_view breach) { Log(MORTISE_LOG_ERROR, breach); })),
      // It shares ownership with nothing: this outlives all its plugins.
      services_(*this, std::make_shared<Router>(std::shared_ptr<Core>(
                           std::shared_ptr<Core>(), this))),
      registry_({services_.get(), validator_}) {}

Core::~Core() = default;

std::shared_ptr<Core> Core::Create(const mortise_host_config* config) {
  return {new Core(config), Release};
}

// A fetch may have outlasted its reader, and may call the services until it
// returns. The program never asked for it, and must not hang on a plugin that
// will not give it up. So after a while, the rest is left to its thread.
void Core::Release(Core* core) {
  constexpr std::chrono::seconds kPatience(1);
  FetchPool& pool = core->fetchers_.Get().pool;
  const bool all_returned = pool.Close(kPatience);
  core->ReleaseInstances();
  if (!all_returned) {
    core->deserted_ = true;
    while (core->calls_to_user_ > 0)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const MutexLock lock(core->traces_mutex_);
    core->traces_.clear();  // That completes their files.
  }
  pool.AfterLastThread([core] { delete core; });
}

void Core::ReleaseInstances() {
  // The instances are destroyed after the lock is released, since they may
  // still call the services as they go.
  decltype(stores_) stores;
  decltype(drivers_) drivers;
  const MutexLock lock(mutex_);
  closing_ = true;
  std::swap(stores, stores_);
  drivers.swap(drivers_);
}

absl::StatusOr<Claim> Core::SchemeOf(const Uri& uri) {
  return registry_.Find(Family::kScheme, LowerScheme(uri));
}

absl::StatusOr<std::shared_ptr<Store>> Core::StoreFor(const Context& context,
                                                      const Uri& uri) {
  std::string key = LowerScheme(uri).append("/").append(uri.authority);
  {
    const MutexLock lock(mutex_);
    if (closing_)
      return Error(MORTISE_FAILED_PRECONDITION, "the host is closing");
    if (auto found = stores_.Find(key)) return found;
  }
  MORTISE_ASSIGN_OR_RETURN(std::shared_ptr<Store> store,
                           CreateStore(context, uri));
  options_.MarkInUse(store->offer, store->authority);
  StoreTable::Stores dropped;
  {
    const MutexLock lock(mutex_);
    // Threads that race each make one, and all but the first drop theirs.
    if (auto first = stores_.Find(key)) {
      dropped.push_back(std::exchange(store, std::move(first)));
    } else {
      stores_.Add(std::move(key), store);
      // Reading the limits takes longer than most uses of a single store.
      if (!most_idle_stores_ && stores_.size() > kStoresAlwaysKept)
        most_idle_stores_ = CountIdleStoresToKeep();
      dropped = stores_.TakeIdleBeyond(
          std::max(most_idle_stores_.value_or(0), kStoresAlwaysKept),
          Context::Clock::now());
    }
  }
  for (const auto& each : dropped)
    options_.MarkOutOfUse(each->offer, each->authority);
  return store;
}

absl::StatusOr<std::shared_ptr<Store>> Core::CreateStore(const Context& context,
                                                         const Uri& uri) {
  MORTISE_ASSIGN_OR_RETURN(const Claim claim, SchemeOf(uri));
  MORTISE_ASSIGN_OR_RETURN(auto fs,
                           CreateBareFileSystem(context, claim, uri.authority));
  const Store::Replaceable replaceable =
      ReplaceabilityOf(uri.authority, fs->capabilities(),
                       options_.LayersFor(*claim.offer, uri.authority));
  MORTISE_ASSIGN_OR_RETURN(
      fs, AddLayers(std::move(fs), *claim.offer, uri.authority));
  return std::make_shared<Store>(*claim.offer, uri.authority, fs, replaceable);
}

absl::StatusOr<std::shared_ptr<Driver>> Core::DriverFor(const Context& context,
                                                        std::string_view type) {
  std::shared_ptr<SharedDriver> shared;
  {
    const MutexLock lock(mutex_);
    const auto found = drivers_.find(type);
    if (found != drivers_.end()) shared = found->second;
  }
  if (!shared) {
    MORTISE_ASSIGN_OR_RETURN(auto driver, CreateDriver(context, type));
    const Claim claim = *registry_.Find(Family::kDevice, type);
    options_.MarkInUse(*claim.offer, "");
    // In a forked child, an isolated driver starts a helper of its own.
    const auto made = std::make_shared<SharedDriver>(std::move(driver),
                                                     claim.plugin->isolated);
    const MutexLock lock(mutex_);
    shared = drivers_.try_emplace(std::string(type), made).first->second;
  }
  MORTISE_RETURN_IF_ERROR(shared->Check());
  return shared->pointer();
}

absl::StatusOr<std::shared_ptr<FileSystem>> Core::CreateFileSystem(
    const Context& context, const Uri& uri) {
  MORTISE_ASSIGN_OR_RETURN(const Claim claim, SchemeOf(uri));
  MORTISE_ASSIGN_OR_RETURN(auto fs,
                           CreateBareFileSystem(context, claim, uri.authority));
  return AddLayers(std::move(fs), *claim.offer, uri.authority);
}

absl::StatusOr<std::shared_ptr<FileSystem>> Core::CreateBareFileSystem(
    const Context& context, const Claim& claim, std::string_view authority) {
  InstanceSpec spec = options_.SpecFor(*claim.offer, authority);
  for (const std::string& warning : options_.WithholdSecrets(claim, spec))
    Log(MORTISE_LOG_WARNING, warning);
  auto fs = claim.plugin->provider->CreateFileSystem(context, spec);
  if (!fs.ok()) return options_.Redact(fs.status());
  return fs;
}

absl::StatusOr<std::shared_ptr<Driver>> Core::CreateDriver(
    const Context& context, std::string_view type) {
  MORTISE_ASSIGN_OR_RETURN(const Claim claim,
                           registry_.Find(Family::kDevice, type));
  if (claim.offer->interface_id != MORTISE_DEVICE_INTERFACE) {
    return Error(MORTISE_INVALID_ARGUMENT, type,
                 " is made of other devices; name them, as in ", type,
                 "(cpu:0,cpu:1)");
  }
  auto driver = claim.plugin->provider->CreateDriver(
      context, options_.SpecFor(*claim.offer, ""));
  if (!driver.ok()) return options_.Redact(driver.status());
  return AddLayers(*std::move(driver), *claim.offer, "");
}

// The trace is outermost, so that it shows what the caller sees.
template <typename T>
absl::StatusOr<std::shared_ptr<T>> Core::AddLayers(std::shared_ptr<T> instance,
                                                   const OfferSpec& offer,
                                                   std::string_view authority) {
  const LayerSettings settings = options_.LayersFor(offer, authority);
  std::shared_ptr<Interceptor> faults;
  if (settings.fault_rate != 0) {
    MORTISE_ASSIGN_OR_RETURN(
        faults, NewFaultInjector(settings.fault_rate, settings.fault_seed,
                                 settings.fault_operations));
  }
  if constexpr (std::is_same_v<T, FileSystem>) {
    MORTISE_ASSIGN_OR_RETURN(
        instance,
        AddStack(std::move(instance), settings.stack, std::move(faults),
                 fetchers_,
                 NewEnvironment(offer.name, Services(services_.get()))));
  } else if (faults) {
    instance = Intercept(std::move(instance), std::move(faults));
  }
  if (settings.stats || !settings.trace.empty()) {
    MORTISE_ASSIGN_OR_RETURN(auto file, TraceFileAt(settings.trace));
    instance = Intercept(std::move(instance),
                         NewTracer(offer.name, authority,
                                   Services(services_.get()), std::move(file)));
  }
  return instance;
}

absl::StatusOr<std::shared_ptr<TraceFile>> Core::TraceFileAt(
    const std::string& path) {
  if (path.empty()) return nullptr;
  const MutexLock lock(traces_mutex_);
  std::shared_ptr<TraceFile>& file = traces_[path];
  if (!file) {
    MORTISE_ASSIGN_OR_RETURN(file, TraceFile::Open(path));
  }
  return file;
}

void Core::Log(int32_t level, std::string_view message) {
  const std::string line = options_.Redact(message);
  if (log_.log) {
    const CountedCall counted(calls_to_user_);
    if (!deserted_) log_.log(log_.self, level, ToC(line));
  } else if (level >= MORTISE_LOG_WARNING) {
    WriteAll({}, STDERR_FILENO, Cat("mortise: ", Printable(line), "\n"))
        .IgnoreError();
  }
}

void Core::Count(std::string_view name, int64_t amount) {
  std::string blanked;
  if (name.find("://") != name.npos) name = blanked = BlankUrisIn(name);
  name = name.substr(0, kLongestCounterName);
  const MutexLock lock(counters_mutex_);
  auto found = counters_.find(name);
  if (found == counters_.end()) {
    if (counters_.size() == kMostCounters) return;
    found = counters_.emplace(name, 0).first;
  }
  __builtin_add_overflow(found->second, amount, &found->second);
}

std::map<std::string, int64_t, std::less<>> Core::Counters() const {
  const MutexLock lock(counters_mutex_);
  return counters_;
}

absl::StatusOr<Credentials> Core::FetchCredentials(const Context& context,
                                                   std::string_view scheme,
                                                   std::string_view authority) {
  const CountedCall counted(calls_to_user_);
  if (deserted_) return Error(MORTISE_CANCELLED, "the host has been released");
  // The SDK reads a credential service; give it one that is the user's.
  const mortise_services users{
      sizeof users, &credentials_,
      [](const mortise_services* services, mortise_string) -> const void* {
        return services->self;
      }};
  return Services(&users).FetchCredentials(context, scheme, authority);
}

}  // namespace mortise::host
