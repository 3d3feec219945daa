// http:// and https://, and through them the client that all stores share.

#include <openssl/crypto.h>
#include <sys/mount.h>

#include <filesystem>
#include <set>

#include "sloppy_site.h"
#include "stores.h"

namespace mortise {
namespace {

absl::StatusOr<std::string> Fetch(std::string_view url,
                                  const Settings& options = {}) {
  return CloudHost("", options).ReadFile(kForever, url);
}

std::string OutputOfCat(const std::string& url) {
  const Outcome outcome = RunProgram({Tool(), "cat", url});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

class Nginx : public ::testing::Test {
 protected:
  void SetUp() override {
    USE_SERVER("nginx");
    const Settings& site = RealServer("nginx");
    folder_ = site.at("SITE_FOLDER");
    http_ = site.at("SITE_HTTP");
    https_ = site.at("SITE_HTTPS");
    certificate_ = site.at("SITE_CERTIFICATE");
    Put(folder_ + "/file", content_);
    Put(folder_ + "/empty", "");
  }

  Environment environment_;
  const std::string content_ = Noise(3 * kMib + 5);
  std::string folder_;
  std::string http_;
  std::string https_;
  std::string certificate_;
};

TEST_F(Nginx, EveryWayOfServingIsConformant) {
  Put(folder_ + "/check/file", content_.substr(0, 700'000));
  Put(folder_ + "/check/empty", "");
  Put(folder_ + "/check/sub/small", "abc");
  for (const std::string& root : {http_ + "/ranges", http_ + "/no-ranges",
                                  http_ + "/no-length", https_ + "/ranges"}) {
    ExpectConformance(
        {"--root=" + root + "/check", "--expect=" + folder_ + "/check", "-o",
         "ca_bundle=" + certificate_},
        25);
  }
  ExpectConformance({"--root=" + http_ + "/ranges/check",
                     "--expect=" + folder_ + "/check", "--isolate"},
                    20);
}

TEST_F(Nginx, EveryWayOfServingGivesTheBytesInFewRequests) {
  const std::pair<const char*, int> ways[] = {{"ranges", 1},
                                              {"gzip", 1},
                                              {"moved", 2},
                                              {"no-ranges", 1},
                                              {"no-length", 1}};
  for (const auto& [way, requests] : ways) {
    const Host host = CloudHost("");
    const TempDir disk;
    EXPECT_OK(
        host.Copy(kForever, Cat(http_, "/", way, "/file"), disk / "file"));
    EXPECT_TRUE(SameBytes(Get(disk / "file"), content_)) << way;
    EXPECT_EQ(host.Counters()["http.requests"], requests) << way;
    EXPECT_TRUE(
        SameBytes(host.ReadFile(kForever, Cat(http_, "/", way, "/empty")), ""));
  }
  EXPECT_EQ(
      Must(CloudHost("").files().Stat(kForever, http_ + "/no-length/file", 0))
          .size,
      MORTISE_UNKNOWN_SIZE);
}

TEST_F(Nginx, AUrlIsEncodedAsABrowserWouldAndItsSecretsAreNotShown) {
  Put(folder_ + "/a b é%", "x");
  Put(folder_ + "/page/index.html", "index");
  for (const char* path : {"a b é%25", "a%20b%20%C3%A9%25?query=1#fragment"}) {
    EXPECT_TRUE(SameBytes(Fetch(Cat(http_, "/ranges/", path)), "x"));
  }
  EXPECT_ERROR(Fetch(http_ + "/ranges/page/"), FAILED_PRECONDITION,
               "end it with #");
  EXPECT_TRUE(SameBytes(Fetch(http_ + "/ranges/page/#"), "index"));
  const absl::Status status =
      Fetch(Cat("http://me:hunter2@", http_.substr(7), "/absent?sig=hunter2"))
          .status();
  EXPECT_ERROR(status, NOT_FOUND, "HTTP 404");
  EXPECT_THAT(status.ToString(), Not(HasSubstr("hunter2")));
  EXPECT_ERROR(Fetch(http_ + "/loop/x"), FAILED_PRECONDITION, "redirects");
  EXPECT_ERROR(CloudHost("").WriteFile(kForever, http_ + "/ranges/new", ""),
               UNIMPLEMENTED);
}

TEST_F(Nginx, AFileThatIsReplacedGivesAnErrorWithOrWithoutAVersion) {
  for (const char* way : {"ranges", "no-ranges", "no-length"}) {
    Put(folder_ + "/changing", content_);
    const auto reader = Must(CloudHost("").files().OpenReader(
        kForever, Cat(http_, "/", way, "/changing"), {}));
    EXPECT_OK(ReadAt(*reader, 2 * kMib, 10));
    Put(folder_ + "/changing", Noise(3 * kMib, 2));
    EXPECT_EQ(ReasonOf(ReadAt(*reader, kMib, 10).status()),
              MORTISE_REASON_VERSION_CHANGED)
        << way;
  }
}

TEST_F(Nginx, ACertificateIsCheckedAgainstWhatTheUsualVariablesName) {
  const std::string url = https_ + "/ranges/file";
  EXPECT_ERROR(Fetch(url), FAILED_PRECONDITION, "certificate", "ca_bundle");
  const TempDir folder;
  Put(folder / "one.pem", Get(certificate_));
  ASSERT_EQ(RunProgram({"openssl", "rehash", folder.path()}).status, 0);
  for (const auto& [name, value] :
       Settings{{"SSL_CERT_FILE", certificate_},
                {"CURL_CA_BUNDLE", certificate_},
                {"REQUESTS_CA_BUNDLE", certificate_},
                {"SSL_CERT_DIR", folder.path()}}) {
    Environment environment;
    environment.Set({{name, value}});
    EXPECT_TRUE(SameBytes(Fetch(url), content_)) << name;
  }
  EXPECT_ERROR(Fetch(url, {{"ca_bundle", "/no/such.pem"}}), FAILED_PRECONDITION,
               "/no/such.pem");
  const Settings trust = {{"ca_bundle", certificate_}};
  EXPECT_ERROR(
      Fetch(Cat("https://localhost", url.substr(url.rfind(':'))), trust),
      FAILED_PRECONDITION, "localhost");
  EXPECT_TRUE(SameBytes(Fetch(http_ + "/to-https/file", trust), content_));
  EXPECT_ERROR(Fetch(https_ + "/to-http/file", trust), FAILED_PRECONDITION,
               "from https to http");

  const Outcome outcome =
      RunProgram({Tool(), "cat", "-o", "verify_tls=false", url});
  EXPECT_TRUE(SameBytes(outcome.out, content_));
  EXPECT_THAT(outcome.err, HasSubstr("verify_tls is false"));
}

TEST_F(Nginx, AProcessMayExitOrForkWithTlsInFlight) {
  Put(folder_ + "/large", std::string(40 * kMib, 'x'));
  const Host host = CloudHost("", {{"ca_bundle", certificate_}});
  for (int i = 0; i < 5; ++i) {
    const auto reader = Must(host.files().OpenReader(
        kForever, https_ + "/ranges/large", {MORTISE_ACCESS_SEQUENTIAL}));
    EXPECT_OK(ReadAt(*reader, 0, 2 * kMib));
    EXPECT_TRUE(InChild([&] {
      EXPECT_TRUE(SameBytes(ReadAt(*reader, 30 * kMib, 2), "xx"));
      EXPECT_OK(ReadAt(*reader, 30 * kMib + 2, kMib));
      // As a host's exit does.
      OPENSSL_cleanup();
    }));
    EXPECT_TRUE(SameBytes(ReadAt(*reader, 2 * kMib, 2), "xx"));
  }
}

// Answers as a server of one file does.
void Serve(Exchange& exchange, const std::string& content) {
  exchange.Send(AnswerRange({200, content, {{"etag", "\"1\""}}},
                            exchange.request["range"], Ranges::kHonoured));
}

TEST(Http, CredentialsStayWithTheirHostAndALapsedRedirectIsFollowedAnew) {
  const std::string content = Noise(kMib);
  FaultServer site;
  FaultServer mirror;
  std::atomic<int> valid = 1;
  site.Handle([&](Exchange& exchange) {
    exchange.Send(
        {302,
         "",
         {{"location", exchange.request.target == "/a"
                           ? "b"
                           : Cat(mirror.url(), "/?sig=", valid.load())}}});
  });
  mirror.Handle([&](Exchange& exchange) {
    exchange.request.Parameter("sig") == Cat(valid.load())
        ? Serve(exchange, content)
        : exchange.Send({403});
  });
  const Host host = CloudHost("http", {{"headers", "X-Api-Key: hunter2\r\n"}});
  const auto reader = Must(host.files().OpenReader(
      kForever, Cat("http://me:p%40ss@127.0.0.1:", site.port(), "/a"), {}));
  EXPECT_TRUE(
      SameBytes(ReadAt(*reader, 500'000, 10), content.substr(500'000, 10)));
  const std::vector<Message> log = site.TakeLog();
  ASSERT_THAT(log, SizeIs(2));
  EXPECT_EQ(log[1]["authorization"] + log[1]["x-api-key"],
            "Basic " + cloud::Base64("me:p@ss") + "hunter2");
  ++valid;
  EXPECT_TRUE(
      SameBytes(ReadAt(*reader, 900'000, 10), content.substr(900'000, 10)));
  for (const Message& request : mirror.TakeLog())
    EXPECT_EQ(request["authorization"] + request["x-api-key"], "");

  site.Handle([](Exchange& exchange) {
    exchange.Send({302, "", {{"location", "file:///etc/hostname"}}});
  });
  EXPECT_ERROR(Fetch(site.url() + "/a"), INTERNAL, "not an http");
}

TEST(Http, AStreamThatIsCutStartsAgainAndAnEndlessOneWaitsForItsReader) {
  const std::string content = Noise(kMib);
  std::atomic<size_t> cut = 0;
  std::atomic<size_t> sent = 0;
  FaultServer site;
  site.Handle([&](Exchange& exchange) {
    exchange.SendCut({200, content}, cut += 400'000);
  });
  EXPECT_TRUE(SameBytes(Fetch(site.url() + "/file"), content));
  site.Handle([&](Exchange& exchange) {
    exchange.SendCut({200, content}, 400'000);
  });
  EXPECT_ERROR(Fetch(site.url() + "/file"), UNAVAILABLE, "bytes remaining");

  site.Handle([&](Exchange& exchange) {
    for (bool on = exchange.SendRaw("HTTP/1.1 200 OK\r\n\r\n"); on; ++sent)
      on = exchange.SendRaw(content);
  });
  const auto reader = Must(
      CloudHost("").files().OpenReader(kForever, site.url() + "/file", {}));
  EXPECT_TRUE(SameBytes(ReadAt(*reader, 200 * kMib, kMib), content));
  EXPECT_LT(sent, 260U);
}

TEST(Http, ALargeDownloadTurnsToRangesSideBySideOnceTheyAreSeenToWork) {
  const std::string content = Noise(12 * kMib);
  Rendezvous four(4);
  std::atomic<bool> ranges_began = false;
  FaultServer site;
  site.Handle([&](Exchange& exchange) {
    const std::string range = exchange.request["range"];
    if (range.empty()) {
      // This connection is slow.
      exchange.SendCut({200, content, {{"etag", "\"1\""}}}, 0);
      for (size_t at = 0; at < content.size() &&
                          exchange.SendRaw(content.substr(at, 64 * kKib));
           at += 64 * kKib) {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      }
      return;
    }
    if (ranges_began.exchange(true)) four.Arrive();
    Serve(exchange, content);
  });
  EXPECT_TRUE(SameBytes(OutputOfCat(site.url() + "/a"), content));
  EXPECT_TRUE(four.met());
}

TEST(Http, ALinkThatWorksOnceOrOnOneConnectionGivesALargeFile) {
  const std::string content = Noise(12 * kMib);
  for (const bool stalls : {false, true}) {
    std::atomic<bool> used = false;
    FaultServer site;
    site.Handle([&](Exchange& exchange) {
      if (!used.exchange(true)) return Serve(exchange, content);
      stalls ? exchange.Stall() : exchange.Send({403});
    });
    EXPECT_TRUE(SameBytes(OutputOfCat(site.url() + "/a"), content));
  }
}

TEST(Http, ALinkThatLapsesAfterRangesHaveBegunGivesTheFile) {
  const std::string content = Noise(24 * kMib);
  std::atomic<int> requests = 0;
  FaultServer site;
  site.Handle([&](Exchange& exchange) {
    ++requests <= 3 ? Serve(exchange, content) : exchange.Send({403});
  });
  const auto reader = Must(CloudHost("").files().OpenReader(
      kForever, site.url() + "/a?expires=1", {MORTISE_ACCESS_SEQUENTIAL}));
  // Staying at the start gives the trial of a range the time that it needs.
  for (int i = 0; i < 2000 && requests < 3; ++i) {
    EXPECT_TRUE(SameBytes(ReadAt(*reader, 0, 10), content.substr(0, 10)));
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  for (size_t at = 0; at < content.size(); at += kMib)
    ASSERT_TRUE(SameBytes(ReadAt(*reader, at, kMib), content.substr(at, kMib)));
  EXPECT_GT(requests, 3);
}

TEST(Http, AServerThatLimitsEveryReplyGivesAllTheBytesOrAnError) {
  const std::string content = Noise(kMib);
  for (const char* tag : {"\"1\"", ""}) {
    FaultServer site;
    site.Handle([&](Exchange& exchange) {
      const std::string range = exchange.request["range"];
      exchange.Send(AnswerRange(Message{200, content}.Set("etag", tag),
                                range.empty() ? "bytes=0-9999999" : range,
                                Ranges::kShortenedWithStatus200));
    });
    if (*tag) {
      EXPECT_TRUE(SameBytes(Fetch(site.url() + "/a"), content));
    } else {
      EXPECT_ERROR(Fetch(site.url() + "/a"), UNAVAILABLE, "ended after 100000");
    }
  }
}

TEST(Http, ReadsInAnyOrderFromOneStreamDownloadItTwiceAtMost) {
  const std::string content = Noise(3 * kMib);
  SloppySite site({.ranges = Ranges::kIgnored}, content);
  const auto reader =
      Must(CloudHost("").files().OpenReader(kForever, site.url(), {}));
  for (const size_t at : {size_t{5}, 3 * kMib - 10, 2 * kMib, kMib, size_t{0}})
    EXPECT_TRUE(SameBytes(ReadAt(*reader, at, 10), content.substr(at, 10)));
  EXPECT_EQ(site.replies(), 2);
}

TEST(Http, TheRangeThatOpensAFileWithNoVersionNeedsNoStream) {
  const std::string content = Noise(3 * kMib);
  SloppySite site({.validators = Validators::kWeakTag}, content);
  const auto reader = Must(CloudHost("").files().OpenReader(
      kForever, site.url(), {.first_offset = 2 * kMib, .first_size = 100}));
  EXPECT_TRUE(
      SameBytes(ReadAt(*reader, 2 * kMib, 100), content.substr(2 * kMib, 100)));
  EXPECT_EQ(site.replies(), 1);
  site.Replace(0, Noise(3 * kMib, 2));
  EXPECT_EQ(ReasonOf(ReadAt(*reader, 0, 100).status()),
            MORTISE_REASON_VERSION_CHANGED);
}

TEST(Http, ThreadsThatShareAReaderGetTheFileFromMirrorsWhoseTagsDiffer) {
  const std::string content = Noise(3 * kMib);
  SloppySite site(
      {.validators = Validators::kTwoMirrors, .link = Link::kSignedForRange},
      content);
  const auto reader =
      Must(CloudHost("").files().OpenReader(kForever, site.url(), {}));
  OnThreads(4, [&](int thread) {
    for (size_t at = thread * 100'000; at < content.size(); at += 400'000) {
      EXPECT_TRUE(
          SameBytes(ReadAt(*reader, at, 100'000), content.substr(at, 100'000)));
    }
  });
}

TEST(Http, ABundleIsReadFromMirrorsWhoseTagsDiffer) {
  const TempDir disk;
  Put(disk / "tree/entry", Noise(kMib));
  ASSERT_EQ(RunProgram({Tool(), "pack", disk / "tree", disk / "a.zip"}).status,
            0);
  for (const Validators validators :
       {Validators::kVaryingTag, Validators::kWeakTag}) {
    SloppySite site({.validators = validators}, Get(disk / "a.zip"));
    EXPECT_TRUE(
        SameBytes(Fetch(Cat("bundle://", site.url(), "!/entry")), Noise(kMib)));
  }
}

TEST(Http, ACopyOfABundleIsNotNamedForTheQueryOfItsUrl) {
  const TempDir disk;
  Put(disk / "tree/what?", "x");
  ASSERT_EQ(RunProgram({Tool(), "pack", disk / "tree", disk / "a.zip"}).status,
            0);
  SloppySite site({}, Get(disk / "a.zip"));
  const std::string root = Cat("bundle://", site.url(), "?sig=a/b!/");
  EXPECT_EQ(RunProgram({Tool(), "cp", "-r", root, root + "what?", disk.path()})
                .status,
            0);
  EXPECT_EQ(Get(disk / "start/what?") + Get(disk / "what?"), "xx");
}

TEST(Http, SlowButMovingIsNoTimeOutAndSilenceIs) {
  FaultServer site;
  site.Handle([](Exchange& exchange) {
    exchange.SendCut({200, std::string(25, 'x')}, 0);
    for (int i = 0; i < 25; ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(60));
      exchange.SendRaw("x");
    }
  });
  EXPECT_TRUE(SameBytes(Fetch(site.url() + "/a",
                              {{"stall_timeout_ms", "1000"}, {"retries", "0"}}),
                        std::string(25, 'x')));
  site.Handle([](Exchange& exchange) { exchange.Stall(); });
  EXPECT_ERROR(
      Fetch(site.url() + "/a", {{"stall_timeout_ms", "20"}, {"retries", "1"}}),
      UNAVAILABLE, "for 20 ms", "2 attempts");
  // A server that says nothing never finishes a TLS handshake.
  EXPECT_ERROR(Fetch(Cat("https://127.0.0.1:", site.port(), "/a"),
                     {{"connect_timeout_ms", "50"}}),
               UNAVAILABLE, "3 attempts");
}

TEST(Http, GoesThroughTheProxyThatTheEnvironmentNames) {
  FaultServer proxy;
  proxy.Handle([](Exchange& exchange) {
    exchange.Send({200, exchange.request.target});
  });
  Environment environment;
  environment.Set({{"http_proxy", proxy.url()}});
  EXPECT_TRUE(
      SameBytes(Fetch("http://site.invalid?a=1"), "http://site.invalid/?a=1"));
  EXPECT_TRUE(SameBytes(Fetch(proxy.url() + "/direct"), "/direct"));
  environment.Set({{"http_proxy", "http://me:hunter2@127.0.0.1:x"}});
  EXPECT_THAT(Fetch("http://site.invalid/a").status().ToString(),
              AllOf(HasSubstr("proxy"), Not(HasSubstr("hunter2"))));
}

// Reads `count` far-apart bytes in one call.
absl::Status ReadScattered(Reader& reader, int count) {
  std::string bytes(count, '\0');
  std::vector<Range> ranges;
  for (int i = 0; i < count; ++i)
    ranges.push_back({(i + 2) * 200 * kKib, {&bytes[i], 1}});
  return reader.ReadRanges(kForever, ranges);
}

TEST(Http, ManyRequestsAreInFlightOnOneThreadUpToTheLimit) {
  const std::string content(10 * kMib, 'x');
  FaultServer site;
  site.Handle([&](Exchange& exchange) { Serve(exchange, content); });
  const auto reader = Must(CloudHost("", {{"connections", "24"}})
                               .files()
                               .OpenReader(kForever, site.url() + "/a", {}));
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"),
                         {});
  };
  Rendezvous all(24);
  site.Handle([&](Exchange& exchange) {
    all.Arrive();
    Serve(exchange, content);
  });
  const int64_t before = threads() - site.connections();
  EXPECT_OK(ReadScattered(*reader, 40));
  EXPECT_TRUE(all.met());
  EXPECT_EQ(site.connections(), 24);
  EXPECT_LE(threads() - site.connections(), before);
}

TEST(Http, ConnectionsAreSpreadOverAHostsAddresses) {
  NEEDS(InChild([] { _exit(EnterMountNamespace() ? 0 : 1); }),
        "allow mount namespaces, to give a name many addresses");
  const std::string content(10 * kMib, 'x');
  std::mutex mutex;
  std::set<std::string> used;
  Rendezvous all(16);
  FaultServer site("", 8);
  site.Handle([&](Exchange& exchange) {
    if (!exchange.request["range"].starts_with("bytes=0-")) all.Arrive();
    const std::lock_guard lock(mutex);
    used.insert(exchange.local_address);
    Serve(exchange, content);
  });
  const TempDir etc;
  std::string hosts;
  for (int i = 1; i <= 8; ++i) hosts += Cat("127.0.0.", i, " many.test\n");
  Put(etc / "hosts", hosts);
  EXPECT_TRUE(InChild([&] {
    ASSERT_TRUE(EnterMountNamespace());
    ASSERT_EQ(
        mount((etc / "hosts").c_str(), "/etc/hosts", nullptr, MS_BIND, nullptr),
        0);
    setenv("no_proxy", "many.test", 1);
    setenv("RESOLV_MULTI", "on", 1);
    const auto reader = Must(CloudHost("").files().OpenReader(
        kForever, Cat("http://many.test:", site.port(), "/a"), {}));
    EXPECT_OK(ReadScattered(*reader, 16));
  }));
  EXPECT_GT(used.size(), 1U);
}

}  // namespace
}  // namespace mortise
