#include "base/allowance.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/descriptor.h"

namespace mortise {
namespace {

using Fields = std::vector<std::string>;

// glibc reserves this much address space for the heap of a new thread.
constexpr int64_t kArenaBytes = int64_t{64} << 20;
// What a thread that moves a file's bytes keeps resident.
constexpr int64_t kWorkingBytes = int64_t{2} << 20;
// To count a user's tasks we must look at every process. Under a limit as high
// as this, no pool comes near it, so we do not count.
constexpr int64_t kAmpleTasks = 8192;

// The parts of a file between separators. A file that cannot be read has none.
Fields FieldsOfFile(const std::string& path, const char* separators) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return {};
  return absl::StrSplit(ReadToEnd({}, file.get(), 16 << 20).value_or(""),
                        absl::ByAnyChar(separators), absl::SkipEmpty());
}

// Gives nothing for "max" and for -1, which both mean that there is no limit.
std::optional<int64_t> NumberInFile(const std::string& path, size_t index = 0) {
  const Fields words = FieldsOfFile(path, " \n");
  int64_t number = 0;
  if (index < words.size() && absl::SimpleAtoi(words[index], &number) &&
      number >= 0) {
    return number;
  }
  return std::nullopt;
}

bool ListHas(const std::string& list, const std::string& item) {
  const Fields items = absl::StrSplit(list, ',');
  return std::count(items.begin(), items.end(), item) > 0;
}

// Reduces `value` to `bound` if it is higher. A negative bound counts as 0.
void Lower(int64_t& value, int64_t bound) {
  value = std::min(value, std::max<int64_t>(bound, 0));
}

// The control groups that the process is in, of version 1 or 2.
class ControlGroups {
 public:
  explicit ControlGroups(const std::string& proc) {
    for (const std::string& line : FieldsOfFile(proc + "/self/cgroup", "\n")) {
      Fields membership = absl::StrSplit(line, absl::MaxSplits(':', 2));
      if (membership.size() == 3) memberships_.push_back(std::move(membership));
    }
    for (const std::string& line :
         FieldsOfFile(proc + "/self/mountinfo", "\n")) {
      if (line.find(" - cgroup") == line.npos) continue;
      const Fields words = absl::StrSplit(line, ' ');
      if (words.size() < 10) continue;
      Hierarchy& hierarchy = hierarchies_.emplace_back();
      absl::CUnescape(words[3], &hierarchy.root);
      absl::CUnescape(words[4], &hierarchy.directory);
      hierarchy.unified = words[words.size() - 3] == "cgroup2";
      hierarchy.controllers = words.back();
    }
  }

  // The folders of the process's own group for a controller, and of each group
  // above it that can be seen. The limits of all of them apply.
  Fields FoldersFor(const std::string& controller) const {
    Fields folders;
    for (const Fields& membership : memberships_) {
      const bool unified = membership[1].empty();
      if (!unified && !ListHas(membership[1], controller)) continue;
      for (const Hierarchy& hierarchy : hierarchies_) {
        if (unified ? hierarchy.unified
                    : ListHas(hierarchy.controllers, controller)) {
          AddFolders(hierarchy, membership[2], folders);
        }
      }
    }
    return folders;
  }

 private:
  struct Hierarchy {
    // The group that is mounted. In a container, that is the container's own.
    std::string root;
    std::string directory;
    std::string controllers;
    bool unified = false;
  };

  static void AddFolders(const Hierarchy& hierarchy, std::string group,
                         Fields& folders) {
    if (hierarchy.root != "/") {
      if (!(group + "/").starts_with(hierarchy.root + "/")) return;
      group.erase(0, hierarchy.root.size());
    }
    if (group.starts_with("/..")) return;
    for (; group.size() > 1 && group[0] == '/'; group.resize(group.rfind('/')))
      folders.push_back(hierarchy.directory + group);
    folders.push_back(hierarchy.directory);
  }

