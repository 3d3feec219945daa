// mortise.device/1: hardware that holds tensors and runs kernels. Read core.h
// and op.h first. For a device made of other devices, see composite.h.
// A device with a graph compiler also offers graph.h's table.
//
// An offer named "npu" gives the devices "npu:0", "npu:1" and so on. The host
// checks shapes and attributes, allocates outputs, caches prepared kernels, and
// runs on the CPU any op that the device lacks: one kernel is enough to start.
//
// Every function that takes a mortise_device is one at a time on that device,
// so a plugin needs no lock against the host. Different devices of one instance
// are used from different threads at once. A forked child touches none.
//
// [queue-order] A device is one queue. write, copy, launch, free and
// release_kernel may return before their work is done, but take effect in the
// order of the calls. read and synchronize wait for all that came before. The
// others wait only if they are short of memory, or free what was borrowed.
//
// [late-failure] Work that fails after its call has returned is reported once,
// by the next read or synchronize that is not cancelled; one report may cover
// several failures. The device goes on working. The allocation that the work
// should have written to is poisoned until it is freed: reading it fails, and
// so does work that takes it as input.
//
// A device that is gone for good fails every call with UNAVAILABLE and reason
// DEVICE_LOST. Its handles are still released as usual.

#ifndef MORTISE_DEVICE_H_
#define MORTISE_DEVICE_H_

#include "mortise/core.h"
#include "mortise/op.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MORTISE_DEVICE_INTERFACE "mortise.device/1"

// Handles. The plugin defines these structs, or casts its own types to them.
// The host never looks through one, so mortise_memory may be a device address.
typedef struct mortise_driver mortise_driver;  // The instance.
typedef struct mortise_device mortise_device;
typedef struct mortise_memory mortise_memory;
typedef struct mortise_kernel mortise_kernel;

// What a kernel is prepared for. The types are arrays of the given counts.
typedef struct mortise_signature {
  uint64_t struct_size;
  const mortise_op* op;
  const mortise_tensor_type* inputs;
  uint64_t input_count;
  const mortise_tensor_type* outputs;
  uint64_t output_count;
} mortise_signature;

// Where a tensor's elements start. It never grows.
//
// [in-bounds] The host names only ranges that lie within memory allocated on
// the same device. An operand's offset is a multiple of its element size.
typedef struct mortise_operand {
  mortise_memory* memory;
  uint64_t offset;  // In bytes.
} mortise_operand;

// One run of a kernel. The operands match the signature in number and type. An
// input may appear twice. An output overlaps nothing else, unless the kernel
// was compiled to overwrite an input: see graph.h.
typedef struct mortise_launch {
  uint64_t struct_size;
  const mortise_operand* inputs;
  uint64_t input_count;
  const mortise_operand* outputs;
  uint64_t output_count;

  // These two may be called until launch returns, on its thread, and call this
  // device's `allocate`. The host frees what they give.
  void* self;
  // Gives working memory that lasts until this run of the kernel has ended. Its
  // offset need not be 0.
  mortise_code (*allocate_scratch)(mortise_call* call, void* self,
                                   uint64_t size, mortise_operand* scratch);
  // An output with an unknown dimension arrives with NULL memory. The kernel
  // calls this once for it, with the whole shape, of the signature's rank.
  mortise_code (*allocate_output)(mortise_call* call, void* self,
                                  uint64_t index, const int64_t* shape,
                                  mortise_operand* output);
} mortise_launch;

// An out-struct. Set what is known.
typedef struct mortise_memory_stats {
  uint64_t struct_size;
  uint64_t bytes_in_use;
  uint64_t peak_bytes_in_use;
  uint64_t bytes_limit;
} mortise_memory_stats;

// An out-struct: the fields of a DLTensor that say where memory is.
typedef struct mortise_dlpack_location {
  uint64_t struct_size;
  void* data;
  int32_t device_type;  // A DLDeviceType: 1 is the host's memory.
  int32_t device_id;
} mortise_dlpack_location;

// An out-struct. A field that is left at 0 claims the dtype's full precision.
typedef struct mortise_precision {
  uint64_t struct_size;
  // The significant bits that are kept of each float32 factor in products of
  // matrices, and so in convolutions and attention. It is from 8 to 24: TF32
  // has 11, and bfloat16 has 8. The products are still summed in float32.
  uint64_t float32_factor_bits;
} mortise_precision;

