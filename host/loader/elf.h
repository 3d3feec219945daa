#ifndef MORTISE_HOST_LOADER_ELF_H_
#define MORTISE_HOST_LOADER_ELF_H_

#include <string>
#include <vector>

#include "mortise/sdk/status.h"

namespace mortise::host {

struct ElfFacts {
  std::vector<std::string> needs;
  std::vector<std::string> exports;
  std::vector<std::string> imports;
  std::string glibc;
  // A library that was stripped of its section headers shows none of the above.
  bool has_symbols = false;
};

// Reads a shared library without running it. It refuses what dlopen would crash
// on or misdescribe: a truncated file, or one for another processor.
absl::StatusOr<ElfFacts> ReadElf(const std::string& path);

}  // namespace mortise::host

#endif  // MORTISE_HOST_LOADER_ELF_H_
