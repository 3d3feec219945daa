// Copying and moving files and trees, within a store or between two.

#include <algorithm>
#include <optional>

#include "contract/capabilities.h"
#include "files/tree.h"
#include "files/work_queue.h"
#include "mortise/host/uri.h"
#include "system/block.h"

namespace mortise::host {
namespace {

constexpr uint64_t kDefaultJobs = 16;
constexpr uint64_t kMostJobs = 256;
constexpr size_t kBlock = 1 << 20;

bool SameObject(const FileInfo& a, const FileInfo& b) {
  return (a.volume_id || a.file_id) && a.volume_id == b.volume_id &&
         a.file_id == b.file_id;
}

std::string AsDirectory(std::string_view uri) {
  const std::string_view path = ParseUri(uri).path;
  return Cat(path, path.ends_with('/') ? "" : "/");
}

class Copier {
 public:
  Copier(Router& files, std::string_view from, std::string_view to,
         const mortise_copy_options& options, bool moving)
      : files_(files),
        from_(from),
        to_(to),
        options_(options),
        moving_(moving) {}

  absl::Status Run(const Context& context) {
    MORTISE_ASSIGN_OR_RETURN(target_can_, files_.CapabilitiesOf(context, to_));
    MORTISE_RETURN_IF_ERROR(Refusal(CheckWriteMode(target_can_, mode())));
    MORTISE_ASSIGN_OR_RETURN(const FileInfo source,
                             files_.Stat(context, from_, 0));
    MORTISE_RETURN_IF_ERROR(Refusal(CheckApart(context, source)));
    if (source.kind != Kind::kDirectory) {
      Report(1, 0, 0);
      return CopyFile(context, std::string(from_), source, std::string(to_));
    }
    if (!moving_ && !(options_.flags & MORTISE_COPY_RECURSIVE)) {
      return Refusal(WithPrefix(ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY),
                                "the copy is not recursive"));
    }
    WorkQueue queue(context, options_.jobs ? options_.jobs : kDefaultJobs);
    return queue.Finish(
        CopyDirectory(queue, std::string(from_), source, std::string(to_)));
  }

  // Removes what was copied, and so nothing that has appeared since.
  absl::Status RemoveSources(const Context& context) {
    const std::vector<std::string_view> uris(copied_.begin(), copied_.end());
    std::vector<mortise_code> codes(uris.size());
    MORTISE_RETURN_IF_ERROR(files_.RemoveFiles(context, uris, codes));
    MORTISE_ASSIGN_OR_RETURN(const uint64_t source_can,
                             files_.CapabilitiesOf(context, from_));
    if (!(source_can & MORTISE_FS_DIRECTORIES)) return absl::OkStatus();
    for (const std::string& directory : directories_) {
      absl::Status status = files_.RemoveDirectory(context, directory);
      const bool holds_skipped =
          skips() && ReasonOf(status) == MORTISE_REASON_NOT_EMPTY;
      if (!status.ok() && !absl::IsNotFound(status) && !holds_skipped)
        return status;
    }
    return absl::OkStatus();
  }

  absl::Status Refusal(const absl::Status& cause) const {
    return WithPrefix(cause, Cat(moving_ ? "move " : "copy ", Quote(from_),
                                 " to ", Quote(to_)));
  }

 private:
  bool skips() const { return options_.flags & MORTISE_COPY_SKIP_EXISTING; }
  int64_t mode() const {
    return skips() ? MORTISE_WRITE_CREATE_ONLY : MORTISE_WRITE_REPLACE;
  }

  absl::Status CheckApart(const Context& context, const FileInfo& source) {
    const bool directory = source.kind == Kind::kDirectory;
    const absl::Status onto_itself =
        directory
            ? Error(MORTISE_INVALID_ARGUMENT,
                    "a directory cannot go into itself")
            : Error(MORTISE_FAILED_PRECONDITION, "they are the same file");
    same_store_ = InSameStore(from_, to_);
    const bool has_links = source.volume_id || source.file_id;
    if (same_store_ && !has_links &&
        (directory ? AsDirectory(to_).starts_with(AsDirectory(from_))
                   : ParseUri(to_).path == ParseUri(from_).path)) {
      return onto_itself;
    }
    if (!has_links) return absl::OkStatus();
    // Where there are links, names say nothing: compare what they lead to.
    const auto target = files_.Stat(context, to_, 0);
    if (target.ok() && SameObject(*target, source)) return onto_itself;
    std::string above(target.ok()           ? to_
                      : Parent(to_).empty() ? "."
                                            : Parent(to_));
    for (FileInfo below; directory; above = Join(above, "..")) {
      const auto info = files_.Stat(context, above, 0);
      if (!info.ok() || !info->file_id || SameObject(*info, below)) break;
      if (SameObject(*info, source)) return onto_itself;
      below = *info;
    }
    return absl::OkStatus();
  }

