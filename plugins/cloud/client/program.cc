#include "client/program.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "formats/text.h"

namespace mortise::cloud {
namespace {

// Reads a pipe until its other end is closed.
absl::StatusOr<std::string> ReadPipe(const Context& context, int pipe) {
  std::string text;
  while (text.size() <= kMiB) {
    MORTISE_RETURN_IF_ERROR(context.Check());
    pollfd wanted{pipe, POLLIN, 0};
    if (poll(&wanted, 1, 50) <= 0) continue;
    char piece[4096];
    const ssize_t count = read(pipe, piece, sizeof piece);
    if (count == 0) return text;
    if (count > 0) text.append(piece, count);
    if (count < 0 && errno != EINTR) return ErrorForErrno(errno);
  }
  return Error(MORTISE_RESOURCE_EXHAUSTED, "it has more than ", kMiB, " bytes");
}

absl::Status ErrorForExit(int status) {
  if (WIFEXITED(status)) {
    return Error(MORTISE_UNAUTHENTICATED, "it exited with status ",
                 WEXITSTATUS(status));
  }
  const char* name = sigabbrev_np(WTERMSIG(status));
  return Error(MORTISE_UNAUTHENTICATED, "it was killed by ",
               name ? Cat("SIG", name) : Cat("signal ", WTERMSIG(status)));
}

}  // namespace

absl::StatusOr<std::string> OutputOf(const Context& context,
                                     const std::string& command) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return ErrorForErrno(errno);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  // Standard input may be the very file that is being uploaded.
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null",
                                   O_RDONLY, 0);
  const char* argv[] = {"/bin/sh", "-c", command.c_str(), nullptr};
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &actions, nullptr,
                                const_cast<char**>(argv), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  auto text = error ? ErrorForErrno(error) : ReadPipe(context, ends[0]);
  close(ends[0]);
  if (error) return text;
  int status = 0;  // It stays so if the host reaps every child itself.
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (text.ok() && !context.Check().ok()) text = context.Check();
    if (!text.ok()) kill(child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (!text.ok() || status == 0) return text;
  return ErrorForExit(status);
}

}  // namespace mortise::cloud
