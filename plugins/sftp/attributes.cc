#include "attributes.h"

#include <sys/stat.h>

namespace mortise::sftp {
namespace {

// Says which attribute was refused, so that a copy can go on without it.
absl::Status About(std::string_view attribute, const absl::Status& status) {
  if (!absl::IsPermissionDenied(status) && !absl::IsUnimplemented(status) &&
      !absl::IsInvalidArgument(status)) {
    return status;
  }
  return WithDetail(WithPrefix(status, Cat("cannot set the ", attribute)),
                    "attribute", attribute);
}

}  // namespace

absl::StatusOr<Attrs> ToAttrs(const FileAttributes& given) {
  if (given.native && !given.native->empty()) {
    return About("native", Error(MORTISE_UNIMPLEMENTED, "SFTP has none"));
  }
  Attrs attrs{.owner = given.owner, .mode = given.mode};
  if (!given.modified_ns) return attrs;
  const int64_t seconds = *given.modified_ns / 1'000'000'000;
  if (*given.modified_ns < 0 || seconds > UINT32_MAX) {
    return About("time", Error(MORTISE_INVALID_ARGUMENT,
                               "SFTP has only the years from 1970 to 2106"));
  }
  attrs.modified_s = static_cast<uint32_t>(seconds);
  return attrs;
}

absl::Status GiveAttrs(const Attrs& attrs,
                       absl::FunctionRef<absl::Status(const Attrs&)> change) {
  if (attrs.owner) {
    MORTISE_RETURN_IF_ERROR(About("owner", change({.owner = attrs.owner})));
  }
  if (!attrs.mode && !attrs.modified_s) return absl::OkStatus();
  return About(attrs.mode ? "mode" : "time",
               change({.mode = attrs.mode, .modified_s = attrs.modified_s}));
}

absl::StatusOr<uint32_t> SucceedFile(const Context& context,
                                     const OpenFile& draft, const Attrs& old,
                                     const Attrs& given) {
  MORTISE_ASSIGN_OR_RETURN(const Attrs own, draft.Describe(context));
  uint32_t mode = old.mode.value_or(0600) & 07777;
  if (!old.owner || !own.owner) return mode;
  const bool is_owner = own.owner->user_id == old.owner->user_id;
  const bool is_root = own.owner->user_id == 0;

  FileAttributes::Owner now = *own.owner;
  for (const FileAttributes::Owner wanted :
       {*old.owner, {own.owner->user_id, old.owner->group_id}}) {
    if (now == wanted || now == *old.owner) continue;
    const absl::Status changed = draft.Change(context, {.owner = wanted});
    if (changed.ok()) now = wanted;
    if (absl::IsUnavailable(changed)) return changed;
    MORTISE_RETURN_IF_ERROR(context.Check());
  }
  const bool in_group = now.group_id == old.owner->group_id;
  if (!is_root && !(mode & (is_owner   ? S_IWUSR
                            : in_group ? S_IWGRP
                                       : S_IWOTH))) {
    return Error(MORTISE_PERMISSION_DENIED, "the file may not be written");
  }

  now = given.owner.value_or(now);
  if (now != *old.owner) mode &= 0777;
  if (now.group_id == old.owner->group_id) return mode;
  // People move between the group and the others, so both get only what both
  // had.
  const uint32_t shared = mode & (mode >> 3) & S_IRWXO;
  return (mode & S_IRWXU) | shared << 3 | shared;
}

}  // namespace mortise::sftp
