// Readers and mapped files.

#include "native.h"

static void ReleaseReader(const Handle* reader) {
  reader->table->release_reader(reader->pointer);
}

static PyObject* OpenReader(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  mortise_string uri, version_id;
  mortise_read_hints hints = {.struct_size = sizeof hints};
  if (!PyArg_ParseTuple(arguments, "O&O&O&LKK", ToHandle, &host, ToString, &uri,
                        ToString, &version_id, &hints.access,
                        &hints.first_offset, &hints.first_size)) {
    return NULL;
  }
  Call call;
  mortise_reader* reader = NULL;
  mortise_file_info info = {.struct_size = sizeof info};
  mortise_call* begun = Begin(&call, host);
  const mortise_code code =
      version_id.size == 0
          ? host->table->open_reader(begun, host->fs, uri, &hints, &reader,
                                     &info)
          : host->table->open_version(begun, host->fs, uri, version_id, &hints,
                                      &reader, &info);
  if (code == MORTISE_OK) mortise_release_buffer(&info.version);
  PyObject* handle = EndWithHandle(&call, code, host, reader, ReleaseReader);
  return handle ? Py_BuildValue("NL", handle, info.size) : NULL;
}

static PyObject* ReadInto(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* reader;
  int64_t offset;
  Py_buffer buffer;
  if (!PyArg_ParseTuple(arguments, "O&Lw*", ToHandle, &reader, &offset,
                        &buffer)) {
    return NULL;
  }
  Call call;
  uint64_t count = 0;
  const int ok = End(
      &call, reader->table->read_at(Begin(&call, reader), reader->pointer,
                                    offset, buffer.buf, buffer.len, &count));
  PyBuffer_Release(&buffer);
  return ok ? PyLong_FromUnsignedLongLong(count) : NULL;
}

// Gives a list of bytes objects, not yet filled, and points the ranges at them.
static PyObject* MakeRoom(PyObject* wanted, mortise_range* ranges) {
  PyObject* parts = PyList_New(0);
  for (Py_ssize_t i = 0; parts && i < PyList_Size(wanted); ++i) {
    int64_t offset;
    Py_ssize_t size;
    PyObject* part = NULL;
    if (PyArg_ParseTuple(PyList_GetItem(wanted, i), "Ln", &offset, &size) &&
        (part = PyBytes_FromStringAndSize(NULL, size))) {
      ranges[i] = (mortise_range){sizeof *ranges, offset, size,
                                  PyBytes_AsString(part), 0};
    }
    Append(&parts, part);
  }
  return parts;
}

static mortise_code Fill(mortise_call* call, const Handle* reader,
                         mortise_range* ranges, uint64_t count) {
  // Only a plain read takes part in reading ahead.
  return count == 1
             ? reader->table->read_at(call, reader->pointer, ranges->offset,
                                      ranges->data, ranges->size,
                                      &ranges->count)
             : reader->table->read_ranges(call, reader->pointer, ranges, count);
}

static PyObject* Read(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* reader;
  PyObject* wanted;
  if (!PyArg_ParseTuple(arguments, "O&O!", ToHandle, &reader, &PyList_Type,
                        &wanted)) {
    return NULL;
  }
  const Py_ssize_t count = PyList_Size(wanted);
  mortise_range* ranges = PyMem_Calloc(count, sizeof *ranges);
  PyObject* parts = ranges ? MakeRoom(wanted, ranges) : PyErr_NoMemory();
  Call call;
  if (parts && !End(&call, Fill(Begin(&call, reader), reader, ranges, count))) {
    Py_CLEAR(parts);
  }
  for (Py_ssize_t i = 0; parts && i < count; ++i) {
    if (ranges[i].count == ranges[i].size) continue;
    PyObject* shorter =
        PyBytes_FromStringAndSize(ranges[i].data, (Py_ssize_t)ranges[i].count);
    if (!shorter || PyList_SetItem(parts, i, shorter) < 0) Py_CLEAR(parts);
  }
  PyMem_Free(ranges);
  return parts;
}

// Lends a plugin's memory through the buffer protocol.
typedef struct Mapping {
  PyObject base;
  mortise_buffer content;
} Mapping;

static PyTypeObject* mapping_type;

static int LendMapping(PyObject* self, Py_buffer* view, int flags) {
  const mortise_buffer* content = &((Mapping*)self)->content;
  return PyBuffer_FillInfo(view, self,
                           content->size ? (void*)content->data : "",
                           (Py_ssize_t)content->size, /*readonly=*/1, flags);
}

static void DestroyMapping(PyObject* self) {
  mortise_release_buffer(&((Mapping*)self)->content);
  PyObject_Free(self);
  Py_DECREF((PyObject*)mapping_type);
}

int MakeMappingType(void) {
  static PyType_Slot slots[] = {
      {Py_bf_getbuffer, LendMapping}, {Py_tp_dealloc, DestroyMapping}, {0}};
  static PyType_Spec spec = {
      "mortise._native.Mapping", sizeof(Mapping), 0,
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  mapping_type = (PyTypeObject*)PyType_FromSpec(&spec);
  return mapping_type != NULL;
}

static PyObject* Map(PyObject* module, PyObject* capsule) {
  (void)module;
  Handle* reader;
  if (!ToHandle(capsule, &reader)) return NULL;
  PyObject* mapping = PyType_GenericAlloc(mapping_type, 0);
  if (!mapping) return NULL;
  Call call;
  mortise_buffer content;
  const mortise_code code =
      reader->table->map(Begin(&call, reader), reader->pointer, &content);
  if (code == MORTISE_OK) ((Mapping*)mapping)->content = content;
  PyObject* view = End(&call, code) ? PyMemoryView_FromObject(mapping) : NULL;
  Py_DECREF(mapping);
  return view;
}

PyMethodDef kReaderFunctions[] = {
    {"open_reader", OpenReader, METH_VARARGS, NULL},
    {"read_into", ReadInto, METH_VARARGS, NULL},
    {"read", Read, METH_VARARGS, NULL},
    {"map", Map, METH_O, NULL},
    {0},
};
