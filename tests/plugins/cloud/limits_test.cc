// The network plugins within the limits of their process.

#include "support/limits.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include <filesystem>

#include "calls/memory.h"
#include "stores.h"

namespace mortise {
namespace {

int64_t CountEntriesOf(const char* folder) {
  return std::ranges::distance(std::filesystem::directory_iterator(folder));
}

void AnswerWithOwnAddress(Exchange& exchange) {
  exchange.Send({200, exchange.local_address + "\n"});
}

// Opens descriptors until only `spare` more can be.
std::vector<Descriptor> HogDescriptors(size_t spare) {
  const auto most = static_cast<rlim_t>(CountEntriesOf("/proc/self/fd") + 200);
  const rlimit limit{most, most};
  setrlimit(RLIMIT_NOFILE, &limit);
  std::vector<Descriptor> held;
  while (Descriptor file{open("/", O_PATH)}) held.push_back(std::move(file));
  held.resize(held.size() - spare);
  return held;
}

TEST(ManyOrigins, NeedFewerDescriptorsThanThereAreOrigins) {
  constexpr int kOrigins = 120;
  FaultServer server("", kOrigins);
  server.Handle(AnswerWithOwnAddress);
  for (const Words& flags : {Words{}, Words{"--isolate"}}) {
    Words argv = {Tool(), "cat"};
    argv.insert(argv.end(), flags.begin(), flags.end());
    std::string expected;
    for (int i = 1; i <= kOrigins; ++i) {
      argv.push_back(Cat("http://127.0.0.", i, ":", server.port(), "/f"));
      expected += Cat("127.0.0.", i, "\n");
    }
    const Outcome outcome = RunProgram(
        UnderLimits("-n 48", argv), {.environment = {"no_proxy=127.0.0.0/24"}});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.out, expected);
  }
}

TEST(ManyOrigins, LeaveNothingBehindThatRunsOut) {
  FaultServer server;
  server.Handle(AnswerWithOwnAddress);
  EXPECT_TRUE(InChild([&] {
    const Host host = CloudHost("http");
    int stores = 0;
    // Each login makes an authority, and so a store, of its own.
    const auto read_from_new_stores = [&](int count) {
      for (int i = 0; i < count; ++i) {
        Must(host.ReadFile(kForever, Cat("http://user", ++stores,
                                         "@127.0.0.1:", server.port(), "/f")));
      }
    };
    const int64_t descriptors = CountEntriesOf("/proc/self/fd");
    read_from_new_stores(400);
    const size_t heap = mallinfo2().uordblks;
    read_from_new_stores(1500);
    EXPECT_LT(mallinfo2().uordblks, heap + 100 * kKib);
    EXPECT_LE(CountEntriesOf("/proc/self/task"), 10);
    EXPECT_LE(CountEntriesOf("/proc/self/fd"), descriptors + 40);
  }));
}

TEST(Shortage, RequestsShareTheSocketsThatCanBeHad) {
  SKIP_UNDER_SANITIZER();
  FaultServer server;
  server.Handle([](Exchange& exchange) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    exchange.Send({404});
  });
  EXPECT_TRUE(InChild([&] {
    const Host host = CloudHost("http", {{"retries", "0"}});
    const std::string uri = server.url() + "/f";
    EXPECT_ERROR(host.ReadFile(kForever, uri), NOT_FOUND);
    const auto held = HogDescriptors(2);
    OnThreads(32, [&](int) {
      EXPECT_ERROR(host.ReadFile(kForever, uri), NOT_FOUND);
    });
  }));
}

TEST(Shortage, OfDescriptorsNamesTheFileAndTheCause) {
  SKIP_UNDER_SANITIZER();
  const FaultServer server;
  EXPECT_TRUE(InChild([&] {
    const Host host = CloudHost("http");
    const std::string uri = server.url() + "/f";
    // With two, the event loop starts but can open no socket.
    for (const size_t spare : {0, 2}) {
      Must(host.Capabilities(kForever, uri));
      std::vector<Descriptor> held = HogDescriptors(spare);
      const absl::Status status = host.ReadFile(kForever, uri).status();
      held.clear();
      EXPECT_ERROR(status, RESOURCE_EXHAUSTED, uri, "Too many open files");
      EXPECT_EQ(ErrnoOf(status), EMFILE);
    }
  }));
}

TEST(Shortage, OfProcessesNamesTheFileAndTheCause) {
  NEEDS_LONE_USER();
  const FaultServer server;
  const Outcome outcome = RunProgram(
      AsLoneUser(UnderLimits("-u 1", {Tool(), "cat", server.url() + "/f"})));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr(server.url() + "/f"), HasSubstr("ulimit -u")));
}

