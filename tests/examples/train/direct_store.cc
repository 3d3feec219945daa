// direct://, local files without mapping or atomic commit: each byte shows as
// it is written. direct://renames/ has atomic rename, and direct://bare/ not.

#include <fstream>

#include "layers/forwarding.h"
#include "mortise/sdk/plugin.h"

namespace mortise {
namespace {

class DirectWriter final : public Writer {
 public:
  explicit DirectWriter(std::string_view path)
      : file_(std::string(path), std::ios::binary) {}

  absl::Status Write(const Context&, std::string_view data) override {
    if (file_ << data << std::flush) return absl::OkStatus();
    return Error(MORTISE_UNAVAILABLE, "cannot write");
  }
  absl::StatusOr<std::string> Commit(const Context&) override { return ""; }

 private:
  std::ofstream file_;
};

class DirectStore final : public host::ForwardingFileSystem {
 public:
  DirectStore(std::shared_ptr<FileSystem> files, bool renames)
      : ForwardingFileSystem(std::move(files)), renames_(renames) {}

  static absl::StatusOr<std::unique_ptr<DirectStore>> Create(
      const Context&, const Config& config) {
    MORTISE_ASSIGN_OR_RETURN(auto files, config.services().Files());
    return std::make_unique<DirectStore>(std::move(files),
                                         config.authority() == "renames");
  }

  uint64_t capabilities() const override {
    return MORTISE_FS_WRITE | MORTISE_FS_REMOVE |
           (renames_ ? MORTISE_FS_RENAME | MORTISE_FS_ATOMIC_RENAME : 0);
  }

  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context&, std::string_view path, const WriteOptions&) override {
    return std::make_unique<DirectWriter>(path);
  }

 private:
  bool renames_;
};

}  // namespace
}  // namespace mortise

MORTISE_PLUGIN("org.mortise.test.direct", "1", "A store with few guarantees",
               mortise::Offer::Of<mortise::DirectStore>("direct"))
