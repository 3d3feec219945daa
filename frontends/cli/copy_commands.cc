// The commands cp and mv.

#include <map>

#include "base/urls.h"
#include "commands.h"
#include "mortise/host/uri.h"
#include "operands.h"

namespace mortise::cli {
namespace {

// A store that fails to answer is an error. Taken for a no, it would have a
// file written under the name of a directory.
absl::StatusOr<bool> IsDirectory(const Invocation& run,
                                 const std::string& uri) {
  const auto info = run.host.files().Stat(run.context, uri, 0);
  if (info.ok()) return info->kind == Kind::kDirectory;
  if (absl::IsNotFound(info.status()) ||
      absl::IsPermissionDenied(info.status()) ||
      absl::IsFailedPrecondition(info.status())) {
    return false;
  }
  return info.status();
}

bool IsSymlink(const Invocation& run, const std::string& uri) {
  const auto info =
      run.host.files().Stat(run.context, uri, MORTISE_STAT_NO_FOLLOW);
  return info.ok() && info->kind == Kind::kSymlink;
}

absl::Status StoreInput(const Invocation& run, const std::string& uri) {
  // An object store would take all the input before it refused an existing
  // file, and would let a file hide a directory.
  MORTISE_ASSIGN_OR_RETURN(const bool directory, IsDirectory(run, uri));
  if (directory) {
    return WithPrefix(ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY),
                      Cat("write ", Quote(uri)));
  }
  if (run.arguments.no_clobber && Exists(run, uri)) return absl::OkStatus();
  const WriteOptions options{run.arguments.no_clobber
                                 ? MORTISE_WRITE_CREATE_ONLY
                                 : MORTISE_WRITE_REPLACE};
  MORTISE_ASSIGN_OR_RETURN(const auto writer, run.host.files().OpenWriter(
                                                  run.context, uri, options));
  MORTISE_RETURN_IF_ERROR(
      ReadAll(run, std::string(kStandardStream), [&](std::string_view bytes) {
        return writer->Write(run.context, bytes);
      }));
  return writer->Commit(run.context).status();
}

// Whether the sources go into the last operand, rather than take its name.
absl::StatusOr<bool> GoesInto(const Invocation& run) {
  const std::vector<std::string>& operands = run.arguments.operands;
  const std::string& target = operands.back();
  const Placement placement = run.arguments.placement;
  if (placement == Placement::kOnto) return false;
  MORTISE_ASSIGN_OR_RETURN(const bool directory, IsDirectory(run, target));
  if (directory) return true;
  MORTISE_ASSIGN_OR_RETURN(const uint64_t store,
                           run.host.Capabilities(run.context, target));
  const bool named_as_directory =
      placement == Placement::kInto || target.ends_with('/');
  if (named_as_directory && !(store & MORTISE_FS_REAL_DIRECTORIES)) return true;
  if (placement != Placement::kInto && operands.size() == 2 &&
      (!target.ends_with('/') ||
       IsDirectory(run, operands[0]).value_or(false))) {
    return false;
  }
  return Error(MORTISE_FAILED_PRECONDITION, "the target ", Quote(target),
               " is not a directory");
}

// The name that a source takes in a directory. A URL's query is no part of it.
std::string_view NameOf(std::string_view source) {
  // The root of a bundle on the web is named for its URL too.
  const bool is_entry = source.find("!/") < source.find_last_not_of('/');
  const bool url =
      TakesUrl(ParseUri(is_entry ? source : InnermostUri(source)).scheme);
  return BaseName(url ? source.substr(0, source.find_first_of("?#")) : source);
}

// Refuses what GNU's mv refuses and the host's move allows.
absl::Status CheckMove(const Invocation& run, const std::string& source,
                       const std::string& target) {
  if (run.arguments.no_clobber || source != target || !Exists(run, source))
    return absl::OkStatus();
  return Error(MORTISE_FAILED_PRECONDITION, "move ", Quote(source),
               " onto itself: they are the same file");
}

// Refuses, as GNU's cp does, to make files wherever a symlink that the user may
// not know of leads.
absl::Status CheckCopy(const Invocation& run, const std::string& source,
                       const std::string& target) {
  const Arguments& arguments = run.arguments;
  MORTISE_ASSIGN_OR_RETURN(const uint64_t store,
                           run.host.Capabilities(run.context, target));
  if (!(store & MORTISE_FS_REAL_DIRECTORIES) || !IsSymlink(run, target))
    return absl::OkStatus();
  MORTISE_ASSIGN_OR_RETURN(const uint64_t source_store,
                           run.host.Capabilities(run.context, source));
  const bool from_elsewhere = !(source_store & MORTISE_FS_LOCAL);
  // The host then replaces the symlink with another, or refuses.
  if ((arguments.copy_flags & MORTISE_COPY_KEEP_LINKS) &&
      (from_elsewhere || IsSymlink(run, source))) {
    return absl::OkStatus();
  }
  const auto refusal = [&](std::string_view cause) {
    return Error(MORTISE_FAILED_PRECONDITION, "copy ", Quote(source), " to ",
                 Quote(target), ": ", cause);
  };
  const bool spelt_out = target == arguments.operands.back();
  if ((!spelt_out || arguments.placement == Placement::kOnto) &&
      IsDirectory(run, source).value_or(false)) {
    return refusal("a directory cannot take the place of a symlink");
  }
  // An earlier download may have put the symlink there.
  if (!spelt_out && from_elsewhere && !arguments.no_clobber) {
    return refusal(
        "the target is a symlink; name it in full to write through it");
  }
  const absl::Status found = run.host.Exists(run.context, target);
  if (absl::IsNotFound(found) || ReasonOf(found) == MORTISE_REASON_LINK_LOOP)
    return refusal("the target is a symlink that leads nowhere");
  return absl::OkStatus();
}

// An object store would let a file take the name of a directory, and hide it.
absl::Status CheckHidesNoDirectory(const Invocation& run,
                                   const std::string& source,
                                   const std::string& target) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t store,
                           run.host.Capabilities(run.context, target));
  if (store & MORTISE_FS_REAL_DIRECTORIES) return absl::OkStatus();
  MORTISE_ASSIGN_OR_RETURN(const bool directory, IsDirectory(run, target));
  if (!directory || IsDirectory(run, source).value_or(false))
    return absl::OkStatus();
  return WithPrefix(ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY),
                    Cat("write ", Quote(target)));
}

