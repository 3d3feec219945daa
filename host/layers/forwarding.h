// Bases for filesystem layers, so that each overrides only what it changes.

#ifndef MORTISE_HOST_LAYERS_FORWARDING_H_
#define MORTISE_HOST_LAYERS_FORWARDING_H_

#include <memory>
#include <utility>

#include "mortise/sdk/filesystem.h"

namespace mortise {

class ForwardingReader : public Reader {
 public:
  explicit ForwardingReader(std::unique_ptr<Reader> inner)
      : Reader(inner->info()), inner_(std::move(inner)) {}

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    return inner_->ReadAt(context, offset, data);
  }
  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    return inner_->ReadRanges(context, ranges);
  }
  absl::StatusOr<Buffer> Map(const Context& context) override {
    return inner_->Map(context);
  }

 protected:
  std::unique_ptr<Reader> inner_;
};

class ForwardingWriter : public Writer {
 public:
  explicit ForwardingWriter(std::unique_ptr<Writer> inner)
      : inner_(std::move(inner)) {}

  absl::Status Write(const Context& context, std::string_view data) override {
    return inner_->Write(context, data);
  }
  absl::Status Sync(const Context& context) override {
    return inner_->Sync(context);
  }
  absl::StatusOr<std::string> Commit(const Context& context) override {
    return inner_->Commit(context);
  }

 protected:
  std::unique_ptr<Writer> inner_;
};

class ForwardingCursor : public Cursor {
 public:
  explicit ForwardingCursor(std::unique_ptr<Cursor> inner)
      : inner_(std::move(inner)) {}

  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    return inner_->Next(context);
  }

 protected:
  std::unique_ptr<Cursor> inner_;
};

class ForwardingFileSystem : public FileSystem {
 public:
  explicit ForwardingFileSystem(std::shared_ptr<FileSystem> inner)
      : inner_(std::move(inner)) {}

  uint64_t capabilities() const override { return inner_->capabilities(); }
  Interface FindInterface(std::string_view id) override {
    return inner_->FindInterface(id);
  }
  absl::StatusOr<FileInfo> Stat(const Context& context, std::string_view path,
                                uint64_t flags) override {
    return inner_->Stat(context, path, flags);
  }
  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& hints) override {
    return inner_->OpenReader(context, path, hints);
  }
  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context& context,
                                                     std::string_view path,
                                                     uint64_t flags) override {
    return inner_->OpenCursor(context, path, flags);
  }
  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context& context, std::string_view path,
      const WriteOptions& options) override {
    return inner_->OpenWriter(context, path, options);
  }
  absl::Status MakeDirectory(const Context& context,
                             std::string_view path) override {
    return inner_->MakeDirectory(context, path);
  }
  absl::Status RemoveDirectory(const Context& context,
                               std::string_view path) override {
    return inner_->RemoveDirectory(context, path);
  }
  absl::Status RemoveFile(const Context& context,
                          std::string_view path) override {
    return inner_->RemoveFile(context, path);
  }
  absl::Status RemoveFiles(const Context& context,
                           std::span<const std::string_view> paths,
                           std::span<mortise_code> codes) override {
    return inner_->RemoveFiles(context, paths, codes);
  }
  absl::Status Rename(const Context& context, std::string_view from,
                      std::string_view to, uint64_t flags) override {
    return inner_->Rename(context, from, to, flags);
  }
  absl::Status Copy(const Context& context, std::string_view from,
                    std::string_view to, uint64_t flags) override {
    return inner_->Copy(context, from, to, flags);
  }

 protected:
  std::shared_ptr<FileSystem> inner_;
};

}  // namespace mortise

#endif  // MORTISE_HOST_LAYERS_FORWARDING_H_
