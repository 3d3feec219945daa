// The core of the Mortise C ABI: what every plugin and every host agree on.
//
// A plugin is a shared library that exports mortise_plugin_v1(). That returns a
// descriptor, which lists offers: each a name (a URI scheme, a device type) and
// the table of functions that serves it. The tables are in filesystem.h,
// device.h, composite.h and ops.h. The ABI is defined for 64-bit platforms.
//
// A paragraph that starts with an id in square brackets is a rule. `mortise
// check` names the rule that a plugin breaks, and quotes it from here.
//
// OWNERSHIP
//
// [borrowed] Arguments, and all that they point to, are valid only until the
// function returns. The callee copies what it wants to keep.
//
// [release-once] The host releases each handle exactly once, through the table
// that made it, and does not use it afterwards.
//
// [release-order] The host releases a handle only after those made from it (a
// reader before its filesystem). Among themselves those go in any order, on any
// thread, and releasing one does not disturb another.
//
// [buffer-lifetime] Memory of the plugin's reaches the host only as a
// mortise_buffer. It stays valid and unchanged until the host releases it, even
// after the handle that it came from has been released.
//
// [no-leak] Releasing a handle gives back its memory, descriptors and threads.
//
// THREADS AND PROCESSES
//
// [any-thread] A function marked "Any thread" works when several threads call
// it at once, on one handle or on many.
//
// [one-at-a-time] The host never overlaps a function marked "One at a time", or
// a release, with another call on the same handle. Successive calls may come
// from different threads.
//
// [returns] Every function returns. It does not crash, exit, hang, or let an
// exception or a longjmp out.
//
// [exit] The process may exit at any moment, with handles open. A plugin is
// never unloaded and is not told; it must not crash or hang the exit.
//
// GROWTH
//
// [struct-size] A struct that starts with struct_size may gain fields at its
// end. Whoever makes one sets struct_size to sizeof and zeroes what it does not
// set. Whoever reads one ignores fields that it does not know and takes missing
// ones as zero; mortise_read_struct() does both. In an array of such structs
// the first element's struct_size is the stride.
//
// [out-struct] The caller zeroes an out-struct and sets its struct_size. The
// callee leaves struct_size alone and writes nothing beyond it. (Every field in
// the first version of a struct is always there.)

#ifndef MORTISE_CORE_H_
#define MORTISE_CORE_H_

#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

// The revision of these headers. It rises when something is added.
#define MORTISE_ABI_VERSION 2

// Bytes, with no terminating NUL. `data` may be NULL when `size` is 0.
typedef struct mortise_string {
  const char* data;
  uint64_t size;
} mortise_string;

// Initialises a mortise_string from a string literal.
#define MORTISE_STRING(literal) \
  { "" literal, sizeof(literal) - 1 }

typedef struct mortise_pair {
  mortise_string name;
  mortise_string value;
} mortise_pair;

// Memory lent by whoever filled this in. The receiver calls release(owner)
// once, from any thread; `release` is NULL for memory that is never freed.
typedef struct mortise_buffer {
  const void* data;
  uint64_t size;
  void* owner;
  void (*release)(void* owner);
} mortise_buffer;

// [code-range] A function that can fail returns one of these seventeen codes,
// which have the numbers and meanings of gRPC's and abseil's.
typedef int32_t mortise_code;
enum {
  MORTISE_OK = 0,
  MORTISE_CANCELLED = 1,
  MORTISE_UNKNOWN = 2,
  MORTISE_INVALID_ARGUMENT = 3,
  MORTISE_DEADLINE_EXCEEDED = 4,
  MORTISE_NOT_FOUND = 5,
  MORTISE_ALREADY_EXISTS = 6,
  MORTISE_PERMISSION_DENIED = 7,
  MORTISE_RESOURCE_EXHAUSTED = 8,
  MORTISE_FAILED_PRECONDITION = 9,
  MORTISE_ABORTED = 10,
  MORTISE_OUT_OF_RANGE = 11,
  MORTISE_UNIMPLEMENTED = 12,
  MORTISE_INTERNAL = 13,
  MORTISE_UNAVAILABLE = 14,  // Trying again later may work.
  MORTISE_DATA_LOSS = 15,
  MORTISE_UNAUTHENTICATED = 16
};

