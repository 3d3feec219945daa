#include "suites/outage/schedule.h"

#include <algorithm>
#include <set>

namespace mortise::conformance {
namespace {

// A step with more turns gets its landmarks and a sample of the others.
constexpr size_t kMostTurns = 20;
constexpr size_t kMostMixedTurns = 12;

// The turns of a rehearsal that are to be struck, each kind in order.
struct Targets {
  std::vector<size_t> requests;
  std::vector<size_t> replies;
  // The first reply, and the last one of each call. These get more kinds of
  // fault than the others.
  std::set<size_t> key_replies;
  std::optional<size_t> largest_request;
  std::optional<size_t> largest_reply;
};

Targets ChooseTargets(const Passage& rehearsal, size_t most,
                      std::mt19937_64& random) {
  const std::vector<Turn>& turns = rehearsal.turns;
  const std::vector<std::string>& calls = rehearsal.calls;
  Targets targets;
  std::set<size_t> chosen;
  std::vector<size_t> others;
  for (size_t i = 0; i < turns.size(); ++i) {
    const bool reply = turns[i].direction == Direction::kReply;
    // Directions alternate, so two turns are a request and a reply.
    const bool begins_call = i < 2 || calls[i - 2] != calls[i];
    const bool ends_call = i + 2 >= turns.size() || calls[i + 2] != calls[i];
    if (begins_call || ends_call) chosen.insert(i);
    if (reply && (i < 2 || ends_call)) targets.key_replies.insert(i);
    auto& largest = reply ? targets.largest_reply : targets.largest_request;
    if (!largest || turns[i].bytes > turns[*largest].bytes) largest = i;
    others.push_back(i);
  }
  // A call with many turns does something else in each of its last few.
  const size_t last_few = std::min(turns.size(), most / 2);
  chosen.insert(others.end() - static_cast<ptrdiff_t>(last_few), others.end());
  std::ranges::shuffle(others, random);
  for (const size_t i : others) {
    if (chosen.size() < most) chosen.insert(i);
  }
  for (const size_t i : chosen) {
    const bool reply = turns[i].direction == Direction::kReply;
    (reply ? targets.replies : targets.requests).push_back(i);
  }
  return targets;
}

class Scheduler {
 public:
  Scheduler(Targets targets, std::mt19937_64& random)
      : targets_(std::move(targets)), random_(random) {}

  std::vector<Round> Take() { return std::move(rounds_); }

  void AddCuts() {
    for (const Harm cut : {kReset, kClose}) Add({cut, kServed, Relief::kNone});
    for (const size_t turn : targets_.requests) Once(AnyCut(), turn);
    for (const size_t turn : targets_.replies) {
      if (!targets_.key_replies.contains(turn)) {
        Once(AnyCut(), turn);
        continue;
      }
      Once(kReset, turn);
      Once(kClose, turn);
      Once(kClose, turn, Within());
      Add({kClose, kHarmed, Relief::kCancel, turn});
    }
    if (const auto turn = targets_.largest_request) {
      Once(kReset, *turn, Within());
      Once(kClose, *turn, Within());
      Add({kReset, kHarmed, Relief::kCancel, turn, Within()});
    }
    if (const auto turn = targets_.largest_reply) {
      Once(kReset, *turn, Within());
      Once(kClose, *turn, 1);
      Add({kClose, kHarmed, Relief::kCancel, turn, Within()});
    }
  }

  // Few of these get the time to give up, so the most telling come first.
  void AddRefusals() {
    const auto refuse = [&](std::optional<size_t> turn, double part = 0) {
      Add({kReset, Newcomers::kRefused, Relief::kGivingUp, turn, part});
    };
    std::vector<size_t> requests = targets_.requests;
    std::ranges::reverse(requests);
    if (!requests.empty()) refuse(requests.front());
    refuse(std::nullopt);
    if (targets_.largest_reply) refuse(targets_.largest_reply, Within());
    for (size_t i = 1; i < requests.size(); ++i) refuse(requests[i]);
    if (!targets_.replies.empty()) refuse(targets_.replies.back());
    Add({kClose, Newcomers::kRefused, Relief::kCancel});
  }

  void AddStalls() {
    for (const size_t turn : targets_.replies) {
      Add({kStall, kHarmed, Relief::kCancel, turn});
    }
    for (const size_t turn : targets_.key_replies) {
      Add({kStall, kServed, Relief::kDeadline, turn});
    }
    if (const auto turn = targets_.largest_reply) {
      Add({kStall, kHarmed, Relief::kCancel, turn, Within()});
      Add({kStall, kServed, Relief::kHeal, turn, Within()});
    }
    if (!targets_.requests.empty()) {
      const size_t first = targets_.requests.front();
      Add({kStall, kHarmed, Relief::kDeadline, first});
      Add({kStall, kHarmed, Relief::kCancel, targets_.requests.back()});
      // A plugin that connects again within the call now waits in doing so.
      Add({kReset, Newcomers::kStalled, Relief::kCancel, first});
    }
    Add({kReset, Newcomers::kUnanswered, Relief::kCancel});
    Add({kReset, Newcomers::kUnanswered, Relief::kDeadline});
  }

