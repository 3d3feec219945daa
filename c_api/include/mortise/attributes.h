// What a store knows about a file, a directory or a symlink beside its content.
// There is one model for all stores, and each claims the parts that it can
// keep. filesystem.h has the operations that read and set attributes.

#ifndef MORTISE_ATTRIBUTES_H_
#define MORTISE_ATTRIBUTES_H_

#include "mortise/core.h"

#ifdef __cplusplus
extern "C" {
#endif

// One bit for each attribute. The bits say which attributes a struct holds, and
// they are the flags with which a caller asks stat or open_reader for them.
enum {
  MORTISE_FILE_MODE = 1 << 8,
  MORTISE_FILE_INITIAL_MODE = 1 << 9,  // It is only given, and never read.
  MORTISE_FILE_TIME = 1 << 10,
  MORTISE_FILE_OWNER = 1 << 11,
  MORTISE_FILE_PROPERTIES = 1 << 12,
  MORTISE_FILE_METADATA = 1 << 13,
  MORTISE_FILE_CHECKSUMS = 1 << 14,
  MORTISE_FILE_NATIVE = 1 << 15,
  MORTISE_FILE_LINK_TARGET = 1 << 16,  // These two are only read.
  MORTISE_FILE_VERSION_ID = 1 << 17,
  // Every attribute that can be read.
  MORTISE_FILE_ALL_ATTRIBUTES = 0x3fd00
};

// Pairs in any order, no two of which have the same name.
typedef struct mortise_pairs {
  const mortise_pair* items;
  uint64_t count;
} mortise_pairs;

// [attributes-kept] An attribute that is given to a store reads back as it was
// given, until it is set again. A rename keeps all attributes, and an append
// all but the time and the checksums. A file that replaces another does not
// inherit its time, properties or checksums; it may inherit its mode and owner,
// and with real directories its metadata and native attributes. A store refuses
// one that it does not claim to keep with UNIMPLEMENTED, and a name or a value
// that it has no place for with INVALID_ARGUMENT. It never drops one.
//
// What a disk can keep depends on the volume and on the caller's rights. A
// store may therefore add the detail "attribute" to a refusal, with the value
// "mode", "time", "owner", "metadata" or "native". A copy can then go on
// without it.
typedef struct mortise_file_attributes {
  uint64_t struct_size;
  uint64_t present;  // MORTISE_FILE_... A field without its bit is ignored.

  // The permissions, with the setuid, setgid and sticky bits: at most 07777.
  uint64_t mode;

  // [initial-mode] This is a mode as open(2) takes it. A new file or directory
  // gets it, or less where the store has a umask or a default of its own. A
  // file that is replaced may keep the mode that it had. `mode` overrides it.
  uint64_t initial_mode;

  // When the content was last changed, since the Unix epoch. A store keeps at
  // least whole seconds. In an object store this may differ from the time in
  // mortise_file_info, which says when the store received the object.
  int64_t modified_ns;

  uint64_t user_id;  // The owner. Each number fits 32 bits.
  uint64_t group_id;

  // How to present the content: "content-type", "content-encoding",
  // "content-language", "content-disposition" and "cache-control". A store may
  // add a content type where none is given.
  mortise_pairs properties;

  // The user's own. A store may fold the names to lower case. It leaves out the
  // pairs in which it keeps other attributes, and refuses a pair that it would
  // take for one of those.
  mortise_pairs metadata;

  // [checksums] A checksum is a digest of the whole content, in lower-case hex,
  // under the name "md5", "sha256", "crc32" or "crc32c". A store gives only
  // those that it knows without reading the file. If a writer is given one that
  // the bytes do not match, its commit is DATA_LOSS and publishes nothing. An
  // algorithm that the store cannot check is UNIMPLEMENTED.
  mortise_pairs checksums;

  // What only one kind of store has, such as a storage class or an access
  // control list. A host passes these on between stores of one scheme.
  mortise_pairs native;

  // Present for a symlink, and for nothing else. A store that cannot make
  // links, such as an archive, may still show one as a file that has this
  // attribute.
  mortise_string link_target;

  // What open_version takes in order to read this content again.
  mortise_string version_id;
} mortise_file_attributes;

#ifdef __cplusplus
}
#endif

#endif  // MORTISE_ATTRIBUTES_H_
