#include "isolation/isolated.h"

#include "base/mutex.h"
#include "isolation/channel.h"
#include "isolation/inheritance.h"

namespace mortise::host {
namespace {

// The hang timeout for loading, which happens before any option can be set.
constexpr int64_t kLoadTimeoutMs = 30'000;

// A plugin that runs in a helper process. If the helper has ended, or belongs
// to the parent of a fork, the next use starts another. Thread-safe.
class Isolated final : public Provider {
 public:
  Isolated(std::string path, std::string helper, Surroundings surroundings)
      : path_(std::move(path)),
        helper_(std::move(helper)),
        surroundings_(std::move(surroundings)) {}

  ~Isolated() override { EndHelper(); }

  // No other thread may be using this.
  void EndHelper() {
    std::shared_ptr<Channel> channel;
    {
      const MutexLock lock(mutex_);
      channel.swap(channel_);
    }
    if (channel) channel->Close();
  }

  // Fetches the manifest. Call it once, before this object is shared.
  absl::Status Describe(const Context& context) {
    MORTISE_ASSIGN_OR_RETURN(auto channel, Running());
    return RemoteObject(std::move(channel), 0, kLoadTimeoutMs)
        .Call(context, Verb::kDescribe, std::tie(), std::tie(manifest_));
  }

  const Manifest& manifest() const override { return manifest_; }

  absl::StatusOr<std::shared_ptr<FileSystem>> CreateFileSystem(
      const Context& context, const InstanceSpec& spec) override {
    return CreateRemoteFileSystem(context, ConnectFor(spec), spec);
  }

  absl::StatusOr<std::shared_ptr<Driver>> CreateDriver(
      const Context& context, const InstanceSpec& spec) override {
    return CreateRemoteDriver(context, ConnectFor(spec), spec);
  }

  // A composite works on the host's own tensors, so it has to run here.
  absl::StatusOr<std::unique_ptr<Composite>> CreateComposite(
      const Context& context, const InstanceSpec& spec,
      const Place& place) override {
    MORTISE_ASSIGN_OR_RETURN(const auto local,
                             LoadInProcess(path_, surroundings_));
    return local->CreateComposite(context, spec, place);
  }

  // The shape rules and gradients of a vendor's ops have to run here too.
  absl::StatusOr<mortise_ops_table> OpsTable(const std::string& name) override {
    MORTISE_ASSIGN_OR_RETURN(const auto local,
                             LoadInProcess(path_, surroundings_));
    return local->OpsTable(name);
  }

 private:
  Connect ConnectFor(const InstanceSpec& spec) {
    return [this, timeout = spec.hang_timeout_ms](
               const Context& context) -> absl::StatusOr<SharedObject> {
      MORTISE_ASSIGN_OR_RETURN(auto channel, Running());
      auto helper =
          std::make_shared<RemoteObject>(std::move(channel), 0, timeout);
      // A new instance may read its endpoint and credentials from variables.
      MORTISE_RETURN_IF_ERROR(helper->Call(context, Verb::kSetEnvironment,
                                           std::tuple(CurrentEnvironment())));
      return helper;
    };
  }

  // Gives the channel to a running helper that belongs to this process. Starts
  // a helper if there is none.
  absl::StatusOr<std::shared_ptr<Channel>> Running() {
    std::shared_ptr<Channel> old;
    {
      const MutexLock lock(mutex_);
      if (channel_ && channel_->usable()) return channel_;
      old = channel_;
    }

    Descriptor control;
    MORTISE_ASSIGN_OR_RETURN(auto process,
                             Process::Spawn(helper_, path_, control));
    auto started = std::make_shared<Channel>(
        std::move(control), Cat("the process of plugin ", Quote(path_)),
        std::move(process),
        std::make_unique<Server>(Services(surroundings_.services)));
    if (absl::Status status = started->ListenInBackground(); !status.ok()) {
      started->Close();
      return WithPrefix(status, Cat("isolate ", Quote(path_)));
    }

    // If several threads have started a helper, the first to get here wins. It
    // closes the old channel, and each of the others closes its new one.
    std::shared_ptr<Channel> current;
    {
      const MutexLock lock(mutex_);
      if (channel_ == old) started.swap(channel_);
      current = channel_;
    }
    if (started) started->Close();
    return current;
  }

  std::string path_;
  std::string helper_;
  Surroundings surroundings_;
  Manifest manifest_;
  ForkSafeMutex mutex_;
  std::shared_ptr<Channel> channel_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::shared_ptr<Provider>> LoadIsolated(
    const Context& context, const std::string& path, const std::string& helper,
    Surroundings surroundings, bool keep_running) {
  auto provider =
      std::make_shared<Isolated>(path, helper, std::move(surroundings));
  MORTISE_RETURN_IF_ERROR(provider->Describe(context));
  if (!keep_running) provider->EndHelper();
  return provider;
}

}  // namespace mortise::host
