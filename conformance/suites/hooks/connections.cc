#include "suites/hooks/connections.h"

#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/str_split.h"
#include "mortise/sdk/text.h"

namespace mortise::conformance::hooks {
namespace {

// A process or a descriptor may go at any moment, so errors mean nothing here.
std::vector<std::filesystem::path> EntriesOf(const std::string& directory) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator next(directory, error);
       !error && next != end(next); next.increment(error)) {
    entries.push_back(next->path());
  }
  return entries;
}

// Adds what each descriptor leads to, such as "socket:[1234]".
void AddDescriptors(const std::string& process, std::set<std::string>& held) {
  std::error_code gone;
  for (const auto& link : EntriesOf(Cat("/proc/", process, "/fd"))) {
    held.insert(std::filesystem::read_symlink(link, gone));
  }
  for (const auto& thread : EntriesOf(Cat("/proc/", process, "/task"))) {
    std::ifstream children(thread / "children");
    for (std::string child; children >> child;) AddDescriptors(child, held);
  }
}

}  // namespace

std::set<std::string> EstablishedConnections() {
  constexpr size_t kStateColumn = 3;
  constexpr size_t kInodeColumn = 9;
  std::set<std::string> held;
  AddDescriptors("self", held);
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
