// Places, tensors and ops.

#include "native.h"

// After Python.h, which must come first.
#include "mortise/model.h"

static void ReleasePlace(const Handle* place) {
  mortise_host_runtime()->release_place(place->pointer);
}

void ReleaseTensor(const Handle* tensor) {
  mortise_host_runtime()->release_tensor(tensor->pointer);
}

PyObject* SharePlace(const Handle* parent, mortise_place* place) {
  mortise_host_runtime()->retain_place(place);
  return NewHandle(parent, place, ReleasePlace);
}

static PyObject* CountDevices(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  mortise_string type;
  if (!PyArg_ParseTuple(arguments, "O&O&", ToHandle, &host, ToString, &type)) {
    return NULL;
  }
  Call call;
  uint64_t count = 0;
  const mortise_code code = mortise_host_count_devices(
      Begin(&call, host), host->pointer, type, &count);
  return End(&call, code) ? PyLong_FromUnsignedLongLong(count) : NULL;
}

static PyObject* OpenPlace(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  mortise_string name;
  if (!PyArg_ParseTuple(arguments, "O&O&", ToHandle, &host, ToString, &name)) {
    return NULL;
  }
  Call call;
  mortise_place* place = NULL;
  const mortise_code code =
      mortise_host_open_place(Begin(&call, host), host->pointer, name, &place);
  Handle parent = *host;
  parent.is_on_device = 1;
  return EndWithHandle(&call, code, &parent, place, ReleasePlace);
}

static PyObject* DescribePlace(PyObject* module, PyObject* capsule) {
  (void)module;
  Handle* place;
  if (!ToHandle(capsule, &place)) return NULL;
  mortise_place_info info = {.struct_size = sizeof info};
  mortise_host_runtime()->describe_place(place->pointer, &info);
  PyObject* components = PyList_New(0);
  for (uint64_t i = 0; components && i < info.component_count; ++i) {
    Append(&components, SharePlace(place, info.components[i]));
  }
  return Py_BuildValue("O&N", FromString, &info.name, components);
}

static PyObject* CountReplicas(PyObject* module, PyObject* capsule) {
  (void)module;
  Handle* place;
  if (!ToHandle(capsule, &place)) return NULL;
  mortise_place_info info = {.struct_size = sizeof info};
  mortise_host_runtime()->describe_place(place->pointer, &info);
  return PyLong_FromUnsignedLongLong(info.replica_count);
}

static PyObject* Synchronize(PyObject* module, PyObject* capsule) {
  (void)module;
  Handle* place;
  if (!ToHandle(capsule, &place)) return NULL;
  Call call;
  return EndWithNone(&call, mortise_host_runtime()->synchronize(
                                Begin(&call, place), place->pointer));
}

// Lists of integers arrive as the bytes of an array of int64_t.
static PyObject* CreateTensor(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* place;
  mortise_tensor_type type = {.dtype.lanes = 1};
  mortise_string shape;
  Py_buffer data;
  if (!PyArg_ParseTuple(arguments, "O&(bb)O&y*", ToHandle, &place,
                        &type.dtype.code, &type.dtype.bits, ToString, &shape,
                        &data)) {
    return NULL;
  }
  type.shape = (const int64_t*)shape.data;
  type.rank = shape.size / sizeof(int64_t);
  Call call;
  mortise_tensor* tensor = NULL;
  const mortise_code code = mortise_host_runtime()->create_tensor(
      Begin(&call, place), place->pointer, &type, data.buf, data.len, &tensor);
  PyObject* handle = EndWithHandle(&call, code, place, tensor, ReleaseTensor);
  PyBuffer_Release(&data);
  return handle;
}

