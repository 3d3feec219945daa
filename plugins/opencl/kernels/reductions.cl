#if defined(FLOATS) || defined(INTEGERS)

// A Total is a sum on its way. It has 8 bytes, and room for more than a T can
// hold, since a mean, or a sum of terms that cancel, may fit where a part of the
// sum does not. sum_of and mean_of give the result.
#ifdef INTEGERS

#define GREATEST (sizeof(T) == 4 ? INT_MAX : LONG_MAX)
#define LEAST (sizeof(T) == 4 ? INT_MIN : LONG_MIN)
typedef long Total;
Total total_of(T x) { return x; }
Total plus(Total a, Total b) { return as_long((ulong)a + (ulong)b); }
T sum_of(Total total) { return JOIN(as_, T)((BITS)total); }
T mean_of(Total total, long count) { return sum_of(count ? total / count : 0); }

#elif defined(FP64)

#define GREATEST INFINITY
#define LEAST (-INFINITY)
typedef double Total;
Total total_of(T x) { return x; }
Total plus(Total a, Total b) { return a + b; }
T sum_of(Total total) { return (T)total; }
T mean_of(Total total, long count) { return (T)(total / count); }

#else

// With no doubles, x is the sum of the ordinary terms, and y that of the huge
// ones in units of HUGE_TERM. Neither can overflow.
#define HUGE_TERM 0x1p64f
#define GREATEST INFINITY
#define LEAST (-INFINITY)
typedef float2 Total;
Total total_of(T x) {
  return fabs(x) < HUGE_TERM ? (float2)(x, 0) : (float2)(0, x * 0x1p-64f);
}
Total plus(Total a, Total b) { return a + b; }
T sum_of(Total total) { return total.x + total.y * HUGE_TERM; }
T mean_of(Total total, long count) {
  const T mean = sum_of(total / (float)count);
  // Only rounding can take a mean of finite terms out of range.
  return isinf(mean) && isfinite(total.y) ? copysign(FLT_MAX, mean) : mean;
}

#endif

typedef struct {
  long result, part;
} Share;

Share share_of(constant Plan* plan, long item) {
  const long row = plan->parts_adjoin ? plan->parts : plan->results;
  const Share adjoining = {item / row, item % row};
  const Share apart = {item % row, item / row};
  return plan->parts_adjoin ? adjoining : apart;
}

// The item of the round before that left this term.
long earlier_item(constant Plan* plan, long result, long term) {
  return plan->parts_adjoin ? result * plan->terms + term
                            : term * plan->results + result;
}

// `peaks` is read for kSumOfExp alone.
kernel void reduce(constant Plan* plan, OPERAND(x), OPERAND(peaks),
                   OPERAND(earlier), OPERAND(y)) {
  FOR_EACH_ITEM(i) {
    const Share share = share_of(plan, i);
    const long start = locate(&plan->outer, share.result).a;
    Total total = total_of(0);
    const bool picks = plan->op == kMax || plan->op == kMin;
    T most = plan->op == kMax ? LEAST : GREATEST;
    for (long term = share.part; term < plan->terms; term += plan->parts) {
      const long at = plan->is_first ? start + locate(&plan->inner, term).a
                                     : earlier_item(plan, share.result, term);
      if (picks) {
        const T value = plan->is_first ? AS(T, x)[at] : AS(T, earlier)[at];
        most = plan->op == kMax ? greater(most, value) : lesser(most, value);
      } else if (plan->is_first) {
        T value = AS(T, x)[at];
#ifdef FLOATS
        if (plan->op == kSumOfExp) {
          value = exp(value - AS(T, peaks)[share.result]);
        }
#endif
        total = plus(total, total_of(value));
      } else {
        total = plus(total, AS(Total, earlier)[at]);
      }
    }
    if (picks) {
      AS(T, y)[i] = most;
    } else if (plan->parts > 1) {
      AS(Total, y)[i] = total;
    } else {
      AS(T, y)[i] =
          plan->op == kMean ? mean_of(total, plan->all_terms) : sum_of(total);
    }
  }
}

T score(constant Plan* plan, T x, long position) {
#ifdef INTEGERS
  if (plan->op == kFindZero) return x == 0;
  if (plan->op == kFindOutside) {
    return x < 0 || x >= plan->bounds[position % plan->depth];
  }
#endif
  return x;
}

// Gives the first position that has the highest score. The last round of a
// search for a bad value, which has one result, gives the value after it.
kernel void find(constant Plan* plan, OPERAND(x), OPERAND(unused),
                 OPERAND(earlier), OPERAND(y)) {
  FOR_EACH_ITEM(i) {
    const Share share = share_of(plan, i);
    const long start = locate(&plan->outer, share.result).a;
    long best = LONG_MAX;
    T highest = LEAST;
    for (long term = share.part; term < plan->terms; term += plan->parts) {
      const long position =
          plan->is_first
              ? term
              : AS(long, earlier)[earlier_item(plan, share.result, term)];
      const T own = score(
          plan, AS(T, x)[start + locate(&plan->inner, position).a], position);
      const bool ties = own == highest || (is_nan(own) && is_nan(highest));
      if (ties ? position < best : is_nan(own) || own > highest) {
        best = position;
        highest = own;
      }
    }
    AS(long, y)[i] = best;
#ifdef INTEGERS
    if (plan->parts == 1 && plan->op != kFindGreatest) {
      AS(long, y)[1] = AS(T, x)[best];
    }
#endif
  }
}

#endif
