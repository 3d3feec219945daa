// stat, set, ln and mkdir -m on a disk, where GNU's tools can say what is true.

#include <sys/xattr.h>

#include <nlohmann/json.hpp>

#include "shell.h"

namespace mortise {
namespace {

class CliAttributes : public Cli {
 protected:
  nlohmann::json Stat(const std::string& arguments) {
    return nlohmann::json::parse(Output("mortise stat --json " + arguments))[0];
  }
};

TEST_F(CliAttributes, StatShowsWhatGnusToolsHaveSet) {
  Output("touch -d @1000000000.25 f && chmod 4750 f");
  const std::string owner = Output("stat -c %u:%g f");
  EXPECT_THAT(Output("mortise stat f"),
              AllOf(HasSubstr("name      f\nkind      file\nsize      0\n"
                              "modified  2001-09-09T01:46:40Z\nversion   "),
                    HasSubstr("\nmode      4750\n"
                              "time      2001-09-09T01:46:40.25Z\nowner     " +
                              owner)));
  const nlohmann::json attributes = Stat("f")["attributes"];
  EXPECT_EQ(attributes["mode"], "4750");
  EXPECT_EQ(attributes["modified_ns"], 1'000'000'000'250'000'000);
  EXPECT_EQ(attributes["user_id"], getuid());
  EXPECT_TRUE(attributes.at("link_target").is_null());
  EXPECT_EQ(attributes["checksums"], nlohmann::json::object());
}

TEST_F(CliAttributes, StatFollowsALinkAndNamesItsTarget) {
  Output(
      "echo abc >f && chmod 640 f && ln -s f link && ln -s $'\\e[2J\\n' lost");
  const nlohmann::json followed = Stat("link");
  EXPECT_EQ(followed["kind"], "file");
  EXPECT_EQ(followed["size"], 4);
  EXPECT_EQ(followed["attributes"]["mode"], "0640");
  EXPECT_EQ(followed["attributes"]["link_target"], "f");
  EXPECT_EQ(Stat("--no-dereference link")["kind"], "symlink");
  EXPECT_EQ(Stat("lost")["attributes"]["link_target"], "\x1b[2J\n");
  EXPECT_THAT(Output("mortise stat lost"),
              HasSubstr("\nlink      \\x1b[2J\\x0a\n"));
}

TEST_F(CliAttributes, SetChangesWhatIsNamedAndNothingElse) {
  Output("touch -d @5 a b && chmod 644 a b && ln -s a link");
  EXPECT_EQ(Output("mortise set -m 600 link b && stat -c '%a %Y' a b"),
            "600 5\n600 5\n");
  EXPECT_EQ(Output("mortise set --time=2001-09-09T03:46:40.5+02:00 a && "
                   "stat -c '%a %.1Y' a"),
            "600 1000000000.5\n");
  EXPECT_EQ(Output("mortise set --no-dereference --time=@7 link && "
                   "stat -c %Y link a"),
            "7\n1000000000\n");
  Output("mortise set --time=now b && test b -nt a");
  Output("mortise set --owner=$(id -u):$(id -g) a");
  ExpectFailure("mortise set --mode=640 none b", 1, "'none'");
  EXPECT_EQ(Output("stat -c %a b"), "640\n");
  ExpectFailure("mortise set --mode=777 --content-type=text/x b", 1,
                "keeps-properties");
  EXPECT_EQ(Output("stat -c %a b"), "640\n");
}

TEST_F(CliAttributes, SetKeepsANameThatDiffersOnlyInCaseOnADisk) {
  Output("touch f");
  NEEDS(setxattr((disk_ / "f").c_str(), "user.Name", "1", 1, 0) == 0,
        "point TMPDIR at a volume that has extended attributes");
  Output("mortise set --metadata=name=2 f");
  EXPECT_EQ(Stat("f")["attributes"]["metadata"].dump(),
            R"({"Name":"1","name":"2"})");
}

TEST_F(CliAttributes, SetTakesAnOwnerByName) {
  Output("touch f");
  const Outcome outcome =
      Shell("mortise set --owner=daemon:daemon f && stat -c %U:%G f");
  EXPECT_EQ(outcome.out, getuid() == 0 ? "daemon:daemon\n" : "");
  EXPECT_EQ(outcome.status, getuid() == 0 ? 0 : 1);
}

TEST_F(CliAttributes, AValueThatCannotBeReadIsWrongUsage) {
  for (const auto& [line, cause] :
       std::initializer_list<std::pair<const char*, const char*>>{
           {"set f", "name an attribute"},
           {"set --mode=u+x f", "octal"},
           {"set --mode=888 f", "octal"},
           {"set --mode=10000 f", "octal"},
           {"set --mode= f", "octal"},
           {"set --time=yesterday f", "@SECONDS"},
           {"set --time=2300-01-01T00:00:00Z f", "2261"},
           {"set --time=infinite-future f", "2261"},
           {"set --owner=0 f", "USER:GROUP"},
           {"set --owner=no-such-user:0 f", "USER:GROUP"},
           {"set --owner=4294967296:0 f", "USER:GROUP"},
           {"set --metadata=name f", "NAME=VALUE"},
           {"sign --expires-in=0 f", "positive"},
           {"sign --expires-in=-5m f", "positive"},
           {"sign --expires-in=1w f", "15m"},
           {"sign --expires-in=99999999999999999999d f", "15m"},
           {"sign --method=POST f", "GET"},
           {"cat --version-id= f", "mortise stat"},
           {"ln f g", "--symbolic"}}) {
    ExpectFailure(Cat("mortise ", line), 2, cause);
  }
}

TEST_F(CliAttributes, WhatAStoreLacksIsRefusedByName) {
  Output("touch f");
  ExpectFailure("mortise sign f", 1, "does not support sign");
  ExpectFailure("mortise mb file:///", 1, "does not support buckets");
  ExpectFailure("mortise cat --version-id=1 f", 1, "old-versions");
  ExpectFailure("mortise stat --version-id=1 f", 1, "old-versions");
  ExpectFailure("mortise cat --version-id=1 -", 1, "has no versions");
}

TEST_F(CliAttributes, LnAndMkdirDoAsGnusDo) {
  const std::string tree =
      "umask 027; echo x >f; mkdir d; ln -s d to-d; ln -s none lost; ";
  int number = 0;
  for (const char* arguments :
       {"ln -s f new",       "ln -s none new",   "ln -s x f",
        "ln -sf x f",        "ln -sf f f",       "ln -sf ./d/../f f",
        "ln -s ../f d",      "ln -s ../f d/",    "ln -s ../f to-d",
        "ln -sfn f to-d",    "ln -sn f to-d",    "ln -s f lost",
        "ln -sf f lost",     "ln -s f no/new",   "ln -s f no/",
        "ln -s '' new",      "mkdir -m 700 new", "mkdir -m 1777 new",
        "mkdir -m 700 d",    "mkdir -pm 700 d",  "mkdir -pm 700 a/b/a/",
        "mkdir -m 700 a/b",  "mkdir -pm 700 f",  "mkdir -pm 700 lost",
        "mkdir -pm 700 to-d"}) {
    const auto result = [&](const char* program) {
      ++number;
      return Output(Cat("mkdir ", number, "; cd ", number, "; ", tree, program,
                        arguments,
                        " 2>/dev/null; echo $?; "
                        "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort"));
    };
    EXPECT_EQ(result("mortise "), result("")) << arguments;
  }
}

}  // namespace
}  // namespace mortise
