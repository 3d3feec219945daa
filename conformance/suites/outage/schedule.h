// Choosing the faults that a step meets, from a rehearsal of that step.

#ifndef MORTISE_CONFORMANCE_SUITES_OUTAGE_SCHEDULE_H_
#define MORTISE_CONFORMANCE_SUITES_OUTAGE_SCHEDULE_H_

#include <optional>
#include <random>
#include <string>
#include <vector>

#include "suites/outage/scene.h"

namespace mortise::conformance {

// The kinds of fault that one case is about.
enum class FaultFamily { kCut, kRefuse, kStall, kLostReply, kMixed };

// What ends the wait of a call that meets a fault.
enum class Relief {
  kNone,  // The store answers on a new connection, so the call ends by itself.
  kHeal,  // The fault is lifted after a moment.
  kCancel,
  kDeadline,
  kGivingUp,  // A deadline that leaves the plugin time to use up its retries.
};

// One fault for one performance of a step.
struct Round {
  Harm harm;
  Newcomers newcomers;
  Relief relief;
  std::optional<size_t> turn{};  // With none, it strikes before the step.
  double part = 0;  // From 0, the turn's first byte, to 1, its last.
};

// Says what the fault does, but not where.
std::string DescribeHarm(const Round& round);

// The rehearsal must have at least one turn.
std::vector<Round> Schedule(FaultFamily family, const Passage& rehearsal,
                            std::mt19937_64& random);

// The round's fault and its description, with no limit. `latest` is a later
// passage of the step that met no fault, or the rehearsal again.
Trouble Aim(const Round& round, const Passage& rehearsal,
            const Passage& latest);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_OUTAGE_SCHEDULE_H_
