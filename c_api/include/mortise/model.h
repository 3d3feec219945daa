// What libmortise adds to the tensor runtime for models: functions, variables,
// gradients, and memory that is shared with a framework. Read host.h and
// runtime.h first. Plugins do not include this.
//
// Every function may be called from any thread. Each tensor that one gives is a
// reference for the caller to release.

#ifndef MORTISE_MODEL_H_
#define MORTISE_MODEL_H_

#include "mortise/host.h"

#ifdef __cplusplus
extern "C" {
#endif

// Code that runs ops on `place`, and gives a reference to each output.
typedef struct mortise_body {
  uint64_t struct_size;
  uint64_t output_count;
  void* self;
  mortise_code (*run)(mortise_call* call, void* self, mortise_place* place,
                      mortise_tensor* const* inputs, mortise_tensor** outputs);
} mortise_body;

// FUNCTIONS

typedef struct mortise_function mortise_function;

// Runs the body once, on a place that records ops and computes nothing, and
// registers what it did. Until the function is released, `execute` takes its
// name as it does an op's, on any place of this host.
//
// The name is a small letter, then small letters, digits and '_'. Since
// revision 2 it may be empty, for a function that only mortise_function_call
// runs. A dimension in `inputs` may be unknown, and then takes any size. In the
// body, create_tensor makes a constant; reading a tensor, and mixing traced
// tensors with others, are INVALID_ARGUMENT.
//
// On hardware a function runs as one graph, which the host makes at the first
// call with each set of shapes, and which the device may compile. An op whose
// results nothing uses is then left out, unless it could refuse its data.
MORTISE_HOST_API mortise_code mortise_function_trace(
    mortise_call* call, mortise_host* host, mortise_string name,
    const mortise_tensor_type* inputs, uint64_t input_count,
    const mortise_body* body, mortise_function** function);
MORTISE_HOST_API void mortise_function_release(mortise_function* function);

// For a body, whose place is `trace`: gives a constant with the value of
// `tensor`, which is on hardware. The function keeps that tensor, and copies
// nothing to run on the same device. Functions that capture one tensor share
// what the host and the device make of it, such as packed weights. Since
// revision 2.
MORTISE_HOST_API mortise_code
mortise_function_capture(mortise_call* call, mortise_place* trace,
                         mortise_tensor* tensor, mortise_tensor** constant);

// What the caller of a function allows for one input.
enum {
  MORTISE_KEEP = 0,
  // The caller will do nothing with its reference afterwards but release it. If
  // that is the only one to the tensor and its memory, an output may take the
  // memory, and so update a cache without copying it. After a failure the
  // tensor may still be used, but may have been overwritten in part.
  MORTISE_DONATE = 1,
  // The same, and if the tensor is from mortise_tensor_borrow, any output may
  // also overwrite the bytes that were lent. No other tensor may share those.
  // mortise_tensor_locate then shows which output did, if any.
  MORTISE_DONATE_LOAN = 2
};

// Runs a function, as `execute` does by its name. `donated` has one of the
// values above for each input, or is NULL to keep them all. Since revision 2.
MORTISE_HOST_API mortise_code mortise_function_call(
    mortise_call* call, mortise_function* function, mortise_place* place,
    mortise_tensor* const* inputs, const uint8_t* donated, uint64_t input_count,
    mortise_tensor** outputs, uint64_t output_count);

// Gives the `output_count` for `execute` of an op or a function on `place`.
MORTISE_HOST_API mortise_code mortise_count_outputs(mortise_call* call,
                                                    mortise_place* place,
                                                    mortise_string name,
                                                    uint64_t* count);

// VARIABLES
//
// A variable holds one tensor at a time, of the type and on the place of its
// first. A function keeps the variables that it uses alive. It reads them when
// it is called and assigns them when it ends, so one that fails changes none.

typedef struct mortise_variable mortise_variable;

MORTISE_HOST_API mortise_code mortise_variable_create(
    mortise_call* call, mortise_tensor* value, mortise_variable** variable);
MORTISE_HOST_API void mortise_variable_release(mortise_variable* variable);

// Gives the value, for ops on `place`. If that records, so is the read.
MORTISE_HOST_API mortise_code mortise_variable_read(mortise_call* call,
                                                    mortise_variable* variable,
                                                    mortise_place* place,
                                                    mortise_tensor** value);
// If the value is traced, the assignment is recorded.
MORTISE_HOST_API mortise_code mortise_variable_assign(
    mortise_call* call, mortise_variable* variable, mortise_tensor* value);

// GRADIENTS
//
// A tape records each op that takes a tensor which it watches, and watches the
// op's float outputs in turn, eagerly or in a trace. It holds all those tensors
// until it is released. Other tapes see the ops that compute its gradients.

typedef struct mortise_tape mortise_tape;

MORTISE_HOST_API mortise_code mortise_tape_create(mortise_call* call,
                                                  mortise_tape** tape);
MORTISE_HOST_API void mortise_tape_release(mortise_tape* tape);

// Gives a watched tensor with the same value, a float, and copies nothing. Uses
// of `tensor` itself are not recorded. To watch a variable, assign it this.
MORTISE_HOST_API mortise_code mortise_tape_watch(mortise_call* call,
                                                 mortise_tape* tape,
                                                 mortise_tensor* tensor,
                                                 mortise_tensor** watched);

// Gives the gradient, with respect to each watched source, of the sum of
// target * weights over all elements and replicas. NULL weights are ones. A
// source on which the target does not depend gets zeros.
MORTISE_HOST_API mortise_code mortise_tape_gradient(
    mortise_call* call, mortise_tape* tape, mortise_tensor* target,
    mortise_tensor* weights, mortise_tensor* const* sources,
    uint64_t source_count, mortise_tensor** gradients);

// Compares a tape's gradients of the body with central differences, at a step
// of 6e-6 * max(1, |x|) and with seeded random weights on the outputs. The
// inputs are on hardware; those that are float64 are varied, at two runs of the
// body for each element. Sets *error to the largest difference, relative to
// max(1, |gradient|). One above `tolerance` is FAILED_PRECONDITION, with a
// message that names the element.
MORTISE_HOST_API mortise_code
mortise_check_gradient(mortise_call* call, mortise_place* place,
                       const mortise_body* body, mortise_tensor* const* inputs,
                       uint64_t input_count, double tolerance, double* error);

// SHARED MEMORY
//
// These exchange tensors with a framework without a copy, where the device
// allows it. Since revision 2.

// Makes a tensor over the caller's `size` bytes, and sets *shared to 1. The
// bytes must then stay as they are until `release(owner)` is called. That is
// after the last tensor that shares them has been released and the last work
// that reads them has ended. No op writes to them, unless the caller gives a
// function MORTISE_DONATE_LOAN.
//
// If `place` cannot borrow, or `data` is not aligned to 8 bytes, this copies as
// create_tensor does and sets *shared to 0. After a copy or a failure,
// `release` has been called by the time that this returns.
//
// `release` may be NULL. It is called once, on any thread, under no lock of the
// host's, and never in a forked child. `shared` may be NULL too.
MORTISE_HOST_API mortise_code mortise_tensor_borrow(
    mortise_call* call, mortise_place* place, const mortise_tensor_type* type,
    const void* data, uint64_t size, void* owner, void (*release)(void* owner),
    mortise_tensor** tensor, uint64_t* shared);

// Waits until the tensor has been computed, and says where its elements are,
// dense and in row-major order. It fails wherever read_tensor would, as after a
// late failure. The memory is only to be read, and is valid for as long as the
// caller keeps a reference to the tensor.
//
// It is UNIMPLEMENTED if the device has no `locate`, is isolated, or is a
// composite. read_tensor then gives a copy.
MORTISE_HOST_API mortise_code
mortise_tensor_locate(mortise_call* call, mortise_tensor* tensor,
                      mortise_dlpack_location* location);

// Gives 1 if the tensor is on hardware, its memory is not borrowed, and the
// caller's reference is the only way to that memory; otherwise 0. A caller that
// uses it in no further op may then write to what mortise_tensor_locate gives.
MORTISE_HOST_API uint64_t mortise_tensor_is_unshared(mortise_tensor* tensor);

#ifdef __cplusplus
}
#endif

#endif  // MORTISE_MODEL_H_