  void AddLostReplies() {
    for (const size_t turn : targets_.replies) {
      Add({kLoseReplies, kServed, Relief::kHeal, turn});
    }
    for (const size_t turn : targets_.key_replies) {
      Add({kLoseReplies, kHarmed, Relief::kDeadline, turn});
      Add({kReset, kHarmed, Relief::kCancel, turn});
    }
    Add({kLoseReplies, kHarmed, Relief::kCancel});
  }

  void AddMixture() {
    for (const size_t turn : targets_.requests) {
      Add({kReset, Newcomers::kRefused, Relief::kCancel, turn});
    }
    for (const size_t turn : targets_.replies) Once(AnyCut(), turn);
    for (const size_t turn : targets_.key_replies) {
      Add({kStall, kHarmed, Relief::kCancel, turn});
    }
    if (const auto turn = targets_.largest_request) {
      // With so much still to come, the plugin may block in sending it.
      Add({kStall, kHarmed, Relief::kCancel, turn});
      Once(kClose, *turn, Within());
    }
    if (targets_.largest_reply) Once(kClose, *targets_.largest_reply, Within());
  }

 private:
  static constexpr Harm kReset = Harm::kReset;
  static constexpr Harm kClose = Harm::kClose;
  static constexpr Harm kStall = Harm::kStall;
  static constexpr Harm kLoseReplies = Harm::kLoseReplies;
  static constexpr Newcomers kServed = Newcomers::kServed;
  static constexpr Newcomers kHarmed = Newcomers::kHarmed;

  void Add(const Round& round) { rounds_.push_back(round); }
  void Once(Harm cut, size_t turn, double part = 0) {
    Add({cut, kServed, Relief::kNone, turn, part});
  }
  Harm AnyCut() { return random_() % 2 ? kReset : kClose; }
  // A place that is past a message's header, as a rule, and before its end.
  double Within() { return std::uniform_real_distribution(0.3, 0.9)(random_); }

  const Targets targets_;
  std::mt19937_64& random_;
  std::vector<Round> rounds_;
};

// The turn of a later passage that stands for one of the rehearsal.
size_t MatchTurn(size_t turn, const std::vector<Turn>& rehearsed,
                 const std::vector<Turn>& latest) {
  const size_t last = latest.size() - 1;
  const size_t from_end = rehearsed.size() - 1 - turn;
  size_t match =
      turn <= from_end ? std::min(turn, last) : last - std::min(from_end, last);
  if (match > 0 && latest[match].direction != rehearsed[turn].direction) {
    --match;
  }
  return match;
}

Point PointIn(const std::vector<Turn>& turns, size_t turn, double part) {
  const auto [direction, size] = turns[turn];
  uint64_t start = 0;
  for (size_t i = turn % 2; i < turn; i += 2) start += turns[i].bytes;
  const uint64_t slack = turn < 2 ? 0 : turns[turn - 2].bytes / 2;
  const auto into = static_cast<uint64_t>(part * static_cast<double>(size - 1));
  return {direction, start - slack, into, start + std::max(into, size / 2)};
}

}  // namespace

std::string DescribeHarm(const Round& round) {
  static constexpr const char* kHarms[] = {
      "nothing happens", "open connections are reset",
      "open connections are closed", "open connections stall",
      "open connections lose all replies"};
  static constexpr const char* kNewcomers[] = {
      "new ones work", "new ones fare alike", "new ones stall",
      "new ones are refused", "new ones get no answer"};
  static constexpr const char* kReliefs[] = {
      "", ", and the fault is soon lifted", ", and the call is cancelled",
      ", and the call has a deadline", ", and the call has a deadline"};
  return Cat(kHarms[static_cast<int>(round.harm)], ", ",
             kNewcomers[static_cast<int>(round.newcomers)],
             kReliefs[static_cast<int>(round.relief)]);
}

std::vector<Round> Schedule(FaultFamily family, const Passage& rehearsal,
                            std::mt19937_64& random) {
  const bool mixed = family == FaultFamily::kMixed;
  Scheduler scheduler(
      ChooseTargets(rehearsal, mixed ? kMostMixedTurns : kMostTurns, random),
      random);
  if (family == FaultFamily::kCut) scheduler.AddCuts();
  if (family == FaultFamily::kRefuse) scheduler.AddRefusals();
  if (family == FaultFamily::kStall) scheduler.AddStalls();
  if (family == FaultFamily::kLostReply) scheduler.AddLostReplies();
  if (mixed) scheduler.AddMixture();
  return scheduler.Take();
}

Trouble Aim(const Round& round, const Passage& rehearsal,
            const Passage& latest) {
  Trouble trouble{{round.harm, round.newcomers, !round.turn}};
  std::string place = "before the first call";
  if (round.turn) {
    const size_t turn = MatchTurn(*round.turn, rehearsal.turns, latest.turns);
    const Point point = PointIn(latest.turns, turn, round.part);
    trouble.fault.point = point;
    place = Cat("in ", latest.calls[turn], ", after ", point.into, " of the ",
                latest.turns[turn].bytes, " bytes of a ",
                point.direction == Direction::kReply ? "reply" : "request",
                " (turn ", turn + 1, " of ", latest.turns.size(), ")");
  }
  trouble.description = Cat(place, ", ", DescribeHarm(round));
  return trouble;
}

}  // namespace mortise::conformance
