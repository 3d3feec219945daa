#include "files/aliases.h"

#include "absl/strings/match.h"
#include "base/capabilities.h"
#include "files/passing_file.h"
#include "files/tree.h"
#include "mortise/host/uri.h"

namespace mortise::host {
namespace {

absl::Status SameFile() {
  return Error(MORTISE_FAILED_PRECONDITION, "they are the same file");
}

absl::Status IntoItself() {
  return Error(MORTISE_INVALID_ARGUMENT, "a directory cannot go into itself");
}

// Some stores and volumes take upper and lower case as one.
bool LastNamesMatch(std::string_view a, std::string_view b) {
  return absl::EqualsIgnoreCase(std::string(BaseName(a)),
                                std::string(BaseName(b)));
}

// Whether a file that is made in the directory `here` shows in `there`.
absl::StatusOr<bool> ShowsThere(const Context& context, Router& files,
                                std::string_view here, std::string_view there) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t capabilities,
                           files.CapabilitiesOf(context, Join(here, "x")));
  MORTISE_RETURN_IF_ERROR(Require(capabilities, MORTISE_FS_REMOVE));
  const std::string name = NameOfPassingFile();
  const std::string trial = Join(here, name);
  MORTISE_RETURN_IF_ERROR(WriteFile(context, files, trial, "", {}));
  const absl::Status seen = files.Stat(context, Join(there, name), 0).status();
  const absl::Status removed = RemovePassingFile(context, files, trial);
  if (!seen.ok() && !ShowsNothing(seen)) return seen;
  MORTISE_RETURN_IF_ERROR(removed);
  return seen.ok();
}

// `source` and `target` are directories in the two stores of the plan.
absl::StatusOr<bool> AreOneDirectory(const Context& context, Router& files,
                                     const CopyPlan& plan,
                                     std::string_view source,
                                     std::string_view target) {
  // A trial file costs nothing on a disk, and an object store may keep a record
  // of it. Between two object stores it goes to the source, since a move is
  // sure to have the right to remove there.
  const auto [first, second] = plan.target_can & MORTISE_FS_LOCAL
                                   ? std::pair(target, source)
                                   : std::pair(source, target);
  const auto answer = ShowsThere(context, files, first, second);
  if (!absl::IsPermissionDenied(answer.status()) &&
      !absl::IsUnimplemented(answer.status())) {
    return answer;
  }
  return ShowsThere(context, files, second, first);
}

}  // namespace

absl::Status CheckApart(const Context& context, Router& files,
                        const CopyPlan& plan, const FileInfo& source) {
  const std::string_view from = plan.from;
  const std::string_view to = plan.to;
  const bool directory = source.kind == Kind::kDirectory;
  const absl::Status onto_itself = directory ? IntoItself() : SameFile();
  if (!plan.same_store && !plan.real_target()) {
    return absl::OkStatus();  // No link leads into an object store.
  }
  if (!HasIdentity(source)) {
    const bool within = directory ? IsWithin(Below(to), Below(from))
                                  : ParseUri(to).path == ParseUri(from).path;
    return plan.same_store && within ? onto_itself : absl::OkStatus();
  }
  // Where there are links, names say nothing: compare what they lead to. A
  // symlink at the target is replaced by a move or by another symlink, and the
  // copy of a file writes through it.
  const bool link = source.kind == Kind::kSymlink;
  const auto target =
      files.Stat(context, to, plan.moving || link ? MORTISE_STAT_NO_FOLLOW : 0);
  if (target.ok() && SameObject(*target, source)) return onto_itself;
  if (link) return CheckApartForLink(context, files, from, to);
  std::string above(target.ok() ? to : Parent(to).empty() ? "." : Parent(to));
  for (FileInfo below; directory; above = Join(above, "..")) {
    const auto info = files.Stat(context, above, 0);
    if (!info.ok() || !info->file_id || SameObject(*info, below)) break;
    if (SameObject(*info, source)) return onto_itself;
    below = *info;
  }
  return absl::OkStatus();
}

absl::Status CheckApartForLink(const Context& context, Router& files,
                               std::string_view from, std::string_view to) {
  const auto target = files.Stat(context, to, MORTISE_STAT_NO_FOLLOW);
  if (!target.ok()) return absl::OkStatus();
  const auto end = files.Stat(context, from, 0);
  return end.ok() && SameObject(*end, *target) ? SameFile() : absl::OkStatus();
}

absl::Status CheckApartForRename(const Context& context, Router& files,
                                 const CopyPlan& plan) {
  if (!plan.same_store || !plan.real_source() || plan.from == plan.to) {
    return absl::OkStatus();
  }
  // What cannot be described here is the rename's to report.
  const auto target = files.Stat(context, plan.to, MORTISE_STAT_NO_FOLLOW);
  if (!target.ok()) return absl::OkStatus();
  const auto source =
      files.Stat(context, plan.from,
                 target->kind == Kind::kSymlink ? MORTISE_STAT_NO_FOLLOW : 0);
  return source.ok() && SameObject(*source, *target) ? SameFile()
                                                     : absl::OkStatus();
}

absl::Status CheckApartByTrial(const Context& context, Router& files,
                               const CopyPlan& plan, const FileInfo& source,
                               const FileInfo* target) {
  // Only a store with real directories can have another mounted in it.
  const bool may_be_mounted = plan.real_source() || plan.real_target();
  if (plan.same_store && !may_be_mounted) return absl::OkStatus();
  std::string_view from = plan.from;
  std::string_view to = plan.to;
  // A mount may remember that a name was missing, and so hide the source.
  constexpr uint64_t kDisk = MORTISE_FS_REAL_DIRECTORIES | MORTISE_FS_SHARED;
  if (!target && (plan.target_can & kDisk) == kDisk &&
      LastNamesMatch(from, to) &&
      AreOneDirectory(context, files, plan, Parent(from), Parent(to))
          .value_or(false)) {
    return SameFile();
  }
  if (source.kind != Kind::kDirectory) {
    if (!target || !LastNamesMatch(from, to)) return absl::OkStatus();
    // A mount or a cache may give a size that is out of date.
    const bool sizes_are_fresh =
        !may_be_mounted &&
        (plan.source_can & plan.target_can & MORTISE_FS_SHARED);
    if (sizes_are_fresh && source.size != target->size) return absl::OkStatus();
    from = Parent(from);
    to = Parent(to);
  } else if (!target) {
    // A directory that goes into itself loses nothing, because a move lists all
    // that it will remove before it writes. So only the usual mistake is looked
    // for, and a trial that fails does not stop the move.
    to = Parent(to);
    const bool inside =
        (may_be_mounted || LastNamesMatch(from, to)) &&
        AreOneDirectory(context, files, plan, from, to).value_or(false);
    return inside ? IntoItself() : absl::OkStatus();
  }
  const auto same = AreOneDirectory(context, files, plan, from, to);
  if (same.ok()) return *same ? SameFile() : absl::OkStatus();
  return WithPrefix(same.status(),
                    "cannot tell whether they are the same file");
}

}  // namespace mortise::host
