// The host defines FORMULAS, from the table in elementwise.cc.

#ifdef FLOATS

T quotient(T a, T b) { return a / b; }
T rest_of(T a, T b) { return fmod(a, b); }

// This form cannot overflow, and keeps the tiny results.
T sigmoid(T x) {
  const T small = exp(-fabs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

#else

// A divisor of 0 or -1 may trap. Another kernel reports the zero.
T quotient(T a, T b) { return b == 0 ? 0 : b == -1 ? WRAP(0, -, a) : a / b; }
T rest_of(T a, T b) { return b == 0 || b == -1 ? 0 : a % b; }

#endif

// Python's remainder, which has the sign of b.
T modulus(T a, T b) {
  const T rest = rest_of(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

#ifndef HALVES

T evaluate(int formula, T a, T b) {
  switch (formula) { FORMULAS }
  return 0;
}

// An op of one input is given it twice.
kernel void elementwise(constant Plan* plan, OPERAND(a), OPERAND(b),
                        OPERAND(y)) {
  FOR_EACH_ITEM(i) {
    const Elements at = locate(&plan->outer, i);
    const T value = evaluate(plan->op, AS(T, a)[at.a], AS(T, b)[at.b]);
    if (plan->to == kAsBool) {
      AS(uchar, y)[i] = value != 0;
    } else {
      AS(T, y)[i] = value;
    }
  }
}

#endif
