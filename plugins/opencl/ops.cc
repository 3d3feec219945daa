// The ops that the device has, and the recipes of the simpler ones. The
// element-wise ops have a table of their own, in elementwise.cc.

#include <algorithm>

#include "elementwise.h"
#include "recipe.h"

namespace mortise::opencl {
namespace {

void AddFormula(Recipe& recipe, const Formula& formula,
                const Shape& last_strides) {
  Plan plan = recipe.OverOutput(static_cast<int>(&formula - Formulas().data()));
  plan.to = CodeFor(recipe.output().dtype);
  plan.outer =
      MakeWalk(recipe.output().shape, {recipe.Spread(0), last_strides});
  recipe.AddPass(
      "elementwise", recipe.input(0).dtype, plan,
      {{0}, {recipe.signature.inputs.size() - 1}, recipe.output_slot()});
  if (formula.divides && recipe.output().dtype.code == MORTISE_DTYPE_INT &&
      plan.items > 0) {
    recipe.RefuseZero(1);
  }
}

void BiasAdd(Recipe& recipe, int) {
  Shape strides(recipe.output().shape.size(), 0);
  const bool is_last = recipe.Get<std::string>("data_format") == "NHWC";
  strides[is_last ? strides.size() - 1 : 1] = 1;
  AddFormula(recipe, *std::ranges::find(Formulas(), "Add", &Formula::op),
             strides);
}

void Reduce(Recipe& recipe, int op) {
  recipe.AddReduction(op, recipe.Get<Integers>("axes"), recipe.output_slot());
}

void ArgMax(Recipe& recipe, int op) {
  recipe.AddReduction(op, {recipe.Get<int64_t>("axis")}, recipe.output_slot());
}

void Iota(Recipe& recipe, int op) {
  Plan plan = recipe.OverOutput(op);
  plan.to = CodeFor(recipe.output().dtype);
  recipe.AddPass("fill", kInt64, plan, {recipe.output_slot()});
}

// A block of the stream gives `per_block` of the `count` values.
void AddDraws(Recipe& recipe, const char* function, DType dtype, int64_t count,
              int64_t per_block) {
  Plan plan{};
  plan.items = (count + per_block - 1) / per_block;
  plan.terms = count;
  plan.from = CodeFor(recipe.input(0).dtype);
  plan.to = CodeFor(recipe.output().dtype);
  recipe.AddPass(function, dtype, plan, {{0}, recipe.output_slot()});
}

void Split(Recipe& recipe, int) {
  const TensorType& y = recipe.output();
  AddDraws(recipe, "draw_words", kInt64,
           ElementCount(y.shape) * (y.dtype.bits / 32), 4);
}

// The 16-bit floats are made from float32.
void TruncatedNormal(Recipe& recipe, int) {
  const TensorType& y = recipe.output();
  const bool doubles = y.dtype == kFloat64;
  AddDraws(recipe, "draw_truncated", doubles ? kFloat64 : kFloat32,
           ElementCount(y.shape), doubles ? 2 : 4);
}

struct KnownOp {
  std::string_view name;
  int dtypes;  // Of the first input, or without one, of the output.
  void (*write)(Recipe&, int op);
  int op = 0;
  // Each name, with the kind of value: integer, list, real or text.
  std::string_view attributes{};
  bool takes_indices = false;  // As its second input.
};

constexpr KnownOp kOps[] = {
    {"Select", kAll, Select},
    {"Cast", kAll, Cast, 0, "dtype:t "},
    {"Sum", kNumbers, Reduce, kSum, "axes:l keep_dims:i "},
    {"Mean", kNumbers, Reduce, kMean, "axes:l keep_dims:i "},
    {"Max", kNumbers, Reduce, kMax, "axes:l keep_dims:i "},
    {"Min", kNumbers, Reduce, kMin, "axes:l keep_dims:i "},
    {"ArgMax", kNumbers, ArgMax, kFindGreatest, "axis:i "},
    {"TopK", kNumbers, TopK, 0, "k:i smallest:i "},
    {"MatMul", kNumbers, MatMul, 0, "transpose_a:i transpose_b:i "},
    {"BiasAdd", kNumbers, BiasAdd, 0, "data_format:t "},
    {"Softmax", kFloats, Softmax},
    {"SparseSoftmaxCrossEntropyWithLogits", kFloats, CrossEntropy, 0, "", true},
    {"Fill", kAll, Fill, 0, "shape:l dtype:t value:r "},
    {"Iota", kAll & ~kBools, Iota, kCount, "count:i dtype:t "},
    {"BroadcastTo", kAll, BroadcastTo, 0, "shape:l "},
    {"Transpose", kAll, Transpose, 0, "perm:l "},
    {"Concat", kAll, Concat, 0, "axis:i "},
    {"Slice", kAll, Slice, 0, "begin:l size:l "},
    {"StridedSlice", kAll, Slice, 0, "begin:l size:l strides:l "},
    {"Reverse", kAll, Reverse, 0, "axes:l "},
    {"Gather", kAll, Gather, 0, "axis:i batch_dims:i ", true},
    {"GatherElements", kAll, GatherElements, 0, "axis:i ", true},
    {"ScatterNd", kAll, ScatterNd, 0, "reduction:t ", true},
    {"StatelessSplit", kIntegers, Split, 0, "num:i "},
    {"StatelessTruncatedNormal", kIntegers, TruncatedNormal, 0,
     "shape:l dtype:t "}};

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
  const auto is_either = [&](const char* name, const char* a, const char* b) {
    const auto* text = op.Find<std::string>(name);
    return !text || *text == a || *text == b;
  };
  return given == known.attributes &&
         is_either("data_format", "NHWC", "NCHW") &&
         is_either("reduction", "set", "add");
}

bool HasAttributesOf(const Op& op, const Formula& formula) {
  if (formula.attribute.empty()) return op.attributes.empty();
  const auto* value = op.Find<int64_t>(formula.attribute);
  return op.attributes.size() == 1 && value && *value == formula.value;
}

bool HasDTypes(const Signature& signature, int dtypes, bool takes_indices) {
  std::vector<TensorType> types = signature.inputs;
  types.insert(types.end(), signature.outputs.begin(), signature.outputs.end());
  for (const TensorType& type : types) {
    if (CodeFor(type.dtype) < 0) return false;
  }
  const auto* reduction = signature.op.Find<std::string>("reduction");
  if (reduction && *reduction == "add") dtypes &= kNumbers;
  return !types.empty() && (dtypes >> CodeFor(types[0].dtype) & 1) &&
         (!takes_indices || (kIntegers >> CodeFor(types[1].dtype) & 1));
}

// Gives what the device lacks, to follow the op in a message, or null.
const char* Write(Recipe& recipe) {
  const Signature& signature = recipe.signature;
  static constexpr char kAttributes[] = " with those attributes";
  static constexpr char kDTypes[] = " on those dtypes";
  const char* lack = "";
  for (const Formula& formula : Formulas()) {
    if (formula.op != signature.op.name) continue;
    if (!HasAttributesOf(signature.op, formula)) {
      if (*lack == '\0') lack = kAttributes;
    } else if (!HasDTypes(signature, formula.dtypes, false)) {
      lack = kDTypes;
    } else {
      AddFormula(recipe, formula, recipe.Spread(signature.inputs.size() - 1));
      return nullptr;
    }
  }
  const KnownOp* known =
      std::ranges::find(kOps, signature.op.name, &KnownOp::name);
  if (known == std::end(kOps)) return lack;
  if (!HasAttributesOf(signature.op, *known)) return kAttributes;
  if (!HasDTypes(signature, known->dtypes, known->takes_indices))
    return kDTypes;
  known->write(recipe, known->op);
  return nullptr;
}

bool NeedsDoubles(const Pass& pass) {
  return pass.dtype == kFloat64 || pass.plan.to == kAsFloat64;
}

}  // namespace

absl::StatusOr<Recipe> RecipeFor(const Signature& signature, bool has_doubles) {
  Recipe recipe(signature);
  const char* lack = Write(recipe);
  if (!lack && !has_doubles &&
      std::ranges::any_of(recipe.passes, NeedsDoubles)) {
    lack = ": the device has no float64";
  }
  if (!lack) return recipe;
  return Error(MORTISE_UNIMPLEMENTED, "no kernel for ", ToString(signature.op),
               lack);
}

}  // namespace mortise::opencl