absl::Status TransferOne(const Invocation& run, bool moving,
                         const std::string& source, const std::string& target) {
  MORTISE_RETURN_IF_ERROR(moving ? CheckMove(run, source, target)
                                 : CheckCopy(run, source, target));
  const Arguments& arguments = run.arguments;
  if (arguments.placement == Placement::kOnto)
    MORTISE_RETURN_IF_ERROR(CheckHidesNoDirectory(run, source, target));
  ProgressBar bar(!arguments.quiet);
  CopyOptions options{
      .flags = arguments.copy_flags,
      .jobs = arguments.jobs,
      .progress = [&](const auto& progress) { bar.Update(progress); },
      .failed =
          [&](const absl::Status& failure) {
            bar.Wipe();
            run.console.Report(failure);
          }};
  if (arguments.recursive) options.flags |= MORTISE_COPY_RECURSIVE;
  if (arguments.no_clobber) options.flags |= MORTISE_COPY_SKIP_EXISTING;
  return moving ? run.host.Move(run.context, source, target, options)
                : run.host.Copy(run.context, source, target, options);
}

void Transfer(const Invocation& run, bool moving) {
  const Arguments& arguments = run.arguments;
  const absl::StatusOr<bool> into = GoesInto(run);
  if (!run.console.Report(into.status())) return;
  std::map<std::string, std::string> sources_by_target;
  for (const std::string& source :
       std::span(arguments.operands).first(arguments.operands.size() - 1)) {
    const std::string_view name = NameOf(source);
    const bool named = !name.empty() && name != "." && name != "..";
    if (*into && !named && TakesUrl(ParseUri(source).scheme)) {
      run.console.Report(Error(MORTISE_INVALID_ARGUMENT, Quote(source),
                               " has no file name; give the copy one"));
      continue;
    }
    std::string target = arguments.operands.back();
    if (*into && named) {
      target = Join(target, name);
    } else if (*into && IsSymlink(run, target)) {
      target += '/';  // It stands for the directory that it leads to.
    }
    const auto earlier = sources_by_target.find(target);
    if (earlier != sources_by_target.end() && earlier->second != source &&
        !arguments.no_clobber && !IsDirectory(run, target).value_or(false)) {
      run.console.Report(Error(MORTISE_FAILED_PRECONDITION, Quote(source),
                               " would overwrite ", Quote(target),
                               ", which has just come from ",
                               Quote(earlier->second)));
      continue;
    }
    const absl::Status status = TransferOne(run, moving, source, target);
    run.console.Report(Explained(status, source));
    // A move whose last reply was lost fails, and its target is the only copy.
    if (status.ok() || (moving && !absl::IsNotFound(status)))
      sources_by_target.emplace(target, source);
  }
}

}  // namespace

void Copy(const Invocation& run) {
  const std::vector<std::string>& operands = run.arguments.operands;
  if (!UsesStandardStream(run.arguments))
    return Transfer(run, /*moving=*/false);
  if (operands.back() == kStandardStream) {
    Arguments sources = run.arguments;
    sources.operands.pop_back();
    return Concatenate({run.context, run.host, sources, run.console});
  }
  const absl::Status status = StoreInput(run, operands[1]);
  if (!run.arguments.no_clobber || !absl::IsAlreadyExists(status))
    run.console.Report(status);
}

void Move(const Invocation& run) { Transfer(run, /*moving=*/true); }

bool UsesStandardStream(const Arguments& arguments) {
  const std::vector<std::string>& operands = arguments.operands;
  return arguments.placement != Placement::kInto &&
         (operands.back() == kStandardStream ||
          (operands.size() == 2 && operands[0] == kStandardStream));
}

}  // namespace mortise::cli
