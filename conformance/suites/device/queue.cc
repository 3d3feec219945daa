// A device's memory and queue.

#include <algorithm>

#include "suites/device/bench.h"
#include "suites/resources.h"

namespace mortise::conformance {
namespace {

constexpr int64_t kCount = 4096;

std::string Floats(float value) {
  return BytesOf(std::vector<float>(kCount, value));
}

void AllocationsAreApart(Bench& bench) {
  std::vector<std::pair<std::unique_ptr<Memory>, std::string>> held;
  for (int round = 0; round < 3; ++round) {
    for (const size_t size : {1, 0, 7, 64, 65, 4096, 65'537, 0, 1}) {
      const std::string bytes = Pattern(size, held.size() + round * 100);
      held.emplace_back(bench.Upload(bytes), bytes);
    }
    held.erase(held.begin() + round, held.begin() + round + 4);
  }
  for (const auto& [memory, bytes] : held) {
    ExpectBytes(bench.Read({memory.get()}, bytes.size()), bytes,
                "an allocation, after others were written");
  }
}

void TooMuch(Bench& bench) {
  for (const uint64_t size : {uint64_t{1} << 60, UINT64_MAX}) {
    ExpectRefusal(bench.device().Allocate({}, size).status(),
                  {MORTISE_RESOURCE_EXHAUSTED},
                  Cat("allocate ", size, " bytes"));
  }
  ExpectBytes(bench.Read({bench.Upload("still works").get()}, 11),
              "still works", "a transfer afterwards");
}

void TransferSizes(Bench& bench) {
  for (const size_t size : {0, 1, 4097, 65'537, (8 << 20) + 1}) {
    const std::string bytes = Pattern(size, size);
    const auto first = bench.Upload(bytes);
    const auto second = bench.Allocate(size);
    Must(bench.device().Copy({}, {first.get()}, {second.get()}, size), "copy");
    ExpectBytes(bench.Read({second.get()}, size), bytes,
                "write, copy and read");
  }
}

void TransferOffsets(Bench& bench) {
  std::string model = Pattern(1000);
  const auto memory = bench.Upload(model);
  bench.Write({memory.get(), 3}, "written");
  model.replace(3, 7, "written");
  bench.Write({memory.get(), 1000}, "");
  Must(bench.device().Copy({}, {memory.get(), 1}, {memory.get(), 501}, 333),
       "copy within one allocation");
  model.replace(501, 333, model.substr(1, 333));
  ExpectBytes(bench.Read({memory.get()}, 1000), model, "the whole allocation");
  ExpectBytes(bench.Read({memory.get(), 499}, 13), model.substr(499, 13),
              "read at offset 499");
}

void WriteConsumes(Bench& bench) {
  const auto memory = bench.Allocate(1 << 20);
  for (int round = 0; round < 8; ++round) {
    std::string bytes = Pattern(1 << 20, round);
    bench.Write({memory.get()}, bytes);
    std::fill(bytes.rbegin(), bytes.rend(), 'X');
    ExpectBytes(bench.Read({memory.get()}, bytes.size()),
                Pattern(1 << 20, round),
                "reading after the written data was overwritten");
  }
}

void TransfersInOrder(Bench& bench) {
  constexpr size_t kSize = 1000;
  constexpr size_t kSlots = 32;
  const auto source = bench.Allocate(kSize);
  const auto slots = bench.Allocate(kSize * kSlots);
  std::string expected;
  for (size_t i = 0; i < kSlots; ++i) {
    expected += Pattern(kSize, i);
    bench.Write({source.get()}, Pattern(kSize, i));
    Must(bench.device().Copy({}, {source.get()}, {slots.get(), i * kSize},
                             kSize),
         "copy");
  }
  ExpectBytes(bench.Read({slots.get()}, expected.size()), expected,
              "copies of one source, each made after a new write to it");
}

void KernelsInOrder(Bench& bench) {
  constexpr int kLaunches = 32;
  auto kernel = bench.Require(Elementwise("Add", kFloat32, kCount));
  bench.trial().BlameCrashOn(Rule::kQueueOrder);
  auto total = bench.Upload(Floats(0));
  for (int i = 0; i < kLaunches; ++i) {
    const auto one = bench.Upload(Floats(1));
    auto next = bench.Allocate(kCount * sizeof(float));
    Must(bench.Launch(*kernel, {{total.get()}, {one.get()}}, {next.get()}),
         "launch");
    total = std::move(next);
  }
  kernel.reset();
  ExpectBytes(
      bench.Read({total.get()}, kCount * sizeof(float)), Floats(kLaunches),
      "a chain of additions whose inputs and kernel were freed at once");
}

void LateFailure(Bench& bench) {
  const auto divide = bench.Require(Elementwise("Div", kInt32, 2));
  const auto good = bench.Upload(BytesOf<int32_t>({6, 3}));
  const auto zero = bench.Upload(BytesOf<int32_t>({2, 0}));
  const auto failed = bench.Allocate(8);
  const auto derived = bench.Allocate(8);
  Device& device = bench.device();
  constexpr Refusal kInvalid{MORTISE_INVALID_ARGUMENT};
  const absl::Status launched =
      bench.Launch(*divide, {{good.get()}, {zero.get()}}, {failed.get()});
  ExpectRefusal(launched.ok() ? device.Synchronize({}) : launched, kInvalid,
                "dividing by zero, and synchronize",
                launched.ok() ? Rule::kLateFailure : Rule::kKernelValues);
  Must(device.Synchronize({}), "synchronize, once the failure was reported");
  if (launched.ok()) {
    char bytes[8];
    for (int i = 0; i < 2; ++i) {
      Expect(!device.Read({}, {failed.get()}, bytes).ok(),
             "reading the output of the failed kernel", "an error", "OK");
    }
    Expect(
        !bench.Launch(*divide, {{failed.get()}, {good.get()}}, {derived.get()})
                .ok() ||
            !device.Read({}, {derived.get()}, bytes).ok(),
        "work on the output of the failed kernel", "an error", "OK");
    device.Synchronize({}).IgnoreError();
  }
  const auto fresh = bench.Allocate(8);
  Must(bench.Launch(*divide, {{good.get()}, {good.get()}}, {fresh.get()}),
       "launch after the failure");
  ExpectBytes(bench.Read({fresh.get()}, 8), BytesOf<int32_t>({1, 1}),
              "a division after the failure");
}

void MemoryStatistics(Bench& bench) {
  constexpr uint64_t kSize = 4 << 20;
  if (absl::IsUnimplemented(bench.device().GetMemoryStats({}).status())) {
    Skip("has no memory_stats");
  }
  const auto in_use = [&] {
    Must(bench.device().Synchronize({}), "synchronize");
    return Must(bench.device().GetMemoryStats({}), "memory_stats").bytes_in_use;
  };
  auto memory = bench.Allocate(kSize);
  const uint64_t held = in_use();
  Expect(held >= kSize, "bytes_in_use", Cat("at least ", kSize), Cat(held));
  memory.reset();
  const uint64_t left = in_use();
  Expect(left <= held - kSize, "bytes_in_use after free",
         Cat("at most ", held - kSize), Cat(left));
}

void Locate(Bench& bench) {
  constexpr int32_t kHostMemory = 1;
  for (const size_t size : {1, 3, 1000}) {
    const std::string bytes = Pattern(size, size);
    const auto memory = bench.Upload(bytes);
    Must(bench.device().Synchronize({}), "synchronize");
    const auto located = bench.device().Locate({}, *memory);
    if (absl::IsUnimplemented(located.status())) Skip("has no locate");
    const Location location = Must(located, "locate");
    Expect(location.data && location.device_type > 0, "locate",
           "an address and a device type", "one of them unset");
    if (location.device_type != kHostMemory) continue;
    bench.trial().BlameCrashOn(Rule::kLocate);
    ExpectBytes({static_cast<const char*>(location.data), size}, bytes,
                "the host memory that locate points to");
    ExpectNumber(
        static_cast<int64_t>(reinterpret_cast<uintptr_t>(location.data) % 8), 0,
        "the address, modulo 8", Rule::kAllocate);
  }
}

void Exercise(Bench& bench, float value) {
  const auto input = bench.Upload(Floats(value));
  const auto output = bench.Upload(Floats(2 * value));
  if (const auto add = bench.Prepare(Elementwise("Add", kFloat32, kCount))) {
    Must(bench.Launch(*add, {{input.get()}, {input.get()}}, {output.get()}),
         "launch");
  }
  ExpectBytes(bench.Read({output.get()}, kCount * sizeof(float)),
              Floats(2 * value), "this queue's result");
}

void QueuesOnThreads(Bench& bench) {
  const uint64_t count = Must(bench.driver().Enumerate({}), "enumerate");
  Expect(count > bench.index(), "enumerate", Cat("above ", bench.index()),
         Cat(count));
  Concurrently(4, [&](int thread) {
    Bench own(bench, thread < 2 ? bench.index() : thread % count);
    for (int i = 0; i < 20; ++i) {
      Exercise(own, static_cast<float>(thread * 100 + i));
    }
  });
}

void CloseLeavesOthers(Bench& bench) {
  bench.trial().BlameCrashOn(Rule::kReleaseOrder);
  const auto memory = bench.Upload("kept");
  Concurrently(1, [&](int) {
    Bench other(bench, bench.index());
    other.Upload(Pattern(1 << 20));
  });
  ExpectBytes(bench.Read({memory.get()}, 4), "kept",
              "reading after another queue was closed with work in it");
}

void Leaks(Trial& trial) {
  PrepareForLeakCheck(trial);
  Bench lasting(trial);
  ExpectNoLeak([&] {
    Bench brief(trial);
    for (Bench* bench : {&lasting, &brief}) {
      Exercise(*bench, 1);
      Must(bench->device().Synchronize({}), "synchronize");
    }
  });
}

void ExitWithWorkQueued(Bench& bench) {
  const auto input = bench.Upload(Floats(1));
  const auto output = bench.Allocate(kCount * sizeof(float));
  const auto add = bench.Prepare(Elementwise("Add", kFloat32, kCount));
  for (int i = 0; add && i < 100; ++i) {
    Must(bench.Launch(*add, {{input.get()}, {input.get()}}, {output.get()}),
         "launch");
  }
  bench.trial().Exit();
}

}  // namespace

std::vector<Case> DeviceCases() {
  std::vector<Case> cases;
  AddCase(cases, "allocate/apart", Rule::kAllocate,
          "Allocations of many sizes, 0 included, do not overlap.",
          AllocationsAreApart);
  AddCase(cases, "allocate/too-much", Rule::kAllocate,
          "Too much is RESOURCE_EXHAUSTED, and the device goes on working.",
          TooMuch);
  AddCase(cases, "transfer/sizes", Rule::kTransfer,
          "From 0 bytes to 8 MiB go whole through write, copy and read.",
          TransferSizes);
  AddCase(cases, "transfer/offsets", Rule::kTransfer,
          "Transfers at odd offsets move those bytes and no others.",
          TransferOffsets);
  AddCase(cases, "transfer/consumed", Rule::kTransfer,
          "The caller may reuse its data as soon as write returns.",
          WriteConsumes);
  AddCase(cases, "queue/transfers", Rule::kQueueOrder,
          "Writes and copies take effect in the order of the calls.",
          TransfersInOrder);
  AddCase(cases, "queue/kernels", Rule::kQueueOrder,
          "Launches, frees and the release of a kernel take effect in order.",
          KernelsInOrder);
  AddCase(cases, "queue/failure", Rule::kLateFailure,
          "A kernel's failure is reported once; if late, it poisons the "
          "output; and the device goes on working.",
          LateFailure);
  AddCase(cases, "memory/stats", Rule::kMemoryStats,
          "bytes_in_use follows allocate and free.", MemoryStatistics);
  AddCase(cases, "memory/locate", Rule::kLocate,
          "locate points to the memory's first byte, which is aligned.",
          Locate);
  AddCase(cases, "threads/queues", Rule::kAnyThread,
          "Threads can open and use queues of one instance at once.",
          QueuesOnThreads);
  AddCase(cases, "release/other-queue", Rule::kReleaseOrder,
          "Closing one queue does not disturb another.", CloseLeavesOthers);
  AddCase(cases, "unknown/interface", Rule::kFindInterface,
          "An interface that the plugin does not know is not found.",
          [](Bench& bench) {
            Expect(!bench.driver().FindInterface("com.example.unknown/1").table,
                   "find_interface", "NULL", "a table");
          });
  AddCase(cases, "exit/work-queued", Rule::kExit,
          "The process can exit with memory held and work queued.",
          ExitWithWorkQueued);
  cases.push_back(
      {"leaks/handles", Rule::kNoLeak,
       "Instances, queues, memory and kernels leave nothing behind.", Leaks});
  AddKernelCases(cases);
  return cases;
}

}  // namespace mortise::conformance
