#include "files/tree.h"

#include <algorithm>
#include <set>

#include "mortise/host/uri.h"

namespace mortise::host {
namespace {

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

// A recursive listing comes in any order, and may leave directories out.
absl::Status WalkInOneListing(const Context& context, Router& files,
                              std::string_view uri, uint64_t flags,
                              Visitor visit) {
  std::set<std::string> directories;
  return ForEachEntry(
      context, files, uri, flags | MORTISE_LIST_RECURSIVE, [&](Entry& entry) {
        for (size_t slash = entry.name.find('/'); slash != std::string::npos;
             slash = entry.name.find('/', slash + 1)) {
          const auto [name, is_new] =
              directories.insert(entry.name.substr(0, slash));
          if (is_new)
            MORTISE_RETURN_IF_ERROR(visit({*name, {Kind::kDirectory, 0}}));
        }
        const bool seen = entry.info.kind == Kind::kDirectory &&
                          !directories.insert(entry.name).second;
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

class TreeRemover {
 public:
  TreeRemover(const Context& context, Router& files, uint64_t capabilities)
      : context_(context), files_(files), capabilities_(capabilities) {}

  absl::Status Remove(std::string_view uri) {
    RemoveDirectory(uri, 0);
    if (failures_ <= 1) return first_failure_;
    return WithMessage(first_failure_,
                       Cat(first_failure_.message(), " (and ", failures_ - 1,
                           " more were not removed)"));
  }

 private:
  void RemoveDirectory(std::string_view uri, size_t depth) {
    if (!Note(CheckDepth(depth, uri))) return;
    const auto children =
        Children(context_, files_, uri, MORTISE_LIST_NAMES_ONLY);
    if (!Note(children.status()) || !children.ok()) return;
    const size_t failures_before = failures_;
    std::vector<std::string> leaves;
    for (const Entry& child : *children) {
      if (context_.CheckCode() != MORTISE_OK) break;
      if (child.info.kind == Kind::kDirectory) {
        RemoveDirectory(Join(uri, child.name), depth + 1);
      } else {
        leaves.push_back(Join(uri, child.name));
      }
    }
    RemoveLeaves(leaves);
    // With neither bit, a directory goes when the last name under it does.
    const bool remains =
        capabilities_ & (MORTISE_FS_DIRECTORIES | MORTISE_FS_REAL_DIRECTORIES);
    if (Note(context_.Check()) && failures_ == failures_before && remains) {
      Note(files_.RemoveDirectory(context_, uri));
    }
  }

  void RemoveLeaves(const std::vector<std::string>& leaves) {
    const std::vector<std::string_view> uris(leaves.begin(), leaves.end());
    std::vector<mortise_code> codes(uris.size());
    first_failure_.Update(files_.RemoveFiles(context_, uris, codes));
    failures_ +=
        codes.size() - std::count(codes.begin(), codes.end(), MORTISE_OK);
  }

  // Whether to go on. What has gone by itself is no failure.
  bool Note(const absl::Status& status) {
    if (status.ok() || absl::IsNotFound(status)) return true;
    first_failure_.Update(status);
    ++failures_;
    return false;
  }

  const Context& context_;
  Router& files_;
  uint64_t capabilities_;
  absl::Status first_failure_;
  size_t failures_ = 0;
};

}  // namespace

absl::Status CheckDepth(size_t depth, std::string_view uri) {
  if (depth <= kDeepest) return absl::OkStatus();
  return Error(MORTISE_RESOURCE_EXHAUSTED, Quote(uri), " is more than ",
               kDeepest, " directories deep");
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
             ? WalkInOneListing(context, files, uri, flags, visit)
             : WalkLevelByLevel(context, files, uri, flags, "", 0, visit);
}

std::string_view Parent(std::string_view uri) {
  const std::string_view name = BaseName(uri);
  return name.empty() ? "" : uri.substr(0, name.data() - uri.data());
}

absl::Status MakeDirectories(const Context& context, Router& files,
                             std::string_view uri) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t capabilities,
                           files.CapabilitiesOf(context, uri));
  if ((capabilities & (MORTISE_FS_WRITE | MORTISE_FS_DIRECTORIES |
                       MORTISE_FS_REAL_DIRECTORIES)) == MORTISE_FS_WRITE) {
    return absl::OkStatus();  // Any name can be written without them.
  }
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

absl::Status RemoveTree(const Context& context, Router& files,
                        std::string_view uri) {
  const std::string_view name = BaseName(uri);
  if (name.empty() || name == "." || name == "..") {
    return Error(MORTISE_INVALID_ARGUMENT, "remove ", Quote(uri),
                 ": a root, '.' or '..' is never removed");
  }
  MORTISE_ASSIGN_OR_RETURN(const uint64_t capabilities,
                           files.CapabilitiesOf(context, uri));
  // A trailing '/' would lead through a symlink.
  const std::string_view bare = uri.substr(0, Parent(uri).size() + name.size());
  MORTISE_ASSIGN_OR_RETURN(
      const FileInfo info,
      files.Stat(context,
                 capabilities & MORTISE_FS_REAL_DIRECTORIES ? bare : uri,
                 MORTISE_STAT_NO_FOLLOW));
  if (info.kind != Kind::kDirectory) return files.RemoveFile(context, uri);
  return TreeRemover(context, files, capabilities).Remove(uri);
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

absl::Status WriteFile(const Context& context, Router& files,
                       std::string_view uri, std::string_view content,
                       WriteOptions options) {
  options.size_hint = content.size();
  MORTISE_ASSIGN_OR_RETURN(const auto writer,
                           files.OpenWriter(context, uri, options));
  MORTISE_RETURN_IF_ERROR(writer->Write(context, content));
  return writer->Commit(context).status();
}

}  // namespace mortise::host
