#include "graph/epilogues.h"

#include "graph/calls.h"
#include "graph/chain.h"
#include "graph/maps.h"

namespace mortise::cpu::graph {
namespace {

class ProductStep final : public Step {
 public:
  // The parts of an Epilogue, in their order.
  enum Stage { kScale, kBias, kResidual, kRelu, kStages };

  explicit ProductStep(PlainProduct product) : of_(std::move(product)) {}

  // The step that makes x, if it can still take on that stage for x.
  static ProductStep* Find(const Schedule& schedule, const View& x,
                           Stage stage) {
    auto* step = schedule.OpenWriter<ProductStep>(x.region);
    return step && stage >= step->next_ && x.dtype == kFloat32 &&
                   schedule.Fills(x, OrderOf(x))
               ? step
               : nullptr;
  }

  // An operand that has the shape of x, as a stage takes it, if one can.
  std::optional<View> AsOperand(Stage stage, const View& x,
                                const View& operand) const {
    const int64_t length = stage == kResidual ? x.count() : of_.columns;
    const Route route = RouteOf(operand, OrderOf(x));
    for (const int64_t stride : {1, 0}) {
      if (route ==
          Extended(Extended({}, {x.count() / length, 0}), {length, stride})) {
        return View{operand.region,
                    kFloat32,
                    {length},
                    {length > 1 ? stride : 0},
                    operand.offset};
      }
      // Only a scale is worth spreading along a row.
      if (stage != kScale) break;
    }
    return std::nullopt;
  }

  void Take(Schedule& schedule, Stage stage, const View& operand) {
    stages_[stage].emplace(stage == kRelu ? operand
                                          : MakeDense(schedule, operand));
    next_ = stage + 1;
    // The operand may have been made after the product.
    schedule.Append(schedule.Remove(*this));
  }

  static bool Absorb(Schedule& schedule, Stage stage, const View& x,
                     const View& other) {
    ProductStep* step = Find(schedule, x, stage);
    if (!step) return false;
    const std::optional<View> operand =
        stage == kRelu ? x : step->AsOperand(stage, x, other);
    if (operand) step->Take(schedule, stage, *operand);
    return operand.has_value();
  }

  // other - scale * sums is (-scale) * sums + other, as in a step of gradient
  // descent.
  static bool AbsorbSub(Schedule& schedule, const View& x, const View& other) {
    ProductStep* step = Find(schedule, x, kBias);
    if (!step || !step->stages_[kScale]) return false;
    const std::optional<View> residual = step->AsOperand(kResidual, x, other);
    if (!residual) return false;
    const Spot start = *step->stages_[kScale];
    View scale =
        View::Dense(start.region, {kFloat32, {step->of_.columns}}, {0});
    scale.offset = start.offset / SizeOf(kFloat32);
    step->Take(schedule, kScale,
               MapNamed(schedule, "Neg", {scale}, scale.shape));
    step->Take(schedule, kResidual, *residual);
    return true;
  }

  bool CanRun(Chain& chain) const {
    return !chain_ && of_.stride == of_.columns &&
           chain.FitTo(of_.result, of_.columns);
  }
  void Attach(std::unique_ptr<Chain> chain) { chain_ = std::move(chain); }

  std::string Describe() const override {
    constexpr std::string_view kNames[] = {"scale", "bias", "residual", "relu"};
    std::string text(of_.name);
    for (int stage = 0; stage < kStages; ++stage) {
      if (stages_[stage]) text += Cat("+", kNames[stage]);
    }
    return chain_ ? Cat(text, "+", chain_->Describe()) : text;
  }

  std::vector<RegionId> Reads() const override {
    std::vector<RegionId> regions = OwnReads();
    if (chain_) std::ranges::copy(chain_->Reads(), std::back_inserter(regions));
    return regions;
  }

  std::vector<RegionId> Writes() const override {
    std::vector<RegionId> regions;
    if (chain_) regions = chain_->Writes();
    regions.push_back(of_.result.region);
    return regions;
  }

