// Times, files above 4 GiB and folders that stay: the defects that need flags
// of their own, and the honest stores that must not be taken for them.

#include <fcntl.h>
#include <sys/stat.h>

#include "tool.h"

namespace mortise::testing {
namespace {

void ExpectCaught(const broken::Variant& variant, const Outcome& run) {
  EXPECT_EQ(run.status, 1) << variant.name << "\n" << run.err;
  EXPECT_THAT(run.out, ContainsRegex(Cat("^FAIL broken/", variant.caught_by,
                                         "\n.* rule: +\\[",
                                         StatementOf(variant.rule).id, "\\]")))
      << variant.name;
}

void PutDated(const std::string& path, timespec time) {
  Put(path, "content");
  const timespec times[] = {time, time};
  ASSERT_EQ(utimensat(AT_FDCWD, path.c_str(), times, 0), 0);
}

TEST(Times, InAWrongUnitAreCaughtInAReadOnlyStoreOfRevision1) {
  const TempDir copy;
  Put(copy / "file", "content");
  for (const broken::Variant& variant : broken::ReadOnlyTimeVariants()) {
    const Broken plugin{variant.base, variant.name};
    PutDated(plugin.root / "file", {1'234'567'891, 0});
    const Outcome run =
        plugin.Check({"--expect=" + copy.path(), "--filter=*/modified-time"});
    ExpectCaught(variant, run);
    EXPECT_THAT(run.out, HasSubstr("seconds it would be 2009-02-13 23:31:31"));
    EXPECT_THAT(run.out, HasSubstr("does not claim write (1)"));
  }
}

// In microseconds, this date is a whole number of seconds after the epoch.
TEST(Times, ThatAreRoundAreCaughtByTheTimeOfTheLocalCopy) {
  const Broken plugin{"posix", "old_stat_in_microseconds"};
  PutDated(plugin.root / "file", {1'600'000'000, 0});
  EXPECT_THAT(plugin
                  .Check({"--expect=" + plugin.root.path(),
                          "--filter=content/modified-time"})
                  .out,
              HasSubstr("in microseconds it would be 2020-09-13"));
}

TEST(Times, MayBeUnknownOrFromAClockThatIsOff) {
  for (const broken::Variant& variant : broken::HonestTimes()) {
    const Outcome run =
        Broken{variant.base, variant.name}.Check({"--filter=*/modified-time"});
    EXPECT_THAT(run.out, HasSubstr("total: 2 pass, 0 fail")) << variant.name;
  }
}

TEST(Times, MayBeOfAnyAge) {
  const TempDir root;
  const TempDir copy;
  for (const time_t seconds :
       {-86'400L, 0L, 1L, 864'000L, 315'532'800L, 2'100'000'000L}) {
    PutDated(root / Cat(seconds), {seconds, 0});
    Put(copy / Cat(seconds), "content");
  }
  // A machine with no clock wrote this one, and the copy has kept its time.
  PutDated(root / "booted", {864'000, 123});
  PutDated(copy / "booted", {864'000, 123});
  const Outcome run = Check({"--root=" + root.path(), "--expect=" + copy.path(),
                             "--filter=content/modified-time"});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
}

TEST(HugeFile, ShowsEachSizeAndOffsetThatIsCut) {
  const auto check = [](const broken::Variant& variant) {
    return Broken{variant.base, variant.name}.Check(
        {"--large", "--filter=size/above-4-gib"});
  };
  const Outcome honest = check(broken::HonestSparseStore());
  EXPECT_EQ(honest.status, 0) << honest.out << honest.err;
  for (const broken::Variant& variant : broken::HugeFileVariants()) {
    ExpectCaught(variant, check(variant));
  }
}

TEST(Leftover, IsNamedWithItsRuleAndCauseInEveryFormat) {
  for (const char* format : {"text", "json", "junit"}) {
    const Broken plugin{"posix", "directories_stay"};
    const Outcome run =
        plugin.Check({"--filter=stat/file", Cat("--format=", format)});
    EXPECT_EQ(run.status, 1);
    const std::string folder = plugin.root / Names(plugin.root.path()).at(0);
    for (const std::string& part :
         {"removing the scratch folder broken://" + folder,
          std::string("[directories]"), std::string("it is busy")}) {
      EXPECT_THAT(run.out, HasSubstr(part));
    }
  }
}

TEST(Leftover, DoesNotReplaceTheFailureOfItsCase) {
  const Outcome run =
      Broken{"posix", "directories_stay"}.Check({"--filter=remove-directory/"
                                                 "empty-directory"});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.out, Not(HasSubstr("scratch folder")));
  EXPECT_THAT(run.err, HasSubstr("could not remove broken://"));
}

TEST(Leftover, IsNoFaultOfAStoreThatDoesNotClaimRemoval) {
  const Outcome run =
      Broken{"posix", broken::HonestWithoutRemoval().name}.Check(
          {"--filter=stat/file"});
  EXPECT_EQ(run.status, 0) << run.out;
  EXPECT_THAT(run.err, HasSubstr("could not remove broken://"));
}

}  // namespace
}  // namespace mortise::testing
