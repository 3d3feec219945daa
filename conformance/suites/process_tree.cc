#include "suites/process_tree.h"

#include <unistd.h>

#include <fstream>

#include "mortise/sdk/text.h"

namespace mortise::conformance {
namespace {

// A process or a descriptor may go at any moment, so errors mean nothing here.
std::vector<std::filesystem::path> EntriesInProc(pid_t process,
                                                 std::string_view folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator next(
           Cat("/proc/", process, "/", folder), error);
       !error && next != end(next); next.increment(error)) {
    entries.push_back(next->path());
  }
  return entries;
}

void AddProcess(pid_t process, pid_t except, ProcessTree& tree) {
  for (auto& link : EntriesInProc(process, "fd"))
    tree.descriptors.push_back(std::move(link));
  for (const auto& thread : EntriesInProc(process, "task")) {
    ++tree.threads;
    std::ifstream children(thread / "children");
    for (pid_t child = 0; children >> child;) {
      if (child != except) AddProcess(child, except, tree);
    }
  }
}

}  // namespace

ProcessTree ReadProcessTree(pid_t except) {
  ProcessTree tree;
  AddProcess(getpid(), except, tree);
  return tree;
}

}  // namespace mortise::conformance
