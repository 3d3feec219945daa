// What the ops that gather and scatter share.

#ifndef MORTISE_PLUGINS_CPU_GATHERING_H_
#define MORTISE_PLUGINS_CPU_GATHERING_H_

#include <cstring>

#include "run.h"

namespace mortise::cpu {

// A slice is often one element, for which a call to memcpy is slow.
inline void CopyBytes(char* to, const char* from, int64_t size) {
  if (size == 1) {
    *to = *from;
  } else if (size == 4) {
    std::memcpy(to, from, 4);
  } else if (size == 8) {
    std::memcpy(to, from, 8);
  } else {
    std::memcpy(to, from, size);
  }
}

// Refuses an element of input 1 that is not below its bound. The bounds repeat.
inline absl::Status CheckIndices(const Run& run, DType dtype, int64_t count,
                                 const Shape& bounds) {
  const Indices indices(run.in(1), dtype);
  return run.InOrder(count, [&](int64_t begin, int64_t end) {
    size_t axis = begin % bounds.size();
    for (int64_t i = begin; i < end; ++i) {
      if (indices[i] < 0 || indices[i] >= bounds[axis]) {
        return Error(MORTISE_INVALID_ARGUMENT, "element ", i,
                     " of the indices is ", indices[i], ", on an axis of size ",
                     bounds[axis]);
      }
      if (++axis == bounds.size()) axis = 0;
    }
    return absl::OkStatus();
  });
}

// Gather, GatherNd and ScatterNd see x as [batches, between, `bounds`...,
// slice]. Each batch has `picks` vectors of indices into `bounds`.
struct Gathering {
  Gathering(const Plan& plan, const Shape& x) : index_dtype(plan.dtype(1)) {
    const Shape& indices = plan.shape(1);
    const int64_t* given = plan.signature.op.Find<int64_t>("batch_dims");
    const int64_t batch_dims = given ? *given : 0;
    const int64_t* axis = plan.signature.op.Find<int64_t>("axis");
    const int64_t first = axis ? *axis : batch_dims;
    const int64_t last = first + (axis ? 1 : indices.back());
    bounds.assign(x.begin() + first, x.begin() + last);
    between = Extent(x, batch_dims, first);
    lines = Extent(x, 0, first);
    slice = Extent(x, last);
    picks = Extent(indices, batch_dims, indices.size() - (axis ? 0 : 1));
    index_count = ElementCount(indices);
  }

  absl::Status Check(const Run& run) const {
    return CheckIndices(run, index_dtype, index_count, bounds);
  }

  // Gives a function that, call by call, gives the number in x of each slice
  // that is picked, from pick `start` on.
  auto From(const Run& run, int64_t start) const {
    return
        [this, indices = Indices(run.in(1), index_dtype), line = start / picks,
         pick = start % picks, batch = start / picks / between]() mutable {
          if (pick == picks) {
            pick = 0;
            batch = ++line / between;
          }
          int64_t at = (batch * picks + pick++) * std::ssize(bounds);
          int64_t source = line;
          for (const int64_t bound : bounds)
            source = source * bound + indices[at++];
          return source;
        };
  }

  DType index_dtype;
  Shape bounds;
  int64_t between;
  int64_t lines;  // Batches times `between`.
  int64_t slice;
  int64_t picks;
  int64_t index_count;
};

}  // namespace mortise::cpu

#endif  // MORTISE_PLUGINS_CPU_GATHERING_H_