  std::vector<Overwrite> Overwrites() const override {
    std::vector<Overwrite> overwrites;
    if (chain_) overwrites = chain_->Overwrites();
    // Other threads still read the factors when one has finished a tile.
    std::erase_if(overwrites, [own = OwnReads()](Overwrite each) {
      return std::ranges::count(own, each.source) > 0;
    });
    if (const auto& residual = stages_[kResidual];
        residual && std::ranges::count(Reads(), residual->region) == 1) {
      overwrites.push_back({of_.result.region, residual->region});
    }
    return overwrites;
  }

  bool Prune(const std::vector<bool>& needed) override {
    return needed[of_.result.region];
  }

  uint64_t Finish() override {
    constexpr uint64_t kComputeBytes = 384;
    return sizeof *this + kComputeBytes + (chain_ ? chain_->Finish() : 0);
  }

  absl::Status Execute(const Frame& frame) const override {
    const auto find = [&](Stage stage) {
      return stages_[stage] ? frame.At<float>(*stages_[stage]) : nullptr;
    };
    Epilogue epilogue{find(kScale), find(kBias), find(kResidual),
                      stages_[kRelu].has_value()};
    const float* start = frame.At<float>(Spot(of_.result));
    const auto run_chain = [&](const Tile& tile) {
      chain_->interpreter().ExecuteRectangle(frame, tile.data - start,
                                             tile.rows, tile.columns);
    };
    if (chain_) epilogue.then.emplace(run_chain);
    return of_.compute(frame, epilogue);
  }

 private:
  std::vector<RegionId> OwnReads() const {
    std::vector<RegionId> regions = of_.operands;
    for (const Stage stage : {kScale, kBias, kResidual}) {
      if (stages_[stage]) regions.push_back(stages_[stage]->region);
    }
    return regions;
  }

  PlainProduct of_;
  std::optional<Spot> stages_[kStages];  // The operand of each that is taken.
  int next_ = 0;                         // The first that can still be taken.
  std::unique_ptr<Chain> chain_;
};

}  // namespace

void AppendProduct(Schedule& schedule, PlainProduct product) {
  schedule.Append(std::make_unique<ProductStep>(std::move(product)));
}

bool AbsorbAdd(Schedule& schedule, const View& x, const View& other) {
  return ProductStep::Absorb(schedule, ProductStep::kBias, x, other) ||
         ProductStep::Absorb(schedule, ProductStep::kResidual, x, other);
}

bool AbsorbSub(Schedule& schedule, const View& x, const View& other) {
  return ProductStep::AbsorbSub(schedule, x, other);
}

bool AbsorbMul(Schedule& schedule, const View& x, const View& other) {
  return ProductStep::Absorb(schedule, ProductStep::kScale, x, other);
}

bool AbsorbRelu(Schedule& schedule, const View& x, const View& /*other*/) {
  return ProductStep::Absorb(schedule, ProductStep::kRelu, x, x);
}

void AttachEpilogues(Schedule& schedule) {
  const std::vector<Region>& regions = schedule.regions();
  // For each region, the position of the first step that reads it.
  std::vector<size_t> first_readers(regions.size(), SIZE_MAX);
  for (size_t position = 0; position < schedule.steps().size(); ++position) {
    Step* step = schedule.steps()[position].get();
    if (!step) continue;
    const std::vector<RegionId> reads = step->Reads();
    size_t ready = 0;  // The position of the last step that this one waits for.
    for (const RegionId region : reads) {
      first_readers[region] = std::min(first_readers[region], position);
      const Step* writer = regions[region].writer;
      if (writer) ready = std::max(ready, writer->position());
    }
    auto* chain = dynamic_cast<Chain*>(step);
    if (!chain) continue;
    for (const RegionId region : reads) {
      auto* product = dynamic_cast<ProductStep*>(regions[region].writer);
      // Either the chain moves up to the product, or the product down to it.
      const bool up = product && product->position() == ready;
      const bool down = product && first_readers[region] == position;
      if (!(up || down) || !product->CanRun(*chain)) continue;
      product->Attach(schedule.Remove(*chain));
      const size_t target = up ? ready : position;
      schedule.Insert(schedule.Remove(*product), target);
      for (const RegionId read : reads) {
        first_readers[read] = std::min(first_readers[read], target);
      }
      break;
    }
  }
}

}  // namespace mortise::cpu::graph
