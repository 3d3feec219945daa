// slow:///path: the local disk, as a distant store that has only the required
// slots. It is built with the headers of revision 1, and ignores deadlines and
// cancellation. It counts its reads as slow.calls and slow.bytes.

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "mortise/filesystem.h"
#include "mortise/services.h"

enum { kDelayUs, kMbPerSecond, kSerial, kStallAt, kStallMs, kClaims, kOptions };

#define OPTION(name, standard, help)                                        \
  {                                                                         \
    sizeof(mortise_option), MORTISE_STRING(name), MORTISE_STRING(standard), \
        MORTISE_STRING(help), MORTISE_OPTION_INTEGER, 0                     \
  }

static const mortise_option kOptionList[kOptions] = {
    OPTION("delay_us", "30000", "The time that any call takes"),
    OPTION("mb_per_second", "0", "The rate of each call; 0 is no limit"),
    OPTION("serial", "0", "If 1, calls take turns, as on one connection"),
    OPTION("stall_at", "0", "A read that reaches beyond this offset stalls"),
    OPTION("stall_ms", "0", "For this long"),
    OPTION("claims", "0", "Its capability bits"),
};

struct mortise_fs {
  int64_t options[kOptions];
  const mortise_counter_service* counters;
  pthread_mutex_t connection;
};

struct mortise_reader {
  mortise_fs* fs;
  int file;
};

static void Sleep(int64_t microseconds) {
  struct timespec left = {microseconds / 1000000,
                          microseconds % 1000000 * 1000};
  while (microseconds > 0 && nanosleep(&left, &left) != 0) continue;
}

static void RoundTrip(mortise_fs* fs, int64_t bytes) {
  const int64_t rate = fs->options[kMbPerSecond];
  if (fs->options[kSerial]) pthread_mutex_lock(&fs->connection);
  Sleep(fs->options[kDelayUs] + (rate ? bytes / rate : 0));
  if (fs->options[kSerial]) pthread_mutex_unlock(&fs->connection);
}

static void Count(mortise_fs* fs, const char* name, int64_t amount) {
  fs->counters->add(fs->counters->self, mortise_c_string(name), amount);
}

static mortise_code Create(mortise_call* call, const mortise_config* config,
                           mortise_fs** made) {
  mortise_fs* fs = *made = calloc(1, sizeof *fs);
  if (!fs) return mortise_fail(call, MORTISE_RESOURCE_EXHAUSTED, 0, "memory");
  for (int i = 0; i < kOptions; ++i) {
    char digits[24] = "";
    memcpy(digits, config->options[i].value.data,
           config->options[i].value.size);
    fs->options[i] = strtoll(digits, NULL, 10);
  }
  fs->counters = config->services->find(
      config->services, mortise_c_string(MORTISE_COUNTER_SERVICE));
  pthread_mutex_init(&fs->connection, NULL);
  return MORTISE_OK;
}

static void Release(mortise_fs* fs) { free(fs); }

static uint64_t Capabilities(mortise_fs* fs) {
  return (uint64_t)fs->options[kClaims];
}

// Gives the descriptor, or -1.
static int Open(mortise_fs* fs, mortise_string path, mortise_file_info* info) {
  RoundTrip(fs, 0);
  char* name = strndup(path.data, path.size);
  const int file = name ? open(name, O_RDONLY | O_CLOEXEC) : -1;
  free(name);
  struct stat status;
  if (file < 0 || fstat(file, &status) != 0) return -1;
  info->kind =
      S_ISDIR(status.st_mode) ? MORTISE_KIND_DIRECTORY : MORTISE_KIND_FILE;
  info->size = status.st_size;
  info->modified_ns =
      status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
  return file;
}

static mortise_code Stat(mortise_call* call, mortise_fs* fs,
                         mortise_string path, uint64_t flags,
                         mortise_file_info* info) {
  const int file = Open(fs, path, info);
  if (file < 0) return mortise_fail(call, MORTISE_NOT_FOUND, 0, "no such file");
  close(file);
  return MORTISE_OK;
}

static mortise_code OpenReader(mortise_call* call, mortise_fs* fs,
                               mortise_string path,
                               const mortise_read_hints* hints,
                               mortise_reader** reader,
                               mortise_file_info* info) {
  const int file = Open(fs, path, info);
  if (file < 0) return mortise_fail(call, MORTISE_NOT_FOUND, 0, "no such file");
  *reader = malloc(sizeof **reader);
  if (!*reader) {
    close(file);
    return mortise_fail(call, MORTISE_RESOURCE_EXHAUSTED, 0, "memory");
  }
  **reader = (mortise_reader){fs, file};
  return MORTISE_OK;
}

static mortise_code ReadAt(mortise_call* call, mortise_reader* reader,
                           uint64_t offset, void* data, uint64_t size,
                           uint64_t* count) {
  mortise_fs* fs = reader->fs;
  Count(fs, "slow.calls", 1);
  if (fs->options[kStallMs] &&
      offset + size > (uint64_t)fs->options[kStallAt]) {
    Count(fs, "slow.stalls", 1);
    Sleep(fs->options[kStallMs] * 1000);
    Count(fs, "slow.stalls_ended", 1);
  }
  const ssize_t got = pread(reader->file, data, size, (off_t)offset);
  if (got < 0) return mortise_fail(call, MORTISE_UNKNOWN, 0, "pread failed");
  Count(fs, "slow.bytes", got);
  RoundTrip(fs, got);
  *count = (uint64_t)got;
  return MORTISE_OK;
}

static void ReleaseReader(mortise_reader* reader) {
  close(reader->file);
  free(reader);
}

static const mortise_fs_table kTable = {
    .struct_size = sizeof(mortise_fs_table),
    .create = Create,
    .release = Release,
    .capabilities = Capabilities,
    .stat = Stat,
    .open_reader = OpenReader,
    .read_at = ReadAt,
    .release_reader = ReleaseReader,
};

static const mortise_offer kOffer = {
    .struct_size = sizeof(mortise_offer),
    .interface_id = MORTISE_STRING(MORTISE_FS_INTERFACE),
    .name = MORTISE_STRING("slow"),
    .table = &kTable,
    .options = kOptionList,
    .option_count = kOptions,
};

static const mortise_plugin kPlugin = {
    .struct_size = sizeof(mortise_plugin),
    .abi_version = MORTISE_ABI_VERSION,
    .min_abi_version = 1,
    .id = MORTISE_STRING("org.mortise.test.slow"),
    .version = MORTISE_STRING("1"),
    .summary = MORTISE_STRING("The local disk, behind a delay"),
    .offers = &kOffer,
    .offer_count = 1,
};

const mortise_plugin* mortise_plugin_v1(void) { return &kPlugin; }
