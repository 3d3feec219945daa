// Intercept, for a filesystem. Each class wraps one kind of object, and
// describes its calls to the interceptor.

#include "layers/forwarding.h"
#include "layers/intercept.h"

namespace mortise::host {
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
    Invocation invocation{kReadAt, subject_.path, 0, &context};
    return subject_.interceptor->AroundValue(invocation, [&] {
      auto count = inner_->ReadAt(context, offset, data);
      invocation.bytes = count.value_or(0);
      return count;
    });
  }

  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    Invocation invocation{kReadRanges, subject_.path, 0, &context};
    return subject_.interceptor->Around(invocation, [&]() -> absl::Status {
      MORTISE_RETURN_IF_ERROR(inner_->ReadRanges(context, ranges));
      for (const Range& range : ranges) invocation.bytes += range.count;
      return absl::OkStatus();
    });
  }

  absl::StatusOr<Buffer> Map(const Context& context) override {
    return subject_.interceptor->AroundValue(
        {kMap, subject_.path, 0, &context},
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
        {kWrite, subject_.path, data.size(), &context},
        [&] { return inner_->Write(context, data); });
  }
  absl::Status Sync(const Context& context) override {
    return subject_.interceptor->Around({kSync, subject_.path, 0, &context},
                                        [&] { return inner_->Sync(context); });
  }
  absl::StatusOr<std::string> Commit(const Context& context) override {
    return subject_.interceptor->AroundValue(
        {kCommit, subject_.path, 0, &context},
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
        {kNextEntries, subject_.path, 0, &context},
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

 private:
  absl::Status Perform(const Context& context, FileCall& call) override {
    const std::string_view path =
        call.operation.paths == Operation::Paths::kAnyNumber ? ""
                                                             : call.paths[0];
    MORTISE_RETURN_IF_ERROR(
        interceptor_->Around({call.operation, path, 0, &context},
                             [&] { return call.Run(context, *inner_); }));
    Wrap<InterceptedReader>(call.reader, path);
    Wrap<InterceptedWriter>(call.writer, path);
    Wrap<InterceptedCursor>(call.cursor, path);
    return absl::OkStatus();
  }

  // Does nothing if the call has opened no such handle.
  template <typename Wrapper, typename T>
  void Wrap(std::unique_ptr<T>& handle, std::string_view path) const {
    if (!handle) return;
    handle = std::make_unique<Wrapper>(
        std::move(handle), Subject{interceptor_, std::string(path)});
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

}  // namespace mortise::host
