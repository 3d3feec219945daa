#include "shim.h"

#include <dlfcn.h>

#include <cstring>
#include <utility>

namespace {

mortise::Shim* shim = nullptr;

void* Find(const char* name) {
  static void* const kLoader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  return dlsym(kLoader, name);
}

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define REAL(name) reinterpret_cast<decltype(&name)>(Find(#name))

bool IsWatched(cl_command_queue queue) { return shim && queue == shim->queue; }

// A wait that would never end opens the gate, so that the test fails instead.
void NoteBlocking(cl_command_queue queue) {
  if (!IsWatched(queue)) return;
  ++shim->waits;
  shim->Open();
}

cl_command_queue QueueOf(cl_event event) {
  cl_command_queue queue = nullptr;
  REAL(clGetEventInfo)
  (event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &queue, nullptr);
  return queue;
}

template <typename T>
void Answer(void* value, T answer) {
  if (value) std::memcpy(value, &answer, sizeof answer);
}

}  // namespace

namespace mortise {

Shim::Shim() { shim = this; }

Shim::~Shim() {
  Open();
  if (failed) REAL(clReleaseEvent)(failed);
  if (barrier) REAL(clReleaseEvent)(barrier);
  shim = nullptr;
}

void Shim::Hold() {
  cl_context context = nullptr;
  REAL(clGetCommandQueueInfo)
  (queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, nullptr);
  gate = REAL(clCreateUserEvent)(context, nullptr);
  REAL(clEnqueueBarrierWithWaitList)(queue, 1, &gate, &barrier);
}

void Shim::Open(cl_int state) {
  if (!gate) return;
  REAL(clSetUserEventStatus)(gate, state);
  REAL(clReleaseEvent)(std::exchange(gate, nullptr));
}

}  // namespace mortise

#define EXPORTED extern "C" __attribute__((visibility("default")))

EXPORTED cl_command_queue
clCreateCommandQueue(cl_context context, cl_device_id device,
                     cl_command_queue_properties properties, cl_int* code) {
  cl_command_queue queue =
      REAL(clCreateCommandQueue)(context, device, properties, code);
  if (shim && !shim->queue) shim->queue = queue;
  return queue;
}

EXPORTED cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name,
                                size_t size, void* value, size_t* used) {
  const cl_int code = REAL(clGetDeviceInfo)(device, name, size, value, used);
  if (!shim) return code;
  if (name == CL_DEVICE_COMPILER_AVAILABLE) Answer(value, shim->has_compiler);
  if (name == CL_DEVICE_DOUBLE_FP_CONFIG && shim->hides_doubles) {
    Answer<cl_device_fp_config>(value, 0);
  }
  if (name == CL_DEVICE_MAX_WORK_GROUP_SIZE && shim->most_group_size) {
    Answer(value, shim->most_group_size);
  }
  if (name == CL_DEVICE_MAX_MEM_ALLOC_SIZE && shim->most_buffer_bytes) {
    Answer(value, shim->most_buffer_bytes);
  }
  return code;
}

EXPORTED cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel,
                                       cl_uint rank, const size_t* offset,
                                       const size_t* range, const size_t* group,
                                       cl_uint count, const cl_event* after,
                                       cl_event* event) {
  if (IsWatched(queue) && shim->kernel_refusal) return shim->kernel_refusal;
  const cl_int code = REAL(clEnqueueNDRangeKernel)(
      queue, kernel, rank, offset, range, group, count, after, event);
  if (!IsWatched(queue)) return code;
  shim->group_sizes.insert(group[0]);
  if (shim->kernel_state != CL_COMPLETE) {
    REAL(clRetainEvent)(shim->failed = *event);
    shim->failed_state = std::exchange(shim->kernel_state, CL_COMPLETE);
  }
  return code;
}

EXPORTED cl_int clGetEventInfo(cl_event event, cl_event_info name, size_t size,
                               void* value, size_t* used) {
  const cl_int code = REAL(clGetEventInfo)(event, name, size, value, used);
  if (shim && event == shim->failed &&
      name == CL_EVENT_COMMAND_EXECUTION_STATUS &&
      *static_cast<cl_int*>(value) == CL_COMPLETE) {
    Answer(value, shim->failed_state);
  }
  return code;
}

EXPORTED cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue,
                                            cl_uint count,
                                            const cl_event* after,
                                            cl_event* event) {
  if (IsWatched(queue) && shim->marker_refusal) return shim->marker_refusal;
  return REAL(clEnqueueMarkerWithWaitList)(queue, count, after, event);
}

EXPORTED cl_int clEnqueueMigrateMemObjects(cl_command_queue queue,
                                           cl_uint buffer_count,
                                           const cl_mem* buffers,
                                           cl_mem_migration_flags flags,
                                           cl_uint count, const cl_event* after,
                                           cl_event* event) {
  if (IsWatched(queue) && shim->lazy_failures > 0) {
    --shim->lazy_failures;
    return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  }
  return REAL(clEnqueueMigrateMemObjects)(queue, buffer_count, buffers, flags,
                                          count, after, event);
}

EXPORTED cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer,
                                    cl_bool blocks, size_t offset, size_t size,
                                    void* data, cl_uint count,
                                    const cl_event* after, cl_event* event) {
  if (blocks) NoteBlocking(queue);
  return REAL(clEnqueueReadBuffer)(queue, buffer, blocks, offset, size, data,
                                   count, after, event);
}

EXPORTED cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer,
                                     cl_bool blocks, size_t offset, size_t size,
                                     const void* data, cl_uint count,
                                     const cl_event* after, cl_event* event) {
  if (blocks) NoteBlocking(queue);
  return REAL(clEnqueueWriteBuffer)(queue, buffer, blocks, offset, size, data,
                                    count, after, event);
}

EXPORTED cl_int clFinish(cl_command_queue queue) {
  NoteBlocking(queue);
  return REAL(clFinish)(queue);
}

EXPORTED cl_int clWaitForEvents(cl_uint count, const cl_event* events) {
  NoteBlocking(QueueOf(events[0]));
  return REAL(clWaitForEvents)(count, events);
}

EXPORTED cl_int clSetEventCallback(cl_event event, cl_int state,
                                   void(CL_CALLBACK* callback)(cl_event, cl_int,
                                                               void*),
                                   void* data) {
  if (IsWatched(QueueOf(event))) {
    ++shim->waits;
    shim->on_wait();
  }
  return REAL(clSetEventCallback)(event, state, callback, data);
}
