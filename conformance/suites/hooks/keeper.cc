#include "suites/hooks/keeper.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <system_error>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/urls.h"

namespace mortise::conformance::hooks {
namespace {

constexpr std::string_view kSetupError = "setup error: ";

// The bits of the keeper's exit status.
constexpr int kNotRestored = 1;
constexpr int kCaseEndedInHook = 2;

std::string StepOf(Hook hook) {
  return Cat(kSetupError, "--hook=", NameOf(hook));
}

// A request has the hook and then its variables. A reply has the fields of an
// Execution. A NUL parts the fields.
using Message = std::vector<std::string>;

bool Send(int socket, const Message& message) {
  const std::string packet = absl::StrJoin(message, std::string(1, '\0'));
  return send(socket, packet.data(), packet.size(), MSG_NOSIGNAL) >= 0;
}

// Gives no field once the other side has gone.
Message Receive(int socket) {
  std::string packet(64 << 10, '\0');
  ssize_t size = 0;
  while ((size = recv(socket, packet.data(), packet.size(), 0)) < 0 &&
         errno == EINTR) {
  }
  if (size <= 0) return {};
  packet.resize(size);
  return absl::StrSplit(packet, '\0');
}

void ReportUnrestored(Hook undoing, const Execution& execution) {
  std::string text = Cat("mortise check: ", StepOf(undoing), " ",
                         execution.failure, ", so the store is not restored\n");
  const std::string output = BlankUrisIn(execution.out + execution.err);
  for (const auto line : absl::StrSplit(output, '\n', absl::SkipEmpty())) {
    text += Cat("  ", Printable({line.data(), line.size()}), "\n");
  }
  std::fputs(text.c_str(), stderr);
}

}  // namespace

void FailSetup(Hook hook, std::string_view expected, std::string_view actual) {
  Fail(StepOf(hook), expected, actual);
}

Keeper::Keeper(Commands commands, double timeout_seconds)
    : commands_(std::move(commands)), limit_(timeout_seconds / 2) {}

void Keeper::Begin() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    throw std::system_error(errno, std::generic_category(), "socketpair");
  }
  socket_ = Descriptor(ends[0]);
  const Descriptor own_end(ends[1]);
  process_ = fork();
  if (process_ < 0) {
    throw std::system_error(errno, std::generic_category(), "fork");
  }
  if (process_ > 0) return;
  // Out of the reach of signals for the tool's process group. Those that ask a
  // process to stop stay blocked, as the runner has them.
  setsid();
  socket_ = Descriptor();
  [&]() noexcept { _exit(Serve(own_end.get())); }();
}

// A hook that is running when the case ends is left to finish. Killing it could
// leave a server down, or a command on another machine racing its undoing.
int Keeper::Serve(int socket) const {
  int status = 0;
  std::optional<Hook> owed;
  Message variables;
  const auto run = [&](Hook hook) {
    Message all = variables;
    all.push_back(Cat("MORTISE_HOOK=", NameOf(hook)));
    return Execute(commands_.at(hook), std::move(all), limit_);
  };
  for (Message request; !(request = Receive(socket)).empty();) {
    const auto hook = static_cast<Hook>(std::stoi(request[0]));
    variables.assign(request.begin() + 1, request.end());
    // Even a hook that fails may have done half of its work.
    if (UndoingOf(hook)) owed = UndoingOf(hook);
    Execution execution = run(hook);
    if (hook == owed && execution.failure.empty()) owed.reset();
    std::erase(execution.out, '\0');
    std::erase(execution.err, '\0');
    if (!Send(socket, {execution.failure, execution.out, execution.err})) {
      status |= kCaseEndedInHook;
    }
  }
  if (!owed) return status;
  const Execution execution = run(*owed);
  if (execution.failure.empty()) return status;
  ReportUnrestored(*owed, execution);
  return status | kNotRestored;
}

void Keeper::End(Result& result) {
  shutdown(socket_.get(), SHUT_RDWR);
  socket_ = Descriptor();
  int ending = 0;
  while (waitpid(process_, &ending, 0) < 0 && errno == EINTR) {
  }
  const int status = WIFEXITED(ending) ? WEXITSTATUS(ending) : kNotRestored;
  Breach& breach = result.breach;
  if (result.outcome == Outcome::kTimeout && (status & kCaseEndedInHook)) {
    breach.step = Cat(kSetupError, "waiting for a hook");
  }
  if ((status & kNotRestored) && !result.bad()) {
    result.outcome = Outcome::kFail;
    breach = {std::nullopt, Cat(kSetupError, "undoing a hook"),
              "the store is restored", "it is not"};
  }
  if (breach.step.starts_with(kSetupError)) breach.rule.reset();
  spoiled_ |= (status & kNotRestored) != 0;
  for (const Hook restoring : {Hook::kUnfill, Hook::kAllow, Hook::kRestart}) {
    spoiled_ |= breach.step == StepOf(restoring);
  }
}

std::string Keeper::Run(Hook hook, std::string_view uri,
                        std::string_view path) const {
  Send(socket_.get(),
       {Cat(static_cast<int>(hook)), Cat("MORTISE_HOOK_URI=", uri),
        Cat("MORTISE_HOOK_PATH=", path), Cat("MORTISE_HOOK_PID=", getpid())});
  const Message reply = Receive(socket_.get());
  if (reply.size() < 3) FailSetup(hook, "it runs", "its parent was killed");
  // This becomes the case's output, which is shown if the case fails. A hook
  // with no effect may well have said why.
  const bool is_count = hook == Hook::kHandles && reply[0].empty();
  std::fputs(Cat(is_count ? "" : reply[1], reply[2]).c_str(), stderr);
  if (!reply[0].empty()) {
    FailSetup(hook, "it exits with status 0", Cat("it ", reply[0]));
  }
  return reply[1];
}

}  // namespace mortise::conformance::hooks
