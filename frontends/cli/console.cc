#include "console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "absl/strings/str_split.h"
#include "base/descriptor.h"

namespace mortise::cli {
namespace {

std::atomic<bool> stopped = false;
std::atomic<int> stop_signal = 0;

void Stop(int signal) {
  stop_signal = signal;
  stopped = true;
}

void PrintError(std::string_view text) {
  WriteAll({}, STDERR_FILENO, text).IgnoreError();
}

}  // namespace

Console::Console() : context_(&stopped), is_terminal_(isatty(STDOUT_FILENO)) {
  struct sigaction action {};
  action.sa_handler = Stop;
  action.sa_flags = SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before {};
    sigaction(signal, nullptr, &before);
    if (before.sa_handler != SIG_IGN)
      sigaction(signal, &action, nullptr);  // nohup
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void Console::Print(std::string_view bytes) {
  constexpr size_t kBuffer = 16 << 10;
  if (!is_terminal_ && pending_.size() + bytes.size() < kBuffer) {
    pending_ += bytes;
    return;
  }
  Flush(std::exchange(pending_, {}));
  Flush(bytes);
}

void Console::Flush(std::string_view bytes) {
  if (bytes.empty()) return;
  const absl::Status status = WriteAll(context_, STDOUT_FILENO, bytes);
  if (!Report(WithPrefix(status, "write to standard output"))) stopped = true;
}

std::string Console::Name(std::string_view name) const {
  return is_terminal_ ? Printable(name) : std::string(name);
}

void Console::Warn(std::string_view message) const {
  for (const absl::string_view line :
       absl::StrSplit(std::string(message), '\n')) {
    PrintError(Cat("mortise: ", Printable({line.data(), line.size()}), "\n"));
  }
}

bool Console::Report(const absl::Status& status) {
  if (status.ok()) return true;
  failed_ = true;
  if (DetailOf(status, "errno") == Cat(EPIPE)) Stop(SIGPIPE);
  if (!stopped) Warn(MessageOf(status));
  return false;
}

void Console::ForgetSignal() {
  stop_signal = 0;
  stopped = false;
}

int Console::Finish() {
  Flush(std::exchange(pending_, {}));
  if (const int signal = stop_signal) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
  return failed_ ? 1 : 0;
}

ProgressBar::ProgressBar(bool wanted)
    : enabled_(wanted && isatty(STDERR_FILENO)) {}

void ProgressBar::Wipe() {
  if (std::exchange(drawn_, false)) PrintError("\r\033[K");
}

void ProgressBar::Update(const mortise_copy_progress& progress) {
  if (!enabled_) return;
  const auto now = Context::Clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + std::chrono::milliseconds(100);

  constexpr size_t kWidth = 24;
  const size_t filled = kWidth * progress.files_done /
                        std::max<uint64_t>(progress.files_found, 1);
  const double mebibytes = static_cast<double>(progress.bytes_done) / (1 << 20);
  char amounts[64];
  std::snprintf(
      amounts, sizeof amounts, "%.1f MiB  %.1f MiB/s", mebibytes,
      mebibytes / std::chrono::duration<double>(now - start_).count());
  std::string line = Cat(
      "[", std::string(filled, '#'), std::string(kWidth - filled, '-'), "] ",
      progress.files_done, "/", progress.files_found, " files  ", amounts);
  // A line that wraps could not be drawn over.
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) {
    line.resize(std::min<size_t>(line.size(), window.ws_col - 1));
  }
  PrintError(Cat("\r", line, "\033[K"));
  drawn_ = true;
}

}  // namespace mortise::cli
