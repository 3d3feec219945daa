// probe://, whose paths are commands: opening one does what it says, and the
// file holds the answer. It is not fork-safe. Also "echo", a composite on the
// SDK whose tensors are those of its one component.

#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <thread>

#include "mortise/sdk/plugin.h"
#include "mortise/services.h"

namespace mortise {
namespace {

struct TextReader final : Reader {
  TextReader(std::string own, int64_t size)
      : Reader({Kind::kFile, size}), text(std::move(own)) {}
  absl::StatusOr<uint64_t> ReadAt(const Context&, uint64_t offset,
                                  std::span<char> data) override {
    return CopyFrom(text, offset, data);
  }
  std::string text;
};

struct OneBatch final : Cursor {
  absl::StatusOr<std::vector<Entry>> Next(const Context&) override {
    return std::exchange(entries, {});
  }
  std::vector<Entry> entries;
};

class Probe final : public FileSystem {
 public:
  static absl::StatusOr<std::unique_ptr<Probe>> Create(const Context&,
                                                       const Config& config) {
    return std::make_unique<Probe>(config);
  }

  explicit Probe(const Config& config)
      : services_(config.services()),
        authority_(config.authority()),
        token_(config.Text("token")),
        options_(Cat(config.Text("region"), " ", config.Integer("retries"), " ",
                     config.Text("verbose"), " ", config.Real("ratio"))) {}
  ~Probe() override { services_.Log(MORTISE_LOG_DEBUG, "released"); }

  uint64_t capabilities() const override { return MORTISE_FS_LIST; }

  Interface FindInterface(std::string_view id) override {
    return id == "com.example.options/1" ? Interface{options_.c_str(), this}
                                         : Interface{};
  }

  absl::StatusOr<FileInfo> Stat(const Context&, std::string_view path,
                                uint64_t) override {
    return FileInfo{path.ends_with("pid") ? Kind::kFile : Kind::kDirectory};
  }

  // Names that a hostile or careless store could hold.
  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context&,
                                                     std::string_view path,
                                                     uint64_t) override {
    auto cursor = std::make_unique<OneBatch>();
    if (path == "/dots") cursor->entries = {{"..", {Kind::kDirectory}}};
    if (path == "/dots/..") cursor->entries = {{"pid", {}}};
    if (path == "/slash") cursor->entries = {{"../pid", {}}};
    if (path == "/empty") cursor->entries = {{"", {Kind::kDirectory}}};
    if (path == "/empty//") cursor->entries = {{"pid", {}}};
    if (path.starts_with("/endless"))
      cursor->entries = {{"d", {Kind::kDirectory}}};
    if (path == "/many") {
      for (int i = 0; i < 2000; ++i) cursor->entries.push_back({Cat(i), {}});
    }
    return cursor;
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints&) override {
    MORTISE_ASSIGN_OR_RETURN(std::string answer, Do(context, path.substr(1)));
    const int64_t size =
        path == "/boastful/pid" ? int64_t{1} << 50 : std::ssize(answer);
    return std::make_unique<TextReader>(std::move(answer), size);
  }

 private:
  absl::StatusOr<std::string> Do(const Context& context,
                                 std::string_view command) {
    if (command.ends_with("pid")) return Cat(getpid());
    if (command == "options") return options_;
    if (command == "throw") throw std::runtime_error("thrown inside");
    if (command == "exit") _exit(7);
    if (command == "crash") {
      std::signal(SIGSEGV, SIG_DFL);  // Past a sanitizer's handler.
      std::raise(SIGSEGV);
    }
    while (command == "hang") pause();
    while (command == "wait") {
      services_.Count("probe.waits");
      MORTISE_RETURN_IF_ERROR(context.Check());
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (command == "babble") {  // As a stray write to a descriptor would.
      const uint64_t message[] = {8, 999};
      for (int fd = 4; fd < 64; ++fd)
        send(fd, message, sizeof message, MSG_NOSIGNAL);
      pause();
    }
    if (command == "fail") {
      return WithRetryAfter(WithDetail(WithReason(Error(MORTISE_UNAVAILABLE,
                                                        "busy, with ", token_),
                                                  MORTISE_REASON_NO_SPACE),
                                       "http_status", "503"),
                            std::chrono::seconds(2));
    }
    if (command == "report") {
      std::jthread([&] {
        services_.Log(MORTISE_LOG_INFO, Cat("using ", token_));
        services_.Count("probe.reports", 3);
      }).join();
      return "";
    }
    if (command == "credentials") {
      MORTISE_ASSIGN_OR_RETURN(
          Credentials given,
          services_.FetchCredentials(context, "probe", authority_));
      return Cat(given.values["key"], " until ", given.expires_ns);
    }
    // Anything else is a URI to read through the host. The reader stays open.
    MORTISE_ASSIGN_OR_RETURN(const auto files, services_.Files());
    MORTISE_ASSIGN_OR_RETURN(stacked_, files->OpenReader(context, command, {}));
    std::string content(stacked_->info().size, '\0');
    MORTISE_RETURN_IF_ERROR(stacked_->ReadAt(context, 0, content).status());
    return content;
  }

  Services services_;
  std::string authority_;
  std::string token_;
  std::string options_;
  std::unique_ptr<Reader> stacked_;
};

class Echo final : public Composite {
 public:
  absl::StatusOr<std::vector<Tensor>> Execute(const Context& context,
                                              const Place& self, const Op& op,
                                              std::span<const Tensor> inputs,
                                              size_t) override {
    std::vector<Tensor> inner;
    for (const Tensor& input : inputs) inner.push_back(Unwrap(self, input));
    MORTISE_ASSIGN_OR_RETURN(const Tensor result,
                             self.components()[0].Run(context, op, inner));
    MORTISE_ASSIGN_OR_RETURN(
        const Tensor wrapped,
        self.Wrap(context, result.type(), std::make_unique<Tensor>(result)));
    return std::vector{wrapped};
  }

  absl::StatusOr<Tensor> ToHardware(const Context&, const Place& self,
                                    const Tensor& tensor) override {
    return Unwrap(self, tensor);
  }

 private:
  static Tensor Unwrap(const Place& self, const Tensor& tensor) {
    const void* payload = tensor.PayloadOn(self);
    return payload ? *static_cast<const Tensor*>(payload) : tensor;
  }
};

}  // namespace
}  // namespace mortise

MORTISE_PLUGIN(
    "org.mortise.test.probe", "1", "Does what its paths say",
    mortise::Offer::Of<mortise::Probe>(
        "probe",
        {{"region", MORTISE_OPTION_TEXT, "north"},
         {"retries", MORTISE_OPTION_INTEGER, "3"},
         {"verbose", MORTISE_OPTION_BOOL, "no"},
         {"ratio", MORTISE_OPTION_REAL, "0.5"},
         {"token", MORTISE_OPTION_TEXT, "", "", MORTISE_OPTION_SECRET},
         {"pin", MORTISE_OPTION_INTEGER, "0", "", MORTISE_OPTION_SECRET}}),
    mortise::Offer::Of<mortise::Echo>("echo"))
