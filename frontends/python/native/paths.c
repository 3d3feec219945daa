// Operations on a URI, or on two.

#include "native.h"

static PyObject* Capabilities(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  mortise_string uri;
  if (!PyArg_ParseTuple(arguments, "O&O&", ToHandle, &host, ToString, &uri)) {
    return NULL;
  }
  Call call;
  uint64_t bits = 0;
  const mortise_code code =
      mortise_host_capabilities(Begin(&call, host), host->pointer, uri, &bits);
  return End(&call, code) ? PyLong_FromUnsignedLongLong(bits) : NULL;
}

static mortise_code PutEntry(mortise_call* call, void* stream,
                             const mortise_entry* entry) {
  (void)call;
  const int64_t numbers[] = {entry->kind, entry->size, entry->modified_ns};
  fwrite(numbers, sizeof numbers, 1, stream);
  PutPair(stream, entry->name, entry->version);
  return MORTISE_OK;
}

static PyObject* TakeEntries(const char* bytes, size_t size) {
  PyObject* entries = PyList_New(0);
  for (const char* at = bytes; entries && at < bytes + size;) {
    int64_t numbers[3];
    memcpy(numbers, at, sizeof numbers);
    at += sizeof numbers;
    mortise_string name = TakeString(&at);
    mortise_string version = TakeString(&at);
    Append(&entries,
           Py_BuildValue("O&LLLO&", FromString, &name, numbers[0], numbers[1],
                         numbers[2], FromString, &version));
  }
  return entries;
}

static PyObject* Visit(PyObject* arguments,
                       mortise_code (*visit)(mortise_call*, mortise_host*,
                                             mortise_string,
                                             const mortise_visitor*)) {
  Handle* host;
  mortise_string uri;
  if (!PyArg_ParseTuple(arguments, "O&O&", ToHandle, &host, ToString, &uri)) {
    return NULL;
  }
  char* bytes = NULL;
  size_t size = 0;
  FILE* stream = open_memstream(&bytes, &size);
  if (!stream) return PyErr_NoMemory();
  const mortise_visitor visitor = {sizeof visitor, stream, PutEntry};
  Call call;
  const int ok =
      End(&call, visit(Begin(&call, host), host->pointer, uri, &visitor));
  const int whole = CloseWhole(stream);
  PyObject* entries = NULL;
  if (ok) entries = whole ? TakeEntries(bytes, size) : PyErr_NoMemory();
  free(bytes);
  return entries;
}

static PyObject* Children(PyObject* module, PyObject* arguments) {
  (void)module;
  return Visit(arguments, mortise_host_children);
}

static PyObject* Walk(PyObject* module, PyObject* arguments) {
  (void)module;
  return Visit(arguments, mortise_host_walk);
}

static PyObject* Glob(PyObject* module, PyObject* arguments) {
  (void)module;
  return Visit(arguments, mortise_host_glob);
}

static mortise_code ApplyNamed(mortise_call* call, const Handle* host,
                               const char* name, mortise_string uri) {
  if (!strcmp(name, "make_directory")) {
    return host->table->make_directory(call, host->fs, uri);
  }
  if (!strcmp(name, "make_directories")) {
    return mortise_host_make_directories(call, host->pointer, uri);
  }
  if (!strcmp(name, "remove_file")) {
    return host->table->remove_file(call, host->fs, uri);
  }
  if (!strcmp(name, "remove_directory")) {
    return host->table->remove_directory(call, host->fs, uri);
  }
  if (!strcmp(name, "remove_tree")) {
    return mortise_host_remove_tree(call, host->pointer, uri);
  }
  if (!strcmp(name, "make_bucket")) {
    return host->table->make_bucket(call, host->fs, uri);
  }
  if (!strcmp(name, "remove_bucket")) {
    return host->table->remove_bucket(call, host->fs, uri);
  }
  return mortise_host_exists(call, host->pointer, uri);
}

static PyObject* Apply(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  const char* name;
  mortise_string uri;
  if (!PyArg_ParseTuple(arguments, "O&sO&", ToHandle, &host, &name, ToString,
                        &uri)) {
    return NULL;
  }
  Call call;
  return EndWithNone(&call, ApplyNamed(Begin(&call, host), host, name, uri));
}

static PyObject* Transfer(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  mortise_string from, to;
  int move;
  mortise_copy_options options = {.struct_size = sizeof options};
  if (!PyArg_ParseTuple(arguments, "O&O&O&pK", ToHandle, &host, ToString, &from,
                        ToString, &to, &move, &options.flags)) {
    return NULL;
  }
  Call call;
  return EndWithNone(
      &call, (move ? mortise_host_move : mortise_host_copy)(
                 Begin(&call, host), host->pointer, from, to, &options));
}

static PyObject* MakeLink(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  mortise_string uri, target;
  if (!PyArg_ParseTuple(arguments, "O&O&O&", ToHandle, &host, ToString, &uri,
                        ToString, &target)) {
    return NULL;
  }
  const mortise_file_attributes none = {.struct_size = sizeof none};
  Call call;
  return EndWithNone(
      &call, host->table->make_link(Begin(&call, host), host->fs, uri, target,
                                    &none, MORTISE_NO_REPLACE));
}

static PyObject* SignUrl(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  mortise_string uri;
  mortise_sign_options options = {.struct_size = sizeof options};
  if (!PyArg_ParseTuple(arguments, "O&O&O&L", ToHandle, &host, ToString, &uri,
                        ToString, &options.method, &options.lifetime_s)) {
    return NULL;
  }
  Call call;
  mortise_buffer url = {0};
  const mortise_code code =
      host->table->sign_url(Begin(&call, host), host->fs, uri, &options, &url);
  mortise_string text = {url.data, url.size};
  PyObject* result = End(&call, code) ? FromString(&text) : NULL;
  if (code == MORTISE_OK) mortise_release_buffer(&url);
  return result;
}

PyMethodDef kPathFunctions[] = {
    {"capabilities", Capabilities, METH_VARARGS, NULL},
    {"children", Children, METH_VARARGS, NULL},
    {"walk", Walk, METH_VARARGS, NULL},
    {"glob", Glob, METH_VARARGS, NULL},
    {"apply", Apply, METH_VARARGS, NULL},
    {"transfer", Transfer, METH_VARARGS, NULL},
    {"make_link", MakeLink, METH_VARARGS, NULL},
    {"sign_url", SignUrl, METH_VARARGS, NULL},
    {0},
};