TEST(Shortage, ANameIsLookedUpWithNoThreadForIt) {
  NEEDS_LONE_USER();
  NEEDS(InChild([] { ASSERT_TRUE(EnterMountNamespace()); }),
        "needs to be allowed a mount namespace");
  FaultServer server;
  server.Handle(AnswerWithOwnAddress);
  const TempDir disk;
  Put(disk / "hosts", "127.0.0.1 store.test\n");
  Put(disk / "nsswitch.conf", "hosts: files\n");
  const Words argv = AsLoneUser(UnderLimits(
      "-u 2", {Tool(), "cat", Cat("http://store.test:", server.port(), "/f")}));
  EXPECT_TRUE(InChild([&] {
    ASSERT_TRUE(EnterMountNamespace());
    for (const char* name : {"hosts", "nsswitch.conf"}) {
      ASSERT_EQ(mount((disk / name).c_str(), Cat("/etc/", name).c_str(),
                      nullptr, MS_BIND, nullptr),
                0);
    }
    const Outcome outcome =
        RunProgram(argv, {.environment = {"no_proxy=store.test"}});
    EXPECT_EQ(outcome.out, "127.0.0.1\n") << outcome.err;
  }));
}

class LimitedCopy : public StoreTest {
 protected:
  void SetUp() override {
    Use("minio");
    for (int i = 0; i < 200; ++i) Put(disk_ / Cat("from/", i), Noise(999, i));
    Put(disk_ / "from/large", Noise(20 * kMib));
  }

  // To the store and back.
  void ExpectRoundTrip(const std::function<Words(Words)>& wrap) {
    for (const auto& [from, to] : {std::pair(disk_ / "from", Uri("tree")),
                                   std::pair(Uri("tree"), disk_ / "back")}) {
      const Outcome outcome = RunProgram(
          wrap({Tool(), "cp", "-r", "-o", "durable=false", from, to}));
      ASSERT_EQ(outcome.status, 0) << outcome.err;
    }
    EXPECT_TRUE(SameTree(disk_ / "back", disk_ / "from"));
  }

  const TempDir disk_;
};

TEST_F(LimitedCopy, FitsFewDescriptors) {
  ExpectRoundTrip([](Words argv) { return UnderLimits("-n 64", argv); });
}

TEST_F(LimitedCopy, FitsFewProcessesEvenInIsolation) {
  NEEDS_LONE_USER();
  ExpectRoundTrip([](Words argv) {
    argv.push_back("--isolate");
    return AsLoneUser(UnderLimits("-u 100", argv));
  });
}

TEST_F(LimitedCopy, FitsASmallAddressSpace) {
  SKIP_UNDER_SANITIZER();
  ExpectRoundTrip([](Words argv) { return UnderLimits("-v 600000", argv); });
}

TEST(SharedBudget, StoresTogetherKeepWithinIt) {
  using objects::kSlabSize;
  using objects::Need;
  objects::Budget whole(8 * kSlabSize);
  objects::Budget one(6 * kSlabSize, &whole);
  objects::Budget other(6 * kSlabSize, &whole);
  auto first = std::make_unique<objects::Spool>(one);
  EXPECT_THAT(first->Reserve(9 * kMib, Need::kWrite), SizeIs(6));
  EXPECT_THAT(objects::Spool(other).Reserve(9 * kMib, Need::kWrite), SizeIs(2));
  first = nullptr;
  EXPECT_THAT(objects::Spool(other).Reserve(9 * kMib, Need::kWrite), SizeIs(6));
  const objects::Budget::Share share(one);
  const objects::Budget::Share rival(other);
  EXPECT_EQ(share.bytes(Need::kWrite), 4 * kSlabSize);
}

TEST(IsolatedStore, SeesTheEnvironmentThatTheHostHasWhenItIsFirstUsed) {
  FaultServer before;
  FaultServer after;
  Environment environment;
  environment.Set({{"AWS_ENDPOINT_URL", before.url()}});
  const Host host =
      CloudHost("s3", {{"anonymous", "true"}}, MORTISE_LOAD_ISOLATED);
  environment.Set({{"AWS_ENDPOINT_URL", after.url()}});
  EXPECT_ERROR(host.ReadFile(kForever, "s3://bucket/key"), NOT_FOUND);
  EXPECT_THAT(before.TakeLog(), IsEmpty());
  EXPECT_THAT(after.TakeLog(), Not(IsEmpty()));
}

}  // namespace
}  // namespace mortise
