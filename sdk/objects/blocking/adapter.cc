// A BlockingBucket as the Bucket that the rest of the kit works with. Every
// function that is handed to the runner copies its arguments, since it may go
// on after its caller has given up.

#include <deque>

#include "blocking/blocking_source.h"
#include "files/object_store.h"

namespace mortise::objects {
namespace {

using Effect = Runner::Effect;

// Runs a function that gives a string, with its retries, and waits.
template <typename Function>
absl::StatusOr<std::string> RunForText(const Context& context, Runner& runner,
                                       Effect effect, Function function) {
  std::string text;
  MORTISE_RETURN_IF_ERROR(
      runner.StartInto(text, effect, std::move(function)).Wait(context));
  return text;
}

class BlockingUpload final : public Upload {
 public:
  BlockingUpload(Runner& runner, BlockingBucket& store, Target target,
                 std::string id)
      : runner_(runner),
        store_(&store),
        target_(std::move(target)),
        id_(std::move(id)) {}

  // A function that is abandoned may not stop.
  bool parts_linger() const override { return true; }

  Call Send(Body part, bool) override {
    const uint64_t index = receipts_.size();
    return runner_.StartInto(receipts_.emplace_back(), Effect::kNone,
                             [store = store_, target = target_, id = id_, index,
                              part = std::move(part)](const Context& context) {
                               return store->PutPart(context, target, id, index,
                                                     part);
                             });
  }

  absl::StatusOr<std::string> Complete(const Context& context) override {
    auto version =
        RunForText(context, runner_, Effect::kPublishes,
                   [store = store_, target = target_, id = id_,
                    receipts = std::vector(receipts_.begin(), receipts_.end())](
                       const Context& own) {
                     return store->CompleteUpload(own, target, id, receipts);
                   });
    completed_ = version.ok();
    return version;
  }

  absl::Status CleanUp(const Context& context) override {
    if (completed_) return absl::OkStatus();
    const auto abort = [store = store_, target = target_, id = id_](
                           const Context& own, Job&) {
      return store->AbortUpload(own, target, id);
    };
    return runner_.Start(Effect::kNone, abort).Wait(context);
  }

 private:
  Runner& runner_;
  BlockingBucket* const store_;
  const Target target_;
  const std::string id_;
  std::deque<std::string> receipts_;  // A deque, since calls point into it.
  bool completed_ = false;
};

}  // namespace

class BlockingAdapter final : public Bucket {
 public:
  BlockingAdapter(std::unique_ptr<Runner> runner,
                  std::unique_ptr<BlockingBucket> store)
      : Bucket(store->traits(),
               std::make_unique<BlockingSource>(*runner, *store)),
        runner_(std::move(runner)),
        store_(std::move(store)) {}

  // Destroys it, once no thread is in a function of the store's.
  static void Retire(BlockingAdapter* adapter) {
    adapter->runner_->workers().Retire(std::shared_ptr<Bucket>(adapter));
  }

  absl::StatusOr<std::string> Put(const Context& context, const Target& target,
                                  Body body) override {
    return RunForText(
        context, *runner_, Effect::kPublishes,
        [this, target, body = std::move(body)](const Context& own) {
          return store_->Put(own, target, body);
        });
  }

  Call List(const ListQuery& query, Page& page) override {
    return runner_->StartInto(page, Effect::kNone,
                              [this, query](const Context& context) {
                                return store_->List(context, query);
                              });
  }

  Call Remove(const ObjectRef& object) override {
    return runner_->Start(Effect::kNone,
                          [this, object](const Context& context, Job&) {
                            return store_->Remove(context, object);
                          });
  }

  Call Stat(const ObjectRef& object, ObjectInfo& info) override {
    return runner_->StartInto(
        info, Effect::kNone,
        [this, object](const Context& context) -> absl::StatusOr<ObjectInfo> {
          MORTISE_ASSIGN_OR_RETURN(ObjectInfo found,
                                   store_->Stat(context, object));
          MORTISE_RETURN_IF_ERROR(CheckDescription(traits(), found));
          return found;
        });
  }