static PyObject* DescribeTensor(PyObject* module, PyObject* capsule) {
  (void)module;
  Handle* tensor;
  if (!ToHandle(capsule, &tensor)) return NULL;
  mortise_tensor_info info = {.struct_size = sizeof info};
  mortise_host_runtime()->describe_tensor(tensor->pointer, &info);
  PyObject* shape = PyList_New(0);
  for (uint32_t i = 0; shape && i < info.type.rank; ++i) {
    Append(&shape, PyLong_FromLongLong(info.type.shape[i]));
  }
  return Py_BuildValue("(bb)NN", info.type.dtype.code, info.type.dtype.bits,
                       shape, SharePlace(tensor, info.place));
}

int ToType(PyObject* bytes, void* type) {
  mortise_string text;
  if (!ToString(bytes, &text)) return 0;
  const int64_t* words = (const int64_t*)text.data;
  const uint64_t count = text.size / sizeof *words;
  if (count < 2) {
    PyErr_SetString(PyExc_ValueError, "a tensor's type starts with its dtype");
    return 0;
  }
  *(mortise_tensor_type*)type = (mortise_tensor_type){
      .dtype = {.code = words[0], .bits = words[1], .lanes = 1},
      .rank = count - 2,
      .shape = words + 2};
  return 1;
}

static PyObject* TypeOf(PyObject* module, PyObject* capsule) {
  (void)module;
  Handle* tensor;
  if (!ToHandle(capsule, &tensor)) return NULL;
  mortise_tensor_info info = {.struct_size = sizeof info};
  mortise_host_runtime()->describe_tensor(tensor->pointer, &info);
  int64_t words[2 + MORTISE_MAX_RANK] = {info.type.dtype.code,
                                         info.type.dtype.bits};
  for (uint32_t i = 0; i < info.type.rank; ++i) {
    words[2 + i] = info.type.shape[i];
  }
  return PyBytes_FromStringAndSize(
      (const char*)words, (Py_ssize_t)((2 + info.type.rank) * sizeof *words));
}

static PyObject* ReadTensor(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* tensor;
  Py_buffer data;
  if (!PyArg_ParseTuple(arguments, "O&w*", ToHandle, &tensor, &data)) {
    return NULL;
  }
  Call call;
  PyObject* result = EndWithNone(
      &call, mortise_host_runtime()->read_tensor(
                 Begin(&call, tensor), tensor->pointer, data.buf, data.len));
  PyBuffer_Release(&data);
  return result;
}

static PyObject* CopyTensor(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle *tensor, *place;
  if (!PyArg_ParseTuple(arguments, "O&O&", ToHandle, &tensor, ToHandle,
                        &place)) {
    return NULL;
  }
  Call call;
  mortise_tensor* copy = NULL;
  const mortise_code code = mortise_host_runtime()->copy_tensor(
      Begin(&call, place), tensor->pointer, place->pointer, &copy);
  return EndWithHandle(&call, code, place, copy, ReleaseTensor);
}

static int ToAttribute(PyObject* fields, mortise_attribute* attribute) {
  attribute->struct_size = sizeof *attribute;
  if (!PyArg_ParseTuple(fields, "O&LLdO&", ToString, &attribute->name,
                        &attribute->kind, &attribute->integer, &attribute->real,
                        ToString, &attribute->text)) {
    return 0;
  }
  if (attribute->kind == MORTISE_ATTRIBUTE_INTEGERS) {
    attribute->integers = (const int64_t*)attribute->text.data;
    attribute->integer_count = attribute->text.size / sizeof(int64_t);
    attribute->text = (mortise_string){0};
  }
  return 1;
}

static PyObject* Run(const Handle* place, const mortise_op* op,
                     mortise_tensor* const* inputs, uint64_t input_count) {
  Call call;
  uint64_t count = 0;
  mortise_code code = mortise_count_outputs(Begin(&call, place), place->pointer,
                                            op->name, &count);
  mortise_tensor** outputs = calloc(count + 1, sizeof(mortise_tensor*));
  if (code == MORTISE_OK) {
    code = outputs ? mortise_host_runtime()->execute(&call.call, place->pointer,
                                                     op, inputs, input_count,
                                                     outputs, count)
                   : MORTISE_RESOURCE_EXHAUSTED;
  }
  PyObject* handles = End(&call, code) ? PyList_New(0) : NULL;
  for (uint64_t i = 0; code == MORTISE_OK && i < count; ++i) {
    Append(&handles, NewHandle(place, outputs[i], ReleaseTensor));
  }
  free(outputs);
  return handles;
}

