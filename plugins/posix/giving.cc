#include "giving.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "access_list.h"
#include "attributes.h"

namespace mortise::posix {
namespace {

using Pairs = FileAttributes::Pairs;

constexpr timespec kSameTime{0, UTIME_OMIT};

absl::Status Refusal(std::string_view attribute, std::string_view subject,
                     const absl::Status& cause) {
  return WithDetail(WithPrefix(cause, Cat("cannot set ", subject)), "attribute",
                    attribute);
}

absl::Status NotKept() {
  return Error(MORTISE_UNIMPLEMENTED, "the volume does not keep it");
}

timespec TimespecOf(int64_t nanoseconds) {
  constexpr int64_t kSecond = 1'000'000'000;
  const int64_t rest = nanoseconds % kSecond;
  // Before 1970 the seconds round down, so that the rest is never negative.
  return rest < 0 ? timespec{nanoseconds / kSecond - 1, rest + kSecond}
                  : timespec{nanoseconds / kSecond, rest};
}

// The lists of pairs as the kernel takes them.
struct KernelForm {
  Pairs user_xattrs;
  Pairs other_xattrs;  // Without the ACL, which goes with the mode.
  std::optional<std::string> acl;
  timespec accessed = kSameTime;
};

absl::Status AddNative(const std::string& name, const std::string& value,
                       KernelForm& form) {
  if (name == kAccessTime) {
    int64_t nanoseconds = 0;
    if (!absl::SimpleAtoi(value, &nanoseconds))
      return Error(MORTISE_INVALID_ARGUMENT, "it is a number of nanoseconds");
    form.accessed = TimespecOf(nanoseconds);
    return absl::OkStatus();
  }
  if (name.find('.') == name.npos || name.find('\0') != name.npos ||
      name.starts_with(kMetadataPrefix)) {
    return Error(MORTISE_INVALID_ARGUMENT, "a local file has ", kAccessTime,
                 ", and extended attributes outside the namespace 'user'");
  }
  if (value.size() % 2 != 0 ||
      !std::ranges::all_of(value, absl::ascii_isxdigit))
    return Error(MORTISE_INVALID_ARGUMENT, "its value is written in hex");
  if (name == kAclAttribute) {
    form.acl = absl::HexStringToBytes(value);
  } else {
    form.other_xattrs[name] = absl::HexStringToBytes(value);
  }
  return absl::OkStatus();
}

absl::StatusOr<KernelForm> KernelFormOf(const FileAttributes& given) {
  KernelForm form;
  for (const auto& [name, value] : given.metadata.value_or(Pairs())) {
    if (name.empty() || name.find('\0') != name.npos) {
      return Refusal("metadata", Cat("the metadata ", Quote(name)),
                     Error(MORTISE_INVALID_ARGUMENT,
                           "a name is not empty, and has no NUL"));
    }
    form.user_xattrs[Cat(kMetadataPrefix, name)] = value;
  }
  for (const auto& [name, value] : given.native.value_or(Pairs())) {
    const absl::Status added = AddNative(name, value, form);
    if (!added.ok())
      return Refusal("native", Cat("the attribute ", Quote(name)), added);
  }
  return form;
}

bool HasErrno(const absl::Status& status, int number) {
  return DetailOf(status, "errno") == Cat(number);
}

// Gives one set of attributes to one inode. It changes only what differs, so
// that giving the same set again is cheap and needs no further rights.
class Giver {
 public:
  Giver(const Inode& inode, const FileAttributes& given, IfRefused if_refused,
        bool is_new)
      : inode_(inode),
        given_(given),
        if_refused_(if_refused),
        is_new_(is_new),
        mode_(given.mode) {}

  // The order matters. Only one who may write can set metadata. A change of
  // owner clears the setuid bit and security.capability. The rights are opened
  // last, when they apply to the right owner and group.
  absl::Status Run() {
    MORTISE_ASSIGN_OR_RETURN(form_, KernelFormOf(given_));
    MORTISE_RETURN_IF_ERROR(Look());
    if (given_.metadata || given_.native || (is_new_ && given_.mode)) {
      MORTISE_ASSIGN_OR_RETURN(names_, inode_.XattrNames());
    }
    if (given_.metadata) MORTISE_RETURN_IF_ERROR(GiveMetadata());
    if (given_.owner) MORTISE_RETURN_IF_ERROR(GiveOwner(*given_.owner));
    if (given_.native) MORTISE_RETURN_IF_ERROR(GiveOtherXattrs());
    MORTISE_RETURN_IF_ERROR(GiveAcl());
    if (mode_) MORTISE_RETURN_IF_ERROR(GiveMode(*mode_));
    return GiveTimes();
  }

 private:
  absl::Status Look() {
    MORTISE_ASSIGN_OR_RETURN(now_, inode_.Stat());
    return absl::OkStatus();
  }

