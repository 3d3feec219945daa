// Copying, within a store or between two.

#include "base/capabilities.h"
#include "files/aliases.h"
#include "files/copy_tree.h"

namespace mortise::host {
namespace {

// Where only a file can be meant, opening it says all that stat would, and
// saves a round trip. A URL that is signed for GET also refuses a HEAD.
bool OpensFirst(const CopyPlan& plan) {
  if (!(plan.source_can & MORTISE_FS_LIST)) return true;
  return !(plan.source_can & MORTISE_FS_REAL_DIRECTORIES) && !plan.same_store &&
         !plan.options.flags;
}

}  // namespace

absl::Status Copy(const Context& context, Router& files, std::string_view from,
                  std::string_view to, const mortise_copy_options& options) {
  MORTISE_ASSIGN_OR_RETURN(
      const CopyPlan plan,
      CopyPlan::Make(context, files, from, to, options, /*moving=*/false));
  MORTISE_RETURN_IF_ERROR(
      plan.Refusal(CheckWriteMode(plan.target_can, plan.mode())));
  FileCopier copier(files, plan);
  std::unique_ptr<Reader> reader;
  FileInfo source{.kind = Kind::kDirectory};
  if (!OpensFirst(plan)) {
    MORTISE_ASSIGN_OR_RETURN(source, files.Stat(context, from, 0));
  } else if (auto opened = copier.Open(context, from); opened.ok()) {
    reader = *std::move(opened);
    source = reader->info();
  } else if (!(plan.source_can & MORTISE_FS_LIST) ||
             ReasonOf(opened.status()) != MORTISE_REASON_IS_A_DIRECTORY) {
    return opened.status();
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
  if (directory) return CopyTree(context, files, plan, copier, source);
  copier.Announce();
  return copier.Copy(context, from, source, to, std::move(reader));
}

}  // namespace mortise::host
