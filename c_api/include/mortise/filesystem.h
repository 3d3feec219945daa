// mortise.fs/1: a store of files, served under a URI scheme. Read core.h first.
//
// Only stat, open_reader and read_at are required. Every other operation goes
// with a capability bit. The host derives the rest (walk, glob, making parents,
// removing trees, copying between stores), so a plugin has none of that.
//
// PATHS
//
// For scheme://authority/a/b the host creates one instance per authority and
// passes it "/a/b". The root is "/" and is a directory. Only the scheme "file"
// also gets relative paths. A directory may be written with one trailing '/'; a
// file is never found under such a path. A host with many instances may release
// an idle one that is read-only or SHARED, and create it again when it is used.
//
// [literal-names] A path is bytes. '%', '?', '#', '+' and spaces are ordinary,
// and nothing is decoded, folded or cut short. A name either comes back from a
// listing exactly as it was written, or is refused with INVALID_ARGUMENT.
//
// [path-codes] A missing path or parent is NOT_FOUND. A path of the wrong kind,
// a file as an ancestor, or a directory that is not empty, is
// FAILED_PRECONDITION with reason IS_A_DIRECTORY, NOT_A_DIRECTORY or NOT_EMPTY.
// Without MORTISE_FS_REAL_DIRECTORIES a new name needs no parent, ancestors are
// not checked, and a file may be given the name of a directory. Where two
// refusals apply, as for create-only on a directory, either will do.
//
// [no-side-effects] An operation changes the paths that it names and no other.
// One that is refused changes nothing.
//
// WHEN THE STORE FAILS
//
// [no-false-end] A failure is never given as the end of a file or of a listing.
//
// [no-false-success] A call that changes the store returns OK only if the store
// has that change, whole and once.
//
// [no-false-absence] A store that cannot be reached, is full or denies access
// gives an error that says so. It is never NOT_FOUND for a path that is there.
//
// [recovers] Once the store answers again, the instance works again. A reader
// or a cursor that was open meanwhile gives the right results, or an error.

#ifndef MORTISE_FILESYSTEM_H_
#define MORTISE_FILESYSTEM_H_

#include "mortise/attributes.h"
#include "mortise/core.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MORTISE_FS_INTERFACE "mortise.fs/1"

// Handles. The plugin defines these structs, or casts its own types to them.
typedef struct mortise_fs mortise_fs;
typedef struct mortise_reader mortise_reader;
typedef struct mortise_writer mortise_writer;
typedef struct mortise_cursor mortise_cursor;

// Capabilities. A host ignores bits that it does not know.
//
// [claimed-slots] An instance that claims a bit has the slots and the other
// bits that are named beside it.
//
// [unclaimed-refused] An operation, mode or flag that the instance does not
// claim or know is a NULL slot or gives UNIMPLEMENTED. It is never ignored.

// Operations.
#define MORTISE_FS_LIST (UINT64_C(1) << 0)  // open_cursor, next_entries
#define MORTISE_FS_LIST_RECURSIVE (UINT64_C(1) << 1)  // LIST
#define MORTISE_FS_READ_RANGES (UINT64_C(1) << 2)     // read_ranges
#define MORTISE_FS_MAP (UINT64_C(1) << 3)             // map
#define MORTISE_FS_WRITE (UINT64_C(1) << 4)        // open_writer, write, commit
#define MORTISE_FS_CREATE_ONLY (UINT64_C(1) << 5)  // WRITE
#define MORTISE_FS_APPEND (UINT64_C(1) << 6)       // WRITE
#define MORTISE_FS_IF_VERSION (UINT64_C(1) << 7)   // WRITE, VERSIONS
#define MORTISE_FS_SYNC (UINT64_C(1) << 8)         // sync, WRITE
// make_directory, remove_directory
#define MORTISE_FS_DIRECTORIES (UINT64_C(1) << 9)
#define MORTISE_FS_REMOVE (UINT64_C(1) << 10)       // remove_file
#define MORTISE_FS_REMOVE_MANY (UINT64_C(1) << 11)  // remove_files, REMOVE
#define MORTISE_FS_RENAME (UINT64_C(1) << 12)       // rename
#define MORTISE_FS_RENAME_NO_REPLACE (UINT64_C(1) << 13)  // RENAME
#define MORTISE_FS_COPY (UINT64_C(1) << 14)               // copy
#define MORTISE_FS_LIST_PREFIX (UINT64_C(1) << 15)        // LIST

