// Real servers, and a host that reaches one through a FaultServer.

#ifndef MORTISE_TESTS_CLOUD_STORES_H_
#define MORTISE_TESTS_CLOUD_STORES_H_

#include <climits>
#include <map>

#include "fault_server.h"
#include "support/testing.h"

namespace mortise {

using Settings = std::map<std::string, std::string>;
using Words = std::vector<std::string>;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAre;

inline constexpr size_t kKib = 1 << 10;
inline constexpr size_t kMib = 1 << 20;
inline constexpr int kAlways = INT_MAX;

// The variables of a server of servers.py, which is started at first use and
// ends with this process. If it cannot be, the one variable "missing" says why.
const Settings& RealServer(const std::string& name);

// Sets variables until it is destroyed. An empty value removes one.
class Environment {
 public:
  Environment() = default;
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
  ~Environment();
  void Set(const Settings& variables);

 private:
  std::map<std::string, std::optional<std::string>> before_;
};

#define USE_SERVER(name)                       \
  NEEDS(!RealServer(name).contains("missing"), \
        RealServer(name).at("missing"));       \
  environment_.Set(RealServer(name))

// With the local and the network plugins, and options for one scheme. It hardly
// waits between retries.
Host CloudHost(std::string_view scheme, const Settings& options = {},
               uint64_t flags = 0, const mortise_host_config* config = nullptr);

// Runs peer.py, and gives what it prints.
std::string Peer(const Words& arguments, const std::string& input = "");

// Expects `mortise check` to pass so many cases and to fail none.
void ExpectConformance(const Words& flags, int least_passes);

// Whether they are equal, without printing megabytes if they are not.
::testing::AssertionResult SameBytes(const absl::StatusOr<std::string>& actual,
                                     std::string_view expected);
::testing::AssertionResult SameTree(const std::string& actual,
                                    const std::string& expected);

absl::StatusOr<std::string> ReadAt(Reader& reader, uint64_t offset,
                                   size_t size);
// "GET", "PUT" and so on, for each request.
Words MethodsOf(const std::vector<Message>& log);

inline bool Any(const Message&) { return true; }
bool IsListing(const Message& request);
bool IsDownload(const Message& request);
bool IsPart(const Message& request);
// Whether it makes an object appear.
bool Publishes(const Message& request);

class StoreTest : public ::testing::Test {
 protected:
  // "minio", "gcs" or "azurite". It may skip the test.
  void Use(const std::string& server);

  // Through the proxy.
  Host Connect(Settings options = {},
               const mortise_host_config* config = nullptr) const;
  // In a folder of this test's own.
  std::string Key(std::string_view name) const {
    return Cat(folder_, "/", name);
  }
  std::string Uri(std::string_view name) const {
    return Cat(scheme_, "://bucket/", Key(name));
  }

  // These go round the proxy.
  void Store(std::string_view name, std::string_view content) const;
  absl::StatusOr<std::string> Stored(std::string_view name) const;

  std::unique_ptr<Reader> Open(std::string_view name,
                               const ReadHints& hints = {}) const;
  std::unique_ptr<Writer> Create(std::string_view name,
                                 const WriteOptions& options = {}) const;
  Words TakeMethods() { return MethodsOf(proxy_->TakeLog()); }
  int64_t Counter(std::string_view name) const;

  Environment environment_;
  std::string scheme_;
  std::string folder_;
  std::string endpoint_;
  std::optional<FaultServer> proxy_;
  std::optional<Host> direct_;
  std::optional<Host> host_;  // Connect(), unless the test makes another.
};

// For what holds of every store.
class EveryStore : public StoreTest,
                   public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { Use(GetParam()); }
};

#define FOR_EVERY_STORE(suite)                                           \
  INSTANTIATE_TEST_SUITE_P(Stores, suite,                                \
                           ::testing::Values("minio", "gcs", "azurite"), \
                           [](const auto& test) { return test.param; })

// A host's credential callback, which counts its calls.
class CredentialCallback {
 public:
  explicit CredentialCallback(std::function<Settings(int call)> give)
      : give_(std::move(give)) {}
  const mortise_host_config* config() const { return &config_; }
  int calls() const { return calls_; }

 private:
  static mortise_code Fetch(mortise_call*, void* self, mortise_string,
                            mortise_string, const mortise_pair_sink* sink,
                            int64_t*);
  std::function<Settings(int)> give_;
  std::atomic<int> calls_ = 0;
  mortise_credential_service service_{sizeof service_, this, Fetch};
  mortise_host_config config_{sizeof config_, nullptr, &service_};
};

}  // namespace mortise

#endif  // MORTISE_TESTS_CLOUD_STORES_H_
