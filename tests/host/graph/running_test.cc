// Running a graph: donated inputs, and a compiler that fails.

#include "graph_fixture.h"

namespace mortise {
namespace {

class GraphDonation : public ::testing::Test {
 protected:
  // Gives the sum of 1 and the input, and whether it took the input's memory.
  std::pair<Tensor, bool> Increment(const Tensor& input,
                                    uint8_t donated = MORTISE_DONATE) const {
    const void* before = AddressOf(input);
    const Tensor sum = Must(
        increment_.Call(kForever, bench_.place, {&input, 1}, {&donated, 1}))[0];
    return {sum, AddressOf(sum) == before};
  }
  static const void* AddressOf(const Tensor& tensor) {
    auto location = NewStruct<mortise_dlpack_location>();
    Must(Invoke(kForever, [&](mortise_call* call) {
      return mortise_tensor_locate(call, tensor.get(), &location);
    }));
    return location.data;
  }
  Tensor Reshaped(const Tensor& tensor, const Integers& shape) const {
    return Must(
        bench_.place.Run(kForever, {"Reshape", {{"shape", shape}}}, {tensor}));
  }
  Tensor Lend(std::span<float> bytes) const {
    const TensorType type{kFloat32, {2}};
    const mortise_tensor_type c_type = ToC(type);
    mortise_tensor* tensor = nullptr;
    Must(Invoke(kForever, [&](mortise_call* call) {
      return mortise_tensor_borrow(call, bench_.place.get(), &c_type,
                                   bytes.data(), bytes.size_bytes(), nullptr,
                                   nullptr, &tensor, nullptr);
    }));
    return {mortise_host_runtime(), tensor};
  }

