// The least host there can be: plain C, dlopen and the headers. It drives every
// offer of a plugin and keeps a ledger of the handles and buffers that it is
// given. Then it checks that it has released each once, and that doing so has
// brought the plugin's memory back to where it was.
//
//   host_stub PLUGIN.so DIRECTORY [forget]
//
// With "forget" it skips releasing buffers and payloads, which must be noticed.

#define _DEFAULT_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "mortise/basic_call.h"
#include "mortise/composite.h"
#include "mortise/device.h"
#include "mortise/filesystem.h"

static mortise_basic_call status;
static mortise_call* call;
static int forgetful;

#define CHECK(condition)                                         \
  do {                                                           \
    if (!(condition)) {                                          \
      fprintf(stderr, "line %d: %s: %s\n", __LINE__, #condition, \
              status.message);                                   \
      _Exit(1);                                                  \
    }                                                            \
  } while (0)
#define OK(code) CHECK((code) == MORTISE_OK)

enum { kLedgerSize = 32 };
static const void* ledger[kLedgerSize];
static int held;
static long handed_over;

static void Got(const void* thing) {
  CHECK(thing && held < kLedgerSize);
  ledger[held++] = thing;
  ++handed_over;
}

static void* Returning(void* thing) {
  int i = 0;
  while (i < held && ledger[i] != thing) ++i;
  CHECK(i < held);
  ledger[i] = ledger[--held];
  return thing;
}

static void UseUp(mortise_buffer* buffer) {
  if (!buffer->release) return;
  Got(buffer->owner);
  Returning(buffer->owner);
  if (!forgetful) mortise_release_buffer(buffer);
}

static const void* NoService(const mortise_services* services,
                             mortise_string id) {
  return NULL;
}
static const mortise_services kServices = {sizeof kServices, NULL, NoService};

static mortise_config ConfigFor(const mortise_offer* offer,
                                mortise_pair* options) {
  for (uint64_t i = 0; i < offer->option_count; ++i) {
    mortise_option option;
    mortise_read_struct(&option, sizeof option, offer->options, i);
    options[i] = (mortise_pair){option.name, option.default_value};
  }
  return (mortise_config){
      sizeof(mortise_config), &kServices, offer->name, {"", 0}, options,
      offer->option_count};
}

static void CountEntry(void* self, const mortise_entry* entry) {
  if (mortise_string_equals(entry->name, mortise_c_string("file")))
    ++*(int*)self;
}

static void DriveFiles(const mortise_offer* offer, const mortise_config* config,
                       const char* directory) {
  mortise_fs_table table;
  mortise_read_struct(&table, sizeof table, offer->table, 0);
  char text[4096];
  snprintf(text, sizeof text, "%s/file",
           strcmp(directory, "/") ? directory : "");
  const mortise_string path = mortise_c_string(text);
  mortise_fs* fs = NULL;
  OK(table.create(call, config, &fs));
  Got(fs);

  const mortise_write_options options = {.struct_size = sizeof options};
  for (int commit = 0; commit < 2; ++commit) {
    mortise_writer* writer = NULL;
    mortise_buffer version = {0};
    OK(table.open_writer(call, fs, path, &options, &writer));
    Got(writer);
    OK(table.write(call, writer, "content", 7));
    if (commit) OK(table.commit(call, writer, &version));
    UseUp(&version);
    table.release_writer(Returning(writer));
  }

  mortise_file_info info = {.struct_size = sizeof info};
  OK(table.stat(call, fs, path, 0, &info));
  CHECK(info.kind == MORTISE_KIND_FILE && info.size == 7);
  UseUp(&info.version);
  info = (mortise_file_info){.struct_size = sizeof info};
  CHECK(table.stat(call, fs, mortise_c_string("/no such file"), 0, &info) ==
        MORTISE_NOT_FOUND);
  CHECK(status.message[0] != '\0');
  mortise_basic_call_init(&status);

  const mortise_read_hints hints = {.struct_size = sizeof hints};
  mortise_reader* reader = NULL;
  char bytes[16];
  uint64_t count = 0;
  mortise_buffer mapped = {0};
  info = (mortise_file_info){.struct_size = sizeof info};
  OK(table.open_reader(call, fs, path, &hints, &reader, &info));
  Got(reader);
  UseUp(&info.version);
  OK(table.read_at(call, reader, 3, bytes, sizeof bytes, &count));
  CHECK(count == 4 && memcmp(bytes, "tent", 4) == 0);
  const int maps = (table.capabilities(fs) & MORTISE_FS_MAP) != 0;
  if (maps) OK(table.map(call, reader, &mapped));
  table.release_reader(Returning(reader));

  mortise_cursor* cursor = NULL;
  int found = 0;
  const mortise_entry_sink sink = {sizeof sink, &found, CountEntry};
  OK(table.open_cursor(call, fs, mortise_c_string(directory), 0, &cursor));
  Got(cursor);
  OK(table.next_entries(call, cursor, &sink));
  CHECK(found == 1);
  table.release_cursor(Returning(cursor));

  if (mortise_string_equals(offer->name, mortise_c_string("arena"))) {
    info = (mortise_file_info){.struct_size = sizeof info};
    OK(table.stat(call, fs, mortise_c_string("/live"), 0, &info));
    CHECK(info.size == 2);  // The instance and the mapping.
  }
  table.release(Returning(fs));
  if (maps) CHECK(mapped.size == 7 && memcmp(mapped.data, "content", 7) == 0);
  UseUp(&mapped);
}

