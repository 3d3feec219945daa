#include "succession.h"

#include <fcntl.h>

#include <map>

#include "access_list.h"
#include "giving.h"

namespace mortise::posix {
namespace {

using Xattrs = std::map<std::string, std::string>;

// These vouch for the old content, and the kernel drops or renews them at any
// write.
bool BelongsToContent(std::string_view name) {
  return name == "security.capability" || name == "security.ima" ||
         name == "security.evm";
}

absl::Status Keeping(std::string_view name, const absl::Status& outcome) {
  if (outcome.ok()) return outcome;
  return WithPrefix(outcome, Cat("cannot keep its attribute ", Quote(name)));
}

absl::StatusOr<Xattrs> XattrsToKeep(const Inode& file) {
  Xattrs xattrs;
  MORTISE_ASSIGN_OR_RETURN(const auto names, file.XattrNames());
  for (const std::string& name : names) {
    if (BelongsToContent(name)) continue;
    const auto value = file.Xattr(name);
    MORTISE_RETURN_IF_ERROR(Keeping(name, value.status()));
    if (const auto& bytes = *value) xattrs[name] = *bytes;
  }
  return xattrs;
}

// Attributes cannot be read through O_PATH.
absl::StatusOr<Descriptor> OpenPredecessor(const Context& context,
                                           int directory, const char* name) {
  constexpr int kFlags = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  while (true) {
    int file = openat(directory, name, O_RDONLY | kFlags);
    if (file < 0 && errno == EACCES)
      file = openat(directory, name, O_WRONLY | kFlags);
    // EWOULDBLOCK: a file server has a lease, and has been asked to end it.
    if (file >= 0 || errno != EWOULDBLOCK) return Descriptor::Check(file);
    MORTISE_RETURN_IF_ERROR(Pause(context));
  }
}

// Some volumes have no modes, and refuse to set one.
absl::Status SetModeIfPossible(const Inode& file, mode_t mode) {
  const absl::Status outcome = file.SetMode(mode);
  return absl::IsPermissionDenied(outcome) || absl::IsUnimplemented(outcome)
             ? absl::OkStatus()
             : outcome;
}

// Copies all but the ACL.
absl::Status CopyXattrs(const Xattrs& old, const Inode& successor) {
  // A new file has what its directory hands down: an ACL, a security label.
  MORTISE_ASSIGN_OR_RETURN(const Xattrs inherited, XattrsToKeep(successor));
  if (inherited.contains(kAclAttribute)) {
    MORTISE_RETURN_IF_ERROR(
        Keeping(kAclAttribute, successor.RemoveXattr(kAclAttribute)));
  }
  for (const auto& [name, value] : old) {
    const auto found = inherited.find(name);
    if (name == kAclAttribute ||
        (found != inherited.end() && found->second == value)) {
      continue;
    }
    MORTISE_RETURN_IF_ERROR(Keeping(name, successor.SetXattr(name, value)));
  }
  return absl::OkStatus();
}

// `acl` is empty if the old file has none.
absl::Status CopyRights(const FileStatus& old, std::string_view acl,
                        const Inode& successor) {
  MORTISE_ASSIGN_OR_RETURN(const FileStatus now, successor.Stat());
  if (now.st_uid == old.st_uid && now.st_gid == old.st_gid) {
    // The ACL comes first. Without it the mode would give the mask to the
    // group.
    if (!acl.empty()) {
      MORTISE_RETURN_IF_ERROR(
          Keeping(kAclAttribute, successor.SetXattr(kAclAttribute, acl)));
    }
    return SetModeIfPossible(successor, old.st_mode & ALLPERMS);
  }
  // The set-user-ID and set-group-ID bits would stand for someone else, and go.
  AccessList list(old.st_mode, acl);
  if (now.st_uid != old.st_uid) list.ReplaceOwner(old.st_uid);
  if (now.st_gid != old.st_gid) list.ReplaceGroup(old.st_gid, now.st_gid);
  const absl::Status outcome =
      successor.SetXattr(kAclAttribute, list.Attribute());
  if (outcome.ok() || !acl.empty()) return Keeping(kAclAttribute, outcome);
  return SetModeIfPossible(successor, list.NarrowedMode());
}

}  // namespace

absl::Status TakeOverAttributes(const Context& context, int directory,
                                const std::string& name,
                                const FileAttributes& given,
                                const Inode& successor) {
  if (given.mode && given.owner && given.metadata && given.native)
    return absl::OkStatus();  // Nothing of the old file's would be left.
  FileStatus old{};
  if (StatAt(directory, name.c_str(), AT_SYMLINK_NOFOLLOW, old) != 0)
    return errno == ENOENT ? absl::OkStatus() : ErrorForErrno(errno);
  if (!S_ISREG(old.st_mode)) return absl::OkStatus();
  const auto predecessor = OpenPredecessor(context, directory, name.c_str());
  if (absl::IsNotFound(predecessor.status())) return absl::OkStatus();
  MORTISE_RETURN_IF_ERROR(predecessor.status());
  MORTISE_RETURN_IF_ERROR(CheckErrno(StatOpen(predecessor->get(), old)));
  MORTISE_ASSIGN_OR_RETURN(Xattrs xattrs,
                           XattrsToKeep(Inode(predecessor->get())));
  if (given.owner &&
      *given.owner != FileAttributes::Owner{old.st_uid, old.st_gid}) {
    // The rights pass to the new owner and group, as they do with chown.
    old.st_uid = given.owner->user_id;
    old.st_gid = given.owner->group_id;
    old.st_mode &= ACCESSPERMS;
  }
  // It is private until it has its owner, and setting an extended attribute
  // takes the right to write.
  MORTISE_RETURN_IF_ERROR(SetModeIfPossible(successor, 0600));
  MORTISE_RETURN_IF_ERROR(CopyXattrs(xattrs, successor));
  if (!successor.SetOwner(old.st_uid, old.st_gid).ok())
    successor.SetOwner(-1, old.st_gid).IgnoreError();
  if (StatesRights(given)) return absl::OkStatus();
  return CopyRights(old, xattrs[kAclAttribute], successor);
}

absl::StatusOr<mode_t> PermissionsForCopy(const Inode& file, mode_t mode) {
  MORTISE_ASSIGN_OR_RETURN(const auto acl, file.Xattr(kAclAttribute));
  return (acl ? ModeWithoutAcl(mode, *acl) : mode) & ACCESSPERMS;
}

}  // namespace mortise::posix
