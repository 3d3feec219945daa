#include "operations.h"

#include <unistd.h>

#include <climits>

#include "base/block.h"
#include "base/exception.h"
#include "mortise/host/host.h"
#include "request.h"

namespace mortise::fuse {
namespace {

// The size of transfer that programs are advised of.
constexpr int kTransferSize = 128 << 10;

Service& ServiceOf(fuse_req_t request) {
  return *static_cast<Service*>(fuse_req_userdata(request));
}

// Which failures get a line in the log, beside their errno.
enum class Log {
  kSurprises,
  // Shells, for one, pay no heed to what close() returns.
  kAll,
};

bool IsEveryday(const absl::Status& status) {
  const int number = ErrnoOf(status);
  return absl::IsCancelled(status) || number == ENOENT || number == EEXIST ||
         number == ENOTEMPTY || number == ENOTDIR || number == EISDIR ||
         number == EXDEV || number == ESTALE ||
         DetailOf(status, "errno") == Cat(EINVAL);
}

// `work` either replies and gives OK, or fails.
template <typename Work>
void Answer(fuse_req_t request, Log log, Work work) {
  Service& service = ServiceOf(request);
  absl::Status status;
  try {
    status = work(service, Request(request, service.mount.lifetime).context());
  } catch (const std::exception& error) {
    status = ErrorForException(error);
  }
  if (status.ok()) return;
  if (log == Log::kAll || !IsEveryday(status))
    service.mount.warn(MessageOf(status));
  fuse_reply_err(request, ErrnoOf(status));
}

// For `work` whose status is the whole reply.
template <typename Work>
void Acknowledge(fuse_req_t request, Log log, Work work) {
  Answer(request, log, [&](Service& service, const Context&) {
    absl::Status status = work(service);
    if (status.ok()) fuse_reply_err(request, 0);
    return status;
  });
}

mode_t ModeOf(Kind kind) {
  switch (kind) {
    case Kind::kFile:
      return S_IFREG | 0644;
    case Kind::kDirectory:
      return S_IFDIR | 0755;
    case Kind::kSymlink:
      return S_IFLNK | 0777;
    default:
      // As a FIFO or a device it would be one of this machine's own. A socket
      // cannot be opened.
      return S_IFSOCK | 0644;
  }
}

struct stat StatOf(const Attributes& attributes) {
  static const uid_t kUser = getuid();
  static const gid_t kGroup = getgid();
  const FileInfo& info = attributes.info;
  const std::chrono::nanoseconds time(info.modified_ns);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  struct stat status {};
  status.st_ino = attributes.id;
  status.st_mode = ModeOf(info.kind);
  // For a directory, 1 tells find that this does not count those within.
  status.st_nlink = attributes.named ? 1 : 0;
  status.st_uid = kUser;
  status.st_gid = kGroup;
  status.st_size = info.size < 0 ? attributes.counted_size : info.size;
  status.st_blksize = kTransferSize;
  status.st_blocks = status.st_size / 512 + (status.st_size % 512 != 0);
  status.st_mtim = {seconds.count(), (time - seconds).count()};
  status.st_atim = status.st_ctim = status.st_mtim;
  return status;
}

// The kernel is to ask for a size that is not known yet, if a program wants it.
double SecondsValid(const Attributes& attributes) {
  return attributes.lacks_size() ? 0 : attributes.seconds_valid;
}

fuse_entry_param EntryOf(const Attributes& attributes) {
  fuse_entry_param entry{};
  entry.ino = attributes.id;
  entry.attr = StatOf(attributes);
  entry.attr_timeout = SecondsValid(attributes);
  entry.entry_timeout = attributes.seconds_valid;
  return entry;
}

absl::Status ReplyWithEntry(fuse_req_t request,
                            const absl::StatusOr<Attributes>& attributes) {
  MORTISE_RETURN_IF_ERROR(attributes.status());
  NodeTable& table = ServiceOf(request).volume.table();
  const fuse_entry_param entry = EntryOf(*attributes);
  if (fuse_reply_entry(request, &entry) != 0) table.Forget(entry.ino, 1);
  return absl::OkStatus();
}

absl::Status ReplyWithAttributes(fuse_req_t request,
                                 const absl::StatusOr<Attributes>& attributes) {
  MORTISE_RETURN_IF_ERROR(attributes.status());
  const struct stat status = StatOf(*attributes);
  fuse_reply_attr(request, &status, SecondsValid(*attributes));
  return absl::OkStatus();
}

void Register(Service& service, std::unique_ptr<OpenFile> file,
              fuse_file_info& handle) {
  handle.direct_io = file->direct();
  handle.keep_cache = file->keeps_pages();
  handle.fh = service.files.Add(std::move(file));
}

void OnInit(void*, fuse_conn_info* connection) {
  // Transfers that the kernel starts side by side arrive in any order. A store
  // takes such reads for random ones, and stops its own far longer read-ahead.
  connection->want &= ~(FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO);
  // Else only a listing's first entries come with their attributes.
  connection->want &= ~FUSE_CAP_READDIRPLUS_AUTO;
}

void OnLookUp(fuse_req_t request, fuse_ino_t parent, const char* name) {
  Answer(request, Log::kSurprises, [&](Service& service, auto& context) {
    return ReplyWithEntry(request,
                          service.volume.LookUp(context, parent, name));
  });
}

void OnForget(fuse_req_t request, fuse_ino_t id, uint64_t lookups) {
  ServiceOf(request).volume.table().Forget(id, lookups);
  fuse_reply_none(request);
}

void OnStat(fuse_req_t request, fuse_ino_t id, fuse_file_info*) {
  Answer(request, Log::kSurprises, [&](Service& service, auto& context) {
    return ReplyWithAttributes(request, service.volume.Stat(context, id));
  });
}

// A store has no place for a mode, an owner or a time. To refuse them would
// fail touch, tar and rsync over what they did not come for.
void OnSetAttributes(fuse_req_t request, fuse_ino_t id, struct stat* wanted,
                     int which, fuse_file_info* handle) {
  Answer(request, Log::kSurprises, [&](Service& service, auto&) {
    if (which & FUSE_SET_ATTR_SIZE) {
      MORTISE_RETURN_IF_ERROR(
          handle ? service.files.Find(handle->fh)->Resize(wanted->st_size)
                 : service.volume.Truncate(id, wanted->st_size));
    }
    NodeTable& table = service.volume.table();
    const std::shared_ptr<Node> node = table.Find(id);
    Attributes last = table.AttributesOf(*node);
    last.seconds_valid = 0;
    return ReplyWithAttributes(request,
                               table.KnownAttributes(*node).value_or(last));
  });
}

void OnAccess(fuse_req_t request, fuse_ino_t id, int wanted) {
  NodeTable& table = ServiceOf(request).volume.table();
  const mode_t mode = ModeOf(table.AttributesOf(*table.Find(id)).info.kind);
  fuse_reply_err(request, wanted & X_OK && !(mode & S_IXUSR) ? EACCES : 0);
}

void OnMakeDirectory(fuse_req_t request, fuse_ino_t parent, const char* name,
                     mode_t) {
  Answer(request, Log::kSurprises, [&](Service& service, auto&) {
    return ReplyWithEntry(request, service.volume.MakeDirectory(parent, name));
  });
}

void OnUnlink(fuse_req_t request, fuse_ino_t parent, const char* name) {
  Acknowledge(request, Log::kSurprises, [&](Service& service) {
    return service.volume.RemoveFile(parent, name);
  });
}

void OnRemoveDirectory(fuse_req_t request, fuse_ino_t parent,
                       const char* name) {
  Acknowledge(request, Log::kSurprises, [&](Service& service) {
    return service.volume.RemoveDirectory(parent, name);
  });
}

void OnRename(fuse_req_t request, fuse_ino_t parent, const char* name,
              fuse_ino_t new_parent, const char* new_name, unsigned flags) {
  Acknowledge(request, Log::kSurprises, [&](Service& service) {
    return service.volume.Rename(parent, name, new_parent, new_name, flags);
  });
}

void OnOpen(fuse_req_t request, fuse_ino_t id, fuse_file_info* handle) {
  Answer(request, Log::kSurprises, [&](Service& service, auto& context) {
    NodeTable& table = service.volume.table();
    const std::shared_ptr<Node> node = table.Find(id);
    const FileInfo before = table.AttributesOf(*node).info;
    MORTISE_ASSIGN_OR_RETURN(auto file,
                             service.volume.Open(context, id, handle->flags));
    // Opening may have found a newer version, and the kernel reads no further
    // than the size that it knows.
    const FileInfo after = table.AttributesOf(*node).info;
    if (after.size != before.size || after.modified_ns != before.modified_ns)
      fuse_lowlevel_notify_inval_inode(service.session, id, -1, 0);
    Register(service, std::move(file), *handle);
    if (fuse_reply_open(request, handle) != 0) service.files.Take(handle->fh);
    return absl::OkStatus();
  });
}

void OnCreate(fuse_req_t request, fuse_ino_t parent, const char* name, mode_t,
              fuse_file_info* handle) {
  Answer(request, Log::kSurprises, [&](Service& service, auto&) {
    MORTISE_ASSIGN_OR_RETURN(
        auto made, service.volume.Create(parent, name, handle->flags));
    Register(service, std::move(made.second), *handle);
    const fuse_entry_param entry = EntryOf(made.first);
    if (fuse_reply_create(request, &entry, handle) != 0) {
      service.files.Take(handle->fh);
      service.volume.table().Forget(entry.ino, 1);
    }
    return absl::OkStatus();
  });
}

void OnRead(fuse_req_t request, fuse_ino_t, size_t size, off_t offset,
            fuse_file_info* handle) {
  Answer(request, Log::kSurprises, [&](Service& service, auto& context) {
    const Block block(size);
    MORTISE_ASSIGN_OR_RETURN(
        const uint64_t count,
        service.files.Find(handle->fh)->Read(context, offset, block.bytes()));
    fuse_reply_buf(request, block.bytes().data(), count);
    return absl::OkStatus();
  });
}

void OnWrite(fuse_req_t request, fuse_ino_t, const char* data, size_t size,
             off_t offset, fuse_file_info* handle) {
  Answer(request, Log::kAll, [&](Service& service, auto&) {
    // The kernel's idea of where the end is may be out of date.
    std::optional<uint64_t> start;
    if (!(handle->flags & O_APPEND)) start = offset;
    MORTISE_RETURN_IF_ERROR(
        service.files.Find(handle->fh)->Write(start, {data, size}));
    fuse_reply_write(request, size);
    return absl::OkStatus();
  });
}

void OnFlush(fuse_req_t request, fuse_ino_t, fuse_file_info* handle) {
  Acknowledge(request, Log::kAll, [&](Service& service) {
    return service.files.Find(handle->fh)->Flush();
  });
}

void OnSync(fuse_req_t request, fuse_ino_t, int, fuse_file_info* handle) {
  Acknowledge(request, Log::kAll, [&](Service& service) {
    return service.files.Find(handle->fh)->Sync();
  });
}

void OnRelease(fuse_req_t request, fuse_ino_t, fuse_file_info* handle) {
  Acknowledge(request, Log::kAll, [&](Service& service) {
    return service.files.Take(handle->fh)->Finish();
  });
}

void OnOpenDirectory(fuse_req_t request, fuse_ino_t, fuse_file_info* handle) {
  auto& directories = ServiceOf(request).directories;
  handle->fh = directories.Add(std::make_shared<std::optional<Listing>>());
  if (fuse_reply_open(request, handle) != 0) directories.Take(handle->fh);
}

// With no `ino`, the kernel takes the name and looks it up if it is wanted.
fuse_entry_param BareEntry(uint64_t number, mode_t mode) {
  fuse_entry_param entry{};
  entry.attr.st_ino = number;
  entry.attr.st_mode = mode;
  return entry;
}

fuse_entry_param ListedEntry(NodeTable& table,
                             const std::shared_ptr<Node>& directory,
                             const Entry& listed, Moment asked) {
  const FileInfo& info = listed.info;
  const bool complete = info.kind == Kind::kFile
                            ? info.size != MORTISE_UNKNOWN_SIZE
                            : info.kind != Kind::kSymlink;
  if (complete) {
    if (const auto attributes = table.EnterListed(directory, listed, asked))
      return EntryOf(*attributes);
  }
  return BareEntry(UINT32_MAX, 0);
}

void OnReadDirectory(fuse_req_t request, fuse_ino_t id, size_t size,
                     off_t offset, fuse_file_info* handle) {
  Answer(request, Log::kSurprises, [&](Service& service, auto& context) {
    std::optional<Listing>& listing = *service.directories.Find(handle->fh);
    if (offset == 0 || !listing) {
      MORTISE_ASSIGN_OR_RETURN(listing, service.volume.List(context, id));
    }
    NodeTable& table = service.volume.table();
    const std::shared_ptr<Node> directory = table.Find(id);
    constexpr size_t kDots = 2;
    std::string reply(size, '\0');
    size_t used = 0;
    for (size_t at = offset; at < kDots + listing->entries.size(); ++at) {
      const Entry* listed =
          at < kDots ? nullptr : &listing->entries[at - kDots];
      const char* name = listed ? listed->name.c_str() : at == 0 ? "." : "..";
      if (fuse_add_direntry_plus(request, nullptr, 0, name, nullptr, 0) >
          size - used) {
        break;
      }
      const fuse_entry_param entry =
          listed
              ? ListedEntry(table, directory, *listed, listing->asked)
              : BareEntry(at == 0 ? id : table.ParentId(*directory), S_IFDIR);
      used += fuse_add_direntry_plus(request, &reply[used], size - used, name,
                                     &entry, static_cast<off_t>(at + 1));
    }
    fuse_reply_buf(request, reply.data(), used);
    return absl::OkStatus();
  });
}

void OnReleaseDirectory(fuse_req_t request, fuse_ino_t,
                        fuse_file_info* handle) {
  ServiceOf(request).directories.Take(handle->fh);
  fuse_reply_err(request, 0);
}

// No store tells its capacity, and some programs will not write to a volume
// that shows no room.
void OnStatVolume(fuse_req_t request, fuse_ino_t) {
  struct statvfs volume {};
  volume.f_bsize = volume.f_frsize = kTransferSize;
  volume.f_blocks = volume.f_bfree = volume.f_bavail =
      (uint64_t{1} << 50) / kTransferSize;
  volume.f_namemax = NAME_MAX;
  fuse_reply_statfs(request, &volume);
}

template <int kErrno, typename... Arguments>
void Refuse(fuse_req_t request, Arguments...) {
  fuse_reply_err(request, kErrno);
}

}  // namespace

fuse_lowlevel_ops Operations() {
  fuse_lowlevel_ops operations{};
  operations.init = OnInit;
  operations.lookup = OnLookUp;
  operations.forget = OnForget;
  operations.getattr = OnStat;
  operations.setattr = OnSetAttributes;
  operations.access = OnAccess;
  operations.mkdir = OnMakeDirectory;
  operations.unlink = OnUnlink;
  operations.rmdir = OnRemoveDirectory;
  operations.rename = OnRename;
  operations.open = OnOpen;
  operations.create = OnCreate;
  operations.read = OnRead;
  operations.write = OnWrite;
  operations.flush = OnFlush;
  operations.fsync = OnSync;
  operations.release = OnRelease;
  operations.opendir = OnOpenDirectory;
  operations.readdirplus = OnReadDirectory;
  operations.releasedir = OnReleaseDirectory;
  operations.statfs = OnStatVolume;
  operations.readlink = Refuse<EOPNOTSUPP>;
  operations.symlink = Refuse<EPERM>;
  operations.link = Refuse<EPERM>;
  operations.mknod = Refuse<EPERM>;
  return operations;
}

}  // namespace mortise::fuse
