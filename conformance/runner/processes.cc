#include "runner/processes.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <system_error>

#include "mortise/sdk/text.h"

namespace mortise::conformance {
namespace {

constexpr size_t kOutputKept = 8192;
constexpr int kSignals[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP};
// How late a time limit may be noticed.
constexpr int kTickMilliseconds = 50;
// A signal that follows another this soon counts as the same one.
constexpr std::chrono::milliseconds kEcho(500);

int Checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

// An exception must not unwind into the runner's code, of which this process
// has a copy.
[[noreturn]] void RunChild(absl::FunctionRef<void(const Journal&)> body,
                           const Journal& journal, int output) noexcept {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const int number : kSignals) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  body(journal);
  _exit(0);
}

}  // namespace

Processes::Processes(double limit_seconds) : limit_(limit_seconds) {
  // If the parent left this ignored, no child could be waited for.
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t mask;
  sigemptyset(&mask);
  for (const int number : kSignals) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&mask, number);
  }
  signals_ =
      Checked(signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd");
  pthread_sigmask(SIG_BLOCK, &mask, &old_mask_);
}

Processes::~Processes() {
  for (const Child& child : children_) {
    if (child.pid > 0) kill(-child.pid, SIGKILL);
  }
  close(signals_);
  pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
}

void Processes::Start(absl::FunctionRef<void(const Journal&)> body,
                      std::function<void(const Ending&)> on_end) {
  Child& child = children_.emplace_back();
  int ends[2];
  Checked(pipe2(ends, O_CLOEXEC), "pipe");
  std::fflush(nullptr);
  child.pid = Checked(fork(), "fork");
  if (child.pid == 0) RunChild(body, child.journal, ends[1]);
  // On both sides, so that the group exists whichever runs first.
  setpgid(child.pid, child.pid);
  close(ends[1]);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  child.output = ends[0];
  child.start = Clock::now();
  child.on_end = std::move(on_end);
}

void Processes::Wait(size_t count) {
  while (children_.size() > count) {
    AwaitEvent();
    std::list<Child> ended;
    for (auto next = children_.begin(); next != children_.end();) {
      const auto child = next++;
      if (Reap(*child)) ended.splice(ended.end(), children_, child);
    }
    for (const Child& child : ended) child.on_end(child.ending);
  }
}

void Processes::AwaitEvent() {
  std::vector<pollfd> watched = {{signals_, POLLIN, 0}};
  for (const Child& child : children_) {
    watched.push_back({child.output, POLLIN, 0});
  }
  poll(watched.data(), watched.size(), kTickMilliseconds);

  signalfd_siginfo arrived{};
  while (read(signals_, &arrived, sizeof arrived) > 0) {
    if (arrived.ssi_signo == SIGCHLD) continue;
    // `timeout` signals both the tool and its group, and the echo must not end
    // the removal of folders that the first signal has begun.
    if (interruption_ && Clock::now() - interrupted_at_ < kEcho) continue;
    interruption_ = static_cast<int>(arrived.ssi_signo);
    interrupted_at_ = Clock::now();
    for (const Child& child : children_) kill(-child.pid, SIGKILL);
  }
  for (Child& child : children_) ReadOutput(child);
}

// One read takes all that a pipe holds, and cannot be kept busy for ever.
void Processes::ReadOutput(Child& child) {
  if (child.output < 0) return;
  char block[65536];
  const ssize_t count = read(child.output, block, sizeof block);
  if (count == 0) close(std::exchange(child.output, -1));
  if (count <= 0) return;
  std::string& output = child.ending.output;
  output.append(block, count);
  if (output.size() > kOutputKept) {
    // Whole lines go, so that no secret is cut in two and escapes redaction.
    output.erase(0, output.find('\n', output.size() - kOutputKept));
  }
}

bool Processes::Reap(Child& child) const {
  const std::chrono::duration<double> elapsed = Clock::now() - child.start;
  // Until it is reaped, no other process can have the group's id.
  siginfo_t info{};
  waitid(P_PID, child.pid, &info, WEXITED | WNOHANG | WNOWAIT);
  const bool ended = info.si_pid != 0;
  if (!ended && elapsed < limit_) return false;
  kill(-child.pid, SIGKILL);
  if (!ended) {
    child.ending.timed_out = true;
    return false;
  }
  waitpid(child.pid, &child.ending.status, 0);
  ReadOutput(child);
  if (child.output >= 0) close(child.output);
  child.ending.seconds = elapsed.count();
  child.ending.notes = child.journal.Read();
  return true;
}

}  // namespace mortise::conformance
