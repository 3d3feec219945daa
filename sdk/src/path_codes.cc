#include "mortise/sdk/path_codes.h"

namespace mortise {
namespace {

// What is at a path, or why nothing is.
enum class Spot { kFree, kNoParent, kUnderFile, kLoop, kDirectory, kFile };

std::string_view WithoutSlashes(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path;
}

// Climbs from the path to the first name that exists, and follows symlinks by
// hand, since the server would not say why following one failed. `absent` says
// that the path itself is known to be missing.
absl::StatusOr<Spot> Locate(const Context& context, FileSystem& bare,
                            std::string_view path, bool follow,
                            bool absent = false) {
  constexpr int kMostLinks = 40;  // As in Linux.
  const bool slash = path.ends_with('/');
  std::string name(WithoutSlashes(path));
  for (int climbed = 0, links = 0; links <= kMostLinks;) {
    const absl::StatusOr<FileInfo> info =
        std::exchange(absent, false)
            ? absl::NotFoundError("the root is missing")
            : bare.Stat(
                  context, name,
                  uint64_t{MORTISE_STAT_NO_FOLLOW} | MORTISE_FILE_LINK_TARGET);
    const std::string parent = name.substr(0, name.rfind('/') + 1);
    if (!info.ok()) {
      if (!absl::IsNotFound(info.status()) || parent == name)
        return info.status();
      name = WithoutSlashes(parent);
      ++climbed;
    } else if (info->kind == Kind::kSymlink && (follow || slash || climbed)) {
      if (!info->attributes || !info->attributes->link_target) {
        return Error(MORTISE_UNKNOWN, "a symlink has no target");
      }
      const std::string& target = *info->attributes->link_target;
      name = WithoutSlashes(target.starts_with('/') ? target : parent + target);
      ++links;
    } else if (info->kind != Kind::kDirectory) {
      return climbed || slash ? Spot::kUnderFile : Spot::kFile;
    } else {
      if (climbed == 0) return Spot::kDirectory;
      return climbed == 1 ? Spot::kFree : Spot::kNoParent;
    }
  }
  return Spot::kLoop;
}

absl::Status Missing() {
  return Error(MORTISE_NOT_FOUND, "no such file or directory");
}

absl::Status Taken() {
  return Error(MORTISE_ALREADY_EXISTS, "the name exists");
}

// The refusal that every operation gives if the way to the path is barred.
absl::Status CheckWay(Spot spot) {
  if (spot == Spot::kNoParent) return Missing();
  if (spot == Spot::kLoop) return ErrorForReason(MORTISE_REASON_LINK_LOOP);
  if (spot == Spot::kUnderFile)
    return ErrorForReason(MORTISE_REASON_NOT_A_DIRECTORY);
  return absl::OkStatus();
}

absl::Status RefuseIf(bool condition, int32_t reason) {
  return condition ? ErrorForReason(reason) : absl::OkStatus();
}

absl::Status CheckEmpty(const Context& context, FileSystem& bare,
                        std::string_view path) {
  MORTISE_ASSIGN_OR_RETURN(
      const auto cursor,
      bare.OpenCursor(context, path, MORTISE_LIST_NAMES_ONLY));
  MORTISE_ASSIGN_OR_RETURN(const auto entries, cursor->Next(context));
  return RefuseIf(!entries.empty(), MORTISE_REASON_NOT_EMPTY);
}

// Gives the refusal that the contract has for this use of the path, or OK.
absl::Status CheckUse(const Context& context, FileSystem& bare, PathUse use,
                      std::string_view path, bool not_found) {
  using enum PathUse;
  const bool slash = path.ends_with('/');
  const bool follow =
      use == kFind || use == kRead || use == kList || use == kWrite;
  // This saves a round trip when a caller only asks whether a path exists.
  const bool absent = not_found && use == kFindItself && !slash;
  MORTISE_ASSIGN_OR_RETURN(const Spot spot,
                           Locate(context, bare, path, follow, absent));
  MORTISE_RETURN_IF_ERROR(CheckWay(spot));
  const bool makes =
      use == kWrite || use == kCreateOnly || use == kMakeDirectory;
  if (spot == Spot::kFree && !makes) return Missing();
  const bool directory = spot == Spot::kDirectory;
  switch (use) {
    case kFind:
    case kFindItself:
      break;
    case kCreateOnly:
      if (spot != Spot::kFree) return Taken();
      [[fallthrough]];
    case kRead:
    case kWrite:
    case kRemoveFile:
      return RefuseIf(directory || slash, MORTISE_REASON_IS_A_DIRECTORY);
    case kMakeDirectory:
      if (directory) return Taken();
      return RefuseIf(spot == Spot::kFile, MORTISE_REASON_NOT_A_DIRECTORY);
    case kRemoveDirectory:
      if (directory) return CheckEmpty(context, bare, path);
      [[fallthrough]];
    case kList:
      return RefuseIf(!directory, MORTISE_REASON_NOT_A_DIRECTORY);
  }
  return absl::OkStatus();
}

absl::Status CheckRename(const Context& context, FileSystem& bare,
                         std::string_view from, std::string_view to,
                         uint64_t flags) {
  MORTISE_ASSIGN_OR_RETURN(const Spot source,
                           Locate(context, bare, from, /*follow=*/false));
  MORTISE_RETURN_IF_ERROR(CheckWay(source));
  if (source == Spot::kFree) return Missing();
  MORTISE_ASSIGN_OR_RETURN(const Spot target,
                           Locate(context, bare, to, /*follow=*/false));
  MORTISE_RETURN_IF_ERROR(CheckWay(target));
  if ((flags & MORTISE_NO_REPLACE) && target != Spot::kFree) return Taken();
  if (source == Spot::kFile) {
    return RefuseIf(target == Spot::kDirectory || to.ends_with('/'),
                    MORTISE_REASON_IS_A_DIRECTORY);
  }
  if (WithoutSlashes(to).starts_with(Cat(WithoutSlashes(from), "/"))) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "a directory cannot be moved into itself");
  }
  if (target == Spot::kDirectory) return CheckEmpty(context, bare, to);
  return RefuseIf(target == Spot::kFile, MORTISE_REASON_NOT_A_DIRECTORY);
}

