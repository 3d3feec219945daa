// The ops that the device has, and the recipes of the simpler ones.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "recipe.h"

namespace mortise::opencl {
namespace {

// The program that moves elements of a dtype. It needs no doubles.
DType MoverOf(DType dtype) { return dtype == kFloat64 ? kInt64 : dtype; }

Plan OverOutput(const Recipe& recipe, int op = 0) {
  Plan plan{};
  plan.items = ElementCount(recipe.output().shape);
  plan.op = op;
  return plan;
}

Shape Spread(const Recipe& recipe, size_t input) {
  return BroadcastStrides(recipe.input(input).shape,
                          recipe.output().shape.size());
}

void Map(Recipe& recipe, int op) {
  recipe.AddPass("map", recipe.input(0).dtype, OverOutput(recipe, op),
                 {{0}, recipe.output_slot()});
}

void AddPairs(Recipe& recipe, int op, const Shape& second_strides) {
  Plan plan = OverOutput(recipe, op);
  plan.outer =
      MakeWalk(recipe.output().shape, {Spread(recipe, 0), second_strides});
  recipe.AddPass(recipe.output().dtype == kBool ? "compare" : "combine",
                 recipe.input(0).dtype, plan, {{0}, {1}, recipe.output_slot()});
}

void Pairs(Recipe& recipe, int op) {
  AddPairs(recipe, op, Spread(recipe, 1));
  if (op == kDiv && recipe.output().dtype.code == MORTISE_DTYPE_INT &&
      !recipe.passes.empty()) {
    recipe.RefuseZero(1);
  }
}

void BiasAdd(Recipe& recipe, int op) {
  Shape strides(recipe.output().shape.size(), 0);
  const bool is_last = recipe.Get<std::string>("data_format") == "NHWC";
  strides[is_last ? strides.size() - 1 : 1] = 1;
  AddPairs(recipe, op, strides);
}

void Select(Recipe& recipe, int) {
  Plan plan = OverOutput(recipe);
  plan.outer =
      MakeWalk(recipe.output().shape,
               {Spread(recipe, 0), Spread(recipe, 1), Spread(recipe, 2)});
  recipe.AddPass("choose", MoverOf(recipe.output().dtype), plan,
                 {{0}, {1}, {2}, recipe.output_slot()});
}

// Copies a box of `sizes` to the output.
void AddMove(Recipe& recipe, const Shape& sizes, Slot from,
             const Shape& from_strides, int64_t to_element = 0) {
  const TensorType& output = recipe.output();
  Plan plan{};
  plan.items = ElementCount(sizes);
  plan.outer = MakeWalk(sizes, {from_strides, Strides(output.shape)});
  Slot to = recipe.output_slot();
  to.offset = to_element * ElementSize(output.dtype);
  recipe.AddPass("move", MoverOf(output.dtype), plan, {from, to});
}

void Cast(Recipe& recipe, int) {
  const TensorType& x = recipe.input(0);
  if (x == recipe.output()) {
    return AddMove(recipe, x.shape, {0}, Strides(x.shape));
  }
  Plan plan = OverOutput(recipe);
  plan.from = CodeFor(x.dtype);
  plan.to = CodeFor(recipe.output().dtype);
  recipe.AddPass("cast", x.dtype, plan, {{0}, recipe.output_slot()});
}

int64_t Saturated(double value, int64_t least, int64_t most) {
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(least)) return least;
  return value >= static_cast<double>(most) ? most
                                            : static_cast<int64_t>(value);
}

// The kernel casts from float32 or int64, so that it needs no doubles.
void Fill(Recipe& recipe, int) {
  const double value = recipe.Get<double>("value");
  const DType dtype = recipe.output().dtype;
  Plan plan = OverOutput(recipe);
  plan.to = CodeFor(MoverOf(dtype));
  DType source = kInt64;
  if (dtype == kFloat64) {
    plan.bits = std::bit_cast<int64_t>(value);
  } else if (dtype == kInt64) {
    plan.bits = Saturated(value, INT64_MIN, INT64_MAX);
  } else if (dtype == kInt32) {
    plan.bits = Saturated(value, INT32_MIN, INT32_MAX);
  } else if (dtype == kUInt8) {
    plan.bits = Saturated(value, 0, UINT8_MAX);
  } else if (dtype == kBool) {
    plan.bits = value != 0;
  } else {
    source = kFloat32;
    plan.bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  }
  recipe.AddPass("fill", source, plan, {recipe.output_slot()});
}

void Reduce(Recipe& recipe, int op) {
  recipe.AddReduction(op, recipe.Get<Integers>("axes"), recipe.output_slot());
}

void ArgMax(Recipe& recipe, int op) {
  recipe.AddReduction(op, {recipe.Get<int64_t>("axis")}, recipe.output_slot());
}

void Transpose(Recipe& recipe, int) {
  const Shape own = Strides(recipe.input(0).shape);
  Shape strides;
  for (const int64_t axis : recipe.Get<Integers>("perm")) {
    strides.push_back(own[axis]);
  }
  AddMove(recipe, recipe.output().shape, {0}, strides);
}

void Slice(Recipe& recipe, int) {
  if (ElementCount(recipe.output().shape) == 0) return;
  const TensorType& x = recipe.input(0);
  const Shape strides = Strides(x.shape);
  const uint64_t first =
      std::inner_product(strides.begin(), strides.end(),
                         recipe.Get<Integers>("begin").begin(), int64_t{0});
  AddMove(recipe, recipe.output().shape, {0, first * ElementSize(x.dtype)},
          strides);
}

void Concat(Recipe& recipe, int) {
  const int64_t axis = recipe.Get<int64_t>("axis");
  const int64_t step = Strides(recipe.output().shape)[axis];
  int64_t done = 0;
  for (size_t i = 0; i < recipe.signature.inputs.size(); ++i) {
    const Shape& shape = recipe.input(i).shape;
    AddMove(recipe, shape, {i}, Strides(shape), done * step);
    done += shape[axis];
  }
}

// Sees x as [batch, outer, limit, inner], and the indices as [batch, picks].
void Gather(Recipe& recipe, int) {
  const auto count = [&](size_t input, int64_t begin, int64_t end) {
    const Shape& shape = recipe.input(input).shape;
    return ElementCount({shape.begin() + begin,
                         shape.begin() + std::min(end, std::ssize(shape))});
  };
  const int64_t axis = recipe.Get<int64_t>("axis");
  const int64_t batch_dims = recipe.Get<int64_t>("batch_dims");
  const int64_t limit = recipe.input(0).shape[axis];
  const int64_t outer = count(0, batch_dims, axis);
  const int64_t inner = count(0, axis + 1, kMostAxes);
  const int64_t picks = count(1, batch_dims, kMostAxes);
  Plan plan = OverOutput(recipe);
  plan.from = CodeFor(recipe.input(1).dtype);
  plan.limit = limit;
  plan.step = inner;
  plan.outer = MakeWalk(
      {count(0, 0, batch_dims), outer, picks, inner},
      {{outer * limit * inner, limit * inner, 0, 1}, {picks, 0, 1, 0}});
  recipe.AddPass("gather", MoverOf(recipe.output().dtype), plan,
                 {{0}, {1}, recipe.output_slot()});
  recipe.RefuseOutside(1, limit, "index");
}

// Sets of dtypes, by their codes.
constexpr int kFloats = 1 << kAsFloat32 | 1 << kAsFloat64;
constexpr int kNumbers = kFloats | 1 << kAsInt32 | 1 << kAsInt64;
constexpr int kAll = (2 << kAsBool) - 1;

struct KnownOp {
  std::string_view name;
  int dtypes;  // Of the first input, or without one, of the output.
  void (*write)(Recipe&, int op);
  int op = 0;
  // Each name, with the kind of value: integer, list, real or text.
  std::string_view attributes{};
};

constexpr KnownOp kOps[] = {
    {"Add", kNumbers, Pairs, kAdd},
    {"Sub", kNumbers, Pairs, kSub},
    {"Mul", kNumbers, Pairs, kMul},
    {"Div", kNumbers, Pairs, kDiv},
    {"Minimum", kNumbers, Pairs, kMinimum},
    {"Maximum", kNumbers, Pairs, kMaximum},
    {"Equal", kNumbers | 1 << kAsBool, Pairs, kEqual},
    {"NotEqual", kNumbers | 1 << kAsBool, Pairs, kNotEqual},
    {"Less", kNumbers, Pairs, kLess},
    {"LessEqual", kNumbers, Pairs, kLessEqual},
    {"Greater", kNumbers, Pairs, kGreater},
    {"GreaterEqual", kNumbers, Pairs, kGreaterEqual},
    {"Select", kAll, Select},
    {"Cast", kAll, Cast, 0, "dtype:t "},
    {"Neg", kNumbers, Map, kNeg},
    {"Exp", kFloats, Map, kExp},
    {"Log", kFloats, Map, kLog},
    {"Sqrt", kFloats, Map, kSqrt},
    {"Tanh", kFloats, Map, kTanh},
    {"Sigmoid", kFloats, Map, kSigmoid},
    {"Relu", kNumbers, Map, kRelu},
    {"ReluGrad", kFloats, Pairs, kReluGrad},
    {"Sum", kNumbers, Reduce, kSum, "axes:l keep_dims:i "},
    {"Mean", kNumbers, Reduce, kMean, "axes:l keep_dims:i "},
    {"Max", kNumbers, Reduce, kMax, "axes:l keep_dims:i "},
    {"ArgMax", kNumbers, ArgMax, kFindGreatest, "axis:i "},
    {"MatMul", kNumbers, MatMul, 0, "transpose_a:i transpose_b:i "},
    {"BiasAdd", kNumbers, BiasAdd, kAdd, "data_format:t "},
    {"Softmax", kFloats, Softmax},
    {"SparseSoftmaxCrossEntropyWithLogits", kFloats, CrossEntropy},
    {"Fill", kAll, Fill, 0, "shape:l dtype:t value:r "},
    {"Transpose", kAll, Transpose, 0, "perm:l "},
    {"Concat", kAll, Concat, 0, "axis:i "},
    {"Slice", kAll, Slice, 0, "begin:l size:l "},
    {"Gather", kAll, Gather, 0, "axis:i batch_dims:i "}};

// The letter that stands for an attribute's type in KnownOp::attributes.
char LetterOf(const Attribute& attribute) {
  if (std::holds_alternative<int64_t>(attribute.value)) return 'i';
  if (std::holds_alternative<double>(attribute.value)) return 'r';
  return std::holds_alternative<std::string>(attribute.value) ? 't' : 'l';
}

bool HasAttributesOf(const Op& op, const KnownOp& known) {
  std::string given;
  for (const Attribute& attribute : op.attributes) {
    given += attribute.name + ':' + LetterOf(attribute) + ' ';
  }
  const auto* format = op.Find<std::string>("data_format");
  return given == known.attributes &&
         (!format || *format == "NHWC" || *format == "NCHW");
}

bool HasDTypesOf(const Signature& signature, const KnownOp& known) {
  std::vector<TensorType> types = signature.inputs;
  types.insert(types.end(), signature.outputs.begin(), signature.outputs.end());
  for (const TensorType& type : types) {
    if (CodeFor(type.dtype) < 0) return false;
  }
  const bool takes_indices =
      known.write == Gather || known.write == CrossEntropy;
  return !types.empty() && (known.dtypes >> CodeFor(types[0].dtype) & 1) &&
         (!takes_indices || types[1].dtype.code == MORTISE_DTYPE_INT);
}

bool NeedsDoubles(const Pass& pass) {
  return pass.dtype == kFloat64 || pass.plan.to == kAsFloat64;
}

}  // namespace

absl::StatusOr<Recipe> RecipeFor(const Signature& signature, bool has_doubles) {
  const auto lack = [&](const char* what) {
    return Error(MORTISE_UNIMPLEMENTED, "no kernel for ",
                 ToString(signature.op), what);
  };
  const KnownOp* known = std::find_if(
      std::begin(kOps), std::end(kOps),
      [&](const KnownOp& op) { return op.name == signature.op.name; });
  if (known == std::end(kOps)) return lack("");
  if (!HasAttributesOf(signature.op, *known)) {
    return lack(" with those attributes");
  }
  if (!HasDTypesOf(signature, *known)) return lack(" on those dtypes");
  Recipe recipe(signature);
  known->write(recipe, known->op);
  if (!has_doubles &&
      std::any_of(recipe.passes.begin(), recipe.passes.end(), NeedsDoubles)) {
    return lack(": the device has no float64");
  }
  return recipe;
}

}  // namespace mortise::opencl
