#include "suites/hooks/connections.h"

#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/str_split.h"
#include "mortise/sdk/text.h"
#include "suites/process_tree.h"

namespace mortise::conformance::hooks {

std::set<std::string> EstablishedConnections() {
  constexpr size_t kStateColumn = 3;
  constexpr size_t kInodeColumn = 9;
  // What each descriptor leads to, such as "socket:[1234]".
  std::set<std::string> held;
  std::error_code gone;
  for (const auto& link : ReadProcessTree().descriptors)
    held.insert(std::filesystem::read_symlink(link, gone));
  std::set<std::string> established;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream rows(table);
    for (std::string row; std::getline(rows, row);) {
      const std::vector<std::string> columns =
          absl::StrSplit(row, ' ', absl::SkipEmpty());
      if (columns.size() > kInodeColumn && columns[kStateColumn] == "01" &&
          held.contains(Cat("socket:[", columns[kInodeColumn], "]"))) {
        established.insert(columns[kInodeColumn]);
      }
    }
  }
  return established;
}

}  // namespace mortise::conformance::hooks
