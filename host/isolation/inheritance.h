// A helper inherits its host's environment and umask when it starts, but the
// host may change them later. These functions pass such changes on, so that an
// isolated plugin sees what it would see inside the host.

#ifndef MORTISE_HOST_ISOLATION_INHERITANCE_H_
#define MORTISE_HOST_ISOLATION_INHERITANCE_H_

#include <string>
#include <vector>

namespace mortise::host {

// The variables of this process, each as NAME=VALUE.
std::vector<std::string> CurrentEnvironment();

// In a helper: makes these the variables of the process, if they differ from
// those of the last call. Other threads may be reading the old ones.
void AdoptEnvironment(std::vector<std::string> variables);

// In a helper: takes the umask that the host has now.
void AdoptUmask();

}  // namespace mortise::host

#endif  // MORTISE_HOST_ISOLATION_INHERITANCE_H_
