// sftp://[user@]host[:port]/path. This is the model for a remote store that is
// no object store, and uses only the public SDK. Read it in this order:
//
//   plugin.cc     keeps the contract, with the SDK's path codes and drafts
//   server.cc     is the server as it is, over the SDK's pool of connections
//   open_file.cc  ties a handle to its connection, for reader, cursor and
//   writer session.cc    is one connection; ssh/ only reaches the server and
//   logs in

#include "mortise/sdk/plugin.h"

#include "attributes.h"
#include "mortise/sdk/draft.h"
#include "mortise/sdk/path_codes.h"
#include "server.h"
#include "writer.h"

namespace mortise::sftp {
namespace {

class SftpFileSystem final : public FileSystem {
 public:
  static absl::StatusOr<std::unique_ptr<SftpFileSystem>> Create(
      const Context& context, const Config& config) {
    MORTISE_ASSIGN_OR_RETURN(const int64_t connections,
                             config.IntegerIn("connections", 1, 64));
    MORTISE_ASSIGN_OR_RETURN(
        const int64_t stall_timeout_ms,
        config.IntegerIn("stall_timeout_ms", 1, INT32_MAX));
    MORTISE_ASSIGN_OR_RETURN(Settings settings, ReadSettings(context, config));
    return std::make_unique<SftpFileSystem>(
        config.authority(), std::move(settings),
        Preferences{static_cast<int>(connections),
                    std::chrono::milliseconds(stall_timeout_ms),
                    config.Bool("durable"), config.Bool("atomic")});
  }

  SftpFileSystem(std::string_view authority, Settings settings,
                 Preferences preferences)
      : server_(authority, std::move(settings), preferences) {}

  uint64_t capabilities() const override {
    constexpr uint64_t kAtomic =
        MORTISE_FS_ATOMIC_COMMIT | MORTISE_FS_ATOMIC_RENAME;
    return MORTISE_FS_LIST | MORTISE_FS_READ_RANGES | MORTISE_FS_WRITE |
           MORTISE_FS_CREATE_ONLY | MORTISE_FS_APPEND | MORTISE_FS_SYNC |
           MORTISE_FS_DIRECTORIES | MORTISE_FS_REAL_DIRECTORIES |
           MORTISE_FS_REMOVE | MORTISE_FS_RENAME |
           MORTISE_FS_RENAME_NO_REPLACE | MORTISE_FS_LINKS |
           MORTISE_FS_ATTRIBUTES | MORTISE_FS_SET_ATTRIBUTES |
           MORTISE_FS_DIRECTORY_ATTRIBUTES | MORTISE_FS_KEEPS_MODE |
           MORTISE_FS_KEEPS_TIME | MORTISE_FS_KEEPS_OWNER | MORTISE_FS_SHARED |
           MORTISE_FS_FORK_SAFE | MORTISE_FS_INTERRUPTIBLE |
           (server_.preferences().atomic ? kAtomic : 0);
  }

  absl::StatusOr<FileInfo> Stat(const Context& context, std::string_view path,
                                uint64_t flags) override {
    // Few paths are symlinks, and it is quicker to explain a missing name than
    // a name that leads nowhere.
    auto info = server_.Stat(context, path, flags | MORTISE_STAT_NO_FOLLOW);
    if (!info.ok()) {
      return Explain(context, PathUse::kFindItself, path, info.status());
    }
    if (info->kind != Kind::kSymlink || (flags & MORTISE_STAT_NO_FOLLOW)) {
      return info;
    }
    info = server_.Stat(context, path, flags);
    if (info.ok()) return info;
    return Explain(context, PathUse::kFind, path, info.status());
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& hints) override {
    auto reader = server_.OpenReader(context, path, hints);
    if (reader.ok()) return reader;
    return Explain(context, PathUse::kRead, path, reader.status());
  }

  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context& context,
                                                     std::string_view path,
                                                     uint64_t flags) override {
    auto cursor = server_.OpenCursor(context, path, flags);
    if (cursor.ok()) return HideDrafts(*std::move(cursor));
    return Explain(context, PathUse::kList, path, cursor.status());
  }

  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context& context, std::string_view path,
      const WriteOptions& options) override {
    return OpenFileWriter(context, server_, path, options);
  }

