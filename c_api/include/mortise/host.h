// The C API of libmortise, the library with which a program loads plugins and
// uses them. Plugins do not include this header.
//
// A host has no global state, and a program may have several. Every function
// may be called from any thread. Whatever a host gives out keeps working after
// the host is released, and the handles of its tables may be released in any
// order. Those tables also take NULL for hints, write options and a commit's
// version.
//
// Wherever the host takes a mortise_call, the call may be NULL, and so may any
// of its callbacks. The host then gives the code alone. A NULL call has no
// deadline, and neither has one whose `check` is NULL and whose deadline is 0.

#ifndef MORTISE_HOST_H_
#define MORTISE_HOST_H_

#include "mortise/core.h"
#include "mortise/device.h"
#include "mortise/filesystem.h"
#include "mortise/runtime.h"
#include "mortise/services.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MORTISE_HOST_API __attribute__((visibility("default")))

typedef struct mortise_host mortise_host;

// The services are copied. Their `self` must last as long as the host and all
// that it has given out.
typedef struct mortise_host_config {
  uint64_t struct_size;
  // NULL sends warnings and errors to standard error.
  const mortise_log_service* log;
  const mortise_credential_service* credentials;  // May be NULL.
} mortise_host_config;

// Makes a host with no plugins. `config` may be NULL.
MORTISE_HOST_API mortise_code mortise_host_create(
    mortise_call* call, const mortise_host_config* config, mortise_host** host);
MORTISE_HOST_API void mortise_host_release(mortise_host* host);

// Gives the errno that a program expects for a failure, or 0 for MORTISE_OK.
// `errno_detail` is the value of the failure's detail "errno", or 0 if it has
// none.
MORTISE_HOST_API int32_t mortise_errno(mortise_code code, int32_t reason,
                                       int32_t errno_detail);

// PLUGINS

enum {
  // Runs the plugin's filesystems and devices in a helper process, so that its
  // crash or hang is an error and not the end of this one. That contains faults
  // and is no security sandbox. A composite device, once opened, runs here.
  MORTISE_LOAD_ISOLATED = 1,
  // For discovery: passes over a plugin that offers a name already registered,
  // so that one which was loaded by path stands in for it.
  MORTISE_LOAD_SKIP_TAKEN = 2,
  // For discovery: loads nothing until a scheme, a device type or an option is
  // named that no loaded plugin has, and then stops once it is found. A plugin
  // that fails is passed over, and named if the search finds nothing.
  MORTISE_LOAD_ON_DEMAND = 4
};

// Loads one plugin file and registers all of its offers, or fails and changes
// nothing. Loading a file again is OK and does nothing.
MORTISE_HOST_API mortise_code mortise_host_load(mortise_call* call,
                                                mortise_host* host,
                                                mortise_string path,
                                                uint64_t flags);

// Loads every *.so in the folders of MORTISE_PLUGIN_PATH (separated by ':',
// absolute only) and in the folder "mortise" beside libmortise. If some fail,
// the rest are loaded and the error names each that failed.
MORTISE_HOST_API mortise_code mortise_host_discover(mortise_call* call,
                                                    mortise_host* host,
                                                    uint64_t flags);

// Gives the index-th plugin loaded and sets *path to its file; NULL past the
// last. Both last as long as the host. The offers' tables are NULL.
MORTISE_HOST_API const mortise_plugin* mortise_host_plugin(
    mortise_host* host, uint64_t index, mortise_string* path);

// Reads a shared library without running it, and feeds the sink a pair for each
// library that it "needs", each symbol that it "exports" or "imports" (weak
// imports aside), and the oldest "glibc" that it runs on.
MORTISE_HOST_API mortise_code mortise_inspect_library(
    mortise_call* call, mortise_string path, const mortise_pair_sink* sink);

// OPTIONS AND COUNTERS

// The options that the host adds to every offer: validation, tracing, fault
// injection and so on. Sets *count and returns a constant array.
MORTISE_HOST_API const mortise_option* mortise_host_options(uint64_t* count);

// Sets an option for a scope: "s3://bucket", a scheme or device type ("s3",
// "cpu"), or "" for every offer that has the option. The narrowest scope wins.
// Load the plugin first. An option is read when a store or device is first
// used, so setting it for one that is in use is FAILED_PRECONDITION.
MORTISE_HOST_API mortise_code mortise_host_set_option(mortise_call* call,
                                                      mortise_host* host,
                                                      mortise_string scope,
                                                      mortise_string name,
                                                      mortise_string value);

