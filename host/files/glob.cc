#include <map>

#include "files/glob_pattern.h"
#include "files/tree.h"
#include "mortise/host/uri.h"

namespace mortise::host {
namespace {

// By URI. Taking one step for all of them at once means that no path is
// followed twice, however many ways the pattern has of reaching it.
using Matches = std::map<std::string, FileInfo>;

// A path that leads nowhere is no match; any other failure is an error.
absl::Status UnlessAbsent(const absl::Status& status) {
  const bool absent = absl::IsNotFound(status) ||
                      ReasonOf(status) == MORTISE_REASON_NOT_A_DIRECTORY ||
                      ReasonOf(status) == MORTISE_REASON_LINK_LOOP;
  return absent ? absl::OkStatus() : status;
}

class Globber {
 public:
  Globber(const Context& context, Router& files)
      : context_(context), files_(files) {}

  absl::StatusOr<Matches> Step(const Matches& from, const GlobStep& step,
                               bool last) {
    Matches next;
    for (const auto& [uri, info] : from) {
      if (info.kind != Kind::kDirectory && info.kind != Kind::kSymlink)
        continue;
      MORTISE_RETURN_IF_ERROR(UnlessAbsent(StepFrom(uri, step, last, next)));
    }
    return next;
  }

  absl::Status AddIfThere(const std::string& uri, Matches& matches) {
    MORTISE_ASSIGN_OR_RETURN(
        FileInfo info, files_.Stat(context_, uri, MORTISE_STAT_NO_FOLLOW));
    matches.emplace(uri, std::move(info));
    return absl::OkStatus();
  }

 private:
  absl::Status StepFrom(const std::string& uri, const GlobStep& step, bool last,
                        Matches& next) {
    if (step.kind == GlobStep::Kind::kLiteral) {
      return AddIfThere(Join(uri, step.text), next);
    }
    const std::string directory = uri.empty() ? "." : uri;
    const uint64_t flags = last ? 0 : MORTISE_LIST_NAMES_ONLY;
    if (step.kind == GlobStep::Kind::kAnyDepth) {
      if (!last) next.emplace(uri, FileInfo{Kind::kDirectory});
      return Walk(context_, files_, directory, flags, [&](const Entry& entry) {
        if (last || entry.info.kind == Kind::kDirectory) {
          // A name that ends in '/' is that of a directory called "".
          next.emplace(
              Join(uri, entry.name) + (entry.name.ends_with('/') ? "/" : ""),
              entry.info);
        }
        return absl::OkStatus();
      });
    }
    MORTISE_ASSIGN_OR_RETURN(const auto children,
                             Children(context_, files_, directory, flags));
    for (const Entry& child : children) {
      if (!MatchesWildcard(step.text, child.name)) continue;
      // An object store may have a file and a directory of one name.
      if (last || child.info.kind != Kind::kFile)
        next.emplace(Join(uri, child.name), child.info);
    }
    return absl::OkStatus();
  }

  const Context& context_;
  Router& files_;
};

}  // namespace

absl::StatusOr<std::vector<Entry>> Glob(const Context& context, Router& files,
                                        std::string_view text) {
  const auto pattern = ParseGlob(text);
  if (!pattern.ok())
    return WithPrefix(pattern.status(), Cat("glob ", Quote(text)));
  Globber globber(context, files);
  Matches matches;
  if (pattern->steps.empty()) {
    MORTISE_RETURN_IF_ERROR(
        UnlessAbsent(globber.AddIfThere(pattern->base, matches)));
  } else {
    matches.emplace(pattern->base, FileInfo{Kind::kDirectory});
  }
  for (const GlobStep& step : pattern->steps) {
    MORTISE_ASSIGN_OR_RETURN(
        matches, globber.Step(matches, step, &step == &pattern->steps.back()));
  }

  std::vector<Entry> entries;
  for (const auto& [uri, info] : matches) {
    if (pattern->directories_only && info.kind != Kind::kDirectory) {
      if (info.kind != Kind::kSymlink) continue;
      const auto target = files.Stat(context, uri, 0);
      MORTISE_RETURN_IF_ERROR(UnlessAbsent(target.status()));
      if (!target.ok() || target->kind != Kind::kDirectory) continue;
    }
    entries.push_back({uri, info});
  }
  return entries;
}

}  // namespace mortise::host