  absl::Status RemoveFile(const Context& context,
                          std::string_view path) override {
    return Explain(context, PathUse::kRemoveFile, path,
                   server_.RemoveFile(context, path));
  }

  absl::Status RemoveDirectory(const Context& context,
                               std::string_view path) override {
    return DespiteDrafts(context, path, [&] {
      return Explain(context, PathUse::kRemoveDirectory, path,
                     server_.RemoveDirectory(context, path));
    });
  }

  absl::Status Rename(const Context& context, std::string_view from,
                      std::string_view to, uint64_t flags) override {
    MORTISE_RETURN_IF_ERROR(RefuseDraftName(to));
    const absl::Status renamed = DespiteDrafts(context, to, [&] {
      return ExplainRenameError(context, server_, from, to, flags,
                                server_.Rename(context, from, to, flags));
    });
    // If the paths do not explain a failure, the usual cause is that they lie
    // on two volumes. The host then copies and removes.
    const bool unexplained = absl::IsUnknown(renamed) && !ReasonOf(renamed);
    if (!unexplained || ParentOf(from) == ParentOf(to)) return renamed;
    return ErrorForReason(MORTISE_REASON_CROSS_DEVICE);
  }

  absl::Status MakeDirectory(const Context& context,
                             std::string_view path) override {
    return MakeDirectoryWith(context, path, {});
  }

  absl::Status MakeDirectoryWith(const Context& context, std::string_view path,
                                 const FileAttributes& attributes) override {
    MORTISE_RETURN_IF_ERROR(RefuseDraftName(path));
    MORTISE_ASSIGN_OR_RETURN(const Attrs given, ToAttrs(attributes));
    MORTISE_ASSIGN_OR_RETURN(const std::string remote, Server::Remote(path));
    // The server's umask may narrow this, so a mode is set again afterwards.
    const Attrs first{.mode =
                          given.mode ? given.mode : attributes.initial_mode};
    MORTISE_RETURN_IF_ERROR(
        Explain(context, PathUse::kMakeDirectory, path,
                server_.Change(context, Request(Type::kMkdir, remote, first))));
    const absl::Status status = Give(context, path, given, /*to_link=*/false);
    if (status.ok() || server_.RemoveDirectory(context, path).ok())
      return status;
    return WithReason(status, MORTISE_REASON_OUTCOME_UNKNOWN);
  }

  absl::Status MakeLink(const Context& context, std::string_view path,
                        std::string_view target,
                        const FileAttributes& attributes,
                        uint64_t flags) override {
    MORTISE_RETURN_IF_ERROR(RefuseDraftName(path));
    MORTISE_ASSIGN_OR_RETURN(const Attrs given, ToAttrs(attributes));
    if (path.ends_with('/') || target.size() > kPieceSize) {
      return Explain(
          context, PathUse::kWrite, path,
          Error(MORTISE_INVALID_ARGUMENT, "no link can be so named"));
    }
    const bool replace = !(flags & MORTISE_NO_REPLACE);
    if (!replace && given == Attrs()) {
      return Explain(context, PathUse::kCreateOnly, path,
                     Link(context, path, target));
    }
    Draft draft(server_, path);
    absl::Status status = Link(context, draft.path(), target);
    if (status.ok()) status = Give(context, draft.path(), given, true);
    if (status.ok()) status = draft.Publish(context, std::ssize(target), flags);
    draft.Abandon(context);
    return Explain(context, replace ? PathUse::kWrite : PathUse::kCreateOnly,
                   path, status);
  }

