#include "layers/trace.h"

#include <fcntl.h>
#include <unistd.h>

#include "absl/strings/str_replace.h"
#include "base/urls.h"
#include "mortise/services.h"

namespace mortise::host {
namespace {

std::string JsonString(std::string_view text) {
  return Cat(
      "\"",
      absl::StrReplaceAll(Printable(text), {{"\\", "\\\\"}, {"\"", "\\\""}}),
      "\"");
}

std::string Microseconds(std::chrono::nanoseconds time) {
  return Cat(time.count() / 1000, ".",
             absl::Dec(time.count() % 1000, absl::kZeroPad3));
}

// Times each operation, adds it to the host's counters, and writes it to the
// trace file if there is one.
class Tracer final : public Interceptor {
 public:
  Tracer(std::string name, std::string_view authority, Services services,
         std::shared_ptr<TraceFile> file)
      : name_(std::move(name)),
        authority_(authority),
        services_(services),
        file_(std::move(file)) {}

  absl::Status Around(const Invocation& invocation,
                      absl::FunctionRef<absl::Status()> next) override {
    const auto start = Context::Clock::now();
    absl::Status status = next();
    const std::chrono::nanoseconds spent = Context::Clock::now() - start;
    const uint64_t bytes = status.ok() ? invocation.bytes : 0;

    const std::string counter = Cat(name_, ".", invocation.operation.name, ".");
    services_.Count(counter + "calls");
    services_.Count(counter + "ns", spent.count());
    if (!status.ok()) services_.Count(counter + "errors");
    if (bytes) services_.Count(counter + "bytes", static_cast<int64_t>(bytes));

    if (file_) {
      Record(Cat(R"({"ph":"X","name":)", JsonString(invocation.operation.name),
                 R"(,"cat":)", JsonString(name_), R"(,"ts":)",
                 Microseconds(start.time_since_epoch()), R"(,"dur":)",
                 Microseconds(spent), R"(,"pid":)", getpid(), R"(,"tid":)",
                 gettid(), R"(,"args":{"subject":)",
                 JsonString(BlankPath(name_, authority_, invocation.subject)),
                 R"(,"bytes":)", bytes, R"(,"code":")",
                 absl::StatusCodeToString(status.code()), R"("}})"));
    }
    return status;
  }

 private:
  // A trace that cannot be written is no reason to fail the operation.
  void Record(std::string_view event) {
    const absl::Status status = file_->Append(event);
    if (!status.ok() && !warned_.exchange(true)) {
      services_.Log(MORTISE_LOG_WARNING,
                    Cat("the trace is incomplete: ", status.message()));
    }
  }

  std::string name_;
  std::string authority_;
  Services services_;
  std::shared_ptr<TraceFile> file_;
  std::atomic<bool> warned_ = false;
};

}  // namespace

absl::StatusOr<std::shared_ptr<TraceFile>> TraceFile::Open(
    const std::string& path) {
  auto file = Descriptor::Check(open(
      path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666));
  if (!file.ok()) {
    return WithPrefix(file.status(), Cat("open the trace ", Quote(path)));
  }
  MORTISE_RETURN_IF_ERROR(
      WriteAll({}, file->get(),
               Cat(R"([{"ph":"M","name":"process_name","pid":)", getpid(),
                   R"(,"args":{"name":"mortise"}})")));
  return std::make_shared<TraceFile>(*std::move(file));
}

TraceFile::~TraceFile() {
  if (!stamp_.inherited()) WriteAll({}, file_.get(), "]\n").IgnoreError();
}

absl::Status TraceFile::Append(std::string_view event) const {
  return WriteAll({}, file_.get(), Cat(",\n", event));
}

std::shared_ptr<Interceptor> NewTracer(std::string name,
                                       std::string_view authority,
                                       Services services,
                                       std::shared_ptr<TraceFile> file) {
  return std::make_shared<Tracer>(std::move(name), authority, services,
                                  std::move(file));
}

}  // namespace mortise::host
