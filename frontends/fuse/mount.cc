// A mount from start to end, and what to say when there cannot be one.

#include "mount.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "base/descriptor.h"
#include "mortise/host/uri.h"
#include "operations.h"
#include "workers.h"

namespace mortise::fuse {
namespace {

absl::Status CheckDevice() {
  if (const Descriptor device(open("/dev/fuse", O_RDWR | O_CLOEXEC)); device)
    return absl::OkStatus();
  const int cause = errno;
  return Error(
      MORTISE_FAILED_PRECONDITION,
      "FUSE is unavailable: cannot open /dev/fuse: ",
      ErrorForErrno(cause).message(),
      cause == EACCES
          ? "; this user needs leave to read and write it"
          : "; run `modprobe fuse`, or give the container that device");
}

// Gives its absolute path. A mount must not hide what it serves, nor contain
// itself: either way it would wait for its own answer.
absl::StatusOr<std::string> CheckDirectory(const Mount& mount) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path directory = fs::canonical(mount.directory, error);
  const bool empty = !error && fs::directory_iterator(directory, error) ==
                                   fs::directory_iterator();
  if (error.value() == ENOTCONN) {
    return Error(
        MORTISE_FAILED_PRECONDITION,
        "a mount whose program has died is still there; remove it with "
        "`fusermount3 -u`");
  }
  if (error) return ErrorForErrno(error.value());
  if (!empty) return ErrorForErrno(ENOTEMPTY);
  if (IsLocal(mount)) {
    const fs::path root = fs::canonical(ParseUri(mount.uri).path, error);
    if (!error && !directory.lexically_relative(root).empty() &&
        *directory.lexically_relative(root).begin() != "..") {
      return Error(MORTISE_INVALID_ARGUMENT, "it lies within ",
                   Quote(mount.uri));
    }
  }
  return directory.string();
}

absl::StatusOr<FileInfo> RootOf(const Mount& mount) {
  // A store that cannot list, such as HTTP, may know nothing of directories.
  if (!mount.Claims(MORTISE_FS_LIST)) return FileInfo{Kind::kDirectory};
  const std::string uri = Cat(mount.uri, mount.uri.ends_with('/') ? "" : "/");
  auto root = mount.files.Stat(mount.lifetime, uri, 0);
  if (!root.ok() || root->kind == Kind::kDirectory) return root;
  return WithPrefix(ErrorForErrno(ENOTDIR), Quote(mount.uri));
}

fuse_session* NewSession(Service& service) {
  const Mount& mount = service.mount;
  const bool changeable =
      mount.Claims(MORTISE_FS_WRITE | MORTISE_FS_DIRECTORIES |
                   MORTISE_FS_REMOVE | MORTISE_FS_RENAME);
  // Every user can read the table of mounts, and Quote blanks a password.
  const std::string quoted = Quote(mount.uri);
  const std::string name = Cat("fsname=", quoted.substr(1, quoted.size() - 2));
  char* options = nullptr;
  fuse_opt_add_opt(&options, "subtype=mortise,noatime");
  fuse_opt_add_opt(&options, mount.read_only || !changeable ? "ro" : "rw");
  fuse_opt_add_opt_escaped(&options, name.c_str());
  fuse_args arguments{};
  for (const char* word : {"mortise", "-o", static_cast<const char*>(options)})
    fuse_opt_add_arg(&arguments, word);
  const fuse_lowlevel_ops operations = Operations();
  fuse_session* session =
      fuse_session_new(&arguments, &operations, sizeof operations, &service);
  fuse_opt_free_args(&arguments);
  free(options);
  return session;
}

absl::Status AbandonOpenFiles(Service& service) {
  std::string lost;
  for (const auto& [number, file] : service.files.TakeAll()) {
    if (!file->HasUnstoredBytes()) continue;
    lost += Cat(lost.empty() ? "" : "\n", Quote(file->Uri().value_or("")),
                " was being written; what came after its last close or fsync "
                "is abandoned");
  }
  return lost.empty() ? absl::OkStatus() : Error(MORTISE_ABORTED, lost);
}

absl::Status Serve(const Mount& mount) {
  const std::string where = Cat("mount on ", Quote(mount.directory));
  MORTISE_RETURN_IF_ERROR(CheckDevice());
  const absl::StatusOr<std::string> directory = CheckDirectory(mount);
  MORTISE_RETURN_IF_ERROR(WithPrefix(directory.status(), where));
  MORTISE_ASSIGN_OR_RETURN(FileInfo root, RootOf(mount));

  Service service(mount, std::move(root));
  service.session = NewSession(service);
  if (!service.session) return Error(MORTISE_INTERNAL, where, ": no session");
  const absl::Cleanup destroy = [&] { fuse_session_destroy(service.session); };
  if (fuse_session_mount(service.session, directory->c_str()) != 0) {
    return Error(MORTISE_PERMISSION_DENIED, where,
                 ": not allowed. It takes either CAP_SYS_ADMIN, or fusermount3 "
                 "(from the package fuse3) and a directory of your own");
  }
  absl::Status status =
      WithPrefix(ServeRequests(mount.lifetime, service.session), where);
  fuse_session_unmount(service.session);
  status.Update(AbandonOpenFiles(service));
  return status;
}

}  // namespace
}  // namespace mortise::fuse

void mortise_serve_mount(const mortise::fuse::Mount& mount,
                         absl::Status& outcome) {
  outcome = mortise::fuse::Serve(mount);
}