  absl::Status SetAttributes(const Context& context, std::string_view path,
                             const FileAttributes& attributes,
                             uint64_t flags) override {
    MORTISE_ASSIGN_OR_RETURN(const Attrs given, ToAttrs(attributes));
    MORTISE_ASSIGN_OR_RETURN(const FileInfo found, Stat(context, path, flags));
    const bool is_link = found.kind == Kind::kSymlink;
    if (is_link && given.mode) {
      return Error(MORTISE_INVALID_ARGUMENT, "a symlink has no mode");
    }
    return Give(context, path, given, is_link);
  }

 private:
  static std::string_view ParentOf(std::string_view path) {
    return path.substr(0, path.rfind('/', path.size() - 2));
  }

  absl::Status Explain(const Context& context, PathUse use,
                       std::string_view path, absl::Status status) {
    return ExplainPathError(context, server_, use, path, std::move(status));
  }

  // Runs an operation that needs `directory` to be empty.
  absl::Status DespiteDrafts(const Context& context, std::string_view directory,
                             absl::FunctionRef<absl::Status()> operation) {
    absl::Status status = operation();
    if (ReasonOf(status) != MORTISE_REASON_NOT_EMPTY) return status;
    MORTISE_ASSIGN_OR_RETURN(const bool cleared,
                             RemoveLoneDrafts(context, server_, directory));
    return cleared ? operation() : status;
  }

  // OpenSSH takes the two paths in the opposite order to the protocol's. Only a
  // server that copies its extensions can be trusted to copy that too.
  absl::Status Link(const Context& context, std::string_view path,
                    std::string_view target) {
    MORTISE_ASSIGN_OR_RETURN(const std::string remote, Server::Remote(path));
    return server_.Change(context, Request(Type::kSymlink, target, remote),
                          kPosixRename);
  }

  absl::Status Give(const Context& context, std::string_view path,
                    const Attrs& attrs, bool to_link) {
    MORTISE_ASSIGN_OR_RETURN(const std::string remote, Server::Remote(path));
    return GiveAttrs(attrs, [&](const Attrs& part) {
      return to_link ? server_.Change(
                           context,
                           Request(Type::kExtended, kLsetstat, remote, part),
                           kLsetstat)
                     : server_.Change(context,
                                      Request(Type::kSetstat, remote, part));
    });
  }

  Server server_;
};

std::vector<Option> Options() {
  return {
      {"config", MORTISE_OPTION_TEXT, "",
       "A file to read in place of ssh's own configuration, or none"},
      {"known_hosts", MORTISE_OPTION_TEXT, "",
       "The one file of host keys to trust, in place of ssh's"},
      {"identity", MORTISE_OPTION_TEXT, "",
       "The file of the one key to log in with"},
      {"passphrase", MORTISE_OPTION_TEXT, "", "What unlocks the key files",
       MORTISE_OPTION_SECRET},
      {"password", MORTISE_OPTION_TEXT, "", "The user's password on the server",
       MORTISE_OPTION_SECRET | MORTISE_OPTION_ONE_SERVER},
      {"connections", MORTISE_OPTION_INTEGER, "4",
       "The most connections to one server; each serves many calls at once"},
      {"connect_timeout_ms", MORTISE_OPTION_INTEGER, "30000",
       "How long connecting and logging in may take"},
      {"stall_timeout_ms", MORTISE_OPTION_INTEGER, "60000",
       "How long a server that owes a reply may be silent"},
      {"durable", MORTISE_OPTION_BOOL, "true",
       "Wait for the server's disk at each sync and commit, if it can"},
      {"atomic", MORTISE_OPTION_BOOL, "true",
       "Refuse to replace a file on a server that cannot do so in one step"}};
}

}  // namespace
}  // namespace mortise::sftp

MORTISE_PLUGIN("org.mortise.sftp", MORTISE_VERSION, "Files on an SSH server",
               mortise::Offer::Of<mortise::sftp::SftpFileSystem>(
                   "sftp", mortise::sftp::Options()))
