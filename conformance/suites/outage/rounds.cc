#include "suites/outage/rounds.h"

#include <algorithm>

#include "suites/outage/holdings.h"
#include "suites/outage/reading.h"

namespace mortise::conformance {
namespace {

// Long enough for a call to have begun its wait, or its first retry.
constexpr Millis kMoment(20);
constexpr Millis kShortestDeadline(60);
// The time that one call gets to use up its retries. Once a case has spent that
// much in all, its other calls get a short deadline.
constexpr Millis kTimeToGiveUp(2000);
// How often a fault is aimed again after it has missed.
constexpr int kMostMisses = 10;
// A call's own failure may come just as its context ends, but not every time.
constexpr int kMostWrongCodes = 3;
constexpr size_t kMostSuspects = 3;

class Player {
 public:
  Player(Scene& scene, const OutageStep& step)
      : scene_(scene), step_(step), probe_(scene.Files(1, 5000)[0]) {}

  void Play(FaultFamily family) {
    Rehearse();
    // Only a round after which more is held than ever before can be a leak.
    std::vector<Round> suspects;
    Holdings most = CountHoldings(scene_.relay());
    for (const Round& round :
         Schedule(family, rehearsal_, scene_.trial().random())) {
      PlayUntilStruck(round);
      const Holdings now = CountHoldings(scene_.relay());
      if (!std::ranges::equal(now, most, std::less_equal())) {
        suspects.push_back(round);
      }
      std::ranges::transform(now, most, most.begin(), std::ranges::max);
    }
    // The first few are likely to have filled a pool.
    std::ranges::reverse(suspects);
    if (suspects.size() > kMostSuspects) {
      suspects.erase(suspects.begin() + kMostSuspects, suspects.end());
    }
    for (const Round& round : suspects) {
      ExpectNoPileUp(scene_.relay(), [&] { PlayUntilStruck(round); });
    }
    PerformCalmly("none now, but the instance has met all those of this case");
  }

 private:
  void PerformCalmly(std::string description) {
    scene_.Stage({.description = std::move(description)});
    scene_.Eventually("the step", [&] {
      step_();
      const Passage& passage = scene_.passage();
      return WithPrefix(passage.status, passage.last_call);
    });
  }

  // The first performance connects and fills caches, which later ones do not.
  void Rehearse() {
    for (int i = 0; i < 2; ++i) PerformCalmly("none yet");
    if (scene_.passage().turns.empty()) {
      scene_.RenewInstanceEachTime();
      PerformCalmly("none yet");
    }
    rehearsal_ = scene_.passage();
    scene_.RequireTraffic();
    if (rehearsal_.turns.empty()) Skip("the step sends nothing to the server");
  }

  Limit LimitFor(const Round& round, int misses) const {
    // Each miss may have been a deadline that came before the fault.
    const Millis deadline =
        (kShortestDeadline + 2 * rehearsal_.longest_call) * (1 << misses);
    const Millis long_enough = scene_.patience() + 10 * rehearsal_.longest_call;
    switch (round.relief) {
      case Relief::kNone:
        return {.cancel_after = long_enough};
      case Relief::kHeal:
        return {.heal_after = kMoment, .cancel_after = long_enough};
      case Relief::kCancel:
        return {.cancel_after = kMoment};
      case Relief::kGivingUp:
        if (giving_up_ < kTimeToGiveUp) {
          return {.timeout = deadline + kTimeToGiveUp};
        }
        break;
      case Relief::kDeadline:
        break;
    }
    return {.timeout = deadline};
  }

  void PlayUntilStruck(const Round& round) {
    Passage latest = rehearsal_;
    int early_deadlines = 0;
    for (int misses = 0, wrong_codes = 0;;) {
      Trouble trouble = Aim(round, rehearsal_, latest);
      trouble.limit = LimitFor(round, early_deadlines);
      scene_.Stage(trouble);
      step_();
      const Passage passage = scene_.passage();
      if (round.relief == Relief::kGivingUp) giving_up_ += passage.longest_call;
      ExpectEndedByItself(round, passage);
      ExpectInstanceWorks(scene_, probe_);

      if (passage.struck) {
        if (!GaveWrongCode(round, passage)) return;
        if (++wrong_codes < kMostWrongCodes) continue;
        Fail(passage.last_call,
             Cat(absl::StatusCodeToString(absl::StatusCode{passage.ended}),
                 ", as check() gives"),
             passage.status, Rule::kStopsWaiting);
      }
      if (++misses > kMostMisses) {
        scene_.FailToCheck(
            Cat("aiming a fault: ", trouble.description), "it strikes",
            Cat("in ", misses, " tries the traffic never reached that place"));
      }
      if (passage.ended) ++early_deadlines;
      if (passage.status.ok() && !passage.turns.empty()) latest = passage;
    }
  }

  static void ExpectEndedByItself(const Round& round, const Passage& passage) {
    const bool answers =
        round.relief == Relief::kNone || round.relief == Relief::kHeal;
    if (!answers || !passage.ended || passage.status.ok()) return;
    Fail(passage.last_call, "it succeeds or fails, since the store answers",
         Cat("it waited until it was cancelled, ", passage.longest_call.count(),
             " ms after it began"),
         Rule::kRecovers);
  }

  // Where connections only fall silent, a call has no other cause to fail.
  static bool GaveWrongCode(const Round& round, const Passage& passage) {
    const bool silent =
        round.harm == Harm::kStall || round.harm == Harm::kLoseReplies;
    return silent && passage.ended && !passage.status.ok() &&
           CodeOf(passage.status) != passage.ended;
  }

  Scene& scene_;
  const OutageStep& step_;
  const SampleFile probe_;
  Passage rehearsal_;
  Millis giving_up_{};
};

}  // namespace

void PlayRounds(Scene& scene, const OutageStep& step, FaultFamily family) {
  Player(scene, step).Play(family);
}

}  // namespace mortise::conformance
