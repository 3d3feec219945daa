// Options and services, as a plugin sees them in this process and isolated.

#include "support/testing.h"

namespace mortise {
namespace {

mortise_code Fetch(mortise_call* call, void*, mortise_string,
                   mortise_string authority, const mortise_pair_sink* sink,
                   int64_t* expires_ns) {
  if (View(authority) != "known")
    return mortise_fail(call, MORTISE_NOT_FOUND, 0, "not in the vault");
  sink->add(sink->self, ToC("key"), ToC("k1"));
  *expires_ns = 99;
  return MORTISE_OK;
}

class Plugins : public ::testing::TestWithParam<uint64_t> {
 protected:
  std::string Ask(std::string_view uri) {
    return Must(host_.ReadFile(kForever, uri));
  }

  LogRecorder log_;
  const mortise_credential_service vault_{sizeof vault_, nullptr, Fetch};
  const mortise_host_config config_{sizeof config_, log_.service(), &vault_};
  const Host host_ = NewHost({"probe"}, GetParam(), &config_);
};
INSTANTIATE_TEST_SUITE_P(InAndOut, Plugins,
                         ::testing::Values(0, MORTISE_LOAD_ISOLATED));

TEST_P(Plugins, GetTheOptionOfTheNarrowestScope) {
  Must(host_.SetOption("probe://b/", "region", "bucket"));
  Must(host_.SetOption("PROBE", "region", "scheme"));
  Must(host_.SetOption("", "region", "all"));
  Must(host_.SetOption("", "retries", " +07 "));
  Must(host_.SetOption("probe://", "verbose", "Yes"));
  Must(host_.SetOption("probe://c", "ratio", "25e-2"));
  EXPECT_EQ(Ask("probe://b/options"), "bucket 7 true 0.5");
  EXPECT_EQ(Ask("Probe://c/options"), "scheme 7 true 0.25");
}

TEST_P(Plugins, GetDefaults) {
  EXPECT_EQ(Ask("probe:///options"), "north 3 false 0.5");
}

TEST_P(Plugins, AreSparedBadOptions) {
  EXPECT_ERROR(host_.SetOption("probe", "regoin", "x"), INVALID_ARGUMENT,
               "nearest is 'region'");
  EXPECT_ERROR(host_.SetOption("mem", "region", "x"), INVALID_ARGUMENT,
               "no option 'region' for 'mem'");
  EXPECT_ERROR(host_.SetOption("s3", "region", "x"), INVALID_ARGUMENT, "'s3'");
  EXPECT_ERROR(host_.SetOption("probe://b/path", "region", "x"),
               INVALID_ARGUMENT, "has a path");
  EXPECT_ERROR(host_.SetOption("", "retries", "99999999999999999999"),
               INVALID_ARGUMENT, "whole number");
  EXPECT_ERROR(host_.SetOption("", "ratio", "nan"), INVALID_ARGUMENT, "'nan'");
  EXPECT_ERROR(host_.SetOption("", "ratio", "0,5"), INVALID_ARGUMENT,
               "such as 0.5");
  EXPECT_ERROR(host_.SetOption("", "verbose", "maybe"), INVALID_ARGUMENT,
               "true or false");
}

TEST_P(Plugins, CannotHaveAnOptionChangedInUse) {
  Ask("probe://b/options");
  EXPECT_ERROR(host_.SetOption("probe", "region", "x"), FAILED_PRECONDITION,
               "probe://b");
  EXPECT_OK(host_.SetOption("probe://c", "region", "x"));
  EXPECT_OK(host_.SetOption("", "durable", "false"));
}

TEST_P(Plugins, LeakNoSecret) {
  EXPECT_THAT(host_.SetOption("", "pin", "hunter2").ToString(),
              AllOf(HasSubstr("whole number"), Not(HasSubstr("hunter2"))));
  Must(host_.SetOption("", "token", "hunter2"));
  EXPECT_ERROR(host_.ReadFile(kForever, "probe:///fail"), UNAVAILABLE,
               "busy, with (secret)");
  Ask("probe:///report");
  EXPECT_THAT(log_.lines(), ElementsAre("using (secret)"));
  EXPECT_EQ(host_.Counters().at("probe.reports"), 3);
}

TEST_P(Plugins, FailWithTheirWholeStatus) {
  const absl::Status status =
      host_.ReadFile(kForever, "probe:///fail").status();
  EXPECT_ERROR(status, UNAVAILABLE, "open 'probe:///fail': busy");
  EXPECT_EQ(ReasonOf(status), MORTISE_REASON_NO_SPACE);
  EXPECT_EQ(DetailOf(status, "http_status"), "503");
  EXPECT_EQ(RetryAfterOf(status), std::chrono::seconds(2));
  EXPECT_ERROR(host_.ReadFile(kForever, "probe:///throw"), INTERNAL,
               "thrown inside");
}

TEST_P(Plugins, FetchCredentials) {
  EXPECT_EQ(Ask("probe://known/credentials"), "k1 until 99");
  EXPECT_ERROR(host_.ReadFile(kForever, "probe://other/credentials"), NOT_FOUND,
               "not in the vault");
  EXPECT_ERROR(NewHost({"probe"}, GetParam())
                   .ReadFile(kForever, "probe://known/credentials"),
               NOT_FOUND, "no credential callback");
}

TEST_P(Plugins, StackOnOtherStoresAndOnThemselves) {
  const std::string content = Noise(5 << 20);
  Must(host_.WriteFile(kForever, "mem:///big", content));
  EXPECT_TRUE(Ask("probe://a/mem:///big") == content);
  EXPECT_TRUE(Ask("probe://b/probe://c/mem:///big") == content);
  EXPECT_ERROR(host_.ReadFile(kForever, "probe://a/mem:///none"), NOT_FOUND,
               "'mem:///none'");
}

TEST_P(Plugins, StopWaitingWhenAnotherThreadCancels) {
  const std::string pid = Ask("probe:///pid");
  std::atomic<bool> cancelled = false;
  const std::jthread canceller([&] {
    while (!host_.Counters().contains("probe.waits")) std::this_thread::yield();
    cancelled = true;
  });
  EXPECT_ERROR(host_.ReadFile(Context(&cancelled), "probe:///wait"), CANCELLED);
  EXPECT_ERROR(
      host_.ReadFile(kForever.WithTimeout(std::chrono::milliseconds(5)),
                     "probe:///wait"),
      DEADLINE_EXCEEDED);
  EXPECT_EQ(Ask("probe:///pid"), pid);
}

TEST_P(Plugins, OfferTheirOwnInterfacesThroughLayersButNotAcrossProcesses) {
  for (const char* layer : {"validate", "stats"})
    Must(host_.SetOption("", layer, "true"));
  EXPECT_ERROR(host_.FindInterface(kForever, "probe://", "com.example.other/1"),
               NOT_FOUND);
  const auto found =
      host_.FindInterface(kForever, "probe://", "com.example.options/1");
  ASSERT_EQ(found.ok(), GetParam() == 0);
  if (found.ok()) {
    EXPECT_STREQ(static_cast<const char*>(found->table), "north 3 false 0.5");
  }
}

}  // namespace
}  // namespace mortise
