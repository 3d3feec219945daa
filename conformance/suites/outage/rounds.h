// Performing one step again and again, each time with another fault.

#ifndef MORTISE_CONFORMANCE_SUITES_OUTAGE_ROUNDS_H_
#define MORTISE_CONFORMANCE_SUITES_OUTAGE_ROUNDS_H_

#include <functional>

#include "suites/outage/schedule.h"

namespace mortise::conformance {

// Makes a few calls within one Scene::Endure, stopping at the first error, and
// checks what they gave and what the store then holds. Its traffic is alike
// each time.
using OutageStep = std::function<void()>;

// Rehearses the step, and has it meet each fault of the family. After each the
// instance must work again, and none may make it hold more and more.
void PlayRounds(Scene& scene, const OutageStep& step, FaultFamily family);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_OUTAGE_ROUNDS_H_
