// Memory that tensors share with other libraries, and DLPack's capsules.

#include "native.h"

// After Python.h, which must come first.
#include "mortise/model.h"

// LOANS
//
// A loan keeps a Python object alive while C code uses its memory. It may end
// on any thread, and inside C++ code. Taking the GIL there could deadlock, and
// at exit would abort the process. So a loan that has ended only joins a list,
// and the next thread that passes with the GIL drops the object.

typedef struct Loan Loan;
struct Loan {
  PyObject* owner;
  Loan* next;
};

// Both are accessed atomically.
static Loan* ended_loans;
static int is_main_thread_asked;

void DropEndedLoans(void) {
  // Dropping one owner may end another loan. This loop takes that up, so that a
  // long chain of loans does not overflow the stack.
  static __thread int is_dropping;
  if (!__atomic_load_n(&ended_loans, __ATOMIC_RELAXED) || is_dropping) return;
  is_dropping = 1;
  for (Loan* loan;
       (loan = __atomic_exchange_n(&ended_loans, NULL, __ATOMIC_SEQ_CST));) {
    while (loan) {
      Loan* next = loan->next;
      Py_DECREF(loan->owner);
      free(loan);
      loan = next;
    }
  }
  is_dropping = 0;
}

static int DropOnMainThread(void* unused) {
  (void)unused;
  __atomic_store_n(&is_main_thread_asked, 0, __ATOMIC_SEQ_CST);
  DropEndedLoans();
  return 0;
}