// Slots are required unless they say otherwise.
typedef struct mortise_device_table {
  uint64_t struct_size;

  // Makes an instance. Optional: without it `driver` is NULL. Any thread.
  mortise_code (*create)(mortise_call* call, const mortise_config* config,
                         mortise_driver** driver);
  void (*release)(mortise_driver* driver);  // Optional.

  // As in filesystem.h. Optional. Any thread.
  const void* (*find_interface)(mortise_driver* driver, mortise_string id,
                                void** self);

  // Counts the devices. Having none is no error. Any thread.
  mortise_code (*enumerate)(mortise_call* call, mortise_driver* driver,
                            uint64_t* count);

  // Opens the device with an index below that count, and may describe it in a
  // line for people. Each open gives a queue of its own. Any thread.
  mortise_code (*open)(mortise_call* call, mortise_driver* driver,
                       uint64_t index, mortise_device** device,
                       mortise_buffer* description);
  // Finishes or drops the work that is still queued.
  void (*close)(mortise_device* device);

  // [allocate] Gives `size` bytes, of any content, that overlap no other
  // allocation and are aligned for every dtype. A size of 0 is valid. Too much
  // is RESOURCE_EXHAUSTED, and the device goes on working.
  mortise_code (*allocate)(mortise_call* call, mortise_device* device,
                           uint64_t size, mortise_memory** memory);
  void (*free)(mortise_device* device, mortise_memory* memory);

  // [transfer] write, read and copy move exactly `size` bytes, which may be 0,
  // at any offsets. write has consumed `data` when it returns. The two ranges
  // of a copy do not overlap.
  mortise_code (*write)(mortise_call* call, mortise_device* device,
                        mortise_operand to, const void* data, uint64_t size);
  mortise_code (*read)(mortise_call* call, mortise_device* device,
                       mortise_operand from, void* data, uint64_t size);
  mortise_code (*copy)(mortise_call* call, mortise_device* device,
                       mortise_operand from, mortise_operand to, uint64_t size);

  // [prepare] Gives a kernel for exactly this signature, or UNIMPLEMENTED. An
  // op, dtype or attribute that the plugin does not know is UNIMPLEMENTED.
  mortise_code (*prepare)(mortise_call* call, mortise_device* device,
                          const mortise_signature* signature,
                          mortise_kernel** kernel);

  // [kernel-values] Computes the op as it is defined, any number of times,
  // writing all of each output and nothing else.
  //
  // [kernel-checks] The kernel checks what only the data can show, such as an
  // index, and fails with INVALID_ARGUMENT, here or late.
  mortise_code (*launch)(mortise_call* call, mortise_device* device,
                         mortise_kernel* kernel, const mortise_launch* launch);
  // Optional.
  void (*release_kernel)(mortise_device* device, mortise_kernel* kernel);

  mortise_code (*synchronize)(mortise_call* call, mortise_device* device);

  // [memory-stats] After synchronize, bytes_in_use covers what is allocated and
  // no longer covers what was freed. Optional.
  mortise_code (*memory_stats)(mortise_call* call, mortise_device* device,
                               mortise_memory_stats* stats);

  // [locate] Says where another DLPack user finds this memory's first byte,
  // once the device has been synchronized. Optional.
  mortise_code (*locate)(mortise_call* call, mortise_device* device,
                         mortise_memory* memory,
                         mortise_dlpack_location* location);

  // [borrow] Gives memory that holds the `size` bytes at `data`, in the host's
  // memory, without copying them; or UNIMPLEMENTED, and the host then copies.
  // `data` is aligned to 8 bytes. The host never has the device write to this
  // memory, and keeps the bytes as they are until its `free` has returned,
  // which must therefore wait for queued work that reads them. The exception is
  // graph.h's: a kernel may be given such memory as an input that it
  // overwrites, if `locate` says that the memory is those very bytes. Optional.
  mortise_code (*borrow)(mortise_call* call, mortise_device* device,
                         const void* data, uint64_t size,
                         mortise_memory** memory);

  // [precision] Declares where the device computes less exactly than the ops
  // are defined. The answer does not change while the device is open, and the
  // kernels are no less exact than it says. Optional. Since revision 2.
  mortise_code (*precision)(mortise_call* call, mortise_device* device,
                            mortise_precision* precision);

  // Gives the table of an interface that extends a device, such as graph.h's,
  // or NULL for an id that the device does not offer. The answer does not
  // change while the device is open. Optional. Since revision 2.
  const void* (*find_extension)(mortise_device* device, mortise_string id);
} mortise_device_table;

#ifdef __cplusplus
}
#endif

#endif  // MORTISE_DEVICE_H_