  // Makes a directory, and gives whether it was there before.
  absl::StatusOr<bool> EnsureDirectory(const Context& context,
                                       const std::string& uri) {
    if (!(target_can_ & MORTISE_FS_DIRECTORIES)) return true;
    const absl::Status status = files_.MakeDirectory(context, uri);
    if (!status.ok() && !absl::IsAlreadyExists(status)) return status;
    return !status.ok();
  }

  absl::Status CopyDirectory(WorkQueue& queue, const std::string& from,
                             const FileInfo& info, const std::string& to) {
    const Context& context = queue.context();
    MORTISE_RETURN_IF_ERROR(CheckDepth(ancestors_.size(), from));
    const auto is_this = [&](const FileInfo& other) {
      return SameObject(other, info);
    };
    if (std::any_of(ancestors_.begin(), ancestors_.end(), is_this) ||
        is_this(target_root_)) {
      return WithPrefix(ErrorForReason(MORTISE_REASON_LINK_LOOP),
                        Cat("copy ", Quote(from)));
    }
    MORTISE_ASSIGN_OR_RETURN(const auto children,
                             Children(context, files_, from, 0));
    MORTISE_ASSIGN_OR_RETURN(const bool merging, EnsureDirectory(context, to));
    if (ancestors_.empty() && (info.volume_id || info.file_id)) {
      target_root_ = files_.Stat(context, to, 0).value_or(FileInfo());
    }
    ancestors_.push_back(info);
    for (const Entry& child : children) {
      MORTISE_RETURN_IF_ERROR(CopyChild(queue, from, child, to, merging));
    }
    ancestors_.pop_back();
    if (moving_) directories_.push_back(from);
    return absl::OkStatus();
  }

  absl::Status CopyChild(WorkQueue& queue, const std::string& from_directory,
                         const Entry& child, const std::string& to_directory,
                         bool merging) {
    const Context& context = queue.context();
    MORTISE_RETURN_IF_ERROR(context.Check());
    std::string from = Join(from_directory, child.name);
    std::string to = Join(to_directory, child.name);
    const auto refuse = [&](std::string_view cause) {
      return Error(MORTISE_FAILED_PRECONDITION, "copy ", Quote(from), " to ",
                   Quote(to), ": ", cause);
    };
    if (target_can_ & MORTISE_FS_REAL_DIRECTORIES) {
      if (child.name.empty() || child.name == "." || child.name == "..") {
        return refuse("the name would lead outside its directory");
      }
      if (merging && files_.Stat(context, to, MORTISE_STAT_NO_FOLLOW)
                             .value_or(FileInfo())
                             .kind == Kind::kSymlink) {
        return refuse(
            "the target is a symlink, which could lead outside the "
            "destination");
      }
    }
    // A listing gives neither what a link leads to nor a directory's identity.
    FileInfo info = child.info;
    const bool has_links = ancestors_[0].volume_id || ancestors_[0].file_id;
    if (info.kind == Kind::kSymlink ||
        (info.kind == Kind::kDirectory && has_links)) {
      MORTISE_ASSIGN_OR_RETURN(info, files_.Stat(context, from, 0));
    }
    if (info.kind == Kind::kDirectory)
      return CopyDirectory(queue, from, info, to);
    if (info.kind != Kind::kFile)
      return refuse("it is a pipe, a socket or a device");
    Report(1, 0, 0);
    queue.Add([this, from = std::move(from), info = std::move(info),
               to = std::move(to)](const Context& own) {
      return CopyFile(own, from, info, to);
    });
    return absl::OkStatus();
  }

  absl::Status CopyFile(const Context& context, const std::string& from,
                        const FileInfo& info, const std::string& to) {
    absl::Status status;
    if (same_store_ && (target_can_ & MORTISE_FS_COPY) &&
        info.kind == Kind::kFile) {
      status = files_.Copy(context, from, to, skips() ? MORTISE_NO_REPLACE : 0);
      if (status.ok()) Report(0, 0, std::max<int64_t>(info.size, 0));
    } else {
      status = Stream(context, from, to);
    }
    if (!status.ok() && !(skips() && absl::IsAlreadyExists(status)))
      return status;
    Report(0, 1, 0);
    if (moving_ && status.ok()) {
      const std::lock_guard lock(mutex_);
      copied_.push_back(from);
    }
    return absl::OkStatus();
  }

