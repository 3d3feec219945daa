// Writers, and what becomes of one that Python lets go of without closing it.
//
// Such a file is stored here, when its handle is destroyed, and not by a
// __del__ method. The garbage collector calls those in any order, so a wrapper
// such as a GzipFile may still have its last bytes to write after ours has run.

#include <stdatomic.h>

#include "native.h"

static const char kWriterCapsule[] = "mortise.writer";

// What happens to a file that is still unfinished when its handle goes.
typedef enum Fate {
  kDiscard,
  kStore,
  // These two were to be stored, so the program is told that they are not.
  kProgramFailed,
  kOvertaken,  // A writer that was opened later has replaced the file.
} Fate;

typedef struct Writer Writer;
struct Writer {
  Handle handle;  // Its pointer is the mortise_writer.
  char* name;
  char* key;  // It is the same for the writers of one file.
  int appends;
  uint64_t number;  // Writers are numbered in the order of their opening.
  pid_t process;    // The one that opened it. A forked child only releases it.
  _Atomic Fate fate;
  // Allows one call at a time, and guards `finished`. It is only ever taken
  // without the GIL.
  pthread_mutex_t mutex;
  int finished;  // It has been committed, or a call has failed.
  // The list of all writers, which the GIL guards.
  Writer* next;
  Writer** link;  // The pointer that leads to this one.
};

static Writer* all_writers;
static uint64_t writers_opened;

static int ToWriter(PyObject* capsule, void* writer) {
  *(Writer**)writer = PyCapsule_GetPointer(capsule, kWriterCapsule);
  return *(Writer**)writer != NULL;
}

static int IsOwn(const Writer* writer) { return writer->process == getpid(); }

// Waits for the writer's mutex, unless the call is cancelled first.
static mortise_code Lock(mortise_call* call, Writer* writer) {
  if (pthread_mutex_trylock(&writer->mutex) == 0) return MORTISE_OK;
  mortise_code code;
  while ((code = call->check(call)) == MORTISE_OK) {
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += 1;
    if (pthread_mutex_timedlock(&writer->mutex, &limit) == 0) break;
  }
  return code;
}

typedef enum Step { kWrite, kSync, kCommit } Step;

static mortise_code CallHost(mortise_call* call, const Handle* handle,
                             Step step, const Py_buffer* data) {
  const mortise_fs_table* table = handle->table;
  if (step == kWrite)
    return table->write(call, handle->pointer, data->buf, data->len);
  return step == kSync ? table->sync(call, handle->pointer)
                       : table->commit(call, handle->pointer, NULL);
}

// Needs no GIL. `data` is for kWrite alone.
static mortise_code Take(mortise_call* call, Writer* writer, Step step,
                         const Py_buffer* data) {
  // The mutex may have been held across a fork. The host refuses a child's
  // call.
  if (!IsOwn(writer)) return CallHost(call, &writer->handle, step, data);
  mortise_code code = Lock(call, writer);
  if (code != MORTISE_OK) return code;
  code = writer->finished ? mortise_fail(call, MORTISE_INVALID_ARGUMENT, 0,
                                         "I/O operation on closed file")
                          : CallHost(call, &writer->handle, step, data);
  if (code != MORTISE_OK || step == kCommit) {
    writer->finished = 1;
    writer->fate = kDiscard;
  }
  pthread_mutex_unlock(&writer->mutex);
  return code;
}

static void KeepFromStoring(Writer* writer, Fate why) {
  Fate expected = kStore;
  atomic_compare_exchange_strong(&writer->fate, &expected, why);
}

// Call this with the GIL once `winner` has stored its file. A failed attempt
// may still be held by its traceback, and must not replace the good one when it
// is dropped at last.
static void Overtake(const Writer* winner) {
  if (winner->appends) return;
  for (Writer* other = all_writers; other; other = other->next) {
    if (other->number < winner->number && !other->appends &&
        !strcmp(other->key, winner->key)) {
      KeepFromStoring(other, kOvertaken);
    }
  }
}

// Writes to sys.stderr if Python may be called, and otherwise to descriptor 2.
static void SayUnstored(const char* name, const char* cause, int has_python) {
#define UNSTORED "mortise: '%s' has not been stored: %s\n"
  if (has_python) {
    PySys_FormatStderr(UNSTORED, name, cause);
  } else {
    fprintf(stderr, UNSTORED, name, cause);
  }
#undef UNSTORED
}

