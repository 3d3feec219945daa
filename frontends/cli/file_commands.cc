// The commands that move bytes or change a store.

#include <unistd.h>

#include "base/block.h"
#include "base/descriptor.h"
#include "base/urls.h"
#include "commands.h"
#include "mortise/host/uri.h"

namespace mortise::cli {
namespace {

constexpr std::string_view kStandardStream = "-";
constexpr size_t kBlock = 1 << 20;
constexpr std::string_view kNamesAreLiteral =
    "; names are literal, and `mortise glob` lists what a pattern matches";

using Consumer = absl::FunctionRef<absl::Status(std::string_view)>;

// Feeds `consume` all of a file, or of standard input.
absl::Status ReadAll(const Invocation& run, const std::string& uri,
                     Consumer consume) {
  std::unique_ptr<Reader> reader;
  const std::optional<std::string>& version_id = run.arguments.version_id;
  if (uri != kStandardStream) {
    FileSystem& files = run.host.files();
    const ReadHints hints{.access = MORTISE_ACCESS_SEQUENTIAL,
                          .first_size = kBlock};
    MORTISE_ASSIGN_OR_RETURN(
        reader, version_id
                    ? files.OpenVersion(run.context, uri, *version_id, hints)
                    : files.OpenReader(run.context, uri, hints));
  } else if (version_id) {
    return Error(MORTISE_INVALID_ARGUMENT, "standard input has no versions");
  }
  const Block block(kBlock);
  for (uint64_t offset = 0;;) {
    const absl::StatusOr<uint64_t> count =
        reader ? reader->ReadAt(run.context, offset, block.bytes())
               : ReadSome(run.context, STDIN_FILENO, block.bytes());
    if (!count.ok()) {
      return reader ? count.status()
                    : WithPrefix(count.status(), "read standard input");
    }
    MORTISE_RETURN_IF_ERROR(consume(block.first(*count)));
    if (*count == 0 || (reader && *count < block.size()))
      return absl::OkStatus();
    offset += *count;
  }
}

absl::Status PrintFile(const Invocation& run, const std::string& uri) {
  return ReadAll(run, uri, [&](std::string_view bytes) {
    run.console.Print(bytes);
    return run.context.Check();
  });
}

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

bool Exists(const Invocation& run, const std::string& uri) {
  return run.host.files().Stat(run.context, uri, MORTISE_STAT_NO_FOLLOW).ok();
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

bool HasWildcard(std::string_view operand) {
  const Uri uri = ParseUri(operand);
  return !TakesUrl(uri.scheme) &&
         uri.path.find_first_of("*?[") != std::string_view::npos;
}

// Tells whoever meant a missing operand as a pattern that it is not one.
absl::Status Explained(const absl::Status& status, std::string_view operand) {
  if (!absl::IsNotFound(status) || !HasWildcard(operand)) return status;
  return WithMessage(status, Cat(status.message(), kNamesAreLiteral));
}

// Whether the sources go into the last operand, rather than take its name.
absl::StatusOr<bool> GoesInto(const Invocation& run) {
  const std::vector<std::string>& operands = run.arguments.operands;
  const std::string& target = operands.back();
  MORTISE_ASSIGN_OR_RETURN(const bool directory, IsDirectory(run, target));
  if (directory) return true;
  MORTISE_ASSIGN_OR_RETURN(const uint64_t store,
                           run.host.Capabilities(run.context, target));
  if (target.ends_with('/') && !(store & MORTISE_FS_REAL_DIRECTORIES))
    return true;
  if (operands.size() == 2 && (!target.ends_with('/') ||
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
  MORTISE_ASSIGN_OR_RETURN(const uint64_t store,
                           run.host.Capabilities(run.context, target));
  if (!(store & MORTISE_FS_REAL_DIRECTORIES) ||
      run.host.files()
              .Stat(run.context, target, MORTISE_STAT_NO_FOLLOW)
              .value_or(FileInfo())
              .kind != Kind::kSymlink) {
    return absl::OkStatus();
  }
  const auto refusal = [&](std::string_view cause) {
    return Error(MORTISE_FAILED_PRECONDITION, "copy ", Quote(source), " to ",
                 Quote(target), ": ", cause);
  };
  if (target != run.arguments.operands.back() &&
      IsDirectory(run, source).value_or(false)) {
    return refusal("a directory cannot take the place of a symlink");
  }
  const absl::Status found = run.host.Exists(run.context, target);
  if (absl::IsNotFound(found) || ReasonOf(found) == MORTISE_REASON_LINK_LOOP)
    return refusal("the target is a symlink that leads nowhere");
  return absl::OkStatus();
}

absl::Status TransferOne(const Invocation& run, bool moving,
                         const std::string& source, const std::string& target) {
  MORTISE_RETURN_IF_ERROR(moving ? CheckMove(run, source, target)
                                 : CheckCopy(run, source, target));
  const Arguments& arguments = run.arguments;
  ProgressBar bar(!arguments.quiet);
  CopyOptions options{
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
    const std::string target = *into && named
                                   ? Join(arguments.operands.back(), name)
                                   : arguments.operands.back();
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

// Says that an operand of `rm -f` is missing, since it looks like a pattern. It
// is a failure if that leaves anything that the pattern matches.
void ReportMissingPattern(const Invocation& run, const std::string& operand) {
  const auto matches = run.host.Glob(run.context, operand);
  const std::string message =
      Cat("nothing is named ", Quote(operand), kNamesAreLiteral);
  if (absl::IsInvalidArgument(matches.status()) ||
      (matches.ok() && matches->empty())) {
    run.console.Warn(message);
  } else {
    run.console.Report(Error(MORTISE_NOT_FOUND, message));
  }
}

void RemoveOne(const Invocation& run, const std::string& uri) {
  // One who may only remove from S3 is told that any name has been removed.
  const bool unseen_pattern = HasWildcard(uri) && !Exists(run, uri);
  const absl::Status status =
      run.arguments.recursive ? run.host.RemoveTree(run.context, uri)
                              : run.host.files().RemoveFile(run.context, uri);
  // "file/" names nothing, but "link/" names the directory that it leads to.
  const bool missing =
      absl::IsNotFound(status) ||
      (ReasonOf(status) == MORTISE_REASON_NOT_A_DIRECTORY && !Exists(run, uri));
  if (ReasonOf(status) == MORTISE_REASON_IS_A_DIRECTORY) {
    run.console.Report(WithMessage(status, Cat(status.message(), "; use -r")));
  } else if (!status.ok() && !(missing && run.arguments.force)) {
    run.console.Report(Explained(status, uri));
  } else if (unseen_pattern) {
    ReportMissingPattern(run, uri);
  }
}

}  // namespace

void Concatenate(const Invocation& run) {
  for (const std::string& uri : run.arguments.operands)
    run.console.Report(Explained(PrintFile(run, uri), uri));
}

void Copy(const Invocation& run) {
  const std::vector<std::string>& operands = run.arguments.operands;
  if (operands.back() == kStandardStream) {
    for (const std::string& uri :
         std::span(operands).first(operands.size() - 1)) {
      run.console.Report(Explained(PrintFile(run, uri), uri));
    }
  } else if (operands.size() == 2 && operands[0] == kStandardStream) {
    const absl::Status status = StoreInput(run, operands[1]);
    if (!run.arguments.no_clobber || !absl::IsAlreadyExists(status))
      run.console.Report(status);
  } else {
    Transfer(run, /*moving=*/false);
  }
}

void Move(const Invocation& run) { Transfer(run, /*moving=*/true); }

void Remove(const Invocation& run) {
  for (const std::string& uri : run.arguments.operands) RemoveOne(run, uri);
}

}  // namespace mortise::cli
