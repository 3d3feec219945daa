// Stores that pass a case, and then cannot remove its folder.

#include <cstdlib>

#include "patching.h"

namespace mortise::broken {
namespace {

void RefuseToRemoveFiles() {
  Unclaim<MORTISE_FS_REMOVE_MANY>();
  offered.fs.remove_file = [](mortise_call* call, auto...) {
    return mortise_fail(call, MORTISE_PERMISSION_DENIED, 0, "it is locked");
  };
}

void RefuseToRemoveDirectories() {
  offered.fs.remove_directory = [](mortise_call* call, auto...) {
    return mortise_fail(call, MORTISE_INTERNAL, 0, "it is busy");
  };
}

// All instances of a process share their content, which another process lacks.
void KeepDirectoriesInProcess() {
  RefuseToRemoveDirectories();
  offered.fs.release = nullptr;
  offered.fs.create = [](auto call, auto config, mortise_fs** fs) {
    static mortise_fs* only = nullptr;
    const mortise_code code = only ? 0 : real.fs.create(call, config, &only);
    *fs = only;
    return code;
  };
}

}  // namespace

std::vector<Variant> LeftoverVariants() {
  return {
      {"files_stay", "posix", "stat/file", Rule::kRemove, RefuseToRemoveFiles},
      {"directories_stay", "posix", "stat/file", Rule::kDirectories,
       RefuseToRemoveDirectories},
      {"directories_stay_in_process", "memory", "stat/file", Rule::kDirectories,
       KeepDirectoriesInProcess},
      {"directories_stay_in_silence", "posix", "stat/file",
       Rule::kNoFalseSuccess,
       [] { offered.fs.remove_directory = [](auto...) { return 0; }; }},
      {"crashes_in_removal", "posix", "stat/file", Rule::kReturns,
       [] {
         offered.fs.remove_directory = [](auto...) -> mortise_code {
           std::abort();
         };
       },
       "crash"},
  };
}

Variant HonestWithoutRemoval() {
  return {"cannot_remove", "posix", "stat/file", Rule::kRemove, [] {
            RefuseToRemoveFiles();
            Unclaim<MORTISE_FS_REMOVE | MORTISE_FS_REMOVE_MANY>();
          }};
}

}  // namespace mortise::broken
