// A reduction goes in passes, each of which folds one run of adjacent axes into
// wide results. How terms are grouped depends on the shape alone, so the number
// of threads does not change a sum.

#include <cmath>
#include <cstring>
#include <optional>

#include "conversion.h"
#include "kernels.h"
#include "walk.h"

namespace mortise::cpu {
namespace {

constexpr int64_t kWideSize = 8;

// So many wide results stay in the first cache.
constexpr int64_t kColumns = 1024;

// What a pass needs to fold squared deviations, in float64, and not its terms.
struct Deviations {
  Walk centres;  // For each of `outer`, where its means start.
  MapLoop sub, mul;
};

// From [outer, length, inner] to [outer, parts, inner].
struct Pass {
  int64_t parts() const { return DivideUp(length, part_length); }
  int64_t results() const { return outer * parts() * inner; }
  // Whether terms are made ready in a buffer before they are folded.
  bool buffered() const { return read.changes() || deviations; }

  absl::Status Fold(const Run& run, const char* x, const double* means,
                    char* y) const {
    if (inner == 1 && part_length == length && !buffered()) {
      return run.For(outer, length, [&](int64_t begin, int64_t end) {
        loops.rows(x + begin * length * read.from_size(), end - begin, length,
                   y + begin * kWideSize);
      });
    }
    const int64_t bands = DivideUp(inner, band);
    return run.For(outer * parts() * bands,
                   part_length * std::min(inner, band) * (buffered() ? 2 : 1),
                   [&](int64_t begin, int64_t end) {
                     Buffer buffer;
                     for (int64_t i = begin; i < end; ++i) {
                       FoldBand(x, means, y, i / bands, i % bands * band,
                                buffer);
                     }
                   });
  }

  void FoldBand(const char* x, const double* means, char* y, int64_t row,
                int64_t column, Buffer& buffer) const {
    const int64_t first = row % parts() * part_length;
    const int64_t count = std::min(part_length, length - first);
    const int64_t width = std::min(band, inner - column);
    x += ((row / parts() * length + first) * inner + column) * read.from_size();
    y += (row * inner + column) * kWideSize;
    if (buffered()) {
      char* terms = buffer.Reserve(count * width * read.to_size());
      ReadBand(x, count, width, terms);
      if (deviations) {
        Deviate(means + deviations->centres.At(row / parts())[0] + column,
                count, width, terms);
      }
      x = terms;
    }
    if (inner == 1) return loops.rows(x, 1, count, y);
    loops.columns(x, width, count, buffered() ? width : inner, y);
  }

  void ReadBand(const char* x, int64_t count, int64_t width,
                char* terms) const {
    if (width == inner) return read(x, terms, count * width);
    for (int64_t line = 0; line < count; ++line) {
      read(x + line * inner * read.from_size(),
           terms + line * width * read.to_size(), width);
    }
  }

  void Deviate(const double* means, int64_t count, int64_t width,
               char* terms) const {
    if (width == 1) {
      CombineWithOne(deviations->sub, terms, means, terms, count);
    } else {
      const Grid inputs[] = {{terms, width, 1}, {means, 0, 1}};
      deviations->sub(inputs, terms, count, width);
    }
    Combine(deviations->mul, terms, terms, terms, count * width);
  }

  FoldLoops loops;
  Conversion read;  // To the dtype that the loops take.
  std::optional<Deviations> deviations;
  int64_t outer, length, inner;
  int64_t part_length;
  int64_t band;  // So many columns are folded together.
};

// Makes one output of an op whose input is not empty.
class Reduction {
 public:
  using Fold = FoldLoops NumberLoops::*;

  // With `deviating`, the terms are the squares of deviations from the means.
  Reduction(const Plan& plan, Fold fold, bool averages, bool deviating)
      : loops_(plan.loops),
        fold_(fold),
        deviating_(deviating),
        dtype_(plan.dtype(0)),
        shape_(plan.shape(0)),
        count_(ElementCount(plan.output().shape)),
        divisor_(averages ? ElementCount(shape_) / count_ : 1),
        div_(loops_.Map("Div", WidestOf(dtype_))),
        write_(loops_, WidestOf(dtype_), dtype_) {
    Shape kept = shape_;
    for (const int64_t axis : plan.Get<Integers>("axes")) kept[axis] = 1;
    for (size_t end = shape_.size(); end > 0; --end) {
      size_t begin = end;
      while (begin > 0 && kept[begin - 1] == 1) --begin;
      for (int64_t length = Extent(shape_, begin, end); length > 1;) {
        length = AddPass(kept, begin, length, Extent(shape_, end));
      }
      std::fill(shape_.begin() + begin, shape_.begin() + end, 1);
    }
    if (passes_.empty()) AddPass(kept, 0, 1, count_);
  }

