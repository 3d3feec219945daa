// The structs through which TensorFlow calls a filesystem plugin, at ABI 0.
// tests/frontends/tensorflow/test_library.py compares them with TensorFlow's
// own header.

#ifndef MORTISE_FRONTENDS_TENSORFLOW_FILESYSTEM_ABI_H_
#define MORTISE_FRONTENDS_TENSORFLOW_FILESYSTEM_ABI_H_

#include <cstddef>
#include <cstdint>

namespace mortise::tensorflow::abi {

struct Status;

// A filesystem, a file or a memory region: one pointer for the plugin to set.
struct Object {
  void* self;
};

struct Statistics {
  int64_t length;
  int64_t mtime_nsec;
  bool is_directory;
};

struct ReaderOps {
  void (*cleanup)(Object*);
  int64_t (*read)(const Object*, uint64_t offset, size_t size, char* data,
                  Status*);
};

struct WriterOps {
  void (*cleanup)(Object*);
  void (*append)(const Object*, const char* data, size_t size, Status*);
  int64_t (*tell)(const Object*, Status*);
  void (*flush)(const Object*, Status*);
  void (*sync)(const Object*, Status*);
  void (*close)(const Object*, Status*);
};

struct RegionOps {
  void (*cleanup)(Object*);
  const void* (*data)(const Object*);
  uint64_t (*length)(const Object*);
};

struct FilesystemOps {
  using Open = void(const Object*, const char* name, Object* opened, Status*);
  using OnName = void(const Object*, const char* name, Status*);
  using OnNames = void(const Object*, const char* from, const char* to,
                       Status*);
  using List = int(const Object*, const char* name, char*** names, Status*);
  using FindTransaction = int(const Object*, const char* name, void** token,
                              Status*);

  void (*init)(Object*, Status*);
  void (*cleanup)(Object*);
  Open* new_random_access_file;
  Open* new_writable_file;
  Open* new_appendable_file;
  Open* new_read_only_memory_region_from_file;
  OnName* create_dir;
  OnName* recursively_create_dir;
  OnName* delete_file;
  OnName* delete_dir;
  void (*delete_recursively)(const Object*, const char* name,
                             uint64_t* files_left, uint64_t* directories_left,
                             Status*);
  OnNames* rename_file;
  OnNames* copy_file;
  OnName* path_exists;
  bool (*paths_exist)(const Object*, char** names, int count, Status**);
  void (*stat)(const Object*, const char* name, Statistics*, Status*);
  bool (*is_directory)(const Object*, const char* name, Status*);
  int64_t (*get_file_size)(const Object*, const char* name, Status*);
  char* (*translate_name)(const Object*, const char* name);
  List* get_children;
  List* get_matching_paths;
  void (*flush_caches)(const Object*);

  int (*start_transaction)(const Object*, void** token, Status*);
  int (*end_transaction)(const Object*, void* token, Status*);
  int (*add_to_transaction)(const Object*, const char* name, void* token,
                            Status*);
  FindTransaction* get_transaction_for_path;
  FindTransaction* get_or_start_transaction_for_path;
  char* (*decode_transaction_token)(const Object*, const void* token);

  void (*get_filesystem_configuration)(const Object*, void** options,
                                       int* count, Status*);
  void (*set_filesystem_configuration)(const Object*, const void* options,
                                       int count, Status*);
  void (*get_filesystem_configuration_option)(const Object*, const char* key,
                                              void** option, Status*);
  void (*set_filesystem_configuration_option)(const Object*, const void* option,
                                              Status*);
  void (*get_filesystem_configuration_keys)(const Object*, char** keys,
                                            int* count, Status*);
};

template <typename Ops>
struct Table {
  int abi;
  int api;
  size_t size;
  Ops* ops;
};

struct Scheme {
  char* scheme;
  Table<FilesystemOps> filesystem;
  Table<ReaderOps> random_access_file;
  Table<WriterOps> writable_file;
  Table<RegionOps> read_only_memory_region;
};

struct PluginInfo {
  size_t num_schemes;
  Scheme* ops;
  void* (*plugin_memory_allocate)(size_t);
  void (*plugin_memory_free)(void*);
};

}  // namespace mortise::tensorflow::abi

#endif  // MORTISE_FRONTENDS_TENSORFLOW_FILESYSTEM_ABI_H_
