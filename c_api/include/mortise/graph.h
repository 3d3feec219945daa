// mortise.graph/1: whole graphs, for a device that has a compiler. Read
// device.h first. A device gives this table from its `find_extension` slot.
// Since revision 2.
//
// The host shows a graph to `select`, and the device marks the nodes that it
// wants. The host forms groups of marked nodes that make no cycle, and gives
// each to `compile`, which makes an ordinary kernel for the device's `launch`.
// The other nodes run op by op. If a node is not marked and `prepare` has no
// kernel for it, the host replaces it by its expansion and asks again. So a
// compiler that knows only the primitives still gets whole graphs.
//
// The functions here count as calls on the device: they are one at a time, and
// in the order of its queue. All that a graph points to is borrowed for the
// call, except the memory of its constants.

#ifndef MORTISE_GRAPH_H_
#define MORTISE_GRAPH_H_

#include "mortise/device.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MORTISE_GRAPH_INTERFACE "mortise.graph/1"

// Where a value comes from.
enum {
  MORTISE_VALUE_COMPUTED = 0,  // From exactly one node.
  MORTISE_VALUE_INPUT = 1,     // From each launch.
  MORTISE_VALUE_DONATED = 2,   // The same, and an output may overwrite it.
  MORTISE_VALUE_CONSTANT = 3   // From memory that the device holds already.
};

// One tensor of a graph. Every dimension of its type is known.
typedef struct mortise_value {
  uint64_t struct_size;
  mortise_tensor_type type;
  int64_t kind;
  // [graph-constants] A constant's bytes are at `constant`, in the device's own
  // memory. The host neither changes nor frees them until it has released the
  // kernel. So a kernel may read them at each launch, or keep them in another
  // form, and kernels that are alive together may share that form. Once no
  // kernel of a constant is left, the same memory may hold other values.
  mortise_operand constant;
} mortise_value;

// One use of an op, as `prepare` would get it. Unlike there, it may also be
// Reshape or Bitcast, whose output has the same bytes as its input. `inputs`
// and `outputs` are indices into the graph's values.
typedef struct mortise_node {
  uint64_t struct_size;
  const mortise_op* op;
  const uint64_t* inputs;
  uint64_t input_count;
  const uint64_t* outputs;
  uint64_t output_count;
} mortise_node;

// Each node comes after those that compute its inputs. A value may be empty,
// and an output of a node may go unused.
typedef struct mortise_graph {
  uint64_t struct_size;
  const mortise_value* values;
  uint64_t value_count;
  const mortise_node* nodes;
  uint64_t node_count;
  // The values that are inputs or donated, in the order of a launch's operands.
  const uint64_t* inputs;
  uint64_t input_count;
  // The values that a launch gives, in the same way. They are distinct and
  // computed, and nodes may use them too. In `compile` and `load` there is at
  // least one, and none is the output of a Reshape or a Bitcast.
  const uint64_t* outputs;
  uint64_t output_count;
} mortise_graph;

// An out-struct.
typedef struct mortise_compiled {
  uint64_t struct_size;
  mortise_kernel* kernel;  // For the device's `launch` and `release_kernel`.
  // The memory that the kernel keeps between launches, on the device and in the
  // process, by which the host holds kernels to a budget. An estimate will do.
  // It leaves out the constants, and any form of them that their kernels share.
  uint64_t held_bytes;
  // [graph-donation] This is the host's array, with a -1 for each output. Where
  // an output is to overwrite an input, the device puts that input's position
  // in the graph's `inputs`. The input is donated, has the output's size in
  // bytes, and is named once at most. At every launch the two are then the same
  // memory, which overlaps no other operand, and the values are as if they were
  // apart. The kernel writes to no other input, donated or not.
  //
  // It is best to overwrite an input only with its own update. After a launch
  // that fails, the caller's cache then holds nothing unrelated.
  int64_t* overwritten;
} mortise_compiled;

// Slots are required unless they say otherwise.
typedef struct mortise_graph_table {
  uint64_t struct_size;

  // [graph-select] `marks` has a 0 for each node, which the device sets to 1 if
  // it wants the node. It marks no op, dtype or attribute that it does not
  // know. It may look at a node's neighbours and at constants, but the same
  // graph always gets the same marks.
  mortise_code (*select)(mortise_call* call, mortise_device* device,
                         const mortise_graph* graph, uint8_t* marks);

  // What was a constant in `select` is one here, in the same memory. A computed
  // value may have become an input, and only here is an input ever donated. A
  // value that had no use there is no output here, unless none of its node's
  // outputs had one: that node is kept because it may refuse its data.
  //
  // [graph-compile] Makes a kernel of any graph whose nodes the device has
  // marked, even if the host has parted them from their neighbours since. If
  // this fails, the device goes on working, and the host runs those nodes op by
  // op.
  //
  // [graph-values] Any number of times, the kernel gives what the nodes would
  // give one by one, within the bounds that their ops have. It may keep a value
  // more exactly than its dtype does, except where a Cast asks for rounding. It
  // refuses the data that a kernel of one of the nodes would refuse.
  mortise_code (*compile)(mortise_call* call, mortise_device* device,
                          const mortise_graph* graph,
                          mortise_compiled* compiled);

  // The next three let the host keep what was compiled on disk. They are
  // optional, all together.

  // Gives text that differs whenever saved bytes would no longer serve, such as
  // the compiler's version, the hardware and the options that bear on the code.
  // Empty text means that this device saves nothing. The host adds the plugin's
  // own identity.
  mortise_code (*identify)(mortise_call* call, mortise_device* device,
                           mortise_buffer* identity);

  // [graph-saving] From the bytes that `save` gives of a kernel, `load` makes
  // what `compile` did, in any process whose device has the same identity. It
  // gets those bytes undamaged, with the same graph and the same values of its
  // constants, though in other memory. `save` may give UNIMPLEMENTED for a
  // kernel that is not worth keeping. If `load` fails, the host compiles.
  mortise_code (*save)(mortise_call* call, mortise_device* device,
                       mortise_kernel* kernel, mortise_buffer* saved);
  mortise_code (*load)(mortise_call* call, mortise_device* device,
                       const mortise_graph* graph, const void* saved,
                       uint64_t size, mortise_compiled* compiled);
} mortise_graph_table;

#ifdef __cplusplus
}
#endif

#endif  // MORTISE_GRAPH_H_
