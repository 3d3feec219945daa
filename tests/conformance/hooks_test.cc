// --hook: the cases pass real stores with real hooks and catch each broken one,
// and a hook that is at fault is reported and undone.

#include <netinet/in.h>
#include <sys/socket.h>

#include <future>
#include <thread>

#include "base/descriptor.h"
#include "support/testing.h"
#include "tool.h"

namespace mortise::testing {
namespace {

Words HookFlags(std::initializer_list<std::string> hooks) {
  Words flags;
  for (const std::string& hook : hooks) flags.push_back("--hook=" + hook);
  return flags;
}

// These are the hooks of docs/hooks.md.
Words DiskHooks() {
  return HookFlags(
      {R"(fill=cat /dev/zero > "$MORTISE_HOOK_PATH/../filler" || true)",
       R"(unfill=rm -f "$MORTISE_HOOK_PATH/../filler")",
       R"(deny=chmod 0 "$MORTISE_HOOK_PATH")",
       R"(allow=chmod 700 "$MORTISE_HOOK_PATH")",
       Cat("handles=ls -l /proc/$MORTISE_HOOK_PID/fd | ",
           R"(grep -F "$MORTISE_HOOK_PATH" | wc -l)")});
}

// Starts a command for which `root` is a disk of 64 MiB, and modes count.
Words OnSmallDisk(const std::string& root) {
  const char* const script =
      R"(mount -t tmpfs -o size=64m none "$0" && exec setpriv)"
      R"( --bounding-set=-dac_override,-dac_read_search "$@")";
  return {"unshare", "-rm", "sh", "-c", script, root};
}

#define NEEDS_SMALL_DISK()                                                     \
  NEEDS(RunProgram(OnSmallDisk(TempDir().path()) + Words{"true"}).status == 0, \
        "needs to be allowed a user and a mount namespace")

Outcome CheckWithHooks(const broken::Variant& variant) {
  const Broken plugin{variant.base, variant.name};
  const TempDir server;
  Words flags =
      DiskHooks() + Words{Cat("--filter=", variant.caught_by), "--timeout=30"};
  flags.push_back(Cat("--hook=restart=echo >> $", broken::kRestartsVariable));
  return RunProgram(
      OnSmallDisk(plugin.root.path()) + plugin.Command() + flags,
      {.environment = {Cat(broken::kRestartsVariable, "=", server / "log")}});
}

TEST(Hooks, PassALocalDiskThatIsFilledAndClosed) {
  NEEDS_SMALL_DISK();
  const TempDir parent;
  const std::string root = parent / "it's $(a) root";
  Put(root + "/hidden by the mount", "");
  const Outcome run = RunProgram(
      OnSmallDisk(root) + CheckCommand() + DiskHooks() +
      Words{"--root=" + root, "--filter=outage/full/*",
            "--filter=outage/denied/*", "--filter=outage/handles/*"});
  EXPECT_EQ(run.err, "");
  EXPECT_THAT(run.out, HasSubstr("total: 12 pass, 0 fail, 0 crash, 0 timeout"));
}

TEST(Hooks, PassAStoreWhoseOldHandlesFailAfterARestart) {
  NEEDS_SMALL_DISK();
  EXPECT_THAT(CheckWithHooks(broken::HonestSessions()).out,
              HasSubstr("total: 3 pass, 0 fail"));
}

// Several of them have to wait out the suite's patience, so they run at once.
TEST(Hooks, CatchEachBrokenVariantByItsCaseUnderItsRule) {
  NEEDS_SMALL_DISK();
  if (kSanitized) GTEST_SKIP() << "the plain build runs the variants";
  const std::vector<broken::Variant> variants = broken::HookVariants();
  std::vector<std::future<Outcome>> runs;
  runs.reserve(variants.size());
  for (const broken::Variant& variant : variants) {
    if (!runs.empty()) runs.back().wait_for(std::chrono::milliseconds(100));
    runs.push_back(std::async(std::launch::async, CheckWithHooks, variant));
  }
  for (size_t i = 0; i < runs.size(); ++i) {
    const broken::Variant& variant = variants[i];
    EXPECT_THAT(
        runs[i].get().out,
        ContainsRegex(Cat("^FAIL broken/", variant.caught_by, "\n.* rule: +\\[",
                          StatementOf(variant.rule).id, "\\]")))
        << variant.name;
  }
}

// A web server on loopback, which runs in the background as a service does.
class RestartableSite {
 public:
  RestartableSite() {
    // This socket does not listen. It keeps the port from other tests.
    const int on = 1;
    setsockopt(port_holder_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(port_holder_.get(), generic, size), 0);
    getsockname(port_holder_.get(), generic, &size);
    address_ = Cat("127.0.0.1:", ntohs(address.sin_port));
    std::string temporary;
    for (const char* use : {"client_body", "fastcgi", "proxy", "scgi", "uwsgi"})
      temporary += Cat(use, "_temp_path temporary; ");
    Put(folder_ / "nginx.conf",
        Cat("master_process off; pid pid; events {} http { access_log off; ",
            temporary, "server { listen ", address_, "; root site; } }"));
    Put(folder_ / "site/one", std::string(300'000, '1'));
    Put(folder_ / "site/two", std::string(200'000, '2'));
  }
  ~RestartableSite() { RunProgram({"sh", "-c", Stop()}); }

  std::string Start() const {
    return Cat("cd ", folder_.path(),
               " && PATH=$PATH:/usr/sbin nginx -p . -c nginx.conf -e stderr &&"
               " until [ -s pid ]; do sleep 0.01; done");
  }
  std::string Stop() const {
    return Cat("cd ", folder_.path(),
               " && kill $(cat pid) && while [ -e pid ]; do sleep 0.01; done");
  }

  Outcome CheckWith(const std::string& restart, bool relayed = false) const {
    return Check(
        (relayed ? Words{"--root=http://{relay}", "--relay=" + address_}
                 : Words{"--root=http://" + address_}) +
        Words{"--expect=" + folder_ / "site", "--filter=outage/restart/read",
              "--hook=restart=" + restart});
  }

 private:
  TempDir folder_;
  Descriptor port_holder_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::string address_;
};

TEST(Hooks, PassHttpAcrossARestartButOnlyARealOne) {
  const RestartableSite site;
  NEEDS(RunProgram({"sh", "-c", site.Start()}).status == 0, "install nginx");
  for (const bool relayed : {false, true}) {
    const Outcome real =
        site.CheckWith(site.Stop() + " && " + site.Start(), relayed);
    EXPECT_EQ(real.status, 0) << real.out << real.err;
  }
  // The server that the hook has started is still there.
  const Outcome idle = site.CheckWith("true");
  EXPECT_EQ(idle.status, 1);
  EXPECT_THAT(idle.out, HasSubstr("no connection of the plugin's was closed"));
}

TEST(Hooks, ThatAreMissingSkipTheirCasesAndNameTheFlag) {
  const Outcome run = Check({"--scheme=mem", "--filter=outage/*"});
  for (const char* name :
       {"fill (3)", "deny (4)", "restart (3)", "handles (5)"})
    EXPECT_THAT(run.out, HasSubstr(Cat("needs --hook=", name)));
}

TEST(Hooks, ThatAreMalformedAreRefused) {
  const std::pair<Words, const char*> runs[] = {
      {{"--hook=flil=true"}, "no hook is named 'flil'"},
      {{"--hook=restart"}, "has no command"},
      {{"--hook=restart= "}, "has no command"},
      {{"--hook=restart=a", "--hook=restart=b"}, "is given twice"},
      {{"--hook=fill=true"}, "--hook=unfill, which undoes it, go together"},
      {{"--hook=allow=true"}, "--hook=deny and --hook=allow"},
      {{"--hook=restart=true", "--scheme=file"}, "2 are checked"}};
  for (const auto& [flags, message] : runs) {
    const Outcome run = Check(flags + Words{"--scheme=mem"});
    EXPECT_EQ(run.status, 2) << message;
    EXPECT_THAT(run.err, HasSubstr(message));
  }
}

TEST(Hooks, ThatFailOrHaveNoEffectAreSetupErrors) {
  const struct {
    const char* filter;
    Words hooks;
    const char* message;
  } runs[] = {
      {"full/read", HookFlags({"fill=echo no disk >&2; exit 3", "unfill=true"}),
       "fill\n.*exited with status 3\n +output: +no disk"},
      {"full/write", HookFlags({"fill=true", "unfill=true"}), "no effect"},
      {"denied/read", HookFlags({"deny=true", "allow=true"}), "no effect"},
      {"handles/readers", HookFlags({"handles=echo many"}), "printed many"},
      {"handles/failed-calls", HookFlags({"handles=echo 7"}), "7 every time"},
      {"restart/list", HookFlags({"restart=yes"}), "more than 16 MiB"}};
  for (const auto& expected : runs) {
    const Outcome run =
        Check(expected.hooks +
              Words{"--scheme=mem", Cat("--filter=outage/", expected.filter)});
    EXPECT_EQ(run.status, 1);
    EXPECT_THAT(run.out, ContainsRegex(Cat("step: +setup error: --hook=.*",
                                           expected.message)));
    EXPECT_THAT(run.out, Not(HasSubstr("rule:")));
  }
}

TEST(Hooks, DoNotPassARestartThatLeavesNoSign) {
  const Outcome run = Check(
      {"--scheme=mem", "--hook=restart=true", "--filter=outage/restart/list"});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.out, HasSubstr("the restart left no sign"));
}

// Runs one case, whose hook `deny` does `act` and then writes to a log, as
// `allow` does.
struct Denial {
  explicit Denial(const std::string& act, const Words& flags = {}) {
    Put(log, "");
    run = Check(
        flags +
        HookFlags({Cat("deny=", act, "; echo deny >> ", log),
                   Cat("allow=echo allow >> ", log)}) +
        Words{"--root=" + root.path(), "--filter=outage/denied/other-changes"});
  }

  TempDir root;
  TempDir logs;
  std::string log = logs / "log";
  Outcome run;
};

// The runner is the parent of the hook's parent.
std::string SignalRunner(const char* name) {
  return Cat("kill -", name, " $(cut -d' ' -f4 /proc/$PPID/stat); sleep 0.1");
}

TEST(Hooks, AreUndoneAfterACrashAFailureAndAnInterruption) {
  const std::pair<std::string, int> acts[] = {
      {"kill -KILL $MORTISE_HOOK_PID; sleep 0.1", 1},
      {"trap 'exit 1' EXIT", 1},
      {SignalRunner("TERM"), 128 + SIGTERM}};
  for (const auto& [act, status] : acts) {
    const Denial denial(act);
    EXPECT_EQ(denial.run.status, status) << act;
    EXPECT_EQ(Get(denial.log), "deny\nallow\n") << act;
    EXPECT_THAT(Names(denial.root.path()), ::testing::IsEmpty()) << act;
  }
}

TEST(Hooks, AreUndoneEvenIfTheToolIsKilled) {
  const Denial denial(SignalRunner("KILL"));
  EXPECT_EQ(denial.run.status, 128 + SIGKILL);
  for (int i = 0; i < 3000 && Get(denial.log) != "deny\nallow\n"; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  EXPECT_EQ(Get(denial.log), "deny\nallow\n");
}

TEST(Hooks, AreEndedAtTheirTimeLimitAndUndone) {
  if (kSanitized) GTEST_SKIP() << "its time limit is too short for a sanitizer";
  const Denial denial("sleep 100", {"--timeout=4"});
  EXPECT_THAT(denial.run.out, ContainsRegex("setup error: .*still running"));
  EXPECT_EQ(Get(denial.log), "allow\n");
}

TEST(Hooks, WhoseUndoingFailsStopTheOtherHookCases) {
  const Outcome run =
      Check(HookFlags({"deny=true", "allow=echo stuck; false"}) +
            Words{"--scheme=mem", "--filter=outage/denied/*"});
  EXPECT_THAT(run.out, HasSubstr("may have left the store unusable (3)"));
  EXPECT_THAT(run.err, HasSubstr("so the store is not restored\n  stuck"));
}

TEST(Hooks, RunAloneAndAreToldTheirFolder) {
  const Denial denial(
      R"(ls "$MORTISE_HOOK_PATH/.." | sed "s|$(basename "$MORTISE_HOOK_URI")|)"
      R"(own folder of $MORTISE_HOOK|;s/^/saw /" >&2)",
      {"--filter=stat/*", "--filter=copy/*", "--jobs=16"});
  EXPECT_THAT(denial.run.out,
              ContainsRegex("output: +saw own folder of deny\n +rerun:"));
}

TEST(Hooks, AreInTheCommandThatRerunsTheirCase) {
  const Outcome first =
      Check({"--dso=" + TestPlugin("flat"), "-o", "token=hunter2",
             "--hook=handles=echo \"it's  hunter2\" http://me:sesame@host/",
             "--filter=outage/handles/readers"});
  EXPECT_THAT(first.out, HasSubstr(R"(--hook='handles=echo "it'\''s  <secret>")"
                                   R"( http://me:(secret)@host/')"));
  EXPECT_THAT(first.out, Not(ContainsRegex("hunter2|sesame")));
}

}  // namespace
}  // namespace mortise::testing
