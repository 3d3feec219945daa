#include "files/copy_plan.h"

#include "absl/strings/str_join.h"

namespace mortise::host {
namespace {

absl::Status CheckCopyOptions(const mortise_copy_options& options,
                              bool moving) {
  constexpr uint64_t kMostJobs = 256;
  constexpr uint64_t kKnownFlags =
      MORTISE_COPY_RECURSIVE | MORTISE_COPY_SKIP_EXISTING |
      MORTISE_COPY_PRESERVE | MORTISE_COPY_KEEP_LINKS |
      MORTISE_COPY_TRUST_SOURCE | MORTISE_COPY_FOLLOW_LINKS;
  const uint64_t flags = options.flags;
  if (flags & ~kKnownFlags)
    return Error(MORTISE_UNIMPLEMENTED, "unknown flags for copying: ", flags);
  if (options.jobs > kMostJobs) {
    return Error(MORTISE_INVALID_ARGUMENT, "at most ", kMostJobs,
                 " files are copied at once");
  }
  if ((flags & MORTISE_COPY_FOLLOW_LINKS) &&
      (moving || (flags & MORTISE_COPY_KEEP_LINKS))) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "symlinks cannot be both kept and followed");
  }
  if ((flags & MORTISE_COPY_TRUST_SOURCE) && !moving &&
      !(flags & MORTISE_COPY_PRESERVE)) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "the source's owners and setuid bits can be trusted only in a "
                 "copy that preserves attributes");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CopyPlan> CopyPlan::Make(const Context& context, Router& files,
                                        std::string_view from,
                                        std::string_view to,
                                        const mortise_copy_options& options,
                                        bool moving) {
  MORTISE_RETURN_IF_ERROR(CheckCopyOptions(options, moving));
  MORTISE_ASSIGN_OR_RETURN(const uint64_t source_can,
                           files.CapabilitiesOf(context, from));
  MORTISE_ASSIGN_OR_RETURN(const uint64_t target_can,
                           files.CapabilitiesOf(context, to));
  const bool same_scheme = HaveSameScheme(from, to);
  const bool same_store = InSameStore(from, to);
  const CarriedAttributes carried(
      {.source_can = source_can,
       .target_can = target_can,
       .same_scheme = same_scheme,
       .preserve = moving || (options.flags & MORTISE_COPY_PRESERVE),
       .trust_source = (options.flags & MORTISE_COPY_TRUST_SOURCE) != 0,
       .moving = moving});
  // A copy by ticket loses no attribute, not even one that is not trusted.
  const bool store_copies =
      same_store ? target_can & MORTISE_FS_COPY
                 : same_scheme && carried.trusts_source() &&
                       (source_can & target_can & MORTISE_FS_COPY_BETWEEN);
  return CopyPlan{from,       to,         options,      moving, source_can,
                  target_can, same_store, store_copies, carried};
}

absl::Status CopyPlan::CheckCanCopyLinks() const {
  if (!(source_can & MORTISE_FS_ATTRIBUTES)) {
    return Error(MORTISE_FAILED_PRECONDITION,
                 "it is a symlink, and its store cannot say where it leads");
  }
  if (!(target_can & MORTISE_FS_LINKS)) {
    return Error(MORTISE_FAILED_PRECONDITION,
                 "it is a symlink, and the target's store has none");
  }
  return absl::OkStatus();
}

absl::Status CopyPlan::Refusal(const absl::Status& cause,
                               std::string_view source,
                               std::string_view target) const {
  if (cause.ok()) return cause;
  return WithPrefix(cause, Cat(moving ? "move " : "copy ", Quote(source),
                               " to ", Quote(target)));
}

absl::Status GiveAttributes(
    Router& files, const CopyPlan& plan, std::string_view to,
    const FileAttributes& attributes,
    absl::FunctionRef<absl::Status(const FileAttributes&)> attempt,
    absl::FunctionRef<bool(const FileAttributes&)> accepts) {
  absl::Status status = attempt(attributes);
  if (status.ok()) return status;
  FileAttributes given = attributes;
  while (!status.ok()) {
    auto fewer = plan.carried.AfterRefusal(given, status, accepts);
    if (!fewer) return status;
    given = *std::move(fewer);
    status = attempt(given);
  }
  if (const auto names = NamesLeftOut(attributes, given); !names.empty()) {
    files.Warn(
        Cat(Quote(to), " could not be given ", absl::StrJoin(names, ", ")));
  }
  return status;
}

}  // namespace mortise::host
