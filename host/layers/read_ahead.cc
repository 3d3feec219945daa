#include "layers/read_ahead.h"

#include "layers/changes.h"
#include "layers/fetching_reader.h"
#include "layers/forwarding.h"
#include "layers/intercept.h"

namespace mortise::host {
namespace {

// Makes fetches give way to each call of the program's.
class RightOfWay final : public Interceptor {
 public:
  explicit RightOfWay(std::shared_ptr<FetchedStore> store)
      : store_(std::move(store)) {}

  absl::Status Around(const Invocation&,
                      absl::FunctionRef<absl::Status()> next) override {
    return store_->InTurn(next);
  }

 private:
  const std::shared_ptr<FetchedStore> store_;
};

// The layer itself. Reads and stats go straight to the store, and so cost a
// quick one next to nothing. Other calls go through `watched`.
class ReadAheadFileSystem final : public ForwardingFileSystem {
 public:
  ReadAheadFileSystem(std::shared_ptr<FileSystem> watched,
                      std::shared_ptr<FetchedStore> store)
      : ForwardingFileSystem(std::move(watched)), store_(std::move(store)) {}

  absl::StatusOr<FileInfo> Stat(const Context& context, std::string_view path,
                                uint64_t flags) override {
    return store_->InTurn(
        [&] { return store_->fs().Stat(context, path, flags); });
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& hints) override {
    const bool pinned = store_->fs().capabilities() & MORTISE_FS_PINNED_READS;
    return Wrap(store_->InTurn([&] {
      return store_->fs().OpenReader(context, path, hints);
    }),
                path, {hints.access, pinned});
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenVersion(
      const Context& context, std::string_view path,
      std::string_view version_id, const ReadHints& hints) override {
    return Wrap(store_->InTurn([&] {
      return store_->fs().OpenVersion(context, path, version_id, hints);
    }),
                path, {hints.access, /*pinned=*/true});
  }

 private:
  absl::StatusOr<std::unique_ptr<Reader>> Wrap(
      absl::StatusOr<std::unique_ptr<Reader>> reader, std::string_view path,
      ReadRuns::Rules rules) const {
    // Reading a pipe uses its bytes up. So may reading a file that states no
    // size, or like those of /proc the size 0, and it may wait for more bytes.
    if (!reader.ok() || (*reader)->info().kind != Kind::kFile ||
        (*reader)->info().size <= 0) {
      return reader;
    }
    return NewFetchingReader(*std::move(reader), store_, path, rules);
  }

  const std::shared_ptr<FetchedStore> store_;
};

}  // namespace

std::shared_ptr<FileSystem> AddReadAhead(
    std::shared_ptr<FileSystem> inner, uint64_t budget_bytes,
    PerProcess<Fetchers>& fetchers, std::shared_ptr<Environment> environment) {
  const uint64_t claimed = inner->capabilities();
  if (budget_bytes == 0 ||
      (claimed & (MORTISE_FS_LOCAL | MORTISE_FS_READS_AHEAD))) {
    return inner;
  }
  const auto store = std::make_shared<FetchedStore>(
      inner, budget_bytes, fetchers, std::move(environment));
  if (!(claimed & MORTISE_FS_PINNED_READS)) {
    const ChangeListener one_path = [store](std::string_view path) {
      ++store->ChangesOf(path);
    };
    const ChangeListener any_path = [store](std::string_view) {
      ++store->changes_of_any_path();
    };
    // With real directories, links and renames give one file many paths. But a
    // mere write need not show before it is published, and if each one counted,
    // a copy within the store would lose all that is fetched for it.
    const bool has_aliases = claimed & MORTISE_FS_REAL_DIRECTORIES;
    inner = WatchChanges(std::move(inner), has_aliases ? any_path : one_path,
                         one_path);
  }
  return std::make_shared<ReadAheadFileSystem>(
      Intercept(std::move(inner), std::make_shared<RightOfWay>(store)), store);
}

}  // namespace mortise::host
