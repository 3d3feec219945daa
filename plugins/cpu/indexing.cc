// Ops that move slices as their data says.

#include <cstring>
#include <optional>

#include "conversion.h"
#include "gathering.h"
#include "kernels.h"

namespace mortise::cpu {
namespace {

// Fills `output` with `count` slices of input 0, each of `size` bytes.
// sources(i) gives a function that, call by call, gives the numbers of the
// slices that go to i, i + 1 and so on.
template <typename Sources>
absl::Status CopySlices(const Run& run, char* output, int64_t count,
                        int64_t size, const Sources& sources) {
  const char* x = run.in(0);
  constexpr int64_t kPart = 4 * kPiece;
  if (size <= kPart) {
    return run.For(count, size / 4 + 8, [&](int64_t begin, int64_t end) {
      auto next = sources(begin);
      for (int64_t i = begin; i < end; ++i) {
        CopyBytes(output + i * size, x + next() * size, size);
      }
    });
  }
  const int64_t parts = DivideUp(size, kPart);
  return run.For(count * parts, kPiece, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t at = i % parts * kPart;
      std::memcpy(output + i / parts * size + at,
                  x + sources(i / parts)() * size + at,
                  std::min(kPart, size - at));
    }
  });
}

// An input seen as [outer, length, slice], of which an op picks slices in order
// along the middle. The output has as many there as were picked.
struct Picking {
  Picking(const Plan& plan, int64_t axes)
      : type(plan.output()),
        axis(plan.Get<int64_t>("axis")),
        outer(Extent(plan.shape(0), 0, axis)),
        length(Extent(plan.shape(0), axis, axis + axes)),
        slice_bytes(Extent(plan.shape(0), axis + axes) * SizeOf(type.dtype)) {}

  // sources(i) is as for CopySlices, but within one of `outer`.
  template <typename Sources>
  absl::Status Pick(const Run& run, int64_t total,
                    const Sources& sources) const {
    TensorType sized = type;
    sized.shape[axis] = total;
    MORTISE_ASSIGN_OR_RETURN(char* output, run.AllocateOutput(sized));
    if (slice_bytes == 0) return absl::OkStatus();
    return CopySlices(
        run, output, outer * total, slice_bytes, [&](int64_t start) {
          return [&, line = start / total, left = total - start % total,
                  next = std::optional(sources(start % total))]() mutable {
            if (left-- == 0) {
              left = total - 1;
              ++line;
              next.emplace(sources(0));
            }
            return line * length + (*next)();
          };
        });
  }

  TensorType type;
  int64_t axis, outer, length, slice_bytes;
};

absl::Status RefuseCount(int64_t at, int64_t count) {
  return Error(MORTISE_INVALID_ARGUMENT, "element ", at, " of the counts is ",
               count,
               count < 0 ? ", which is negative" : ", and the total overflows");
}

absl::Status RepeatAll(const Run& run, const Picking& picking, int64_t count) {
  int64_t total = 0;
  if (count < 0 || __builtin_mul_overflow(count, picking.length, &total)) {
    return RefuseCount(0, count);
  }
  return picking.Pick(run, total, [count](int64_t at) {
    return [count, at]() mutable { return at++ / count; };
  });
}

absl::Status RepeatEach(const Run& run, const Picking& picking,
                        Indices counts) {
  MORTISE_ASSIGN_OR_RETURN(
      const auto block, run.scratch.Allocate(picking.length * sizeof(int64_t)));
  int64_t* ends = block->data<int64_t>();
  int64_t total = 0;
  MORTISE_RETURN_IF_ERROR(run.InOrder(picking.length, [&](int64_t begin,
                                                          int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (counts[i] < 0 || __builtin_add_overflow(total, counts[i], &total)) {
        return RefuseCount(i, counts[i]);
      }
      ends[i] = total;
    }
    return absl::OkStatus();
  }));
  return picking.Pick(run, total, [&](int64_t at) {
    const int64_t* end = std::upper_bound(ends, ends + picking.length, at);
    return [ends, end, at]() mutable {
      while (*end <= at) ++end;
      ++at;
      return end - ends;
    };
  });
}

absl::Status Mask(const Run& run, const Picking& picking) {
  // With a running count for each stretch, a thread can start anywhere.
  static_assert(kLarge % kStretch == 0);
  const auto* mask = run.in<uint8_t>(1);
  const int64_t stretches = DivideUp(picking.length, kStretch);
  MORTISE_ASSIGN_OR_RETURN(const auto block,
                           run.scratch.Allocate(stretches * sizeof(int64_t)));
  int64_t* before = block->data<int64_t>();
  int64_t total = 0;
  MORTISE_RETURN_IF_ERROR(
      run.InOrder(picking.length, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; i += kStretch) {
          before[i / kStretch] = total;
          total += std::count_if(mask + i, mask + std::min(i + kStretch, end),
                                 [](uint8_t holds) { return holds != 0; });
        }
        return absl::OkStatus();
      }));
  return picking.Pick(run, total, [&](int64_t start) {
    const int64_t stretch =
        std::upper_bound(before, before + stretches, start) - before - 1;
    auto next = [mask, at = stretch * kStretch]() mutable {
      while (!mask[at]) ++at;
      return at++;
    };
    for (int64_t i = before[stretch]; i < start; ++i) next();
    return next;
  });
}

template <typename T>
absl::Status Invert(const Run& run, int64_t count) {
  const T* x = run.in<T>(0);
  T* y = run.out<T>();
  MORTISE_RETURN_IF_ERROR(run.For(count, 1, [&](int64_t begin, int64_t end) {
    std::fill(y + begin, y + end, -1);
  }));
  return run.InOrder(count, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (x[i] < 0 || x[i] >= count) {
        return Error(MORTISE_INVALID_ARGUMENT, "element ", i, " is ", x[i],
                     "; it must be from 0 to ", count - 1);
      }
      if (y[x[i]] != -1) {
        return Error(MORTISE_INVALID_ARGUMENT, "elements ", y[x[i]], " and ", i,
                     " are both ", x[i]);
      }
      y[x[i]] = static_cast<T>(i);
    }
    return absl::OkStatus();
  });
}

}  // namespace

Computation PlanGather(const Plan& plan) {
  return [g = Gathering(plan, plan.shape(0)),
          size = SizeOf(plan.dtype(0))](const Run& run) {
    MORTISE_RETURN_IF_ERROR(g.Check(run));
    return CopySlices(run, run.out(), g.slice == 0 ? 0 : g.lines * g.picks,
                      g.slice * size,
                      [&](int64_t start) { return g.From(run, start); });
  };
}

Computation PlanRepeat(const Plan& plan) {
  return [picking = Picking(plan, 1), dtype = plan.dtype(1),
          one = ElementCount(plan.shape(1)) == 1](const Run& run) {
    const Indices counts(run.in(1), dtype);
    return one ? RepeatAll(run, picking, counts[0])
               : RepeatEach(run, picking, counts);
  };
}

Computation PlanBooleanMask(const Plan& plan) {
  return [picking = Picking(plan, std::ssize(plan.shape(1)))](const Run& run) {
    return Mask(run, picking);
  };
}

Computation PlanInvertPermutation(const Plan& plan) {
  return
      [invert = plan.dtype(0) == kInt32 ? Invert<int32_t> : Invert<int64_t>,
       count = plan.shape(0)[0]](const Run& run) { return invert(run, count); };
}

}  // namespace mortise::cpu
