// The module, and its functions for hosts, plugins and options.

#include "native.h"

static void ReleaseHost(const Handle* host) {
  host->table->release(host->fs);
  mortise_host_release(host->pointer);
}

static PyObject* CreateHost(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle made = {0};
  if (!PyArg_ParseTuple(arguments, "L", &made.timeout_ns)) return NULL;
  Call call;
  mortise_host* host = NULL;
  mortise_code code = mortise_host_create(Begin(&call, &made), NULL, &host);
  if (code == MORTISE_OK) {
    code = mortise_host_files(&call.call, host, &made.table, &made.fs);
    if (code != MORTISE_OK) mortise_host_release(host);
  }
  return EndWithHandle(&call, code, &made, host, ReleaseHost);
}

static PyObject* Load(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  mortise_string path;
  uint64_t flags;
  if (!PyArg_ParseTuple(arguments, "O&O&K", ToHandle, &host, ToString, &path,
                        &flags)) {
    return NULL;
  }
  Call call;
  return EndWithNone(
      &call, mortise_host_load(Begin(&call, host), host->pointer, path, flags));
}

static PyObject* Discover(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  uint64_t flags;
  if (!PyArg_ParseTuple(arguments, "O&K", ToHandle, &host, &flags)) return NULL;
  Call call;
  return EndWithNone(
      &call, mortise_host_discover(Begin(&call, host), host->pointer, flags));
}

static PyObject* SetOption(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  mortise_string scope, name, value;
  if (!PyArg_ParseTuple(arguments, "O&O&O&O&", ToHandle, &host, ToString,
                        &scope, ToString, &name, ToString, &value)) {
    return NULL;
  }
  Call call;
  return EndWithNone(
      &call, mortise_host_set_option(Begin(&call, host), host->pointer, scope,
                                     name, value));
}

static PyObject* SecretsOf(const mortise_offer* offer) {
  PyObject* names = PyList_New(0);
  for (uint64_t i = 0; names && i < offer->option_count; ++i) {
    mortise_option option;
    mortise_read_struct(&option, sizeof option, offer->options, i);
    if (option.flags & MORTISE_OPTION_SECRET) {
      Append(&names, FromString(&option.name));
    }
  }
  return names;
}

static PyObject* Offers(PyObject* module, PyObject* capsule) {
  (void)module;
  Handle* host;
  if (!ToHandle(capsule, &host)) return NULL;
  PyObject* offers = PyList_New(0);
  const mortise_plugin* plugin;
  mortise_string path;
  for (uint64_t index = 0;
       (plugin = mortise_host_plugin(host->pointer, index, &path)); ++index) {
    for (uint64_t i = 0; offers && i < plugin->offer_count; ++i) {
      mortise_offer offer;
      mortise_read_struct(&offer, sizeof offer, plugin->offers, i);
      Append(&offers,
             Py_BuildValue("O&O&N", FromString, &offer.interface_id, FromString,
                           &offer.name, SecretsOf(&offer)));
    }
  }
  return offers;
}

static PyObject* Counters(PyObject* module, PyObject* capsule) {
  (void)module;
  Handle* host;
  if (!ToHandle(capsule, &host)) return NULL;
  char* bytes = NULL;
  size_t size = 0;
  FILE* stream = open_memstream(&bytes, &size);
  if (!stream) return PyErr_NoMemory();
  const mortise_pair_sink sink = {sizeof sink, stream, PutPair};
  mortise_host_counters(host->pointer, &sink);
  PyObject* pairs =
      CloseWhole(stream) ? TakePairs(bytes, size) : PyErr_NoMemory();
  free(bytes);
  return pairs;
}

static PyObject* ErrnoOf(PyObject* module, PyObject* arguments) {
  (void)module;
  int code, reason, detail;
  if (!PyArg_ParseTuple(arguments, "iii", &code, &reason, &detail)) return NULL;
  return PyLong_FromLong(mortise_errno(code, reason, detail));
}

static PyMethodDef kHostFunctions[] = {
    {"errno_of", ErrnoOf, METH_VARARGS, NULL},
    {"create_host", CreateHost, METH_VARARGS, NULL},
    {"load", Load, METH_VARARGS, NULL},
    {"discover", Discover, METH_VARARGS, NULL},
    {"set_option", SetOption, METH_VARARGS, NULL},
    {"offers", Offers, METH_O, NULL},
    {"counters", Counters, METH_O, NULL},
    {"stop_when", StopWhen, METH_O, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__native(void) {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT,
                                   .m_name = "mortise._native", .m_size = -1,
                                   .m_methods = kHostFunctions};
  PyObject* module = PyModule_Create(&definition);
  if (module &&
      (!MakeMappingType() || PyModule_AddFunctions(module, kPathFunctions) ||
       PyModule_AddFunctions(module, kAttributeFunctions) ||
       PyModule_AddFunctions(module, kDlpackFunctions) ||
       PyModule_AddFunctions(module, kReaderFunctions) ||
       PyModule_AddFunctions(module, kWriterFunctions) ||
       PyModule_AddFunctions(module, kTensorFunctions) ||
       PyModule_AddFunctions(module, kTracingFunctions) ||
       PyModule_AddStringConstant(module, "VERSION", MORTISE_VERSION))) {
    Py_CLEAR(module);
  }
  // Python has room for only a few such functions. Those of C run a little
  // later.
  if (module && Py_AtExit(SettleLeftoverWriters) < 0)
    atexit(SettleLeftoverWriters);
  return module;
}
