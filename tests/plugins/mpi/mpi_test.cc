// Starts MPI jobs whose ranks run the tests of rank.cc.

#include "support/testing.h"

namespace mortise {
namespace {

Outcome Job(std::vector<std::string> words) {
  words.insert(words.begin(), InSourceTree("tests/plugins/mpi/mpirun.sh"));
  return RunProgram(words);
}

Outcome RunRanks(int ranks, std::string_view tests, bool tcp = false) {
  std::vector<std::string> words = {Cat(ranks), Built("tests/mpi_rank"),
                                    "--gtest_color=no",
                                    Cat("--gtest_filter=", tests)};
  if (tcp) words.insert(words.begin(), "--tcp");
  return Job(words);
}

size_t Count(const std::string& text, std::string_view word) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find(word, at)) != text.npos; ++at) ++count;
  return count;
}

void ExpectToPass(int ranks, std::string_view tests, bool tcp = false) {
  const Outcome job = RunRanks(ranks, tests, tcp);
  EXPECT_EQ(job.status, 0) << job.out << job.err;
  EXPECT_EQ(Count(job.out, "[  PASSED  ]"), std::max(ranks, 1)) << job.out;
  EXPECT_THAT(job.out, HasSubstr("[       OK ]"));
}

TEST(Mpi, TwoRanks) { ExpectToPass(2, "Ranks.*:Peers.*"); }

TEST(Mpi, FourRanks) { ExpectToPass(4, "Ranks.*:Peers.*"); }

TEST(Mpi, OverTcp) { ExpectToPass(3, "Ranks.*:Peers.*", /*tcp=*/true); }

TEST(Mpi, WithoutMpirun) { ExpectToPass(0, "Ranks.*"); }

TEST(Mpi, InAProgramThatInitialisesMpiItself) {
  ExpectToPass(2, "Alone.TheProgramKeepsItsOwnMpi");
}

TEST(Mpi, ARankThatExitsGivesTheOthersAnErrorAndTheJobItsStatus) {
  const Outcome job = RunRanks(3, "Alone.RankOneExitsWithAnError");
  EXPECT_EQ(job.status, 7) << job.out << job.err;
  EXPECT_EQ(Count(job.out, "[  PASSED  ]"), 2U) << job.out;
}

TEST(Mpi, ARankThatExitsWithAnErrorDoesNotWaitForOthersThatAreBusy) {
  const Outcome job = RunRanks(2, "Alone.RankOneExitsWhileTheOthersAreBusy");
  EXPECT_EQ(job.status, 7) << job.out << job.err;
}

TEST(Mpi, ADeadRankEndsTheJob) {
  const Outcome job = RunRanks(2, "Alone.RankOneIsKilled");
  EXPECT_NE(job.status, 0);
  EXPECT_THAT(job.out + job.err, HasSubstr("signal 9"));
}

TEST(Mpi, LoadingThePluginAndRefusingADeviceLeaveMpiAlone) {
  ExpectToPass(0, "Alone.MpiStartsWithTheFirstDevice");
}

TEST(Mpi, PassesTheCompositeSuiteAsOneRank) {
  const Outcome run = Job({"0", Tool(), "check", "--device=mpi"});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  EXPECT_THAT(run.out,
              ::testing::ContainsRegex("mpi\\(cpu:0\\): [0-9]{2,} pass"));
}

}  // namespace
}  // namespace mortise