  mode_t mode_now() const { return now_.st_mode & ALLPERMS; }

  // Decides what becomes of the outcome of setting one attribute. A failure of
  // the disk is no refusal, and is never passed over.
  absl::Status Judge(std::string_view attribute, std::string_view subject,
                     const absl::Status& outcome) const {
    if (!absl::IsUnimplemented(outcome) && !absl::IsPermissionDenied(outcome) &&
        !absl::IsInvalidArgument(outcome)) {
      return outcome;
    }
    return if_refused_ == IfRefused::kPassOver
               ? absl::OkStatus()
               : Refusal(attribute, subject, outcome);
  }

  absl::Status JudgeXattr(const std::string& name,
                          const absl::Status& outcome) const {
    const bool is_metadata = name.starts_with(kMetadataPrefix);
    const std::string_view attribute = is_metadata ? "metadata" : "native";
    const std::string subject = Cat("the extended attribute ", Quote(name));
    // The volume does keep such attributes, so a move must not lose this one.
    if (HasErrno(outcome, ENOSPC) || HasErrno(outcome, E2BIG) ||
        HasErrno(outcome, ERANGE)) {
      return Refusal(attribute, subject,
                     Error(MORTISE_INVALID_ARGUMENT,
                           "the volume has no room for its name or its value"));
    }
    return Judge(attribute, subject, outcome);
  }

  bool Has(const std::string& name) const {
    return std::ranges::count(names_, name) > 0;
  }

  absl::Status SetXattr(const std::string& name,
                        const std::string& value) const {
    if (Has(name) && inode_.Xattr(name).value_or(std::nullopt) == value)
      return absl::OkStatus();
    return inode_.SetXattr(name, value);
  }

  // Sets the extended attributes of `wanted`, and removes any other for which
  // `is_in_list` holds.
  absl::Status ReplaceList(const Pairs& wanted,
                           bool (*is_in_list)(std::string_view)) const {
    for (const std::string& name : names_) {
      if (is_in_list(name) && !wanted.contains(name))
        MORTISE_RETURN_IF_ERROR(JudgeXattr(name, inode_.RemoveXattr(name)));
    }
    for (const auto& [name, value] : wanted)
      MORTISE_RETURN_IF_ERROR(JudgeXattr(name, SetXattr(name, value)));
    return absl::OkStatus();
  }

  absl::Status GiveMetadata() const {
    // The owner of a read-only file lends itself the right to write.
    const bool lent = !(mode_now() & S_IWUSR) &&
                      !(names_.empty() && form_.user_xattrs.empty()) &&
                      inode_.SetMode(mode_now() | S_IWUSR).ok();
    absl::Status status =
        ReplaceList(form_.user_xattrs, [](std::string_view name) {
          return name.starts_with(kMetadataPrefix);
        });
    if (lent) status.Update(inode_.SetMode(mode_now()));
    return status;
  }

  // What this leaves are labels that the system gives to every file.
  absl::Status GiveOtherXattrs() const {
    return ReplaceList(form_.other_xattrs, [](std::string_view name) {
      return name == kDefaultAclAttribute || name == "security.capability" ||
             name.starts_with("trusted.");
    });
  }

  absl::Status GiveOwner(const FileAttributes::Owner& owner) {
    const auto is_done = [&] {
      return now_.st_uid == owner.user_id && now_.st_gid == owner.group_id;
    };
    if (is_done()) return absl::OkStatus();
    // The new group must not have the rights of the old one for a moment.
    if (mode_ && (mode_now() & ~*mode_ & ~S_IRWXU))
      inode_.SetMode(mode_now() & (*mode_ | S_IRWXU)).IgnoreError();
    absl::Status outcome = inode_.SetOwner(owner.user_id, owner.group_id);
    if (!outcome.ok() && if_refused_ == IfRefused::kPassOver)
      inode_.SetOwner(-1, owner.group_id).IgnoreError();
    MORTISE_RETURN_IF_ERROR(Look());
    if (is_done()) return absl::OkStatus();
    // These bits would now stand for somebody else.
    if (mode_) *mode_ &= ACCESSPERMS;
    return Judge("owner", Cat("the owner ", owner.user_id, ":", owner.group_id),
                 outcome.ok() ? NotKept() : outcome);
  }

