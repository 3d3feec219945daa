// Copying, within a store or between two.

#include "base/capabilities.h"
#include "files/aliases.h"
#include "files/copy_tree.h"
#include "files/object_links.h"

namespace mortise::host {
namespace {

// Where only a file can be meant, opening it says all that stat would, and
// saves a round trip. A URL that is signed for GET also refuses a HEAD.
bool OpensFirst(const CopyPlan& plan) {
  if (!(plan.source_can & MORTISE_FS_LIST)) return true;
  if ((plan.source_can & MORTISE_FS_LOCAL) || plan.same_store ||
      plan.store_copies) {
    return false;
  }
  // Opening would follow a real symlink.
  return !(plan.options.flags &
           (MORTISE_COPY_RECURSIVE | MORTISE_COPY_SKIP_EXISTING)) &&
         !(plan.keeps_links() && plan.real_source());
}

// `followed` says that a link object has led to `from`. If that is a link too
// by now, it is copied as one.
absl::Status CopyNamed(const Context& context, Router& files,
                       std::string_view from, std::string_view to,
                       const mortise_copy_options& options, bool followed) {
  MORTISE_ASSIGN_OR_RETURN(
      const CopyPlan plan,
      CopyPlan::Make(context, files, from, to, options, /*moving=*/false));
  MORTISE_RETURN_IF_ERROR(
      plan.Refusal(CheckWriteMode(plan.target_can, plan.mode())));
  FileCopier copier(files, plan);
  std::unique_ptr<Reader> reader;
  FileInfo source{.kind = Kind::kDirectory};
  if (!OpensFirst(plan)) {
    const uint64_t flags = plan.carried.WantedOfFile() |
                           (plan.keeps_links() ? MORTISE_STAT_NO_FOLLOW : 0);
    MORTISE_ASSIGN_OR_RETURN(source, files.Stat(context, from, flags));
  } else if (auto opened = copier.Open(context, from); opened.ok()) {
    reader = *std::move(opened);
    source = reader->info();
  } else if (!(plan.source_can & MORTISE_FS_LIST) ||
             ReasonOf(opened.status()) != MORTISE_REASON_IS_A_DIRECTORY) {
    return opened.status();
  }
  if (source.kind == Kind::kFile && IsLink(source) && !plan.keeps_links() &&
      !followed) {
    MORTISE_ASSIGN_OR_RETURN(const Entry found,
                             FollowObjectLink(context, files, from, source, 0));
    return CopyNamed(context, files, found.name, to, options,
                     /*followed=*/true);
  }
  const bool directory = source.kind == Kind::kDirectory;
  if (directory && !(options.flags & MORTISE_COPY_RECURSIVE)) {
    return plan.Refusal(
        WithPrefix(ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY),
                   "the copy is not recursive"));
  }
  // A file that is its own target exists there, and so is skipped.
  if (directory || !plan.skips()) {
    MORTISE_RETURN_IF_ERROR(
        plan.Refusal(CheckApart(context, files, plan, source)));
  }
  // An earlier run of this very copy may have put a symlink at the target.
  const bool inspect_target = plan.keeps_links() && plan.real_target() &&
                              !(plan.source_can & MORTISE_FS_LOCAL);
  if (directory) {
    if (inspect_target)
      MORTISE_RETURN_IF_ERROR(copier.CheckNoLinkAt(context, from, to));
    return CopyTree(context, files, plan, copier, source);
  }
  copier.Announce();
  return copier.Copy(
      context, {std::string(from), source, std::string(to), inspect_target},
      std::move(reader));
}

}  // namespace

absl::Status Copy(const Context& context, Router& files, std::string_view from,
                  std::string_view to, const mortise_copy_options& options) {
  return CopyNamed(context, files, from, to, options, /*followed=*/false);
}

}  // namespace mortise::host