// [attributes-read] stat and open_reader give those of the attributes asked for
// that the file has, and may give more. They agree with each other, and those
// of a reader belong to the content that it reads. If none is asked for, none
// is given.
#define MORTISE_FS_ATTRIBUTES (UINT64_C(1) << 16)

// [attributes-at-creation] A file, directory or symlink that is made with
// attributes has them from the first moment at which it can be seen, and a
// file's bytes are never open to more people than its mode allows. The time and
// the checksums that a writer is given are those of the committed file.
#define MORTISE_FS_SET_ATTRIBUTES (UINT64_C(1) << 17)  // set_attributes
// make_directory_with, DIRECTORIES, SET_ATTRIBUTES
#define MORTISE_FS_DIRECTORY_ATTRIBUTES (UINT64_C(1) << 18)
#define MORTISE_FS_LINKS (UINT64_C(1) << 19)  // make_link, ATTRIBUTES
// issue_ticket, copy_by_ticket, COPY
#define MORTISE_FS_COPY_BETWEEN (UINT64_C(1) << 20)
#define MORTISE_FS_OLD_VERSIONS (UINT64_C(1) << 21)  // open_version, ATTRIBUTES
#define MORTISE_FS_BUCKETS (UINT64_C(1) << 22)  // make_bucket, remove_bucket
#define MORTISE_FS_SIGN (UINT64_C(1) << 23)     // sign_url

// The attributes that a store keeps when it is given them. Each of these needs
// SET_ATTRIBUTES, which needs ATTRIBUTES. Native attributes have no bit.
#define MORTISE_FS_KEEPS_MODE (UINT64_C(1) << 48)  // The initial mode too.
#define MORTISE_FS_KEEPS_TIME (UINT64_C(1) << 49)
#define MORTISE_FS_KEEPS_OWNER (UINT64_C(1) << 50)
#define MORTISE_FS_KEEPS_PROPERTIES (UINT64_C(1) << 51)
#define MORTISE_FS_KEEPS_METADATA (UINT64_C(1) << 52)
#define MORTISE_FS_KEEPS_CHECKSUMS (UINT64_C(1) << 53)

// A directory exists from make_directory until remove_directory, and a new name
// needs its parent. Without this, a directory also exists while any name lies
// under it, as in an object store.
#define MORTISE_FS_REAL_DIRECTORIES (UINT64_C(1) << 32)

// [atomic-commit] Nothing of a writer's shows before its sync or commit, even
// if the process is killed, and then a new or replaced file appears whole, in
// one step. Bytes added to its end (by appending, or after a sync) may appear
// gradually while the sync or commit runs. Needs WRITE.
#define MORTISE_FS_ATOMIC_COMMIT (UINT64_C(1) << 33)

// [atomic-rename] While a rename replaces a file, the target is at every moment
// either the old file or the new one. Needs RENAME.
#define MORTISE_FS_ATOMIC_RENAME (UINT64_C(1) << 34)

// [pinned-reads] When a file is replaced, appended to or removed, a reader that
// is open gives the bytes that it opened, or an error; never the new bytes.
#define MORTISE_FS_PINNED_READS (UINT64_C(1) << 35)

// [versions] A file has a version, not empty, which changes whenever its
// content does. stat, open_reader, listings and commit agree on it.
#define MORTISE_FS_VERSIONS (UINT64_C(1) << 36)

// [shared] The content lives outside the process: another instance with the
// same authority, in any process, sees a change once it has been committed.
#define MORTISE_FS_SHARED (UINT64_C(1) << 37)

// [fork] After fork(), even with calls in flight on other threads, the child
// may use the instance and its readers. It may only release an inherited writer
// or cursor, and that does not harm the parent's. Without this bit the child
// touches no inherited handle.
#define MORTISE_FS_FORK_SAFE (UINT64_C(1) << 38)

// [interruptible] A call whose check() is not OK when it begins returns that
// code and does nothing. Without this bit it may also run to its end as usual.
#define MORTISE_FS_INTERRUPTIBLE (UINT64_C(1) << 39)

// The content is on this machine. A call then costs no round trip over a
// network, and the modes and owners are this machine's own, so a host trusts
// them.
#define MORTISE_FS_LOCAL (UINT64_C(1) << 40)

