// Libraries that try the loader. Each is built with one macro of these defined:
//
//   older         a table that ends after the required slots, and then junk
//   newer         longer structs, and an unknown interface, capability and kind
//   too_new       needs a later host
//   no_read_at    lacks a required slot
//   takes_mem     offers a free scheme and then one that is taken
//   not_a_plugin  exports something else, and aborts if it is ever loaded
//   dies_at_load  is a plugin, and aborts when it is loaded

#include <stddef.h>
#include <stdlib.h>

#include "mortise/filesystem.h"

#if defined(not_a_plugin) || defined(dies_at_load)
__attribute__((constructor)) static void Die(void) { abort(); }
#endif

static mortise_code Stat(mortise_call* call, mortise_fs* fs,
                         mortise_string path, uint64_t flags,
                         mortise_file_info* info) {
  info->kind = path.size > 1 ? 77 : MORTISE_KIND_DIRECTORY;
  return MORTISE_OK;
}

static mortise_code OpenReader(mortise_call* call, mortise_fs* fs,
                               mortise_string path,
                               const mortise_read_hints* hints,
                               mortise_reader** reader,
                               mortise_file_info* info) {
  *reader = (mortise_reader*)"";
  info->kind = MORTISE_KIND_FILE;
  return MORTISE_OK;
}

static mortise_code ReadAt(mortise_call* call, mortise_reader* reader,
                           uint64_t offset, void* data, uint64_t size,
                           uint64_t* count) {
  *count = 0;
  return MORTISE_OK;
}

static void Junk(mortise_reader* reader) { abort(); }

static uint64_t Capabilities(mortise_fs* fs) { return UINT64_C(1) << 63; }

// The members called `later` stand for fields of a later revision.
static struct {
  mortise_fs_table known;
  uint64_t later[3];
} table = {{.capabilities = Capabilities,
            .stat = Stat,
            .open_reader = OpenReader,
            .read_at = ReadAt},
           {1, 2, 3}};

static struct {
  mortise_offer known;
  uint64_t later[2];
} offers[2];

static struct {
  mortise_plugin known;
  uint64_t later;
} plugin = {{.abi_version = MORTISE_ABI_VERSION + 1,
             .min_abi_version = 1,
             .id = MORTISE_STRING("org.mortise.test.odd")},
            1};

static void Offer(const char* interface_id, const char* name) {
  offers[plugin.known.offer_count++].known =
      (mortise_offer){sizeof offers[0],
                      mortise_c_string(interface_id),
                      mortise_c_string(name),
                      &table,
                      NULL,
                      0};
}

#ifdef not_a_plugin
#define mortise_plugin_v1 something_else
#endif

const mortise_plugin* mortise_plugin_v1(void) {
  (void)Junk;
  plugin.known.struct_size = sizeof plugin;
  plugin.known.offers = &offers[0].known;
  plugin.known.offer_count = 0;
  table.known.struct_size = sizeof table;
#ifdef newer
  Offer("com.example.unknown/1", "mem");
#endif
  Offer(MORTISE_FS_INTERFACE, "odd");
#if defined(older)
  table.known.struct_size = offsetof(mortise_fs_table, read_ranges);
  table.known.release_reader = Junk;
#elif defined(too_new)
  plugin.known.min_abi_version = MORTISE_ABI_VERSION + 1;
#elif defined(no_read_at)
  table.known.read_at = NULL;
#elif defined(takes_mem)
  Offer(MORTISE_FS_INTERFACE, "mem");
#endif
  return &plugin.known;
}