// Gives the writer its fate. `has_python` says whether Python may be called,
// and the GIL released, meanwhile.
static void Settle(Writer* writer, int has_python) {
  if (!IsOwn(writer)) return;
  const Fate fate = atomic_exchange(&writer->fate, kDiscard);
  if (fate == kDiscard) return;
  if (fate != kStore) {
    SayUnstored(
        writer->name,
        fate == kOvertaken
            ? "it was left open, and a later write has replaced the file"
            : "the program failed while it was open",
        has_python);
    return;
  }
  Call call;
  mortise_call* begun = (has_python ? Begin : Prepare)(&call, &writer->handle);
  char* failure = EndWithMessage(&call, Take(begun, writer, kCommit, NULL));
  if (failure) {
    SayUnstored(writer->name, failure, has_python);
  } else {
    Overtake(writer);
  }
  free(failure);
}

// Needs no GIL. The writer takes no call after this.
static void Release(Writer* writer) {
  const int own = IsOwn(writer);
  // At exit, a daemon thread may still be waiting for the store.
  __atomic_store_n(&writer->handle.is_cancelled, 1, __ATOMIC_RELAXED);
  if (own) pthread_mutex_lock(&writer->mutex);
  if (writer->handle.pointer)
    writer->handle.table->release_writer(writer->handle.pointer);
  writer->handle.pointer = NULL;
  writer->finished = 1;
  if (own) pthread_mutex_unlock(&writer->mutex);
}

// Releasing may wait, as for an upload to be discarded.
static void Destroy(Writer* writer) {
  *writer->link = writer->next;
  if (writer->next) writer->next->link = writer->link;
  Settle(writer, /*has_python=*/1);
  PyThreadState* python = PyEval_SaveThread();
  Release(writer);
  PyEval_RestoreThread(python);
  free(writer->name);
  free(writer->key);
  free(writer);
}

static void DestroyWriterCapsule(PyObject* capsule);

// In open(...).write(fail()), the error itself drops the file, and nobody knows
// yet whether the program will die of it. So the error keeps the writer.
static void HandOver(Writer* writer, PyObject* error) {
  PyObject* capsule =
      PyCapsule_New(writer, kWriterCapsule, DestroyWriterCapsule);
  PyObject* ending = capsule ? PyImport_ImportModule("mortise._ending") : NULL;
  if (ending)
    Py_XDECREF(PyObject_CallMethod(ending, "hold", "OO", error, capsule));
  PyErr_Clear();
  Py_XDECREF(ending);
  if (!capsule) Destroy(writer);
  Py_XDECREF(capsule);
}

static void DestroyWriterCapsule(PyObject* capsule) {
  Writer* writer = PyCapsule_GetPointer(capsule, kWriterCapsule);
  PyObject *type, *error, *traceback;
  PyErr_Fetch(&type, &error, &traceback);
  if (type && writer->fate == kStore) {
    PyErr_NormalizeException(&type, &error, &traceback);
    HandOver(writer, error);
  } else {
    Destroy(writer);
  }
  PyErr_Restore(type, error, traceback);
}

// Releases `opened` if it fails.
static PyObject* NewWriter(const Handle* host, mortise_writer* opened,
                           const char* name, const char* key, int appends) {
  Writer* writer = calloc(1, sizeof *writer);
  if (!writer || !(writer->name = strdup(name)) ||
      !(writer->key = strdup(key))) {
    if (writer) free(writer->name);
    free(writer);
    host->table->release_writer(opened);
    return PyErr_NoMemory();
  }
  writer->handle = *host;
  writer->handle.pointer = opened;
  writer->appends = appends;
  writer->number = ++writers_opened;
  writer->process = getpid();
  pthread_mutex_init(&writer->mutex, NULL);
  writer->link = &all_writers;
  writer->next = all_writers;
  if (all_writers) all_writers->link = &writer->next;
  all_writers = writer;
  PyObject* capsule =
      PyCapsule_New(writer, kWriterCapsule, DestroyWriterCapsule);
  if (!capsule) Destroy(writer);
  return capsule;
}