// A reader fetches ahead of sequential reads by itself. For a slow store that
// claims neither this nor LOCAL, a host may do so, by calling read_at from
// several threads at once.
#define MORTISE_FS_READS_AHEAD (UINT64_C(1) << 41)

// A host takes a kind that it does not know as MORTISE_KIND_OTHER.
enum {
  MORTISE_KIND_FILE = 1,
  MORTISE_KIND_DIRECTORY = 2,
  MORTISE_KIND_SYMLINK = 3,
  MORTISE_KIND_OTHER = 4  // A pipe, a socket, a device.
};

#define MORTISE_UNKNOWN_SIZE (-1)

// An out-struct. Only `kind` must be set, and for a file `size`.
//
// [modified-time] Here and in an entry, modified_ns is the time of the last
// change in nanoseconds since the Unix epoch, or 0 if it is unknown.
typedef struct mortise_file_info {
  uint64_t struct_size;
  int64_t kind;
  int64_t size;            // In bytes, or MORTISE_UNKNOWN_SIZE.
  int64_t modified_ns;     // Since the Unix epoch; 0 if unknown.
  mortise_buffer version;  // Opaque. The caller releases it.
  // In a store with links, these two together identify what a path leads to, so
  // that the host can see a loop or a copy onto itself. Otherwise both are 0.
  uint64_t volume_id;
  uint64_t file_id;
  // Empty unless attributes were asked for; a caller that asks has this field.
  // `data` points to a mortise_file_attributes. The caller releases it.
  mortise_buffer attributes;
} mortise_file_info;

// A flag of stat and of set_attributes: the path means a symlink itself. A
// store with none ignores it. With MORTISE_FS_ATTRIBUTES, stat also takes the
// MORTISE_FILE_ bits as flags.
enum { MORTISE_STAT_NO_FOLLOW = 1 };

enum {
  MORTISE_ACCESS_UNKNOWN = 0,
  MORTISE_ACCESS_SEQUENTIAL = 1,
  MORTISE_ACCESS_RANDOM = 2
};

// Hints, which a plugin may ignore. All zero means none.
typedef struct mortise_read_hints {
  uint64_t struct_size;
  int64_t access;  // MORTISE_ACCESS_...
  // If `version` is not empty, the caller has seen that version with that size.
  // If it is gone, the plugin opens the current one, or fails (then or at a
  // read) with FAILED_PRECONDITION and reason VERSION_CHANGED.
  mortise_string version;
  int64_t size;
  // The first range that will be read, for opening to fetch as well.
  uint64_t first_offset;
  uint64_t first_size;
  // The MORTISE_FILE_ bits of the attributes that are wanted in the file's
  // info. For a store with MORTISE_FS_ATTRIBUTES this is no mere hint.
  uint64_t attributes;
} mortise_read_hints;

// One part of a vectored read. The plugin fills `data` and sets `count`.
typedef struct mortise_range {
  uint64_t struct_size;
  uint64_t offset;
  uint64_t size;
  void* data;
  uint64_t count;
} mortise_range;

enum {
  // Creates the file or replaces all of it.
  MORTISE_WRITE_REPLACE = 0,
  // [create-only] Creates the file, or gives ALREADY_EXISTS, at open or when it
  // publishes, and leaves what is there. Of racing writers exactly one wins.
  MORTISE_WRITE_CREATE_ONLY = 1,
  // [append] Adds to the end of the file, which is created if it is missing.
  MORTISE_WRITE_APPEND = 2,
  // [if-version] Replaces the file only if it still has `version`. If it has
  // another or is gone, gives FAILED_PRECONDITION with reason VERSION_CHANGED,
  // at open or when it publishes. Of racing such writers at most one wins.
  MORTISE_WRITE_IF_VERSION = 3
};

typedef struct mortise_write_options {
  uint64_t struct_size;
  int64_t mode;            // MORTISE_WRITE_...
  mortise_string version;  // For MORTISE_WRITE_IF_VERSION.
  uint64_t size_hint;      // The likely size, or 0. It may be wrong.
  // Such as ("content-type", "text/csv"). A store keeps what it has a place
  // for.
  const mortise_pair* metadata;
  uint64_t metadata_count;
  // NULL, or the attributes of the file, which override `metadata`. A caller
  // gives them only to a store with MORTISE_FS_SET_ATTRIBUTES, since an older
  // one would not see them.
  const mortise_file_attributes* attributes;
  // A hint, 0 or 1: the attributes are those of a file that is being copied. A
  // store's options for new files then override them, as they do in its copy.
  uint64_t is_copy;
} mortise_write_options;

