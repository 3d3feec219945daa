// Work that fails after its call has returned, and a device that is lost.

#include "rig.h"

namespace mortise {
namespace {

constexpr char kCrossEntropy[] = "SparseSoftmaxCrossEntropyWithLogits";

void ExpectLoss(const absl::Status& status, std::string_view cause) {
  EXPECT_ERROR(status, UNAVAILABLE, "lost", cause);
  EXPECT_EQ(ReasonOf(status), MORTISE_REASON_DEVICE_LOST);
}

TEST_F(OpenCL, ALateFailureNamesTheOpAndTheFirstBadValue) {
  std::vector<int64_t> indices(10'000, 1);
  indices[9000] = -1;
  indices[4321] = int64_t{1} << 40;
  Do({"Gather"}, {On<float>({3}, {1, 2, 3}), On<int64_t>({10'000}, indices)});
  EXPECT_ERROR(Synchronize(), INVALID_ARGUMENT, "Gather",
               "index 1099511627776, at position 4321, is not in [0, 3)");

  const Tensor inputs[] = {On<float>({2, 2}, {1, 2, 3, 4}),
                           On<int32_t>({2}, {0, INT32_MIN})};
  const auto outputs =
      Must(device().Execute(kForever, {kCrossEntropy}, inputs, 2));
  EXPECT_ERROR(Synchronize(), INVALID_ARGUMENT, kCrossEntropy,
               "label -2147483648, at position 1");
  for (const Tensor& output : outputs) {
    EXPECT_ERROR(output.Read<float>(kForever), INVALID_ARGUMENT, "poisoned");
  }

  Do({"Div"}, {On<int32_t>({2, 1}, {1, 2}), On<int32_t>({3}, {1, 2, 0})});
  EXPECT_ERROR(Synchronize(), INVALID_ARGUMENT, "Div", "element 2", "is 0");
  EXPECT_OK(Synchronize());
}

TEST_F(OpenCL, PoisonFollowsTheDataAndEndsWithTheMemory) {
  const Tensor x = On<int32_t>({2}, {6, 0});
  Tensor failed = Do({"Div"}, {x, x});
  // The second would fail by itself, on what the first has left.
  Tensor derived = Do({"Div"}, {x, Do({"Neg"}, {failed})});
  const Tensor apart = Do({"Neg"}, {x});
  const absl::Status status = apart.Read<int32_t>(kForever).status();
  EXPECT_ERROR(status, INVALID_ARGUMENT, "Div");
  EXPECT_THAT(std::string(MessageOf(status)), Not(HasSubstr("failures")));

  EXPECT_THAT(Values<int32_t>(apart), ElementsAre(-6, 0));
  EXPECT_ERROR(derived.Read<int32_t>(kForever), INVALID_ARGUMENT, "poisoned",
               "Div");
  EXPECT_ERROR(Try({"Neg"}, {failed}), INVALID_ARGUMENT, "poisoned", "Div");
  EXPECT_OK(Synchronize());

  failed = derived = Tensor();
  const int64_t created = host_.Counters()["opencl.buffers.created"];
  std::vector<Tensor> reused(3);
  for (Tensor& tensor : reused) {
    tensor = Do({"Neg"}, {x});
    EXPECT_THAT(Values<int32_t>(tensor), ElementsAre(-6, 0));
  }
  EXPECT_EQ(host_.Counters()["opencl.buffers.created"], created);
}

TEST_F(OpenCL, SeveralFailuresAreReportedTogetherAndEachKeepsItsCause) {
  const Tensor x = On<int32_t>({2}, {6, 0});
  Do({"Div"}, {x, x});
  const Tensor second = Do({"Gather"}, {x, x});
  EXPECT_ERROR(Synchronize(), INVALID_ARGUMENT, "Div", "first of 2 failures");
  EXPECT_OK(Synchronize());
  EXPECT_ERROR(second.Read<int32_t>(kForever), INVALID_ARGUMENT, "Gather",
               "index 6");
}

TEST_F(OpenCL, AFailedCommandPoisonsItsOutputAndTheDeviceGoesOn) {
  const Tensor x = On<float>({1, 1}, {3});
  shim_.kernel_state = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  const Tensor product = Do({"MatMul"}, {x, x});
  const Tensor derived = Do({"Neg"}, {product});
  EXPECT_ERROR(Synchronize(), RESOURCE_EXHAUSTED, "MatMul",
               "CL_MEM_OBJECT_ALLOCATION_FAILURE");
  EXPECT_ERROR(derived.Read<float>(kForever), RESOURCE_EXHAUSTED, "poisoned");
  EXPECT_THAT(Values<float>(Do({"MatMul"}, {x, x})), ElementsAre(9));
}

TEST_F(OpenCL, WorkThatTheDriverItselfFailsIsReported) {
  const Tensor x = On<float>({}, {3});
  EXPECT_THAT(Values<float>(Do({"Neg"}, {x})), ElementsAre(-3));
  shim_.Hold();
  const Tensor failed = Do({"Neg"}, {x});
  shim_.Open(CL_INVALID_OPERATION);
  EXPECT_ERROR(Synchronize(), INTERNAL, "Neg", "a command failed");
  EXPECT_ERROR(failed.Read<float>(kForever), INTERNAL, "poisoned");
  EXPECT_THAT(Values<float>(Do({"Neg"}, {x})), ElementsAre(-3));
}

TEST_F(OpenCL, ACommandThatIsRefusedFailsItsCallAlone) {
  const Tensor x = On<float>({}, {3});
  shim_.kernel_refusal = CL_OUT_OF_RESOURCES;
  EXPECT_ERROR(Try({"Neg"}, {x}), RESOURCE_EXHAUSTED, "CL_OUT_OF_RESOURCES");
  shim_.kernel_refusal = CL_SUCCESS;
  EXPECT_THAT(Values<float>(Do({"Neg"}, {x})), ElementsAre(-3));
}

TEST_F(OpenCL, AQueueThatWorksNoMoreIsALostDevice) {
  const Tensor x = On<float>({}, {3});
  const auto other = OpenDirectly();
  shim_.kernel_state = shim_.marker_refusal = CL_OUT_OF_RESOURCES;
  Do({"Neg"}, {x});
  ExpectLoss(Synchronize(), "Neg");
  shim_.marker_refusal = CL_SUCCESS;
  ExpectLoss(Synchronize(), "Neg");
  ExpectLoss(x.Read<float>(kForever).status(), "Neg");
  ExpectLoss(Try({"Exp"}, {x}).status(), "Neg");
  ExpectLoss(device().Create<float>(kForever, {}, {1}).status(), "Neg");
  ExpectLoss(other->Synchronize(kForever), "another of its queues");

  // To open it anew is to try with a new context.
  const Place again = Must(NewOpenCLHost().OpenPlace(kForever, "opencl:0"));
  const Tensor one = Must(again.Create<float>(kForever, {}, {1}));
  EXPECT_THAT(Values<float>(Must(again.Run(kForever, {"Neg"}, {one}))),
              ElementsAre(-1));
}

TEST_F(OpenCL, ADriverThatHasDroppedTheDeviceIsBelievedAtOnce) {
  const Tensor x = On<float>({}, {3});
  shim_.kernel_refusal = CL_DEVICE_NOT_AVAILABLE;
  ExpectLoss(Try({"Neg"}, {x}).status(), "CL_DEVICE_NOT_AVAILABLE");
  ExpectLoss(Synchronize(), "CL_DEVICE_NOT_AVAILABLE");
}

}  // namespace
}  // namespace mortise
