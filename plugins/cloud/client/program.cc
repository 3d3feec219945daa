#include "client/program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/descriptor.h"
#include "base/exit.h"

namespace mortise::cloud {

absl::StatusOr<std::string> OutputOf(const Context& context,
                                     const std::string& command) {
  int ends[2];
  MORTISE_RETURN_IF_ERROR(CheckErrno(pipe2(ends, O_CLOEXEC)));
  const Descriptor output(ends[0]);
  Descriptor far(ends[1]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, far.get(), STDOUT_FILENO);
  // Standard input may be the very file that is being uploaded.
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null",
                                   O_RDONLY, 0);
  const char* argv[] = {"/bin/sh", "-c", command.c_str(), nullptr};
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &actions, nullptr,
                                const_cast<char**>(argv), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error) return ErrorForErrno(error);
  far = Descriptor();

  auto text = ReadToEnd(context, output.get(), 1 << 20);
  int status = 0;  // It stays so if the host reaps every child itself.
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (text.ok() && !context.Check().ok()) text = context.Check();
    if (!text.ok()) kill(child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (!text.ok() || status == 0) return text;
  return Error(MORTISE_UNAUTHENTICATED, "it ", DescribeExit(status));
}

}  // namespace mortise::cloud
