#include "suites/outage/scene.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "absl/cleanup/cleanup.h"
#include "mortise/host/uri.h"
#include "relay/route.h"

namespace mortise::conformance {
namespace {

constexpr Millis kLongestPatience(10'000);
// On a slow machine the patience may be used up by these alone.
constexpr int kLeastAttempts = 3;
constexpr Millis kQuiet(2);
constexpr int kMostLooksForQuiet = 25;
// After these, the protocol is taken to have requests that get no reply.
constexpr int kMostWaitsInVain = 3;

Millis Since(Context::Clock::time_point start) {
  return std::chrono::ceil<Millis>(Context::Clock::now() - start);
}

std::string FolderPath(const Trial& trial, const std::string& address) {
  const std::string uri = trial.folder().empty()
                              ? address
                              : Join(address, BaseName(trial.folder()));
  return Cat(ParseUri(uri).path);
}

// The host ends a helper that overruns, and then returns the context's code
// itself. Only its message tells that from a plugin that stopped by itself.
bool HelperWasEnded(const absl::Status& status) {
  return MessageOf(status).find(" did not answer in ") != std::string::npos &&
         MessageOf(status).find(" ms and ") != std::string::npos;
}

}  // namespace

Scene::Scene(Store& witness)
    : witness_(witness),
      relay_(trial().subject().route->server()),
      options_(trial().subject().route->Through(relay_.port())),
      address_(trial().subject().route->AddressThrough(
          trial().subject().address, relay_.port())),
      folder_(FolderPath(trial(), address_)),
      troubled_(options_, trial().subject(), "", trial().journal()),
      watch_(relay_, [this](const std::string& call, mortise_code ended) {
        FailForOverrun(call, ended);
      }) {}

Millis Scene::patience() const {
  const Millis quarter(std::lround(options_.timeout_seconds * 1000 / 4));
  return std::min(quarter, kLongestPatience);
}

FileSystem& Scene::fs() {
  if (!fs_) Must(Create({}), "create", Rule::kRecovers);
  return *fs_;
}

absl::Status Scene::Create(const Context& context) {
  MORTISE_ASSIGN_OR_RETURN(
      fs_, troubled_.host().CreateFileSystem(context, address_));
  return absl::OkStatus();
}

std::string Scene::Path(std::string_view name) const {
  if (name.empty()) return folder_;
  return Cat(folder_, folder_.ends_with('/') ? "" : "/", name);
}

const Tree& Scene::Sample() {
  if (!sample_) sample_ = witness_.Sample();
  return *sample_;
}

std::string Scene::NewName() {
  if (writable()) witness_.Path("");  // This makes the folder.
  return Cat("file-", absl::Dec(++names_, absl::kZeroPad4));
}

std::vector<SampleFile> Scene::Files(int count, size_t size) {
  std::vector<SampleFile> files;
  if (writable()) {
    for (int i = 0; i < count; ++i) {
      const std::string name = NewName();
      files.push_back({name, Pattern(size + names_, names_)});
      witness_.Write(name, files.back().content);
    }
    return files;
  }
  for (const auto& [name, content] : Sample()) {
    if (content && !content->empty()) files.push_back({name, *content});
  }
  if (files.empty()) Skip("the folder of --expect holds no file with content");
  std::ranges::stable_sort(files, std::greater(), [](const SampleFile& file) {
    return file.content.size();
  });
  // Successive requests get different files, as far as there are any.
  std::vector<SampleFile> chosen;
  for (int i = 0; i < count; ++i) {
    chosen.push_back(files[names_++ % files.size()]);
  }
  return chosen;
}

void Scene::Stage(Trouble trouble) {
  trouble_ = std::move(trouble);
  trial().BlameCrashOn(Rule::kReturns,
                       WithTrouble("a call, or the release of a handle"));
}

// A plugin may close a handle without waiting for the reply. Such traffic would
// be counted as the next step's, and move its fault to another turn.
void Scene::AwaitQuiet() {
  uint64_t bytes = relay_.Look().bytes;
  for (int looks = 0; looks < kMostLooksForQuiet; ++looks) {
    std::this_thread::sleep_for(kQuiet);
    const Tally now = relay_.Look();
    const bool answered =
        now.latest == Direction::kReply || waits_in_vain_ >= kMostWaitsInVain;
    if (std::exchange(bytes, now.bytes) == now.bytes && answered) return;
  }
  ++waits_in_vain_;
}

void Scene::Endure(absl::FunctionRef<void()> body) {
  if (renews_) {
    ReleaseInstance();
    fs();
  }
  if (!trouble_.fault.at_once) AwaitQuiet();
  passage_ = {};
  relay_.Arm(trouble_.fault);
  enduring_ = true;
  const absl::Cleanup lift = [&] {
    enduring_ = false;
    relay_.Heal();
    passage_.struck = relay_.Look().struck;
    passage_.turns = relay_.Turns();
    passage_.calls.resize(passage_.turns.size(), passage_.last_call);
  };
  body();
}

void Scene::Perform(std::string_view name,
                    absl::FunctionRef<absl::Status(const Context&)> body) {
  if (!enduring_) {
    CallWith({.timeout = patience()}, name, body);
    return;
  }
  const auto start = Context::Clock::now();
  passage_.last_call = name;
  passage_.ended = CallWith(trouble_.limit, name, [&](const Context& context) {
    return passage_.status = body(context);
  });
  passage_.longest_call = std::max(passage_.longest_call, Since(start));
  passage_.calls.resize(relay_.Look().turns, passage_.last_call);
}

mortise_code Scene::CallWith(
    const Limit& limit, std::string_view name,
    absl::FunctionRef<absl::Status(const Context&)> body) {
  absl::Status status;
  const mortise_code ended = watch_.Run(
      name, limit, [&](const Context& context) { status = body(context); });
  if (ended && options_.setup.isolate && HelperWasEnded(status)) {
    Fail(name, "it stops waiting once its context has ended", status,
         Rule::kStopsWaiting);
  }
  return ended;
}

void Scene::Eventually(std::string_view step,
                       absl::FunctionRef<absl::Status()> attempt, Rule rule) {
  const auto start = Context::Clock::now();
  for (int attempts = 1;; ++attempts) {
    const absl::Status status = attempt();
    if (status.ok()) return;
    const bool hung = absl::IsDeadlineExceeded(status);
    if (Since(start) >= patience() && (hung || attempts >= kLeastAttempts)) {
      Fail(Cat(step, ", tried ", attempts, " times in ", Since(start).count(),
               " ms while the store was answering"),
           "OK", status, rule);
    }
    std::this_thread::sleep_for(Millis(std::min(attempts * attempts - 1, 250)));
  }
}

std::string Scene::WithTrouble(std::string_view step) const {
  return Cat(step, "; the fault: ", trouble_.description);
}

void Scene::Run(absl::FunctionRef<void()> body) {
  try {
    body();
  } catch (Breach& breach) {
    breach.step = WithTrouble(breach.step);
    throw;
  } catch (const std::system_error& error) {
    FailToCheck("using the relay", "OK", error.what());
  }
}

// The call may never return, so nothing can be unwound. The runner removes the
// folder.
void Scene::FailForOverrun(const std::string& call, mortise_code ended) {
  const char* const cause = ended == MORTISE_CANCELLED
                                ? "it was cancelled"
                                : "its deadline had passed";
  trial().Record(
      {Rule::kStopsWaiting, WithTrouble(call),
       Cat(absl::StatusCodeToString(absl::StatusCode{ended}), ", soon after ",
           cause),
       Cat("it was still running ", kLongestOverrun.count(), " ms later")});
  _exit(0);
}

void Scene::FailToCheck(std::string_view step, std::string_view expected,
                        std::string_view actual) {
  // The first note counts, and this one has an id that no rule has.
  trial().journal().Add(Note::kBreach,
                        {"none", Cat(step), Cat(expected), Cat(actual)});
  Fail(step, expected, actual);
}

void Scene::RequireTraffic() {
  if (relay_.Look().bytes > 0) return;
  FailToCheck("using the store", "its connections pass through the relay",
              "no byte went through it; {relay} must stand where the plugin "
              "takes its server's address from");
}

}  // namespace mortise::conformance
