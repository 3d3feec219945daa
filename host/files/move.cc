// Moving: by a rename where the store can, and otherwise by a copy and a
// removal. Wherever a move stops, each file is whole under its old name or its
// new one.

#include <map>
#include <optional>

#include "base/capabilities.h"
#include "files/aliases.h"
#include "files/copy_tree.h"
#include "files/passing_file.h"
#include "files/remove.h"
#include "mortise/host/uri.h"

namespace mortise::host {
namespace {

absl::Status CheckCanBeCopied(const CopyPlan& plan, std::string_view name,
                              const FileInfo& info) {
  if (info.kind == Kind::kSymlink)
    return WithPrefix(plan.CheckCanCopyLinks(), Quote(name));
  if (info.kind != Kind::kOther) return absl::OkStatus();
  return Error(MORTISE_FAILED_PRECONDITION, Quote(name),
               " is a special file, which only a rename can move");
}

// Where a store has no versions, a file's size and time stand in for one.
bool HasChanged(const FileInfo& before, const FileInfo& now) {
  if (!before.version.empty() && !now.version.empty())
    return before.version != now.version;
  return before.size != now.size || before.modified_ns != now.modified_ns;
}

// A move that cannot be a rename. It refuses what a rename would, and what a
// copy would lose, before it writes anything.
class CopyingMove {
 public:
  CopyingMove(const Context& context, Router& files, const CopyPlan& plan)
      : context_(context), files_(files), plan_(plan), copier_(files, plan) {}

  absl::Status Run() {
    MORTISE_RETURN_IF_ERROR(plan_.Refusal(Inspect()));
    if (plan_.skips() && target_ &&
        !(moves_directory() && target_->kind == Kind::kDirectory))
      return absl::OkStatus();
    MORTISE_RETURN_IF_ERROR(
        plan_.Refusal(CheckCanBeCopied(plan_, plan_.from, source_)));
    MORTISE_RETURN_IF_ERROR(plan_.Refusal(CheckTarget()));
    Directories directories;
    if (moves_directory()) {
      MORTISE_ASSIGN_OR_RETURN(directories, CopyDirectory());
    } else {
      MORTISE_RETURN_IF_ERROR(CopyFile());
    }
    const std::vector<Entry> copied = copier_.TakeCopied();
    MORTISE_RETURN_IF_ERROR(plan_.Refusal(CheckAllArrived(copied.size())));
    MORTISE_RETURN_IF_ERROR(plan_.Refusal(CheckUnchanged(copied)));
    return RemoveMoved(context_, files_, plan_.from, copied, directories,
                       plan_.skips());
  }

 private:
  bool moves_directory() const { return source_.kind == Kind::kDirectory; }

  // Describes the source and the target.
  absl::Status Inspect() {
    MORTISE_RETURN_IF_ERROR(Require(plan_.source_can, MORTISE_FS_REMOVE));
    MORTISE_RETURN_IF_ERROR(CheckWriteMode(plan_.target_can, plan_.mode()));
    if (IsRootOrDots(plan_.from)) {
      return Error(MORTISE_INVALID_ARGUMENT,
                   "a root, '.' or '..' is never moved");
    }
    MORTISE_ASSIGN_OR_RETURN(source_, StatItself(context_, files_, plan_.from,
                                                 plan_.carried.WantedOfFile()));
    if (plan_.from.ends_with('/') && !moves_directory())
      return ErrorForReason(MORTISE_REASON_NOT_A_DIRECTORY);
    auto target = StatTarget();
    if (!target.ok())
      return ShowsNothing(target.status()) ? absl::OkStatus() : target.status();
    // In an object store, a file may take the name that a directory has.
    if (plan_.real_target() || target->kind == Kind::kFile || moves_directory())
      target_ = *std::move(target);
    return absl::OkStatus();
  }

  // Where an object store has a file and a directory of the target's name, this
  // describes the one that is of the source's kind.
  absl::StatusOr<FileInfo> StatTarget() const {
    if (!plan_.real_target() && moves_directory()) {
      auto directory = files_.Stat(context_, Below(plan_.to), 0);
      if (!ShowsNothing(directory.status())) return directory;
    }
    return StatItself(context_, files_, plan_.to);
  }

  absl::Status CheckTarget() const {
    if (target_ && moves_directory() != (target_->kind == Kind::kDirectory)) {
      return ErrorForReason(moves_directory() ? MORTISE_REASON_NOT_A_DIRECTORY
                                              : MORTISE_REASON_IS_A_DIRECTORY);
    }
    MORTISE_RETURN_IF_ERROR(CheckApart(context_, files_, plan_, source_));
    if (moves_directory() && target_ && !plan_.skips())
      MORTISE_RETURN_IF_ERROR(CheckTargetIsEmpty());
    if (target_ && target_->kind == Kind::kOther) return absl::OkStatus();
    return CheckApartByTrial(context_, files_, plan_, source_,
                             target_ ? &*target_ : nullptr);
  }

  absl::Status CheckTargetIsEmpty() const {
    const absl::Status listed = ForEachEntry(
        context_, files_, Below(plan_.to), MORTISE_LIST_NAMES_ONLY,
        [](Entry&) { return ErrorForReason(MORTISE_REASON_NOT_EMPTY); });
    const bool unlisted = ShowsNothing(listed) || absl::IsUnimplemented(listed);
    return unlisted ? absl::OkStatus() : listed;
  }

