#ifndef MORTISE_PLUGINS_SFTP_READER_H_
#define MORTISE_PLUGINS_SFTP_READER_H_

#include <memory>
#include <string>

#include "session.h"

namespace mortise::sftp {

// Opens the regular file at a path of the server's. `found` is what Stat gave
// for it, and `wanted` has the MORTISE_FILE_ bits of attributes.
absl::StatusOr<std::unique_ptr<Reader>> OpenFileReader(const Context& context,
                                                       Pool& pool,
                                                       std::string remote,
                                                       const FileInfo& found,
                                                       uint64_t wanted);

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_READER_H_
