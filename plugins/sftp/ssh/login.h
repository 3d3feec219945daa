#ifndef MORTISE_PLUGINS_SFTP_SSH_LOGIN_H_
#define MORTISE_PLUGINS_SFTP_SSH_LOGIN_H_

#include "ssh/client.h"
#include "ssh/settings.h"

namespace mortise::sftp {

// Logs in to a server that has been verified, and never prompts. A refusal is
// UNAUTHENTICATED, and says what was tried and what was passed over.
absl::Status LogIn(const Context& context, Client& client,
                   const Settings& settings);

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_SSH_LOGIN_H_