// A reason narrows a code, so that a host can choose an errno or an exception
// without parsing a message. A host takes one that it does not know as none.
enum {
  MORTISE_REASON_NONE = 0,
  MORTISE_REASON_NOT_A_DIRECTORY = 1,
  MORTISE_REASON_IS_A_DIRECTORY = 2,
  MORTISE_REASON_NOT_EMPTY = 3,
  MORTISE_REASON_VERSION_CHANGED = 4,
  MORTISE_REASON_LINK_LOOP = 5,
  MORTISE_REASON_NO_SPACE = 6,
  MORTISE_REASON_CROSS_DEVICE = 7,     // The host may copy and remove instead.
  MORTISE_REASON_OUTCOME_UNKNOWN = 8,  // The change may have taken effect.
  MORTISE_REASON_DEVICE_LOST = 9       // Permanent: every later call fails too.
};

#define MORTISE_NO_DEADLINE INT64_MAX

// The first argument of every function that can fail: the caller's status
// object, deadline and cancellation. It is valid until the function returns, so
// a failure of background work is reported by the next call. The setters copy
// their strings, and are one at a time. The returned code wins: after
// MORTISE_OK the caller ignores whatever was set. basic_call.h implements it.
//
// [error-message] A function that fails sets a message naming the cause, free
// of secrets. The host adds the operation and the URI. CANCELLED and
// DEADLINE_EXCEEDED need no message.
//
// [output-set] A function that returns MORTISE_OK has set every output, and a
// handle is never NULL. One that fails hands over nothing: the caller reads no
// output and releases none.
typedef struct mortise_call mortise_call;
struct mortise_call {
  uint64_t struct_size;
  void* self;           // The caller's own.
  int64_t deadline_ns;  // On CLOCK_MONOTONIC, or MORTISE_NO_DEADLINE.

  // Returns OK, CANCELLED or DEADLINE_EXCEEDED. Any thread.
  //
  // [stops-waiting] A function that waits calls check() at least every 100 ms,
  // and returns its answer if that is not OK.
  mortise_code (*check)(const mortise_call* call);

  void (*set_message)(mortise_call* call, mortise_string message);
  void (*set_reason)(mortise_call* call, int32_t reason);
  // Adds a fact for programs, such as ("http_status", "503").
  void (*add_detail)(mortise_call* call, mortise_string name,
                     mortise_string value);
  // Says how long to wait before trying again.
  void (*set_retry_after)(mortise_call* call, int64_t nanoseconds);
};

enum {
  MORTISE_OPTION_TEXT = 0,
  MORTISE_OPTION_BOOL = 1,     // Arrives as "true" or "false".
  MORTISE_OPTION_INTEGER = 2,  // Arrives in decimal, and fits int64_t.
  MORTISE_OPTION_REAL = 3      // Arrives finite, with a "." in any locale.
};

enum {
  MORTISE_OPTION_SECRET = 1,  // The value is never shown or logged.
  // For a secret of a scheme whose authority names the server. If it is set
  // for the whole scheme, the host gives it to one authority and to no other.
  MORTISE_OPTION_ONE_SERVER = 2
};

// Declares an option. The host refuses unknown names and ill-typed values.
typedef struct mortise_option {
  uint64_t struct_size;
  mortise_string name;  // Lower-case letters, digits and '_'.
  mortise_string default_value;
  mortise_string help;
  int32_t type;    // MORTISE_OPTION_TEXT ...; text if the host lacks it.
  uint32_t flags;  // MORTISE_OPTION_SECRET, MORTISE_OPTION_ONE_SERVER
} mortise_option;