  absl::Status CopyFile() {
    copier_.Announce();
    // A copy onto the target would write through a symlink or a pipe, and a
    // file that it replaces would hand down its permissions. That is right only
    // for a source that has none of its own.
    const bool has_mode =
        plan_.same_store || plan_.carried.ForFile(source_).mode.has_value();
    const bool in_the_way = target_ && plan_.real_target() &&
                            (target_->kind != Kind::kFile || has_mode);
    if (in_the_way && (plan_.target_can & MORTISE_FS_RENAME))
      return CopyBesideAndRename();
    if (in_the_way && target_->kind != Kind::kFile)
      MORTISE_RETURN_IF_ERROR(files_.RemoveFile(context_, plan_.to));
    return CopyTo(plan_.to);
  }

  absl::Status CopyTo(std::string_view to) {
    return copier_.Copy(context_,
                        {std::string(plan_.from), source_, std::string(to)});
  }

  absl::Status CopyBesideAndRename() {
    const std::string beside = Join(Parent(plan_.to), NameOfPassingFile());
    absl::Status status = CopyTo(beside);
    if (status.ok()) status = files_.Rename(context_, beside, plan_.to, 0);
    if (!status.ok()) RemovePassingFile(context_, files_, beside).IgnoreError();
    return plan_.Refusal(status);
  }

  // The listing ends before the first write. So even if the target lies inside
  // the source under another name, no copy is taken for a source and removed.
  absl::StatusOr<Directories> CopyDirectory() {
    std::vector<Entry> entries;
    MORTISE_RETURN_IF_ERROR(plan_.Refusal(WalkWithAttributes(
        context_, files_, plan_.from, plan_.carried.WantedOfDirectory(),
        [&](const Entry& entry) {
          entries.push_back(entry);
          return CheckCanBeCopied(plan_, entry.name, entry.info);
        })));
    return CopyEntries(context_, files_, plan_, copier_, source_, entries);
  }

  // A volume that ignores case keeps only one of "README" and "readme".
  absl::Status CheckAllArrived(size_t copied) const {
    if (!moves_directory() || !plan_.real_target() ||
        !(plan_.target_can & MORTISE_FS_LIST) || plan_.skips()) {
      return absl::OkStatus();
    }
    size_t arrived = 0;
    MORTISE_RETURN_IF_ERROR(
        Walk(context_, files_, plan_.to, MORTISE_LIST_NAMES_ONLY,
             [&](const Entry& entry) {
               arrived += entry.info.kind != Kind::kDirectory;
               return absl::OkStatus();
             }));
    if (arrived >= copied) return absl::OkStatus();
    return Error(MORTISE_FAILED_PRECONDITION, "the target holds only ", arrived,
                 " of the ", copied,
                 " files, so no source has been removed; it may take names "
                 "that differ in case as one");
  }

  // A move may take hours, and the contract has no conditional removal. Looking
  // again leaves only a moment in which a new version could be lost.
  absl::Status CheckUnchanged(const std::vector<Entry>& copied) const {
    std::map<std::string_view, const FileInfo*> before;
    for (const Entry& entry : copied) before.emplace(entry.name, &entry.info);
    if (before.empty()) return absl::OkStatus();
    const auto check = [&](std::string_view uri, const FileInfo& now) {
      const auto found = before.find(uri);
      if (found == before.end() || now.kind == Kind::kDirectory ||
          !HasChanged(*found->second, now)) {
        return absl::OkStatus();
      }
      return WithMessage(
          ErrorForReason(MORTISE_REASON_VERSION_CHANGED),
          Cat(Quote(uri),
              " changed while it was copied, so no source has been removed"));
    };
    if (!moves_directory()) {
      MORTISE_ASSIGN_OR_RETURN(const FileInfo now,
                               StatItself(context_, files_, plan_.from));
      return check(plan_.from, now);
    }
    const std::string directory = Below(plan_.from);
    return Walk(context_, files_, directory, 0, [&](const Entry& entry) {
      return check(directory + entry.name, entry.info);
    });
  }

  const Context& context_;
  Router& files_;
  const CopyPlan& plan_;
  FileCopier copier_;
  FileInfo source_;
  std::optional<FileInfo> target_;  // What is in the way, if anything is.
};

// An object store renames by copying, and refuses to replace only at the end.
bool IsSkippedBeforeRename(const Context& context, Router& files,
                           const CopyPlan& plan) {
  if (!plan.skips() || !plan.same_store || plan.real_source()) return false;
  const auto source = files.Stat(context, plan.from, 0);
  return source.ok() && source->kind == Kind::kFile &&
         FileCopier(files, plan).IsSkipped(context, *source, plan.to);
}

}  // namespace

absl::Status Move(const Context& context, Router& files, std::string_view from,
                  std::string_view to, const mortise_copy_options& options) {
  MORTISE_ASSIGN_OR_RETURN(
      const CopyPlan plan,
      CopyPlan::Make(context, files, from, to, options, /*moving=*/true));
  if (IsSkippedBeforeRename(context, files, plan)) return absl::OkStatus();
  if (!plan.skips()) {
    MORTISE_RETURN_IF_ERROR(
        plan.Refusal(CheckApartForRename(context, files, plan)));
  }
  absl::Status renamed =
      files.Rename(context, from, to, plan.skips() ? MORTISE_NO_REPLACE : 0);
  if (plan.skips() && absl::IsAlreadyExists(renamed)) return absl::OkStatus();
  if (!absl::IsUnimplemented(renamed) &&
      ReasonOf(renamed) != MORTISE_REASON_CROSS_DEVICE) {
    return renamed;
  }
  return CopyingMove(context, files, plan).Run();
}

}  // namespace mortise::host
