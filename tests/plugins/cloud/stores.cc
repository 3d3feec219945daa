#include "stores.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>

#include "formats/json.h"
#include "formats/settings.h"

namespace mortise {
namespace {

using cloud::Split;

// The servers are installed there, and a test may give itself another HOME.
[[maybe_unused]] const int kCacheNamed =
    setenv("XDG_CACHE_HOME", cloud::ExpandHome("~/.cache").c_str(), 0);

// A run of servers.py, which ends when its socket is shut.
class ServerProcess {
 public:
  explicit ServerProcess(const std::string& name) {
    int ends[2];
    Must(CheckErrno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)));
    socket_ = Descriptor(ends[0]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int fd : {0, 1, 2})
      posix_spawn_file_actions_adddup2(&actions, ends[1], fd);
    const std::string script = InSourceTree("tests/plugins/cloud/servers.py");
    const char* argv[] = {"python3", script.c_str(), name.c_str(), nullptr};
    posix_spawnp(&child_, argv[0], &actions, nullptr, const_cast<char**>(argv),
                 environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    std::string text;
    for (char letter = 0; read(socket_.get(), &letter, 1) == 1;) {
      text += letter;
      if (text.ends_with("\n\n") && text.find("did not start") == text.npos) {
        for (const std::string_view line : Split(cloud::Trim(text), '\n')) {
          variables_[Cat(line.substr(0, line.find('=')))] =
              line.substr(line.find('=') + 1);
        }
        return;
      }
    }
    variables_["missing"] = text.empty() ? "install python3" : text;
  }

  ~ServerProcess() {
    if (getpid() != owner_ || child_ == 0) return;
    shutdown(socket_.get(), SHUT_WR);
    WaitForExit(child_);
  }

  const Settings& variables() const { return variables_; }

 private:
  pid_t owner_ = getpid();
  pid_t child_ = 0;
  Descriptor socket_;
  Settings variables_;
};

}  // namespace

const Settings& RealServer(const std::string& name) {
  static std::map<std::string, ServerProcess> servers;
  return servers.try_emplace(name, name).first->second.variables();
}

void Environment::Set(const Settings& variables) {
  for (const auto& [name, value] : variables) {
    const char* old = getenv(name.c_str());
    before_.try_emplace(name,
                        old ? std::optional<std::string>(old) : std::nullopt);
    value.empty() ? unsetenv(name.c_str())
                  : setenv(name.c_str(), value.c_str(), 1);
  }
}

Environment::~Environment() {
  for (const auto& [name, value] : before_) {
    value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }
}

Host CloudHost(std::string_view scheme, const Settings& options, uint64_t flags,
               const mortise_host_config* config) {
  Host host = Must(Host::Create(config));
  for (const char* name : {"posix", "http", "s3", "gcs", "azure", "bundle"}) {
    Must(host.Load(BundledPlugin(name), flags));
  }
  Must(host.SetOption("", "durable", "false"));
  Must(host.SetOption("", "retry_wait_ms", "1"));
  for (const auto& [name, value] : options)
    Must(host.SetOption(scheme, name, value));
  return host;
}

std::string Peer(const Words& arguments, const std::string& input) {
  Words argv = {getenv("PEER_PYTHON"),
                InSourceTree("tests/plugins/cloud/peer.py")};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  const Outcome outcome = RunProgram(argv, {.input = input});
  if (outcome.status != 0) throw std::runtime_error(outcome.err);
  return Cat(cloud::Trim(outcome.out));
}

void ExpectConformance(const Words& flags, int least_passes) {
  Words argv = {Tool(),     "check",         "--format=json",
                "--seed=1", "--timeout=300", "--jobs=4"};
  argv.insert(argv.end(), flags.begin(), flags.end());
  const Outcome outcome = RunProgram(argv);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  const cloud::Json report = Must(cloud::Json::Parse(outcome.out));
  for (const cloud::Json& each : report["cases"].items()) {
    EXPECT_THAT(each["outcome"].text(), ::testing::AnyOf("pass", "skip"))
        << each["name"].text() << ": " << each["message"].text()
        << each["output"].text();
  }
  EXPECT_GE(std::stoi(report["summary"]["pass"].text()), least_passes);
}

