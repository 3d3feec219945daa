// A plugin that offers nothing, with a defect that only a build can have.

#include "mortise/core.h"

#ifdef EXTRA_EXPORT
__attribute__((visibility("default"))) int stray_export(void) { return 0; }
#endif

#ifdef HOST_IMPORT
// The tool has this, so the library loads there and in few other hosts.
const void* mortise_host_runtime(void);
const void* (*volatile stray_import)(void) = mortise_host_runtime;
#endif

const mortise_plugin* mortise_plugin_v1(void) {
  static const mortise_plugin kPlugin = {
      .struct_size = sizeof kPlugin,
      .abi_version = MORTISE_ABI_VERSION,
      .min_abi_version = 1,
      .id = MORTISE_STRING("test.binary"),
      .version = MORTISE_STRING("1"),
  };
#ifdef NEW_DESCRIPTOR
  static mortise_plugin copies[16];
  static unsigned calls = 0;
  mortise_plugin* copy =
      &copies[__atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED) % 16];
  *copy = kPlugin;
  return copy;
#else
  return &kPlugin;
#endif
}
