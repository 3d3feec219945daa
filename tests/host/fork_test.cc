#include "support/rounds.h"
#include "support/testing.h"

namespace mortise {
namespace {

// A sanitizer's own allocator may be locked at a fork, so there nothing else
// runs meanwhile.
constexpr int kBusyThreads = kSanitized ? 0 : 3;

class Fork : public ::testing::TestWithParam<uint64_t> {
 protected:
  const TempDir disk_;
  const Host host_ = NewHost({"probe"}, GetParam());
};
INSTANTIATE_TEST_SUITE_P(InAndOut, Fork,
                         ::testing::Values(0, MORTISE_LOAD_ISOLATED));

TEST_P(Fork, TheChildReadsWhileTheParentIsBusyUnderEveryLayer) {
  for (const char* layer : {"validate", "stats"})
    Must(host_.SetOption("", layer, "true"));
  Must(host_.SetOption("", "fault_rate", "1e-300"));
  const std::string uri = GetParam() ? disk_ / "file" : "mem:///file";
  Must(host_.WriteFile(kForever, uri, "content"));
  const auto reader = Must(host_.files().OpenReader(kForever, uri, {}));
  std::atomic<bool> done = false;
  OnThreads(kBusyThreads + 1, [&](int index) {
    while (index > 0 && !done)
      EXPECT_EQ(Must(host_.ReadFile(kForever, uri)), "content");
    for (int round = 0; index == 0 && round < 20; ++round) {
      EXPECT_TRUE(InChild([&] {
        char text[9];
        EXPECT_EQ(std::string(text, Must(reader->ReadAt(kForever, 0, text))),
                  "content");
        EXPECT_EQ(Must(host_.ReadFile(kForever, uri)), "content");
      }));
    }
    done = true;
  });
}

TEST_P(Fork, TheChildCannotUseOrHarmAWriter) {
  auto writer = Must(host_.files().OpenWriter(kForever, disk_ / "file", {}));
  Must(writer->Write(kForever, "parent"));
  EXPECT_TRUE(InChild([&] {
    EXPECT_ERROR(writer->Write(kForever, "child"), FAILED_PRECONDITION, "fork");
    EXPECT_ERROR(writer->Commit(kForever), FAILED_PRECONDITION, "fork");
    writer.reset();
  }));
  Must(writer->Commit(kForever));
  EXPECT_EQ(Get(disk_ / "file"), "parent");
}

TEST_P(Fork, WhatIsNotForkSafeIsRefusedAndLeftAlone) {
  std::optional<Host> host = NewHost({"probe"}, GetParam());
  auto reader = Must(host->files().OpenReader(kForever, "probe:///pid", {}));
  Tensor x = Must(Must(host->OpenPlace(kForever, "cpu:0"))
                      .Create<float>(kForever, {}, {1}));
  const std::string pid = Must(host->ReadFile(kForever, "probe:///pid"));
  EXPECT_TRUE(InChild([&] {
    EXPECT_ERROR(reader->ReadAt(kForever, 0, {}), FAILED_PRECONDITION, "fork");
    EXPECT_ERROR(host->Exists(kForever, "probe:///"), FAILED_PRECONDITION,
                 "fork");
    EXPECT_ERROR(x.Read<float>(kForever), FAILED_PRECONDITION, "fork");
    // A helper of the child's own can open a device afresh.
    EXPECT_EQ(host->OpenPlace(kForever, "cpu:0").ok(), GetParam() != 0);
    EXPECT_NE(Must(host->ReadFile(kForever, "probe://unused/pid")), pid);
    reader.reset();
    x = {};
    host.reset();
    EXPECT_OK(NewHost({"probe"}).Exists(kForever, "probe:///"));
  }));
  EXPECT_THAT(Must(x.Read<float>(kForever)), ElementsAre(1));
  EXPECT_EQ(Must(host->ReadFile(kForever, "probe:///pid")), pid);
}

}  // namespace
}  // namespace mortise
