// The cpu plugin's workers, memory and options.

#include <malloc.h>

#include <filesystem>
#include <set>

#include "absl/base/config.h"
#include "trials.h"

namespace mortise::trials {
namespace {

std::set<std::string> ThreadIds() {
  std::set<std::string> ids;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/self/task")) {
    ids.insert(entry.path().filename());
  }
  return ids;
}

void ExpectProduct(const Place& cpu, int64_t size) {
  OpChain ops(kForever, cpu);
  const Tensor x =
      ops("Fill", {}, {{"shape", Integers{size, size}}, {"value", 2}});
  const Tensor mean = Must(ops.Finish(ops("Mean", {ops("MatMul", {x, x})})));
  EXPECT_THAT(Must(mean.Read<float>(kForever)), ElementsAre(4 * size));
}

TEST(CpuWorkers, StartForLargeWorkAloneAndAreNoMoreThanAskedFor) {
  const std::set<std::string> before = ThreadIds();
  const auto started = [&] {
    std::set<std::string> now = ThreadIds();
    for (const std::string& id : before) now.erase(id);
    return now.size();
  };
  const Place cpu = Cpu({{"threads", "3"}});
  ExpectProduct(cpu, 100);
  ExpectProduct(Cpu({{"threads", "1"}}), 300);
  EXPECT_EQ(started(), 0U);
  ExpectProduct(cpu, 300);
  EXPECT_EQ(started(), 2U);
}

TEST(CpuWorkers, ServeDevicesOnSeveralThreadsAtOnce) {
  const Host host = HostWith({{"threads", "4"}});
  OnThreads(3, [&](int index) {
    const Place cpu = Must(host.OpenPlace(kForever, Cat("cpu:", index)));
    for (int round = 0; round < 3; ++round) ExpectProduct(cpu, 370 + index);
  });
}

TEST(CpuWorkers, AForkedChildHasItsOwn) {
  std::optional<Place> parent = Cpu({{"threads", "2"}});
  const Trial trial = {
      {"Conv2DBackpropFilter", {{"filter_shape", Integers{3, 3, 16, 17}}}},
      {{{11, 13, 13, 16}}, {{11, 11, 11, 17}}}};
  const std::vector<Array> inputs = DrawInputs(*parent, trial, kWhole);
  const std::vector<Array> expected = Compute(*parent, trial.op, inputs);
  EXPECT_TRUE(InChild([&] {
    parent.reset();
    const Place cpu = Cpu({{"threads", "2"}});
    ExpectProduct(cpu, 300);
    EXPECT_TRUE(Agree(Compute(cpu, trial.op, inputs), expected));
  }));
  ExpectProduct(*parent, 300);
}

std::unique_ptr<Device> OpenDevice(const Options& options) {
  return Must(
      Must(HostWith(options).CreateDriver(kForever, "cpu"))->Open(kForever, 0));
}

TEST(CpuMemory, CountsWhatWasAskedForUpToTheLimit) {
  const auto device = OpenDevice({{"memory_bytes", "1000"}});
  auto first = Must(device->Allocate(kForever, 601));
  EXPECT_ERROR(device->Allocate(kForever, 400), RESOURCE_EXHAUSTED,
               "400 bytes, with 601 of 1000 in use");
  first.reset();
  EXPECT_OK(device->Allocate(kForever, 1000));
  const auto last = Must(device->Allocate(kForever, 3));
  const MemoryStats stats = Must(device->GetMemoryStats(kForever));
  EXPECT_EQ(stats.bytes_in_use, 3U);
  EXPECT_EQ(stats.peak_bytes_in_use, 1000U);
  EXPECT_EQ(stats.bytes_limit, 1000U);
}

// Under a sanitizer malloc is another, and there may be no cache.
#if !defined(ABSL_HAVE_ADDRESS_SANITIZER) && \
    !defined(ABSL_HAVE_THREAD_SANITIZER)
TEST(CpuMemory, KeepsWhatWasFreedWithinBoundsAndGivesItBack) {
  constexpr int64_t kMiB = 1 << 20;
  const auto heap = [] {
    const struct mallinfo2 info = mallinfo2();
    return static_cast<double>(info.uordblks + info.hblkhd) / kMiB;
  };
  auto device = OpenDevice(
      {{"cache_bytes", Cat(20 * kMiB)}, {"memory_bytes", Cat(64 * kMiB)}});
  const double start = heap();
  // With room for the block's header, so that nothing is rounded up.
  const auto allocate = [&](int64_t size) {
    return Must(device->Allocate(kForever, size * kMiB - 64));
  };
  const auto held_after = [&](int64_t size) {
    allocate(size);
    return std::lround(heap() - start);
  };
  EXPECT_EQ(held_after(8), 8);
  EXPECT_EQ(held_after(8), 8);
  EXPECT_EQ(held_after(10), 18);
  EXPECT_EQ(held_after(30), 18);  // It is too large to keep.
  // The cache is full, and gives up one block and no more.
  EXPECT_THAT(held_after(6), ::testing::AnyOf(14, 16));
  EXPECT_EQ(held_after(60), 0);  // It needed the room.
  EXPECT_EQ(held_after(4), 4);
  std::vector<std::unique_ptr<Memory>> more_than_fit(6);
  for (auto& memory : more_than_fit) memory = allocate(4);
  more_than_fit.clear();
  EXPECT_EQ(std::lround(heap() - start), 20);
  device.reset();
  EXPECT_EQ(std::lround(heap() - start), 0);
}
#endif

TEST(CpuDevice, HasNoKernelForWhatItDoesNotKnow) {
  const auto device = OpenDevice({});
  const auto pad = [&](DType dtype, Attribute mode) {
    return device->Prepare(
        kForever,
        {{"Pad",
          {{"paddings", Integers{1, 1}}, std::move(mode), {"value", 0.0}}},
         {{dtype, {2}}},
         {{dtype, {4}}}});
  };
  EXPECT_OK(pad(kFloat32, {"mode", "REFLECT"}));
  EXPECT_ERROR(pad(kFloat32, {"mode", "WRAP"}), UNIMPLEMENTED, "WRAP");
  EXPECT_ERROR(pad(kFloat32, {"mode", 1}), UNIMPLEMENTED, "mode=1");
  EXPECT_ERROR(pad(kFloat32, {"style", "REFLECT"}), UNIMPLEMENTED, "style");
  EXPECT_ERROR(pad({MORTISE_DTYPE_UINT, 16, 1}, {"mode", "REFLECT"}),
               UNIMPLEMENTED, "uint16");
}

TEST(CpuDevice, TakesOptionsWithinTheirRanges) {
  EXPECT_OK(HostWith({{"devices", "9"}}).OpenPlace(kForever, "cpu:8"));
  const auto count = [](const Options& options) {
    return HostWith(options).CountDevices(kForever, "cpu");
  };
  EXPECT_ERROR(count({{"devices", "0"}}), INVALID_ARGUMENT, "from 1 to 1024");
  EXPECT_ERROR(count({{"threads", "-1"}}), INVALID_ARGUMENT, "threads is -1");
  EXPECT_ERROR(count({{"vectors", "MMX"}}), INVALID_ARGUMENT, "'MMX'");
}

}  // namespace
}  // namespace mortise::trials
