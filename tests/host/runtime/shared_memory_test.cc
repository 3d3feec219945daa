// mortise_tensor_borrow and mortise_tensor_locate.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "support/tensors.h"

namespace mortise {
namespace {

class SharedMemory : public OnCpu {
 protected:
  // Enough that a copy to another device shares them too.
  static constexpr int64_t kCount = 20'000;

  absl::StatusOr<Tensor> Lend(const Place& place, int64_t skipped = 0,
                              int64_t count = kCount) {
    const TensorType type{kFloat32, {count}};
    const mortise_tensor_type lowered = ToC(type);
    mortise_tensor* tensor = nullptr;
    MORTISE_RETURN_IF_ERROR(Invoke(kForever, [&](mortise_call* call) {
      return mortise_tensor_borrow(
          call, place.get(), &lowered, values_.data() + skipped,
          kCount * sizeof(float), &releases_,
          [](void* releases) { ++*static_cast<std::atomic<int>*>(releases); },
          &tensor, &shared_);
    }));
    return Tensor(mortise_host_runtime(), tensor);
  }

  static absl::StatusOr<const void*> AddressOf(const Tensor& tensor) {
    mortise_dlpack_location location{sizeof location, nullptr, 0, 0};
    MORTISE_RETURN_IF_ERROR(Invoke(kForever, [&](mortise_call* call) {
      return mortise_tensor_locate(call, tensor.get(), &location);
    }));
    EXPECT_EQ(location.device_type, 1);
    return location.data;
  }

  const std::vector<float> values_ = std::vector<float>(kCount + 1, 3);
  std::atomic<int> releases_ = 0;
  uint64_t shared_ = 2;
};

TEST_F(SharedMemory, LastsThroughViewsAndCopiesAndIsReleasedOnAnyThread) {
  Tensor tensor = Must(Lend(cpu_));
  EXPECT_EQ(shared_, 1U);
  tensor = Must(
      cpu_.Run(kForever, {"Reshape", {{"shape", Integers{2, -1}}}}, {tensor}));
  tensor = Must(Must(Tape::Create()).Watch(tensor));
  EXPECT_EQ(Must(AddressOf(tensor)), values_.data());
  for (const char* name : {"cpu:1", "cpu:2", "cpu:0"}) {
    tensor = Must(tensor.CopyTo(kForever, Open(name)));
    EXPECT_EQ(Must(AddressOf(tensor)), values_.data());
  }
  EXPECT_EQ(releases_, 0);
  std::thread([&] { tensor = {}; }).join();
  EXPECT_EQ(releases_, 1);
}

TEST_F(SharedMemory, WhatCannotBeSharedIsCopiedAndReleasedAtOnce) {
  Must(host_.Load(TestPlugin("async"), MORTISE_LOAD_ISOLATED));
  int calls = 0;
  for (const auto& [name, skipped] : {std::pair{"cpu:0", 1}, {"async:0", 0}}) {
    const Tensor tensor = Must(Lend(Open(name), skipped));
    EXPECT_EQ(shared_, 0U);
    EXPECT_EQ(releases_, ++calls);
    EXPECT_THAT(Must(tensor.Read<float>(kForever)), ::testing::Each(3));
  }
  EXPECT_ERROR(Lend(cpu_, 0, 2), INVALID_ARGUMENT, "8 bytes, not 80000");
  EXPECT_EQ(releases_, 3);
  EXPECT_ERROR(Lend(Place()), INVALID_ARGUMENT, "NULL");
  EXPECT_EQ(releases_, 4);
  EXPECT_ERROR(
      AddressOf(Must(Must(Lend(cpu_)).CopyTo(kForever, Open("async")))),
      UNIMPLEMENTED, "async:0");
}

TEST_F(SharedMemory, AFunctionNeverWritesOverIt) {
  const Function doubled =
      Must(Function::Trace(kForever, host_, "doubled", {{kFloat32, {kCount}}},
                           1, [](OpChain& ops, const Tensors& x) -> Tensors {
                             Tensor sum = x[0];
                             for (int i = 0; i < 4; ++i)
                               sum = ops("Add", {sum, sum});
                             return {sum};
                           }));
  // On cpu:1, the function holds the only reference to its copy of the input.
  for (const char* name : {"cpu:0", "cpu:1"}) {
    const Tensor sum =
        Must(Open(name).Run(kForever, {"doubled"}, {Must(Lend(cpu_))}));
    EXPECT_THAT(Must(sum.Read<float>(kForever)), ::testing::Each(48));
    EXPECT_THAT(values_, ::testing::Each(3));
  }
  EXPECT_EQ(releases_, 2);
}

TEST_F(SharedMemory, AForkedChildNeitherLocatesNorReleasesIt) {
  Tensor tensor = Must(Lend(cpu_));
  const pid_t child = fork();
  if (child == 0) {
    const bool refused = absl::IsFailedPrecondition(AddressOf(tensor).status());
    tensor = {};
    _exit(refused && releases_ == 0 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace mortise