// What the host does for a plugin: see services.h. Unlike other arguments, this
// and the tables that it finds stay valid until the instance is released.
typedef struct mortise_services mortise_services;
struct mortise_services {
  uint64_t struct_size;
  void* self;  // The host's own.
  // Returns the service's table, or NULL if the host lacks it. Any thread.
  const void* (*find)(const mortise_services* services, mortise_string id);
};

// What an instance is created from. All of a plugin's state lives in instances:
// one process may hold many, with different options.
typedef struct mortise_config {
  uint64_t struct_size;
  const mortise_services* services;  // Never NULL.
  mortise_string name;               // Of the offer: "s3", "cpu".
  mortise_string authority;          // Of the URI: a bucket, a host; or empty.
  // Every option that the offer declares, in order, with defaults filled in.
  const mortise_pair* options;
  uint64_t option_count;
} mortise_config;

// One thing that a plugin provides. A host passes over an interface that it
// does not know; a vendor's own takes a reverse-DNS id, "com.example.quota/1".
typedef struct mortise_offer {
  uint64_t struct_size;
  mortise_string interface_id;  // MORTISE_FS_INTERFACE ...
  // The scheme or device type: a lower-case letter, then lower-case letters,
  // digits, '+', '-' and '.'.
  mortise_string name;
  const void* table;  // Of the type that interface_id stands for.
  const mortise_option* options;
  uint64_t option_count;
} mortise_offer;

typedef struct mortise_plugin {
  uint64_t struct_size;
  uint32_t abi_version;  // MORTISE_ABI_VERSION.
  // The oldest host that can run this plugin. Give 1, unless the plugin cannot
  // work without something that a later revision added.
  uint32_t min_abi_version;
  mortise_string id;       // "com.example.tape". Not empty.
  mortise_string version;  // The vendor's own, "1.4.2".
  mortise_string summary;  // One line.
  const mortise_offer* offers;
  uint64_t offer_count;
} mortise_plugin;

// [descriptor] Returns the same descriptor every time, constant for the life of
// the process. Neither this call nor loading the library has a side effect,
// such as a thread or an open file: hosts do both merely to look.
//
// [one-export] This is the only symbol that a plugin exports. Link with a
// version script, as CMake's mortise_add_plugin() does.
//
// [no-imports] Every symbol that a plugin uses comes from a library that it
// links, none from the host. Link with -z defs.
__attribute__((visibility("default"))) const mortise_plugin* mortise_plugin_v1(
    void);

static inline mortise_string mortise_c_string(const char* text) {
  mortise_string result;
  result.data = text;
  result.size = strlen(text);
  return result;
}

static inline int mortise_string_equals(mortise_string a, mortise_string b) {
  return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

// Sets the message and returns `code`, for `return mortise_fail(...)`.
static inline mortise_code mortise_fail(mortise_call* call, mortise_code code,
                                        int32_t reason, const char* message) {
  call->set_message(call, mortise_c_string(message));
  call->set_reason(call, reason);
  return code;
}

// Copies element `index` of an array of growable structs (0 for a single one)
// into `out`, of `out_size` bytes, and zeroes the fields that it lacks.
static inline void mortise_read_struct(void* out, uint64_t out_size,
                                       const void* array, uint64_t index) {
  uint64_t stride = 0;
  memcpy(&stride, array, sizeof stride);
  memset(out, 0, out_size);
  memcpy(out, (const char*)array + index * stride,
         stride < out_size ? stride : out_size);
}

// Releases a buffer, if there is anything to release, and empties it.
static inline void mortise_release_buffer(mortise_buffer* buffer) {
  if (buffer->release) buffer->release(buffer->owner);
  memset(buffer, 0, sizeof *buffer);
}

#ifdef __cplusplus
}
#endif

#endif  // MORTISE_CORE_H_
