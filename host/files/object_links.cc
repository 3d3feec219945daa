#include "files/object_links.h"

#include <cassert>
#include <deque>

#include "absl/strings/str_split.h"
#include "files/tree.h"
#include "mortise/host/uri.h"

namespace mortise::host {
namespace {

// The top of an archive is "bundle://NAME!/", and other files lie beside that.
bool IsTopOfStore(std::string_view uri) {
  const std::string_view name = BaseName(uri);
  return name.empty() ||
         (name.ends_with('!') && HaveSameScheme(uri, "bundle://"));
}

// Takes the names of a link's target one by one, as a kernel would, since any
// of them may be another link.
absl::StatusOr<Entry> ResolveTarget(const Context& context, Router& files,
                                    std::string_view uri, FileInfo info,
                                    uint64_t wanted) {
  constexpr int kMostLinks = 40;  // As in Linux.
  const auto outside = [] {
    return Error(MORTISE_FAILED_PRECONDITION,
                 "that is outside its store; copy it as a symlink");
  };
  wanted |= MORTISE_FILE_LINK_TARGET;
  std::string place(uri);
  std::deque<std::string> names;
  const auto at_link = [&] { return info.kind == Kind::kFile && IsLink(info); };
  for (int links = 0; at_link() || !names.empty();) {
    if (at_link()) {
      if (++links > kMostLinks) return ErrorForReason(MORTISE_REASON_LINK_LOOP);
      const std::string target = info.attributes->link_target.value();
      if (target.empty() || target.starts_with('/')) return outside();
      const std::vector<std::string> parts =
          absl::StrSplit(target, '/', absl::SkipEmpty());
      names.insert(names.begin(), parts.begin(), parts.end());
      place = std::string(Parent(place));
    }
    const std::string name = std::move(names.front());
    names.pop_front();
    if (name == "..") {
      if (IsTopOfStore(place)) return outside();
      place = std::string(Parent(place));
    } else if (name != ".") {
      place = Join(place, name);
    }
    auto found = files.Stat(context, place, wanted);
    // The caller's rights may begin below a directory that is on the way.
    if (!found.ok() &&
        (names.empty() || !absl::IsPermissionDenied(found.status()))) {
      return found.status();
    }
    info = std::move(found).value_or(FileInfo());
  }
  return Entry{std::move(place), std::move(info)};
}

}  // namespace

absl::StatusOr<Entry> FollowObjectLink(const Context& context, Router& files,
                                       std::string_view uri,
                                       const FileInfo& link, uint64_t wanted) {
  assert(link.kind == Kind::kFile && IsLink(link));
  auto found = ResolveTarget(context, files, uri, link, wanted);
  if (found.ok()) return found;
  return WithPrefix(found.status(), Cat(Quote(uri), " is a symlink to ",
                                        Quote(*link.attributes->link_target)));
}

}  // namespace mortise::host
