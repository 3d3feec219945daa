#include "mounted.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <filesystem>

namespace mortise {

Mounted::Mounted(const std::string& uri, const Words& flags) {
  std::filesystem::create_directory(path());
  Words words = {Tool(), "mount", "-o", "durable=false", uri, path()};
  words.insert(words.end(), flags.begin(), flags.end());
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  const Descriptor log_file = OpenAt(scratch_ / "log", O_WRONLY | O_CREAT);
  child_ = fork();
  if (child_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);  // A test that dies leaves no mount.
    std::signal(SIGINT, SIG_DFL);
    std::signal(SIGHUP, SIG_DFL);
    dup2(log_file.get(), STDERR_FILENO);
    execv(argv[0], argv.data());
    _exit(127);
  }
  while (!mounted()) {
    if (waitpid(child_, nullptr, WNOHANG) != 0) throw std::runtime_error(log());
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

Mounted::~Mounted() {
  if (child_ == 0) return;
  EXPECT_EQ(Stop(SIGTERM), 0) << log();
}

bool Mounted::mounted() const {
  return Get("/proc/self/mounts").find(path() + " fuse.mortise") !=
         std::string::npos;
}

int Mounted::Stop(int signal) {
  kill(child_, signal);
  const int status = WaitForExit(std::exchange(child_, 0));
  if (mounted()) {
    ADD_FAILURE() << "it is still mounted: " << log();
    RunProgram({"fusermount3", "-uz", path()});
  }
  return status;
}

std::string Mounted::Shell(const std::string& script) const {
  const Outcome outcome =
      RunProgram({"bash", "-euo", "pipefail", "-c", script},
                 {.environment = {"LC_ALL=C"}, .directory = path()});
  EXPECT_EQ(outcome.status, 0) << script << "\n" << outcome.out << log();
  EXPECT_EQ(outcome.err, "") << script;
  return outcome.out;
}

void LocalMount::Start(const std::string& uri, Words flags) {
  // Whatever is remembered then stays so, however slow the machine.
  flags.push_back("--cache-seconds=600");
  mount_.emplace(uri, flags);
}

void LocalMount::StartWithout(uint64_t capabilities) {
  Start("limited://" + store_.path(),
        {"--dso", TestPlugin("limited"), "-o", Cat("lacks=", capabilities)});
}

Descriptor OpenAt(const std::string& path, int flags) {
  return Must(Descriptor::Check(open(path.c_str(), flags | O_CLOEXEC, 0644)));
}

int OpenError(const std::string& path, int flags) {
  const Descriptor file(open(path.c_str(), flags | O_CLOEXEC, 0644));
  return ErrnoAfter(file.get());
}

int WriteTo(const Descriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file.get(), bytes.data(), bytes.size());
    if (count < 0) return errno;
    bytes.remove_prefix(count);
  }
  return 0;
}

int Close(Descriptor& file) { return ErrnoAfter(close(file.Detach())); }

int CloseCopy(const Descriptor& file) {
  Descriptor copy(fcntl(file.get(), F_DUPFD_CLOEXEC, 0));
  return Close(copy);
}

std::string ReadFrom(const Descriptor& file, off_t offset, size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(Must(ReadFully(kForever, file.get(), offset, bytes)));
  return bytes;
}

int64_t SizeAt(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_size : -1;
}

void PlantTree(const std::string& directory) {
  uint64_t seed = 0;
  for (const size_t size : {0, 1, 4096, 70'001, 1'300'000})
    Put(Cat(directory, "/sizes/", size), Noise(size, ++seed));
  for (const char* name : {"a b", "100%", "why?#", "é", "-x", "deep/er/est"})
    Put(Cat(directory, "/names/", name), name);
  std::filesystem::create_directory(directory + "/empty");
}

}  // namespace mortise
