// Which kernel takes which signatures.

#include "kernels.h"

#include <array>

namespace mortise::cpu {
namespace {

using DTypes = bool (*)(DType);

bool Floats(DType dtype) { return dtype == kFloat32 || dtype == kFloat64; }
bool Whole(DType dtype) { return dtype == kInt32 || dtype == kInt64; }
bool Numbers(DType dtype) { return Floats(dtype) || Whole(dtype); }
bool Comparable(DType dtype) { return Numbers(dtype) || dtype == kBool; }
bool AllFloats(DType dtype) {
  return Floats(dtype) || dtype == kFloat16 || dtype == kBFloat16;
}
bool Any(DType dtype) {
  return Comparable(dtype) || AllFloats(dtype) || dtype == kUInt8;
}

// Whether an attribute has a value of a certain type.
using Kind = bool (*)(const Attribute&);

template <typename Value>
bool Holds(const Attribute& attribute) {
  return std::holds_alternative<Value>(attribute.value);
}
constexpr Kind kInteger = Holds<int64_t>;
constexpr Kind kIntegers = Holds<Integers>;
constexpr Kind kReal = Holds<double>;
constexpr Kind kText = Holds<std::string>;

struct Takes {
  std::string_view name{};
  Kind kind = kInteger;
  std::array<std::string_view, 3> choices{};  // For text.
};

constexpr Takes kAxis{"axis"};
constexpr Takes kAxes{"axes", kIntegers};
constexpr Takes kBatchDims{"batch_dims"};
constexpr Takes kDilations{"dilations", kIntegers};
constexpr Takes kDType{"dtype", kText};
constexpr Takes kFormat{"data_format", kText, {"NHWC", "NCHW"}};
constexpr Takes kInputShape{"input_shape", kIntegers};
constexpr Takes kKeepDims{"keep_dims"};
constexpr Takes kPadding{"padding", kText, {"EXPLICIT"}};
constexpr Takes kPaddings{"paddings", kIntegers};
constexpr Takes kShape{"shape", kIntegers};
constexpr Takes kStrides{"strides", kIntegers};
constexpr Takes kValue{"value", kReal};
constexpr Takes kWindow{"window", kIntegers};

using Attributes = std::array<Takes, 6>;

constexpr Attributes Sliding(Takes first, Takes second = {}) {
  return {kStrides, kPadding, kPaddings, kFormat, first, second};
}

struct Row {
  std::string_view name;
  Computation (*plan)(const Plan&);
  // A letter for each input, then `>`, then one for each output: T is one of
  // `dtypes`, the same throughout; A any dtype; N a number; I int32 or int64;
  // L int64; B bool. With `+`, there may be more inputs like the first.
  std::string_view operands;
  DTypes dtypes;
  Attributes attributes{};
  bool checks_when_empty = false;
};

constexpr Row kRows[] = {
    {"Add", PlanMap, "TT>T", Numbers},
    {"Sub", PlanMap, "TT>T", Numbers},
    {"Mul", PlanMap, "TT>T", Numbers},
    {"Div", PlanMap, "TT>T", Numbers},
    {"Minimum", PlanMap, "TT>T", Numbers},
    {"Maximum", PlanMap, "TT>T", Numbers},
    {"Equal", PlanMap, "TT>B", Comparable},
    {"NotEqual", PlanMap, "TT>B", Comparable},
    {"Less", PlanMap, "TT>B", Numbers},
    {"LessEqual", PlanMap, "TT>B", Numbers},
    {"Greater", PlanMap, "TT>B", Numbers},
    {"GreaterEqual", PlanMap, "TT>B", Numbers},
    {"Select", PlanMap, "BTT>T", Any},
    {"Cast", PlanCast, "T>A", Any, {kDType}},
    {"Neg", PlanMap, "T>T", Numbers},
    {"Exp", PlanMap, "T>T", Floats},
    {"Log", PlanMap, "T>T", Floats},
    {"Sqrt", PlanMap, "T>T", Floats},
    {"Tanh", PlanMap, "T>T", Floats},
    {"Sigmoid", PlanMap, "T>T", Floats},
    {"Relu", PlanMap, "T>T", Numbers},
    {"ReluGrad", PlanMap, "TT>T", Floats},

    {"Sum", PlanReduction, "T>T", Numbers, {kAxes, kKeepDims}},
    {"Mean", PlanReduction, "T>T", Numbers, {kAxes, kKeepDims}},
    {"Max", PlanReduction, "T>T", Numbers, {kAxes, kKeepDims}},
    {"ArgMax", PlanArgMax, "T>L", Numbers, {kAxis}},

    {"MatMul", PlanMatMul, "TT>T", Numbers,
     Attributes{Takes{"transpose_a"}, Takes{"transpose_b"}}},
    {"BiasAdd", PlanBiasAdd, "TT>T", Numbers, {kFormat}},
    {"Softmax", PlanSoftmax, "T>T", Floats},
    {"SparseSoftmaxCrossEntropyWithLogits", PlanSoftmax, "TI>TT", Floats},

    {"Conv2D", PlanConvolution, "TT>T", Floats, Sliding(kDilations)},
    {"Conv2DBackpropInput", PlanConvolution, "TT>T", Floats,
     Sliding(kDilations, kInputShape)},
    {"Conv2DBackpropFilter", PlanConvolution, "TT>T", Floats,
     Sliding(kDilations, {"filter_shape", kIntegers})},
    {"MaxPool", PlanPool, "T>T", Floats, Sliding(kWindow)},
    {"MaxPoolWithArgmax", PlanPool, "T>TL", Floats,
     Sliding(kWindow, {"include_batch_in_index"})},
    {"MaxPoolGrad", PlanPoolGradient, "TT>T", Floats, Sliding(kWindow)},
    {"AvgPool", PlanPool, "T>T", Floats, Sliding(kWindow)},
    {"AvgPoolGrad", PlanPoolGradient, "T>T", Floats,
     Sliding(kWindow, kInputShape)},

    {"Fill", PlanFill, ">T", Any, {kShape, kDType, kValue}},
    {"Transpose", PlanTranspose, "T>T", Any, {Takes{"perm", kIntegers}}},
    {"Concat", PlanConcat, "T+>T", Any, {kAxis}},
    {"Slice", PlanSlice, "T>T", Any,
     Attributes{Takes{"begin", kIntegers}, Takes{"size", kIntegers}}},
    {"Pad", PlanPad, "T>T", Any,
     Attributes{kPaddings, kValue,
                Takes{"mode", kText, {"CONSTANT", "REFLECT", "SYMMETRIC"}}}},
    {"Reverse", PlanReverse, "T>T", Any, {kAxes}},

    {"Gather", PlanGather, "TI>T", Any, {kAxis, kBatchDims}, true},
    {"GatherGrad", PlanGatherGradient, "TI>T", Floats,
     Attributes{kAxis, kBatchDims, kShape}, true},
    {"GatherNd", PlanGather, "TI>T", Any, {kBatchDims}, true},
    {"GatherNdGrad", PlanGatherGradient, "TI>T", Floats,
     Attributes{kBatchDims, kShape}, true},
    {"Repeat", PlanRepeat, "TI>T", Any, {kAxis}, true},
    {"BooleanMask", PlanBooleanMask, "TB>T", Any, {kAxis}, true},
    {"InvertPermutation", PlanInvertPermutation, "T>T", Whole},

    {"StatelessRandomUniform", PlanUniform, "I>T", AllFloats, {kShape, kDType}},
    {"StatelessRandomUniformInt", PlanUniformInt, "I>T", Whole,
     Attributes{kShape, kDType, Takes{"minval"}, Takes{"maxval"}}},
    {"StatelessRandomNormal", PlanNormal, "I>T", AllFloats, {kShape, kDType}},
    {"StatelessTruncatedNormal", PlanNormal, "I>T", AllFloats,
     Attributes{kShape, kDType}},
    {"StatelessMultinomial", PlanMultinomial, "TI>I", Floats,
     Attributes{Takes{"num_samples"}, kDType}},
    {"StatelessSplit", PlanSplit, "T>T", Whole, {Takes{"num"}}},
    {"StatelessFoldIn", PlanFoldIn, "IT>T", Whole},
    {"StatelessRandomGamma", PlanGamma, "TI>T", Floats, {kShape}, true},
    {"StatelessRandomPoisson", PlanPoisson, "TI>N", Floats,
     Attributes{kShape, kDType}, true},
};

bool Fits(char letter, DType dtype, const Row& row, DType& t) {
  switch (letter) {
    case 'T':
      if (t.bits == 0) t = dtype;
      return dtype == t && row.dtypes(dtype);
    case 'A':
      return Any(dtype);
    case 'N':
      return Numbers(dtype);
    case 'I':
      return Whole(dtype);
    case 'L':
      return dtype == kInt64;
    default:
      return dtype == kBool;
  }
}

bool TakesOperands(const Row& row, const Signature& signature) {
  DType t{};
  const auto fit = [&](std::string_view letters,
                       const std::vector<TensorType>& types) {
    const bool many = letters.ends_with('+');
    if (many ? types.empty() : types.size() != letters.size()) return false;
    for (size_t i = 0; i < types.size(); ++i) {
      if (!Fits(letters[many ? 0 : i], types[i].dtype, row, t)) return false;
    }
    return true;
  };
  const size_t arrow = row.operands.find('>');
  return fit(row.operands.substr(0, arrow), signature.inputs) &&
         fit(row.operands.substr(arrow + 1), signature.outputs);
}

bool Matches(const Takes& takes, const Attribute& attribute,
             const Signature& signature) {
  if (attribute.name != takes.name || !takes.kind(attribute)) return false;
  const auto* text = std::get_if<std::string>(&attribute.value);
  if (!text) return true;
  if (takes.name == kDType.name) {
    return *text == ToString(signature.outputs[0].dtype);
  }
  return !text->empty() &&
         std::count(takes.choices.begin(), takes.choices.end(), *text) > 0;
}

bool TakesAttributes(const Row& row, const Signature& signature) {
  const std::vector<Attribute>& given = signature.op.attributes;
  size_t count = 0;
  for (const Takes& takes : row.attributes) {
    if (takes.name.empty()) break;
    ++count;
    if (std::none_of(given.begin(), given.end(), [&](const Attribute& each) {
          return Matches(takes, each, signature);
        })) {
      return false;
    }
  }
  return count == given.size();
}

}  // namespace

absl::StatusOr<Computation> PlanKernel(const Plan& plan) {
  const Signature& signature = plan.signature;
  const Row* row =
      std::find_if(std::begin(kRows), std::end(kRows),
                   [&](const Row& each) { return each.name == plan.name(); });
  if (row == std::end(kRows)) {
    return Error(MORTISE_UNIMPLEMENTED, "no kernel for ", Quote(plan.name()));
  }
  if (!TakesOperands(*row, signature)) {
    std::string types;
    for (const TensorType& input : signature.inputs) {
      types += Cat(types.empty() ? " of " : ", ", ToString(input));
    }
    return Error(MORTISE_UNIMPLEMENTED, "no kernel for ", row->name, types);
  }
  if (!TakesAttributes(*row, signature)) {
    return Error(MORTISE_UNIMPLEMENTED, "no kernel for the attributes of ",
                 Printable(ToString(signature.op)));
  }
  if (!row->checks_when_empty && ElementCount(plan.output().shape) == 0) {
    return Computation([](const Run&) { return absl::OkStatus(); });
  }
  return row->plan(plan);
}

}  // namespace mortise::cpu
