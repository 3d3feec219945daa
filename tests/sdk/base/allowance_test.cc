#include "base/allowance.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "support/testing.h"

namespace mortise {
namespace {

// A test may not make control groups, so it lays out their files.
class ControlGroupFiles : public ::testing::Test {
 protected:
  // `mounts` has a group, a folder and a type with its options for each.
  Allowance Read(std::string_view memberships,
                 const std::vector<std::array<std::string, 3>>& mounts) const {
    std::string table = "20 1 8:1 / / rw - ext4 /dev/vda rw\n";
    for (const auto& [group, folder, type] : mounts) {
      table += Cat("30 20 0:26 ", group, " ", root_ / folder, " rw shared:9 - ",
                   type, "\n");
    }
    Put(root_ / "proc/self/mountinfo", table);
    Put(root_ / "proc/self/cgroup", memberships);
    return Allowance::Now(root_ / "proc");
  }

  const TempDir root_;
};

TEST_F(ControlGroupFiles, TheTightestGroupOfVersion2Counts) {
  Put(root_ / "c g/pod/cpu.max", "50000 100000\n");
  Put(root_ / "c g/pod/memory.max", "268435456\n");
  Put(root_ / "c g/pod/box/cpu.max", "max 100000\n");
  Put(root_ / "c g/pod/box/memory.max", "max\n");
  Put(root_ / "c g/pod/box/pids.max", "40\n");
  Put(root_ / "c g/pod/box/pids.current", "10\n");
  const Allowance allowance =
      Read("0::/pod/box\n", {{"/", "c\\040g", "cgroup2 cgroup2 rw"}});
  EXPECT_EQ(allowance.processors, 1);
  EXPECT_EQ(allowance.memory_bytes, 256 << 20);
  EXPECT_EQ(allowance.BufferBytes(), 64 << 20);
  EXPECT_EQ(allowance.Threads(128), 15U);
}

TEST_F(ControlGroupFiles, AContainerOfVersion1SeesItsOwnGroupAsTheRoot) {
  Put(root_ / "cpu/cpu.cfs_quota_us", "100000\n");
  Put(root_ / "cpu/cpu.cfs_period_us", "100000\n");
  Put(root_ / "memory/memory.limit_in_bytes", "134217728\n");
  const Allowance allowance =
      Read("4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n",
           {{"/docker/a", "cpu", "cgroup cgroup rw,cpu,cpuacct"},
            {"/docker/a", "memory", "cgroup cgroup rw,memory"}});
  EXPECT_EQ(allowance.processors, 1);
  EXPECT_EQ(allowance.memory_bytes, 128 << 20);
}

TEST_F(ControlGroupFiles, NoQuotaAndAFractionAboveOneLeaveTwoProcessors) {
  const Allowance machine = Read("", {});
  for (const char* quota : {"-1\n", "150000\n"}) {
    Put(root_ / "cpu/cpu.cfs_quota_us", quota);
    Put(root_ / "cpu/cpu.cfs_period_us", "100000\n");
    const Allowance allowance =
        Read("2:cpu:/\n", {{"/", "cpu", "cgroup cgroup rw,cpu"}});
    EXPECT_GE(allowance.processors, std::min<int64_t>(machine.processors, 2));
    EXPECT_EQ(allowance.memory_bytes, machine.memory_bytes);
  }
}

TEST(Allowance, DescriptorsThatAreOpenAreNotSpare) {
  EXPECT_TRUE(InChild([] {
    const rlimit limit{512, 512};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
    const int64_t before = Allowance::Now().spare_descriptors;
    EXPECT_LT(before, 512);
    for (int i = 0; i < 100; ++i) ASSERT_GE(open("/", O_PATH), 0);
    EXPECT_EQ(Allowance::Now().spare_descriptors, before - 100);
  }));
}

TEST(Allowance, APoolAlwaysGetsOneThreadAndOneSocket) {
  const Allowance none{1, 0, 0, 0, 0};
  EXPECT_EQ(none.Threads(128, 3), 1U);
  EXPECT_EQ(none.Sockets(), 1);
}

}  // namespace
}  // namespace mortise
