// Stands between the plugin and the real OpenCL driver, to show what PoCL never
// does by itself: a queue that is far behind, failures, and a lesser device.

#ifndef MORTISE_TESTS_OPENCL_SHIM_H_
#define MORTISE_TESTS_OPENCL_SHIM_H_

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <functional>
#include <set>

namespace mortise {

// It acts for as long as it lives, on the calls of one thread at a time.
// Without one, calls pass straight through.
struct Shim {
  Shim();
  Shim(const Shim&) = delete;
  ~Shim();

  // Nothing that the plugin queues from now on runs until Open.
  void Hold();
  // With an error, the driver fails all that it held.
  void Open(cl_int state = CL_COMPLETE);

  // The first queue that is made: the device's own.
  cl_command_queue queue = nullptr;
  cl_event gate = nullptr;
  // PoCL aborts when it fails a command whose event nobody holds.
  cl_event barrier = nullptr;
  int waits = 0;  // Calls that wait for `queue`, or ask to be told of its end.
  // Runs when the plugin starts a wait that it can break off.
  std::function<void()> on_wait = [this] { Open(); };
  std::set<size_t> group_sizes;

  // The next kernel on `queue` ends with this state.
  cl_int kernel_state = CL_COMPLETE;
  cl_event failed = nullptr;
  cl_int failed_state = CL_COMPLETE;
  // What queueing a kernel gives, and what queueing a marker does.
  cl_int kernel_refusal = CL_SUCCESS;
  cl_int marker_refusal = CL_SUCCESS;
  // So many buffers find no room at their first use.
  int lazy_failures = 0;

  bool hides_doubles = false;
  cl_bool has_compiler = CL_TRUE;
  size_t most_group_size = 0;  // These two are the driver's if 0.
  cl_ulong most_buffer_bytes = 0;
};

}  // namespace mortise

#endif  // MORTISE_TESTS_OPENCL_SHIM_H_
