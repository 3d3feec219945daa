#include <csignal>
#include <nlohmann/json.hpp>

#include "shell.h"

namespace mortise {
namespace {

using nlohmann::json;

TEST_F(Cli, EveryCommandHasHelpWithExamples) {
  for (const std::string command :
       {"check", "plugins", "devices", "inspect", "ls",   "stat", "cat",
        "cp",    "mv",      "rm",      "mkdir",   "glob", "pack", "mount",
        "new",   "set",     "ln",      "sign",    "mb",   "rb"}) {
    EXPECT_THAT(Output("mortise " + command + " --help"),
                AllOf(HasSubstr("Examples:\n  mortise " + command),
                      HasSubstr("--isolate")));
  }
  EXPECT_THAT(Output("mortise --help"), HasSubstr("fault_rate=0"));
}

TEST_F(Cli, ACopyOfAUrlIsNamedWithoutItsQuery) {
  const std::string copy = "mortise cp --dso=" + TestPlugin("signed_urls");
  EXPECT_EQ(Output("mkdir dir; " + copy +
                   " 'https://host/a.bin?sig=1/2' dir/ && ls dir"),
            "a.bin\n");
  ExpectFailure(copy + " 'https://host?sig=1' dir/", 1, "has no file name");
  EXPECT_EQ(Output("touch 'b?c'; mortise cp 'b?c' dir/ && ls dir"),
            "a.bin\nb?c\n");
}

TEST_F(Cli, WrongUsageIsStatusTwo) {
  ExpectFailure("mortise", 2, "name a command");
  ExpectFailure("mortise frobnicate", 2, "frobnicate");
  ExpectFailure("mortise cp only-one", 2, "At least 2");
  ExpectFailure("mortise ls --bogus", 2, "--bogus");
  ExpectFailure("mortise ls -o durable", 2, "NAME=VALUE");
  ExpectFailure("mortise ls -o file:durabel=1", 2, "nearest is 'durable'");
}

TEST_F(Cli, LoadsOnlyTheLibrariesThatACommandNeeds) {
  const auto loaded = [&](const std::string& flags) {
    return Output("mortise cat /proc/self/maps " + flags +
                  " | grep -o '[^/]*\\.so' | uniq");
  };
  const auto heavy = ::testing::ContainsRegex("libcurl|libdnnl|libmpi");
  EXPECT_THAT(loaded(""), AllOf(HasSubstr("posix.so"), Not(heavy)));
  EXPECT_THAT(loaded("-o file:durable=false"), Not(heavy));
  EXPECT_THAT(loaded("-o gs:retries=1"),
              AllOf(HasSubstr("gcs.so"), Not(HasSubstr("cpu.so"))));
  EXPECT_THAT(loaded("-o durable=false"), heavy);
}

TEST_F(Cli, NamesAPluginThatFailedToLoadOnceItIsMissed) {
  Put(disk_ / "broken/libcurl.so.4", "");
  EXPECT_EQ(Output("LD_LIBRARY_PATH=broken mortise ls"), "broken\n");
  ExpectFailure("LD_LIBRARY_PATH=broken mortise ls s3://bucket", 1,
                "libcurl.so.4: file too short");
}

TEST_F(Cli, NewRefusesWhatCouldNotBeAPlugin) {
  ExpectFailure("mortise new filesystem", 2, "required");
  ExpectFailure("mortise new disc tape", 2, "filesystem,objects,device");
  ExpectFailure("mortise new device npu --lang=go", 2, "c,cpp");
  ExpectFailure("mortise new filesystem tape --graph", 2, "only a device");
  ExpectFailure("mortise new device npu --graph --lang=c", 2, "in C++");
  ExpectFailure("mortise new objects shelf --lang=c", 2, "in C++");
  for (const char* name : {"Tape", "my_tape", "9", "'a b'", "''", "."})
    ExpectFailure(Cat("mortise new filesystem ", name), 1, "a small letter");
  for (const char* name : {"s3", "cpu", "posix"})
    ExpectFailure(Cat("mortise new device ", name), 1, "bundled plugin");
  EXPECT_THAT(Names(disk_.path()), IsEmpty());
}

TEST_F(Cli, NewWritesACompilerOnlyIfAsked) {
  Output("mortise new device one --lang=cpp && mortise new device two --graph");
  EXPECT_THAT(Get(disk_ / "one/one.cc"),
              AllOf(HasSubstr("class Hardware"), Not(HasSubstr("raph")),
                    Not(HasSubstr("ompiler"))));
  EXPECT_THAT(
      Get(disk_ / "two/two.cc"),
      AllOf(HasSubstr("Compiler* compiler()"), Not(HasSubstr("--graph"))));
  EXPECT_THAT(Get(disk_ / "two/README.md"), HasSubstr("writing-a-compiler.md"));
}

TEST_F(Cli, NewLeavesAFolderThatIsInUse) {
  EXPECT_THAT(Output("mortise new filesystem \"it's/tape/\""),
              HasSubstr("cd 'it'\\''s/tape/'\n"));
  Put(disk_ / "it's/tape/tape.c", "mine");
  ExpectFailure("mortise new filesystem \"it's/tape\"", 1, "not empty");
  EXPECT_EQ(Get(disk_ / "it's/tape/tape.c"), "mine");
}

TEST_F(Cli, DescribesPluginsAndDevices) {
  EXPECT_THAT(
      Output("mortise plugins"),
      AllOf(HasSubstr("file://"), HasSubstr("mem://"), HasSubstr("cpu:N")));
  EXPECT_EQ(json::parse(Output("mortise plugins --json --isolate")).size(),
            CountBundledPlugins());
  const json devices =
      json::parse(Output("mortise devices -o cpu:devices=2 --json"));
  std::vector<std::string> cpus;
  for (const json& device : devices) {
    if (device["plugin"] == "org.mortise.cpu") cpus.push_back(device["name"]);
  }
  EXPECT_THAT(cpus, ElementsAre("cpu:0", "cpu:1"));
  EXPECT_THAT(Output("mortise inspect file"),
              AllOf(HasSubstr("libc.so.6"), HasSubstr("atomic-commit"),
                    HasSubstr("durable=true")));
  const json probe =
      json::parse(Output("mortise inspect --json " + TestPlugin("probe")))[0];
  EXPECT_EQ(probe["exports"], json({"mortise_plugin_v1"}));
  EXPECT_EQ(probe["offers"][0]["options"][4]["secret"], true);
  ExpectFailure("mortise inspect " + TestPlugin("too_new"), 1, "too new");
  ExpectFailure("mortise inspect tape", 1, "no plugin offers 'tape'");
}

TEST_F(Cli, DevicesSaysWhichHaveACompiler) {
  const std::string list =
      Cat("mortise devices --dso=", TestPlugin("scaffold"));
  EXPECT_THAT(Output(list),
              HasSubstr("The scaffold device (graph compiler)\n"));
  std::map<std::string, bool> compilers;
  for (const json& device : json::parse(Output(list + " --json --isolate")))
    compilers[device["name"]] = device["compiler"];
  EXPECT_TRUE(compilers.at("scaffold:0"));
  EXPECT_FALSE(compilers.at("reference:0"));
}

TEST_F(Cli, ADeviceThatCannotBeOpenedHidesNoOther) {
  const Outcome outcome =
      RunProgram({Tool(), "devices", "--dso=" + TestPlugin("async")},
                 {.environment = {"ASYNC_FIRST_IS_BUSY=1"}});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("'async:0': busy"));
  EXPECT_THAT(outcome.out, HasSubstr("async:1"));
}

TEST_F(Cli, ListsNamesRelativeToTheArgument) {
  Put(disk_ / "d/b c", "12345");
  Put(disk_ / "d/a/x", "");
  EXPECT_EQ(Output("mortise ls"), "d\n");
  EXPECT_EQ(Output("mortise ls file://$PWD/d/"), "a\nb c\n");
  EXPECT_EQ(Output("mortise ls -r d"), "a\na/x\nb c\n");
  EXPECT_EQ(Output("mortise ls d/a 'd/b c'"), "d/a/x\nd/b c\n");
  EXPECT_THAT(Output("mortise ls -l d"),
              ::testing::ContainsRegex("file +5 +20[-0-9T:]+Z +b c\n"));
  EXPECT_EQ(json::parse(Output("mortise ls --json d"))[1]["size"], 5);
  EXPECT_EQ(json::parse(Output("mortise stat --json d"))[0]["kind"],
            "directory");
  EXPECT_EQ(Output("mortise glob '*/*/?' 'none*'"), "d/a/x\n");
  EXPECT_EQ(Output("mortise glob --json 'none*'"), "[]\n");
}

TEST_F(Cli, NamesStayText) {
  Put(disk_ / "d/\"\x1b[2J\xff", "");
  EXPECT_EQ(Output("mortise ls d"), "\"\x1b[2J\xff\n");
  EXPECT_EQ(OnTerminal("mortise ls d"), "\"\\x1b[2J\\xff\r\n");
  EXPECT_EQ(json::parse(Output("mortise ls --json d"))[0]["name"],
            "\"\x1b[2J\uFFFD");
  ExpectFailure("mortise cat $'\\e[2J'", 1, "'\\x1b[2J'");
  EXPECT_EQ(Output("echo x | mortise cp - -- -n && mortise cat -- -n"), "x\n");
}

TEST_F(Cli, GoesOnPastAnOperandThatFails) {
  Put(disk_ / "a", "A");
  const Outcome outcome = Shell("echo -n B | mortise cat a none - a");
  EXPECT_EQ(std::tuple(outcome.status, outcome.out, outcome.err),
            std::tuple(1, "ABA",
                       "mortise: open 'none': No such file or directory\n"));
}

TEST_F(Cli, CopiesAndMovesAsUnixDoes) {
  Put(disk_ / "a", "A");
  Put(disk_ / "t/sub/b", "B");
  Output(
      "mortise mkdir -p out/deep && mortise cp a t/sub/b out && mortise cp -r "
      "t out/ && "
      "mortise cp -r t/. out/deep && mortise cp -r t fresh/ && mortise mv "
      "fresh out/moved");
  EXPECT_THAT(Names(disk_ / "out"),
              ElementsAre("a", "b", "deep", "deep/sub", "deep/sub/b", "moved",
                          "moved/sub", "moved/sub/b", "t", "t/sub", "t/sub/b"));
  EXPECT_EQ(Output("mortise cp -n out/b a && mortise mv -n out/b a && echo C | "
                   "mortise cp -n - a && mortise cp a out/b -"),
            "AB");
  EXPECT_EQ(Output("mortise cp <(echo piped) a && cat a"), "piped\n");
  EXPECT_EQ(Output("mortise cat --isolate <(echo piped)"), "piped\n");
  ExpectFailure("mortise cp t x", 1, "not recursive");
  ExpectFailure("mortise cp a a", 1, "same file");
  ExpectFailure("mortise cp a none/", 1, "not a directory");
  ExpectFailure("mortise mv a out/a t", 1, "would overwrite");
  EXPECT_EQ(Get(disk_ / "out/a") + Get(disk_ / "t/a"), "Apiped\n");
}

TEST_F(Cli, ACopyOfATreeNamesEachFailureAndCopiesTheRest) {
  Put(disk_ / "t/z", "Z");
  const Outcome outcome =
      Shell("for i in {1..15}; do ln -s none t/$i; done; mortise cp -r t u");
  EXPECT_EQ(outcome.status, 1);
  for (int i = 1; i <= 15; ++i)
    EXPECT_THAT(outcome.err, HasSubstr(Cat("'t/", i, "': No such file")));
  EXPECT_THAT(Names(disk_ / "u"), ElementsAre("z"));
}

TEST_F(Cli, MakesAndRemoves) {
  ExpectFailure("mortise mkdir a/b", 1, "No such file");
  ExpectFailure("mortise mkdir a a", 1, "exists");
  ExpectFailure("mortise rm a", 1, "use -r");
  ExpectFailure("mortise rm -r .", 1, "never removed");
  ExpectFailure("mortise rm none", 1, "'none'");
  Output("mortise rm -rf a none");
  EXPECT_THAT(Names(disk_.path()), IsEmpty());
}

TEST_F(Cli, ShowsProgressOnlyOnATerminal) {
  Put(disk_ / "t/a", "A");
  EXPECT_THAT(OnTerminal("mortise cp -r t u"),
              AllOf(HasSubstr("/1 files"), ::testing::EndsWith("\r\033[K")));
  EXPECT_EQ(OnTerminal("mortise cp -rq t v"), "");
  EXPECT_EQ(Output("mortise cp -r t w"), "");
}

TEST_F(Cli, ShowsCounters) {
  Put(disk_ / "a", "12345");
  EXPECT_THAT(Shell("mortise cat --stats a").err,
              ::testing::ContainsRegex("file.read_at +1 +0 +5 "));
}

TEST_F(Cli, AClosedPipeEndsItQuietlyAndAFullDiskDoesNot) {
  for (const char* command : {"cat /dev/zero", "--isolate cat /dev/zero",
                              "cp /dev/zero /dev/stdout"}) {
    const Outcome outcome = Shell(Cat("mortise ", command, " | head -c 1"));
    EXPECT_EQ(std::tuple(outcome.status, outcome.err),
              std::tuple(128 + SIGPIPE, ""))
        << command;
  }
  ExpectFailure("mortise ls / > /dev/full", 1, "No space left");
}

TEST_F(Cli, CtrlCLeavesNoPartialFile) {
  for (const char* flags : {"", "--isolate"}) {
    Put(disk_ / "file", "old");
    // More than a pipe holds has been taken when the whole group is signalled.
    const Outcome outcome = Shell(
        Cat("rm -f in; mkfifo in; set -m; mortise cp ", flags,
            " - file < in 2> err & exec 3> in; head -c 1000000 /dev/zero >&3;"
            "kill -INT -- -$!; trap : INT; wait $!"));
    EXPECT_EQ(outcome.status, 128 + SIGINT);
    EXPECT_EQ(Get(disk_ / "file") + Get(disk_ / "err"), "old");
    EXPECT_THAT(Names(disk_.path()), ElementsAre("err", "file", "in"));
  }
}

TEST_F(Cli, OutlivesAnIsolatedPlugin) {
  const Outcome outcome =
      Shell(Cat("mortise cat --isolate --dso=", TestPlugin("probe"),
                " -o probe://b:region=a=b probe:///crash probe://b/options"));
  EXPECT_EQ(std::tuple(outcome.status, outcome.out),
            std::tuple(1, "a=b 3 false 0.5"));
  EXPECT_THAT(outcome.err, HasSubstr("SIGSEGV"));
}

}  // namespace
}  // namespace mortise
