#include <map>

#include "base/mutex.h"
#include "files/glob_pattern.h"
#include "files/tree.h"
#include "files/work_queue.h"
#include "mortise/host/uri.h"

namespace mortise::host {
namespace {

constexpr size_t kListingsAtOnce = 16;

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
  Globber(const Context& context, Router& files, const GlobPattern& pattern,
          uint64_t capabilities)
      : context_(context),
        files_(files),
        pattern_(pattern),
        capabilities_(capabilities) {}

  absl::StatusOr<Matches> Run() const {
    Matches matches;
    if (pattern_.steps.empty()) {
      MORTISE_RETURN_IF_ERROR(
          UnlessAbsent(AddIfThere(context_, pattern_.base, matches)));
      return matches;
    }
    matches.emplace(pattern_.base, FileInfo{Kind::kDirectory});
    for (Steps rest = pattern_.steps; !rest.empty(); rest = rest.subspan(1)) {
      MORTISE_ASSIGN_OR_RETURN(matches, StepFromEach(matches, rest));
      if (EndsInOneListing(rest)) break;
    }
    return matches;
  }

 private:
  using Steps = std::span<const GlobStep>;

  bool flat() const { return !(capabilities_ & MORTISE_FS_REAL_DIRECTORIES); }

  // In an object store, the listing for a ** has all that later steps need.
  bool EndsInOneListing(Steps rest) const {
    return rest[0].kind == GlobStep::Kind::kAnyDepth && flat() &&
           (capabilities_ & MORTISE_FS_LIST_RECURSIVE);
  }

  // Takes the first of the steps. In an object store each call is a round trip,
  // so several are made at once.
  absl::StatusOr<Matches> StepFromEach(const Matches& from, Steps rest) const {
    Matches next;
    Mutex mutex;  // Guards `next` until the queue has finished.
    WorkQueue queue(context_, kListingsAtOnce);
    for (const auto& [uri, info] : from) {
      if (info.kind != Kind::kDirectory && info.kind != Kind::kSymlink)
        continue;
      const auto step = [&, directory = uri](const Context& context) {
        Matches found;
        const absl::Status status = StepFrom(context, directory, rest, found);
        const MutexLock lock(mutex);
        next.merge(found);
        return UnlessAbsent(status);
      };
      if (flat() && from.size() > 1) {
        queue.Add(step);
      } else {
        MORTISE_RETURN_IF_ERROR(step(context_));
      }
    }
    MORTISE_RETURN_IF_ERROR(queue.Finish(absl::OkStatus()));
    return next;
  }

  absl::Status StepFrom(const Context& context, const std::string& uri,
                        Steps rest, Matches& next) const {
    const GlobStep& step = rest[0];
    const bool last = rest.size() == 1 || EndsInOneListing(rest);
    // An object store may have a file and a directory of one name.
    const bool takes_files = last && !pattern_.directories_only;
    if (step.kind == GlobStep::Kind::kLiteral) {
      const std::string child = Join(uri, step.text);
      if (takes_files || !flat()) return AddIfThere(context, child, next);
      // If more steps follow, they will find out whether it is there.
      FileInfo info{Kind::kDirectory};
      if (last) {
        MORTISE_ASSIGN_OR_RETURN(info, files_.Stat(context, Below(child), 0));
      }
      next.emplace(child, info);
      return absl::OkStatus();
    }

    std::string listed = uri.empty() ? "." : uri;
    uint64_t flags = last ? 0 : MORTISE_LIST_NAMES_ONLY;
    if (step.kind == GlobStep::Kind::kAnyDepth) {
      if (!last) next.emplace(uri, FileInfo{Kind::kDirectory});
      return Walk(context, files_, listed, flags, [&](const Entry& entry) {
        const bool wanted =
            last ? (takes_files || entry.info.kind != Kind::kFile) &&
                       (rest.size() == 1 || MatchesSteps(rest, entry.name))
                 : entry.info.kind == Kind::kDirectory;
        if (wanted) {
          // A name that ends in '/' is that of a directory called "".
          next.emplace(
              Join(uri, entry.name) + (entry.name.ends_with('/') ? "/" : ""),
              entry.info);
        }
        return absl::OkStatus();
      });
    }

    if (!step.start.empty() && (capabilities_ & MORTISE_FS_LIST_PREFIX)) {
      listed = Join(listed, step.start);
      flags |= MORTISE_LIST_PREFIX;
    }
    MORTISE_ASSIGN_OR_RETURN(const auto children,
                             Children(context, files_, listed, flags));
    for (const Entry& child : children) {
      if ((takes_files || child.info.kind != Kind::kFile) &&
          MatchesWildcard(step.text, child.name)) {
        next.emplace(Join(uri, child.name), child.info);
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddIfThere(const Context& context, const std::string& uri,
                          Matches& matches) const {
    MORTISE_ASSIGN_OR_RETURN(FileInfo info,
                             files_.Stat(context, uri, MORTISE_STAT_NO_FOLLOW));
    matches.emplace(uri, std::move(info));
    return absl::OkStatus();
  }

  const Context& context_;
  Router& files_;
  const GlobPattern& pattern_;
  uint64_t capabilities_;
};

}  // namespace

absl::StatusOr<std::vector<Entry>> Glob(const Context& context, Router& files,
                                        std::string_view text) {
  const auto pattern = ParseGlob(text);
  if (!pattern.ok())
    return WithPrefix(pattern.status(), Cat("glob ", Quote(text)));
  MORTISE_ASSIGN_OR_RETURN(const uint64_t capabilities,
                           files.CapabilitiesOf(context, text));
  MORTISE_ASSIGN_OR_RETURN(
      const Matches matches,
      Globber(context, files, *pattern, capabilities).Run());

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
