// The commands that make directories, and that make and remove buckets.

#include "commands.h"
#include "mortise/host/uri.h"

namespace mortise::cli {
namespace {

// Makes the missing directories above `uri`, with their usual attributes.
absl::Status MakeParentsOf(const Invocation& run, std::string_view uri) {
  const std::string_view name = BaseName(uri);
  const std::string_view parent = uri.substr(0, uri.rfind(name));
  if (parent.empty()) return absl::OkStatus();
  return run.host.MakeDirectories(run.context, parent);
}

absl::Status MakeOneDirectory(const Invocation& run, const std::string& uri) {
  FileSystem& files = run.host.files();
  const Arguments& arguments = run.arguments;
  if (arguments.attributes.present() == 0) {
    return arguments.parents ? run.host.MakeDirectories(run.context, uri)
                             : files.MakeDirectory(run.context, uri);
  }
  absl::Status made =
      files.MakeDirectoryWith(run.context, uri, arguments.attributes);
  if (!arguments.parents) return made;
  if (absl::IsNotFound(made)) {
    MORTISE_RETURN_IF_ERROR(MakeParentsOf(run, uri));
    made = files.MakeDirectoryWith(run.context, uri, arguments.attributes);
  }
  // As with GNU's mkdir -p, a directory that is there keeps its mode.
  return absl::IsAlreadyExists(made) ? absl::OkStatus() : made;
}

}  // namespace

void MakeDirectory(const Invocation& run) {
  for (const std::string& uri : run.arguments.operands)
    run.console.Report(MakeOneDirectory(run, uri));
}

void MakeBucket(const Invocation& run) {
  for (const std::string& uri : run.arguments.operands)
    run.console.Report(run.host.files().MakeBucket(run.context, uri));
}

void RemoveBucket(const Invocation& run) {
  for (const std::string& uri : run.arguments.operands)
    run.console.Report(run.host.files().RemoveBucket(run.context, uri));
}

}  // namespace mortise::cli
