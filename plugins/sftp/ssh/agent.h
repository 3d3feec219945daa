#ifndef MORTISE_PLUGINS_SFTP_SSH_AGENT_H_
#define MORTISE_PLUGINS_SFTP_SSH_AGENT_H_

#include <string>
#include <vector>

#include "ssh/client.h"
#include "ssh/settings.h"

namespace mortise::sftp {

// Tries the keys of the agent, and gives an SSH_AUTH_ result, which is
// SSH_AUTH_DENIED if no agent listens. The keys in `named`, in base64, go
// first. With IdentitiesOnly, no other is shown to the server.
absl::StatusOr<int> LogInByAgent(const Context& context, Client& client,
                                 const Settings& settings,
                                 const std::vector<std::string>& named);

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_SSH_AGENT_H_
