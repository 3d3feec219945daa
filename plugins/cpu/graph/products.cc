#include "graph/products.h"

#include "convolution.h"
#include "dense.h"
#include "graph/calls.h"
#include "graph/chain.h"
#include "graph/maps.h"

namespace mortise::cpu::graph {
namespace {

class ProductStep final : public Step {
 public:
  using Compute = std::function<absl::Status(const Frame&, const Epilogue&)>;

  // The parts of an Epilogue, in their order.
  enum Stage { kScale, kBias, kResidual, kRelu, kStages };

  // `compute` reads `operands` and fills `result`, whose rows have `columns`
  // elements and are `stride` apart.
  ProductStep(std::string_view name, Compute compute,
              std::vector<RegionId> operands, View result, int64_t columns,
              int64_t stride)
      : name_(name),
        compute_(std::move(compute)),
        operands_(std::move(operands)),
        result_(std::move(result)),
        columns_(columns),
        stride_(stride) {}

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
    const int64_t length = stage == kResidual ? x.count() : columns_;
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
    stages_[stage] = stage == kRelu ? operand : MakeDense(schedule, operand);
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
    const View scale = *step->stages_[kScale];
    step->Take(schedule, kScale,
               MapNamed(schedule, "Neg", {scale}, scale.shape));
    step->Take(schedule, kResidual, *residual);
    return true;
  }

  bool CanRun(Chain& chain) const {
    return !chain_ && stride_ == columns_ && chain.FitTo(result_, columns_);
  }
  void Attach(std::unique_ptr<Chain> chain) { chain_ = std::move(chain); }

  std::string Describe() const override {
    constexpr std::string_view kNames[] = {"scale", "bias", "residual", "relu"};
    std::string text(name_);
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
    regions.push_back(result_.region);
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
      overwrites.push_back({result_.region, residual->region});
    }
    return overwrites;
  }

  bool Prune(const std::vector<bool>& needed) override {
    return needed[result_.region];
  }

  uint64_t Finish() override {
    constexpr uint64_t kComputeBytes = 640;
    return sizeof *this + kComputeBytes + (chain_ ? chain_->Finish() : 0);
  }

  absl::Status Execute(const Frame& frame) const override {
    const auto find = [&](Stage stage) {
      return stages_[stage] ? frame.At<float>(*stages_[stage]) : nullptr;
    };
    Epilogue epilogue{find(kScale), find(kBias), find(kResidual),
                      stages_[kRelu].has_value()};
    const float* start = frame.At<float>(result_);
    const auto run_chain = [&](const Tile& tile) {
      chain_->interpreter().ExecuteRectangle(frame, tile.data - start,
                                             tile.rows, tile.columns);
    };
    if (chain_) epilogue.then.emplace(run_chain);
    return compute_(frame, epilogue);
  }

 private:
  std::vector<RegionId> OwnReads() const {
    std::vector<RegionId> regions = operands_;
    for (const Stage stage : {kScale, kBias, kResidual}) {
      if (stages_[stage]) regions.push_back(stages_[stage]->region);
    }
    return regions;
  }

  std::string_view name_;
  Compute compute_;
  std::vector<RegionId> operands_;
  View result_;
  int64_t columns_, stride_;
  std::optional<View> stages_[kStages];  // The operand of each that is taken.
  int next_ = 0;                         // The first that can still be taken.
  std::unique_ptr<Chain> chain_;
};

// The strides of a view's matrices. That of a lone row or column is as if the
// matrix were dense.
Grid GridOf(const View& view) {
  const size_t rank = view.rank();
  Grid grid{nullptr, view.strides[rank - 2], view.strides[rank - 1]};
  if (view.shape[rank - 1] == 1) grid.column = 1;
  if (view.shape[rank - 2] == 1) {
    grid.row = view.shape[rank - 1] * std::max<int64_t>(grid.column, 1);
  }
  return grid;
}

// The first row of a view's first matrix, as dense float32.
View FirstRow(Schedule& schedule, const View& view) {
  const View row{view.region,
                 view.dtype,
                 {view.shape.back()},
                 {view.strides.back()},
                 view.offset};
  return MakeDense(schedule, Cast(schedule, row, kFloat32));
}

