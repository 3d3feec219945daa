// arena://, a plugin with an allocator of its own. Every handle and buffer
// comes from pages that malloc knows nothing of, and giving back anything else,
// or anything twice, aborts. It holds the one file "/file" and forgets what is
// written; the size of "/live" is the number of allocations not given back.

#define _DEFAULT_SOURCE
#include <stdlib.h>
#include <sys/mman.h>

#include "mortise/filesystem.h"

enum { kSlots = 1 << 16, kSlotSize = 64 };
enum { kInstance = 1, kReader, kWriter, kCursor, kBuffer };

// A slot is never used again, so that a second release is always seen.
static char* pages;
static unsigned char kind_of[kSlots];
static int used;
static int live;

static void* Take(int kind) {
  if (!pages) {
    pages = mmap(NULL, (size_t)kSlots * kSlotSize, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  }
  if (pages == MAP_FAILED || used == kSlots) abort();
  kind_of[used] = (unsigned char)kind;
  ++live;
  return pages + (size_t)kSlotSize * used++;
}

static size_t SlotOf(const void* pointer, int kind) {
  const uintptr_t offset = (uintptr_t)pointer - (uintptr_t)pages;
  const size_t slot = offset / kSlotSize;
  if (offset % kSlotSize || slot >= kSlots || kind_of[slot] != kind) abort();
  return slot;
}

static void Give(void* pointer, int kind) {
  kind_of[SlotOf(pointer, kind)] = 0;
  memset(pointer, '?', kSlotSize);
  --live;
}

static void ReleaseBuffer(void* owner) { Give(owner, kBuffer); }

static mortise_buffer Lend(const char* text) {
  char* copy = memcpy(Take(kBuffer), text, strlen(text));
  return (mortise_buffer){copy, strlen(text), copy, ReleaseBuffer};
}

static const char kContent[] = "content";

static mortise_code Create(mortise_call* call, const mortise_config* config,
                           mortise_fs** fs) {
  *fs = Take(kInstance);
  return MORTISE_OK;
}

static void Release(mortise_fs* fs) { Give(fs, kInstance); }

static uint64_t Capabilities(mortise_fs* fs) {
  return MORTISE_FS_LIST | MORTISE_FS_MAP | MORTISE_FS_WRITE;
}

static mortise_code Stat(mortise_call* call, mortise_fs* fs,
                         mortise_string path, uint64_t flags,
                         mortise_file_info* info) {
  SlotOf(fs, kInstance);
  info->kind = MORTISE_KIND_FILE;
  if (mortise_string_equals(path, mortise_c_string("/live"))) {
    info->size = live;
  } else if (mortise_string_equals(path, mortise_c_string("/"))) {
    info->kind = MORTISE_KIND_DIRECTORY;
  } else if (mortise_string_equals(path, mortise_c_string("/file"))) {
    info->size = sizeof kContent - 1;
    info->version = Lend("v1");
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
  const mortise_code code = Stat(call, fs, path, 0, info);
  if (code == MORTISE_OK) *reader = Take(kReader);
  return code;
}

static mortise_code ReadAt(mortise_call* call, mortise_reader* reader,
                           uint64_t offset, void* data, uint64_t size,
                           uint64_t* count) {
  SlotOf(reader, kReader);
  for (*count = 0; *count < size && offset + *count < sizeof kContent - 1;
       ++*count) {
    ((char*)data)[*count] = kContent[offset + *count];
  }
  return MORTISE_OK;
}

static mortise_code Map(mortise_call* call, mortise_reader* reader,
                        mortise_buffer* content) {
  SlotOf(reader, kReader);
  *content = Lend(kContent);
  return MORTISE_OK;
}

static void ReleaseReader(mortise_reader* reader) { Give(reader, kReader); }

static mortise_code OpenCursor(mortise_call* call, mortise_fs* fs,
                               mortise_string path, uint64_t flags,
                               mortise_cursor** cursor) {
  *cursor = Take(kCursor);
  return MORTISE_OK;
}

static mortise_code NextEntries(mortise_call* call, mortise_cursor* cursor,
                                const mortise_entry_sink* sink) {
  char* done = pages + kSlotSize * SlotOf(cursor, kCursor);
  if (*done) return MORTISE_OK;
  *done = 1;
  // The name is gone as soon as the sink has seen it.
  mortise_buffer name = Lend("file");
  const mortise_entry entry = {.struct_size = sizeof entry,
                               .name = {name.data, name.size},
                               .kind = MORTISE_KIND_FILE,
                               .size = sizeof kContent - 1};
  sink->add(sink->self, &entry);
  mortise_release_buffer(&name);
  return MORTISE_OK;
}

static void ReleaseCursor(mortise_cursor* cursor) { Give(cursor, kCursor); }

static mortise_code OpenWriter(mortise_call* call, mortise_fs* fs,
                               mortise_string path,
                               const mortise_write_options* options,
                               mortise_writer** writer) {
  *writer = Take(kWriter);
  return MORTISE_OK;
}

static mortise_code Write(mortise_call* call, mortise_writer* writer,
                          const void* data, uint64_t size) {
  SlotOf(writer, kWriter);
  return MORTISE_OK;
}

static mortise_code Commit(mortise_call* call, mortise_writer* writer,
                           mortise_buffer* version) {
  SlotOf(writer, kWriter);
  *version = Lend("v1");
  return MORTISE_OK;
}

static void ReleaseWriter(mortise_writer* writer) { Give(writer, kWriter); }

static const mortise_fs_table kTable = {
    .struct_size = sizeof kTable,
    .create = Create,
    .release = Release,
    .capabilities = Capabilities,
    .stat = Stat,
    .open_reader = OpenReader,
    .read_at = ReadAt,
    .map = Map,
    .release_reader = ReleaseReader,
    .open_cursor = OpenCursor,
    .next_entries = NextEntries,
    .release_cursor = ReleaseCursor,
    .open_writer = OpenWriter,
    .write = Write,
    .commit = Commit,
    .release_writer = ReleaseWriter,
};

static const mortise_offer kOffer = {
    .struct_size = sizeof kOffer,
    .interface_id = MORTISE_STRING(MORTISE_FS_INTERFACE),
    .name = MORTISE_STRING("arena"),
    .table = &kTable,
};

static const mortise_plugin kPlugin = {
    .struct_size = sizeof kPlugin,
    .abi_version = MORTISE_ABI_VERSION,
    .min_abi_version = 1,
    .id = MORTISE_STRING("org.mortise.test.arena"),
    .offers = &kOffer,
    .offer_count = 1,
};

const mortise_plugin* mortise_plugin_v1(void) { return &kPlugin; }