  absl::Status GiveAcl() {
    if (form_.acl) {
      const absl::Status outcome = SetXattr(kAclAttribute, *form_.acl);
      if (outcome.ok()) return Look();
      MORTISE_RETURN_IF_ERROR(JudgeXattr(kAclAttribute, outcome));
      if (mode_) mode_ = ModeWithoutAcl(*mode_, *form_.acl);
    }
    if (!Has(kAclAttribute) || !(given_.native || (is_new_ && mode_)))
      return absl::OkStatus();
    // Once the ACL has gone, the group would have the rights of its mask.
    MORTISE_ASSIGN_OR_RETURN(const auto acl, inode_.Xattr(kAclAttribute));
    absl::Status outcome =
        inode_.SetMode(ModeWithoutAcl(mode_now(), acl.value_or("")));
    if (outcome.ok()) outcome = inode_.RemoveXattr(kAclAttribute);
    MORTISE_RETURN_IF_ERROR(JudgeXattr(kAclAttribute, outcome));
    return Look();
  }

  // Some volumes accept a mode and ignore it, so this reads it back.
  absl::Status GiveMode(mode_t mode) {
    if (mode_now() == mode) return absl::OkStatus();
    absl::Status outcome = inode_.SetMode(mode);
    if (outcome.ok() && if_refused_ == IfRefused::kFail) {
      MORTISE_RETURN_IF_ERROR(Look());
      if (mode_now() != mode) outcome = NotKept();
      if ((mode_now() ^ mode) == S_ISGID) outcome = ErrorForErrno(EPERM);
    }
    return Judge("mode", absl::StrFormat("the mode %04o", mode), outcome);
  }

  // Linux moves a time into the range of the volume without an error, so this
  // reads it back. FAT rounds to two seconds.
  absl::Status GiveTimes() {
    if (!given_.modified_ns) {
      if (form_.accessed.tv_nsec == UTIME_OMIT) return absl::OkStatus();
      return Judge("native", "the access time",
                   inode_.SetTimes(form_.accessed, kSameTime));
    }
    const timespec modified = TimespecOf(*given_.modified_ns);
    absl::Status outcome = inode_.SetTimes(form_.accessed, modified);
    if (outcome.ok() && if_refused_ == IfRefused::kFail) {
      MORTISE_RETURN_IF_ERROR(Look());
      if (std::abs(now_.st_mtim.tv_sec - modified.tv_sec) >= 2)
        outcome = Error(MORTISE_INVALID_ARGUMENT,
                        "it is outside the range of the volume");
    }
    return Judge("time", "the modification time", outcome);
  }

  const Inode& inode_;
  const FileAttributes& given_;
  IfRefused if_refused_;
  bool is_new_;
  std::optional<mode_t> mode_;  // The given one, less what has become unsafe.
  KernelForm form_;
  FileStatus now_{};
  std::vector<std::string> names_;  // Of its extended attributes at the start.
};

}  // namespace

absl::Status GiveToNew(const Inode& inode, const FileAttributes& given,
                       IfRefused if_refused) {
  if (!NeedsGiving(given)) return absl::OkStatus();
  return Giver(inode, given, if_refused, /*is_new=*/true).Run();
}

absl::Status ChangeAttributes(const Inode& inode, const FileAttributes& given) {
  // A change of owner takes rights and security.capability with it.
  const uint64_t at_risk = given.present() | MORTISE_FILE_MODE |
                           (given.owner ? MORTISE_FILE_NATIVE : 0);
  MORTISE_ASSIGN_OR_RETURN(const FileStatus status, inode.Stat());
  if (S_ISLNK(status.st_mode) &&
      (given.present() & ~uint64_t{MORTISE_FILE_TIME | MORTISE_FILE_OWNER})) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "a symlink can be given only a time and an owner");
  }
  MORTISE_ASSIGN_OR_RETURN(const FileAttributes before,
                           ReadAttributes(inode, status, at_risk));
  absl::Status outcome =
      Giver(inode, given, IfRefused::kFail, /*is_new=*/false).Run();
  if (!outcome.ok())
    Giver(inode, before, IfRefused::kPassOver, /*is_new=*/false)
        .Run()
        .IgnoreError();
  return outcome;
}

absl::Status RefuseAttributes(const FileAttributes& given) {
  const std::pair<const char*, bool> attributes[] = {
      {"mode", given.mode.has_value()},
      {"time", given.modified_ns.has_value()},
      {"owner", given.owner.has_value()},
      {"metadata", given.metadata && !given.metadata->empty()},
      {"native", given.native && !given.native->empty()}};
  for (const auto& [name, is_given] : attributes) {
    if (!is_given) continue;
    return Refusal(
        name, Cat("the attribute ", Quote(name)),
        Error(MORTISE_UNIMPLEMENTED,
              "a pipe, a device or a file of the kernel's takes only bytes"));
  }
  return absl::OkStatus();
}

bool StatesRights(const FileAttributes& given) {
  return given.mode || (given.native && given.native->contains(kAclAttribute));
}

mode_t CreationMode(const FileAttributes& given, mode_t widest) {
  return StatesRights(given) ? widest & S_IRWXU
                             : given.initial_mode.value_or(widest);
}

}  // namespace mortise::posix
