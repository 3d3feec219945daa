#ifndef MORTISE_PLUGINS_SFTP_WRITER_H_
#define MORTISE_PLUGINS_SFTP_WRITER_H_

#include <memory>

#include "server.h"

namespace mortise::sftp {

// Its errors, and those of the writer, are the contract's.
absl::StatusOr<std::unique_ptr<Writer>> OpenFileWriter(
    const Context& context, Server& server, std::string_view path,
    const WriteOptions& options);

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_WRITER_H_
