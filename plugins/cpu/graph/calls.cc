#include "graph/calls.h"

#include <cassert>

#include "attention.h"
#include "kernels.h"

namespace mortise::cpu::graph {
namespace {

// The kernels that may write their first output over their first input.
constexpr std::string_view kInPlaceOps[] = {
    "UpdateSlice", "ScatterNd", "ScatterElements", "Softmax",
    "LogSoftmax",  "LayerNorm", "RmsNorm"};

// The name of a step that only copies, and so cannot refuse its data.
constexpr std::string_view kCopy = "Copy";

class KernelStep final : public Step {
 public:
  KernelStep(std::string_view name, Computation computation,
             const std::vector<View>& inputs, const std::vector<View>& outputs,
             bool in_place = false)
      : name_(name),
        computation_(std::move(computation)),
        inputs_(inputs.begin(), inputs.end()),
        outputs_(outputs.begin(), outputs.end()),
        in_place_(in_place) {}

  std::string Describe() const override { return name_; }
  std::vector<RegionId> Reads() const override { return RegionsOf(inputs_); }
  std::vector<RegionId> Writes() const override { return RegionsOf(outputs_); }

  std::vector<Overwrite> Overwrites() const override {
    if (!in_place_ || std::ranges::count(Reads(), inputs_[0].region) > 1) {
      return {};
    }
    return {{outputs_[0].region, inputs_[0].region}};
  }

  bool Prune(const std::vector<bool>& needed) override {
    return name_ != kCopy || needed[outputs_[0].region];
  }

  uint64_t Finish() override {
    constexpr uint64_t kComputationBytes = 256;
    return sizeof *this + kComputationBytes +
           (inputs_.size() + outputs_.size()) * sizeof(Spot);
  }

  absl::Status Execute(const Frame& frame) const override {
    absl::InlinedVector<Operand, 8> operands;
    for (const Spot spot : inputs_) operands.push_back(frame.Find(spot));
    for (const Spot spot : outputs_) operands.push_back(frame.Find(spot));
    const std::span<const Operand> all(operands.data(), operands.size());
    const Run& run = frame.run;
    return computation_({run.context, all.first(inputs_.size()),
                         all.subspan(inputs_.size()), run.host, run.scratch,
                         run.workers, run.workers_awake});
  }

 private:
  static std::vector<RegionId> RegionsOf(const std::vector<Spot>& spots) {
    std::vector<RegionId> regions;
    for (const Spot spot : spots) regions.push_back(spot.region);
    return regions;
  }

  std::string name_;
  Computation computation_;
  std::vector<Spot> inputs_, outputs_;
  bool in_place_;
};

Signature SignatureOf(const Op& op, const std::vector<View>& inputs,
                      const std::vector<TensorType>& outputs) {
  Signature signature{op, {}, outputs};
  for (const View& input : inputs) signature.inputs.push_back(input.type());
  return signature;
}

// Adds the step that copies each of `sources` to the same of `parts`, which are
// views of `whole`.
void AddCopies(Schedule& schedule, std::string_view name,
               const std::vector<View>& sources, const std::vector<View>& parts,
               const View& whole, const Order& order) {
  std::vector<StridedCopy> copies;
  for (size_t i = 0; i < sources.size(); ++i) {
    copies.push_back({Permuted(parts[i].shape, order),
                      Permuted(sources[i].strides, order),
                      Permuted(parts[i].strides, order), parts[i].offset});
  }
  const Signature signature{{}, {}, {whole.type()}};
  schedule.Append(std::make_unique<KernelStep>(
      name, PlanStridedCopies(schedule.PlanOf(signature), copies), sources,
      std::vector{whole}));
}

bool HasDenseRows(const View& view) {
  return view.shape.back() == 1 || view.strides.back() == 1;
}

HeadLayout LayoutOf(const View& view) {
  return {0, view.strides[0], view.strides[1],
          view.shape[2] == 1 ? view.shape[3] : view.strides[2]};
}

}  // namespace

std::vector<View> Call(Schedule& schedule, const Op& op,
                       std::vector<View> inputs,
                       const std::vector<TensorType>& outputs) {
  for (View& input : inputs) input = MakeDense(schedule, input);
  absl::StatusOr<Computation> computation =
      PlanKernel(schedule.PlanOf(SignatureOf(op, inputs, outputs)));
  assert(computation.ok());
  std::vector<View> results;
  for (const TensorType& type : outputs) {
    results.push_back(schedule.Add(type, RowMajor(type.shape.size())));
  }
  const bool in_place = std::ranges::count(kInPlaceOps, op.name) > 0 &&
                        schedule.Fills(inputs[0], RowMajor(inputs[0].rank()));
  schedule.Append(std::make_unique<KernelStep>(op.name, *std::move(computation),
                                               inputs, results, in_place));
  return results;
}

View Attend(Schedule& schedule, const Op& op, std::vector<View> inputs,
            const TensorType& output, const Order& order) {
  for (View& input : std::span(inputs).first(3)) {
    if (!HasDenseRows(input)) input = MakeDense(schedule, input);
  }
  inputs[3] = MakeDense(schedule, Unbroadcast(inputs[3]));
  const View y = schedule.Add(output, order.back() == 3 ? order : RowMajor(4));
  Computation computation =
      PlanStridedAttention(schedule.PlanOf(SignatureOf(op, inputs, {output})),
                           {LayoutOf(inputs[0]), LayoutOf(inputs[1]),
                            LayoutOf(inputs[2]), LayoutOf(y)});
  schedule.Append(std::make_unique<KernelStep>(op.name, std::move(computation),
                                               inputs, std::vector{y}));
  return y;
}

View Concatenate(Schedule& schedule, const std::vector<View>& parts,
                 size_t axis, const TensorType& output) {
  const Order order =
      OrderOf(*std::ranges::max_element(parts, {}, &View::count));
  const View whole = schedule.Add(output, order);
  std::vector<View> sources, targets;
  int64_t start = 0;
  for (const View& part : parts) {
    if (part.count() == 0) continue;
    sources.push_back(part);
    targets.push_back(Sliced(whole, axis, start, part.shape[axis]));
    start += part.shape[axis];
  }
  AddCopies(schedule, "Concat", sources, targets, whole, order);
  return whole;
}

View Copy(Schedule& schedule, const View& view, const Order& order) {
  const View copy = schedule.Add(view.type(), order);
  if (view.count() > 0) AddCopies(schedule, kCopy, {view}, {copy}, copy, order);
  return copy;
}

View MakeDense(Schedule& schedule, const View& view, const Order& order) {
  if (IsDense(view, order)) return view;
  Integers key{static_cast<int64_t>(view.region), view.offset, view.dtype.bits};
  for (const Leg& leg : RouteOf(view, order)) {
    key.insert(key.end(), {leg.size, leg.stride});
  }
  const auto [copy, is_new] = schedule.copies().try_emplace(std::move(key));
  if (is_new) copy->second = Copy(schedule, view, order);
  return View::Dense(copy->second.region, view.type(), order);
}

View MakeDense(Schedule& schedule, const View& view) {
  return MakeDense(schedule, view, RowMajor(view.rank()));
}

}  // namespace mortise::cpu::graph
