// One program is built for each type of element. The host defines
//   T     the type, and BITS, the unsigned integer of its size;
//   one of FLOATS, INTEGERS (signed), BYTES and HALVES (all of 16 bits);
//   LONGS for int64, whose program also has the kernels that need no T;
//   FP64, if the device has doubles.
// No kernel has a barrier or an atomic, so no result depends on the size of a
// work-group or on the order in which items run.

#pragma OPENCL FP_CONTRACT OFF
#ifdef FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define JOIN_TOKENS(a, b) a##b
#define JOIN(a, b) JOIN_TOKENS(a, b)

// Every kernel takes a plan, and then each operand as a buffer and an offset in
// bytes. A sub-buffer would need more alignment than an element has.
#define OPERAND(name) global uchar *name##_buffer, ulong name##_offset
#define AS(type, name) ((global type*)(name##_buffer + name##_offset))

// The range may be smaller or larger than the number of items.
#define FOR_EACH_ITEM(i)                                                   \
  for (long i = (long)get_global_id(1) * get_global_size(0) +              \
                get_global_id(0);                                          \
       i < plan->items; i += (long)get_global_size(0) * get_global_size(1))

typedef struct {
  long a, b, c;
} Elements;

Elements locate(constant Walk* walk, ulong position) {
  Elements at = {0, 0, 0};
  for (int axis = (int)walk->rank - 1; axis >= 0; --axis) {
    const ulong rest = axis ? position / (ulong)walk->size[axis] : 0;
    const long index = position - rest * walk->size[axis];
    at.a += index * walk->stride[0][axis];
    at.b += index * walk->stride[1][axis];
    at.c += index * walk->stride[2][axis];
    position = rest;
  }
  return at;
}

long index_at(constant Plan* plan, global uchar* indices, long i) {
  return plan->from == kAsInt64 ? ((global long*)indices)[i]
                                : ((global int*)indices)[i];
}

// Signed overflow is undefined, so integers wrap around as unsigned ones.
#ifdef INTEGERS
#define WRAP(a, operator, b) JOIN(as_, T)((BITS)(a) operator (BITS)(b))
#else
#define WRAP(a, operator, b) ((a) operator (b))
#endif

#ifdef FLOATS
bool is_nan(T x) { return isnan(x); }
#else
bool is_nan(T x) { return false; }
#endif

// Unlike min and max, these keep a NaN.
T lesser(T a, T b) { return is_nan(a) || a <= b ? a : b; }
T greater(T a, T b) { return is_nan(a) || a >= b ? a : b; }
