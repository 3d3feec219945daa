// Base classes for filesystem layers. Each passes every call on to the object
// that it wraps, so that a layer overrides only what it changes.

#ifndef MORTISE_HOST_LAYERS_FORWARDING_H_
#define MORTISE_HOST_LAYERS_FORWARDING_H_

#include <memory>
#include <utility>

#include "operations/file_calls.h"

namespace mortise::host {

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

// Every operation that a layer does not override arrives at Perform, as a
// FileCall. Override Perform to treat all operations alike.
class ForwardingFileSystem : public FileCallHandler {
 public:
  explicit ForwardingFileSystem(std::shared_ptr<FileSystem> inner)
      : inner_(std::move(inner)) {}

  uint64_t capabilities() const override { return inner_->capabilities(); }
  Interface FindInterface(std::string_view id) override {
    return inner_->FindInterface(id);
  }

 protected:
  absl::Status Perform(const Context& context, FileCall& call) override {
    return call.Run(context, *inner_);
  }

  std::shared_ptr<FileSystem> inner_;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_FORWARDING_H_
