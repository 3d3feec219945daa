#include "files/tree.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <set>

#include "files/work_queue.h"
#include "mortise/host/uri.h"

namespace mortise::host {
namespace {

// A recursive listing comes in any order, and may leave directories out.
// `implied` may be null. If it is not, it holds the directories that are known
// only by what is below them, and one that is listed later is visited again.
absl::Status WalkInOneListing(const Context& context, Router& files,
                              std::string_view uri, uint64_t flags,
                              std::set<std::string>* implied, Visitor visit) {
  std::set<std::string> directories;
  return ForEachEntry(
      context, files, uri, flags | MORTISE_LIST_RECURSIVE, [&](Entry& entry) {
        // Each ancestor is kept, which takes the square of a name's length.
        MORTISE_RETURN_IF_ERROR(CheckDepth(
            std::count(entry.name.begin(), entry.name.end(), '/'), entry.name));
        for (size_t slash = entry.name.find('/'); slash != std::string::npos;
             slash = entry.name.find('/', slash + 1)) {
          const auto [name, is_new] =
              directories.insert(entry.name.substr(0, slash));
          if (!is_new) continue;
          if (implied) implied->insert(*name);
          MORTISE_RETURN_IF_ERROR(visit({*name, {Kind::kDirectory, 0}}));
        }
        const bool seen = entry.info.kind == Kind::kDirectory &&
                          !directories.insert(entry.name).second &&
                          !(implied && implied->erase(entry.name));
        return seen ? absl::OkStatus() : visit(entry);
      });
}

absl::Status WalkLevelByLevel(const Context& context, Router& files,
                              std::string_view uri, uint64_t flags,
                              const std::string& prefix, size_t depth,
                              Visitor visit) {
  MORTISE_RETURN_IF_ERROR(CheckDepth(depth, uri));
  auto children = Children(context, files, uri, flags);
  if (depth > 0 && absl::IsNotFound(children.status())) return absl::OkStatus();
  MORTISE_RETURN_IF_ERROR(children.status());
  for (const Entry& child : *children) {
    const Entry entry{prefix + child.name, child.info};
    MORTISE_RETURN_IF_ERROR(visit(entry));
    if (child.info.kind == Kind::kDirectory) {
      MORTISE_RETURN_IF_ERROR(
          WalkLevelByLevel(context, files, Join(uri, child.name), flags,
                           entry.name + "/", depth + 1, visit));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckDepth(size_t depth, std::string_view uri) {
  if (depth <= kDeepest) return absl::OkStatus();
  return Error(MORTISE_RESOURCE_EXHAUSTED, Quote(uri), " is more than ",
               kDeepest, " directories deep");
}

absl::Status ForEachEntry(const Context& context, Router& files,
                          std::string_view uri, uint64_t flags,
                          absl::FunctionRef<absl::Status(Entry&)> visit) {
  MORTISE_ASSIGN_OR_RETURN(const auto cursor,
                           files.OpenCursor(context, uri, flags));
  while (true) {
    MORTISE_ASSIGN_OR_RETURN(std::vector<Entry> batch, cursor->Next(context));
    if (batch.empty()) return absl::OkStatus();
    for (Entry& entry : batch) MORTISE_RETURN_IF_ERROR(visit(entry));
  }
}

absl::StatusOr<std::vector<Entry>> Children(const Context& context,
                                            Router& files, std::string_view uri,
                                            uint64_t flags) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t capabilities,
                           files.CapabilitiesOf(context, uri));
  std::vector<Entry> children;
  MORTISE_RETURN_IF_ERROR(
      ForEachEntry(context, files, uri, flags, [&](Entry& entry) {
        // Followed by a recursive operation, such a name would leave the tree.
        const bool dots =
            entry.name.empty() || entry.name == "." || entry.name == "..";
        if (entry.name.find('/') != std::string::npos ||
            (dots && (capabilities & MORTISE_FS_REAL_DIRECTORIES))) {
          return Error(MORTISE_INTERNAL, "list ", Quote(uri),
                       ": the plugin gave ", Quote(entry.name),
                       ", which is not a name");
        }
        children.push_back(std::move(entry));
        return absl::OkStatus();
      }));
  std::stable_sort(
      children.begin(), children.end(),
      [](const Entry& a, const Entry& b) { return a.name < b.name; });
  return children;
}

absl::Status Walk(const Context& context, Router& files, std::string_view uri,
                  uint64_t flags, Visitor visit) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t capabilities,
                           files.CapabilitiesOf(context, uri));
  return capabilities & MORTISE_FS_LIST_RECURSIVE
             ? WalkInOneListing(context, files, uri, flags, nullptr, visit)
             : WalkLevelByLevel(context, files, uri, flags, "", 0, visit);
}

absl::Status WalkWithAttributes(const Context& context, Router& files,
                                std::string_view uri, uint64_t wanted,
                                Visitor visit) {
  if (!wanted) return Walk(context, files, uri, 0, visit);
  // Each directory costs a call. So the entries after one are held back for a
  // while, in order that many directories can be asked about at once.
  constexpr size_t kMostHeld = 1000;
  constexpr size_t kCallsAtOnce = 16;
  const std::string below = Below(uri);
  std::deque<Entry> held;  // Unlike a vector, it never moves an entry.
  std::optional<WorkQueue> asking;
  const auto release = [&]() -> absl::Status {
    if (asking) MORTISE_RETURN_IF_ERROR(asking->Finish(absl::OkStatus()));
    asking.reset();
    for (; !held.empty(); held.pop_front())
      MORTISE_RETURN_IF_ERROR(visit(held.front()));
    return absl::OkStatus();
  };
  std::set<std::string> implied;
  const auto take = [&](const Entry& entry) {
    const bool asks =
        entry.info.kind == Kind::kDirectory && !implied.contains(entry.name);
    if (!asks && !asking) return visit(entry);
    Entry* const kept = &held.emplace_back(entry);
    if (!asking) asking.emplace(context, kCallsAtOnce);
    if (asks) {
      asking->Add([&, kept](const Context& own) {
        auto info = files.Stat(own, Cat(below, kept->name, "/"), wanted);
        // A directory that has gone, or that is closed, shows when what it
        // holds is read.
        if (!info.ok())
          return ShowsNothing(info.status()) ? absl::OkStatus() : info.status();
        kept->info = *std::move(info);
        return absl::OkStatus();
      });
    }
    return held.size() < kMostHeld ? absl::OkStatus() : release();
  };
  MORTISE_ASSIGN_OR_RETURN(const uint64_t capabilities,
                           files.CapabilitiesOf(context, uri));
  const bool shows_markers = (capabilities & MORTISE_FS_LIST_RECURSIVE) &&
                             !(capabilities & MORTISE_FS_REAL_DIRECTORIES);
  MORTISE_RETURN_IF_ERROR(
      shows_markers ? WalkInOneListing(context, files, uri, 0, &implied, take)
                    : Walk(context, files, uri, 0, take));
  return release();
}

std::string_view Parent(std::string_view uri) {
  const std::string_view name = BaseName(uri);
  return name.empty() ? "" : uri.substr(0, name.data() - uri.data());
}

std::string Below(std::string_view directory) {
  std::string uri = Join(directory, "x");
  uri.pop_back();
  return uri;
}

bool IsWithin(std::string_view uri, std::string_view directory) {
  return ParseUri(uri).path.starts_with(ParseUri(directory).path);
}

bool IsRootOrDots(std::string_view uri) {
  const std::string_view name = BaseName(uri);
  return name.empty() || name == "." || name == "..";
}

absl::StatusOr<FileInfo> StatItself(const Context& context, Router& files,
                                    std::string_view uri, uint64_t wanted) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t capabilities,
                           files.CapabilitiesOf(context, uri));
  // A trailing '/' would lead through a symlink. In an object store, it tells a
  // directory from a file of the same name.
  if (capabilities & MORTISE_FS_REAL_DIRECTORIES) {
    uri = uri.substr(0, Parent(uri).size() + BaseName(uri).size());
  }
  return files.Stat(context, uri, MORTISE_STAT_NO_FOLLOW | wanted);
}

