#include "report/machine.h"

#include <sys/utsname.h>

#include <fstream>

#include "base/allowance.h"
#include "mortise/sdk/text.h"

namespace mortise::conformance {
namespace {

// Gives the value of the first line `key: value` or `key="value"`, or "".
std::string ValueInFile(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(key)) continue;
    const size_t start = line.find_first_not_of(" \t:=\"'", key.size());
    if (start == line.npos) return "";
    return line.substr(start, line.find_last_not_of(" \"'") + 1 - start);
  }
  return "";
}

// Linux gives no name for a 64-bit Arm processor, only its maker's numbers.
std::string ProcessorName() {
  constexpr char kFile[] = "/proc/cpuinfo";
  std::string name = ValueInFile(kFile, "model name");
  if (!name.empty()) return name;
  const std::string part = ValueInFile(kFile, "CPU part");
  if (part.empty()) return "";
  return Cat("implementer ", ValueInFile(kFile, "CPU implementer"), ", part ",
             part);
}

}  // namespace

Machine Machine::Here() {
  utsname names{};
  uname(&names);
  const Allowance allowance = Allowance::Now();
  return {.system = Cat(+names.sysname, " ", +names.release),
          .distribution = ValueInFile("/etc/os-release", "PRETTY_NAME"),
          .architecture = names.machine,
          .processor = ProcessorName(),
          .cores = allowance.processors,
          .memory_bytes = allowance.memory_bytes};
}

}  // namespace mortise::conformance
