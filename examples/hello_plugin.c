// A read-only filesystem in plain C: hello:///hello.txt and nothing else.
//
//   mortise cat --dso=hello_c.so hello:///hello.txt
//   mortise check --dso=hello_c.so --scheme=hello

#include "mortise/filesystem.h"

static const mortise_string kPath = MORTISE_STRING("/hello.txt");
static const mortise_string kText = MORTISE_STRING("Hello from a plugin!\n");

static mortise_code Stat(mortise_call* call, mortise_fs* fs,
                         mortise_string path, uint64_t flags,
                         mortise_file_info* info) {
  (void)fs;  // There is no state.
  if (flags & ~(uint64_t)MORTISE_STAT_NO_FOLLOW) {
    return mortise_fail(call, MORTISE_UNIMPLEMENTED, 0, "unknown flags");
  }
  if (mortise_string_equals(path, mortise_c_string("/"))) {
    info->kind = MORTISE_KIND_DIRECTORY;
  } else if (mortise_string_equals(path, kPath)) {
    info->kind = MORTISE_KIND_FILE;
    info->size = (int64_t)kText.size;
  } else {
    return mortise_fail(call, MORTISE_NOT_FOUND, 0, "no such file");
  }
  return MORTISE_OK;
}

static mortise_code OpenReader(mortise_call* call, mortise_fs* fs,
                               mortise_string path,
                               const mortise_read_hints* hints,
                               mortise_reader** reader,
                               mortise_file_info* info) {
  (void)hints;
  const mortise_code code = Stat(call, fs, path, 0, info);
  if (code != MORTISE_OK) return code;
  if (info->kind != MORTISE_KIND_FILE) {
    return mortise_fail(call, MORTISE_FAILED_PRECONDITION,
                        MORTISE_REASON_IS_A_DIRECTORY, "is a directory");
  }
  // A handle is any pointer. This one needs no release_reader.
  *reader = (mortise_reader*)&kText;
  return MORTISE_OK;
}

static mortise_code ReadAt(mortise_call* call, mortise_reader* reader,
                           uint64_t offset, void* data, uint64_t size,
                           uint64_t* count) {
  (void)call;
  const mortise_string* text = (const mortise_string*)reader;
  const uint64_t left = offset < text->size ? text->size - offset : 0;
  *count = size < left ? size : left;
  if (*count > 0) memcpy(data, text->data + offset, *count);
  return MORTISE_OK;
}

static const mortise_fs_table kTable = {
    .struct_size = sizeof(mortise_fs_table),
    .stat = Stat,
    .open_reader = OpenReader,
    .read_at = ReadAt,
};

static const mortise_offer kOffer = {
    .struct_size = sizeof(mortise_offer),
    .interface_id = MORTISE_STRING(MORTISE_FS_INTERFACE),
    .name = MORTISE_STRING("hello"),
    .table = &kTable,
};

static const mortise_plugin kPlugin = {
    .struct_size = sizeof(mortise_plugin),
    .abi_version = MORTISE_ABI_VERSION,
    .min_abi_version = 1,
    .id = MORTISE_STRING("com.example.hello"),
    .version = MORTISE_STRING("1.0"),
    .summary = MORTISE_STRING("One file, from C"),
    .offers = &kOffer,
    .offer_count = 1,
};

const mortise_plugin* mortise_plugin_v1(void) { return &kPlugin; }
