// The attributes of a file between Python and C, and the operations that read
// and give them. In Python they are the tuple RawAttributes of _native.pyi.

#include "native.h"

int ToPairs(PyObject* tuple, void* address) {
  mortise_pairs* pairs = address;
  if (!tuple) {  // A later argument has been refused.
    ReleasePairs(pairs);
    return 0;
  }
  const Py_ssize_t count = PyTuple_Size(tuple);
  if (count < 0) return 0;
  mortise_pair* items = PyMem_Calloc(count, sizeof *items);
  if (!items) {
    PyErr_NoMemory();
    return 0;
  }
  for (Py_ssize_t i = 0; i < count; ++i) {
    if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "(O&O&)", ToString,
                     &items[i].name, ToString, &items[i].value)) {
      PyMem_Free(items);
      return 0;
    }
  }
  *pairs = (mortise_pairs){items, count};
  return Py_CLEANUP_SUPPORTED;
}

void ReleasePairs(mortise_pairs* pairs) {
  PyMem_Free((void*)pairs->items);
  *pairs = (mortise_pairs){0};
}

int ToAttributes(PyObject* tuple, void* address) {
  mortise_file_attributes* to = address;
  if (!tuple) {  // A later argument has been refused.
    ReleaseAttributes(to);
    return 0;
  }
  *to = (mortise_file_attributes){.struct_size = sizeof *to};
  // "L" refuses a number that is too large, which "K" would cut short.
  const int ok = PyArg_ParseTuple(
      tuple, "LLLLLLO&O&O&O&O&O&", &to->present, &to->mode, &to->initial_mode,
      &to->modified_ns, &to->user_id, &to->group_id, ToPairs, &to->properties,
      ToPairs, &to->metadata, ToPairs, &to->checksums, ToPairs, &to->native,
      ToString, &to->link_target, ToString, &to->version_id);
  return ok ? Py_CLEANUP_SUPPORTED : 0;
}

void ReleaseAttributes(mortise_file_attributes* attributes) {
  ReleasePairs(&attributes->properties);
  ReleasePairs(&attributes->metadata);
  ReleasePairs(&attributes->checksums);
  ReleasePairs(&attributes->native);
}

static PyObject* BytesOf(void* string) {
  const mortise_string* text = string;
  return PyBytes_FromStringAndSize(text->size ? text->data : "",
                                   (Py_ssize_t)text->size);
}

static PyObject* FromPairs(void* address) {
  const mortise_pairs* pairs = address;
  PyObject* list = PyList_New(0);
  for (uint64_t i = 0; list && i < pairs->count; ++i) {
    mortise_pair pair = pairs->items[i];
    Append(&list,
           Py_BuildValue("O&O&", BytesOf, &pair.name, BytesOf, &pair.value));
  }
  PyObject* tuple = list ? PyList_AsTuple(list) : NULL;
  Py_XDECREF(list);
  return tuple;
}

// Takes the buffer in which a mortise_file_info holds its attributes, and
// gives None if that is empty.
static PyObject* FromAttributes(void* address) {
  const mortise_buffer* buffer = address;
  if (!buffer->data) Py_RETURN_NONE;
  mortise_file_attributes from = {0};
  mortise_read_struct(&from, sizeof from, buffer->data, 0);
  return Py_BuildValue("KKKLKKO&O&O&O&O&O&", from.present, from.mode,
                       from.initial_mode, from.modified_ns, from.user_id,
                       from.group_id, FromPairs, &from.properties, FromPairs,
                       &from.metadata, FromPairs, &from.checksums, FromPairs,
                       &from.native, BytesOf, &from.link_target, BytesOf,
                       &from.version_id);
}

// As End, for a call that describes a file. Gives its info and its attributes.
static PyObject* EndWithDescription(Call* call, mortise_code code,
                                    mortise_file_info* info) {
  PyObject* result = End(call, code)
                         ? Py_BuildValue("O&O&", FromInfo, info, FromAttributes,
                                         &info->attributes)
                         : NULL;
  if (code == MORTISE_OK) {
    mortise_release_buffer(&info->version);
    mortise_release_buffer(&info->attributes);
  }
  return result;
}

static PyObject* Describe(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  mortise_string uri;
  uint64_t flags;
  if (!PyArg_ParseTuple(arguments, "O&O&K", ToHandle, &host, ToString, &uri,
                        &flags)) {
    return NULL;
  }
  Call call;
  mortise_file_info info = {.struct_size = sizeof info};
  const mortise_code code =
      host->table->stat(Begin(&call, host), host->fs, uri, flags, &info);
  return EndWithDescription(&call, code, &info);
}

static PyObject* DescribeVersion(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  mortise_string uri, version_id;
  if (!PyArg_ParseTuple(arguments, "O&O&O&", ToHandle, &host, ToString, &uri,
                        ToString, &version_id)) {
    return NULL;
  }
  const mortise_read_hints hints = {.struct_size = sizeof hints,
                                    .access = MORTISE_ACCESS_RANDOM,
                                    .attributes = MORTISE_FILE_ALL_ATTRIBUTES};
  Call call;
  mortise_reader* reader = NULL;
  mortise_file_info info = {.struct_size = sizeof info};
  const mortise_code code = host->table->open_version(
      Begin(&call, host), host->fs, uri, version_id, &hints, &reader, &info);
  if (code == MORTISE_OK) host->table->release_reader(reader);
  return EndWithDescription(&call, code, &info);
}

static PyObject* SetAttributes(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  mortise_string uri;
  mortise_file_attributes attributes;
  uint64_t flags;
  if (!PyArg_ParseTuple(arguments, "O&O&O&K", ToHandle, &host, ToString, &uri,
                        ToAttributes, &attributes, &flags)) {
    return NULL;
  }
  Call call;
  const mortise_code code = host->table->set_attributes(
      Begin(&call, host), host->fs, uri, &attributes, flags);
  PyObject* result = EndWithNone(&call, code);
  ReleaseAttributes(&attributes);
  return result;
}

static PyObject* MakeDirectoryWith(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  mortise_string uri;
  mortise_file_attributes attributes;
  if (!PyArg_ParseTuple(arguments, "O&O&O&", ToHandle, &host, ToString, &uri,
                        ToAttributes, &attributes)) {
    return NULL;
  }
  Call call;
  const mortise_code code = host->table->make_directory_with(
      Begin(&call, host), host->fs, uri, &attributes);
  PyObject* result = EndWithNone(&call, code);
  ReleaseAttributes(&attributes);
  return result;
}

PyMethodDef kAttributeFunctions[] = {
    {"describe", Describe, METH_VARARGS, NULL},
    {"describe_version", DescribeVersion, METH_VARARGS, NULL},
    {"set_attributes", SetAttributes, METH_VARARGS, NULL},
    {"make_directory_with", MakeDirectoryWith, METH_VARARGS, NULL},
    {0},
};
