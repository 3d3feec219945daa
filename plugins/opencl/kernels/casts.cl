// It holds every value of the program's dtypes.
#if defined(HALVES)
typedef float Value;
#elif defined(BYTES)
typedef int Value;
#else
typedef T Value;
#endif

Value load(int dtype, global T* x, long i) {
#if defined(HALVES)
  if (dtype == kAsInt16) return as_short(x[i]);
  return dtype == kAsFloat16 ? vload_half(0, (global half*)(x + i))
                             : as_float((uint)x[i] << 16);
#elif defined(BYTES)
  return dtype == kAsInt8 ? as_char(x[i]) : x[i];
#else
  return x[i];
#endif
}

// An integer is left to wrap around when it is stored.
long to_integer(constant Plan* plan, Value x, long least, long most) {
#if defined(FLOATS) || defined(HALVES)
  if (plan->from != kAsInt16) {
    if (isnan(x)) return 0;
    if (x <= (Value)least) return least;
    if (x >= (Value)most) return most;
  }
#endif
  return (long)x;
}

ushort to_bfloat16(float x) {
  const uint bits = as_uint(x);
  if (isnan(x)) return bits >> 16 | 0x40;
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

void store(constant Plan* plan, global uchar* y, long i, Value x) {
  switch (plan->to) {
    case kAsFloat16:
      vstore_half_rte((float)x, 0, (global half*)(y + 2 * i));
      break;
    case kAsBFloat16:
      ((global ushort*)y)[i] = to_bfloat16((float)x);
      break;
    case kAsFloat32:
      ((global float*)y)[i] = (float)x;
      break;
#ifdef FP64
    case kAsFloat64:
      ((global double*)y)[i] = (double)x;
      break;
#endif
    case kAsInt32:
      ((global uint*)y)[i] = (uint)to_integer(plan, x, INT_MIN, INT_MAX);
      break;
    case kAsInt64:
      ((global long*)y)[i] = to_integer(plan, x, LONG_MIN, LONG_MAX);
      break;
    case kAsInt8:
      y[i] = (uchar)to_integer(plan, x, CHAR_MIN, CHAR_MAX);
      break;
    case kAsInt16:
      ((global ushort*)y)[i] = (ushort)to_integer(plan, x, SHRT_MIN, SHRT_MAX);
      break;
    case kAsUInt8:
      y[i] = (uchar)to_integer(plan, x, 0, UCHAR_MAX);
      break;
    default:
      y[i] = x != 0;
  }
}

kernel void cast(constant Plan* plan, OPERAND(x), OPERAND(y)) {
  FOR_EACH_ITEM(i) {
    store(plan, AS(uchar, y), i, load(plan->from, AS(T, x), i));
  }
}

#if defined(FLOATS) || defined(INTEGERS)
kernel void fill(constant Plan* plan, OPERAND(y)) {
  const T value = JOIN(as_, T)((BITS)plan->bits);
  FOR_EACH_ITEM(i) {
    store(plan, AS(uchar, y), i, plan->op == kCount ? (T)i : value);
  }
}
#endif
