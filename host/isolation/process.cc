#include "isolation/process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/exit.h"

namespace mortise::host {

absl::StatusOr<std::unique_ptr<Process>> Process::Spawn(
    const std::string& helper, const std::string& plugin, Descriptor& control) {
  int ends[2];
  MORTISE_RETURN_IF_ERROR(
      CheckErrno(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)));
  control = Descriptor(ends[0]);
  const Descriptor far(ends[1]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, far.get(), kControlDescriptor);
  posix_spawn_file_actions_addclosefrom_np(&actions, kControlDescriptor + 1);
  // Ctrl-C is for the host to act on. It stays blocked until the helper has
  // come far enough to ignore it.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGINT);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  char* argv[] = {const_cast<char*>(helper.c_str()),
                  const_cast<char*>(plugin.c_str()), nullptr};
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, argv[0], &actions, &attributes, argv, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return std::make_unique<Process>(pid);
  // The code is never NOT_FOUND, which a caller would take to mean its own
  // file.
  return Error(MORTISE_UNAVAILABLE, "cannot start ", Quote(helper), ": ",
               ErrorForErrno(error).message());
}

bool Process::Reap() {
  if (fate_) return true;
  int status = 0;
  const pid_t reaped = waitpid(pid_, &status, WNOHANG);
  if (reaped == 0) return false;
  // waitpid fails if the program ignores SIGCHLD, or reaps every child itself.
  fate_ = reaped < 0 ? "ended" : DescribeExit(status);
  return true;
}

bool Process::ReapWithin(std::chrono::milliseconds limit) {
  const auto deadline = Context::Clock::now() + limit;
  while (!Reap() && Context::Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return fate_.has_value();
}

bool Process::HasEnded() {
  const MutexLock lock(mutex_);
  return Reap();
}

std::string Process::End(std::chrono::milliseconds grace) {
  const MutexLock lock(mutex_);
  if (!ReapWithin(grace)) {
    kill(pid_, SIGKILL);
    // A process that is stuck in the kernel must not hold up the host.
    if (!ReapWithin(std::chrono::seconds(5))) fate_ = "was sent SIGKILL";
  }
  return *fate_;
}

}  // namespace mortise::host