static PyObject* Execute(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* place;
  mortise_op op = {.struct_size = sizeof op};
  PyObject *given_attributes, *given_inputs;
  if (!PyArg_ParseTuple(arguments, "O&O&O!O!", ToHandle, &place, ToString,
                        &op.name, &PyList_Type, &given_attributes, &PyList_Type,
                        &given_inputs)) {
    return NULL;
  }
  const Py_ssize_t attribute_count = PyList_Size(given_attributes);
  const Py_ssize_t input_count = PyList_Size(given_inputs);
  mortise_attribute* attributes =
      PyMem_Calloc(attribute_count, sizeof *attributes);
  mortise_tensor** inputs = PyMem_Calloc(input_count, sizeof(mortise_tensor*));
  int ok = (attributes && inputs) || PyErr_NoMemory();
  for (Py_ssize_t i = 0; ok && i < attribute_count; ++i) {
    ok = ToAttribute(PyList_GetItem(given_attributes, i), &attributes[i]);
  }
  for (Py_ssize_t i = 0; ok && i < input_count; ++i) {
    Handle* input;
    ok = ToHandle(PyList_GetItem(given_inputs, i), &input);
    if (ok) inputs[i] = input->pointer;
  }
  op.attributes = attributes;
  op.attribute_count = attribute_count;
  PyObject* outputs = ok ? Run(place, &op, inputs, input_count) : NULL;
  PyMem_Free(attributes);
  PyMem_Free(inputs);
  return outputs;
}

// The next three let other native code in the process, such as mortise.torch's,
// work on the same places and tensors.
static PyObject* RuntimeAddress(PyObject* module, PyObject* unused) {
  (void)module;
  (void)unused;
  return PyLong_FromVoidPtr((void*)mortise_host_runtime());
}

static PyObject* AddressOf(PyObject* module, PyObject* capsule) {
  (void)module;
  Handle* handle;
  return ToHandle(capsule, &handle) ? PyLong_FromVoidPtr(handle->pointer)
                                    : NULL;
}

static PyObject* TensorAt(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* place;
  PyObject* address;
  int is_given;
  if (!PyArg_ParseTuple(arguments, "O&Op", ToHandle, &place, &address,
                        &is_given)) {
    return NULL;
  }
  mortise_tensor* tensor = PyLong_AsVoidPtr(address);
  if (!tensor) return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
  if (!is_given) mortise_host_runtime()->retain_tensor(tensor);
  return NewHandle(place, tensor, ReleaseTensor);
}

PyMethodDef kTensorFunctions[] = {
    {"count_devices", CountDevices, METH_VARARGS, NULL},
    {"open_place", OpenPlace, METH_VARARGS, NULL},
    {"describe_place", DescribePlace, METH_O, NULL},
    {"count_replicas", CountReplicas, METH_O, NULL},
    {"synchronize", Synchronize, METH_O, NULL},
    {"create_tensor", CreateTensor, METH_VARARGS, NULL},
    {"describe_tensor", DescribeTensor, METH_O, NULL},
    {"type_of", TypeOf, METH_O, NULL},
    {"read_tensor", ReadTensor, METH_VARARGS, NULL},
    {"copy_tensor", CopyTensor, METH_VARARGS, NULL},
    {"execute", Execute, METH_VARARGS, NULL},
    {"runtime_address", RuntimeAddress, METH_NOARGS, NULL},
    {"address_of", AddressOf, METH_O, NULL},
    {"tensor_at", TensorAt, METH_VARARGS, NULL},
    {0},
};
