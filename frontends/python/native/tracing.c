// Traced functions.

#include "native.h"

// After Python.h, which must come first.
#include "mortise/model.h"

static void ReleaseFunction(const Handle* function) {
  mortise_function_release(function->pointer);
}

// The tensors of a list of handles, for PyMem_Free; or NULL with an exception.
static mortise_tensor** TensorsOf(PyObject* list) {
  const Py_ssize_t count = PyList_Size(list);
  if (count < 0) return NULL;
  mortise_tensor** tensors = PyMem_Calloc(count, sizeof(mortise_tensor*));
  if (!tensors) PyErr_NoMemory();
  for (Py_ssize_t i = 0; tensors && i < count; ++i) {
    Handle* handle;
    if (!ToHandle(PyList_GetItem(list, i), &handle)) {
      PyMem_Free(tensors);
      return NULL;
    }
    tensors[i] = handle->pointer;
  }
  return tensors;
}

// A Python function that is being traced.
typedef struct Body {
  Call* call;
  PyObject* function;
  Py_ssize_t input_count;
  Py_ssize_t output_count;
} Body;

// Needs the GIL. Gives 1, or 0 with an exception set.
static int CallBody(const Body* body, mortise_place* place,
                    mortise_tensor* const* inputs, mortise_tensor** outputs) {
  const Handle* parent = body->call->handle;
  PyObject* handles = PyList_New(0);
  for (Py_ssize_t i = 0; handles && i < body->input_count; ++i) {
    mortise_host_runtime()->retain_tensor(inputs[i]);
    Append(&handles, NewHandle(parent, inputs[i], ReleaseTensor));
  }
  if (!handles) return 0;
  PyObject* results = PyObject_CallFunction(body->function, "NN",
                                            SharePlace(parent, place), handles);
  mortise_tensor** tensors = results ? TensorsOf(results) : NULL;
  const int ok = tensors && PyList_Size(results) == body->output_count;
  if (tensors && !ok) {
    PyErr_Format(PyExc_ValueError, "the body gave %zd tensors, not %zd",
                 PyList_Size(results), body->output_count);
  }
  for (Py_ssize_t i = 0; ok && i < body->output_count; ++i) {
    mortise_host_runtime()->retain_tensor(outputs[i] = tensors[i]);
  }
  PyMem_Free(tensors);
  Py_XDECREF(results);
  return ok;
}

// The host runs a body on the thread that asked for the trace.
static mortise_code RunBody(mortise_call* unused, void* self,
                            mortise_place* place, mortise_tensor* const* inputs,
                            mortise_tensor** outputs) {
  (void)unused;
  const Body* body = self;
  PyEval_RestoreThread(body->call->python);
  const int ok = CallBody(body, place, inputs, outputs);
  // End then leaves the body's exception in place, as it does a handler's.
  if (!ok) __atomic_store_n(&body->call->interrupted, 1, __ATOMIC_RELAXED);
  body->call->python = PyEval_SaveThread();
  return ok ? MORTISE_OK : MORTISE_CANCELLED;
}

static PyObject* TraceFunction(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  PyObject* given_types;
  Call call;
  Body body = {.call = &call};
  if (!PyArg_ParseTuple(arguments, "O&O!nO", ToHandle, &host, &PyTuple_Type,
                        &given_types, &body.output_count, &body.function)) {
    return NULL;
  }
  body.input_count = PyTuple_Size(given_types);
  mortise_tensor_type* types = PyMem_Calloc(body.input_count, sizeof *types);
  int ok = types || PyErr_NoMemory();
  for (Py_ssize_t i = 0; ok && i < body.input_count; ++i) {
    ok = ToType(PyTuple_GetItem(given_types, i), &types[i]);
  }
  PyObject* handle = NULL;
  if (ok) {
    Handle parent = *host;
    parent.is_on_device = 1;
    const mortise_body table = {sizeof table, body.output_count, &body,
                                RunBody};
    mortise_function* function = NULL;
    const mortise_code code = mortise_function_trace(
        Begin(&call, &parent), host->pointer, mortise_c_string(""), types,
        body.input_count, &table, &function);
    handle = EndWithHandle(&call, code, &parent, function, ReleaseFunction);
  }
  PyMem_Free(types);
  return handle;
}

static PyObject* CaptureTensor(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle *trace, *tensor;
  if (!PyArg_ParseTuple(arguments, "O&O&", ToHandle, &trace, ToHandle,
                        &tensor)) {
    return NULL;
  }
  Call call;
  mortise_tensor* constant = NULL;
  const mortise_code code = mortise_function_capture(
      Begin(&call, trace), trace->pointer, tensor->pointer, &constant);
  return EndWithHandle(&call, code, trace, constant, ReleaseTensor);
}

// The outputs go into the caller's list even if a signal handler has raised,
// since the donated inputs are then gone.
static PyObject* CallFunction(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle *function, *place;
  PyObject *given_inputs, *given_outputs;
  mortise_string donated;
  if (!PyArg_ParseTuple(arguments, "O&O&O!O&O!", ToHandle, &function, ToHandle,
                        &place, &PyList_Type, &given_inputs, ToString, &donated,
                        &PyList_Type, &given_outputs)) {
    return NULL;
  }
  if ((Py_ssize_t)donated.size != PyList_Size(given_inputs)) {
    return PyErr_Format(PyExc_ValueError, "each input needs a flag in donated");
  }
  mortise_tensor** inputs = TensorsOf(given_inputs);
  if (!inputs) return NULL;
  const Py_ssize_t count = PyList_Size(given_outputs);
  mortise_tensor** outputs = PyMem_Calloc(count, sizeof(mortise_tensor*));
  int ok = outputs || PyErr_NoMemory();
  if (ok) {
    Call call;
    const mortise_code code = mortise_function_call(
        Begin(&call, place), function->pointer, place->pointer, inputs,
        (const uint8_t*)donated.data, donated.size, outputs, count);
    ok = End(&call, code);
    for (Py_ssize_t i = 0; code == MORTISE_OK && i < count; ++i) {
      PyObject* handle = NewHandle(place, outputs[i], ReleaseTensor);
      if (!handle || PyList_SetItem(given_outputs, i, handle) < 0) ok = 0;
    }
  }
  PyMem_Free(inputs);
  PyMem_Free(outputs);
  return ok ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef kTracingFunctions[] = {
    {"trace_function", TraceFunction, METH_VARARGS, NULL},
    {"capture_tensor", CaptureTensor, METH_VARARGS, NULL},
    {"call_function", CallFunction, METH_VARARGS, NULL},
    {0},
};
