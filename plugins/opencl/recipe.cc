#include "recipe.h"

#include <algorithm>

namespace mortise::opencl {
namespace {

// It is fixed, so a sum is added in the same order on every device.
constexpr int64_t kTermsPerItem = 64;

static_assert(kMostAxes == MORTISE_MAX_RANK);

}  // namespace

int CodeFor(DType dtype) {
  // In the order of the codes.
  constexpr DType kKnown[] = {kFloat16, kBFloat16, kFloat32, kFloat64, kInt32,
                              kInt64,   kInt8,     kInt16,   kUInt8,   kBool};
  const DType* found = std::find(std::begin(kKnown), std::end(kKnown), dtype);
  return found == std::end(kKnown) ? -1 : static_cast<int>(found - kKnown);
}

Shape Strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

Shape BroadcastStrides(const Shape& shape, size_t rank, int64_t unit) {
  Shape strides = Strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    strides[axis] *= shape[axis] == 1 ? 0 : unit;
  }
  strides.insert(strides.begin(), rank - shape.size(), 0);
  return strides;
}

Walk MakeWalk(const Shape& sizes, std::initializer_list<Shape> strides) {
  Walk walk{.rank = 0, .size = {1}, .stride = {}};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    bool joins = walk.rank > 0;
    for (size_t i = 0; joins && i < strides.size(); ++i) {
      joins = walk.stride[i][walk.rank - 1] ==
              strides.begin()[i][axis] * sizes[axis];
    }
    if (!joins) walk.size[walk.rank++] = 1;
    walk.size[walk.rank - 1] *= sizes[axis];
    for (size_t i = 0; i < strides.size(); ++i) {
      walk.stride[i][walk.rank - 1] = strides.begin()[i][axis];
    }
  }
  walk.rank = std::max<Integer>(walk.rank, 1);
  return walk;
}

int64_t Locate(const Walk& walk, int operand, int64_t position) {
  int64_t element = 0;
  for (int64_t axis = walk.rank - 1; axis >= 0; --axis) {
    element += position % walk.size[axis] * walk.stride[operand][axis];
    position /= walk.size[axis];
  }
  return element;
}

void SetBounds(Plan& plan, const Shape& bounds) {
  plan.depth = std::ssize(bounds);
  std::copy(bounds.begin(), bounds.end(), plan.bounds);
}

Plan Recipe::OverOutput(int op) const {
  Plan plan{};
  plan.items = ElementCount(output().shape);
  plan.op = op;
  return plan;
}

Shape Recipe::Spread(size_t i) const {
  return BroadcastStrides(input(i).shape, output().shape.size());
}

Slot Recipe::AddScratch(uint64_t bytes) {
  scratch.push_back(bytes);
  return output_slot(signature.outputs.size() + scratch.size() - 1);
}

void Recipe::AddPass(const char* function, DType dtype, const Plan& plan,
                     std::vector<Slot> operands) {
  if (plan.items == 0) return;
  passes.push_back({function, dtype, plan, std::move(operands)});
}

void Recipe::AddRounds(Plan plan, const TensorType& type, const Integers& axes,
                       Slot x, Slot peaks, Slot result) {
  const Shape strides = Strides(type.shape);
  Shape kept = type.shape;
  Shape reduced(kept.size(), 1);
  for (const int64_t axis : axes) std::swap(kept[axis], reduced[axis]);
  plan.results = ElementCount(kept);
  if (plan.results == 0) return;
  plan.all_terms = plan.terms = ElementCount(reduced);
  // With no terms nothing is read, and a stride may be 0.
  plan.outer = MakeWalk(kept, {strides});
  plan.inner = MakeWalk(reduced, {strides});
  // Items that are neighbours should read neighbours.
  plan.parts_adjoin = plan.inner.stride[0][plan.inner.rank - 1] == 1;

  const char* function = plan.op >= kFindGreatest ? "find" : "reduce";
  Slot earlier = x;
  for (plan.is_first = 1; plan.parts != 1; plan.is_first = 0) {
    plan.parts = std::max<int64_t>(plan.terms - 1, 0) / kTermsPerItem + 1;
    plan.items = plan.results * plan.parts;
    const Slot parts =
        plan.parts == 1 ? result : AddScratch(plan.items * sizeof(Integer));
    AddPass(function, type.dtype, plan, {x, peaks, earlier, parts});
    earlier = parts;
    plan.terms = plan.parts;
  }
}

void Recipe::AddReduction(int op, const Integers& axes, Slot result,
                          Slot peaks) {
  Plan plan{};
  plan.op = op;
  AddRounds(plan, input(0), axes, {0}, peaks, result);
}

void Recipe::AddCheck(const Plan& plan, size_t checked,
                      decltype(Check::verdict) verdict) {
  const int64_t count = ElementCount(input(checked).shape);
  if (count == 0) return;
  check = {AddScratch(sizeof(Check::Finding)), std::move(verdict)};
  AddRounds(plan, {input(checked).dtype, {count}}, {0}, {checked}, {checked},
            check->finding);
}

void Recipe::RefuseZero(size_t divisors) {
  Plan plan{};
  plan.op = kFindZero;
  AddCheck(plan, divisors, [](Check::Finding found) {
    if (found.value != 0) return absl::OkStatus();
    return Error(MORTISE_INVALID_ARGUMENT, "integer division by zero: element ",
                 found.position, " of the divisor is 0");
  });
}

void Recipe::RefuseOutside(size_t indices, const Shape& bounds,
                           const char* noun) {
  Plan plan{};
  plan.op = kFindOutside;
  SetBounds(plan, bounds);
  AddCheck(plan, indices, [=](Check::Finding found) {
    const int64_t bound = bounds[found.position % bounds.size()];
    if (found.value >= 0 && found.value < bound) return absl::OkStatus();
    return Error(MORTISE_INVALID_ARGUMENT, noun, " ", found.value,
                 ", at position ", found.position, ", is not in [0, ", bound,
                 ")");
  });
}

}  // namespace mortise::opencl
