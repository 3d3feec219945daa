#include "support/sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "mortise/sdk/text.h"

namespace mortise {
namespace {

namespace fs = std::filesystem;

std::vector<char*> Pointers(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words)
    pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

TempDir::TempDir()
    : path_(fs::canonical(fs::temp_directory_path()) / "mortise-test-XXXXXX"),
      owner_(getpid()) {
  if (!mkdtemp(path_.data())) throw std::runtime_error("cannot make " + path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  if (getpid() == owner_) fs::remove_all(path_, ignored);
}

void Put(const std::string& path, std::string_view content) {
  fs::create_directories(fs::path(path).parent_path());
  if (!(std::ofstream(path, std::ios::binary) << content << std::flush)) {
    throw std::runtime_error("cannot write " + path);
  }
}

std::string Get(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  file.exceptions(std::ios::badbit);  // Or a failed read passes for the end.
  std::string content;
  for (std::string piece(1 << 16, '\0'); file;) {
    file.read(piece.data(), std::ssize(piece));
    content.append(piece, 0, file.gcount());
  }
  return content;
}

std::vector<std::string> Names(const std::string& directory) {
  std::vector<std::string> names;
  for (const auto& entry : fs::recursive_directory_iterator(directory)) {
    names.push_back(entry.path().lexically_relative(directory));
  }
  std::sort(names.begin(), names.end());
  return names;
}

int WaitForExit(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) throw std::runtime_error("cannot wait for a child");
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

Outcome RunProgram(const std::vector<std::string>& argv,
                   const RunOptions& options) {
  const TempDir streams;
  Put(streams / "in", options.input);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 0, (streams / "in").c_str(),
                                   O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, 1, (streams / "out").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&actions, 2, (streams / "err").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  if (!options.directory.empty()) {
    posix_spawn_file_actions_addchdir_np(&actions, options.directory.c_str());
  }
  // Whatever started the tests may have ignored SIGINT, as a shell's & does.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> environment = options.environment;
  for (char** variable = environ; *variable; ++variable) {
    const std::string inherited = *variable;
    const std::string name = inherited.substr(0, inherited.find('=') + 1);
    if (std::none_of(options.environment.begin(), options.environment.end(),
                     [&](const std::string& given) {
                       return given.starts_with(name);
                     })) {
      environment.push_back(inherited);
    }
  }
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, argv[0].c_str(), &actions, &attributes,
                   Pointers(argv).data(), Pointers(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error) throw std::runtime_error("cannot run " + argv[0]);
  const int status = WaitForExit(child);
  return {status, Get(streams / "out"), Get(streams / "err")};
}

bool EnterMountNamespace() {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  if (unshare(CLONE_NEWNS) != 0) {
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return false;
    std::ofstream("/proc/self/setgroups") << "deny";
    std::ofstream("/proc/self/uid_map") << Cat("0 ", user, " 1");
    std::ofstream("/proc/self/gid_map") << Cat("0 ", group, " 1");
  }
  return mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0;
}

std::string InSourceTree(std::string_view relative_path) {
  return Cat(MORTISE_SOURCE_DIRECTORY "/", relative_path);
}
std::string Built(std::string_view relative_path) {
  return Cat(fs::canonical(MORTISE_BUILD_DIRECTORY).string(), "/",
             relative_path);
}
std::string Tool() { return Built("bin/mortise"); }
std::string BundledPlugin(std::string_view name) {
  return Built(Cat("lib/mortise/", name, ".so"));
}
size_t CountBundledPlugins() {
  const std::vector<std::string> names = Names(Built("lib/mortise"));
  return std::ranges::count_if(names, [](const std::string& name) {
    return name.ends_with(".so") && !name.starts_with("examples/");
  });
}
std::string TestPlugin(std::string_view name) {
  return Built(Cat("tests/plugins/", name, ".so"));
}

}  // namespace mortise
