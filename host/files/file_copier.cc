#include "files/file_copier.h"

#include <algorithm>

#include "base/block.h"
#include "base/exception.h"
#include "files/aliases.h"
#include "files/object_links.h"
#include "files/tree.h"

namespace mortise::host {
namespace {

constexpr size_t kBlock = 1 << 20;

uint64_t SizeOrZero(const FileInfo& info) {
  return static_cast<uint64_t>(std::max<int64_t>(info.size, 0));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Reader>> FileCopier::Open(const Context& context,
                                                         std::string_view from,
                                                         int64_t size) {
  // Nothing need be fetched ahead of a file that comes in one read.
  const bool small = size > 0 && static_cast<uint64_t>(size) < kBlock;
  return files_.OpenReader(
      context, from,
      {.access = small ? MORTISE_ACCESS_UNKNOWN : MORTISE_ACCESS_SEQUENTIAL,
       .first_size = small ? static_cast<uint64_t>(size) : kBlock,
       .attributes = plan_.carried.WantedOfFile()});
}

bool FileCopier::IsSkipped(const Context& context, const FileInfo& source,
                           std::string_view to) {
  if (!plan_.skips()) return false;
  // An unknown size is taken to be large.
  const bool large = static_cast<uint64_t>(source.size) >= kBlock;
  if (!large && !(plan_.target_can & MORTISE_FS_LOCAL)) return false;
  const auto target = files_.Stat(context, to, MORTISE_STAT_NO_FOLLOW);
  return target.ok() && target->kind != Kind::kDirectory;
}

absl::Status FileCopier::CheckNoLinkAt(const Context& context,
                                       std::string_view from,
                                       std::string_view to) {
  const auto target = files_.Stat(context, to, MORTISE_STAT_NO_FOLLOW);
  if (!target.ok())
    return ShowsNothing(target.status()) ? absl::OkStatus() : target.status();
  if (target->kind != Kind::kSymlink) return absl::OkStatus();
  return plan_.Refusal(Error(MORTISE_FAILED_PRECONDITION,
                             "the target is a symlink, which could lead "
                             "outside the destination"),
                       from, to);
}

absl::Status FileCopier::Copy(const Context& context, FileToCopy file,
                              std::unique_ptr<Reader> reader) {
  MORTISE_ASSIGN_OR_RETURN(const bool copied,
                           CopyUnlessLink(context, file, std::move(reader)));
  return copied ? absl::OkStatus() : Conclude(file, CopyLink(context, file));
}

absl::StatusOr<bool> FileCopier::CopyUnlessLink(
    const Context& context, FileToCopy& file, std::unique_ptr<Reader> reader) {
  const auto done = [&](const absl::Status& outcome) -> absl::StatusOr<bool> {
    MORTISE_RETURN_IF_ERROR(Conclude(file, outcome));
    return true;
  };
  if (file.info.kind == Kind::kSymlink) return false;
  if (IsSkipped(context, file.info, file.to))
    return done(absl::AlreadyExistsError(""));
  if (plan_.store_copies && plan_.follows_all_links() && !plan_.real_source()) {
    MORTISE_ASSIGN_OR_RETURN(
        file.info, files_.Stat(context, file.from, MORTISE_FILE_LINK_TARGET));
    if (IsLink(file.info)) return false;
  }
  if (const auto copied = CopyInStore(context, file)) return done(*copied);
  if (!reader && !IsLink(file.info)) {
    MORTISE_ASSIGN_OR_RETURN(reader, Open(context, file.from, file.info.size));
  }
  if (reader) file.info.attributes = reader->info().attributes;
  if (IsLink(file.info)) return false;
  return done(Stream(context, file, *reader));
}

std::optional<absl::Status> FileCopier::CopyInStore(const Context& context,
                                                    const FileToCopy& file) {
  if (!plan_.store_copies || file.info.kind != Kind::kFile) return std::nullopt;
  if (file.inspect_target)
    MORTISE_RETURN_IF_ERROR(CheckNoLinkAt(context, file.from, file.to));
  uint64_t flags = plan_.skips() ? MORTISE_NO_REPLACE : 0;
  if (plan_.carried.preserves() &&
      (plan_.target_can & MORTISE_FS_SET_ATTRIBUTES)) {
    flags |= MORTISE_KEEP_ATTRIBUTES;
  }
  absl::Status status = files_.Copy(context, file.from, file.to, flags);
  if (ReasonOf(status) == MORTISE_REASON_CROSS_DEVICE) return std::nullopt;
  if (!status.ok()) return status;
  Report(0, 0, SizeOrZero(file.info));
  if (!plan_.moving || !plan_.real_target()) return status;
  return CheckMetadataArrived(context, file);
}

absl::Status FileCopier::CheckMetadataArrived(const Context& context,
                                              const FileToCopy& file) {
  const auto metadata_of =
      [&](std::string_view uri) -> absl::StatusOr<FileAttributes::Pairs> {
    MORTISE_ASSIGN_OR_RETURN(const FileInfo info,
                             files_.Stat(context, uri, MORTISE_FILE_METADATA));
    if (!info.attributes) return FileAttributes::Pairs();
    return info.attributes->metadata.value_or(FileAttributes::Pairs());
  };
  if (!(plan_.source_can & MORTISE_FS_KEEPS_METADATA)) return absl::OkStatus();
  MORTISE_ASSIGN_OR_RETURN(const auto sent, metadata_of(file.from));
  if (sent.empty()) return absl::OkStatus();
  MORTISE_ASSIGN_OR_RETURN(const auto arrived, metadata_of(file.to));
  for (const auto& [name, value] : sent) {
    if (arrived.contains(name)) continue;
    return plan_.Refusal(Error(MORTISE_FAILED_PRECONDITION,
                               "the target has no place for the attribute ",
                               Quote(name), ", so no source has been removed"),
                         file.from, file.to);
  }
  return absl::OkStatus();
}

absl::Status FileCopier::CopyLink(const Context& context,
                                  const FileToCopy& file) {
  if (IsSkipped(context, file.info, file.to))
    return absl::AlreadyExistsError("");
  MORTISE_RETURN_IF_ERROR(
      plan_.Refusal(plan_.CheckCanCopyLinks(), file.from, file.to));
  if (file.inspect_target && file.info.kind == Kind::kSymlink) {
    MORTISE_RETURN_IF_ERROR(
        plan_.Refusal(CheckApartForLink(context, files_, file.from, file.to),
                      file.from, file.to));
  }
  FileInfo link = file.info;
  if (!link.attributes) {
    MORTISE_ASSIGN_OR_RETURN(
        link,
        files_.Stat(context, file.from,
                    MORTISE_STAT_NO_FOLLOW | plan_.carried.WantedOfFile()));
  }
  if (!link.attributes || !link.attributes->link_target) {
    return plan_.Refusal(
        WithMessage(ErrorForReason(MORTISE_REASON_VERSION_CHANGED),
                    "it is no longer a symlink"),
        file.from, file.to);
  }
  return GiveAttributes(files_, plan_, file.to, plan_.carried.ForLink(link),
                        [&](const FileAttributes& given) {
                          return files_.MakeLink(
                              context, file.to, *link.attributes->link_target,
                              given, plan_.skips() ? MORTISE_NO_REPLACE : 0);
                        });
}

absl::Status FileCopier::Stream(const Context& context, const FileToCopy& file,
                                Reader& reader) {
  if (file.inspect_target)
    MORTISE_RETURN_IF_ERROR(CheckNoLinkAt(context, file.from, file.to));
  const std::vector<mortise_pair> pairs =
      plan_.carried.PlainPairsFor(reader.info());
  const auto open = [&](const FileAttributes& given) {
    return files_.OpenWriter(context, file.to,
                             {.mode = plan_.mode(),
                              .size_hint = SizeOrZero(reader.info()),
                              .metadata = pairs,
                              .attributes = given,
                              .is_copy = 1});
  };
  // A pipe, or a download of unknown size, cannot be read a second time.
  const bool rereadable =
      file.info.kind == Kind::kFile && reader.info().size >= 0;
  std::optional<absl::Status> pumped;
  uint64_t reported = 0;
  const auto write = [&](const FileAttributes& given) -> absl::Status {
    if (pumped && !rereadable) return *pumped;
    MORTISE_ASSIGN_OR_RETURN(const auto writer, open(given));
    try {
      pumped = Pump(context, file, reader, *writer, reported);
    } catch (const std::bad_alloc& error) {
      pumped =
          WithPrefix(ErrorForException(error), Cat("copy ", Quote(file.from)));
    }
    return *pumped;
  };
  return GiveAttributes(
      files_, plan_, file.to, plan_.carried.ForFile(reader.info()),
      [&](const FileAttributes& given) {
        return RewriteIfAborted(plan_.mode(), [&] { return write(given); });
      },
      // With atomic commit, a writer that is abandoned leaves no trace.
      [&](const FileAttributes& trial) {
        return (plan_.target_can & MORTISE_FS_ATOMIC_COMMIT) &&
               open(trial).ok();
      });
}

absl::Status FileCopier::Pump(const Context& context, const FileToCopy& file,
                              Reader& reader, Writer& writer,
                              uint64_t& reported) {
  const int64_t stated = reader.info().size;
  const uint64_t size = SizeOrZero(reader.info());
  // A file in /proc has content, though its size is 0.
  const Block block(stated < 0    ? kBlock
                    : stated == 0 ? kBlock / 16
                                  : std::min(size + 1, kBlock));
  uint64_t offset = 0;
  for (uint64_t count = block.size(); count == block.size(); offset += count) {
    MORTISE_ASSIGN_OR_RETURN(count,
                             reader.ReadAt(context, offset, block.bytes()));
    MORTISE_RETURN_IF_ERROR(writer.Write(context, block.first(count)));
    const uint64_t reached = std::max(reported, offset + count);
    Report(0, 0, reached - std::exchange(reported, reached));
  }
  if (offset < size) {
    return Error(MORTISE_DATA_LOSS, "read ", Quote(file.from),
                 ": it ended after ", offset, " of ", size, " bytes");
  }
  // The source of a move is removed on the strength of what stat or a listing
  // said of it, so the bytes must be as many as those.
  if (plan_.moving && static_cast<int64_t>(offset) < file.info.size) {
    return WithMessage(
        ErrorForReason(MORTISE_REASON_VERSION_CHANGED),
        Cat("move ", Quote(file.from), ": it had ", file.info.size,
            " bytes, and only ", offset, " were read"));
  }
  return writer.Commit(context).status();
}

absl::Status FileCopier::Conclude(const FileToCopy& file,
                                  const absl::Status& outcome) {
  if (!outcome.ok() && !(plan_.skips() && absl::IsAlreadyExists(outcome)))
    return outcome;
  Report(0, 1, 0);
  if (plan_.moving && outcome.ok()) {
    Entry copied{file.from, file.info};
    copied.info.attributes =
        nullptr;  // A move holds one of these for each file.
    const MutexLock lock(mutex_);
    copied_.push_back(std::move(copied));
  }
  return absl::OkStatus();
}

std::vector<Entry> FileCopier::TakeCopied() {
  const MutexLock lock(mutex_);
  return std::move(copied_);
}

void FileCopier::ReportFailure(const absl::Status& failure) {
  if (!plan_.options.failed) return;
  const MutexLock lock(mutex_);
  plan_.options.failed(plan_.options.self, CodeOf(failure),
                       ToC(MessageOf(failure)));
}

void FileCopier::Report(uint64_t found, uint64_t done, uint64_t bytes) {
  if (!plan_.options.progress) return;
  const MutexLock lock(mutex_);
  progress_.files_found += found;
  progress_.files_done += done;
  progress_.bytes_done += bytes;
  plan_.options.progress(plan_.options.self, &progress_);
}

}  // namespace mortise::host
