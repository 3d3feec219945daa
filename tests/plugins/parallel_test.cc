#include "support/testing.h"

namespace mortise {
namespace {

using Rows = std::vector<std::vector<float>>;

class Parallel : public ::testing::Test {
 protected:
  Place Open(std::string_view name) {
    return Must(host_.OpenPlace(kForever, name));
  }

  template <typename T = float>
  Tensor Plain(const std::vector<T>& values) {
    return Must(
        Open("cpu:0").Create<T>(kForever, {std::ssize(values)}, values));
  }

  Tensor Pack(const Place& place, const Rows& rows) {
    std::vector<Tensor> parts;
    for (const auto& row : rows) parts.push_back(Plain(row));
    return Must(place.Run(kForever, {"Pack"}, parts));
  }

  // The values on all the hardware, in order.
  static Rows Leaves(const absl::StatusOr<Tensor>& result) {
    const Tensor tensor = Must(result);
    const std::vector<Place> components = tensor.place().components();
    if (components.empty()) return {Must(tensor.Read<float>(kForever))};
    const auto parts = Must(tensor.place().Execute(
        kForever, {"Unpack"}, {&tensor, 1}, components.size()));
    Rows rows;
    for (size_t i = 0; i < parts.size(); ++i) {
      EXPECT_EQ(parts[i].place(), components[i]);
      for (const auto& row : Leaves(parts[i])) rows.push_back(row);
    }
    return rows;
  }

  static absl::StatusOr<Tensor> Reduce(const Tensor& x, const char* reduction) {
    return x.place().Run(kForever, {"AllReduce", {{"reduction", reduction}}},
                         {x});
  }

  const Host host_ = NewHost({"async"});
  const Place pair_ = Open("parallel(cpu:1,async:0)");
};

TEST_F(Parallel, ReducesAcrossUnlikeHardware) {
  EXPECT_EQ(Leaves(Reduce(Pack(pair_, {{1}, {2}}), "sum")), (Rows{{3}, {3}}));
  const Tensor x = Pack(pair_, {{7}, {9}});
  EXPECT_EQ(Leaves(Reduce(x, "product")), (Rows{{63}, {63}}));
  EXPECT_EQ(Leaves(Reduce(x, "min")), (Rows{{7}, {7}}));
  EXPECT_EQ(Leaves(Reduce(x, "max")), (Rows{{9}, {9}}));
  EXPECT_EQ(Leaves(Reduce(x, "mean")), (Rows{{8}, {8}}));
  EXPECT_EQ(Leaves(Reduce(Pack(pair_, {{}, {}}), "mean")), (Rows{{}, {}}));
  EXPECT_ERROR(Reduce(x, "median"), INVALID_ARGUMENT, "'median'",
               "sum, product");
}

TEST_F(Parallel, NeverCopiesInOrOutUnasked) {
  const Tensor x = Pack(pair_, {{3}, {-2}});
  EXPECT_ERROR(pair_.Run(kForever, {"Add"}, {x, Plain({20})}), INVALID_ARGUMENT,
               "Replicate");
  EXPECT_ERROR(x.Read<float>(kForever), INVALID_ARGUMENT, "Unpack");
  EXPECT_ERROR(x.CopyTo(kForever, Open("cpu:0")), INVALID_ARGUMENT, "Unpack");
  EXPECT_ERROR(Plain({1}).CopyTo(kForever, pair_), INVALID_ARGUMENT,
               "Replicate");
  const Tensor twenty = Must(pair_.Run(kForever, {"Replicate"}, {Plain({20})}));
  EXPECT_EQ(Leaves(pair_.Run(kForever, {"Add"}, {twenty, x})),
            (Rows{{23}, {18}}));
}

TEST_F(Parallel, PacksExactlyOneTensorOfOneDTypeForEachComponent) {
  const Tensor x = Pack(pair_, {{1}, {2}});
  EXPECT_ERROR(pair_.Run(kForever, {"Pack"}, {Plain({1})}), INVALID_ARGUMENT,
               "must be 2");
  EXPECT_ERROR(pair_.Run(kForever, {"Pack"}, {Plain({1}), Plain<double>({1})}),
               INVALID_ARGUMENT, "dtype");
  EXPECT_ERROR(pair_.Run(kForever, {"Pack"}, {x, x}), INVALID_ARGUMENT,
               "already");
  EXPECT_ERROR(pair_.Run(kForever, {"Unpack"}, {x}), INVALID_ARGUMENT,
               "outputs must be 2");
}

TEST_F(Parallel, ComponentsMayDifferInShape) {
  const Tensor x = Pack(pair_, {{1, 2}, {3}});
  EXPECT_THAT(x.type().shape, ElementsAre(-1));
  EXPECT_EQ(Leaves(pair_.Run(kForever, {"Sum"}, {x})), (Rows{{3}, {3}}));
  EXPECT_ERROR(Reduce(x, "sum"), INVALID_ARGUMENT, "differ in shape");
  EXPECT_ERROR(x.Read<float>(kForever), INVALID_ARGUMENT, "Unpack");
}

TEST_F(Parallel, TheLowestFailingComponentIsNamedAndTheDeviceGoesOn) {
  const Place three = Open("parallel(cpu:0,cpu:1,cpu:2)");
  const Tensor x = Must(three.Run(
      kForever, {"Pack"},
      {Plain<int32_t>({1}), Plain<int32_t>({0}), Plain<int32_t>({0})}));
  EXPECT_ERROR(three.Run(kForever, {"Div"}, {x, x}), INVALID_ARGUMENT,
               "Div on cpu:1");
  EXPECT_EQ(Leaves(Reduce(Pack(three, {{1}, {2}, {3}}), "sum")),
            (Rows{{6}, {6}, {6}}));
}

TEST_F(Parallel, Nests) {
  const Place outer =
      Open("parallel(parallel(cpu:0,cpu:1),parallel(cpu:2,async:1))");
  const std::vector<Place> inner = outer.components();
  const Tensor x =
      Must(outer.Run(kForever, {"Pack"},
                     {Pack(inner[0], {{1}, {2}}), Pack(inner[1], {{3}, {6}})}));
  const Tensor ten = Must(outer.Run(kForever, {"Replicate"}, {Plain({10})}));
  EXPECT_EQ(Leaves(outer.Run(kForever, {"Mul"}, {x, ten})),
            (Rows{{10}, {20}, {30}, {60}}));
  EXPECT_EQ(Leaves(Reduce(x, "mean")), (Rows{{2}, {4}, {2}, {4}}));
}

TEST_F(Parallel, DoesNotReduceAcrossComponentsNestedUnlike) {
  const Place uneven = Open("parallel(parallel(cpu:0,cpu:1),cpu:2)");
  EXPECT_ERROR(Reduce(Pack(uneven, {{1}, {2}}), "sum"), UNIMPLEMENTED,
               "not nested alike");
}

TEST_F(Parallel, TakesCallsFromManyThreads) {
  OnThreads(4, [&](int index) {
    const auto value = static_cast<float>(index);
    for (int round = 0; round < 25; ++round) {
      EXPECT_EQ(Leaves(Reduce(Pack(pair_, {{value}, {1}}), "sum")),
                (Rows{{value + 1}, {value + 1}}));
    }
  });
}

}  // namespace
}  // namespace mortise