static void DriveDevice(const mortise_offer* offer,
                        const mortise_config* config) {
  mortise_device_table table;
  mortise_read_struct(&table, sizeof table, offer->table, 0);
  mortise_driver* driver = NULL;
  mortise_device* device = NULL;
  mortise_buffer description = {0};
  uint64_t count = 0;
  if (table.create) {
    OK(table.create(call, config, &driver));
    Got(driver);
  }
  OK(table.enumerate(call, driver, &count));
  OK(table.open(call, driver, count - 1, &device, &description));
  Got(device);
  UseUp(&description);

  float values[4] = {1, 2, 3, 4};
  mortise_operand operands[3] = {{0}};
  for (int i = 0; i < 3; ++i) {
    OK(table.allocate(call, device, sizeof values, &operands[i].memory));
    Got(operands[i].memory);
    OK(table.write(call, device, operands[i], values, sizeof values));
  }
  const int64_t shape[] = {2, 2};
  const mortise_tensor_type type = {{MORTISE_DTYPE_FLOAT, 32, 1}, 2, shape};
  const mortise_tensor_type types[] = {type, type};
  const mortise_op add = {.struct_size = sizeof add,
                          .name = MORTISE_STRING("Add")};
  const mortise_attribute flags[] = {{.struct_size = sizeof *flags,
                                      .name = MORTISE_STRING("transpose_a"),
                                      .kind = MORTISE_ATTRIBUTE_INTEGER},
                                     {.struct_size = sizeof *flags,
                                      .name = MORTISE_STRING("transpose_b"),
                                      .kind = MORTISE_ATTRIBUTE_INTEGER}};
  const mortise_op product = {.struct_size = sizeof product,
                              .name = MORTISE_STRING("MatMul"),
                              .attributes = flags,
                              .attribute_count = 2};
  mortise_signature signature = {sizeof signature, &add, types, 2, types, 1};
  const mortise_launch launch = {.struct_size = sizeof launch,
                                 .inputs = operands,
                                 .input_count = 2,
                                 .outputs = operands + 2,
                                 .output_count = 1};
  mortise_kernel* kernel = NULL;
  // The example devices have one kernel, which is MatMul.
  const mortise_code adds = table.prepare(call, device, &signature, &kernel);
  if (adds != MORTISE_OK) {
    CHECK(adds == MORTISE_UNIMPLEMENTED);
    mortise_basic_call_init(&status);
    signature.op = &product;
    OK(table.prepare(call, device, &signature, &kernel));
  }
  Got(kernel);
  OK(table.launch(call, device, kernel, &launch));
  table.release_kernel(device, Returning(kernel));
  table.free(device, Returning(operands[0].memory));
  table.free(device, Returning(operands[1].memory));
  OK(table.read(call, device, operands[2], values, sizeof values));
  const float sums[] = {2, 4, 6, 8}, products[] = {7, 10, 15, 22};
  for (int i = 0; i < 4; ++i)
    CHECK(values[i] == (adds == MORTISE_OK ? sums : products)[i]);
  table.free(device, Returning(operands[2].memory));
  table.close(Returning(device));
  if (driver) table.release(Returning(driver));
}

// Just enough of a runtime for Pack and Unpack: tensors that hold nothing.
struct mortise_place {
  int unused;
};
struct mortise_tensor {
  int references;
  mortise_place* place;
  void* payload;
  void (*release)(void*);
};
static mortise_place places[3];
static mortise_place* const kComponents[] = {&places[1], &places[2]};
static mortise_tensor tensors[3];

static void DescribePlace(mortise_place* place, mortise_place_info* info) {
  info->components = kComponents;
  info->component_count = place == places ? 2 : 0;
}

static void RetainTensor(mortise_tensor* tensor) { ++tensor->references; }

static void ReleaseTensor(mortise_tensor* tensor) {
  CHECK(tensor->references > 0);
  if (--tensor->references > 0 || !tensor->payload) return;
  Returning(tensor->payload);
  if (!forgetful) tensor->release(tensor->payload);
}