bool ShowsNothing(const absl::Status& failure) {
  return absl::IsNotFound(failure) || absl::IsPermissionDenied(failure) ||
         ReasonOf(failure) == MORTISE_REASON_NOT_A_DIRECTORY;
}

namespace {

// An object store needs no parents, but one that has not been made goes with
// the last name under it. The caller's rights may begin below them.
absl::Status MakeMissingParents(const Context& context, Router& files,
                                std::string_view uri) {
  std::vector<std::string_view> missing;
  for (std::string_view parent = Parent(uri);
       !IsRootOrDots(parent) &&
       absl::IsNotFound(files.Stat(context, parent, 0).status());
       parent = Parent(parent)) {
    missing.push_back(parent);
  }
  for (; !missing.empty(); missing.pop_back()) {
    const absl::Status status = files.MakeDirectory(context, missing.back());
    if (!absl::IsAlreadyExists(status) && !absl::IsPermissionDenied(status))
      MORTISE_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status MakeDirectories(const Context& context, Router& files,
                             std::string_view uri) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t capabilities,
                           files.CapabilitiesOf(context, uri));
  if ((capabilities & (MORTISE_FS_WRITE | MORTISE_FS_DIRECTORIES |
                       MORTISE_FS_REAL_DIRECTORIES)) == MORTISE_FS_WRITE) {
    return absl::OkStatus();  // Any name can be written without them.
  }
  if (!(capabilities & MORTISE_FS_REAL_DIRECTORIES))
    MORTISE_RETURN_IF_ERROR(MakeMissingParents(context, files, uri));
  // Up until one can be made, then down again.
  std::vector<std::string_view> missing = {uri};
  bool descending = false;
  while (!missing.empty()) {
    absl::Status status = files.MakeDirectory(context, missing.back());
    const std::string_view parent = Parent(missing.back());
    if (status.ok() || absl::IsAlreadyExists(status)) {
      missing.pop_back();
      descending = true;
    } else if (absl::IsNotFound(status) && !descending && !parent.empty()) {
      MORTISE_RETURN_IF_ERROR(CheckDepth(missing.size(), uri));
      missing.push_back(parent);
    } else {
      return status;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadFile(const Context& context, Router& files,
                                     std::string_view uri) {
  constexpr size_t kFirstRead = 64 << 10;
  MORTISE_ASSIGN_OR_RETURN(
      const auto reader, files.OpenReader(context, uri,
                                          {.access = MORTISE_ACCESS_SEQUENTIAL,
                                           .first_size = kFirstRead}));
  // One byte more than the size, so that the first read also finds the end. But
  // the size is only the plugin's word: past a point, memory follows the bytes.
  constexpr int64_t kMostOnTrust = 64 << 20;
  const int64_t size = std::min(reader->info().size, kMostOnTrust);
  std::string content;
  size_t room = size < 0 ? kFirstRead : static_cast<size_t>(size) + 1;
  while (true) {
    const size_t done = content.size();
    content.resize(done + room);
    MORTISE_ASSIGN_OR_RETURN(
        const uint64_t count,
        reader->ReadAt(context, done, {&content[done], room}));
    content.resize(done + count);
    if (count < room) return content;
    room = content.size();
  }
}

absl::Status RewriteIfAborted(int32_t mode,
                              absl::FunctionRef<absl::Status()> write) {
  constexpr int kMostAttempts = 4;
  const bool conditional =
      mode == MORTISE_WRITE_CREATE_ONLY || mode == MORTISE_WRITE_IF_VERSION;
  for (int attempt = 1;; ++attempt) {
    absl::Status status = write();
    if (!conditional || !absl::IsAborted(status) ||
        ReasonOf(status) != MORTISE_REASON_NONE || attempt == kMostAttempts) {
      return status;
    }
  }
}

absl::Status WriteFile(const Context& context, Router& files,
                       std::string_view uri, std::string_view content,
                       WriteOptions options) {
  options.size_hint = content.size();
  return RewriteIfAborted(options.mode, [&]() -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(const auto writer,
                             files.OpenWriter(context, uri, options));
    MORTISE_RETURN_IF_ERROR(writer->Write(context, content));
    return writer->Commit(context).status();
  });
}

}  // namespace mortise::host
