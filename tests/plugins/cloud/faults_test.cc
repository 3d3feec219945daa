// Every store against a bad network, a bad server, fork and exit.

#include <random>

#include "stores.h"

namespace mortise {
namespace {

using std::chrono::seconds;

class Faults : public EveryStore {
 protected:
  absl::Status List(const Context& context = kForever) {
    return host_->Children(context, Uri("")).status();
  }
};
FOR_EVERY_STORE(Faults);

TEST_P(Faults, ATreeArrivesWholeThoughATenthOfRequestsFail) {
  const TempDir disk;
  const std::string tree = disk / "tree";
  ASSERT_EQ(RunProgram({"cp", "-r", InSourceTree("plugins"), tree}).status, 0);
  Put(tree + "/large", Noise(23 * kMib));
  std::mutex mutex;
  std::mt19937 random(1);
  std::atomic<int> faults = 0;
  proxy_->Handle([&](Exchange& exchange) {
    std::unique_lock lock(mutex);
    const auto draw = random() % 60;
    lock.unlock();
    faults += draw < 6;
    if (draw == 0) exchange.Send({500});
    if (draw == 1) exchange.Send({503});
    if (draw == 2) exchange.Reset();
    if (draw == 3) exchange.Forward(), exchange.Reset();
    if (draw != 4 && draw != 5) return;
    const Message reply = exchange.Forward();
    if (reply.body.size() > 1) exchange.SendCut(reply, reply.body.size() / 2);
    draw == 4 ? exchange.Reset() : exchange.Stall();
  });
  for (const auto& [from, to] :
       {std::pair{tree, Uri("tree")}, {Uri("tree"), disk / "back"}}) {
    const Outcome outcome = RunProgram(
        {Tool(), "cp", "-r", "-o", Cat(scheme_, ":endpoint=", endpoint_), "-o",
         "stall_timeout_ms=1500", "-o", "durable=false", from, to});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }
  EXPECT_TRUE(SameTree(disk / "back", tree));
  EXPECT_GT(faults, 10);
}

TEST_P(Faults, ThrottlingIsWaitedOutWithinTheRetriesAndTheDeadline) {
  Store("file", "x");
  for (const int status : {429, 500, 502, 503, 504}) {
    proxy_->Interfere(
        Any, [&](Exchange& exchange) { exchange.Send({status}); }, 3);
    EXPECT_OK(List());
    EXPECT_THAT(TakeMethods(), SizeIs(4));
  }
  EXPECT_EQ(Counter("retries"), 15);
  host_ = Connect({{"retries", "2"}});
  proxy_->Handle([](Exchange& exchange) { exchange.Send({503}); });
  EXPECT_ERROR(List(), UNAVAILABLE, "HTTP 503", "3 attempts");
  TakeMethods();

  // It would come back too late, so it says at once when to.
  proxy_->Handle([](Exchange& exchange) {
    exchange.Send({429, "", {{"retry-after", "120"}}});
  });
  const absl::Status status = List(kForever.WithTimeout(seconds(60)));
  EXPECT_ERROR(status, UNAVAILABLE, "HTTP 429");
  EXPECT_EQ(RetryAfterOf(status), seconds(120));
  EXPECT_THAT(TakeMethods(), SizeIs(1));
}

TEST_P(Faults, AReplyThatClosesInsideItsHeadersIsRepeated) {
  const std::string head = "HTTP/1.1 200 OK\r\nETag: \"a\"\r\n\r";
  for (size_t bytes = 1; bytes <= head.size(); bytes += 2) {
    std::atomic<int> requests = 0;
    proxy_->Handle([&](Exchange& exchange) {
      if (requests++ % 2 == 0) exchange.SendRaw(head.substr(0, bytes));
    });
    EXPECT_OK(host_->WriteFile(kForever, Uri("file"), Cat(bytes)));
    EXPECT_TRUE(SameBytes(host_->ReadFile(kForever, Uri("file")), Cat(bytes)));
    EXPECT_OK(List());
  }
  proxy_->Handle([&](Exchange& exchange) { exchange.SendRaw(head); });
  host_ = Connect({{"retries", "2"}});
  EXPECT_ERROR(List(), UNAVAILABLE, "before the end of the headers",
               "3 attempts");
}

TEST_P(Faults, ABatchOfRemovalsMayTakeLongerThanAStall) {
  Store("d/a", "x");
  Store("d/b", "x");
  host_ = Connect({{"stall_timeout_ms", "1000"}});
  proxy_->Interfere(
      [](const Message& request) { return request.method == "POST"; },
      [](Exchange&) { std::this_thread::sleep_for(seconds(2)); });
  EXPECT_OK(host_->RemoveTree(kForever, Uri("d")));
  EXPECT_THAT(TakeMethods(), Contains("POST").Times(1));
}

TEST_P(Faults, AWaitingCallEndsWithItsContextOnAnyThread) {
  Store("file", Noise(2 * kMib));
  const auto reader = Open("file");
  std::atomic<bool> cancelled = false;
  proxy_->Handle([&](Exchange& exchange) {
    cancelled = true;
    exchange.Stall();
  });
  std::string bytes(1000, '\0');
  EXPECT_ERROR(reader->ReadAt(Context(&cancelled), kMib, bytes), CANCELLED);
  EXPECT_ERROR(List(kForever.WithTimeout(std::chrono::milliseconds(50))),
               DEADLINE_EXCEEDED);
  proxy_->Handle({});
  EXPECT_TRUE(SameBytes(ReadAt(*reader, kMib, 1000),
                        Noise(2 * kMib).substr(kMib, 1000)));
}

TEST_P(Faults, AMalformedEndlessOrOversizedReplyIsAClearError) {
  const auto endless = [](std::string head, std::string piece) {
    return [=](Exchange& exchange) {
      for (bool on = exchange.SendRaw(head); on;) on = exchange.SendRaw(piece);
    };
  };
  const auto body = [](std::string text) {
    return [=](Exchange& exchange) { exchange.Send({200, text}); };
  };
  std::string elements = "<a>";
  for (int i = 0; i < 600'000; ++i) elements += "<a>";
  const std::pair<FaultServer::Handler, const char*> cases[] = {
      {body(""), "malformed"},
      {body("<html>Sign in to the hotel's network</html>"), "malformed"},
      {body("{}"), "malformed"},
      {body(scheme_ == "gs" ? std::string(kMib, '[') : elements),
       scheme_ == "gs" ? "levels" : "too many"},
      {endless("HTTP/1.1 200 OK\r\n\r\n", std::string(kMib, ' ')),
       "more than 16 MiB"},
      {endless("HTTP/1.1 200 OK\r\n", "a: b\r\n"), "headers have more than"},
      {endless("HTTP/1.1 200 OK\r\na: ", std::string(kKib, 'b')), "malformed"},
      {endless("", "HTTP/1.1 100 Continue\r\n\r\n"), "headers have more than"},
      {endless("SSH-2.0\r\n", std::string(kKib, 'x')), "malformed"},
  };
  for (const auto& [handler, words] : cases) {
    proxy_->Handle(handler);
    EXPECT_ERROR(List(), INTERNAL, words);
  }
  proxy_->Handle(endless("HTTP/1.1 403 No\r\n\r\n", std::string(kKib, '\x1b')));
  const absl::Status refusal = List();
  EXPECT_THAT(Cat(refusal.message()),
              AllOf(HasSubstr("HTTP 403"), Not(HasSubstr("\x1b"))));
  EXPECT_LT(refusal.message().size(), 20'000U);

  proxy_->Handle([](Exchange& exchange) {
    exchange.Send({206, "x", {{"content-range", "bytes 5-1/0"}}});
  });
  EXPECT_ERROR(host_->ReadFile(kForever, Uri("file")), INTERNAL,
               "Content-Range");
}

TEST_P(Faults, ARedirectIsNotFollowed) {
  FaultServer elsewhere;
  proxy_->Handle([&](Exchange& exchange) {
    exchange.Send(
        {307, "", {{"location", elsewhere.url() + exchange.request.target}}});
  });
  EXPECT_ERROR(List(), FAILED_PRECONDITION, "HTTP 307");
  EXPECT_EQ(elsewhere.connections(), 0);
}

TEST_P(Faults, AForkedChildReadsOnConnectionsOfItsOwn) {
  const std::string content = Noise(12 * kMib);
  Store("file", content);
  const auto writer = Create("written");
  const auto reader = Open("file", {.access = MORTISE_ACCESS_SEQUENTIAL});
  // The parent's read-ahead and upload stay in flight across the fork.
  std::atomic<bool> forked = false;
  std::atomic<int> held = 0;
  proxy_->Interfere(
      [](const Message& request) {
        return IsPart(request) || IsDownload(request);
      },
      [&](Exchange&) {
        for (++held; !forked;)
          std::this_thread::sleep_for(std::chrono::milliseconds(1));
      },
      kAlways);
  EXPECT_OK(writer->Write(kForever, content.substr(0, 6 * kMib)));
  EXPECT_OK(ReadAt(*reader, 0, 1000));
  while (held < 3) std::this_thread::yield();
  proxy_->Handle({});
  const int connections = proxy_->connections();
  EXPECT_TRUE(InChild([&] {
    EXPECT_TRUE(SameBytes(ReadAt(*reader, 1000, 3 * kMib),
                          content.substr(1000, 3 * kMib)));
    EXPECT_OK(host_->WriteFile(kForever, Uri("child"), "x"));
  }));
  EXPECT_GT(proxy_->connections(), connections);
  forked = true;
  EXPECT_TRUE(
      SameBytes(ReadAt(*reader, 1000, content.size()), content.substr(1000)));
  EXPECT_OK(writer->Commit(kForever));
  EXPECT_TRUE(SameBytes(Stored("written"), content.substr(0, 6 * kMib)));
}

TEST_P(Faults, ManyThreadsMayBeTheFirstToUseIt) {
  OnThreads(16, [&](int i) {
    EXPECT_OK(host_->WriteFile(kForever, Uri(Cat(i)), Cat(i)));
    EXPECT_TRUE(SameBytes(host_->ReadFile(kForever, Uri(Cat(i))), Cat(i)));
  });
}

}  // namespace
}  // namespace mortise
