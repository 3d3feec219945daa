#include "server.h"

#include <random>

#include "cursor.h"
#include "reader.h"

namespace mortise::sftp {
namespace {

uint64_t Hash(std::string_view text) {
  return std::hash<std::string_view>()(text) | 1;
}

}  // namespace

Server::Server(std::string_view authority, Settings settings,
               Preferences preferences)
    : volume_id_(Hash(authority)),
      settings_(std::move(settings)),
      preferences_(preferences),
      pool_(preferences.connections, [this](const Context& context) {
        return Session::Connect(context, settings_, preferences_.stall_timeout);
      }) {}

absl::StatusOr<std::string> Server::Remote(std::string_view path) {
  // OpenSSH ends the session over a NUL, or over a very long request.
  if (path.find('\0') != path.npos || path.size() > kPieceSize) {
    return Error(MORTISE_INVALID_ARGUMENT, "a path has no NUL, and at most ",
                 kPieceSize, " bytes");
  }
  const bool at_home = path == "/~" || path.starts_with("/~/");
  return at_home ? Cat(".", path.substr(2)) : Cat(path);
}

absl::StatusOr<Attrs> Server::Describe(const Context& context,
                                       std::string_view path, bool follow) {
  MORTISE_ASSIGN_OR_RETURN(const std::string remote, Remote(path));
  absl::StatusOr<Attrs> attrs;
  MORTISE_RETURN_IF_ERROR(pool_.RunRepeatable(context, [&](Session& session) {
    attrs = session.AwaitAttrs(
        context,
        session.Send(Request(follow ? Type::kStat : Type::kLstat, remote)));
    return attrs.status();
  }));
  return attrs;
}

absl::StatusOr<std::string> Server::ReadLink(const Context& context,
                                             std::string_view path) {
  MORTISE_ASSIGN_OR_RETURN(const std::string remote, Remote(path));
  absl::StatusOr<std::string> target;
  MORTISE_RETURN_IF_ERROR(pool_.RunRepeatable(context, [&](Session& session) {
    target = session.AwaitPath(context,
                               session.Send(Request(Type::kReadlink, remote)));
    return target.status();
  }));
  return target;
}

// The protocol has no number for an inode, so a file is identified by its real
// path. That is asked for along with the rest, at no further round trip.
absl::StatusOr<FileInfo> Server::Stat(const Context& context,
                                      std::string_view path, uint64_t flags) {
  MORTISE_ASSIGN_OR_RETURN(const std::string remote, Remote(path));
  const bool follow = !(flags & MORTISE_STAT_NO_FOLLOW);
  // A symlink's own real path is that of its directory, and then its name.
  std::string name = follow ? "" : remote.substr(remote.rfind('/') + 1);
  if (name == "." || name == "..") name.clear();
  const std::string resolved = remote.substr(0, remote.size() - name.size());
  FileInfo info;
  MORTISE_RETURN_IF_ERROR(
      pool_.RunRepeatable(context, [&](Session& session) -> absl::Status {
        const auto described =
            session.Send(Request(follow ? Type::kStat : Type::kLstat, remote));
        const auto located = session.Send(Request(Type::kRealpath, resolved));
        MORTISE_ASSIGN_OR_RETURN(const Attrs attrs,
                                 session.AwaitAttrs(context, described));
        info = attrs.Info(flags);
        const auto real = session.AwaitPath(context, located);
        if (!real.ok()) {
          MORTISE_RETURN_IF_ERROR(context.Check());
          return session.IsOpen() ? absl::OkStatus() : real.status();
        }
        info.volume_id = volume_id_;
        info.file_id =
            Hash(Cat(*real, name.empty() || *real == "/" ? "" : "/", name));
        return absl::OkStatus();
      }));
  if (info.kind == Kind::kSymlink && (flags & MORTISE_FILE_LINK_TARGET)) {
    auto attributes = std::make_shared<FileAttributes>(*info.attributes);
    MORTISE_ASSIGN_OR_RETURN(attributes->link_target, ReadLink(context, path));
    info.attributes = std::move(attributes);
  }
  return info;
}

absl::StatusOr<std::unique_ptr<Reader>> Server::OpenReader(
    const Context& context, std::string_view path, const ReadHints& hints) {
  // Opening a FIFO would block the server, and so all who share the connection.
  MORTISE_ASSIGN_OR_RETURN(const FileInfo found, Stat(context, path, 0));
  if (found.kind == Kind::kDirectory) {
    return ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
  }
  if (found.kind != Kind::kFile) {
    return Error(MORTISE_FAILED_PRECONDITION, "it is not a regular file");
  }
  MORTISE_ASSIGN_OR_RETURN(std::string remote, Remote(path));
  return OpenFileReader(context, pool_, std::move(remote), found,
                        hints.attributes);
}

absl::StatusOr<std::unique_ptr<Cursor>> Server::OpenCursor(
    const Context& context, std::string_view path, uint64_t /*flags*/) {
  MORTISE_ASSIGN_OR_RETURN(const std::string remote, Remote(path));
  return OpenDirectoryCursor(context, pool_, remote);
}

absl::Status Server::Change(const Context& context, const Request& request,
                            std::string_view extension) {
  return pool_.Run(context, [&](Session& session) {
    if (!extension.empty() && !session.Has(extension)) {
      return Error(MORTISE_UNIMPLEMENTED, "the server lacks the extension ",
                   extension);
    }
    absl::Status status = session.AwaitStatus(context, session.Send(request));
    const bool unanswered = absl::IsUnavailable(status) ||
                            absl::IsCancelled(status) ||
                            absl::IsDeadlineExceeded(status);
    return unanswered ? WithReason(status, MORTISE_REASON_OUTCOME_UNKNOWN)
                      : status;
  });
}

absl::Status Server::RemoveFile(const Context& context, std::string_view path) {
  MORTISE_ASSIGN_OR_RETURN(const std::string remote, Remote(path));
  return Change(context, Request(Type::kRemove, remote));
}

absl::Status Server::RemoveDirectory(const Context& context,
                                     std::string_view path) {
  MORTISE_ASSIGN_OR_RETURN(const std::string remote, Remote(path));
  return Change(context, Request(Type::kRmdir, remote));
}

absl::Status Server::Rename(const Context& context, std::string_view from,
                            std::string_view to, uint64_t flags) {
  MORTISE_ASSIGN_OR_RETURN(const std::string source, Remote(from));
  MORTISE_ASSIGN_OR_RETURN(const std::string target, Remote(to));
  const bool replace = !(flags & MORTISE_NO_REPLACE);
  if (replace) {
    absl::Status renamed =
        Change(context, Request(Type::kExtended, kPosixRename, source, target),
               kPosixRename);
    if (!absl::IsUnimplemented(renamed)) return renamed;
  }
  // The protocol's own rename never replaces. We look first all the same, since
  // OpenSSH overlooks a symlink that leads nowhere when it moves a directory or
  // a symlink, and some other servers overlook everything.
  const absl::Status taken = Describe(context, to, /*follow=*/false).status();
  if (absl::IsNotFound(taken)) {
    return Change(context, Request(Type::kRename, source, target));
  }
  MORTISE_RETURN_IF_ERROR(taken);
  if (replace) return ReplaceInSteps(context, from, to);
  return Error(MORTISE_ALREADY_EXISTS, "the name exists");
}

// For a server without kPosixRename. The old file is moved aside, so that it is
// never lost before the new one is in place.
absl::Status Server::ReplaceInSteps(const Context& context,
                                    std::string_view from,
                                    std::string_view to) {
  MORTISE_ASSIGN_OR_RETURN(const FileInfo source,
                           Stat(context, from, MORTISE_STAT_NO_FOLLOW));
  MORTISE_ASSIGN_OR_RETURN(const FileInfo target,
                           Stat(context, to, MORTISE_STAT_NO_FOLLOW));
  if (from == to || (source.file_id && source.file_id == target.file_id)) {
    return absl::OkStatus();
  }
  const bool directory = target.kind == Kind::kDirectory;
  if (directory != (source.kind == Kind::kDirectory)) {
    return ErrorForReason(directory ? MORTISE_REASON_IS_A_DIRECTORY
                                    : MORTISE_REASON_NOT_A_DIRECTORY);
  }
  if (preferences_.atomic) {
    return Error(
        MORTISE_UNIMPLEMENTED,
        "the server cannot replace a name in one step, since it lacks ",
        kPosixRename, "; set the option atomic=false to allow several");
  }
  if (directory) {
    if (to.starts_with(Cat(from, from.ends_with('/') ? "" : "/"))) {
      return Error(MORTISE_INVALID_ARGUMENT, "the target is inside the source");
    }
    MORTISE_RETURN_IF_ERROR(RemoveDirectory(context, to));
    return Rename(context, from, to, MORTISE_NO_REPLACE);
  }
  const std::string aside =
      Cat(to.substr(0, to.rfind('/') + 1), ".mortise-old-",
          absl::Hex(std::random_device()(), absl::kZeroPad8));
  MORTISE_RETURN_IF_ERROR(Rename(context, to, aside, MORTISE_NO_REPLACE));
  const absl::Status renamed = Rename(context, from, to, MORTISE_NO_REPLACE);
  if (renamed.ok()) {
    RemoveFile(context, aside).IgnoreError();
  } else if (!Rename(context, aside, to, MORTISE_NO_REPLACE).ok()) {
    return WithPrefix(renamed, Cat("the old file is now ", Quote(aside)));
  }
  return renamed;
}

}  // namespace mortise::sftp