  // Sets the output, and gives its values in the wide dtype.
  absl::StatusOr<std::unique_ptr<Block>> Compute(const Run& run,
                                                 const double* means,
                                                 char* output) const {
    std::unique_ptr<Block> terms;
    for (const Pass& pass : passes_) {
      MORTISE_ASSIGN_OR_RETURN(
          std::unique_ptr<Block> results,
          run.scratch.Allocate(pass.results() * kWideSize));
      MORTISE_RETURN_IF_ERROR(pass.Fold(run, terms ? terms->data() : run.in(0),
                                        means, results->data()));
      terms = std::move(results);
    }
    const auto real = static_cast<double>(divisor_);
    const void* divisor = &divisor_;
    if (IsReal(dtype_)) divisor = &real;
    MORTISE_RETURN_IF_ERROR(run.For(count_, 4, [&](int64_t begin, int64_t end) {
      char* wide = terms->data() + begin * kWideSize;
      if (divisor_ != 1) CombineWithOne(div_, wide, divisor, wide, end - begin);
      write_(wide, output + begin * write_.to_size(), end - begin);
    }));
    return terms;
  }

 private:
  // Folds `length` terms, which follow the first `begin` axes. Gives how many
  // of them are left.
  int64_t AddPass(const Shape& kept, size_t begin, int64_t length,
                  int64_t inner) {
    const bool first = passes_.empty();
    const DType from = first ? dtype_ : WidestOf(dtype_);
    const DType to = deviating_ ? kFloat64 : ArithmeticOf(from);
    Pass pass{loops_.Of(to).*fold_,
              Conversion(loops_, from, to),
              {},
              Extent(shape_, 0, begin),
              length,
              inner,
              0,
              0};
    if (first && deviating_) {
      std::vector<Axis> axes = Broadcast({kept}, shape_);
      axes.resize(begin);
      pass.deviations = {Walk(axes), loops_.Map("Sub", to),
                         loops_.Map("Mul", to)};
    }
    // A buffer holds a quarter of what a piece of work would otherwise take.
    const int64_t share = pass.buffered() ? 4 : 1;
    pass.band = kColumns / share;
    pass.part_length = std::min(
        length,
        std::max<int64_t>(kPiece / std::min(inner, pass.band), 128) / share);
    return passes_.emplace_back(std::move(pass)).parts();
  }

  const Loops& loops_;
  Fold fold_;
  bool deviating_;
  DType dtype_;
  Shape shape_;  // Of the terms that the passes so far leave.
  int64_t count_;
  int64_t divisor_;
  MapLoop div_;
  Conversion write_;
  std::vector<Pass> passes_;
};

struct ReductionOp {
  std::string_view name;
  Reduction::Fold fold;
  double of_nothing;  // As an integer, NaN is 0 and an infinity is an end.
  bool averages = false;
};

constexpr ReductionOp kReductionOps[] = {
    {"Sum", &NumberLoops::sum, 0},
    {"Prod", &NumberLoops::product, 1},
    {"Max", &NumberLoops::max, -HUGE_VAL},
    {"Min", &NumberLoops::min, HUGE_VAL},
    {"Mean", &NumberLoops::sum, NAN, true},
    {"Moments", &NumberLoops::sum, NAN, true}};

Computation OfNothing(const Plan& plan, double value) {
  const Conversion convert(plan.loops, kFloat64, plan.dtype(0));
  std::array<int64_t, 1> element{};
  convert(&value, element.data(), 1);
  return [element, size = convert.to_size(),
          count = ElementCount(plan.output().shape)](const Run& run) {
    return run.For(count, 8, [&](int64_t begin, int64_t end) {
      for (size_t output = 0; output < run.outputs.size(); ++output) {
        for (int64_t i = begin; i < end; ++i) {
          std::memcpy(run.out(output) + i * size, element.data(), size);
        }
      }
    });
  };
}

}  // namespace

Computation PlanReduction(const Plan& plan) {
  const ReductionOp& op = *std::find_if(
      std::begin(kReductionOps), std::end(kReductionOps),
      [&](const ReductionOp& each) { return each.name == plan.name(); });
  if (ElementCount(plan.shape(0)) == 0) return OfNothing(plan, op.of_nothing);
  std::optional<Reduction> variance;
  if (op.name == "Moments") variance.emplace(plan, op.fold, true, true);
  return [reduction = Reduction(plan, op.fold, op.averages, false),
          variance = std::move(variance)](const Run& run) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(const auto wide,
                             reduction.Compute(run, nullptr, run.out(0)));
    if (!variance) return absl::OkStatus();
    return variance->Compute(run, wide->data<double>(), run.out(1)).status();
  };
}

}  // namespace mortise::cpu
