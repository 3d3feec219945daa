// A stable merge sort, for TopK and ScatterNd. It sorts ranks, which are
// unsigned integers, together with the positions at which they began.

#ifdef LONGS

// Rises with the value of an element of 32 or 64 bits. NaN is the greatest, and
// the two zeros are equal.
ulong rank_of(constant Plan* plan, global uchar* x, long i) {
  const ulong sign = 1UL << 63;
  const bool is_long = plan->from == kAsInt64 || plan->from == kAsFloat64;
  const ulong bits =
      is_long ? ((global ulong*)x)[i] : (ulong)((global uint*)x)[i] << 32;
  if (plan->from == kAsInt32 || plan->from == kAsInt64) return bits ^ sign;
  const ulong size = bits & ~sign;
  const ulong infinity = is_long ? 0x7FFUL << 52 : 0xFFUL << 55;
  if (size > infinity) return ULONG_MAX;
  return bits & sign ? sign - size : sign + size;
}

// The number of the slice that a vector of indices picks, or ULONG_MAX. Another
// kernel reports a bad index.
ulong slice_of(constant Plan* plan, global uchar* indices, long pick) {
  ulong slice = 0;
  for (int axis = 0; axis < plan->depth; ++axis) {
    const long index = index_at(plan, indices, pick * plan->depth + axis);
    if (index < 0 || index >= plan->bounds[axis]) return ULONG_MAX;
    slice = slice * plan->bounds[axis] + index;
  }
  return slice;
}

kernel void rank(constant Plan* plan, OPERAND(x), OPERAND(ranks),
                 OPERAND(positions)) {
  FOR_EACH_ITEM(i) {
    const ulong own = plan->op == kRankSlices ? slice_of(plan, AS(uchar, x), i)
                                              : rank_of(plan, AS(uchar, x), i);
    AS(ulong, ranks)[i] = plan->descends ? ~own : own;
    AS(long, positions)[i] = i % plan->terms;
  }
}

// An item is one entry of a run. It finds by bisection how many of the other
// run's go before it, and so where it belongs. In a tie the left run is first.
kernel void merge(constant Plan* plan, OPERAND(ranks), OPERAND(positions),
                  OPERAND(new_ranks), OPERAND(new_positions)) {
  FOR_EACH_ITEM(i) {
    const long held = min(plan->run, plan->limit);
    const long new_held = min(2 * plan->run, plan->limit);
    const long runs = (plan->terms + plan->run - 1) / plan->run;
    const long row = i / held / runs;
    const long own = i / held % runs;
    const long entry = i % held;
    if (own * plan->run + entry >= plan->terms) continue;

    const long other = own ^ 1;
    const long first = (row * runs + other) * held;
    const ulong value = AS(ulong, ranks)[i];
    long before = 0;
    for (long end = min(held, plan->terms - other * plan->run); before < end;) {
      const long middle = (before + end) / 2;
      const ulong rival = AS(ulong, ranks)[first + middle];
      if (rival < value || (rival == value && other < own)) {
        before = middle + 1;
      } else {
        end = middle;
      }
    }
    if (entry + before >= new_held) continue;
    const long to =
        (row * ((runs + 1) / 2) + own / 2) * new_held + entry + before;
    AS(ulong, new_ranks)[to] = value;
    AS(long, new_positions)[to] = AS(long, positions)[i];
  }
}

#endif

// `slices` and `picks` are the sorted ranks and their positions. An item is one
// column of one of them. Of the picks of a slice only the last acts, for all.
kernel void scatter(constant Plan* plan, OPERAND(slices), OPERAND(picks),
                    OPERAND(updates), OPERAND(y)) {
  FOR_EACH_ITEM(i) {
    const long last = i / plan->step;
    const long column = i % plan->step;
    const ulong slice = AS(ulong, slices)[last];
    if (slice == ULONG_MAX ||
        (last + 1 < plan->terms && AS(ulong, slices)[last + 1] == slice)) {
      continue;
    }
    const long at = slice * plan->step + column;
#if defined(FLOATS) || defined(INTEGERS)
    if (plan->op == kSum) {
      long entry = last;
      while (entry > 0 && AS(ulong, slices)[entry - 1] == slice) --entry;
      Total total = total_of(AS(T, y)[at]);
      for (; entry <= last; ++entry) {
        const long from = AS(long, picks)[entry] * plan->step + column;
        total = plus(total, total_of(AS(T, updates)[from]));
      }
      AS(T, y)[at] = sum_of(total);
      continue;
    }
#endif
    AS(BITS, y)[at] =
        AS(BITS, updates)[AS(long, picks)[last] * plan->step + column];
  }
}