// Feeds the sink every counter, in order of name, with its value in decimal.
MORTISE_HOST_API void mortise_host_counters(mortise_host* host,
                                            const mortise_pair_sink* sink);

// FILES
//
// A URI is scheme://authority/path. The scheme is case-insensitive and the rest
// is literal. Anything else is a local path, served by the scheme "file". In
// http and https, '?' and '#' also end the authority.

// Gives every store as one filesystem whose paths are URIs. Release it through
// the table. It claims every operation, and refuses with UNIMPLEMENTED one that
// the store in question does not claim; but it does read_ranges and
// remove_files one by one where it must. Its stat and open_reader give no
// attributes from a store that has none. Its copy also works between two stores
// of one scheme that have MORTISE_FS_COPY_BETWEEN.
MORTISE_HOST_API mortise_code mortise_host_files(mortise_call* call,
                                                 mortise_host* host,
                                                 const mortise_fs_table** table,
                                                 mortise_fs** fs);

// Gives the MORTISE_FS_ bits of the store that serves a URI.
MORTISE_HOST_API mortise_code mortise_host_capabilities(mortise_call* call,
                                                        mortise_host* host,
                                                        mortise_string uri,
                                                        uint64_t* capabilities);

// Asks the store that serves a URI for another interface, such as a vendor's
// own. NOT_FOUND if it has none. It lasts as long as the host.
MORTISE_HOST_API mortise_code mortise_host_find_interface(
    mortise_call* call, mortise_host* host, mortise_string uri,
    mortise_string id, const void** table, void** self);

// Creates a new instance of the plugin that serves a URI, for a caller that
// wants the plugin's own answers. It takes paths, not URIs, and nothing stands
// between but the layers that options switch on. Release it through the table.
MORTISE_HOST_API mortise_code mortise_host_create_fs(
    mortise_call* call, mortise_host* host, mortise_string uri,
    const mortise_fs_table** table, mortise_fs** fs);

// OK if something is there, NOT_FOUND if not, and any other code if that cannot
// be learnt.
MORTISE_HOST_API mortise_code mortise_host_exists(mortise_call* call,
                                                  mortise_host* host,
                                                  mortise_string uri);

// Takes entries. Returning a code other than OK stops the operation with it.
typedef struct mortise_visitor {
  uint64_t struct_size;
  void* self;
  mortise_code (*visit)(mortise_call* call, void* self,
                        const mortise_entry* entry);
} mortise_visitor;

// Visits the entries of a directory, in order of name.
MORTISE_HOST_API mortise_code
mortise_host_children(mortise_call* call, mortise_host* host,
                      mortise_string uri, const mortise_visitor* visitor);

// Visits all that is below a directory, with names relative to it, and each
// directory before what it holds. It follows no symlink below `uri`.
MORTISE_HOST_API mortise_code mortise_host_walk(mortise_call* call,
                                                mortise_host* host,
                                                mortise_string uri,
                                                const mortise_visitor* visitor);

// Visits each match, named by its whole URI, in order. In the path, * and ? and
// [a-z] and [!a-z] match within a name, leading dots included; ** as a whole
// component matches any depth and follows no symlink; \ takes away a special
// meaning; a trailing / matches directories only. No match is OK.
MORTISE_HOST_API mortise_code mortise_host_glob(mortise_call* call,
                                                mortise_host* host,
                                                mortise_string pattern,
                                                const mortise_visitor* visitor);

// Makes a directory and its missing parents. OK if it is there already.
MORTISE_HOST_API mortise_code mortise_host_make_directories(mortise_call* call,
                                                            mortise_host* host,
                                                            mortise_string uri);

// Removes a file, or a directory and all that it holds, following no symlink.
// It goes on past failures, and then reports the first and how many. It refuses
// a store's root, and a path that ends in "." or "..".
MORTISE_HOST_API mortise_code mortise_host_remove_tree(mortise_call* call,
                                                       mortise_host* host,
                                                       mortise_string uri);

MORTISE_HOST_API mortise_code mortise_host_read_file(mortise_call* call,
                                                     mortise_host* host,
                                                     mortise_string uri,
                                                     mortise_buffer* content);

// Writes and commits a whole file. `options` may be NULL.
MORTISE_HOST_API mortise_code mortise_host_write_file(
    mortise_call* call, mortise_host* host, mortise_string uri,
    const void* data, uint64_t size, const mortise_write_options* options);

