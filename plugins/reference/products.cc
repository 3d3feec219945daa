// Products of matrices: plain, of integers, and with quantised weights.

#include "arithmetic.h"
#include "kernels.h"

namespace mortise::reference {
namespace {

// One input of a product, as the lines that are multiplied: its rows, or else
// its columns. Each line's elements are side by side.
template <typename Number>
class Factor {
 public:
  Factor(const View& x, bool by_rows)
      : x_(x),
        depth_(x.size(x.rank() - (by_rows ? 1 : 2))),
        elements_(x.count()) {
    const int64_t rows = x.size(x.rank() - 2), columns = x.size(x.rank() - 1);
    for (int64_t first = 0; first < x.count(); first += rows * columns) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t column = 0; column < columns; ++column) {
          const int64_t own = row * columns + column;
          elements_[first + (by_rows ? own : column * rows + row)] =
              x.Get<Number>(first + own);
        }
      }
    }
  }

  int64_t depth() const { return depth_; }

  // Line `number` of the matrix that `index`, an index of the product, is
  // broadcast to.
  const Number* Line(Index index, int64_t number) const {
    index.at[index.rank - 2] = index.at[index.rank - 1] = 0;
    return elements_.data() + x_.Flat(index) + number * depth_;
  }

  // `zeros` has one element for all lines, or one for each line of a matrix.
  void Subtract(const View& zeros) {
    for (int64_t i = 0; i < std::ssize(elements_); ++i) {
      elements_[i] -= zeros.Get<Number>(i / depth_ % zeros.count());
    }
  }

 private:
  const View& x_;
  int64_t depth_;
  std::vector<Number> elements_;
};

template <typename Number>
absl::Status Multiply(const Run& run, const Factor<Number>& a,
                      const Factor<Number>& b) {
  const View& y = run.y[0];
  for (Cursor at(y.shape()); at.valid(); at.Next()) {
    const int64_t row = at[y.rank() - 2], column = at[y.rank() - 1];
    if (column == 0) MORTISE_RETURN_IF_ERROR(run.context.Check());
    y.Set(at.flat(),
          Dot(a.Line(at.index(), row), b.Line(at.index(), column), a.depth()));
  }
  return absl::OkStatus();
}

template <typename Number>
absl::Status MatMul(const Run& run) {
  return Multiply<Number>(run, {run.x[0], !run.Get<int64_t>("transpose_a")},
                          {run.x[1], run.Get<int64_t>("transpose_b") != 0});
}

absl::Status IntegerMatMul(const Run& run) {
  Factor<int64_t> a(run.x[0], true);
  Factor<int64_t> b(run.x[1], run.Get<int64_t>("transpose_b"));
  a.Subtract(run.x[2]);
  b.Subtract(run.x[3]);
  return Multiply(run, a, b);
}

absl::Status BlockQuantizedMatMul(const Run& run) {
  const View &packed = run.x[1], &scales = run.x[2], &zeros = run.x[3];
  const View& y = run.y[0];
  if (y.count() == 0) return absl::OkStatus();
  const std::vector<double> x = run.x[0].All();
  const int64_t depth = run.x[0].size(run.x[0].rank() - 1);
  const int64_t columns = packed.size(0), blocks = packed.size(1);
  const bool halves = run.Get<int64_t>("bits") == 4;
  const int64_t block_size = packed.size(2) * (halves ? 2 : 1);
  std::vector<double> weights(depth);
  for (int64_t column = 0; column < columns; ++column) {
    MORTISE_RETURN_IF_ERROR(run.context.Check());
    for (int64_t k = 0; k < depth; ++k) {
      const int64_t block = column * blocks + k / block_size;
      const int64_t i = column * blocks * block_size + k;
      const int64_t weight = halves ? packed.Integer(i / 2) >> (i % 2 * 4) & 15
                                    : packed.Integer(i);
      weights[k] = static_cast<double>(weight - zeros.Integer(block)) *
                   scales.Real(block);
    }
    for (int64_t row = 0; row < y.count() / columns; ++row) {
      y.Set(row * columns + column,
            Dot(x.data() + row * depth, weights.data(), depth));
    }
  }
  return absl::OkStatus();
}

}  // namespace

Kernels ProductKernels() {
  return {{"MatMul", Either<MatMul<double>, MatMul<int64_t>>},
          {"IntegerMatMul", IntegerMatMul},
          {"BlockQuantizedMatMul", BlockQuantizedMatMul}};
}

}  // namespace mortise::reference