::testing::AssertionResult SameBytes(const absl::StatusOr<std::string>& actual,
                                     std::string_view expected) {
  if (!actual.ok()) return ::testing::AssertionFailure() << actual.status();
  if (*actual == expected) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << actual->size() << " bytes, which differ from the "
         << expected.size() << " expected";
}

::testing::AssertionResult SameTree(const std::string& actual,
                                    const std::string& expected) {
  if (Names(expected).empty())
    return ::testing::AssertionFailure() << "there is no tree";
  const Outcome diff = RunProgram({"diff", "-rq", actual, expected});
  return diff.status == 0
             ? ::testing::AssertionSuccess()
             : ::testing::AssertionFailure() << diff.out << diff.err;
}

absl::StatusOr<std::string> ReadAt(Reader& reader, uint64_t offset,
                                   size_t size) {
  std::string bytes(size, '\0');
  MORTISE_ASSIGN_OR_RETURN(const uint64_t count,
                           reader.ReadAt(kForever, offset, bytes));
  bytes.resize(count);
  return bytes;
}

Words MethodsOf(const std::vector<Message>& log) {
  Words methods;
  for (const Message& request : log) methods.push_back(request.method);
  return methods;
}

bool IsListing(const Message& request) {
  return request.Has("list-type=2") || request.Has("comp=list") ||
         request.Has("maxResults=");
}

bool IsDownload(const Message& request) { return !request["range"].empty(); }

bool IsPart(const Message& request) {
  return request.Has("partNumber=") || request.Has("blockid=") ||
         (request.Has("upload_id=") &&
          request["content-range"].ends_with("/*")) ||
         (request.Has("uploadType=multipart") &&
          request.body.substr(0, 300).find(".mortise-uploads/") !=
              std::string::npos);
}

bool Publishes(const Message& request) {
  return (request.method == "PUT" || request.method == "POST") &&
         !IsPart(request) && !request.Has("?uploads") &&
         !request.Has("?delete") && !request.Has("batch") &&
         (request.method == "PUT" || !request.Has("uploadType=resumable"));
}

void StoreTest::Use(const std::string& server) {
  USE_SERVER(server);
  const Settings& variables = RealServer(server);
  scheme_ = server == "gcs" ? "gs" : server == "azurite" ? "az" : "s3";
  proxy_.emplace(variables.at(scheme_ == "gs" ? "STORAGE_EMULATOR_HOST"
                              : scheme_ == "az"
                                  ? "AZURE_STORAGE_CONNECTION_STRING"
                                  : "AWS_ENDPOINT_URL"));
  endpoint_ = proxy_->url() + (scheme_ == "az" ? "/account" : "");
  static int tests = 0;
  folder_ = Cat("test-", ++tests);
  direct_ = CloudHost(scheme_);
  host_ = Connect();
}

Host StoreTest::Connect(Settings options,
                        const mortise_host_config* config) const {
  options.emplace("endpoint", endpoint_);
  options.emplace("part_mib", "5");
  return CloudHost(scheme_, options, 0, config);
}

void StoreTest::Store(std::string_view name, std::string_view content) const {
  Must(direct_->WriteFile(kForever, Uri(name), content));
}

absl::StatusOr<std::string> StoreTest::Stored(std::string_view name) const {
  return direct_->ReadFile(kForever, Uri(name));
}

std::unique_ptr<Reader> StoreTest::Open(std::string_view name,
                                        const ReadHints& hints) const {
  return Must(host_->files().OpenReader(kForever, Uri(name), hints));
}

std::unique_ptr<Writer> StoreTest::Create(std::string_view name,
                                          const WriteOptions& options) const {
  return Must(host_->files().OpenWriter(kForever, Uri(name), options));
}

int64_t StoreTest::Counter(std::string_view name) const {
  return host_->Counters()[Cat(scheme_, ".", name)];
}

mortise_code CredentialCallback::Fetch(mortise_call*, void* self,
                                       mortise_string, mortise_string,
                                       const mortise_pair_sink* sink,
                                       int64_t*) {
  auto& callback = *static_cast<CredentialCallback*>(self);
  for (const auto& [name, value] : callback.give_(callback.calls_++)) {
    sink->add(sink->self, ToC(name), ToC(value));
  }
  return MORTISE_OK;
}

}  // namespace mortise