// a, b and c have one batch shape, and the rows of c are dense.
void AddMatMulStep(Schedule& schedule, View a, const Stored& stored, View c) {
  const View result = c;
  const View& b = stored.elements;
  const size_t rank = c.rank();
  std::vector<Axis> batch;
  bool one_b = true;
  for (size_t axis = 0; axis + 2 < rank; ++axis) {
    batch.push_back(
        {c.shape[axis], {a.strides[axis], b.strides[axis], c.strides[axis]}});
    one_b &= b.strides[axis] == 0;
  }
  // With one b for the whole batch, the matrices of a are better as one.
  if (one_b) {
    const int64_t rows = c.count() / c.shape.back();
    const auto all_a = Reshaped(a, {rows, a.shape.back()});
    const auto all_c = Reshaped(c, {rows, c.shape.back()});
    if (all_a && all_c) {
      a = *all_a;
      c = *all_c;
      batch.clear();
    }
  }
  std::vector<View> vectors;
  std::vector<RegionId> operands{a.region, b.region};
  for (const View& each : stored.quantization) {
    operands.push_back(vectors.emplace_back(FirstRow(schedule, each)).region);
  }
  const DenseProduct geometry{
      c.shape.end()[-2],    c.shape.back(), a.shape.back(), GridOf(a),
      {GridOf(b), b.dtype}, nullptr,        GridOf(c).row};
  auto compute = [&loops = schedule.loops(), geometry, walk = Walk(batch), a, b,
                  c, vectors](const Frame& frame, const Epilogue& epilogue) {
    DenseProduct product{geometry.m,     geometry.n,
                         geometry.k,     geometry.a,
                         geometry.b,     frame.At<float>(c),
                         geometry.c_row, walk.count() > 1 ? &walk : nullptr,
                         epilogue};
    product.a.data = frame.At<char>(a);
    product.b.grid.data = frame.At<char>(b);
    if (!vectors.empty()) {
      product.b.scales = frame.At<float>(vectors[0]);
      product.b.zero_points = frame.At<float>(vectors[1]);
    }
    return Multiply(frame.run, loops, product);
  };
  schedule.Append(std::make_unique<ProductStep>("MatMul", std::move(compute),
                                                std::move(operands), result,
                                                geometry.n, geometry.c_row));
}

// Gives a factor the batch of a product of that shape.
View WithBatch(const View& factor, Shape shape) {
  std::copy(factor.shape.end() - 2, factor.shape.end(), shape.end() - 2);
  return BroadcastTo(factor, shape);
}

}  // namespace

bool SuitsProduct(const Stored& b) {
  const DType dtype = b.elements.dtype;
  if (b.quantization.empty()) return ArithmeticOf(dtype) == kFloat32;
  return (dtype == kInt8 || dtype == kUInt8) &&
         std::ranges::all_of(b.quantization, [](const View& each) {
           return Unbroadcast(each).count() == Unbroadcast(each).shape.back();
         });
}

View AddProduct(Schedule& schedule, View a, Stored b, const Shape& shape,
                const Order& order) {
  a = WithBatch(a, shape);
  b.elements = WithBatch(b.elements, shape);
  const auto last = static_cast<int64_t>(shape.size()) - 1;
  // The transpose of a product is that of the transposes, in the other order.
  // That would not suit a few rows, or weights that must be widened.
  constexpr int64_t kFewRows = 16;
  const bool swaps = order.back() == last - 1 && b.elements.dtype == kFloat32 &&
                     shape[last - 1] > kFewRows;
  const View c = schedule.Add({kFloat32, shape}, swaps || order.back() == last
                                                     ? order
                                                     : RowMajor(shape.size()));
  if (swaps) {
    AddMatMulStep(schedule, MatrixTransposed(b.elements), {MatrixTransposed(a)},
                  MatrixTransposed(c));
  } else {
    AddMatMulStep(schedule, a, b, c);
  }
  return c;
}

View AddConvolution(Schedule& schedule, const Op& op, const View& x,
                    const Stored& filter, const Shape& shape) {
  const View images = MakeDense(schedule, x);
  const View weights = MakeDense(schedule, filter.elements);
  const View y = schedule.Add({kFloat32, shape}, RowMajor(4));
  const Signature signature{
      op, {x.type(), {kFloat32, weights.shape}}, {y.type()}};
  std::vector<View> vectors;
  std::vector<RegionId> operands{images.region, weights.region};
  for (const View& each : filter.quantization) {
    operands.push_back(vectors.emplace_back(FirstRow(schedule, each)).region);
  }
  auto compute = [&loops = schedule.loops(), images, weights, vectors, y,
                  geometry = DescribeConvolution(schedule.PlanOf(signature))](
                     const Frame& frame, const Epilogue& epilogue) {
    Weights taps{{frame.At<char>(weights), geometry.y.channels, 1},
                 weights.dtype};
    if (!vectors.empty()) {
      taps.scales = frame.At<float>(vectors[0]);
      taps.zero_points = frame.At<float>(vectors[1]);
    }
    return Convolve(frame.run, loops, geometry, frame.At<float>(images), taps,
                    frame.At<float>(y), epilogue);
  };
  schedule.Append(std::make_unique<ProductStep>("Conv2D", std::move(compute),
                                                std::move(operands), y,
                                                shape.back(), shape.back()));
  return y;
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
