#include "volume.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>

#include "absl/strings/match.h"
#include "base/block.h"
#include "mortise/host/uri.h"

namespace mortise::fuse {
namespace {

// With a longer one, the kernel fails the whole listing.
constexpr size_t kLongestName = 1024;

bool IsPosixName(std::string_view name) {
  return !name.empty() && name != "." && name != ".." &&
         name.size() <= kLongestName &&
         name.find_first_of(std::string_view("/\0", 2)) == name.npos;
}

const FileInfo* OrNull(const std::optional<FileInfo>& info) {
  return info ? &*info : nullptr;
}

}  // namespace

bool IsLocal(const Mount& mount) {
  return absl::EqualsIgnoreCase(std::string(ParseUri(mount.uri).scheme),
                                "file");
}

absl::StatusOr<Volume::Slot> Volume::SlotOf(uint64_t parent,
                                            std::string_view name) const {
  const std::shared_ptr<Node> directory = table_.Find(parent);
  MORTISE_ASSIGN_OR_RETURN(const std::string uri, table_.UriOf(*directory));
  return Slot{directory, name, Join(uri, name), table_.Child(*directory, name)};
}

// A store cannot tell where a link leads. One to a file passes for that file.
// One to a directory must not, or `rm -r` would go through it.
absl::StatusOr<std::optional<FileInfo>> Volume::Ask(
    const Context& context, const std::string& uri) const {
  auto info = mount_.files.Stat(context, uri, MORTISE_STAT_NO_FOLLOW);
  if (absl::IsNotFound(info.status())) return std::nullopt;
  MORTISE_RETURN_IF_ERROR(info.status());
  if (info->kind == Kind::kSymlink) {
    auto target = mount_.files.Stat(context, uri, 0);
    if (target.ok() && target->kind == Kind::kFile) return *std::move(target);
  }
  return *std::move(info);
}

absl::StatusOr<Attributes> Volume::LookUp(const Context& context,
                                          uint64_t parent,
                                          std::string_view name) {
  const std::shared_lock uris(uris_mutex_);
  MORTISE_ASSIGN_OR_RETURN(const Slot slot, SlotOf(parent, name));
  if (auto drafted = table_.EnterDrafted(*slot.parent, name)) return *drafted;
  const Moment asked = Context::Clock::now();
  MORTISE_ASSIGN_OR_RETURN(const auto info, Ask(context, slot.uri));
  if (auto found = table_.Enter(slot.parent, name, OrNull(info), asked))
    return *found;
  return ErrorForErrno(ENOENT);
}

absl::StatusOr<Attributes> Volume::Stat(const Context& context, uint64_t id) {
  const std::shared_ptr<Node> node = table_.Find(id);
  MORTISE_ASSIGN_OR_RETURN(Attributes attributes,
                           FreshAttributes(context, *node));
  // tar and rsync read no more than the size, and would store an empty file.
  // The only such local files are those of /proc, which show as empty there
  // too, and some of which never end.
  if (!attributes.lacks_size() || !attributes.named || IsLocal(mount_))
    return attributes;
  MORTISE_ASSIGN_OR_RETURN(attributes.info.size, CountBytes(context, *node));
  return attributes;
}

absl::StatusOr<Attributes> Volume::FreshAttributes(const Context& context,
                                                   Node& node) {
  if (auto known = table_.KnownAttributes(node)) return *known;
  const std::shared_lock uris(uris_mutex_);
  MORTISE_ASSIGN_OR_RETURN(const std::string uri, table_.UriOf(node));
  const Moment asked = Context::Clock::now();
  MORTISE_ASSIGN_OR_RETURN(const auto info, Ask(context, uri));
  MORTISE_RETURN_IF_ERROR(table_.Refresh(node, OrNull(info), asked));
  return table_.AttributesOf(node);
}

absl::StatusOr<int64_t> Volume::CountBytes(const Context& context, Node& node) {
  std::shared_lock uris(uris_mutex_);
  MORTISE_ASSIGN_OR_RETURN(const std::string uri, table_.UriOf(node));
  MORTISE_ASSIGN_OR_RETURN(
      const auto reader,
      mount_.files.OpenReader(context, uri,
                              {.access = MORTISE_ACCESS_SEQUENTIAL}));
  uris.unlock();
  FileInfo info = reader->info();
  if (info.size == MORTISE_UNKNOWN_SIZE) {
    const Block block(256 << 10);
    uint64_t total = 0;
    for (uint64_t count = block.size(); count == block.size(); total += count) {
      MORTISE_ASSIGN_OR_RETURN(count,
                               reader->ReadAt(context, total, block.bytes()));
    }
    info.size = static_cast<int64_t>(total);
  }
  table_.Counted(node, info);
  return info.size;
}

absl::StatusOr<std::vector<Entry>> Volume::StoredEntries(
    const Context& context, const std::string& uri) const {
  MORTISE_ASSIGN_OR_RETURN(const auto cursor,
                           mount_.files.OpenCursor(context, uri, 0));
  std::vector<Entry> entries;
  while (true) {
    MORTISE_ASSIGN_OR_RETURN(std::vector<Entry> batch, cursor->Next(context));
    if (batch.empty()) return entries;
    for (Entry& entry : batch) {
      if (IsPosixName(entry.name)) {
        entries.push_back(std::move(entry));
      } else {
        mount_.warn(Cat("list ", Quote(uri), ": ", Quote(entry.name),
                        " cannot be a file's name, and is left out"));
      }
    }
  }
}

absl::StatusOr<Listing> Volume::List(const Context& context, uint64_t id) {
  const std::shared_lock uris(uris_mutex_);
  const std::shared_ptr<Node> node = table_.Find(id);
  MORTISE_ASSIGN_OR_RETURN(const std::string uri, table_.UriOf(*node));
  // These come first, since one may be published while the store is listed.
  const Moment asked = Context::Clock::now();
  std::vector<Entry> entries = table_.OwnEntries(*node);
  auto stored = StoredEntries(context, uri);
  if (absl::IsNotFound(stored.status()) &&
      !mount_.Claims(MORTISE_FS_REAL_DIRECTORIES)) {
    stored.emplace();
  }
  MORTISE_RETURN_IF_ERROR(stored.status());
  std::move(stored->begin(), stored->end(), std::back_inserter(entries));

  // Of `a` and `a/`, the file wins, as it does in a stat.
  std::sort(entries.begin(), entries.end(), [](auto& a, auto& b) {
    return std::tie(a.name, a.info.kind) < std::tie(b.name, b.info.kind);
  });
  const auto repeats = [&](const Entry& first, const Entry& second) {
    if (first.name != second.name) return false;
    if (first.info.kind != second.info.kind) {
      mount_.warn(Cat("list ", Quote(uri), ": the file ", Quote(first.name),
                      " hides a directory of that name"));
    }
    return true;
  };
  entries.erase(std::unique(entries.begin(), entries.end(), repeats),
                entries.end());
  return Listing{std::move(entries), asked};
}

absl::StatusOr<std::unique_ptr<OpenFile>> Volume::Open(const Context& context,
                                                       uint64_t id, int flags) {
  const std::shared_lock uris(uris_mutex_);
  auto file = std::make_unique<OpenFile>(mount_, table_, table_.Find(id));
  MORTISE_RETURN_IF_ERROR(file->Open(context, flags));
  return file;
}

absl::StatusOr<std::pair<Attributes, std::unique_ptr<OpenFile>>> Volume::Create(
    uint64_t parent, std::string_view name, int flags) {
  const std::shared_lock uris(uris_mutex_);
  const auto node = table_.EnterNew(table_.Find(parent), name, Kind::kFile);
  auto file = std::make_unique<OpenFile>(mount_, table_, node);
  const absl::Status status = file->Create(flags);
  if (status.ok())
    return std::pair(table_.AttributesOf(*node), std::move(file));
  table_.Forget(node->id, 1);
  // Another client has just made it, and the kernel is to open that one.
  if (absl::IsAlreadyExists(status) && !(flags & O_EXCL))
    return WithReason(status, MORTISE_REASON_VERSION_CHANGED);
  return status;
}

absl::Status Volume::Truncate(uint64_t id, uint64_t size) {
  MORTISE_ASSIGN_OR_RETURN(const auto file,
                           Open(mount_.lifetime, id, O_WRONLY));
  MORTISE_RETURN_IF_ERROR(file->Resize(size));
  return file->Flush();
}

absl::StatusOr<Attributes> Volume::MakeDirectory(uint64_t parent,
                                                 std::string_view name) {
  const std::shared_lock uris(uris_mutex_);
  MORTISE_ASSIGN_OR_RETURN(const Slot slot, SlotOf(parent, name));
  const absl::Status made =
      mount_.files.MakeDirectory(mount_.lifetime, slot.uri);
  if (ReasonOf(made) == MORTISE_REASON_NOT_A_DIRECTORY)
    return ErrorForErrno(EEXIST);
  MORTISE_RETURN_IF_ERROR(made);
  return table_.AttributesOf(
      *table_.EnterNew(slot.parent, name, Kind::kDirectory));
}

absl::Status Volume::RemoveFile(uint64_t parent, std::string_view name) {
  const std::shared_lock uris(uris_mutex_);
  MORTISE_ASSIGN_OR_RETURN(const Slot slot, SlotOf(parent, name));
  std::unique_lock<std::mutex> content;
  if (slot.node) content = std::unique_lock(slot.node->content_mutex);
  absl::Status removed = mount_.files.RemoveFile(mount_.lifetime, slot.uri);
  const bool drafted = slot.node && slot.node->draft;
  if (!removed.ok() && !(drafted && absl::IsNotFound(removed))) return removed;
  table_.Removed(*slot.parent, name);
  if (drafted) DiscardDraft(table_, slot.node);
  return absl::OkStatus();
}

absl::Status Volume::RemoveDirectory(uint64_t parent, std::string_view name) {
  const std::shared_lock uris(uris_mutex_);
  MORTISE_ASSIGN_OR_RETURN(const Slot slot, SlotOf(parent, name));
  if (slot.node && !table_.DraftsBelow(*slot.node).empty())
    return ErrorForErrno(ENOTEMPTY);
  absl::Status removed =
      mount_.files.RemoveDirectory(mount_.lifetime, slot.uri);
  if (!mount_.Claims(MORTISE_FS_REAL_DIRECTORIES)) {
    // It may have gone with its last file, which is as good.
    if (absl::IsUnimplemented(removed)) {
      MORTISE_ASSIGN_OR_RETURN(const auto info, Ask(mount_.lifetime, slot.uri));
      if (!info) removed = absl::OkStatus();
    }
    if (absl::IsNotFound(removed)) removed = absl::OkStatus();
  }
  if (removed.ok()) table_.Removed(*slot.parent, name);
  return removed;
}

absl::Status Volume::Rename(uint64_t parent, std::string_view name,
                            uint64_t new_parent, std::string_view new_name,
                            unsigned flags) {
  if (flags & ~RENAME_NOREPLACE) return ErrorForErrno(EINVAL);
  const auto node = table_.Child(*table_.Find(parent), name);
  if (!node) return ErrorForReason(MORTISE_REASON_VERSION_CHANGED);
  const bool directory =
      table_.AttributesOf(*node).info.kind == Kind::kDirectory;
  // At this error, mv copies and then removes.
  if (!mount_.Claims(MORTISE_FS_RENAME) ||
      (directory && !mount_.Claims(MORTISE_FS_REAL_DIRECTORIES))) {
    return ErrorForErrno(EXDEV);
  }
  std::shared_lock shared(uris_mutex_, std::defer_lock);
  std::unique_lock alone(uris_mutex_, std::defer_lock);
  directory ? alone.lock() : shared.lock();
  MORTISE_ASSIGN_OR_RETURN(const Slot from, SlotOf(parent, name));
  MORTISE_ASSIGN_OR_RETURN(const Slot to, SlotOf(new_parent, new_name));
  if (from.node != node) return ErrorForReason(MORTISE_REASON_VERSION_CHANGED);
  return RenameLocked(from, to, flags);
}

bool Volume::IsLinkTo(const std::string& link, const std::string& file) const {
  if (!mount_.Claims(MORTISE_FS_REAL_DIRECTORIES)) return false;
  const auto stat = [&](const std::string& uri, uint64_t flags) {
    return mount_.files.Stat(mount_.lifetime, uri, flags)
        .value_or(FileInfo{Kind::kOther});
  };
  if (stat(link, MORTISE_STAT_NO_FOLLOW).kind != Kind::kSymlink) return false;
  const FileInfo followed = stat(link, 0);
  const FileInfo other = stat(file, MORTISE_STAT_NO_FOLLOW);
  return followed.kind == Kind::kFile && other.kind == Kind::kFile &&
         std::tie(followed.size, followed.modified_ns, followed.version) ==
             std::tie(other.size, other.modified_ns, other.version);
}

absl::Status Volume::RenameLocked(const Slot& from, const Slot& to,
                                  unsigned flags) {
  uint64_t store_flags = 0;
  if (flags & RENAME_NOREPLACE) {
    // The kernel has looked, which is enough if nobody else can write.
    if (mount_.Claims(MORTISE_FS_RENAME_NO_REPLACE)) {
      store_flags = MORTISE_NO_REPLACE;
    } else if (mount_.Claims(MORTISE_FS_SHARED)) {
      return ErrorForErrno(EINVAL);
    }
  }
  if (to.node && !table_.DraftsBelow(*to.node).empty())
    return ErrorForErrno(ENOTEMPTY);

  std::vector<std::shared_ptr<Node>> nodes = table_.DraftsBelow(*from.node);
  nodes.push_back(from.node);
  if (to.node) nodes.push_back(to.node);
  std::sort(nodes.begin(), nodes.end(),
            [](const auto& a, const auto& b) { return a->id < b->id; });
  std::vector<std::unique_lock<std::mutex>> locks;
  for (const std::shared_ptr<Node>& node : nodes) {
    locks.emplace_back(node->content_mutex);
    if (node == to.node || !node->draft) continue;
    MORTISE_RETURN_IF_ERROR(
        DropFailedDraft(table_, node, node->draft->Suspend()));
  }
  // To mv they look like two files, but the link would replace the only copy.
  if (to.node && IsLinkTo(from.uri, to.uri)) {
    return Error(MORTISE_INVALID_ARGUMENT, "rename ", Quote(from.uri), " to ",
                 Quote(to.uri), ": it is a link to that very file");
  }
  MORTISE_RETURN_IF_ERROR(
      mount_.files.Rename(mount_.lifetime, from.uri, to.uri, store_flags));
  table_.Renamed(*from.parent, from.name, to.parent, to.name);
  if (to.node) DiscardDraft(table_, to.node);
  LearnVersion(mount_, table_, *from.node);
  return absl::OkStatus();
}

}  // namespace mortise::fuse
