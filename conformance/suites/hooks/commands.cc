#include "suites/hooks/commands.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/descriptor.h"
#include "base/exit.h"

namespace mortise::conformance::hooks {
namespace {

// In the order of Hook.
constexpr const char* kNames[] = {"fill",  "unfill",  "deny",
                                  "allow", "restart", "handles"};

// A stream of a command. It is a file in memory: a pipe would break a server
// that outlives the command, and the disk may be the one that has been filled.
class Capture {
 public:
  int fd() const { return file_.get(); }
  off_t size() const { return lseek(fd(), 0, SEEK_END); }

  // Whole lines only, so that no secret is cut in two and escapes redaction.
  std::string Tail() const {
    constexpr off_t kKept = 3000;
    const off_t start = std::max<off_t>(size() - kKept, 0);
    std::string text(kKept, '\0');
    text.resize(std::max<ssize_t>(pread(fd(), text.data(), kKept, start), 0));
    if (start > 0) text.erase(0, text.find('\n'));
    return text;
  }

 private:
  Descriptor file_{memfd_create("hook", MFD_CLOEXEC)};
};

absl::StatusOr<pid_t> Spawn(const std::string& command,
                            std::vector<std::string> variables,
                            const Capture& out, const Capture& err) {
  std::vector<char*> environment;
  for (char** inherited = environ; *inherited; ++inherited) {
    const std::string_view text = *inherited;
    const auto replaces = [&](std::string_view given) {
      return given.starts_with(text.substr(0, text.find('=') + 1));
    };
    if (std::ranges::none_of(variables, replaces)) {
      environment.push_back(*inherited);
    }
  }
  for (std::string& given : variables) environment.push_back(given.data());
  environment.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&files);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
  };
  if (out.fd() < 0 || err.fd() < 0) return ErrorForErrno(EMFILE);
  posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, out.fd(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, err.fd(), STDERR_FILENO);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  const char* const words[] = {"sh", "-c", command.c_str(), nullptr};
  pid_t shell = 0;
  const int error = posix_spawn(&shell, "/bin/sh", &files, &attributes,
                                const_cast<char**>(words), environment.data());
  if (error != 0) return ErrorForErrno(error);
  return shell;
}

}  // namespace

std::string_view NameOf(Hook hook) { return kNames[static_cast<int>(hook)]; }

std::optional<Hook> UndoingOf(Hook hook) {
  if (hook == Hook::kFill) return Hook::kUnfill;
  if (hook == Hook::kDeny) return Hook::kAllow;
  return std::nullopt;
}

absl::StatusOr<Commands> ParseCommands(const std::vector<std::string>& flags) {
  Commands commands;
  for (const std::string& flag : flags) {
    const size_t equals = flag.find('=');
    const std::string name = flag.substr(0, equals);
    const auto* const found = std::ranges::find(kNames, name);
    if (found == std::end(kNames)) {
      return Error(MORTISE_INVALID_ARGUMENT, "--hook: no hook is named ",
                   Quote(name), "; write NAME=COMMAND, with one of ",
                   absl::StrJoin(kNames, ", "));
    }
    if (equals == flag.npos ||
        flag.find_first_not_of(" \t\r\n", equals + 1) == flag.npos) {
      return Error(MORTISE_INVALID_ARGUMENT, "--hook=", name,
                   " has no command; write --hook=", name, "=COMMAND");
    }
    const auto hook = static_cast<Hook>(found - std::begin(kNames));
    if (!commands.emplace(hook, flag.substr(equals + 1)).second) {
      return Error(MORTISE_INVALID_ARGUMENT, "--hook=", name,
                   " is given twice");
    }
  }
  for (const Hook first : {Hook::kFill, Hook::kDeny}) {
    const Hook second = UndoingOf(first).value_or(first);
    if (commands.contains(first) != commands.contains(second)) {
      return Error(MORTISE_INVALID_ARGUMENT, "--hook=", NameOf(first),
                   " and --hook=", NameOf(second),
                   ", which undoes it, go together");
    }
  }
  return commands;
}

Execution Execute(const std::string& command,
                  std::vector<std::string> variables,
                  std::chrono::duration<double> limit) {
  constexpr off_t kMostOutput = 16 << 20;
  const Capture out;
  const Capture err;
  const auto start = std::chrono::steady_clock::now();
  const absl::StatusOr<pid_t> shell =
      Spawn(command, std::move(variables), out, err);
  if (!shell.ok()) {
    return {Cat("could not be started: ", shell.status().message()), "", ""};
  }
  std::string failure;
  int status = 0;
  while (waitpid(*shell, &status, failure.empty() ? WNOHANG : 0) == 0) {
    if (std::chrono::steady_clock::now() - start > limit) {
      failure = absl::StrFormat(
          "was still running after %.1f s, which is half of --timeout",
          limit.count());
    } else if (out.size() + err.size() > kMostOutput) {
      failure = "printed more than 16 MiB";
    }
    if (!failure.empty()) kill(-*shell, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  if (failure.empty() && status != 0) failure = DescribeExit(status);
  return {failure, out.Tail(), err.Tail()};
}

}  // namespace mortise::conformance::hooks
