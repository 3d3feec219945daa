#include "support/tensors.h"

namespace mortise {
namespace {

constexpr int64_t kVast = int64_t{1} << 60;

class ShapeRules : public OnCpu {
 protected:
  // A shape alone stands for float32.
  struct Input {
    Shape shape;
    DType dtype = kFloat32;
  };

  absl::StatusOr<Tensors> Try(const Op& op, const std::vector<Input>& inputs,
                              size_t output_count = 1) {
    Tensors tensors;
    for (const Input& input : inputs) {
      tensors.push_back(
          Must(Array::Of({input.dtype, input.shape}).CreateOn(kForever, cpu_)));
    }
    return cpu_.Execute(kForever, op, tensors, output_count);
  }

  void Refuses(const Op& op, const std::vector<Input>& inputs,
               std::string_view cause, size_t output_count = 1) {
    EXPECT_ERROR(Try(op, inputs, output_count), INVALID_ARGUMENT,
                 op.name + " on cpu:0", cause);
  }

  static Input Of(Shape shape, DType dtype = kFloat32) {
    return {std::move(shape), dtype};
  }

  const Attribute window_{"window", Integers{2, 2}};
};

TEST_F(ShapeRules, NameTheOpTheAttributesAndTheTypes) {
  EXPECT_EQ(
      Try({"Sum", {{"axes", Integers{2}}}}, {Of({2, 3})}).status().message(),
      "Sum on cpu:0: there is no axis 2, in Sum(axes=[2], keep_dims=0) of "
      "float32[2,3]");
}

TEST_F(ShapeRules, RefuseBadAttributes) {
  Refuses({"Frob"}, {}, "no op named");
  Refuses({"frob"}, {}, "no function named");
  Refuses({"Neg", {{"fast", 1}}}, {Of({2})}, "'fast'");
  Refuses({"Cast"}, {Of({2})}, "dtype is required");
  Refuses({"Cast", {{"dtype", "complex64"}}}, {Of({2})}, "not one of");
  Refuses({"MatMul", {{"transpose_a", 2}}}, {}, "not 0 or 1");
  Refuses({"Sum", {{"axes", 0}}}, {Of({2})}, "list of integers");
  Refuses({"Sum", {{"axes", Integers{0, -1}}}}, {Of({2})}, "twice");
  Refuses({"Sum", {{"axes", Integers(2000)}}}, {Of({2})}, "more than 1024");
  Refuses({"Transpose", {{"perm", Integers{0, 0}}}}, {Of({2, 2})}, "once");
  Refuses({"Reshape", {{"shape", Integers{-1, -1}}}}, {Of({4})}, "at most");
  Refuses({"Reshape", {{"shape", Integers{-1, 0}}}}, {Of({0})}, "no size fits");
  Refuses({"Slice", {{"begin", Integers{1}}, {"size", Integers{INT64_MAX}}}},
          {Of({4})}, "within axis 0");
  Refuses({"Pad", {{"paddings", Integers{3, 0}}, {"mode", "REFLECT"}}},
          {Of({3})}, "too short");
  Refuses({"Pad", {{"paddings", Integers{-1, 0}}}}, {Of({3})}, "negative");
  Refuses({"StatelessRandomUniformInt", {{"shape", Integers{}}, {"maxval", 0}}},
          {Of({2}, kInt32)}, "less than maxval");
  Refuses({"Broadcast", {{"root", 1}}}, {Of({2})}, "one replica");
}

TEST_F(ShapeRules, RefuseBadInputs) {
  Refuses({"Add"}, {Of({2})}, "inputs must be 2");
  Refuses({"Concat"}, {}, "inputs must be 1");
  Refuses({"Add"}, {Of({2}), Of({1, 3})}, "float32[2] and float32[1,3]");
  Refuses({"Add"}, {Of({2}), Of({2}, kFloat64)}, "differ in dtype");
  Refuses({"Exp"}, {Of({2}, kInt32)}, "one of float32, float64");
  Refuses({"MatMul"}, {Of({2}), Of({2})}, "matrices");
  Refuses({"MatMul"}, {Of({1, 3}), Of({1, 3})}, "inner dimensions");
  Refuses({"ArgMax"}, {Of({0, 3})}, "empty");
  Refuses({"Reshape", {{"shape", Integers{5}}}}, {Of({2, 3})}, "6 and 5");
  Refuses({"Concat"}, {Of({1, 2}), Of({1, 3})}, "other dimensions");
  Refuses({"Gather"}, {Of({2}), Of({2})}, "int32 or int64");
  Refuses({"GatherNd"}, {Of({2}), Of({1, 2}, kInt32)}, "from 0 to 1");
  Refuses({"BooleanMask"}, {Of({2}), Of({3}, kBool)}, "[2] and [3]");
  Refuses({"Repeat"}, {Of({3}), Of({2}, kInt32)}, "3 and 2");
  Refuses({"SparseSoftmaxCrossEntropyWithLogits"},
          {Of({2, 3}), Of({3}, kInt32)}, "batch sizes", 2);
  Refuses({"StatelessSplit"}, {Of({3}, kInt32)}, "seed");
  Refuses({"Conv2D"}, {Of({1, 3, 3, 2}), Of({1, 1, 3, 1})}, "channels");
  Refuses({"Unpack"}, {Of({2})}, "composite");
  EXPECT_ERROR(cpu_.Run(kForever, {"Neg"}, {Tensor()}), INVALID_ARGUMENT,
               "input 0 is NULL");
}

TEST_F(ShapeRules, RefuseSizesThatOverflow) {
  Refuses({"Fill", {{"shape", Integers{kVast, 8}}}}, {}, "too large");
  Refuses({"Add"}, {Of({kVast, 1, 0}), Of({1, 8, 0})}, "too large");
  Refuses({"Concat"}, std::vector(9, Of({kVast, 0})), "too large");
  Refuses({"Pad", {{"paddings", Integers{INT64_MAX, 1}}}}, {Of({3})},
          "too large");
  Refuses({"Reshape", {{"shape", Integers{kVast, 16}}}}, {Of({0})},
          "too large");
  Refuses({"Reshape", {{"shape", Integers(17, 1)}}}, {Of({})}, "16 dimensions");
  const Input tall = Of({int64_t{1} << 25, 0});
  EXPECT_ERROR(Try({"MatMul", {{"transpose_b", 1}}}, {tall, tall}),
               RESOURCE_EXHAUSTED);
}

TEST_F(ShapeRules, RefuseAPoolingGradientOfTheWrongShape) {
  Refuses({"MaxPoolGrad", {window_}}, {Of({1, 4, 4, 1}), Of({1, 4, 4, 1})},
          "[1,4,4,1] and [1,3,3,1]");
  for (const Shape& dy : {Shape{1, 2, 3, 1}, Shape{0, 3, 3, 1}, Shape{3, 3}}) {
    Refuses({"AvgPoolGrad", {window_, {"input_shape", Integers{1, 4, 4, 1}}}},
            {Of(dy)}, "shapes of dy");
  }
  Refuses({"AvgPoolGrad", {window_, {"input_shape", Integers{4, 4}}}},
          {Of({1, 3, 3, 1})}, "rank 4");
  Refuses({"Conv2DBackpropFilter", {{"filter_shape", Integers{2, 2, 1, 1}}}},
          {Of({1, 4, 4, 1}), Of({1, 3, 3, 2})}, "shapes of dy");
}

TEST_F(ShapeRules, TakeAWindowThatIsJustTooWideAndNoWorse) {
  const Input image = Of({1, 3, 3, 1});
  EXPECT_EQ(
      Must(Try({"MaxPool", {{"window", Integers{1, 4}}}}, {image}))[0].type(),
      (TensorType{kFloat32, {1, 3, 0, 1}}));
  Refuses({"MaxPool", {{"window", Integers{1, 5}}}}, {image}, "larger than");
  Refuses({"MaxPool", {window_, {"strides", Integers{0, 1}}}}, {image},
          "strides");
  Refuses(
      {"AvgPool",
       {window_, {"padding", "EXPLICIT"}, {"paddings", Integers{2, 0, 0, 0}}}},
      {image}, "nothing but padding");
  Refuses({"AvgPool", {window_, {"paddings", Integers{1, 0, 0, 0}}}}, {image},
          "for EXPLICIT");
  Refuses({"DepthwiseMaxPool", {{"window", 2}}}, {image}, "divide");
}

TEST_F(ShapeRules, GuardADeferredGradientThatIsCalledByName) {
  const auto gradient = [](const char* name, int64_t input) {
    return Op{name, {{"gradient.output", 0}, {"gradient.input", input}}};
  };
  Refuses(gradient("Gradient/Neg", 1), std::vector(3, Of({2})), "no such");
  Refuses(gradient("Gradient/Neg", 0), {Of({2}), Of({2}), Of({3})},
          "do not fit");
  Refuses(gradient("Gradient/Gradient/Neg", 0), {}, "no op named");
  Refuses(gradient("Gradient/Pack", 0), {}, "no op named");
  Refuses(gradient("Gradient/Gather", 1),
          {Of({2}), Of({2}, kInt32), Of({2}), Of({2})}, "no such");
}

}  // namespace
}  // namespace mortise
