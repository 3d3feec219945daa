// The commands cat and rm.

#include "commands.h"
#include "operands.h"

namespace mortise::cli {
namespace {

absl::Status PrintFile(const Invocation& run, const std::string& uri) {
  return ReadAll(run, uri, [&](std::string_view bytes) {
    run.console.Print(bytes);
    return run.context.Check();
  });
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

void Remove(const Invocation& run) {
  for (const std::string& uri : run.arguments.operands) RemoveOne(run, uri);
}

}  // namespace mortise::cli