// Takes a block from malloc that starts with a Loan. It needs no GIL.
static void EndLoan(void* block) {
  Loan* loan = block;
  loan->next = __atomic_load_n(&ended_loans, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(&ended_loans, &loan->next, loan, 1,
                                      __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {
  }
  if (Py_IsInitialized() &&
      !__atomic_exchange_n(&is_main_thread_asked, 1, __ATOMIC_SEQ_CST) &&
      Py_AddPendingCall(DropOnMainThread, NULL) < 0) {
    __atomic_store_n(&is_main_thread_asked, 0, __ATOMIC_SEQ_CST);
  }
}

// TENSORS

// Gives the tensor's handle, and whether it shares the bytes.
static PyObject* Borrow(const Handle* place, const mortise_tensor_type* type,
                        mortise_string bytes, PyObject* owner,
                        uint64_t* shared) {
  Loan* loan = malloc(sizeof *loan);
  if (!loan) return PyErr_NoMemory();
  loan->owner = Py_NewRef(owner);
  Call call;
  mortise_tensor* tensor = NULL;
  const mortise_code code = mortise_tensor_borrow(
      Begin(&call, place), place->pointer, type, bytes.data, bytes.size, loan,
      EndLoan, &tensor, shared);
  PyObject* handle = EndWithHandle(&call, code, place, tensor, ReleaseTensor);
  if (handle) DropEndedLoans();
  return handle;
}

static PyObject* BorrowTensor(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* place;
  mortise_tensor_type type = {.dtype.lanes = 1};
  mortise_string shape;
  PyObject* data;
  if (!PyArg_ParseTuple(arguments, "O&(bb)O&O", ToHandle, &place,
                        &type.dtype.code, &type.dtype.bits, ToString, &shape,
                        &data)) {
    return NULL;
  }
  type.shape = (const int64_t*)shape.data;
  type.rank = shape.size / sizeof(int64_t);
  // A view that nobody else has keeps the buffer from being resized or freed.
  PyObject* view = PyMemoryView_FromObject(data);
  Py_buffer buffer;
  if (!view || PyObject_GetBuffer(view, &buffer, PyBUF_SIMPLE) < 0) {
    Py_XDECREF(view);
    return NULL;
  }
  const mortise_string bytes = {buffer.buf, buffer.len};
  PyBuffer_Release(&buffer);
  uint64_t shared = 0;
  PyObject* handle = Borrow(place, &type, bytes, view, &shared);
  Py_DECREF(view);
  return handle ? Py_BuildValue("NN", handle, PyBool_FromLong(shared != 0))
                : NULL;
}

static PyObject* BorrowAt(PyObject* module, PyObject* arguments) {
  (void)module;
  Handle* place;
  mortise_tensor_type type;
  PyObject *address, *owner;
  Py_ssize_t size;
  if (!PyArg_ParseTuple(arguments, "O&O&OnO", ToHandle, &place, ToType, &type,
                        &address, &size, &owner)) {
    return NULL;
  }
  const mortise_string bytes = {PyLong_AsVoidPtr(address), size};
  return PyErr_Occurred() ? NULL : Borrow(place, &type, bytes, owner, NULL);
}

static PyObject* IsUnshared(PyObject* module, PyObject* capsule) {
  (void)module;
  Handle* tensor;
  if (!ToHandle(capsule, &tensor)) return NULL;
  return PyBool_FromLong(mortise_tensor_is_unshared(tensor->pointer) != 0);
}

static PyObject* LocateTensor(PyObject* module, PyObject* capsule) {
  (void)module;
  Handle* tensor;
  if (!ToHandle(capsule, &tensor)) return NULL;
  Call call;
  mortise_dlpack_location location = {.struct_size = sizeof location};
  const mortise_code code =
      mortise_tensor_locate(Begin(&call, tensor), tensor->pointer, &location);
  const int is_hidden = code == MORTISE_UNIMPLEMENTED;
  if (!End(&call, is_hidden ? MORTISE_OK : code)) return NULL;
  if (is_hidden) return Py_NewRef(Py_None);
  return Py_BuildValue("N(ii)", PyLong_FromVoidPtr(location.data),
                       location.device_type, location.device_id);
}

// CAPSULES
//
// These structs have the layouts of DLTensor, DLManagedTensor and
// DLManagedTensorVersioned in version 1 of DLPack.

typedef struct Array {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t rank;
  mortise_dtype dtype;
  int64_t* shape;
  int64_t* strides;  // In elements. NULL means row-major order.
  uint64_t byte_offset;
} Array;

typedef struct Unversioned Unversioned;
struct Unversioned {
  Array array;
  void* context;
  void (*deleter)(Unversioned* self);
};

typedef struct Versioned Versioned;
struct Versioned {
  uint32_t major;
  uint32_t minor;
  void* context;
  void (*deleter)(Versioned* self);
  uint64_t flags;
  Array array;
};

// The consumer renames a capsule, and must then call the deleter itself.
static const char kUnversioned[] = "dltensor";
static const char kVersioned[] = "dltensor_versioned";
static const char kUsedUnversioned[] = "used_dltensor";
static const char kUsedVersioned[] = "used_dltensor_versioned";

// All that one of our capsules points to.
typedef struct Export {
  Loan loan;
  Unversioned unversioned;
  Versioned versioned;
  int64_t shape[MORTISE_MAX_RANK];
  int64_t strides[MORTISE_MAX_RANK];
} Export;

static void EndUnversioned(Unversioned* self) { EndLoan(self->context); }
static void EndVersioned(Versioned* self) { EndLoan(self->context); }

// Calls the deleter, unless a consumer has taken the capsule.
static void DeleteUnused(PyObject* capsule) {
  // Another library's deleter may run Python code.
  PyObject *kind, *error, *traceback;
  PyErr_Fetch(&kind, &error, &traceback);
  if (PyCapsule_IsValid(capsule, kVersioned)) {
    Versioned* managed = PyCapsule_GetPointer(capsule, kVersioned);
    if (managed->deleter) managed->deleter(managed);
  } else if (PyCapsule_IsValid(capsule, kUnversioned)) {
    Unversioned* managed = PyCapsule_GetPointer(capsule, kUnversioned);
    if (managed->deleter) managed->deleter(managed);
  }
  DropEndedLoans();
  PyErr_Restore(kind, error, traceback);
}

static PyObject* MakeCapsule(PyObject* module, PyObject* arguments) {
  (void)module;
  PyObject *owner, *address;
  Array array = {.dtype.lanes = 1};
  mortise_string shape;
  int is_versioned;
  unsigned long long flags;
  if (!PyArg_ParseTuple(arguments, "OO(ii)(bb)O&pK", &owner, &address,
                        &array.device_type, &array.device_id, &array.dtype.code,
                        &array.dtype.bits, ToString, &shape, &is_versioned,
                        &flags)) {
    return NULL;
  }
  array.data = PyLong_AsVoidPtr(address);
  if (PyErr_Occurred()) return NULL;
  if (shape.size > MORTISE_MAX_RANK * sizeof(int64_t)) {
    return PyErr_Format(PyExc_ValueError, "a tensor has at most %d dimensions",
                        MORTISE_MAX_RANK);
  }
  Export* made = malloc(sizeof *made);
  if (!made) return PyErr_NoMemory();
  array.rank = (int32_t)(shape.size / sizeof(int64_t));
  array.shape = memcpy(made->shape, shape.data, shape.size);
  array.strides = made->strides;
  int64_t stride = 1;
  for (int axis = array.rank - 1; axis >= 0; --axis) {
    array.strides[axis] = stride;
    if (array.shape[axis] > 0) stride *= array.shape[axis];
  }
  made->unversioned = (Unversioned){array, made, EndUnversioned};
  made->versioned = (Versioned){1, 0, made, EndVersioned, flags, array};
  PyObject* capsule =
      is_versioned
          ? PyCapsule_New(&made->versioned, kVersioned, DeleteUnused)
          : PyCapsule_New(&made->unversioned, kUnversioned, DeleteUnused);
  if (capsule) {
    made->loan.owner = Py_NewRef(owner);
  } else {
    free(made);
  }
  return capsule;
}

static PyObject* ListOf(const int64_t* values, int32_t count) {
  PyObject* list = PyList_New(0);
  for (int32_t i = 0; list && i < count; ++i) {
    Append(&list, PyLong_FromLongLong(values[i]));
  }
  return list;
}

static PyObject* TakeCapsule(PyObject* module, PyObject* capsule) {
  (void)module;
  const int is_versioned = PyCapsule_IsValid(capsule, kVersioned);
  const char* name = is_versioned ? kVersioned : kUnversioned;
  if (!PyCapsule_IsValid(capsule, name)) {
    return PyErr_Format(PyExc_BufferError,
                        "__dlpack__ gave %R, not an unused DLPack capsule",
                        capsule);
  }
  void* managed = PyCapsule_GetPointer(capsule, name);
  const Versioned* versioned = is_versioned ? managed : NULL;
  if (versioned && versioned->major != 1) {
    return PyErr_Format(PyExc_BufferError,
                        "__dlpack__ gave version %u of DLPack, not version 1",
                        versioned->major);
  }
  const Array* array =
      versioned ? &versioned->array : &((Unversioned*)managed)->array;
  PyObject* owner = PyCapsule_New(managed, name, DeleteUnused);
  if (!owner) return NULL;
  PyCapsule_SetName(capsule, versioned ? kUsedVersioned : kUsedUnversioned);
  return Py_BuildValue(
      "NK(ii)(iii)NNK", owner,
      (unsigned long long)(uintptr_t)array->data + array->byte_offset,
      array->device_type, array->device_id, array->dtype.code,
      array->dtype.bits, array->dtype.lanes, ListOf(array->shape, array->rank),
      array->strides ? ListOf(array->strides, array->rank) : Py_NewRef(Py_None),
      (unsigned long long)(versioned ? versioned->flags : 0));
}

PyMethodDef kDlpackFunctions[] = {
    {"borrow_tensor", BorrowTensor, METH_VARARGS, NULL},
    {"borrow_at", BorrowAt, METH_VARARGS, NULL},
    {"is_unshared", IsUnshared, METH_O, NULL},
    {"locate_tensor", LocateTensor, METH_O, NULL},
    {"make_capsule", MakeCapsule, METH_VARARGS, NULL},
    {"take_capsule", TakeCapsule, METH_O, NULL},
    {0},
};
