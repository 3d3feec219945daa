#include "backlog.h"

#include <fcntl.h>

#include <cstdlib>

namespace mortise::sftp {

absl::Status Backlog::Add(std::string_view data) {
  if (recent_.size() + data.size() <= 4 << 20) {
    recent_ += data;
    return absl::OkStatus();
  }
  const char* variable = std::getenv("TMPDIR");
  const std::string folder = variable && *variable ? variable : "/tmp";
  const auto failure = [&] {
    return SystemError(MORTISE_RESOURCE_EXHAUSTED,
                       Cat("cannot hold the bytes back in ", Quote(folder)));
  };
  if (!file_) {
    std::string name = folder + "/mortise-XXXXXX";
    file_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));
    if (!file_) return failure();
    unlink(name.c_str());
  }
  for (std::string_view rest : {std::string_view(recent_), data}) {
    while (!rest.empty()) {
      const ssize_t count = write(file_.get(), rest.data(), rest.size());
      if (count < 0) return failure();
      rest.remove_prefix(count);
      spilled_ += count;
    }
  }
  recent_.clear();
  return absl::OkStatus();
}

absl::Status Backlog::CopyTo(const Context& context, Upload& upload) const {
  std::string piece(kPieceSize, '\0');
  for (uint64_t at = 0; at < spilled_;) {
    const ssize_t count =
        pread(file_.get(), piece.data(), piece.size(), static_cast<off_t>(at));
    if (count <= 0) {
      return SystemError(MORTISE_UNKNOWN, "cannot read what was held back");
    }
    MORTISE_RETURN_IF_ERROR(
        upload.Write(context, std::string_view(piece).substr(0, count)));
    at += count;
  }
  return upload.Write(context, recent_);
}

}  // namespace mortise::sftp
