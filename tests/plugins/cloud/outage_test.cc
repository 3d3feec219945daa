// The bundled network plugins, while a relay breaks their connections to real
// servers.

#include "stores.h"

namespace mortise {
namespace {

struct OutageTarget {
  std::string name;
  std::string server;  // Of servers.py.
  int cases;           // How many of the outage cases it can run.
  Words sample;        // Those that every run of the tests includes.
  std::string site{};  // For the web: the variable that has its address,
  std::string way{};   // and one of the ways in which nginx serves files.
};

class OutagesOf : public ::testing::TestWithParam<OutageTarget> {
 protected:
  void SetUp() override {
    const OutageTarget& target = GetParam();
    USE_SERVER(target.server);
    const Settings& variables = RealServer(target.server);
    if (!target.site.empty()) return LeadToSite(variables);
    if (target.server == "gcs") {
      LeadToBucket("gs", variables.at("STORAGE_EMULATOR_HOST"));
    } else if (target.server == "azurite") {
      const std::string& text = variables.at("AZURE_STORAGE_CONNECTION_STRING");
      LeadToBucket("az", text.substr(text.find("http")));
    } else {
      LeadToBucket("s3", variables.at("AWS_ENDPOINT_URL"));
    }
  }

  void ExpectPasses(int seed, const Words& flags, int64_t passes) const {
    Words argv = {Tool(), "check", "--timeout=300", Cat("--seed=", seed)};
    argv.insert(argv.end(), flags_.begin(), flags_.end());
    argv.insert(argv.end(), flags.begin(), flags.end());
    const Outcome run = RunProgram(argv);
    EXPECT_EQ(run.status, 0) << run.out << run.err;
    EXPECT_THAT(run.out, ::testing::HasSubstr(Cat("total: ", passes, " pass")));
  }

 private:
  // Sets --relay, and gives the URL with the relay in the server's place.
  std::string Reroute(std::string url) {
    const size_t start = url.find("://") + 3;
    const std::string address = url.substr(start, url.find('/', start) - start);
    flags_.push_back("--relay=" + address);
    return url.replace(start, address.size(), "{relay}");
  }

  // The bucket is apart from other tests', since uploads are left unfinished.
  void LeadToBucket(const std::string& scheme, const std::string& url) {
    static int buckets = 0;
    const std::string bucket = Cat(scheme, "://outages-", ++buckets);
    Must(CloudHost(scheme).files().MakeBucket(kForever, bucket));
    flags_.insert(flags_.end(), {Cat("--root=", bucket, "/check"), "-o",
                                 "endpoint=" + Reroute(url)});
  }

  void LeadToSite(const Settings& variables) {
    const std::string folder = variables.at("SITE_FOLDER") + "/outages";
    const std::string noise = Noise(3 * kMib);
    for (size_t i = 0; i < 4; ++i) {
      Put(Cat(folder, "/", i), noise.substr(i * 1001, 1'200'000 >> i));
    }
    flags_.insert(flags_.end(),
                  {Cat("--root=", Reroute(variables.at(GetParam().site)), "/",
                       GetParam().way, "/outages/"),
                   "--expect=" + folder, "-o",
                   "ca_bundle=" + variables.at("SITE_CERTIFICATE")});
  }

  Environment environment_;
  Words flags_;
};

constexpr int kCasesOfBucket = 53;
constexpr int kCasesOfSite = 17;

const OutageTarget kSampledTargets[] = {
    {"minio_tls",
     "minio_tls",
     kCasesOfBucket,
     {"connect/stall", "read/cut", "large-write/mixed", "open/readers"}},
    {"gcs", "gcs", kCasesOfBucket, {"append/lost-reply", "list/cut"}},
    {"azurite",
     "azurite",
     kCasesOfBucket,
     {"write/stall", "create-only/mixed"}},
    {"https",
     "nginx",
     kCasesOfSite,
     {"read/cut", "read/stall", "threads/stall"},
     "SITE_HTTPS",
     "ranges"},
};

const OutageTarget kFurtherTargets[] = {
    {"minio", "minio", kCasesOfBucket, {}},
    {"seaweedfs", "seaweedfs", kCasesOfBucket, {}},
    {"http", "nginx", kCasesOfSite, {}, "SITE_HTTP", "ranges"},
    {"http_no_ranges", "nginx", kCasesOfSite, {}, "SITE_HTTP", "no-ranges"},
    {"http_no_length", "nginx", kCasesOfSite, {}, "SITE_HTTP", "no-length"},
};

const auto kTargetName = [](const auto& test) { return test.param.name; };

class SampledOutagesOf : public OutagesOf {};
INSTANTIATE_TEST_SUITE_P(Relay, SampledOutagesOf,
                         ::testing::ValuesIn(kSampledTargets), kTargetName);

TEST_P(SampledOutagesOf, Pass) {
  Words flags = {"--filter=content/tree"};
  for (const std::string& name : GetParam().sample) {
    flags.push_back("--filter=outage/" + name);
  }
  ExpectPasses(1, flags, std::ssize(flags));
}

INSTANTIATE_TEST_SUITE_P(Sampled, OutagesOf,
                         ::testing::ValuesIn(kSampledTargets), kTargetName);
INSTANTIATE_TEST_SUITE_P(Further, OutagesOf,
                         ::testing::ValuesIn(kFurtherTargets), kTargetName);

// `./dev test outages` runs this.
TEST_P(OutagesOf, DISABLED_AllPass) {
  ExpectPasses(1, {"--filter=outage/*"}, GetParam().cases);
  // With few retries, the plugin gives up before it is cancelled.
  ExpectPasses(2, {"--filter=outage/*", "-o", "retries=1"}, GetParam().cases);
  ExpectPasses(3, {"--filter=outage/*", "--isolate"}, GetParam().cases);
}

}  // namespace
}  // namespace mortise
