// When the plugin waits, and how it keeps memory.

#include "rig.h"

namespace mortise {
namespace {

std::string Fetch(Device& device, Memory& memory, size_t size) {
  std::string bytes(size, '\0');
  Must(device.Read(kForever, {&memory}, bytes));
  return bytes;
}

TEST_F(OpenCL, WaitsForNothingUntilTheHostReads) {
  device();
  shim_.Hold();
  const Tensor swap = On<float>({2, 2}, {0, 1, 1, 0});
  Tensor total = On<float>({2, 2}, {0, 0, 0, 0});
  for (int step = 1; step <= 20; ++step) {
    // Each is freed, and its buffer written anew, before anything has run.
    const auto number = static_cast<float>(step);
    const Tensor rows = On<float>({2, 2}, {number, 0, 0, 1});
    const Tensor picked = Do({"Gather"}, {rows, On<int32_t>({2}, {1, 0})});
    total = Do({"Add"}, {total, Do({"MatMul"}, {picked, swap})});
  }
  EXPECT_EQ(shim_.waits, 0);
  EXPECT_GT(host_.Counters()["opencl.buffers.reused"], 50);
  EXPECT_THAT(Values<float>(total), ElementsAre(20, 0, 0, 210));
  EXPECT_GT(shim_.waits, 0);
}

TEST_F(OpenCL, AWaitCanBeCancelledAndLosesNothing) {
  device();
  shim_.Hold();
  const Tensor x = On<int32_t>({2}, {4, 0});
  const Tensor sum = Do({"Add"}, {x, x});
  Do({"Div"}, {x, x});
  std::atomic<bool> cancelled = false;
  shim_.on_wait = [&] { cancelled = true; };
  EXPECT_ERROR(sum.Read<int32_t>(Context(&cancelled)), CANCELLED);
  EXPECT_ERROR(
      device().Synchronize(kForever.WithTimeout(std::chrono::milliseconds(1))),
      DEADLINE_EXCEEDED);
  shim_.Open();
  EXPECT_ERROR(Synchronize(), INVALID_ARGUMENT, "Div");
  EXPECT_THAT(Values<int32_t>(sum), ElementsAre(8, 0));
}

TEST_F(OpenCL, ACallBehindAnothersWaitKeepsItsDeadline) {
  const Tensor x = On<int32_t>({1}, {4});
  shim_.Hold();
  const Tensor sum = Do({"Add"}, {x, x});
  shim_.on_wait = [&] {
    OnThreads(1, [&](int) {
      EXPECT_ERROR(
          device().Run(kForever.WithTimeout(std::chrono::milliseconds(30)),
                       {"Neg"}, {x}),
          DEADLINE_EXCEEDED);
    });
    shim_.Open();
  };
  EXPECT_THAT(Values<int32_t>(sum), ElementsAre(8));
  EXPECT_GT(shim_.waits, 0);
}

TEST_F(OpenCL, AWriteWaitsOnlyWhenTheStagingIsFull) {
  constexpr size_t kStaging = 8192;
  Set("staging_bytes", Cat(kStaging));
  const auto own = OpenDirectly();
  const std::string bytes = Noise(20 * kStaging + 1);
  const auto memory = Must(own->Allocate(kForever, bytes.size()));
  shim_.Hold();
  std::string start = bytes.substr(0, kStaging);
  EXPECT_OK(own->Write(kForever, {memory.get()}, start));
  start.assign(kStaging, 'x');
  EXPECT_EQ(shim_.waits, 0);
  EXPECT_OK(own->Write(kForever, {memory.get(), kStaging},
                       bytes.substr(kStaging, 1)));
  EXPECT_EQ(shim_.waits, 1);
  EXPECT_OK(own->Write(kForever, {memory.get(), kStaging + 1},
                       bytes.substr(kStaging + 1)));
  EXPECT_TRUE(Fetch(*own, *memory, bytes.size()) == bytes);
}

TEST_F(OpenCL, KeepsWithinItsMemoryAndReusesBuffers) {
  constexpr uint64_t kLimit = 1'000'000;
  Set("memory_bytes", Cat(kLimit));
  const auto own = OpenDirectly();
  for (const uint64_t size : {100'000, 99'000, 100'001}) {
    EXPECT_OK(own->Allocate(kForever, size));
  }
  EXPECT_EQ(host_.Counters()["opencl.buffers.created"], 1);
  {
    // Neither an idle buffer nor rounding may take the room.
    const auto all = Must(own->Allocate(kForever, kLimit));
    EXPECT_ERROR(own->Allocate(kForever, 1), RESOURCE_EXHAUSTED,
                 "1 bytes, with 1000000 of 1000000 in use");
  }
  const MemoryStats stats = Must(own->GetMemoryStats(kForever));
  EXPECT_EQ(stats.bytes_in_use, 0);
  EXPECT_EQ(stats.peak_bytes_in_use, kLimit);
  EXPECT_EQ(stats.bytes_limit, kLimit);
  EXPECT_OK(own->Allocate(kForever, 100'000));
  EXPECT_EQ(host_.Counters()["opencl.buffers.created"], 3);
}

TEST_F(OpenCL, IdleBuffersMakeWayForTheSizesThatAreInUse) {
  Set("memory_bytes", Cat(1 << 20));
  const auto own = OpenDirectly();
  // These fill the quarter of the limit that may be idle.
  std::vector<std::unique_ptr<Memory>> small(64);
  for (auto& memory : small) memory = Must(own->Allocate(kForever, 4096));
  small.clear();
  for (int i = 0; i < 100; ++i) {
    for (const uint64_t size : {32 << 10, 64 << 10}) {
      EXPECT_OK(own->Allocate(kForever, size));
    }
  }
  EXPECT_LT(host_.Counters()["opencl.buffers.created"], 64 + 20);
}

TEST_F(OpenCL, KeepsToTheLargestBuffer) {
  shim_.most_buffer_bytes = 5000;
  const auto own = OpenDirectly();
  const auto largest = Must(own->Allocate(kForever, 5000));
  EXPECT_EQ(Must(own->GetMemoryStats(kForever)).bytes_in_use, 5000);
  EXPECT_ERROR(own->Allocate(kForever, 5001), RESOURCE_EXHAUSTED,
               "largest buffer has 5000");
}

TEST_F(OpenCL, AnAllocationThatFailsLazilyIsTriedOnceMore) {
  const auto own = OpenDirectly();
  EXPECT_OK(own->Allocate(kForever, 10));
  shim_.lazy_failures = 2;
  EXPECT_ERROR(own->Allocate(kForever, 1000), RESOURCE_EXHAUSTED, "1000 bytes",
               "CL_MEM_OBJECT_ALLOCATION_FAILURE");
  shim_.lazy_failures = 1;
  const auto memory = Must(own->Allocate(kForever, 10));
  // The idle buffer was given up.
  EXPECT_EQ(host_.Counters()["opencl.buffers.created"], 2);
  EXPECT_OK(own->Write(kForever, {memory.get()}, "still here"));
  EXPECT_EQ(Fetch(*own, *memory, 10), "still here");
}

TEST_F(OpenCL, RefusesOptionsOutOfRange) {
  Set("staging_bytes", "0");
  EXPECT_ERROR(host_.OpenPlace(kForever, "opencl:0"), INVALID_ARGUMENT,
               "staging_bytes", "at least 4096");
}

TEST_F(OpenCL, AForkedChildIsRefusedAndDoesNotHang) {
  device();
  EXPECT_TRUE(InChild([] {
    EXPECT_ERROR(NewOpenCLHost().OpenPlace(kForever, "opencl:0"),
                 FAILED_PRECONDITION, "fork");
  }));
}

}  // namespace
}  // namespace mortise
