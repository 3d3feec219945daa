#include "kernels.h"

namespace mortise::reference {
namespace {

absl::Status Fill(const Run& run) {
  const View& y = run.y[0];
  const double value = run.Get<double>("value");
  for (int64_t i = 0; i < y.count(); ++i) y.Set(i, value);
  return absl::OkStatus();
}

absl::Status Iota(const Run& run) {
  for (int64_t i = 0; i < run.y[0].count(); ++i) run.y[0].Set(i, i);
  return absl::OkStatus();
}

absl::Status BroadcastTo(const Run& run) {
  const View &x = run.x[0], &y = run.y[0];
  for (Cursor at(y.shape()); at.valid(); at.Next()) {
    y.Copy(at.flat(), x, x.Flat(at.index()));
  }
  return absl::OkStatus();
}

absl::Status Transpose(const Run& run) {
  const View &x = run.x[0], &y = run.y[0];
  const Integers& perm = run.Get<Integers>("perm");
  for (Cursor at(y.shape()); at.valid(); at.Next()) {
    Index from = at.index();
    for (int axis = 0; axis < y.rank(); ++axis) from.at[perm[axis]] = at[axis];
    y.Copy(at.flat(), x, x.Flat(from));
  }
  return absl::OkStatus();
}

absl::Status Concat(const Run& run) {
  const View& y = run.y[0];
  const int64_t axis = run.Get<int64_t>("axis");
  int64_t before = 0;
  for (const View& x : run.x) {
    for (Cursor at(x.shape()); at.valid(); at.Next()) {
      Index to = at.index();
      to.at[axis] += before;
      y.Copy(y.Flat(to), x, at.flat());
    }
    before += x.size(axis);
  }
  return absl::OkStatus();
}

// Slice is a StridedSlice whose strides are 1.
absl::Status Slice(const Run& run) {
  const View &x = run.x[0], &y = run.y[0];
  const Integers& begin = run.Get<Integers>("begin");
  const auto* strides = run.signature.op.Find<Integers>("strides");
  for (Cursor at(y.shape()); at.valid(); at.Next()) {
    Index from = at.index();
    for (int axis = 0; axis < y.rank(); ++axis) {
      from.at[axis] = begin[axis] + at[axis] * (strides ? (*strides)[axis] : 1);
    }
    y.Copy(at.flat(), x, x.Flat(from));
  }
  return absl::OkStatus();
}

absl::Status UpdateSlice(const Run& run) {
  const View &x = run.x[0], &update = run.x[1], &y = run.y[0];
  const Integers start = run.x[2].All<int64_t>();
  const Integers& strides = run.Get<Integers>("strides");
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = update.size(axis);
    const int64_t reach = size == 0 ? 0 : (size - 1) * strides[axis] + 1;
    if (start[axis] >= 0 && start[axis] <= x.size(axis) - reach) continue;
    return Error(MORTISE_INVALID_ARGUMENT, "start ", axis, " is ", start[axis],
                 ", and must be from 0 to ", x.size(axis) - reach);
  }
  for (int64_t i = 0; i < x.count(); ++i) y.Copy(i, x, i);
  for (Cursor at(update.shape()); at.valid(); at.Next()) {
    Index to = at.index();
    for (int axis = 0; axis < y.rank(); ++axis) {
      to.at[axis] = start[axis] + at[axis] * strides[axis];
    }
    y.Copy(y.Flat(to), update, at.flat());
  }
  return absl::OkStatus();
}

absl::Status Pad(const Run& run) {
  const View &x = run.x[0], &y = run.y[0];
  const Integers& paddings = run.Get<Integers>("paddings");
  const double value = run.Get<double>("value");
  const bool is_constant = run.Get<std::string>("mode") == "CONSTANT";
  const int64_t repeats_edge = run.Get<std::string>("mode") == "SYMMETRIC";
  for (Cursor at(y.shape()); at.valid(); at.Next()) {
    Index from = at.index();
    bool in_margin = false;
    for (int64_t axis = 0; axis < y.rank(); ++axis) {
      const int64_t last = x.size(axis) - 1;
      const int64_t i = at[axis] - paddings[2 * axis];
      in_margin |= i < 0 || i > last;
      from.at[axis] = i < 0      ? -i - repeats_edge
                      : i > last ? last - (i - last) + repeats_edge
                                 : i;
    }
    if (in_margin && is_constant) {
      y.Set(at.flat(), value);
    } else {
      y.Copy(at.flat(), x, x.Flat(from));
    }
  }
  return absl::OkStatus();
}

absl::Status Reverse(const Run& run) {
  const View &x = run.x[0], &y = run.y[0];
  const Integers& axes = run.Get<Integers>("axes");
  for (Cursor at(y.shape()); at.valid(); at.Next()) {
    Index from = at.index();
    for (const int64_t axis : axes) from.at[axis] = x.size(axis) - 1 - at[axis];
    y.Copy(at.flat(), x, x.Flat(from));
  }
  return absl::OkStatus();
}

}  // namespace

Kernels RearrangingKernels() {
  return {{"Fill", Fill},
          {"Iota", Iota},
          {"BroadcastTo", BroadcastTo},
          {"Transpose", Transpose},
          {"Concat", Concat},
          {"Slice", Slice},
          {"StridedSlice", Slice},
          {"UpdateSlice", UpdateSlice},
          {"Pad", Pad},
          {"Reverse", Reverse}};
}

}  // namespace mortise::reference