  absl::Status CheckKey(std::string_view key) const override {
    return store_->CheckKey(key);
  }

  absl::StatusOr<std::unique_ptr<Upload>> BeginUpload(const Context& context,
                                                      const Target& target,
                                                      uint64_t, bool) override {
    MORTISE_ASSIGN_OR_RETURN(
        std::string id, RunForText(context, *runner_, Effect::kNone,
                                   [this, target](const Context& own) {
                                     return store_->BeginUpload(own, target);
                                   }));
    return std::make_unique<BlockingUpload>(*runner_, *store_, target,
                                            std::move(id));
  }

  Call RemoveMany(std::span<const std::string> keys,
                  std::span<absl::Status> results) override {
    const auto given = std::make_shared<std::vector<absl::Status>>();
    const auto work = [this, given,
                       keys = std::vector(keys.begin(), keys.end())](
                          const Context& context, Job&) {
      MORTISE_ASSIGN_OR_RETURN(*given, store_->RemoveMany(context, keys));
      return given->size() == keys.size()
                 ? absl::OkStatus()
                 : Malformed("it does not have one result for each key");
    };
    return runner_->Start(Effect::kNone, work,
                          [given, results](const absl::Status& status) {
                            if (status.ok())
                              std::ranges::move(*given, results.begin());
                            return status;
                          });
  }

  absl::StatusOr<std::string> Copy(const Context& context,
                                   std::string_view from,
                                   const ObjectInfo& source,
                                   const Target& target) override {
    auto version = RunForText(
        context, *runner_, Effect::kPublishes,
        [this, target, object = ObjectRef{Cat(from), source.file.version}](
            const Context& own) { return store_->Copy(own, object, target); });
    if (!absl::IsUnimplemented(version.status())) return version;
    return Bucket::Copy(context, from, source, target);
  }

  absl::Status MakeBucket(const Context& context) override {
    return ChangeBucket(context, &BlockingBucket::MakeBucket);
  }

  absl::Status RemoveBucket(const Context& context) override {
    return ChangeBucket(context, &BlockingBucket::RemoveBucket);
  }

  absl::StatusOr<std::string> SignUrl(const Context& context,
                                      std::string_view key,
                                      const SignOptions& options) override {
    return RunForText(context, *runner_, Effect::kNone,
                      [this, key = Cat(key), method = Cat(options.method),
                       lifetime_s = options.lifetime_s](const Context& own) {
                        return store_->SignUrl(own, key, {method, lifetime_s});
                      });
  }

 private:
  absl::Status ChangeBucket(
      const Context& context,
      absl::Status (BlockingBucket::*change)(const Context&)) {
    const auto work = [this, change](const Context& own, Job&) {
      return (*store_.*change)(own);
    };
    return runner_->Start(Effect::kPublishes, work).Wait(context);
  }

  const std::unique_ptr<Runner> runner_;
  const std::unique_ptr<BlockingBucket> store_;
};

absl::StatusOr<std::unique_ptr<FileSystem>> NewFileSystem(
    const Config& config, std::unique_ptr<BlockingBucket> bucket) {
  if (bucket->traits().capabilities &
      (MORTISE_FS_COPY_BETWEEN | MORTISE_FS_KEEPS_CHECKSUMS)) {
    return Error(
        MORTISE_FAILED_PRECONDITION,
        "a BlockingBucket cannot claim copy-between or keeps-checksums");
  }
  MORTISE_ASSIGN_OR_RETURN(auto resources, Resources::Create(config));
  return ObjectStore::Create(
      {new BlockingAdapter(std::make_unique<Runner>(std::move(resources)),
                           std::move(bucket)),
       BlockingAdapter::Retire});
}

}  // namespace mortise::objects