static PyObject* OpenWriter(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* host;
  mortise_string uri, key;
  mortise_pairs metadata;
  mortise_file_attributes attributes;
  mortise_write_options options = {.struct_size = sizeof options};
  if (!PyArg_ParseTuple(arguments, "O&O&O&LKO&O&", ToHandle, &host, ToString,
                        &uri, ToString, &key, &options.mode, &options.size_hint,
                        ToPairs, &metadata, ToAttributes, &attributes)) {
    return NULL;
  }
  options.metadata = metadata.items;
  options.metadata_count = metadata.count;
  if (attributes.present) options.attributes = &attributes;
  Call call;
  mortise_writer* opened = NULL;
  const mortise_code code = host->table->open_writer(
      Begin(&call, host), host->fs, uri, &options, &opened);
  const int ok = End(&call, code);
  ReleasePairs(&metadata);
  ReleaseAttributes(&attributes);
  if (code != MORTISE_OK) return NULL;
  // The bytes of a Python object end in a NUL.
  PyObject* capsule = NewWriter(host, opened, uri.data, key.data,
                                options.mode == MORTISE_WRITE_APPEND);
  if (!ok) Py_CLEAR(capsule);
  return capsule;
}

static PyObject* TakeStep(PyObject* capsule, Step step, const Py_buffer* data) {
  Writer* writer;
  if (!ToWriter(capsule, &writer)) return NULL;
  Call call;
  const mortise_code code =
      Take(Begin(&call, &writer->handle), writer, step, data);
  PyObject* result = EndWithNone(&call, code);
  if (code == MORTISE_OK && step != kWrite) Overtake(writer);
  return result;
}

static PyObject* Write(PyObject* module, PyObject* arguments) {
  (void)module;
  PyObject* capsule;
  Py_buffer data;
  if (!PyArg_ParseTuple(arguments, "Oy*", &capsule, &data)) return NULL;
  PyObject* result = TakeStep(capsule, kWrite, &data);
  PyBuffer_Release(&data);
  return result;
}

static PyObject* Sync(PyObject* module, PyObject* capsule) {
  (void)module;
  return TakeStep(capsule, kSync, NULL);
}

static PyObject* Commit(PyObject* module, PyObject* capsule) {
  (void)module;
  return TakeStep(capsule, kCommit, NULL);
}

static PyObject* StoreIfDropped(PyObject* module, PyObject* arguments) {
  (void)module;
  Writer* writer;
  int stores;
  if (!PyArg_ParseTuple(arguments, "O&p", ToWriter, &writer, &stores))
    return NULL;
  writer->fate = stores ? kStore : kDiscard;
  return Py_NewRef(Py_None);
}

static PyObject* GiveUpWriters(PyObject* module, PyObject* nothing) {
  (void)module;
  (void)nothing;
  for (Writer* writer = all_writers; writer; writer = writer->next)
    KeepFromStoring(writer, kProgramFailed);
  return Py_NewRef(Py_None);
}

static PyObject* SettleWriters(PyObject* module, PyObject* nothing) {
  (void)module;
  (void)nothing;
  // The GIL is kept, so that no other thread changes the list or begins a call.
  SettleLeftoverWriters();
  return Py_NewRef(Py_None);
}

void SettleLeftoverWriters(void) {
  for (Writer* writer = all_writers; writer; writer = writer->next) {
    if (!IsOwn(writer)) continue;
    Settle(writer, /*has_python=*/0);
    Release(writer);
  }
}

static PyObject* ReportUnstored(PyObject* module, PyObject* arguments) {
  (void)module;
  const char *name, *cause;
  if (!PyArg_ParseTuple(arguments, "yy", &name, &cause)) return NULL;
  SayUnstored(name, cause, /*has_python=*/1);
  return Py_NewRef(Py_None);
}

PyMethodDef kWriterFunctions[] = {
    {"open_writer", OpenWriter, METH_VARARGS, NULL},
    {"write", Write, METH_VARARGS, NULL},
    {"sync", Sync, METH_O, NULL},
    {"commit", Commit, METH_O, NULL},
    {"store_if_dropped", StoreIfDropped, METH_VARARGS, NULL},
    {"give_up_writers", GiveUpWriters, METH_NOARGS, NULL},
    {"settle_writers", SettleWriters, METH_NOARGS, NULL},
    {"report_unstored", ReportUnstored, METH_VARARGS, NULL},
    {0},
};