  absl::Status Stream(const Context& context, const std::string& from,
                      const std::string& to) {
    MORTISE_ASSIGN_OR_RETURN(
        const auto reader,
        files_.OpenReader(
            context, from,
            {.access = MORTISE_ACCESS_SEQUENTIAL, .first_size = kBlock}));
    const auto size =
        static_cast<uint64_t>(std::max<int64_t>(reader->info().size, 0));
    MORTISE_ASSIGN_OR_RETURN(
        const auto writer,
        files_.OpenWriter(context, to, {.mode = mode(), .size_hint = size}));
    const Block block(size ? std::min(size + 1, kBlock) : kBlock / 16);
    uint64_t offset = 0;
    for (uint64_t count = block.size(); count == block.size();
         offset += count) {
      MORTISE_ASSIGN_OR_RETURN(count,
                               reader->ReadAt(context, offset, block.bytes()));
      MORTISE_RETURN_IF_ERROR(writer->Write(context, block.first(count)));
      Report(0, 0, count);
    }
    if (offset < size) {
      return Error(MORTISE_DATA_LOSS, "read ", Quote(from), ": it ended after ",
                   offset, " of ", size, " bytes");
    }
    return writer->Commit(context).status();
  }

  void Report(uint64_t found, uint64_t done, uint64_t bytes) {
    if (!options_.progress) return;
    const std::lock_guard lock(mutex_);
    progress_.files_found += found;
    progress_.files_done += done;
    progress_.bytes_done += bytes;
    options_.progress(options_.self, &progress_);
  }

  Router& files_;
  std::string_view from_;
  std::string_view to_;
  const mortise_copy_options& options_;
  bool moving_;
  uint64_t target_can_ = 0;
  bool same_store_ = false;
  FileInfo target_root_;
  std::vector<FileInfo> ancestors_;
  std::vector<std::string> directories_;  // Of the source, deepest first.
  std::mutex mutex_;
  mortise_copy_progress progress_ = NewStruct<mortise_copy_progress>();
  std::vector<std::string> copied_;
};

absl::Status CheckOptions(const mortise_copy_options& options) {
  if (options.flags &
      ~uint64_t{MORTISE_COPY_RECURSIVE | MORTISE_COPY_SKIP_EXISTING}) {
    return Error(MORTISE_UNIMPLEMENTED,
                 "unknown flags for copying: ", options.flags);
  }
  if (options.jobs > kMostJobs) {
    return Error(MORTISE_INVALID_ARGUMENT, "at most ", kMostJobs,
                 " files are copied at once");
  }
  return absl::OkStatus();
}

// Whether a copy and a removal would come to the same as a rename.
absl::Status CheckMovable(const Context& context, Router& files,
                          std::string_view from, std::string_view to,
                          bool skips) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t source_can,
                           files.CapabilitiesOf(context, from));
  MORTISE_RETURN_IF_ERROR(Require(source_can, MORTISE_FS_REMOVE));
  const auto check = [](const Entry& entry) {
    if (entry.info.kind == Kind::kFile || entry.info.kind == Kind::kDirectory) {
      return absl::OkStatus();
    }
    return Error(
        MORTISE_FAILED_PRECONDITION, Quote(entry.name),
        " is a symlink or a special file, which only a rename can move");
  };
  const std::string_view name = BaseName(from);
  if (name.empty() || name == "." || name == "..") {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "a root, '.' or '..' is never moved");
  }
  const std::string bare = Cat(Parent(from), name);
  MORTISE_ASSIGN_OR_RETURN(const FileInfo source,
                           files.Stat(context, bare, MORTISE_STAT_NO_FOLLOW));
  MORTISE_RETURN_IF_ERROR(check({bare, source}));
  if (source.kind != Kind::kDirectory) return absl::OkStatus();
  if (!skips) {
    const auto there = Children(context, files, to, MORTISE_LIST_NAMES_ONLY);
    if (there.ok() && !there->empty())
      return ErrorForReason(MORTISE_REASON_NOT_EMPTY);
  }
  return Walk(context, files, from, MORTISE_LIST_NAMES_ONLY, check);
}

}  // namespace

absl::Status Copy(const Context& context, Router& files, std::string_view from,
                  std::string_view to, const mortise_copy_options& options) {
  MORTISE_RETURN_IF_ERROR(CheckOptions(options));
  return Copier(files, from, to, options, false).Run(context);
}

absl::Status Move(const Context& context, Router& files, std::string_view from,
                  std::string_view to, const mortise_copy_options& options) {
  MORTISE_RETURN_IF_ERROR(CheckOptions(options));
  const bool skips = options.flags & MORTISE_COPY_SKIP_EXISTING;
  absl::Status renamed =
      files.Rename(context, from, to, skips ? MORTISE_NO_REPLACE : 0);
  if (skips && absl::IsAlreadyExists(renamed)) return absl::OkStatus();
  if (!absl::IsUnimplemented(renamed) &&
      ReasonOf(renamed) != MORTISE_REASON_CROSS_DEVICE) {
    return renamed;
  }
  Copier copier(files, from, to, options, true);
  MORTISE_RETURN_IF_ERROR(
      copier.Refusal(CheckMovable(context, files, from, to, skips)));
  MORTISE_RETURN_IF_ERROR(copier.Run(context));
  return copier.RemoveSources(context);
}

}  // namespace mortise::host
