#include "absl/functional/function_ref.h"
#include "arithmetic.h"
#include "kernels.h"

namespace mortise::reference {
namespace {

// Element k of what is gathered is element i of x.
using Pick = absl::FunctionRef<void(int64_t k, int64_t i)>;
// Checks the indices, the second input, and gives each pick from an x of
// `shape`.
using Picker = absl::Status (*)(const Run& run, const Shape& shape, Pick pick);

absl::Status CheckIndex(const View& indices, int64_t i, int64_t size) {
  const int64_t index = indices.Integer(i);
  if (index >= 0 && index < size) return absl::OkStatus();
  return Error(MORTISE_INVALID_ARGUMENT, "index ", i, " is ", index,
               ", on an axis of size ", size);
}

// x is seen as [batch, outer, size, inner], the indices as [batch, picks], and
// what is gathered as [batch, outer, picks, inner].
absl::Status AlongAxis(const Run& run, const Shape& shape, Pick pick) {
  const View& indices = run.x[1];
  const int64_t batch_dims = run.Get<int64_t>("batch_dims");
  const int64_t axis = run.Get<int64_t>("axis");
  const int64_t outer = Product(shape, batch_dims, axis);
  const int64_t size = shape[axis];
  const int64_t inner = Product(shape, axis + 1);
  const int64_t picks = Product(indices.shape(), batch_dims);
  for (int64_t i = 0; i < indices.count(); ++i) {
    MORTISE_RETURN_IF_ERROR(CheckIndex(indices, i, size));
  }
  for (Cursor at({Product(shape, 0, batch_dims), outer, picks, inner});
       at.valid(); at.Next()) {
    const int64_t index = indices.Integer(at[0] * picks + at[2]);
    pick(at.flat(), ((at[0] * outer + at[1]) * size + index) * inner + at[3]);
  }
  return absl::OkStatus();
}

// x is seen as [batch, `depth` axes, inner], the indices as [batch, picks,
// depth], and what is gathered as [batch, picks, inner].
absl::Status ByVectors(const Run& run, const Shape& shape, Pick pick) {
  const View& indices = run.x[1];
  const int64_t* given = run.signature.op.Find<int64_t>("batch_dims");
  const int64_t batch_dims = given ? *given : 0;  // ScatterNd has no batch.
  const int64_t* sizes = shape.data() + batch_dims;
  const int64_t depth = indices.size(indices.rank() - 1);
  const int64_t inner = Product(shape, batch_dims + depth);
  const int64_t picks =
      Product(indices.shape(), batch_dims, indices.rank() - 1);
  for (int64_t i = 0; i < indices.count(); ++i) {
    MORTISE_RETURN_IF_ERROR(CheckIndex(indices, i, sizes[i % depth]));
  }
  for (Cursor at({Product(shape, 0, batch_dims), picks, inner}); at.valid();
       at.Next()) {
    const int64_t vector = (at[0] * picks + at[1]) * depth;
    int64_t slice = at[0];
    for (int64_t axis = 0; axis < depth; ++axis) {
      slice = slice * sizes[axis] + indices.Integer(vector + axis);
    }
    pick(at.flat(), slice * inner + at[2]);
  }
  return absl::OkStatus();
}

// What is gathered has the shape of the indices.
absl::Status ByElements(const Run& run, const Shape& shape, Pick pick) {
  const View &indices = run.x[1], x({indices.dtype(), shape}, nullptr);
  const int64_t axis = run.Get<int64_t>("axis");
  for (Cursor at(indices.shape()); at.valid(); at.Next()) {
    MORTISE_RETURN_IF_ERROR(CheckIndex(indices, at.flat(), shape[axis]));
    Index from = at.index();
    from.at[axis] = indices.Integer(at.flat());
    pick(at.flat(), x.Flat(from));
  }
  return absl::OkStatus();
}

template <Picker ForEachPick>
absl::Status Gather(const Run& run) {
  const View &x = run.x[0], &y = run.y[0];
  return ForEachPick(run, x.shape(),
                     [&](int64_t k, int64_t i) { y.Copy(k, x, i); });
}

template <Picker ForEachPick>
absl::Status GatherGrad(const Run& run) {
  const View &dy = run.x[0], &dx = run.y[0];
  std::vector<Total<double>> totals(dx.count());
  MORTISE_RETURN_IF_ERROR(
      ForEachPick(run, dx.shape(),
                  [&](int64_t k, int64_t i) { totals[i].Add(dy.Real(k)); }));
  Store(totals, dx);
  return absl::OkStatus();
}

template <Picker ForEachPick, typename Number>
absl::Status ScatterByAdding(const Run& run) {
  const View &x = run.x[0], &updates = run.x[2];
  std::vector<Total<Number>> totals(x.count());
  for (int64_t i = 0; i < x.count(); ++i) totals[i].Add(x.Get<Number>(i));
  MORTISE_RETURN_IF_ERROR(ForEachPick(
      run, x.shape(),
      [&](int64_t k, int64_t i) { totals[i].Add(updates.Get<Number>(k)); }));
  Store(totals, run.y[0]);
  return absl::OkStatus();
}

// Of several updates that are put in one place, this keeps the last.
template <Picker ForEachPick>
absl::Status Scatter(const Run& run) {
  if (run.Get<std::string>("reduction") == "add") {
    return Either<ScatterByAdding<ForEachPick, double>,
                  ScatterByAdding<ForEachPick, int64_t>>(run);
  }
  const View &x = run.x[0], &updates = run.x[2], &y = run.y[0];
  for (int64_t i = 0; i < x.count(); ++i) y.Copy(i, x, i);
  return ForEachPick(run, x.shape(),
                     [&](int64_t k, int64_t i) { y.Copy(i, updates, k); });
}

// Takes the axes of x from `axis` up to `end` as one, and puts out each slice
// along it as often as the second input says: `total` slices in all.
absl::Status RepeatSlices(const Run& run, int64_t axis, int64_t end,
                          int64_t total) {
  const View &x = run.x[0], &counts = run.x[1];
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis + 1, shape.begin() + end);
  shape[axis] = total;
  MORTISE_ASSIGN_OR_RETURN(const View y, run.AllocateOutput(shape));
  const int64_t slices = Product(x.shape(), axis, end);
  const int64_t inner = Product(x.shape(), end);
  int64_t next = 0;
  for (int64_t slice = 0; next < y.count(); ++slice) {
    const int64_t count =
        counts.Integer(counts.count() == 1 ? 0 : slice % slices);
    for (int64_t i = 0; i < count * inner; ++i) {
      y.Copy(next++, x, slice * inner + i % inner);
    }
  }
  return absl::OkStatus();
}

absl::Status Repeat(const Run& run) {
  const View& counts = run.x[1];
  const int64_t axis = run.Get<int64_t>("axis");
  const int64_t slices_each = counts.count() == 1 ? run.x[0].size(axis) : 1;
  int64_t total = 0;
  for (int64_t i = 0; i < counts.count(); ++i) {
    const int64_t count = counts.Integer(i);
    if (count < 0) {
      return Error(MORTISE_INVALID_ARGUMENT, "count ", i, " is ", count,
                   ", which is negative");
    }
    if (slices_each > 0 && count > (INT64_MAX - total) / slices_each) {
      return Error(MORTISE_INVALID_ARGUMENT, "count ", i, " is ", count,
                   ", which makes the total too large");
    }
    total += count * slices_each;
  }
  return RepeatSlices(run, axis, axis + 1, total);
}

// A mask is counts of 0 and 1.
absl::Status BooleanMask(const Run& run) {
  const View& mask = run.x[1];
  const int64_t axis = run.Get<int64_t>("axis");
  int64_t total = 0;
  for (int64_t i = 0; i < mask.count(); ++i) {
    if (mask.Integer(i) > 1) {
      return Error(MORTISE_INVALID_ARGUMENT, "element ", i, " of the mask is ",
                   mask.Integer(i), ", and a bool is 0 or 1");
    }
    total += mask.Integer(i);
  }
  return RepeatSlices(run, axis, axis + mask.rank(), total);
}

absl::Status InvertPermutation(const Run& run) {
  const View &x = run.x[0], &y = run.y[0];
  std::vector<char> seen(x.count());
  for (int64_t i = 0; i < x.count(); ++i) {
    MORTISE_RETURN_IF_ERROR(CheckIndex(x, i, x.count()));
    const int64_t index = x.Integer(i);
    if (seen[index]) {
      return Error(MORTISE_INVALID_ARGUMENT, "indices ", y.Integer(index),
                   " and ", i, " are both ", index);
    }
    seen[index] = 1;
    y.Set(index, i);
  }
  return absl::OkStatus();
}

}  // namespace

Kernels IndexingKernels() {
  return {{"Gather", Gather<AlongAxis>},
          {"GatherGrad", GatherGrad<AlongAxis>},
          {"GatherNd", Gather<ByVectors>},
          {"GatherNdGrad", GatherGrad<ByVectors>},
          {"GatherElements", Gather<ByElements>},
          {"ScatterNd", Scatter<ByVectors>},
          {"ScatterElements", Scatter<ByElements>},
          {"Repeat", Repeat},
          {"BooleanMask", BooleanMask},
          {"InvertPermutation", InvertPermutation}};
}

}  // namespace mortise::reference