// Whether the state of a path may be the cause of an error. Some systems give
// PERMISSION_DENIED for removing a directory as a file.
bool MayBeAboutPath(const absl::Status& error) {
  switch (CodeOf(error)) {
    case MORTISE_UNKNOWN:
    case MORTISE_NOT_FOUND:
    case MORTISE_ALREADY_EXISTS:
    case MORTISE_FAILED_PRECONDITION:
    case MORTISE_INVALID_ARGUMENT:
    case MORTISE_PERMISSION_DENIED:
      return ReasonOf(error) == MORTISE_REASON_NONE;
    default:
      return false;
  }
}

// `finding` is a refusal of the contract's, or OK, or the failure of a look.
absl::Status ChooseError(absl::Status error, absl::Status finding) {
  if (finding.ok() || absl::IsUnknown(finding)) return error;
  // A server may show nothing of a directory to which it denies access.
  const bool denied = absl::IsPermissionDenied(error);
  return denied && absl::IsNotFound(finding) ? error : finding;
}

}  // namespace

absl::Status ExplainPathError(const Context& context, FileSystem& bare,
                              PathUse use, std::string_view path,
                              absl::Status error) {
  if (!MayBeAboutPath(error)) return error;
  const bool not_found = absl::IsNotFound(error);
  return ChooseError(std::move(error),
                     CheckUse(context, bare, use, path, not_found));
}

absl::Status ExplainRenameError(const Context& context, FileSystem& bare,
                                std::string_view from, std::string_view to,
                                uint64_t flags, absl::Status error) {
  if (!MayBeAboutPath(error)) return error;
  return ChooseError(std::move(error),
                     CheckRename(context, bare, from, to, flags));
}

}  // namespace mortise
