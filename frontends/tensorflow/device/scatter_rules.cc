// Ops that write or add slices at given indices.

#include <algorithm>

#include "device/rules.h"

namespace mortise::tensorflow {
namespace {

enum class Change { kSet, kAdd, kSubtract };

// Whether the shapes are those of a ScatterNd. TensorFlow has rules of its own
// for empty tensors, and for indices of rank 1.
bool FitsScatter(const Shape& x, const Shape& indices, const Shape& updates) {
  if (indices.size() < 2 || indices.back() > std::ssize(x) ||
      ElementCount(indices) == 0 || ElementCount(x) == 0) {
    return false;
  }
  Shape wanted(indices.begin(), indices.end() - 1);
  wanted.insert(wanted.end(), x.begin() + indices.back(), x.end());
  return wanted == updates;
}

Tensor Scattered(Call& c, Change change, const Tensor& x, const Tensor& indices,
                 Tensor updates) {
  if (change == Change::kSubtract) updates = c("Neg", {updates});
  return c("ScatterNd", {x, indices, updates},
           {{"reduction", change == Change::kSet ? "set" : "add"}});
}

std::function<bool(Call&)> IntoTensor(Change change) {
  return [change](Call& c) {
    return RefusesBadIndices(c) &&
           FitsScatter(c.shape(0), c.shape(1), c.shape(2)) &&
           c.Give(Scattered(c, change, c[0], c[1], c[2]));
  };
}

bool IntoZeros(Call& c) {
  const std::optional<Integers> sizes = c.IntegersAt(2);
  if (!sizes || !RefusesBadIndices(c)) return false;
  const Shape shape(sizes->begin(), sizes->end());
  return ByteSize({c.dtype(1), shape}).ok() &&
         FitsScatter(shape, c.shape(0), c.shape(1)) &&
         c.Give(Scattered(c, Change::kAdd, c.Filled(shape, c.dtype(1), 0), c[0],
                          c[1]));
}

// With `by_rows`, each index is a number and not a vector, and the update may
// be a scalar. The indices are checked here, since a device that refused one
// late would leave the variable without a value.
std::function<bool(Call&)> IntoVariable(Change change, bool by_rows) {
  return [=](Call& c) {
    const std::optional<Integers> indices = c.IntegersAt(1, c.rank(1));
    if (!indices || c.rank(1) == MORTISE_MAX_RANK) return false;
    Shape of_indices = c.shape(1);
    if (by_rows) of_indices.push_back(1);
    return c.input(0).variable->Update([&](Value& old) -> SharedValue {
      const Shape& shape = old.type().shape;
      Shape of_updates = c.shape(2);
      if (by_rows && of_updates.empty() && !shape.empty()) {
        of_updates = c.shape(1);
        of_updates.insert(of_updates.end(), shape.begin() + 1, shape.end());
      }
      if (!FitsScatter(shape, of_indices, of_updates)) return nullptr;
      for (size_t i = 0; i < indices->size(); ++i) {
        const int64_t index = (*indices)[i];
        if (index < 0 || index >= shape[i % of_indices.back()]) return nullptr;
      }
      return c.Keep(Scattered(c, change, c.Load(old),
                              c.Reshape(c[1], of_indices),
                              c.BroadcastTo(c[2], of_updates)));
    });
  };
}

// A slice whose id is negative is left out, so it adds zeros to segment 0.
bool UnsortedSegmentSum(Call& c) {
  const std::optional<int64_t> count = c.IntegerAt(2);
  const Shape &data = c.shape(0), &ids = c.shape(1);
  if (!count || *count <= 0 || ElementCount(data) == 0 ||
      ids.size() > data.size() ||
      !std::equal(ids.begin(), ids.end(), data.begin())) {
    return false;
  }
  Shape shape = {*count};
  shape.insert(shape.end(), data.begin() + std::ssize(ids), data.end());
  if (!ByteSize({c.dtype(0), shape}).ok()) return false;
  const int64_t slices = ElementCount(ids), width = ElementCount(data) / slices;
  const Tensor column = c.Reshape(c[1], {slices, 1});
  const Tensor first = c.ops().Scalar(0, c.dtype(1));
  const Tensor updates = c("Select", {c("Less", {column, first}), c.Scalar(0),
                                      c.Reshape(c[0], {slices, width})});
  return c.Give(c.Reshape(
      Scattered(c, Change::kAdd, c.Filled({*count, width}, c.dtype(0), 0),
                c("Maximum", {column, first}), updates),
      shape));
}

}  // namespace

Rules ScatterRules() {
  using enum Rule::Types;
  using enum Change;
  return {
      {"ScatterNd", "iTi", kNumbers, IntoZeros},
      {"TensorScatterUpdate", "TiT", kAny, IntoTensor(kSet)},
      {"TensorScatterAdd", "TiT", kNumbers, IntoTensor(kAdd)},
      {"TensorScatterSub", "TiT", kNumbers, IntoTensor(kSubtract)},
      {"UnsortedSegmentSum", "Tii", kNumbers, UnsortedSegmentSum},
      {"ResourceScatterUpdate", "viT", kAny, IntoVariable(kSet, true)},
      {"ResourceScatterAdd", "viT", kNumbers, IntoVariable(kAdd, true)},
      {"ResourceScatterSub", "viT", kNumbers, IntoVariable(kSubtract, true)},
      {"ResourceScatterNdUpdate", "viT", kAny, IntoVariable(kSet, false)},
      {"ResourceScatterNdAdd", "viT", kNumbers, IntoVariable(kAdd, false)},
      {"ResourceScatterNdSub", "viT", kNumbers, IntoVariable(kSubtract, false)},
  };
}

}  // namespace mortise::tensorflow
