// Discovery that waits until a plugin is needed, as in a conformance case.

#include "support/testing.h"

namespace mortise {
namespace {

Host ProbeAlone() {
  Host made = Must(Host::Create());
  Must(made.Load(TestPlugin("probe")));
  Must(made.Discover(MORTISE_LOAD_ON_DEMAND));
  return made;
}

TEST(OnDemand, APluginThatStacksFindsItsStoreFromManyThreads) {
  const TempDir disk;
  Put(disk / "file", "content");
  const Host host = ProbeAlone();
  Must(host.ReadFile(kForever, "probe:///options"));
  EXPECT_EQ(host.Plugins().size(), 1U);
  OnThreads(4, [&](int i) {
    EXPECT_EQ(host.ReadFile(kForever, Cat("probe://", i, "/", disk / "file"))
                  .value_or("failed"),
              "content");
  });
}

TEST(OnDemand, AnOptionFindsItsPlugin) {
  EXPECT_OK(ProbeAlone().SetOption("file", "durable", "false"));
  EXPECT_OK(ProbeAlone().SetOption("", "durable", "false"));
  EXPECT_ERROR(ProbeAlone().SetOption("", "durabel", "false"), INVALID_ARGUMENT,
               "nearest is 'durable'");
}

}  // namespace
}  // namespace mortise
