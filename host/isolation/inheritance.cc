#include "isolation/inheritance.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <list>
#include <mutex>

#include "base/descriptor.h"
#include "base/per_process.h"

namespace mortise::host {
namespace {

// Every environment that has been adopted. None is freed, since a plugin may
// keep what getenv gave it.
struct Environments {
  struct Version {
    std::vector<std::string> variables;
    std::vector<char*> pointers{};
  };
  std::mutex mutex;
  std::list<Version> versions;
};

}  // namespace

std::vector<std::string> CurrentEnvironment() {
  std::vector<std::string> variables;
  for (char** each = environ; each && *each; ++each)
    variables.emplace_back(*each);
  return variables;
}

void AdoptEnvironment(std::vector<std::string> variables) {
  auto& [mutex, versions] = PerProcess<Environments>::Shared();
  const std::lock_guard lock(mutex);
  if (!versions.empty() && versions.back().variables == variables) return;
  versions.push_back({std::move(variables)});
  // The first is the one that the helper was started with. To put it in place
  // would only undo what the plugin has set for itself.
  if (versions.size() == 1) return;
  auto& [texts, pointers] = versions.back();
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  environ = pointers.data();
}

// The host cannot send it, because to read its own umask it would have to
// change it under its other threads.
void AdoptUmask() {
  const Descriptor file(
      open(Cat("/proc/", getppid(), "/status").c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return;
  char start[256];  // The umask is on the second line.
  const std::string_view status(
      start, ReadFully({}, file.get(), 0, start).value_or(0));
  constexpr std::string_view kLabel = "\nUmask:\t";
  const size_t at = status.find(kLabel);
  if (at == status.npos) return;
  mode_t mask = 0;
  const auto parsed = std::from_chars(start + at + kLabel.size(),
                                      start + status.size(), mask, 8);
  if (parsed.ec == std::errc()) umask(mask);
}

}  // namespace mortise::host
