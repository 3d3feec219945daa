// The TCP connections that a plugin holds, as the kernel shows them.

#ifndef MORTISE_CONFORMANCE_SUITES_HOOKS_CONNECTIONS_H_
#define MORTISE_CONFORMANCE_SUITES_HOOKS_CONNECTIONS_H_

#include <set>
#include <string>

namespace mortise::conformance::hooks {

// Identifies each connection of this process and its descendants that neither
// side has begun to close.
std::set<std::string> EstablishedConnections();

}  // namespace mortise::conformance::hooks

#endif  // MORTISE_CONFORMANCE_SUITES_HOOKS_CONNECTIONS_H_
