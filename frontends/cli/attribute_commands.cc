// The commands that give a file attributes, make a symlink, or sign a URL.

#include <filesystem>

#include "absl/strings/match.h"
#include "commands.h"
#include "mortise/host/uri.h"

namespace mortise::cli {
namespace {

using Pairs = FileAttributes::Pairs;

// Gives `pairs` with each of `changes` made. An empty value removes a name. If
// the store `may_fold` names, one that it does not have as it is spelt stands
// for the same name in another case.
Pairs WithChanges(Pairs pairs, const Pairs& changes, bool may_fold) {
  for (const auto& change : changes) {
    if (pairs.erase(change.first) == 0 && may_fold) {
      std::erase_if(pairs, [&](const auto& pair) {
        return absl::EqualsIgnoreCase(pair.first, change.first);
      });
    }
    if (!change.second.empty()) pairs.insert(change);
  }
  return pairs;
}

absl::Status SetOn(const Invocation& run, const std::string& uri) {
  FileSystem& files = run.host.files();
  const uint64_t flags =
      run.arguments.no_dereference ? MORTISE_STAT_NO_FOLLOW : 0;
  FileAttributes wanted = run.arguments.attributes;
  // A store replaces a whole list, and the flags name only what is to change.
  if (const uint64_t lists = wanted.present() & (MORTISE_FILE_PROPERTIES |
                                                 MORTISE_FILE_METADATA)) {
    MORTISE_ASSIGN_OR_RETURN(const FileInfo info,
                             files.Stat(run.context, uri, flags | lists));
    MORTISE_ASSIGN_OR_RETURN(const uint64_t store,
                             run.host.Capabilities(run.context, uri));
    const FileAttributes old =
        info.attributes ? *info.attributes : FileAttributes();
    for (const auto list :
         {&FileAttributes::properties, &FileAttributes::metadata}) {
      if (const std::optional<Pairs>& changes = wanted.*list)
        wanted.*list = WithChanges((old.*list).value_or(Pairs()), *changes,
                                   !(store & MORTISE_FS_LOCAL));
    }
  }
  return files.SetAttributes(run.context, uri, wanted, flags);
}

// Gives what is at a URI, or nothing if its name is free.
absl::StatusOr<std::optional<FileInfo>> Occupant(const Invocation& run,
                                                 const std::string& uri,
                                                 uint64_t flags) {
  const auto info = run.host.files().Stat(run.context, uri, flags);
  if (info.ok()) return *info;
  // One who may write need not be allowed to look. If the path itself is at
  // fault, making the link says so.
  if (absl::IsNotFound(info.status()) ||
      absl::IsPermissionDenied(info.status()) ||
      absl::IsFailedPrecondition(info.status())) {
    return std::nullopt;
  }
  return info.status();
}

// Whether a link at `uri` would take the place of the very file that it is to
// lead to.
bool WouldReplaceItsTarget(const Invocation& run, const std::string& uri,
                           const std::string& target) {
  FileSystem& files = run.host.files();
  const auto old = files.Stat(run.context, uri, MORTISE_STAT_NO_FOLLOW);
  if (!old.ok() || old->kind == Kind::kSymlink) return false;
  const std::string resolved =
      Cat(target.starts_with('/') ? ParseUri(uri).origin
                                  : uri.substr(0, uri.rfind('/') + 1),
          target);
  if (target == uri) return true;
  // An object store has no identities, and no link in it changes what ".."
  // means.
  if (old->file_id == 0) {
    return std::filesystem::path(ParseUri(resolved).path).lexically_normal() ==
           ParseUri(uri).path;
  }
  const auto found = files.Stat(run.context, resolved, 0);
  return found.ok() && found->file_id == old->file_id &&
         found->volume_id == old->volume_id;
}

absl::Status LinkAt(const Invocation& run, std::string uri,
                    const std::string& target) {
  const Arguments& arguments = run.arguments;
  MORTISE_ASSIGN_OR_RETURN(
      const std::optional<FileInfo> occupant,
      Occupant(run, uri,
               arguments.no_dereference ? MORTISE_STAT_NO_FOLLOW : 0));
  if (uri.ends_with('/') || (occupant && occupant->kind == Kind::kDirectory))
    uri = Join(uri, BaseName(target));
  if (arguments.force && WouldReplaceItsTarget(run, uri, target)) {
    return Error(MORTISE_FAILED_PRECONDITION, "link ", Quote(uri), " to ",
                 Quote(target), ": they are the same file");
  }
  return run.host.files().MakeLink(run.context, uri, target, {},
                                   arguments.force ? 0 : MORTISE_NO_REPLACE);
}

}  // namespace

void SetAttributes(const Invocation& run) {
  for (const std::string& uri : run.arguments.operands)
    run.console.Report(SetOn(run, uri));
}

void Link(const Invocation& run) {
  const std::vector<std::string>& operands = run.arguments.operands;
  run.console.Report(LinkAt(run, operands[1], operands[0]));
}

void Sign(const Invocation& run) {
  const SignOptions options{run.arguments.method, run.arguments.lifetime_s};
  for (const std::string& uri : run.arguments.operands) {
    const auto url = run.host.files().SignUrl(run.context, uri, options);
    if (run.console.Report(url.status()))
      run.console.Print(Cat(Printable(*url), "\n"));
  }
}

}  // namespace mortise::cli