enum {
  MORTISE_COPY_RECURSIVE = 1,  // Allows a directory; a move always does.
  // A file that exists at the target is left, and so is its source. It is no
  // error. The target's store must have create-only writes.
  MORTISE_COPY_SKIP_EXISTING = 2,
  // Carries every attribute that both stores keep, as a move always does. An
  // owner that the caller has no right to give is passed over.
  MORTISE_COPY_PRESERVE = 4,
  // Copies each symlink as a symlink, `from` included, as a move always does.
  MORTISE_COPY_KEEP_LINKS = 8,
  // Also preserves owners, and the setuid and setgid bits, from a source that
  // is not MORTISE_FS_LOCAL. It needs MORTISE_COPY_PRESERVE, or a move.
  MORTISE_COPY_TRUST_SOURCE = 16,
  // Follows even the symlinks that an object store keeps in a tree, so that the
  // copy has none. It is refused with MORTISE_COPY_KEEP_LINKS, and in a move.
  MORTISE_COPY_FOLLOW_LINKS = 32
};

typedef struct mortise_copy_progress {
  uint64_t struct_size;
  uint64_t files_found;  // It grows while the source is being listed.
  uint64_t files_done;   // Copied or skipped.
  uint64_t bytes_done;
} mortise_copy_progress;

typedef struct mortise_copy_options {
  uint64_t struct_size;
  uint64_t flags;  // MORTISE_COPY_...
  uint64_t jobs;   // Files copied at once: at most 256, or 0 to choose.
  // May be NULL. Called from any thread, one at a time.
  void* self;
  void (*progress)(void* self, const mortise_copy_progress* progress);
  // May be NULL. Told of each entry of a tree that could not be copied, with a
  // message that names it. Called as `progress` is, with the same `self`.
  void (*failed)(void* self, mortise_code code, mortise_string message);
} mortise_copy_options;

// Copies within a store or between two. `to` is the name of the copy itself; a
// directory is merged into one that is there. Each file arrives whole or not at
// all if the target has atomic commit. `options` may be NULL.
//
// A new file or directory gets the mode of its source, under the umask and
// without setuid or setgid, and one that exists keeps its own. A target that
// keeps properties also gets the source's properties and metadata.
//
// Symlinks in the source are followed, and a loop is refused. One that an
// object store keeps is followed only within that store, and inside a tree it
// is copied as a symlink. Nothing is written through a symlink below `to`, or
// under a name that would lead outside `to`. With MORTISE_COPY_KEEP_LINKS, a
// source that is not local is not written through a symlink at `to` either.
//
// A recursive copy goes on past an entry that fails, and ends with the code of
// the first failure. Its message then counts the failures, and names the first
// few unless `failed` has been told of them.
MORTISE_HOST_API mortise_code
mortise_host_copy(mortise_call* call, mortise_host* host, mortise_string from,
                  mortise_string to, const mortise_copy_options* options);

// Renames where the store can. Otherwise it copies, with attributes and
// symlinks, and once all has arrived removes what it copied. Between stores of
// one scheme it loses no attribute, or else fails and keeps the source.
// Two names for one file, such as an object and its place in a mounted folder,
// are FAILED_PRECONDITION, and the file is left whole.
MORTISE_HOST_API mortise_code
mortise_host_move(mortise_call* call, mortise_host* host, mortise_string from,
                  mortise_string to, const mortise_copy_options* options);

// DEVICES

// The constant table with which to use places and tensors.
MORTISE_HOST_API const mortise_runtime* mortise_host_runtime(void);

// Counts the hardware devices of a type: "cpu:0" up to "cpu:N-1".
MORTISE_HOST_API mortise_code mortise_host_count_devices(mortise_call* call,
                                                         mortise_host* host,
                                                         mortise_string type,
                                                         uint64_t* count);

// Opens "cpu:0", or a composite such as "parallel(cpu:0,cpu:1)", which may nest
// 16 deep. A name gives the same place for as long as that is in use. Release
// it through the runtime.
MORTISE_HOST_API mortise_code mortise_host_open_place(mortise_call* call,
                                                      mortise_host* host,
                                                      mortise_string name,
                                                      mortise_place** place);

// As mortise_host_create_fs, for the plugin that serves a hardware device type.
MORTISE_HOST_API mortise_code mortise_host_create_driver(
    mortise_call* call, mortise_host* host, mortise_string type,
    const mortise_device_table** table, mortise_driver** driver);

#ifdef __cplusplus
}
#endif

#endif  // MORTISE_HOST_H_
