// limited:///path: the local disk, as a store that lacks some capabilities.
// limited://name/path is the same for mem://name/path.

#include "layers/forwarding.h"
#include "mortise/sdk/plugin.h"

namespace mortise {
namespace {

class Limited final : public host::ForwardingFileSystem {
 public:
  static absl::StatusOr<std::unique_ptr<Limited>> Create(const Context&,
                                                         const Config& config) {
    MORTISE_ASSIGN_OR_RETURN(auto files, config.services().Files());
    return std::make_unique<Limited>(
        std::move(files), config.Integer("lacks"),
        config.authority().empty() ? "" : Cat("mem://", config.authority()));
  }

  Limited(std::shared_ptr<FileSystem> files, uint64_t lacks, std::string origin)
      : ForwardingFileSystem(std::move(files)),
        lacks_(lacks),
        origin_(std::move(origin)) {}

  uint64_t capabilities() const override {
    constexpr uint64_t kAll =
        MORTISE_FS_LIST | MORTISE_FS_WRITE | MORTISE_FS_CREATE_ONLY |
        MORTISE_FS_APPEND | MORTISE_FS_IF_VERSION | MORTISE_FS_SYNC |
        MORTISE_FS_DIRECTORIES | MORTISE_FS_REMOVE | MORTISE_FS_RENAME |
        MORTISE_FS_RENAME_NO_REPLACE | MORTISE_FS_REAL_DIRECTORIES |
        MORTISE_FS_ATOMIC_COMMIT | MORTISE_FS_VERSIONS | MORTISE_FS_SHARED;
    return kAll & ~lacks_;
  }

 private:
  absl::Status Perform(const Context& context, host::FileCall& call) override {
    std::vector<std::string> uris;
    for (const std::string_view path : call.paths)
      uris.push_back(Cat(origin_, path));
    call.paths.assign(uris.begin(), uris.end());
    return call.Run(context, *inner_);
  }

  uint64_t lacks_;
  std::string origin_;
};

}  // namespace
}  // namespace mortise

MORTISE_PLUGIN("test.limited", "1", "The local disk, less some capabilities",
               mortise::Offer::Of<mortise::Limited>(
                   "limited", {{"lacks", MORTISE_OPTION_INTEGER, "0",
                                "The bits that it does not claim"}}))