static void DescribeTensor(mortise_tensor* tensor, mortise_tensor_info* info) {
  info->place = tensor->place;
  info->payload = tensor->payload;
}

static mortise_code CopyTensor(mortise_call* unused, mortise_tensor* tensor,
                               mortise_place* place, mortise_tensor** copy) {
  CHECK(tensor->place == place);
  RetainTensor(*copy = tensor);
  return MORTISE_OK;
}

static mortise_code Wrap(mortise_call* unused, mortise_place* place,
                         const mortise_tensor_type* type, void* payload,
                         void (*release)(void*), mortise_tensor** tensor) {
  Got(payload);
  *(*tensor = &tensors[0]) = (mortise_tensor){1, place, payload, release};
  return MORTISE_OK;
}

static void DriveComposite(const mortise_offer* offer,
                           const mortise_config* config) {
  static const mortise_runtime kRuntime = {.struct_size = sizeof kRuntime,
                                           .describe_place = DescribePlace,
                                           .retain_tensor = RetainTensor,
                                           .release_tensor = ReleaseTensor,
                                           .describe_tensor = DescribeTensor,
                                           .copy_tensor = CopyTensor,
                                           .wrap = Wrap};
  mortise_composite_table table;
  mortise_read_struct(&table, sizeof table, offer->table, 0);
  mortise_composite* composite = NULL;
  OK(table.create(call, config, &kRuntime, places, &composite));
  Got(composite);

  for (int i = 1; i < 3; ++i)
    tensors[i] = (mortise_tensor){1, &places[i], NULL, NULL};
  mortise_tensor* parts[] = {&tensors[1], &tensors[2]};
  mortise_tensor* packed = NULL;
  mortise_tensor* unpacked[2] = {NULL, NULL};
  mortise_op op = {.struct_size = sizeof op, .name = MORTISE_STRING("Pack")};
  OK(table.execute(call, composite, &op, parts, 2, &packed, 1));
  op.name = mortise_c_string("Unpack");
  OK(table.execute(call, composite, &op, &packed, 1, unpacked, 2));
  ReleaseTensor(packed);
  for (int i = 0; i < 2; ++i) {
    CHECK(unpacked[i] == parts[i]);
    ReleaseTensor(unpacked[i]);
    CHECK(parts[i]->references == 1);
  }
  table.release(Returning(composite));
}

static void Drive(const mortise_plugin* plugin, const char* directory) {
  for (uint64_t i = 0; i < plugin->offer_count; ++i) {
    mortise_offer offer;
    mortise_pair options[16];
    mortise_read_struct(&offer, sizeof offer, plugin->offers, i);
    CHECK(offer.option_count <= 16);
    const mortise_config config = ConfigFor(&offer, options);
    if (mortise_string_equals(offer.interface_id,
                              mortise_c_string(MORTISE_FS_INTERFACE))) {
      DriveFiles(&offer, &config, directory);
    } else if (mortise_string_equals(
                   offer.interface_id,
                   mortise_c_string(MORTISE_DEVICE_INTERFACE))) {
      DriveDevice(&offer, &config);
    } else {
      DriveComposite(&offer, &config);
    }
  }
  CHECK(held == 0);
}

// A sanitizer has an allocator of its own. glibc's counts exactly once its
// thread caches are off, as the tests arrange through GLIBC_TUNABLES.
size_t __sanitizer_get_current_allocated_bytes(void)
    __attribute__((weak, visibility("default")));
static size_t BytesInUse(void) {
  return __sanitizer_get_current_allocated_bytes
             ? __sanitizer_get_current_allocated_bytes()
             : mallinfo2().uordblks;
}

int main(int argc, char** argv) {
  CHECK(argc == 3 || argc == 4);
  forgetful = argc == 4;
  call = mortise_basic_call_init(&status);
  void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  CHECK(library);
  const mortise_plugin* (*entry)(void) = NULL;
  *(void**)&entry = dlsym(library, "mortise_plugin_v1");
  CHECK(entry && entry()->min_abi_version <= MORTISE_ABI_VERSION);

  // The first rounds make what a library keeps for good. The least leak in each
  // later one would come to more than the allocator's own rounding.
  enum { kRounds = 40, kSmallestAllocation = 16 };
  for (int round = 0; round < 2; ++round) Drive(entry(), argv[2]);
  const size_t before = BytesInUse();
  for (int round = 0; round < kRounds; ++round) Drive(entry(), argv[2]);
  CHECK(BytesInUse() < before + (size_t)kRounds * kSmallestAllocation);
  printf("%ld handles and buffers, each released once\n", handed_over);
  return 0;
}