// A flag of rename (with MORTISE_FS_RENAME_NO_REPLACE), and of copy,
// copy_by_ticket and make_link (with MORTISE_FS_CREATE_ONLY).
//
// [no-replace] With this flag a target that exists is left alone, and the call
// gives ALREADY_EXISTS.
enum { MORTISE_NO_REPLACE = 1 };

// A flag of copy and copy_by_ticket (with MORTISE_FS_SET_ATTRIBUTES).
//
// [copy-attributes] With this flag the copy is made with every attribute of the
// source that the store keeps and the caller has the right to give. Without it,
// the copy still has the source's properties, and a new file's mode is no wider
// than the source's.
enum { MORTISE_KEEP_ATTRIBUTES = 2 };

// Flags of open_cursor.
enum {
  // Everything below the directory, named like "sub/file". Symlinks are not
  // followed. A directory that has entries listed below it may be left out,
  // unless it has attributes.
  MORTISE_LIST_RECURSIVE = 1,
  // A hint: the caller needs names and kinds only.
  MORTISE_LIST_NAMES_ONLY = 2,
  // The path is "/directory/start": list those entries of the directory whose
  // names begin with "start", under their whole names. If there are none, or no
  // such directory, the listing is empty. Never with MORTISE_LIST_RECURSIVE.
  MORTISE_LIST_PREFIX = 4
};

// [entry-form] An entry has a kind, and a name relative to the directory that
// is listed, with no '/' unless the listing is recursive. With real directories
// no part of a name is "", "." or "..".
typedef struct mortise_entry {
  uint64_t struct_size;
  mortise_string name;
  int64_t kind;  // Of a symlink itself.
  int64_t size;  // Or MORTISE_UNKNOWN_SIZE.
  int64_t modified_ns;
  mortise_string version;  // May be empty.
} mortise_entry;

// Takes entries, which it copies. One at a time.
typedef struct mortise_entry_sink {
  uint64_t struct_size;
  void* self;
  void (*add)(void* self, const mortise_entry* entry);
} mortise_entry_sink;

typedef struct mortise_sign_options {
  uint64_t struct_size;
  mortise_string method;  // "GET", "HEAD", "PUT" or "DELETE".
  int64_t lifetime_s;     // How long the URL works, from now. At least 1.
} mortise_sign_options;

