// A mount within the limits of its process, and files of unknown size.

#include "support/limits.h"

#include <sys/resource.h>

#include "mounted.h"

namespace mortise {
namespace {

void SetDescriptorLimit(rlim_t soft, rlim_t hard) {
  const rlimit limit{soft, hard};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

TEST(MountLimits, AsManyFilesCanBeWrittenAtOnceAsTheHardLimitAllows) {
  NEEDS_FUSE();
  const TempDir store;
  EXPECT_TRUE(InChild([&] {
    closefrom(3);
    SetDescriptorLimit(64, 300);
    const Mounted mount(store.path());
    SetDescriptorLimit(300, 300);
    std::vector<Descriptor> files;
    for (int i = 0; i < 270; ++i)
      files.push_back(OpenAt(mount / Cat(i), O_WRONLY | O_CREAT));
    for (Descriptor& file : files) {
      ASSERT_EQ(WriteTo(file, "x"), 0);
      ASSERT_EQ(Close(file), 0);
    }
  }));
  EXPECT_THAT(Names(store.path()), SizeIs(270));
}

TEST(MountLimits, BeyondTheHardLimitTheLogNamesTheFileAndTheMountGoesOn) {
  SKIP_UNDER_SANITIZER();
  NEEDS_FUSE();
  const TempDir store;
  Put(store / "f", "content");
  EXPECT_TRUE(InChild([&] {
    closefrom(3);
    SetDescriptorLimit(64, 64);
    const Mounted mount(store.path());
    // The tool has more descriptors of its own than this process.
    std::vector<Descriptor> files;
    while (Descriptor file{open((mount / "f").c_str(), O_RDONLY)})
      files.push_back(std::move(file));
    EXPECT_EQ(errno, EMFILE);
    EXPECT_EQ(ReadFrom(files.at(0), 0, 100), "content");
    files.clear();
    EXPECT_THAT(mount.log(), HasSubstr(store / "f': Too many open files"));
  }));
}

TEST(MountedWeb, TarGetsAllOfAFileWhoseSizeIsNotTold) {
  NEEDS_FUSE();
  const std::string content = Noise(600 * kKib);
  FaultServer server;
  server.Handle([&](Exchange& exchange) {
    exchange.SendRaw(
        Cat("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
            absl::Hex(content.size()), "\r\n", content, "\r\n0\r\n\r\n"));
  });
  const Mounted mount(server.url());
  EXPECT_TRUE(SameBytes(mount.Shell("tar -c f | tar -xO"), content));
  EXPECT_EQ(SizeAt(mount / "f"), std::ssize(content));
}

}  // namespace
}  // namespace mortise
