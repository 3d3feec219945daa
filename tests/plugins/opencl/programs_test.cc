// Finding devices, and compiling for them no more often than need be.

#include <filesystem>

#include "rig.h"

namespace mortise {
namespace {

std::string Once(std::vector<std::string> words,
                 const RunOptions& options = {}) {
  words.insert(words.begin(), Built("tests/opencl_once"));
  const Outcome outcome = RunProgram(words, options);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

TEST(OpenCLPlatforms, HavingNoneIsNoError) {
  const TempDir no_vendors;
  const RunOptions none{.environment = {"OCL_ICD_VENDORS=" + no_vendors.path(),
                                        "OCL_ICD_FILENAMES="}};
  const Outcome listed = RunProgram({Tool(), "devices"}, none);
  EXPECT_EQ(listed.status, 0);
  EXPECT_THAT(listed.out, AllOf(HasSubstr("cpu:0"), Not(HasSubstr("opencl"))));
  EXPECT_EQ(listed.err, "");
  EXPECT_THAT(RunProgram({Built("tests/opencl_once")}, none).err,
              AllOf(HasSubstr("NOT_FOUND"), HasSubstr("has 0 devices")));
}

TEST_F(OpenCL, ListsEveryDeviceOfEveryPlatform) {
  const std::string pocl = "/etc/OpenCL/vendors/pocl.icd";
  NEEDS(std::filesystem::exists(pocl), "install pocl-opencl-icd");
  const TempDir vendors;
  Put(vendors / "pocl.icd", Get(pocl));
  const Outcome listed = RunProgram(
      {Tool(), "devices"}, {.environment = {"OCL_ICD_VENDORS=" + vendors.path(),
                                            "POCL_DEVICES=basic pthread"}});
  EXPECT_THAT(listed.out,
              AllOf(::testing::ContainsRegex("opencl:0 +basic[^\n]*CPU, [0-9]+ "
                                             "MiB, Portable Computing"),
                    ::testing::ContainsRegex("opencl:1 +pthread"),
                    Not(HasSubstr("opencl:2"))));
}

TEST_F(OpenCL, LoadingThePluginLoadsNoDriverAndNoCLBlast) {
  const RunOptions traced{.environment = {"LD_DEBUG=files"}};
  const auto no_driver = AllOf(HasSubstr("opencl.so"), Not(HasSubstr("pocl")),
                               Not(HasSubstr("libclblast")));
  EXPECT_THAT(RunProgram({Tool(), "plugins"}, traced).err, no_driver);
  EXPECT_THAT(RunProgram({Tool(), "devices"}, traced).err,
              Not(HasSubstr("libclblast")));
}

TEST_F(OpenCL, ADeviceThatCannotRunTheKernelsSaysWhy) {
  shim_.has_compiler = CL_FALSE;
  EXPECT_ERROR(host_.OpenPlace(kForever, "opencl:0"), FAILED_PRECONDITION,
               "lacks a compiler");
}

TEST_F(OpenCL, OneProgramServesEveryShapeOpAndHostOfAProcess) {
  Do({"Neg"}, {On<float>({}, {1})});
  const Host second = NewOpenCLHost();
  const Place place = Must(second.OpenPlace(kForever, "opencl:0"));
  const Tensor x = Must(place.Create<float>(kForever, {3}, {1, 2, 3}));
  EXPECT_THAT(Values<float>(Must(place.Run(kForever, {"Sum"}, {x}))),
              ElementsAre(6));
  EXPECT_EQ(second.Counters()["opencl.programs.compiled"], 0);
  EXPECT_EQ(second.Counters()["opencl.programs.loaded"], 0);
}

TEST_F(OpenCL, AnotherProcessLoadsTheProgramUnlessItsFileIsDamaged) {
  const TempDir scratch;
  const std::string folder = scratch / "made/here";
  const auto run = [&] { return Once({"program_folder", folder}); };
  EXPECT_EQ(run(), "42 compiled=1");
  EXPECT_EQ(run(), "42 loaded=1");

  ASSERT_EQ(Names(folder).size(), 1);
  const std::string path = folder + "/" + Names(folder)[0];
  const std::string whole = Get(path);
  std::string altered = whole;
  altered[whole.size() - 100] ^= 1;
  for (const std::string& damaged :
       {altered, whole.substr(0, whole.size() - 1), std::string()}) {
    Put(path, damaged);
    EXPECT_EQ(run(), "42 compiled=1 rejected=1");
  }
  EXPECT_EQ(run(), "42 loaded=1");
  EXPECT_EQ(Names(folder).size(), 1);
}

TEST_F(OpenCL, TheDiskIsOptional) {
  const TempDir scratch;
  const RunOptions in_scratch{
      .environment = {"MORTISE_OPENCL_CACHE=",
                      "XDG_CACHE_HOME=" + scratch.path()}};
  EXPECT_EQ(Once({"keep_programs", "false"}, in_scratch), "42 compiled=1");
  EXPECT_FALSE(std::filesystem::exists(scratch / "mortise"));
  EXPECT_EQ(Once({}, in_scratch), "42 compiled=1");
  EXPECT_EQ(Names(scratch / "mortise/opencl").size(), 1);

  Put(scratch / "file", "");
  EXPECT_EQ(Once({"program_folder", scratch / "file/below"}), "42 compiled=1");
}

}  // namespace
}  // namespace mortise
