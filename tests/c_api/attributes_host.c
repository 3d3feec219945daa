// A program in C that uses attributes, links and old versions through
// mortise_host_files. It prints what it reads back.

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "mortise/basic_call.h"
#include "mortise/host.h"

static mortise_basic_call status;
static mortise_call* call;
static const mortise_fs_table* files;
static mortise_fs* fs;

static void Check(mortise_code code) {
  if (code == MORTISE_OK) return;
  fprintf(stderr, "%s\n", status.message);
  exit(1);
}

static void PrintText(const char* label, mortise_string text) {
  printf(" %s=%.*s", label, (int)text.size, text.data);
}

// Prints the attributes in `info`, and releases what it holds.
static void PrintAndRelease(const char* name, mortise_file_info* info) {
  mortise_file_attributes found;
  mortise_read_struct(&found, sizeof found, info->attributes.data, 0);
  printf("%s:", name);
  if (found.present & MORTISE_FILE_LINK_TARGET) {
    PrintText("target", found.link_target);
  } else {
    printf(" mode=%" PRIo64, found.mode);
  }
  if ((found.present & MORTISE_FILE_METADATA) && found.metadata.count == 1)
    PrintText("step", found.metadata.items[0].value);
  printf("\n");
  mortise_release_buffer(&info->version);
  mortise_release_buffer(&info->attributes);
}

static mortise_file_info Describe(const char* uri) {
  mortise_file_info info = {.struct_size = sizeof info};
  const uint64_t flags =
      (uint64_t)MORTISE_FILE_ALL_ATTRIBUTES | MORTISE_STAT_NO_FOLLOW;
  Check(files->stat(call, fs, mortise_c_string(uri), flags, &info));
  return info;
}

static void MakeTree(mortise_host* host) {
  const mortise_pair step = {MORTISE_STRING("step"), MORTISE_STRING("1")};
  mortise_file_attributes given = {.struct_size = sizeof given,
                                   .present = MORTISE_FILE_MODE,
                                   .mode = 0700,
                                   .metadata = {&step, 1}};
  Check(files->make_directory_with(call, fs, mortise_c_string("mem:///d"),
                                   &given));

  given.present |= MORTISE_FILE_METADATA;
  given.mode = 0600;
  const mortise_write_options options = {.struct_size = sizeof options,
                                         .attributes = &given};
  Check(mortise_host_write_file(call, host, mortise_c_string("mem:///d/f"),
                                "old", 3, &options));

  given.present = 0;
  Check(files->make_link(call, fs, mortise_c_string("mem:///link"),
                         mortise_c_string("d/f"), &given, MORTISE_NO_REPLACE));
}

// Replaces the file, and then reads what it held before.
static void ReadOldVersion(mortise_host* host) {
  const mortise_string uri = MORTISE_STRING("mem:///d/f");
  mortise_file_info before = Describe(uri.data);
  const mortise_file_attributes* attributes = before.attributes.data;
  Check(mortise_host_write_file(call, host, uri, "new", 3, NULL));

  mortise_reader* reader = NULL;
  mortise_file_info info = {.struct_size = sizeof info};
  Check(files->open_version(call, fs, uri, attributes->version_id, NULL,
                            &reader, &info));
  char content[8] = "";
  uint64_t count = 0;
  Check(files->read_at(call, reader, 0, content, sizeof content - 1, &count));
  files->release_reader(reader);
  mortise_release_buffer(&info.version);
  PrintAndRelease(content, &before);
}

int main(void) {
  call = mortise_basic_call_init(&status);
  mortise_host* host = NULL;
  Check(mortise_host_create(call, NULL, &host));
  Check(mortise_host_discover(call, host, MORTISE_LOAD_ON_DEMAND));
  Check(mortise_host_set_option(call, host, mortise_c_string("mem"),
                                mortise_c_string("old_versions"),
                                mortise_c_string("4")));
  Check(mortise_host_files(call, host, &files, &fs));

  MakeTree(host);
  ReadOldVersion(host);
  const mortise_file_attributes wider = {
      .struct_size = sizeof wider, .present = MORTISE_FILE_MODE, .mode = 0750};
  Check(
      files->set_attributes(call, fs, mortise_c_string("mem:///d"), &wider, 0));
  mortise_file_info info = Describe("mem:///d");
  PrintAndRelease("d", &info);
  info = Describe("mem:///link");
  PrintAndRelease("link", &info);

  // The table has every slot, and refuses what this store does not claim.
  const mortise_sign_options how = {sizeof how, MORTISE_STRING("GET"), 60};
  const mortise_string root = MORTISE_STRING("mem:///");
  mortise_buffer url = {0};
  if (files->sign_url(call, fs, root, &how, &url) == MORTISE_UNIMPLEMENTED &&
      files->make_bucket(call, fs, root) == MORTISE_UNIMPLEMENTED) {
    printf("refused\n");
  }
  files->release(fs);
  mortise_host_release(host);
  return 0;
}