// No pointer argument is NULL, but for `fs` when there is no `create`, and for
// `data` when `size` is 0. A NULL release slot means that nothing needs it.
typedef struct mortise_fs_table {
  uint64_t struct_size;

  // Makes an instance. It should not wait on the network. Any thread.
  mortise_code (*create)(mortise_call* call, const mortise_config* config,
                         mortise_fs** fs);
  void (*release)(mortise_fs* fs);

  // The bits that this instance claims, which never change. NULL claims none.
  // Any thread.
  uint64_t (*capabilities)(mortise_fs* fs);

  // [find-interface] Returns the table of another interface of this instance,
  // valid as long as the instance, and sets *self to the handle that its
  // functions take. Returns NULL for an id that it does not know. Any thread.
  const void* (*find_interface)(mortise_fs* fs, mortise_string id, void** self);

  // [stat] Gives the kind of what is at the path now, and a file's size, which
  // is the number of bytes that reading it gives. Required. Any thread.
  mortise_code (*stat)(mortise_call* call, mortise_fs* fs, mortise_string path,
                       uint64_t flags, mortise_file_info* info);

  // Opens a file and describes it as stat does. Required. Any thread.
  mortise_code (*open_reader)(mortise_call* call, mortise_fs* fs,
                              mortise_string path,
                              const mortise_read_hints* hints,
                              mortise_reader** reader, mortise_file_info* info);

  // [read-bytes] Copies the file's bytes from `offset` to `data`. The count is
  // below `size` only at the end of the file; at or past the end it is 0, and
  // that is no error. Any offset and size will do. Required. Any thread.
  //
  // [read-count] The count is at most `size`, and nothing is written to `data`
  // beyond `size` bytes.
  mortise_code (*read_at)(mortise_call* call, mortise_reader* reader,
                          uint64_t offset, void* data, uint64_t size,
                          uint64_t* count);

  // [read-ranges] Does for each range what read_at would. Ranges come in any
  // order and may overlap in the file. Step through them by their struct_size,
  // not by indexing. Any thread.
  mortise_code (*read_ranges)(mortise_call* call, mortise_reader* reader,
                              mortise_range* ranges, uint64_t range_count);

  // [map] Gives the whole file as read-only memory, without a copy where the
  // store allows. Any thread.
  mortise_code (*map)(mortise_call* call, mortise_reader* reader,
                      mortise_buffer* content);

  void (*release_reader)(mortise_reader* reader);

  // Starts listing a directory. An error about the path may come here or from
  // the first next_entries. Any thread.
  mortise_code (*open_cursor)(mortise_call* call, mortise_fs* fs,
                              mortise_string path, uint64_t flags,
                              mortise_cursor** cursor);

  // [listing] Feeds the sink the next batch, of a size that suits the store.
  // The listing has ended when a call adds nothing. In all, it has each entry
  // once, in any order, and agrees with stat; one that comes or goes while the
  // cursor is open may or may not be there. One at a time.
  mortise_code (*next_entries)(mortise_call* call, mortise_cursor* cursor,
                               const mortise_entry_sink* sink);

  void (*release_cursor)(mortise_cursor* cursor);

  // Starts writing a file. An error about the path may come here or from sync
  // or commit. Any thread.
  mortise_code (*open_writer)(mortise_call* call, mortise_fs* fs,
                              mortise_string path,
                              const mortise_write_options* options,
                              mortise_writer** writer);

  // Takes all `size` bytes, or fails. One at a time.
  mortise_code (*write)(mortise_call* call, mortise_writer* writer,
                        const void* data, uint64_t size);

  // [sync] Publishes all that has been written, as commit does, and leaves the
  // writer open. One at a time.
  mortise_code (*sync)(mortise_call* call, mortise_writer* writer);

  // [commit] Publishes the file: it then holds exactly the bytes written, as
  // durably as the store allows. Gives the new version, or leaves that buffer
  // empty. If the outcome cannot be learnt, it fails with reason
  // OUTCOME_UNKNOWN. One at a time.
  //
  // [writer-finished] After a commit, or a failure of write, sync or commit,
  // the host only releases the writer.
  mortise_code (*commit)(mortise_call* call, mortise_writer* writer,
                         mortise_buffer* version);

  // [abandon] Releasing a writer never commits. With atomic commit, what was
  // not synced or committed leaves no trace.
  void (*release_writer)(mortise_writer* writer);

  // [directories] make_directory makes one empty directory, or gives
  // ALREADY_EXISTS if that directory is there and NOT_A_DIRECTORY if a file is.
  // remove_directory removes one that is empty. Any thread.
  mortise_code (*make_directory)(mortise_call* call, mortise_fs* fs,
                                 mortise_string path);
  mortise_code (*remove_directory)(mortise_call* call, mortise_fs* fs,
                                   mortise_string path);

  // [remove] Removes what is at the path, unless that is a directory. Of a
  // symlink, it removes the link. Any thread.
  mortise_code (*remove_file)(mortise_call* call, mortise_fs* fs,
                              mortise_string path);

  // [remove-many] Tries remove_file on every path, going on past failures, and
  // sets codes[i] for each; a path that is already gone counts as OK. Returns
  // OK if all are, or else the first failure. Unlike other outputs, `codes` is
  // set even then. Without real directories, a directory may count as already
  // gone. Any thread.
  mortise_code (*remove_files)(mortise_call* call, mortise_fs* fs,
                               const mortise_string* paths, uint64_t path_count,
                               mortise_code* codes);

  // [rename] Moves a file, replacing a file at `to`; or a directory with all
  // that it holds, replacing an empty directory. Onto itself it changes nothing
  // and is OK. A directory into itself is INVALID_ARGUMENT. Without real
  // directories, moving a directory is UNIMPLEMENTED. Any thread.
  mortise_code (*rename)(mortise_call* call, mortise_fs* fs,
                         mortise_string from, mortise_string to,
                         uint64_t flags);

  // [copy] Copies one file within the store, as a writer would write it. A file
  // onto itself is FAILED_PRECONDITION. Any thread.
  mortise_code (*copy)(mortise_call* call, mortise_fs* fs, mortise_string from,
                       mortise_string to, uint64_t flags);

  // [set-attributes] Sets the attributes that are present, and keeps the others
  // and the content. A list of pairs replaces the whole list. The version may
  // change, and a new owner may clear the setuid and setgid bits. An initial
  // mode, checksums, a link's target and a version id cannot be set, and are
  // INVALID_ARGUMENT, as is a mode for a symlink itself. A directory needs
  // MORTISE_FS_DIRECTORY_ATTRIBUTES; without real directories, it then stays
  // when it is emptied, even if no attribute was present. Any thread.
  mortise_code (*set_attributes)(mortise_call* call, mortise_fs* fs,
                                 mortise_string path,
                                 const mortise_file_attributes* attributes,
                                 uint64_t flags);

  // Does what make_directory does, and gives the directory attributes. Any
  // thread.
  mortise_code (*make_directory_with)(
      mortise_call* call, mortise_fs* fs, mortise_string path,
      const mortise_file_attributes* attributes);

  // [links] Makes a symlink, replacing a file or a symlink at the path. The
  // target is bytes, is not empty, and need not exist. With
  // MORTISE_STAT_NO_FOLLOW, stat gives it back as the attribute link_target. A
  // store with real directories follows its links, and shows them with the kind
  // SYMLINK. Any other shows a link as a file whose content is the target, and
  // gives that attribute to stat and open_reader alike. Writing to a link
  // writes its target where links are followed, and otherwise replaces the
  // link. A loop has the reason LINK_LOOP. Of the attributes, a link takes the
  // time and the owner. Any thread.
  mortise_code (*make_link)(mortise_call* call, mortise_fs* fs,
                            mortise_string path, mortise_string target,
                            const mortise_file_attributes* attributes,
                            uint64_t flags);

  // [copy-between] These two copy a file between instances, such as two buckets
  // of one service, so that none of its bytes pass through the process. The
  // source's instance issues a ticket, which is opaque and may hold a secret.
  // The target's instance does with it what copy does, and loses no attribute.
  // If it does not recognise the ticket, or cannot reach that file, it changes
  // nothing and fails with reason CROSS_DEVICE, as the source may too. It never
  // copies another file of the same name. If the file has been replaced, it
  // copies the content for which the ticket was issued, or fails with reason
  // VERSION_CHANGED. Any thread.
  mortise_code (*issue_ticket)(mortise_call* call, mortise_fs* fs,
                               mortise_string path, mortise_buffer* ticket);
  mortise_code (*copy_by_ticket)(mortise_call* call, mortise_fs* fs,
                                 mortise_string to, mortise_string ticket,
                                 uint64_t flags);

  // [old-versions] Opens the content that had this version_id among its
  // attributes, even if the file has since been replaced or removed. If the
  // store no longer has that content, it gives NOT_FOUND, and never another
  // version. An id of a form that it never gives may be INVALID_ARGUMENT. It is
  // otherwise like open_reader. Any thread.
  mortise_code (*open_version)(mortise_call* call, mortise_fs* fs,
                               mortise_string path, mortise_string version_id,
                               const mortise_read_hints* hints,
                               mortise_reader** reader,
                               mortise_file_info* info);

  // [buckets] These two make and remove the bucket that the instance's
  // authority names, which no other operation ever does. The path is "/", and
  // any other is INVALID_ARGUMENT. make_bucket gives ALREADY_EXISTS for a
  // bucket that is there. remove_bucket gives NOT_FOUND for one that is not,
  // and refuses one that holds anything with reason NOT_EMPTY. Listing the root
  // of a bucket that is not there gives NOT_FOUND. Any thread.
  mortise_code (*make_bucket)(mortise_call* call, mortise_fs* fs,
                              mortise_string path);
  mortise_code (*remove_bucket)(mortise_call* call, mortise_fs* fs,
                                mortise_string path);

  // [sign] Gives an http or https URL with which anybody may use that one
  // method on that one file until the lifetime has passed. GET and HEAD may
  // count as one method, and a URL may end early with the credentials that
  // signed it. Signing changes nothing, and the file need not exist. Another
  // method, or a lifetime that is below 1 or longer than the store allows, is
  // INVALID_ARGUMENT. An instance whose credentials cannot sign gives
  // FAILED_PRECONDITION. Any thread.
  mortise_code (*sign_url)(mortise_call* call, mortise_fs* fs,
                           mortise_string path,
                           const mortise_sign_options* options,
                           mortise_buffer* url);
} mortise_fs_table;

#ifdef __cplusplus
}
#endif

#endif  // MORTISE_FILESYSTEM_H_