  const GraphBench bench_{{{"base", BundledPlugin("cpu")}}};
  const Function increment_ = bench_.Trace(
      {{kFloat32, {2}}}, [](auto&, auto& x) { return Terms{x[0] + 1}; });
};

TEST_F(GraphDonation, UpdatesInPlaceCallAfterCall) {
  Tensor cache = Reshaped(bench_.Of({1, 2}, {0, 10}), {2});
  for (int i = 0; i < 3; ++i) {
    auto [next, is_in_place] = Increment(cache);
    EXPECT_TRUE(is_in_place);
    cache = std::move(next);
  }
  EXPECT_THAT(ValuesOf(cache), ElementsAre(3, 13));
  EXPECT_EQ(bench_.Count("copied"), 0);
  EXPECT_EQ(mortise_tensor_is_unshared(cache.get()), 1);
}

TEST_F(GraphDonation, SparesATensorThatAnyoneElseCanSee) {
  const auto spares = [&](const Tensor& input, const Tensor& witness,
                          uint8_t donated = MORTISE_DONATE) {
    EXPECT_THAT(ValuesOf(Increment(input, donated).first), ElementsAre(2, 3));
    EXPECT_THAT(ValuesOf(witness), ElementsAre(1, 2));
  };
  const auto fresh = [&] { return bench_.Of({2}, {1, 2}); };
  const Tensor kept = fresh(), twice = fresh(), viewed = fresh(),
               owner = fresh();
  spares(kept, kept, MORTISE_KEEP);
  spares(twice, Tensor(twice));
  spares(viewed, Reshaped(viewed, {2, 1}));
  spares(Reshaped(owner, {2}), owner);
  const Tensor view = Reshaped(fresh(), {2});
  spares(view, Tensor(view));
  EXPECT_EQ(bench_.Count("copied"), 4);
  EXPECT_EQ(mortise_tensor_is_unshared(Reshaped(owner, {2}).get()), 0);
}

TEST_F(GraphDonation, SparesATensorThatIsGivenTwice) {
  const Function function = bench_.Trace(
      {{kFloat32, {2}}, {kFloat32, {2}}},
      [](auto&, auto& x) {
        return Terms{x[0] + 1, x[1]};
      },
      2);
  const Tensor input = bench_.Of({2}, {1, 2});
  mortise_tensor *inputs[] = {input.get(), input.get()}, *outputs[2] = {};
  const uint8_t donated[] = {MORTISE_DONATE, MORTISE_KEEP};
  Must(Invoke(kForever, [&](mortise_call* call) {
    return mortise_function_call(call, function.get(), bench_.place.get(),
                                 inputs, donated, 2, outputs, 2);
  }));
  EXPECT_THAT(ValuesOf({mortise_host_runtime(), outputs[0]}),
              ElementsAre(2, 3));
  EXPECT_THAT(ValuesOf({mortise_host_runtime(), outputs[1]}),
              ElementsAre(1, 2));
}

TEST_F(GraphDonation, WritesToLentBytesOnlyIfTheLenderSaysSo) {
  alignas(8) float bytes[] = {1, 2};
  EXPECT_EQ(mortise_tensor_is_unshared(Lend(bytes).get()), 0);
  EXPECT_FALSE(Increment(Lend(bytes)).second);
  EXPECT_THAT(bytes, ElementsAre(1, 2));
  EXPECT_TRUE(Increment(Lend(bytes), MORTISE_DONATE_LOAN).second);
  EXPECT_THAT(bytes, ElementsAre(2, 3));
}

TEST_F(GraphDonation, RefusesFlagsThatMeanNothing) {
  const Tensors x = {bench_.Of({2}, {1})};
  const uint8_t flags[] = {3, 0};
  EXPECT_ERROR(increment_.Call(kForever, bench_.place, x, {flags, 1}),
               INVALID_ARGUMENT, "donated[0] is 3");
  EXPECT_ERROR(increment_.Call(kForever, bench_.place, x, flags),
               INVALID_ARGUMENT, "2 flags");
}

TEST(GraphFailures, AGroupThatDoesNotCompileRunsOpByOpAndSaysWhy) {
  for (const uint64_t flags : {uint64_t{0}, uint64_t{MORTISE_LOAD_ISOLATED}}) {
    GraphBench bench({{"failing", "Abs"}, {"except", "Neg"}}, flags);
    const Function function =
        bench.Trace({{kFloat32, {2}}}, [](auto&, auto& x) {
          return Terms{(-(x[0] * x[0]) + 1).Apply("Abs")};
        });
    for (int round = 0; round < 2; ++round) {
      EXPECT_THAT(ValuesOf(bench.Call(function, {bench.Of({2}, {2, 3})})[0]),
                  ElementsAre(3, 8));
    }
    EXPECT_EQ(bench.Count("compiled"), 1);
    EXPECT_EQ(bench.Count("failed"), 1);
    EXPECT_THAT(bench.log.lines(),
                ElementsAre(AllOf(HasSubstr("2 nodes (Abs, Add)"),
                                  HasSubstr("stumbled over Abs"))));
  }
}

TEST(GraphFailures, AFailureToSelectIsCountedOnce) {
  const GraphBench bench({{"fault_rate", "1"}, {"fault_operations", "select"}});
  const Tensors y = bench.Run({bench.Of({}, {0})}, [](auto&, auto& x) {
    return Terms{x[0].Apply("Sigmoid") * x[0] + 1};
  });
  EXPECT_THAT(ValuesOf(y[0]), ElementsAre(1));
  EXPECT_EQ(bench.Count("failed"), 1);
  EXPECT_EQ(bench.Count("compiled"), 0);
}

TEST(GraphFailures, ATapeStillSeesEachOp) {
  const GraphBench bench;
  const Function square = bench.Trace(
      {{kFloat32, {}}}, [](auto&, auto& x) { return Terms{x[0] * x[0]}; });
  const Tape tape = Must(Tape::Create());
  const Tensor x = Must(tape.Watch(bench.Of({}, {3})));
  EXPECT_THAT(ValuesOf(Must(
                  tape.Gradient(kForever, bench.Call(square, {x})[0], {x}))[0]),
              ElementsAre(6));
}

}  // namespace
}  // namespace mortise
