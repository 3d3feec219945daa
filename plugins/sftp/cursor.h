#ifndef MORTISE_PLUGINS_SFTP_CURSOR_H_
#define MORTISE_PLUGINS_SFTP_CURSOR_H_

#include <memory>
#include <string>

#include "session.h"

namespace mortise::sftp {

// Lists the directory at a path of the server's, drafts included.
absl::StatusOr<std::unique_ptr<Cursor>> OpenDirectoryCursor(
    const Context& context, Pool& pool, const std::string& remote);

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_CURSOR_H_
