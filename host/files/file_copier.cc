#include "files/file_copier.h"

#include <algorithm>

#include "base/block.h"
#include "base/exception.h"
#include "files/tree.h"

namespace mortise::host {
namespace {

constexpr size_t kBlock = 1 << 20;

}  // namespace

absl::StatusOr<std::unique_ptr<Reader>> FileCopier::Open(const Context& context,
                                                         std::string_view from,
                                                         int64_t size) {
  // Nothing need be fetched ahead of a file that comes in one read.
  if (size > 0 && static_cast<uint64_t>(size) < kBlock) {
    return files_.OpenReader(context, from,
                             {.first_size = static_cast<uint64_t>(size)});
  }
  return files_.OpenReader(
      context, from,
      {.access = MORTISE_ACCESS_SEQUENTIAL, .first_size = kBlock});
}

bool FileCopier::IsSkipped(const Context& context, const FileInfo& source,
                           std::string_view to) {
  if (!plan_.skips()) return false;
  // An unknown size is taken to be large.
  const bool large = static_cast<uint64_t>(source.size) >= kBlock;
  if (!large && !(plan_.target_can & MORTISE_FS_REAL_DIRECTORIES)) return false;
  const auto target = files_.Stat(context, to, MORTISE_STAT_NO_FOLLOW);
  return target.ok() && target->kind != Kind::kDirectory;
}

absl::Status FileCopier::Copy(const Context& context, std::string_view from,
                              const FileInfo& info, std::string_view to,
                              std::unique_ptr<Reader> reader) {
  absl::Status status;
  if (IsSkipped(context, info, to)) {
    status = absl::AlreadyExistsError("");
  } else if (plan_.same_store && (plan_.target_can & MORTISE_FS_COPY) &&
             info.kind == Kind::kFile) {
    status =
        files_.Copy(context, from, to, plan_.skips() ? MORTISE_NO_REPLACE : 0);
    if (status.ok()) Report(0, 0, std::max<int64_t>(info.size, 0));
  } else {
    if (!reader) {
      MORTISE_ASSIGN_OR_RETURN(reader, Open(context, from, info.size));
    }
    uint64_t reported = 0;
    const auto stream = [&] {
      try {
        return Stream(context, from, info, to, *reader, reported);
      } catch (const std::bad_alloc& error) {
        return WithPrefix(ErrorForException(error), Cat("copy ", Quote(from)));
      }
    };
    // A pipe, or a download of unknown size, cannot be read a second time.
    const bool rereadable = info.kind == Kind::kFile && reader->info().size > 0;
    status = rereadable ? RewriteIfAborted(plan_.mode(), stream) : stream();
  }
  if (!status.ok() && !(plan_.skips() && absl::IsAlreadyExists(status)))
    return status;
  Report(0, 1, 0);
  if (plan_.moving && status.ok()) {
    const std::lock_guard lock(mutex_);
    copied_.push_back({std::string(from), info});
  }
  return absl::OkStatus();
}

absl::Status FileCopier::Stream(const Context& context, std::string_view from,
                                const FileInfo& info, std::string_view to,
                                Reader& reader, uint64_t& reported) {
  const int64_t stated = reader.info().size;
  const auto size = static_cast<uint64_t>(std::max<int64_t>(stated, 0));
  MORTISE_ASSIGN_OR_RETURN(
      const auto writer,
      files_.OpenWriter(context, to,
                        {.mode = plan_.mode(), .size_hint = size}));
  // A file in /proc has content, though its size is 0.
  const Block block(stated < 0    ? kBlock
                    : stated == 0 ? kBlock / 16
                                  : std::min(size + 1, kBlock));
  uint64_t offset = 0;
  for (uint64_t count = block.size(); count == block.size(); offset += count) {
    MORTISE_ASSIGN_OR_RETURN(count,
                             reader.ReadAt(context, offset, block.bytes()));
    MORTISE_RETURN_IF_ERROR(writer->Write(context, block.first(count)));
    const uint64_t reached = std::max(reported, offset + count);
    Report(0, 0, reached - std::exchange(reported, reached));
  }
  if (offset < size) {
    return Error(MORTISE_DATA_LOSS, "read ", Quote(from), ": it ended after ",
                 offset, " of ", size, " bytes");
  }
  // The source of a move is removed on the strength of what stat or a listing
  // said of it, so the bytes must be as many as those.
  if (plan_.moving && static_cast<int64_t>(offset) < info.size) {
    return WithMessage(ErrorForReason(MORTISE_REASON_VERSION_CHANGED),
                       Cat("move ", Quote(from), ": it had ", info.size,
                           " bytes, and only ", offset, " were read"));
  }
  return writer->Commit(context).status();
}

void FileCopier::ReportFailure(const absl::Status& failure) {
  if (!plan_.options.failed) return;
  const std::lock_guard lock(mutex_);
  plan_.options.failed(plan_.options.self, CodeOf(failure),
                       ToC(MessageOf(failure)));
}

void FileCopier::Report(uint64_t found, uint64_t done, uint64_t bytes) {
  if (!plan_.options.progress) return;
  const std::lock_guard lock(mutex_);
  progress_.files_found += found;
  progress_.files_done += done;
  progress_.bytes_done += bytes;
  plan_.options.progress(plan_.options.self, &progress_);
}

}  // namespace mortise::host
