#include "case.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "base/exit.h"
#include "mortise/host/uri.h"

namespace mortise::conformance {
namespace {

// Tells a child that came to its end from one in which a plugin called exit().
constexpr int kChildFinished = 77;

}  // namespace

bool Subject::writable() const {
  const bool can_make_folder = (capabilities & MORTISE_FS_DIRECTORIES) ||
                               !(capabilities & MORTISE_FS_REAL_DIRECTORIES);
  return (capabilities & MORTISE_FS_WRITE) && can_make_folder;
}

Trial::Trial(const CheckOptions& options, const Subject& subject,
             std::string folder, const Journal& journal)
    : options_(options),
      subject_(subject),
      folder_(std::move(folder)),
      journal_(journal),
      random_(options.seed.value_or(0)) {}

// It has the path of the case's own folder, so that one name can stand for a
// file in each bucket. With real directories that path would lack its parents.
std::string Trial::SpareFolder() const {
  assert(!subject_.spare_bucket.empty() && !folder_.empty());
  const std::string_view origin = ParseUri(subject_.spare_bucket).origin;
  return subject_.capabilities & MORTISE_FS_REAL_DIRECTORIES
             ? Cat(origin, "/", BaseName(folder_))
             : Cat(origin, ParseUri(folder_).path);
}

const Host& Trial::host() {
  if (!host_) {
    HostSetup setup = options_.setup;
    setup.dsos.insert(setup.dsos.end(), subject_.libraries.begin(),
                      subject_.libraries.end());
    setup.on_demand = true;
    if (validate_) {
      setup.options.insert(setup.options.begin(), {"", "validate", "true"});
    }
    if (!keeps_read_ahead_) {
      setup.options.insert(setup.options.begin(),
                           {"", "host_read_ahead_mib", "0"});
    }
    const mortise_log_service log{sizeof log, this, OnLog};
    const mortise_host_config config{sizeof config, &log, nullptr};
    host_.emplace(Must(SetUpHost(setup, &config), "loading the plugins"));
  }
  return *host_;
}

// The log also brings the breaches of calls that cannot fail, and of calls
// whose failure the case expects.
void Trial::OnLog(void* self, int32_t level, mortise_string message) {
  const std::string_view text = View(message);
  const std::optional<Rule> rule = RuleNamedIn(text);
  if (level == MORTISE_LOG_ERROR && rule) {
    static_cast<Trial*>(self)->Record({rule, "validating a call",
                                       "a call that keeps to the contract",
                                       std::string(text)});
  } else if (level >= MORTISE_LOG_WARNING) {
    std::fputs(Cat(text, "\n").c_str(), stderr);
  }
}

void Trial::Record(const Breach& breach) const {
  journal_.Add(Note::kBreach,
               {breach.rule ? std::string(StatementOf(*breach.rule).id) : "",
                breach.step, breach.expected, breach.actual});
}

bool Trial::Attempt(absl::FunctionRef<void()> body) {
  try {
    body();
    return true;
  } catch (const Breach& breach) {
    Record(breach);
  } catch (const Skipped& skipped) {
    journal_.Add(Note::kSkipped, {skipped.reason});
  }
  return false;
}

void Trial::BlameCrashOn(Rule rule, std::string_view step) const {
  journal_.Add(Note::kBlame, {Cat(StatementOf(rule).id), Cat(step)});
}

void Trial::NoteSupport(const std::string& op, DType dtype,
                        Support support) const {
  journal_.Add(Note::kSupport,
               {op, ToString(dtype), Cat(static_cast<int>(support))});
}

void Trial::NoteFactorBits(int bits) const {
  journal_.Add(Note::kFactorBits, {Cat(bits)});
}

void Trial::NoteCompiler(bool present) const {
  journal_.Add(Note::kCompiler, {present ? "present" : ""});
}

void Trial::NoteCompiled(size_t node_count) const {
  journal_.Add(Note::kCompiled, {Cat(node_count)});
}

void Trial::InChild(absl::FunctionRef<void()> body, int expected_signal) {
  const pid_t child = fork();
  if (child < 0) Must(ErrorForErrno(errno), "forking");
  if (child == 0) {
    Attempt(body);
    _exit(kChildFinished);
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  Expect(WIFEXITED(status) ? WEXITSTATUS(status) == kChildFinished
                           : WTERMSIG(status) == expected_signal,
         "a child process", "it runs to its end", DescribeExit(status));
}

void Trial::Exit() const {
  BlameCrashOn(Rule::kExit);
  journal_.Add(Note::kPassed);
  std::exit(0);  // NOLINT(concurrency-mt-unsafe): that is what is checked.
}

}  // namespace mortise::conformance
