// Which kernel takes which signatures. The element-wise ops have a table of
// their own, in vectors/elementwise-inl.h.

#include "kernels.h"

#include <array>

#include "staging.h"

namespace mortise::cpu {
namespace {

using DTypes = bool (*)(DType);

bool WideFloats(DType dtype) { return dtype == kFloat32 || dtype == kFloat64; }
bool Floats(DType dtype) {
  return WideFloats(dtype) || dtype == kFloat16 || dtype == kBFloat16;
}
bool Whole(DType dtype) { return dtype == kInt32 || dtype == kInt64; }
bool Bytes(DType dtype) { return dtype == kInt8 || dtype == kUInt8; }
bool Quantized(DType dtype) { return Bytes(dtype) || dtype == kInt16; }
bool QuantizedOrInt32(DType dtype) {
  return Quantized(dtype) || dtype == kInt32;
}
bool Numbers(DType dtype) {
  return Floats(dtype) || Whole(dtype) || Quantized(dtype);
}
bool Any(DType dtype) { return Numbers(dtype) || dtype == kBool; }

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

constexpr Takes kAxes{"axes", kIntegers};
constexpr Takes kAxis{"axis"};
constexpr Takes kBatchDims{"batch_dims"};
constexpr Takes kBegin{"begin", kIntegers};
constexpr Takes kDType{"dtype", kText};
constexpr Takes kDilations{"dilations", kIntegers};
constexpr Takes kEpsilon{"epsilon", kReal};
constexpr Takes kFilterShape{"filter_shape", kIntegers};
constexpr Takes kFormat{"data_format", kText, {"NHWC", "NCHW"}};
constexpr Takes kGroups{"groups"};
constexpr Takes kInputShape{"input_shape", kIntegers};
constexpr Takes kKeepDims{"keep_dims"};
constexpr Takes kPaddings{"paddings", kIntegers};
constexpr Takes kPadding{"padding", kText, {"EXPLICIT"}};
constexpr Takes kReduction{"reduction", kText, {"set", "add"}};
constexpr Takes kShape{"shape", kIntegers};
constexpr Takes kSize{"size", kIntegers};
constexpr Takes kStrides{"strides", kIntegers};
constexpr Takes kTransposeB{"transpose_b"};
constexpr Takes kValue{"value", kReal};
constexpr Takes kWindow{"window", kIntegers};

using Attributes = std::array<Takes, 7>;

constexpr Attributes Sliding(Takes first, Takes second = {}, Takes third = {}) {
  return {kStrides, kPadding, kPaddings, kFormat, first, second, third};
}

template <Planner kPlan>
Computation WithWidening(const Plan& plan) {
  return PlanWidened(plan, kPlan);
}

struct Row {
  std::string_view name;
  Planner plan;
  // A letter for each input, then `>`, then one for each output: T is one of
  // `dtypes`, the same throughout; U likewise one of `others`; M is T or bool;
  // A any dtype; N a number; I int32 or int64; W int32; L int64; B bool. With
  // `+`, there may be more inputs like the first.
  std::string_view operands;
  DTypes dtypes;
  Attributes attributes{};
  bool runs_when_empty = false;
  DTypes others = nullptr;
};

constexpr Row kRows[] = {
    {"Select", PlanSelect, "BTT>T", Any},
    {"Cast", PlanCast, "T>A", Any, {kDType}},
    {"Quantize", PlanQuantization, "TTU>U", Floats, {}, false, Quantized},
    {"Dequantize",
     PlanQuantization,
     "UTU>T",
     Floats,
     {},
     false,
     QuantizedOrInt32},

    {"Sum", PlanReduction, "T>T", Numbers, {kAxes, kKeepDims}},
    {"Prod", PlanReduction, "T>T", Numbers, {kAxes, kKeepDims}},
    {"Mean", PlanReduction, "T>T", Numbers, {kAxes, kKeepDims}},
    {"Max", PlanReduction, "T>T", Numbers, {kAxes, kKeepDims}},
    {"Min", PlanReduction, "T>T", Numbers, {kAxes, kKeepDims}},
    {"Moments", PlanReduction, "T>TT", Floats, {kAxes, kKeepDims}},
    {"CumSum", PlanCumSum, "T>T", Numbers,
     Attributes{kAxis, Takes{"exclusive"}, Takes{"reverse"}}},
    {"ArgMax", WithWidening<PlanArgMax>, "T>L", Numbers, {kAxis}},
    {"TopK", PlanTopK, "T>TL", Numbers, {Takes{"k"}, Takes{"smallest"}}},

    {"MatMul", PlanMatMul, "TT>T", Numbers,
     Attributes{Takes{"transpose_a"}, kTransposeB}},
    {"IntegerMatMul", PlanIntegerMatMul, "TUTU>W", Bytes,
     Attributes{kTransposeB}, false, Bytes},
    {"BlockQuantizedMatMul", PlanBlockQuantizedMatMul, "TUTU>T", Floats,
     Attributes{Takes{"bits"}}, false, Bytes},
    {"BiasAdd", PlanBiasAdd, "TT>T", Numbers, {kFormat}},
    {"Softmax", PlanSoftmax, "T>T", Floats},
    {"LogSoftmax", PlanSoftmax, "T>T", Floats},
    {"SparseSoftmaxCrossEntropyWithLogits", PlanSoftmax, "TI>TT", Floats},
    {"LayerNorm", PlanRowNorm, "TTT>TTT", Floats, {kEpsilon}, true},
    {"RmsNorm", PlanRowNorm, "TT>T", Floats, {kEpsilon}},
    {"BatchNorm", PlanBatchNorm, "TTTTT>T", Floats, {kEpsilon, kFormat}},
    {"Attention", PlanAttention, "TTTMI>T", Floats,
     Attributes{Takes{"scale", kReal}, Takes{"causal"}}},

    {"Conv2D", WithWidening<PlanConvolution>, "TT>T", Floats,
     Sliding(kDilations)},
    {"Conv2DBackpropInput", WithWidening<PlanConvolution>, "TT>T", Floats,
     Sliding(kDilations, kInputShape)},
    {"Conv2DBackpropFilter", WithWidening<PlanConvolution>, "TT>T", Floats,
     Sliding(kDilations, kFilterShape)},
    {"GroupedConv2D", WithWidening<PlanConvolution>, "TT>T", Floats,
     Sliding(kDilations, kGroups)},
    {"GroupedConv2DBackpropInput", WithWidening<PlanConvolution>, "TT>T",
     Floats, Sliding(kDilations, kGroups, kInputShape)},
    {"GroupedConv2DBackpropFilter", WithWidening<PlanConvolution>, "TT>T",
     Floats, Sliding(kDilations, kGroups, kFilterShape)},
    {"MaxPool", WithWidening<PlanPool>, "T>T", Floats, Sliding(kWindow)},
    {"MaxPoolWithArgmax", WithWidening<PlanPool>, "T>TL", Floats,
     Sliding(kWindow, {"include_batch_in_index"})},
    {"MaxPoolGrad", WithWidening<PlanPoolGradient>, "TT>T", Floats,
     Sliding(kWindow)},
    {"AvgPool", WithWidening<PlanPool>, "T>T", Floats, Sliding(kWindow)},
    {"AvgPoolGrad", WithWidening<PlanPoolGradient>, "T>T", Floats,
     Sliding(kWindow, kInputShape)},
    {"Resize", WithWidening<PlanResize>, "T>T", Floats,
     Attributes{kSize, Takes{"method", kText, {"nearest", "linear", "cubic"}},
                Takes{"coordinates",
                      kText,
                      {"half_pixel", "align_corners", "asymmetric"}},
                Takes{"height_step", kReal}, Takes{"width_step", kReal},
                kFormat}},

    {"Fill", PlanFill, ">T", Any, {kShape, kDType, kValue}},
    {"Iota", PlanIota, ">T", Numbers, {Takes{"count"}, kDType}},
    {"BroadcastTo", PlanBroadcastTo, "T>T", Any, {kShape}},
    {"Transpose", PlanTranspose, "T>T", Any, {Takes{"perm", kIntegers}}},
    {"Concat", PlanConcat, "T+>T", Any, {kAxis}},
    {"Slice", PlanSlice, "T>T", Any, {kBegin, kSize}},
    {"StridedSlice", PlanSlice, "T>T", Any, {kBegin, kSize, kStrides}},
    {"UpdateSlice", PlanUpdateSlice, "TTI>T", Any, {kStrides}, true},
    {"Pad", PlanPad, "T>T", Any,
     Attributes{kPaddings, kValue,
                Takes{"mode", kText, {"CONSTANT", "REFLECT", "SYMMETRIC"}}}},
    {"Reverse", PlanReverse, "T>T", Any, {kAxes}},

    {"Gather", PlanGather, "TI>T", Any, {kAxis, kBatchDims}, true},
    {"GatherGrad", WithWidening<PlanGatherGradient>, "TI>T", Floats,
     Attributes{kAxis, kBatchDims, kShape}, true},
    {"GatherNd", PlanGather, "TI>T", Any, {kBatchDims}, true},
    {"GatherNdGrad", WithWidening<PlanGatherGradient>, "TI>T", Floats,
     Attributes{kBatchDims, kShape}, true},
    {"GatherElements", PlanGatherElements, "TI>T", Any, {kAxis}},
    {"ScatterElements", PlanScatterElements, "TIT>T", Any,
     Attributes{kAxis, kReduction}, true},
    {"ScatterNd", PlanScatterNd, "TIT>T", Any, {kReduction}, true},
    {"Repeat", PlanRepeat, "TI>T", Any, {kAxis}, true},
    {"BooleanMask", PlanBooleanMask, "TB>T", Any, {kAxis}, true},
    {"InvertPermutation", PlanInvertPermutation, "T>T", Whole},

    {"StatelessRandomUniform", PlanUniform, "I>T", Floats, {kShape, kDType}},
    {"StatelessRandomUniformInt", PlanUniformInt, "I>T", Whole,
     Attributes{kShape, kDType, Takes{"minval"}, Takes{"maxval"}}},
    {"StatelessRandomNormal", PlanNormal, "I>T", Floats, {kShape, kDType}},
    {"StatelessTruncatedNormal", PlanNormal, "I>T", Floats,
     Attributes{kShape, kDType}},
    {"StatelessMultinomial", PlanMultinomial, "TI>I", WideFloats,
     Attributes{Takes{"num_samples"}, kDType}},
    {"StatelessSplit", PlanSplit, "T>T", Whole, {Takes{"num"}}},
    {"StatelessFoldIn", PlanFoldIn, "IT>T", Whole},
    {"StatelessRandomGamma", PlanGamma, "TI>T", WideFloats, {kShape}, true},
    {"StatelessRandomPoisson", PlanPoisson, "TI>N", WideFloats,
     Attributes{kShape, kDType}, true},
};

bool TakesOperands(const Row& row, const Signature& signature) {
  DType t{};
  DType u{};
  const auto fits = [&](char letter, DType dtype) {
    switch (letter) {
      case 'T':
        if (t.bits == 0) t = dtype;
        return dtype == t && row.dtypes(dtype);
      case 'U':
        if (u.bits == 0) u = dtype;
        return dtype == u && row.others(dtype);
      case 'M':
        return dtype == t || dtype == kBool;
      case 'A':
        return Any(dtype);
      case 'N':
        return Numbers(dtype);
      case 'I':
        return Whole(dtype);
      case 'W':
        return dtype == kInt32;
      case 'L':
        return dtype == kInt64;
      default:
        return dtype == kBool;
    }
  };
  const auto fit = [&](std::string_view letters,
                       const std::vector<TensorType>& types) {
    const bool many = letters.ends_with('+');
    if (many ? types.empty() : types.size() != letters.size()) return false;
    for (size_t i = 0; i < types.size(); ++i) {
      if (!fits(letters[many ? 0 : i], types[i].dtype)) return false;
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

absl::Status RefuseOperands(const Plan& plan) {
  std::string types;
  for (const TensorType& input : plan.signature.inputs) {
    types += Cat(types.empty() ? " of " : ", ", ToString(input));
  }
  return Error(MORTISE_UNIMPLEMENTED, "no kernel for ", plan.name(), types);
}

absl::Status RefuseAttributes(const Plan& plan) {
  return Error(MORTISE_UNIMPLEMENTED, "no kernel for the attributes of ",
               Printable(ToString(plan.signature.op)));
}

bool IsEmpty(const Plan& plan) {
  return ElementCount(plan.output().shape) == 0;
}

absl::Status DoNothing(const Run& /*run*/) { return absl::OkStatus(); }

bool TakesOperands(const MapOp& op, const Signature& signature) {
  const std::string operands =
      std::string(op.inputs, 'T') + (op.compares ? ">B" : ">T");
  return TakesOperands(Row{op.name, nullptr, operands, Any}, signature) &&
         op.For(signature.inputs[0].dtype).loop;
}

bool TakesAttributes(const MapOp& entry, const Op& op) {
  const size_t count = op.attributes.size();
  if (entry.traits.attribute.empty()) return count == 0;
  const int64_t* value = op.Find<int64_t>(entry.traits.attribute);
  return count == 1 && value && *value == entry.traits.value;
}

absl::Status CheckElementwise(const Plan& plan) {
  bool named = false;
  bool typed = false;
  for (const MapOp& op : plan.loops.maps) {
    if (op.name != plan.name()) continue;
    named = true;
    if (!TakesOperands(op, plan.signature)) continue;
    typed = true;
    if (TakesAttributes(op, plan.signature.op)) return absl::OkStatus();
  }
  if (named) return typed ? RefuseAttributes(plan) : RefuseOperands(plan);
  return Error(MORTISE_UNIMPLEMENTED, "no kernel for ", Quote(plan.name()));
}

// Null for an op that is element-wise, or unknown.
const Row* FindRow(const Plan& plan) {
  const Row* row = std::ranges::find(kRows, plan.name(), &Row::name);
  return row == std::end(kRows) ? nullptr : row;
}

}  // namespace

bool HasKernels(DType dtype) { return Any(dtype); }

const MapOp* FindMapOp(const Loops& loops, const Op& op, DType dtype) {
  for (const MapOp& entry : loops.maps) {
    if (entry.name == op.name && entry.For(dtype).loop &&
        TakesAttributes(entry, op)) {
      return &entry;
    }
  }
  return nullptr;
}

absl::Status CheckKernel(const Plan& plan) {
  const Row* row = FindRow(plan);
  if (!row) return CheckElementwise(plan);
  if (!TakesOperands(*row, plan.signature)) return RefuseOperands(plan);
  if (!TakesAttributes(*row, plan.signature)) return RefuseAttributes(plan);
  return absl::OkStatus();
}

absl::StatusOr<Computation> PlanKernel(const Plan& plan) {
  MORTISE_RETURN_IF_ERROR(CheckKernel(plan));
  const Row* row = FindRow(plan);
  if (IsEmpty(plan) && !(row && row->runs_when_empty)) return DoNothing;
  if (row) return row->plan(plan);
  return PlanMap(plan,
                 *FindMapOp(plan.loops, plan.signature.op, plan.dtype(0)));
}

}  // namespace mortise::cpu
