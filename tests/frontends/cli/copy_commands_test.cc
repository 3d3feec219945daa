// The flags of cp and mv. test_against_gnu.py compares what they do with GNU's.

#include "shell.h"

namespace mortise {
namespace {

TEST_F(Cli, TheTargetDirectoryMayComeFirst) {
  EXPECT_EQ(Output("mkdir d e && touch a b && mortise cp -t d a && "
                   "mortise mv a b --target-directory=e && ls -d */* "),
            "d/a\ne/a\ne/b\n");
  ExpectFailure("mortise cp -t missing d/a", 1, "is not a directory");
}

TEST_F(Cli, TheLaterOfFollowingAndKeepingLinksWins) {
  EXPECT_EQ(
      Output("echo x >file && ln -s file link && mortise cp -aL link a && "
             "mortise cp -La link b && stat -c %F a b"),
      "regular file\nsymbolic link\n");
}

TEST_F(Cli, CopyFlagsThatCannotBeHonouredAreWrongUsage) {
  ExpectFailure("mortise cp -T a b c", 2, "one source");
  ExpectFailure("mortise mv -T -t d a", 2, "excludes");
  ExpectFailure("mortise cp -t d -t e a", 2, "twice");
  ExpectFailure("mortise cp --trust-source a b", 2, "needs -a or -p");
  ExpectFailure("mortise cp --preserve=mode a b", 2, "preserve");
  ExpectFailure("mortise cp -p - b", 2, "only content");
}

TEST_F(Cli, PreservingOntoAPipeStillSendsTheBytes) {
  EXPECT_EQ(Output("echo x >file && mortise cp -p file /dev/stdout | cat"),
            "x\n");
}

}  // namespace
}  // namespace mortise
