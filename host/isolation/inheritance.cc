#include "isolation/inheritance.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <list>

#include "base/descriptor.h"
#include "base/mutex.h"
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
  Mutex mutex;
  std::list<Version> versions ABSL_GUARDED_BY(mutex);
};

}  // namespace

std::vector<std::string> CurrentEnvironment() {
  std::vector<std::string> variables;
  for (char** each = environ; each && *each; ++each)
    variables.emplace_back(*each);
  return variables;
}

void AdoptEnvironment(std::vector<std::string> variables) {
  Environments& all = PerProcess<Environments>::Shared();
  const MutexLock lock(all.mutex);
  std::list<Environments::Version>& versions = all.versions;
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

// The helper reads the umask from /proc. The host cannot send it, because
// umask() reads the mask only by changing it, which would affect its other
// threads.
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
