#include "layers/forwarding.h"
#include "layers/intercept.h"

namespace mortise {
namespace {

// What a reader, writer or cursor needs in order to describe its operations.
struct Subject {
  std::shared_ptr<Interceptor> interceptor;
  std::string path;
};

class InterceptedReader final : public ForwardingReader {
 public:
  InterceptedReader(std::unique_ptr<Reader> inner, Subject subject)
      : ForwardingReader(std::move(inner)), subject_(std::move(subject)) {}

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    Operation operation{"read_at", subject_.path, 0, &context};
    return subject_.interceptor->AroundValue(operation, [&] {
      auto count = inner_->ReadAt(context, offset, data);
      operation.bytes = count.value_or(0);
      return count;
    });
  }

  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    Operation operation{"read_ranges", subject_.path, 0, &context};
    return subject_.interceptor->Around(operation, [&]() -> absl::Status {
      MORTISE_RETURN_IF_ERROR(inner_->ReadRanges(context, ranges));
      for (const Range& range : ranges) operation.bytes += range.count;
      return absl::OkStatus();
    });
  }

  absl::StatusOr<Buffer> Map(const Context& context) override {
    return subject_.interceptor->AroundValue(
        {"map", subject_.path, 0, &context},
        [&] { return inner_->Map(context); });
  }

 private:
  Subject subject_;
};

class InterceptedWriter final : public ForwardingWriter {
 public:
  InterceptedWriter(std::unique_ptr<Writer> inner, Subject subject)
      : ForwardingWriter(std::move(inner)), subject_(std::move(subject)) {}

  absl::Status Write(const Context& context, std::string_view data) override {
    return subject_.interceptor->Around(
        {"write", subject_.path, data.size(), &context},
        [&] { return inner_->Write(context, data); });
  }
  absl::Status Sync(const Context& context) override {
    return subject_.interceptor->Around({"sync", subject_.path, 0, &context},
                                        [&] { return inner_->Sync(context); });
  }
  absl::StatusOr<std::string> Commit(const Context& context) override {
    return subject_.interceptor->AroundValue(
        {"commit", subject_.path, 0, &context},
        [&] { return inner_->Commit(context); });
  }

 private:
  Subject subject_;
};

class InterceptedCursor final : public ForwardingCursor {
 public:
  InterceptedCursor(std::unique_ptr<Cursor> inner, Subject subject)
      : ForwardingCursor(std::move(inner)), subject_(std::move(subject)) {}

  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    return subject_.interceptor->AroundValue(
        {"next_entries", subject_.path, 0, &context},
        [&] { return inner_->Next(context); });
  }

 private:
  Subject subject_;
};

class InterceptedFileSystem final : public ForwardingFileSystem {
 public:
  InterceptedFileSystem(std::shared_ptr<FileSystem> inner,
                        std::shared_ptr<Interceptor> interceptor)
      : ForwardingFileSystem(std::move(inner)),
        interceptor_(std::move(interceptor)) {}

  absl::StatusOr<FileInfo> Stat(const Context& context, std::string_view path,
                                uint64_t flags) override {
    return interceptor_->AroundValue({"stat", path, 0, &context}, [&] {
      return inner_->Stat(context, path, flags);
    });
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& hints) override {
    return Open<InterceptedReader>({"open_reader", path, 0, &context}, [&] {
      return inner_->OpenReader(context, path, hints);
    });
  }

  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context& context,
                                                     std::string_view path,
                                                     uint64_t flags) override {
    return Open<InterceptedCursor>({"open_cursor", path, 0, &context}, [&] {
      return inner_->OpenCursor(context, path, flags);
    });
  }

  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context& context, std::string_view path,
      const WriteOptions& options) override {
    return Open<InterceptedWriter>({"open_writer", path, 0, &context}, [&] {
      return inner_->OpenWriter(context, path, options);
    });
  }

  absl::Status MakeDirectory(const Context& context,
                             std::string_view path) override {
    return interceptor_->Around({"make_directory", path, 0, &context}, [&] {
      return inner_->MakeDirectory(context, path);
    });
  }

  absl::Status RemoveDirectory(const Context& context,
                               std::string_view path) override {
    return interceptor_->Around({"remove_directory", path, 0, &context}, [&] {
      return inner_->RemoveDirectory(context, path);
    });
  }

  absl::Status RemoveFile(const Context& context,
                          std::string_view path) override {
    return interceptor_->Around({"remove_file", path, 0, &context}, [&] {
      return inner_->RemoveFile(context, path);
    });
  }

  absl::Status RemoveFiles(const Context& context,
                           std::span<const std::string_view> paths,
                           std::span<mortise_code> codes) override {
    bool ran = false;
    absl::Status status =
        interceptor_->Around({"remove_files", {}, 0, &context}, [&] {
          ran = true;
          return inner_->RemoveFiles(context, paths, codes);
        });
    if (!ran) std::fill(codes.begin(), codes.end(), CodeOf(status));
    return status;
  }

  absl::Status Rename(const Context& context, std::string_view from,
                      std::string_view to, uint64_t flags) override {
    return interceptor_->Around({"rename", from, 0, &context}, [&] {
      return inner_->Rename(context, from, to, flags);
    });
  }

  absl::Status Copy(const Context& context, std::string_view from,
                    std::string_view to, uint64_t flags) override {
    return interceptor_->Around({"copy", from, 0, &context}, [&] {
      return inner_->Copy(context, from, to, flags);
    });
  }

 private:
  template <typename Wrapper, typename Function>
  std::invoke_result_t<Function> Open(const Operation& operation,
                                      Function open) {
    MORTISE_ASSIGN_OR_RETURN(auto opened,
                             interceptor_->AroundValue(operation, open));
    return std::make_unique<Wrapper>(
        std::move(opened),
        Subject{interceptor_, std::string(operation.subject)});
  }

  std::shared_ptr<Interceptor> interceptor_;
};

}  // namespace

std::shared_ptr<FileSystem> Intercept(
    std::shared_ptr<FileSystem> inner,
    std::shared_ptr<Interceptor> interceptor) {
  return std::make_shared<InterceptedFileSystem>(std::move(inner),
                                                 std::move(interceptor));
}

}  // namespace mortise
