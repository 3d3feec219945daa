#ifndef MORTISE_PLUGINS_SFTP_BACKLOG_H_
#define MORTISE_PLUGINS_SFTP_BACKLOG_H_

#include <string>

#include "open_file.h"

namespace mortise::sftp {

// Bytes for the end of a file, which must not show before the next sync or
// commit. Up to 4 MiB stay in memory, and more go to an unnamed local file.
class Backlog {
 public:
  uint64_t size() const { return spilled_ + recent_.size(); }

  absl::Status Add(std::string_view data);
  // Writes all of it, and keeps it.
  absl::Status CopyTo(const Context& context, Upload& upload) const;

 private:
  Descriptor file_;
  uint64_t spilled_ = 0;
  std::string recent_;
};

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_BACKLOG_H_
