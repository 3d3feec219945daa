#include "layers/changes.h"

#include "layers/forwarding.h"

namespace mortise::host {
namespace {

// Reports a change at each step of a writer that could become visible.
class WatchedWriter final : public ForwardingWriter {
 public:
  WatchedWriter(std::unique_ptr<Writer> inner, std::string_view path,
                ChangeListener changed, ChangeListener written, bool atomic)
      : ForwardingWriter(std::move(inner)),
        path_(path),
        changed_(std::move(changed)),
        written_(std::move(written)),
        atomic_(atomic) {}

  ~WatchedWriter() override {
    inner_.reset();
    if (!atomic_) changed_(path_);
  }

  absl::Status Write(const Context& context, std::string_view data) override {
    absl::Status status = inner_->Write(context, data);
    if (!atomic_) written_(path_);
    return status;
  }
  absl::Status Sync(const Context& context) override {
    absl::Status status = inner_->Sync(context);
    changed_(path_);
    return status;
  }
  absl::StatusOr<std::string> Commit(const Context& context) override {
    auto version = inner_->Commit(context);
    changed_(path_);
    return version;
  }

 private:
  std::string path_;
  ChangeListener changed_;
  ChangeListener written_;
  bool atomic_;  // If not, others may see each write as it happens.
};

// Reports the paths that each operation changes, according to its description.
class WatchedFileSystem final : public ForwardingFileSystem {
 public:
  WatchedFileSystem(std::shared_ptr<FileSystem> inner, ChangeListener changed,
                    ChangeListener written)
      : ForwardingFileSystem(std::move(inner)),
        changed_(std::move(changed)),
        written_(std::move(written)) {}

 private:
  absl::Status Perform(const Context& context, FileCall& call) override {
    absl::Status status = call.Run(context, *inner_);
    for (const std::string_view path : call.ChangedPaths()) changed_(path);
    if (call.operation.opens == Operation::Opens::kWriter) WatchWriter(call);
    return status;
  }

  void WatchWriter(FileCall& call) const {
    const bool atomic = capabilities() & MORTISE_FS_ATOMIC_COMMIT;
    // Without atomic commit, opening may already have changed the file. And a
    // refusal, such as of a stale version, may mean that someone else has.
    if (!atomic || !call.writer) changed_(call.path());
    if (!call.writer) return;
    call.writer = std::make_unique<WatchedWriter>(
        std::move(call.writer), call.path(), changed_, written_, atomic);
  }

  ChangeListener changed_;
  ChangeListener written_;
};

}  // namespace

std::shared_ptr<FileSystem> WatchChanges(std::shared_ptr<FileSystem> inner,
                                         ChangeListener changed,
                                         ChangeListener written) {
  if (!written) written = changed;
  return std::make_shared<WatchedFileSystem>(
      std::move(inner), std::move(changed), std::move(written));
}

}  // namespace mortise::host
