#include "layers/changes.h"

#include "layers/forwarding.h"

namespace mortise {
namespace {

class WatchedWriter final : public ForwardingWriter {
 public:
  WatchedWriter(std::unique_ptr<Writer> inner, std::string_view path,
                ChangeListener changed, bool atomic)
      : ForwardingWriter(std::move(inner)),
        path_(path),
        changed_(std::move(changed)),
        atomic_(atomic) {}

  ~WatchedWriter() override {
    inner_.reset();
    if (!atomic_) changed_(path_);
  }

  absl::Status Write(const Context& context, std::string_view data) override {
    absl::Status status = inner_->Write(context, data);
    if (!atomic_) changed_(path_);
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
  bool atomic_;  // Without it, every step of a writer may show.
};

class WatchedFileSystem final : public ForwardingFileSystem {
 public:
  WatchedFileSystem(std::shared_ptr<FileSystem> inner, ChangeListener changed)
      : ForwardingFileSystem(std::move(inner)), changed_(std::move(changed)) {}

  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context& context, std::string_view path,
      const WriteOptions& options) override {
    const bool atomic = capabilities() & MORTISE_FS_ATOMIC_COMMIT;
    auto writer = inner_->OpenWriter(context, path, options);
    // A refusal, as of a stale version, shows that someone else changed it.
    if (!atomic || !writer.ok()) changed_(path);
    if (!writer.ok()) return writer;
    return std::make_unique<WatchedWriter>(*std::move(writer), path, changed_,
                                           atomic);
  }

  absl::Status MakeDirectory(const Context& context,
                             std::string_view path) override {
    return After(inner_->MakeDirectory(context, path), path);
  }
  absl::Status RemoveDirectory(const Context& context,
                               std::string_view path) override {
    return After(inner_->RemoveDirectory(context, path), path);
  }
  absl::Status RemoveFile(const Context& context,
                          std::string_view path) override {
    return After(inner_->RemoveFile(context, path), path);
  }
  absl::Status RemoveFiles(const Context& context,
                           std::span<const std::string_view> paths,
                           std::span<mortise_code> codes) override {
    absl::Status status = inner_->RemoveFiles(context, paths, codes);
    for (const std::string_view path : paths) changed_(path);
    return status;
  }
  absl::Status Rename(const Context& context, std::string_view from,
                      std::string_view to, uint64_t flags) override {
    return After(After(inner_->Rename(context, from, to, flags), from), to);
  }
  absl::Status Copy(const Context& context, std::string_view from,
                    std::string_view to, uint64_t flags) override {
    return After(inner_->Copy(context, from, to, flags), to);
  }

 private:
  absl::Status After(absl::Status status, std::string_view path) const {
    changed_(path);
    return status;
  }

  ChangeListener changed_;
};

}  // namespace

std::shared_ptr<FileSystem> WatchChanges(std::shared_ptr<FileSystem> inner,
                                         ChangeListener changed) {
  return std::make_shared<WatchedFileSystem>(std::move(inner),
                                             std::move(changed));
}

}  // namespace mortise
