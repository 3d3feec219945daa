// Whether faults make a plugin hold more and more.

#ifndef MORTISE_CONFORMANCE_SUITES_OUTAGE_HOLDINGS_H_
#define MORTISE_CONFORMANCE_SUITES_OUTAGE_HOLDINGS_H_

#include <array>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "relay/relay.h"

namespace mortise::conformance {

// The connections that the relay has from the plugin, and the descriptors and
// threads of this process and its children, such as an isolated plugin's.
using Holdings = std::array<int64_t, 3>;
Holdings CountHoldings(Relay& relay);

// Fails the case if one of them grows every time that `round` is run. A pool
// that fills and then stays as it is does not count.
void ExpectNoPileUp(Relay& relay, absl::FunctionRef<void()> round);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_OUTAGE_HOLDINGS_H_
