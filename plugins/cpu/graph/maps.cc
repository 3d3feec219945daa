#include "graph/maps.h"

#include "graph/calls.h"
#include "graph/chain.h"

namespace mortise::cpu::graph {
namespace {

// Whether the vector loops can read the view in that order.
bool SuitsLoops(const View& view, const Order& order) {
  const Route route = RouteOf(view, order);
  return route.empty() || route.back().stride <= 1;
}

Order ChooseOrder(const std::vector<View>& inputs, bool row_major) {
  const Order plain = RowMajor(inputs[0].rank());
  const auto merit = [&](const Order& order) {
    int sum = row_major && order == plain ? 3 : 0;
    for (const View& input : inputs) {
      // A broadcast input is cheap to copy.
      if (Unbroadcast(input).count() < input.count()) continue;
      sum += 2 * SuitsLoops(input, order) + IsDense(input, order);
    }
    return sum;
  };
  Order best = plain;
  for (auto input = inputs.rbegin(); input != inputs.rend(); ++input) {
    const Order order = OrderOf(*input);
    if (order != best && merit(order) > merit(best)) best = order;
  }
  return best;
}

View AddInstruction(Schedule& schedule, Instruction instruction, DType dtype,
                    std::vector<View> inputs, const Shape& shape,
                    bool row_major) {
  // Along an axis on which every input is broadcast, one element is enough.
  Shape varying(shape.size(), 1);
  for (View& input : inputs) {
    input = BroadcastTo(input, shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (input.strides[axis] != 0) varying[axis] = shape[axis];
    }
  }
  for (View& input : inputs) input.shape = varying;

  const Order order = ChooseOrder(inputs, row_major);
  for (View& input : inputs) {
    if (!SuitsLoops(input, order)) {
      input =
          BroadcastTo(MakeDense(schedule, Unbroadcast(input), order), varying);
    }
    instruction.inputs.push_back({input.region, input.offset,
                                  SizeOf(input.dtype), RouteOf(input, order)});
  }
  const View result = schedule.Add({dtype, varying}, order);
  instruction.result = result.region;
  instruction.size = SizeOf(dtype);
  Chain::Add(schedule, std::move(instruction), result.count());
  return BroadcastTo(result, shape);
}

struct FoldOp {
  std::string_view name;
  FoldLoops NumberLoops::*loops;
};

constexpr FoldOp kFoldOps[] = {{"Sum", &NumberLoops::sum},
                               {"Mean", &NumberLoops::sum},
                               {"Max", &NumberLoops::max},
                               {"Min", &NumberLoops::min}};

}  // namespace

View Map(Schedule& schedule, const Mapping& mapping, std::vector<View> inputs,
         const Shape& shape, bool row_major) {
  return AddInstruction(
      schedule, {Instruction::kMap, mapping.name, mapping.cost, mapping.loop},
      mapping.result, std::move(inputs), shape, row_major);
}

View MapNamed(Schedule& schedule, std::string_view name,
              const std::vector<View>& inputs, const Shape& shape) {
  const DType dtype = inputs[0].dtype;
  return Map(schedule, {name, schedule.loops().Map(name, dtype), dtype}, inputs,
             shape);
}

View Cast(Schedule& schedule, const View& x, DType dtype) {
  if (x.dtype == dtype) return x;
  Instruction instruction{Instruction::kConvert, "Cast"};
  instruction.convert.emplace(schedule.loops(), x.dtype, dtype);
  return AddInstruction(schedule, std::move(instruction), dtype, {x}, x.shape,
                        false);
}

Order OrderAfterReduction(const Op& op, const Order& order) {
  if (*op.Find<int64_t>("keep_dims") != 0) return order;
  const Integers& axes = *op.Find<Integers>("axes");
  Order kept;
  for (const int64_t axis : order) {
    const auto next = std::ranges::lower_bound(axes, axis);
    if (next == axes.end() || *next != axis) {
      kept.push_back(axis - (next - axes.begin()));
    }
  }
  return kept;
}

std::optional<View> FoldInChain(Schedule& schedule, const Op& op, const View& x,
                                const TensorType& output) {
  const FoldOp* fold = std::ranges::find(kFoldOps, op.name, &FoldOp::name);
  const Order order = OrderOf(x);
  if (fold == std::end(kFoldOps) || x.dtype != kFloat32 || !IsDense(x, order)) {
    return std::nullopt;
  }
  // The axes that matter, from the outermost on: whether each is folded.
  absl::InlinedVector<bool, 4> folded;
  for (const int64_t axis : order) {
    if (x.shape[axis] == 1) continue;
    folded.push_back(std::ranges::count(*op.Find<Integers>("axes"), axis) > 0);
  }
  const int64_t results = ElementCount(output.shape);
  const int64_t terms = x.count() / results;
  const bool rows = std::ranges::is_sorted(folded);
  const bool columns = std::ranges::is_sorted(folded, std::greater()) &&
                       fold->loops == &NumberLoops::sum;
  const int64_t length = rows ? terms : results;
  if (!(rows || columns) || length < 2 || length > Chain::kLongestRow) {
    return std::nullopt;
  }
  const View result = schedule.Add(output, OrderAfterReduction(op, order));
  Instruction instruction{
      rows ? Instruction::kFoldRows : Instruction::kSumColumns, fold->name, 2};
  instruction.fold = &(schedule.loops().float32.*fold->loops);
  if (op.name == "Mean") instruction.divisor = static_cast<double>(terms);
  instruction.inputs.push_back(
      {x.region, x.offset, sizeof(float), RouteOf(x, order)});
  instruction.result = result.region;
  instruction.size = sizeof(float);
  instruction.per_row = rows;
  Chain::AddFold(schedule, std::move(instruction), x.count(), length);
  return result;
}

}  // namespace mortise::cpu::graph