  // Each has three fields: a number, the controllers and a path.
  std::vector<Fields> memberships_;
  std::vector<Hierarchy> hierarchies_;
};

void ApplyControlGroups(const std::string& proc, Allowance& allowance) {
  const ControlGroups groups(proc);
  for (const std::string& folder : groups.FoldersFor("cpu")) {
    auto quota = NumberInFile(folder + "/cpu.max");
    const bool unified = quota.has_value();
    if (!unified) quota = NumberInFile(folder + "/cpu.cfs_quota_us");
    if (!quota) continue;
    const auto period = unified ? NumberInFile(folder + "/cpu.max", 1)
                                : NumberInFile(folder + "/cpu.cfs_period_us");
    if (period > 0) Lower(allowance.processors, (*quota - 1) / *period + 1);
  }
  for (const std::string& folder : groups.FoldersFor("memory")) {
    for (const char* name :
         {"/memory.max", "/memory.high", "/memory.limit_in_bytes"}) {
      if (const auto most = NumberInFile(folder + name))
        Lower(allowance.memory_bytes, *most);
    }
  }
  for (const std::string& folder : groups.FoldersFor("pids")) {
    if (const auto most = NumberInFile(folder + "/pids.max")) {
      Lower(allowance.spare_tasks,
            *most - NumberInFile(folder + "/pids.current").value_or(0));
    }
  }
}

int64_t SoftLimit(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return static_cast<int64_t>(
      std::min<rlim_t>(limit.rlim_cur, Allowance::kUnlimited));
}

// Adds up `weigh` over the entries of a folder whose names are numbers.
int64_t SumOverNumbered(const std::string& folder,
                        absl::FunctionRef<int64_t(const char*)> weigh) {
  DIR* const directory = opendir(folder.c_str());
  if (!directory) return 0;
  int64_t sum = 0;
  while (const dirent* entry = readdir(directory)) {
    if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
      sum += weigh(entry->d_name);
  }
  closedir(directory);
  return sum;
}

int64_t CountOpenDescriptors(const std::string& proc) {
  const std::string folder = proc + "/self/fd";
  // Since Linux 6.2 the count is the folder's size.
  struct stat status {};
  if (stat(folder.c_str(), &status) == 0 && status.st_size > 0)
    return status.st_size;
  return SumOverNumbered(folder, [](const char*) { return 1; });
}

// RLIMIT_NPROC counts the threads of all the user's processes.
int64_t CountTasksOfUser(const std::string& proc) {
  return SumOverNumbered(proc, [&, user = getuid()](const char* pid) {
    struct stat tasks {};
    const bool own = stat(Cat(proc, "/", pid, "/task").c_str(), &tasks) == 0 &&
                     tasks.st_uid == user;
    return own ? static_cast<int64_t>(tasks.st_nlink) - 2 : 0;
  });
}

void ApplyResourceLimits(const std::string& proc, Allowance& allowance) {
  // The second of each pair is the column of statm that the limit applies to.
  for (const auto& [resource, column] :
       {std::pair(RLIMIT_AS, 0), std::pair(RLIMIT_DATA, 5)}) {
    const int64_t most = SoftLimit(resource);
    if (most == Allowance::kUnlimited) continue;
    const int64_t pages =
        NumberInFile(proc + "/self/statm", column).value_or(0);
    Lower(allowance.memory_bytes, most);
    Lower(allowance.spare_address_bytes, most - pages * sysconf(_SC_PAGESIZE));
  }
  Lower(allowance.spare_descriptors,
        SoftLimit(RLIMIT_NOFILE) - CountOpenDescriptors(proc));
  if (getuid() == 0) return;  // The limit on tasks does not apply to root.
  const int64_t tasks = SoftLimit(RLIMIT_NPROC);
  Lower(allowance.spare_tasks,
        tasks < kAmpleTasks ? tasks - CountTasksOfUser(proc) : tasks);
}

int64_t StackBytes() {
  pthread_attr_t attributes;
  size_t size = 0;
  if (pthread_getattr_default_np(&attributes) == 0) {
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_destroy(&attributes);
  }
  return static_cast<int64_t>(size);
}

}  // namespace

Allowance Allowance::Now(const std::string& proc) {
  Allowance allowance;
  cpu_set_t usable;
  allowance.processors = sched_getaffinity(0, sizeof usable, &usable) == 0
                             ? CPU_COUNT(&usable)
                             : sysconf(_SC_NPROCESSORS_ONLN);
  allowance.memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  ApplyControlGroups(proc, allowance);
  ApplyResourceLimits(proc, allowance);
  allowance.processors = std::max<int64_t>(allowance.processors, 1);
  return allowance;
}

size_t Allowance::Threads(size_t wanted, int64_t descriptors_each) const {
  int64_t most =
      std::min({spare_tasks / 2, memory_bytes / 4 / kWorkingBytes,
                spare_address_bytes / 3 / (StackBytes() + kArenaBytes)});
  if (descriptors_each > 0)
    Lower(most, spare_descriptors / 2 / descriptors_each);
  return std::max<size_t>(std::min<size_t>(wanted, most), 1);
}

int64_t Allowance::Sockets() const {
  return std::max<int64_t>(spare_descriptors / 4, 1);
}

int64_t Allowance::BufferBytes() const {
  return std::min(memory_bytes, spare_address_bytes) / 4;
}

void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace mortise
