// mortise.ops/1: ops of a vendor's own, such as a fused kernel. Read op.h and
// runtime.h first.
//
// The offer's name is a reverse-DNS namespace: with "com.example", an op
// "Swish" is run as "com.example.Swish". It reaches a device's `prepare` as any
// other does. The offer has no instance, and its functions keep no state, may
// be called from any thread, and run in the host's process.

#ifndef MORTISE_OPS_H_
#define MORTISE_OPS_H_

#include "mortise/core.h"
#include "mortise/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MORTISE_OPS_INTERFACE "mortise.ops/1"

// Room for the type of an output. It never grows.
typedef struct mortise_output_type {
  mortise_dtype dtype;
  uint32_t rank;
  int64_t shape[MORTISE_MAX_RANK];
} mortise_output_type;

// One use of an op. Other ops are run with `runtime`, on `place`.
typedef struct mortise_op_use {
  uint64_t struct_size;
  const mortise_runtime* runtime;
  mortise_place* place;
  const mortise_op* op;
  mortise_tensor* const* inputs;
  mortise_tensor* const* outputs;  // NULL for `expand`.
} mortise_op_use;

// One input of a sample. Its values are drawn from `least` to `greatest`; if
// both are 0, they are any that suit the dtype. It never grows.
typedef struct mortise_sample_input {
  mortise_tensor_type type;
  double least;
  double greatest;
} mortise_sample_input;

// One use of an op, on which `mortise check` tries a device's kernel.
typedef struct mortise_op_sample {
  uint64_t struct_size;
  const mortise_sample_input* inputs;  // As many as the op takes.
  // Those that are left out have their defaults.
  const mortise_attribute* attributes;
  uint64_t attribute_count;
} mortise_op_sample;

typedef struct mortise_op_definition {
  uint64_t struct_size;
  mortise_string name;    // A capital letter, then letters and digits.
  uint64_t input_count;   // At most 64.
  uint64_t output_count;  // From 1 to 64.
  // Each with its kind and default. The functions below get them all, in order.
  const mortise_attribute* attributes;
  uint64_t attribute_count;

  // The shape rule. It refuses bad inputs and attributes with INVALID_ARGUMENT,
  // and sets each output. In a trace, an input may have unknown dimensions.
  mortise_code (*infer)(mortise_call* call, const mortise_op* op,
                        const mortise_tensor_type* inputs,
                        mortise_output_type* outputs);

  // Computes the op from other ops, for a device that lacks its kernel, and
  // gives a reference to each output. Optional.
  mortise_code (*expand)(mortise_call* call, const mortise_op_use* use,
                         mortise_tensor** outputs);

  // Given the gradient with respect to one output, gives what that adds to the
  // gradient with respect to one input, or NULL for nothing. Both are floats,
  // and no dimension is unknown. Optional.
  mortise_code (*gradient)(mortise_call* call, const mortise_op_use* use,
                           uint64_t output, mortise_tensor* output_gradient,
                           uint64_t input, mortise_tensor** input_gradient);

  // `mortise check` compares a device's kernel with `expand` on these, and on
  // shapes of its own that `infer` accepts. Optional. Since revision 2.
  const mortise_op_sample* samples;
  uint64_t sample_count;
} mortise_op_definition;

typedef struct mortise_ops_table {
  uint64_t struct_size;
  const mortise_op_definition* ops;
  uint64_t op_count;
} mortise_ops_table;

#ifdef __cplusplus
}
#endif

#endif  // MORTISE_OPS_H_
