// Handles and strings between Python and C.

#include "native.h"

static const char kCapsuleName[] = "mortise.handle";

// Releasing may wait, as for an upload to be discarded.
static void Release(const Handle* handle) {
  PyThreadState* python = PyEval_SaveThread();
  handle->release(handle);
  PyEval_RestoreThread(python);
}

void DestroyHandle(Handle* handle) {
  if (PutOffRelease(handle)) return;
  Release(handle);
  PyMem_Free(handle);
  DropEndedLoans();
}

static void DestroyCapsule(PyObject* capsule) {
  DestroyHandle(PyCapsule_GetPointer(capsule, kCapsuleName));
}

PyObject* NewHandle(const Handle* parent, void* pointer,
                    void (*release)(const Handle* handle)) {
  Handle made = *parent;
  made.pointer = pointer;
  made.release = release;
  Handle* handle = PyMem_Malloc(sizeof made);
  PyObject* capsule = handle
                          ? PyCapsule_New(handle, kCapsuleName, DestroyCapsule)
                          : PyErr_NoMemory();
  if (capsule) {
    *handle = made;
  } else {
    Release(&made);
    PyMem_Free(handle);
  }
  return capsule;
}

int ToHandle(PyObject* capsule, void* handle) {
  *(Handle**)handle = PyCapsule_GetPointer(capsule, kCapsuleName);
  return *(Handle**)handle != NULL;
}

int ToString(PyObject* bytes, void* string) {
  char* data = NULL;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(bytes, &data, &size) < 0) return 0;
  *(mortise_string*)string = (mortise_string){data, size};
  return 1;
}

PyObject* FromString(void* string) {
  const mortise_string* text = string;
  return PyUnicode_DecodeFSDefaultAndSize(text->size ? text->data : "",
                                          (Py_ssize_t)text->size);
}

PyObject* FromInfo(void* address) {
  const mortise_file_info* info = address;
  mortise_string version = {info->version.data, info->version.size};
  return Py_BuildValue("LLLO&", info->kind, info->size, info->modified_ns,
                       FromString, &version);
}

void Append(PyObject** list, PyObject* item) {
  if (!*list || !item || PyList_Append(*list, item) < 0) Py_CLEAR(*list);
  Py_XDECREF(item);
}

void PutString(FILE* stream, mortise_string string) {
  fwrite(&string.size, sizeof string.size, 1, stream);
  if (string.size) fwrite(string.data, 1, string.size, stream);
}

mortise_string TakeString(const char** at) {
  mortise_string string = {*at + sizeof string.size, 0};
  memcpy(&string.size, *at, sizeof string.size);
  *at = string.data + string.size;
  return string;
}

void PutPair(void* stream, mortise_string name, mortise_string value) {
  PutString(stream, name);
  PutString(stream, value);
}

int CloseWhole(FILE* stream) {
  const int failed = ferror(stream);
  return fclose(stream) == 0 && !failed;
}

PyObject* TakePairs(const char* bytes, size_t size) {
  PyObject* pairs = PyList_New(0);
  for (const char* at = bytes; pairs && (size_t)(at - bytes) < size;) {
    mortise_string name = TakeString(&at);
    mortise_string value = TakeString(&at);
    Append(&pairs,
           Py_BuildValue("O&O&", FromString, &name, FromString, &value));
  }
  return pairs;
}
