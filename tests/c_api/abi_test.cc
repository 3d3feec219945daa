// The binary boundary: what libraries export, and who frees what.

#include "mortise/basic_call.h"
#include "support/testing.h"

namespace mortise {
namespace {

Outcome RunStub(const std::string& plugin, bool forget) {
  const TempDir scratch;
  std::vector<std::string> argv = {
      Built("tests/host_stub"), plugin,
      plugin == BundledPlugin("posix") ? scratch.path() : "/"};
  if (forget) argv.emplace_back("forget");
  return RunProgram(
      argv, {.environment = {"GLIBC_TUNABLES=glibc.malloc.tcache_count=0"}});
}

std::vector<std::string> Plugins() {
  return {BundledPlugin("posix"), BundledPlugin("memory"),
          BundledPlugin("cpu"),   BundledPlugin("parallel"),
          TestPlugin("arena"),    TestPlugin("async")};
}

TEST(HostStub, ReleasesEverythingOnceThroughTheHeadersAlone) {
  for (const std::string& plugin : Plugins()) {
    const Outcome outcome = RunStub(plugin, false);
    EXPECT_EQ(outcome.status, 0) << plugin << outcome.err;
    EXPECT_THAT(outcome.out, HasSubstr("each released once"));
  }
  EXPECT_THAT(Must(InspectLibrary(Built("tests/host_stub"))).needs,
              Not(Contains(::testing::ContainsRegex("mortise|absl"))));
}

TEST(HostStub, NoticesWhatIsNotReleased) {
  for (const std::string& plugin : Plugins())
    EXPECT_EQ(RunStub(plugin, true).status, 1) << plugin;
}

TEST(Exports, APluginHasOneAndLinksNoHost) {
  for (const std::string& plugin : Plugins()) {
    const LibraryInfo library = Must(InspectLibrary(plugin));
    EXPECT_THAT(library.exports, ElementsAre("mortise_plugin_v1")) << plugin;
    EXPECT_THAT(library.needs, Not(Contains(HasSubstr("mortise"))));
    EXPECT_THAT(library.imports, Not(Contains(HasSubstr("mortise"))));
  }
  EXPECT_THAT(Must(InspectLibrary(BundledPlugin("parallel"))).needs,
              Not(Contains(HasSubstr("absl"))));
}

TEST(Exports, TheHostLibraryHasOnlyItsCFunctions) {
  const LibraryInfo library = Must(InspectLibrary(Built("lib/libmortise.so")));
  EXPECT_THAT(library.exports,
              AllOf(Contains("mortise_host_create"),
                    ::testing::Each(::testing::StartsWith("mortise_"))));
  EXPECT_THAT(library.glibc, ::testing::MatchesRegex("2\\.[0-9]+"));
}

TEST(ForeignAllocator, GetsBackEverythingOnceUnderEveryLayer) {
  for (const char* layer : {"stats", "validate"}) {
    for (const uint64_t flags : {0, +MORTISE_LOAD_ISOLATED}) {
      const Host host = NewHost({"arena"}, flags);
      Must(host.SetOption("", layer, "true"));
      const auto live = [&] {
        return Must(host.files().Stat(kForever, "arena:///live", 0)).size;
      };
      EXPECT_EQ(live(), 1);  // The instance.
      {
        const auto reader =
            Must(host.files().OpenReader(kForever, "arena:///file", {}));
        EXPECT_EQ(reader->info().version, "v1");
        EXPECT_EQ(Must(reader->Map(kForever)).view(), "content");
        const auto abandoned =
            Must(host.files().OpenWriter(kForever, "arena:///file", {}));
        EXPECT_EQ(live(), 3);
      }
      Must(host.WriteFile(kForever, "arena:///file", "x"));
      Must(host.Copy(kForever, "arena:///", "mem:///copy",
                     {MORTISE_COPY_RECURSIVE, 1}));
      EXPECT_EQ(Must(host.ReadFile(kForever, "mem:///copy/file")), "content");
      EXPECT_EQ(live(), 1);
    }
  }
}

TEST(BasicCall, KeepsTheWholeStatusAndCutsWhatDoesNotFit) {
  mortise_basic_call status;
  mortise_call* call = mortise_basic_call_init(&status);
  EXPECT_EQ(Serve(call,
                  [](const Context&) {
                    const absl::Status error = WithMessage(
                        ErrorForErrno(ENOTDIR), std::string(5000, 'x'));
                    return WithRetryAfter(
                        WithDetail(error, "long", std::string(5000, 'y')),
                        std::chrono::nanoseconds(9));
                  }),
            MORTISE_FAILED_PRECONDITION);
  EXPECT_EQ(status.message, std::string(1023, 'x'));
  EXPECT_EQ(status.details, Cat("errno=", ENOTDIR, "\n"));
  EXPECT_EQ(status.reason, MORTISE_REASON_NOT_A_DIRECTORY);
  EXPECT_EQ(status.retry_after_ns, 9);
}

TEST(BasicCall, EndsByDeadlineOrCancellation) {
  mortise_basic_call status;
  mortise_call* call = mortise_basic_call_init(&status);
  mortise_basic_call_set_timeout(&status, INT64_MAX);
  EXPECT_EQ(call->check(call), MORTISE_OK);
  mortise_basic_call_set_timeout(&status, 0);
  EXPECT_EQ(call->check(call), MORTISE_DEADLINE_EXCEEDED);
  mortise_basic_call_cancel(&status);
  EXPECT_EQ(call->check(call), MORTISE_CANCELLED);
}

}  // namespace
}  // namespace mortise
