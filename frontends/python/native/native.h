// mortise._native: the C API of libmortise, function by function. It uses
// Python's stable ABI, so one binary serves 3.11 and all that follow.
// mortise/_native.pyi lists the functions.

#ifndef MORTISE_FRONTENDS_PYTHON_NATIVE_H_
#define MORTISE_FRONTENDS_PYTHON_NATIVE_H_

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "mortise/host.h"

// What Python holds, in a capsule. A call's arguments keep it alive, so closing
// a file on one thread never frees it under another.
typedef struct Handle Handle;
struct Handle {
  void* pointer;
  void (*release)(const Handle* handle);
  // These are the host's, and pass to all that is made from it.
  const mortise_fs_table* table;
  mortise_fs* fs;  // Only for the host itself to use.
  int64_t timeout_ns;
  int is_on_device;  // It is a place or a tensor.
  int is_cancelled;  // Any call on it is to end. It is accessed atomically.
  Handle* next_to_release;  // For PutOffRelease.
};

// Releases the handle and frees it. That may wait, so it lets go of the GIL.
void DestroyHandle(Handle* handle);

// Releases `pointer` if it fails.
PyObject* NewHandle(const Handle* parent, void* pointer,
                    void (*release)(const Handle* handle));

// Converters for "O&": a Handle*, and a mortise_string that borrows bytes.
int ToHandle(PyObject* capsule, void* handle);
int ToString(PyObject* bytes, void* string);

// For "O&": a mortise_tensor_type that borrows from a RawType.
int ToType(PyObject* bytes, void* type);

// For NewHandle.
void ReleaseTensor(const Handle* tensor);

// A handle with a reference of its own to the place.
PyObject* SharePlace(const Handle* parent, mortise_place* place);

// Decodes as os.fsdecode does. For "O&" in Py_BuildValue.
PyObject* FromString(void* string);

// Gives a mortise_file_info as a RawInfo. For "O&" in Py_BuildValue.
PyObject* FromInfo(void* info);

// Converters for "O&": a mortise_pairs from a RawPairs, and a
// mortise_file_attributes from a RawAttributes. Their text is borrowed from the
// tuple, which cannot change while the GIL is released. If the parsing of all
// arguments succeeds, the caller releases the result, with the GIL.
int ToPairs(PyObject* tuple, void* pairs);
int ToAttributes(PyObject* tuple, void* attributes);
void ReleasePairs(mortise_pairs* pairs);
void ReleaseAttributes(mortise_file_attributes* attributes);

// Appends to a list and drops `item`. If either is NULL, or that fails, drops
// the list and leaves NULL.
void Append(PyObject** list, PyObject* item);

// One call into the host, without the GIL.
typedef struct Call {
  mortise_call call;
  const Handle* handle;
  pthread_t thread;
  PyThreadState* python;
  const char* stop;
  int64_t next_signal_check_ns;
  int interrupted;  // A signal handler has raised.
  // The call that waits for the signal handler which has made this one.
  struct Call* outer;
  int refused;  // It might have waited for a lock that an outer call holds.
  Handle* to_release;  // See PutOffRelease.
  int32_t reason;
  FILE* notes;  // The message and the details, as pairs.
  char* note_bytes;
  size_t note_size;
} Call;

mortise_call* Begin(Call* call, const Handle* handle);

// As Begin, but it leaves the GIL alone, and so works after Python has ended.
// Only EndWithMessage may follow it.
mortise_call* Prepare(Call* call, const Handle* handle);

// As End, for a call whose failure nobody could catch. Gives NULL, or the
// failure's message for the caller to free.
char* EndWithMessage(Call* call, mortise_code code);

// Takes the GIL back. Gives 1, or 0 with an exception set. After MORTISE_OK
// that can only be a signal handler's, and the caller still owns the outputs.
int End(Call* call, mortise_code code);

// As End, for a call that has no output.
PyObject* EndWithNone(Call* call, mortise_code code);

// As End, for a call that gives a handle.
PyObject* EndWithHandle(Call* call, mortise_code code, const Handle* parent,
                        void* pointer, void (*release)(const Handle* handle));

// A signal handler that drops a tensor must not wait for a device that its own
// thread is inside. If this gives 1, the interrupted call will destroy the
// handle when it ends.
int PutOffRelease(Handle* handle);

// Strings in a memory stream, which grows without the GIL.
void PutString(FILE* stream, mortise_string string);
mortise_string TakeString(const char** at);
void PutPair(void* stream, mortise_string name, mortise_string value);
int CloseWhole(FILE* stream);  // Gives whether all went into it.
PyObject* TakePairs(const char* bytes, size_t size);

// Drops the objects whose memory tensors and DLPack's consumers have stopped
// using. It needs the GIL, and may run any Python code.
void DropEndedLoans(void);

PyObject* StopWhen(PyObject* module, PyObject* flag);
int MakeMappingType(void);

// Stores or discards the files that are still open when the process ends, such
// as those of a daemon thread. It calls nothing of Python's.
void SettleLeftoverWriters(void);

extern PyMethodDef kAttributeFunctions[];
extern PyMethodDef kDlpackFunctions[];
extern PyMethodDef kPathFunctions[];
extern PyMethodDef kReaderFunctions[];
extern PyMethodDef kWriterFunctions[];
extern PyMethodDef kTensorFunctions[];
extern PyMethodDef kTracingFunctions[];

#endif  // MORTISE_FRONTENDS_PYTHON_NATIVE_H_
