// Who gets a credential whose scope names no origin.

#include "stores.h"

namespace mortise {
namespace {

class WebCredentials : public ::testing::Test {
 protected:
  void SetUp() override {
    for (FaultServer& site : sites_) {
      site.Handle([](Exchange& exchange) { exchange.Send({200, "x"}); });
    }
  }

  // The credentials in each request that a site has had since the last call.
  Words Seen(int site) {
    Words seen;
    for (const Message& request : sites_[site].TakeLog())
      seen.push_back(request["authorization"] + request["x-key"]);
    return seen;
  }
  std::string UrlOf(int site) { return sites_[site].url() + "/a"; }

  FaultServer sites_[3];
  LogRecorder log_;
  const mortise_host_config config_{sizeof config_, log_.service(), nullptr};
};

TEST_F(WebCredentials, GoToTheFirstOriginAloneAndAWarningSaysSo) {
  const Settings secrets = {{"token", "hunter2"}, {"headers", "X-Key: key"}};
  for (const uint64_t flags : {uint64_t{0}, uint64_t{MORTISE_LOAD_ISOLATED}}) {
    for (const char* scope : {"http", ""}) {
      const Host host = CloudHost(scope, secrets, flags, &config_);
      EXPECT_OK(host.Capabilities(kForever, "http://"));
      for (const int site : {0, 1, 0})
        EXPECT_OK(host.ReadFile(kForever, UrlOf(site)));
      EXPECT_FALSE(
          host.ReadFile(kForever, Cat("bundle://", UrlOf(2), "!/b")).ok());
      EXPECT_THAT(Seen(0),
                  ElementsAre("Bearer hunter2key", "Bearer hunter2key"));
      EXPECT_THAT(Seen(1), ElementsAre(""));
      EXPECT_THAT(Seen(2), AllOf(Not(IsEmpty()), ::testing::Each("")));
    }
  }
  EXPECT_THAT(log_.lines(), Contains(AllOf(HasSubstr("option token"),
                                           HasSubstr(sites_[0].url()),
                                           HasSubstr(sites_[1].url())))
                                .Times(4));
}

TEST_F(WebCredentials, ACommandWithTwoOriginsIsAskedWhichBeforeAnyIsSent) {
  for (const char* option : {"http:token=t", "token=t", "headers=X-Key: k"}) {
    for (const std::string& second :
         {UrlOf(1), Cat("bundle://", UrlOf(1), "!/b")}) {
      const Outcome outcome =
          RunProgram({Tool(), "cat", "-o", option, UrlOf(0), second});
      EXPECT_EQ(outcome.status, 2);
      EXPECT_THAT(outcome.err, HasSubstr("-o " + sites_[0].url() + ":"));
    }
  }
  EXPECT_EQ(sites_[0].connections() + sites_[1].connections(), 0);
  EXPECT_EQ(
      RunProgram({Tool(), "cat", "-o", "http:token=t", "-o",
                  sites_[1].url() + ":token=own", UrlOf(1), UrlOf(0), UrlOf(0)})
          .out,
      "xxx");
  EXPECT_THAT(Seen(0), ElementsAre("Bearer t", "Bearer t"));
  EXPECT_THAT(Seen(1), ElementsAre("Bearer own"));
}

TEST_F(WebCredentials, ACommandWithASiteAndAStoreIsAskedWhichToo) {
  const Outcome outcome =
      RunProgram({Tool(), "cp", "-o", "token=t", "-o",
                  "gs:endpoint=" + sites_[1].url(), UrlOf(0), "gs://b/a"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr(sites_[0].url() + " and gs://b;"));
  EXPECT_EQ(sites_[0].connections() + sites_[1].connections(), 0);
}

TEST_F(WebCredentials, AnOriginsScopeCoversEverySpellingOfIt) {
  const Host host = CloudHost("");
  const std::string port = Cat(":", sites_[0].port());
  Must(host.SetOption("HTTP://LocalHost" + port, "headers", "X-Key: key"));
  for (const char* start : {"http://localhost", "http://u:p@LOCALHOST"})
    EXPECT_OK(host.ReadFile(kForever, Cat(start, port, "/a")));
  EXPECT_OK(host.ReadFile(kForever, UrlOf(0)));
  EXPECT_THAT(Seen(0), ElementsAre("key", "Basic dTpwkey", ""));
}

TEST_F(WebCredentials, NoCommandShowsAPasswordOrAQueryAsItFails) {
  const TempDir disk;
  sites_[0].Handle({});
  const std::string url =
      Cat("http://me:hunter2@127.0.0.1:", sites_[0].port(), "/m.zip?s=hunter2");
  for (const std::string& uri : {url, Cat("bundle://", url, "!/")}) {
    for (Words command : std::vector<Words>{
             {"cat", uri},
             {"ls", "-r", uri},
             {"cp", "-r", uri, uri, disk.path()},
             {"mv", uri, disk / "to"},
             {"rm", "-r", uri},
             {"plugins", uri},
             {"check", "--root=" + uri, "--expect=" + disk.path(),
              "--format=json", "--filter=*/stat*"}}) {
      command.insert(command.begin(),
                     {Tool(), "-o", "trace=" + disk / "trace"});
      Put(disk / "trace", "");
      const Outcome outcome = RunProgram(command);
      EXPECT_THAT(outcome.out + outcome.err + Get(disk / "trace"),
                  AllOf(HasSubstr("(secret)"), Not(HasSubstr("hunter2"))))
          << command[3];
    }
  }
}

TEST_F(WebCredentials, AnOriginWithItsOwnLeavesTheOtherForTheNext) {
  const Host host = CloudHost("http", {{"token", "wide"}}, 0, &config_);
  Must(host.SetOption(sites_[0].url(), "token", "narrow"));
  for (const int site : {0, 1}) EXPECT_OK(host.ReadFile(kForever, UrlOf(site)));
  EXPECT_THAT(Seen(0), ElementsAre("Bearer narrow"));
  EXPECT_THAT(Seen(1), ElementsAre("Bearer wide"));
  EXPECT_THAT(log_.lines(), IsEmpty());
}

TEST_F(WebCredentials, OneForHttpsOrForAStoreDoesNotGoToHttp) {
  for (const std::string& first :
       {Cat("https://127.0.0.1:", sites_[0].port()), Cat("gs://bucket")}) {
    const Host host = CloudHost("", {{"token", "hunter2"}}, 0, &config_);
    EXPECT_OK(host.Capabilities(kForever, first));
    EXPECT_OK(host.ReadFile(kForever, UrlOf(0)));
    EXPECT_THAT(Seen(0), ElementsAre("")) << first;
  }
}

TEST_F(WebCredentials, OneForAStoreServesAllItsBucketsAndOneForTheWebNone) {
  for (const bool web_first : {false, true}) {
    const Host host = CloudHost("", {{"token", "hunter2"}}, 0, &config_);
    Must(host.SetOption("gs", "endpoint", sites_[1].url()));
    if (web_first) Must(host.ReadFile(kForever, UrlOf(0)));
    for (const char* uri : {"gs://one/a", "gs://two/a"}) {
      host.ReadFile(kForever, uri).IgnoreError();
      EXPECT_THAT(Seen(1),
                  AllOf(Not(IsEmpty()),
                        ::testing::Each(web_first ? "" : "Bearer hunter2")));
    }
  }
}

TEST_F(WebCredentials, OfThreadsThatRaceOneOriginWins) {
  for (int round = 0; round < 10; ++round) {
    const Host host = CloudHost("http", {{"token", "hunter2"}}, 0, &config_);
    OnThreads(6,
              [&](int i) { EXPECT_OK(host.ReadFile(kForever, UrlOf(i % 3))); });
    EXPECT_THAT((std::vector{Seen(0), Seen(1), Seen(2)}),
                UnorderedElementsAre(Words(2, "Bearer hunter2"), Words(2, ""),
                                     Words(2, "")));
  }
}

TEST_F(WebCredentials, ARedirectTakesNoneToAnotherOriginButBringsItsOwnLogin) {
  sites_[0].Handle([&](Exchange& exchange) {
    exchange.Send(exchange.request.target == "/back"
                      ? Message{200, "x"}
                      : Message{302, "", {{"location", UrlOf(1)}}});
  });
  sites_[1].Handle([&](Exchange& exchange) {
    exchange.Send(
        {302,
         "",
         {{"location", Cat("http://u:p@127.0.0.1:", sites_[2].port())}}});
  });
  sites_[2].Handle([&](Exchange& exchange) {
    exchange.Send({302, "", {{"location", sites_[0].url() + "/back"}}});
  });
  EXPECT_OK(CloudHost("http", {{"token", "t"}}).ReadFile(kForever, UrlOf(0)));
  EXPECT_THAT(Seen(0), ElementsAre("Bearer t", "Bearer t"));
  EXPECT_THAT(Seen(1), ElementsAre(""));
  EXPECT_THAT(Seen(2), ElementsAre("Basic " + cloud::Base64("u:p")));
}

}  // namespace
}  // namespace mortise
