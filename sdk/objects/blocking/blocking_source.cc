#include "blocking/blocking_source.h"

#include <algorithm>
#include <cstring>

namespace mortise::objects {

absl::Status CheckDescription(const Traits& traits, const ObjectInfo& info) {
  if (info.file.size < 0)
    return Malformed("it does not give the object's size");
  if (info.file.version.empty() && (traits.capabilities & MORTISE_FS_VERSIONS))
    return Malformed("it does not give the object's version");
  return absl::OkStatus();
}

// A range that is wanted, and what the last attempt brought of it.
struct BlockingSource::Download {
  ObjectRef object;
  Remainder left;
  ObjectInfo info{};
  uint64_t delivered = 0;

  // One attempt, on a worker's thread.
  absl::Status Get(const Context& context, Job& job, BlockingBucket& bucket) {
    const uint64_t wanted = SizeOf(left.sink);
    Remainder room = left;
    delivered = 0;
    absl::Status refusal;
    const auto deliver = [&](std::string_view bytes) {
      if (bytes.size() > wanted - delivered) {
        refusal.Update(Malformed("it has more bytes than were asked for"));
      } else if (!job.WhileWanted([&] { Place(bytes, room); })) {
        refusal.Update(
            Error(MORTISE_CANCELLED, "the bytes are not wanted now"));
      } else {
        delivered += bytes.size();
      }
      return refusal;
    };
    auto described = bucket.Get(context, object, left.offset, wanted, deliver);
    MORTISE_RETURN_IF_ERROR(refusal);
    MORTISE_ASSIGN_OR_RETURN(info, std::move(described));
    MORTISE_RETURN_IF_ERROR(CheckDescription(bucket.traits(), info));
    const auto size = static_cast<uint64_t>(info.file.size);
    if (delivered <= size - std::min(size, left.offset))
      return absl::OkStatus();
    return Malformed(Cat("it has bytes past the size that it gives, ", size));
  }

  // Copies bytes to the start of `room`, which is large enough.
  static void Place(std::string_view bytes, Remainder& room) {
    std::string_view rest = bytes;
    for (auto piece = room.sink.begin(); !rest.empty(); ++piece) {
      const size_t count = std::min(rest.size(), piece->size);
      if (piece->data) std::memcpy(piece->data, rest.data(), count);
      rest.remove_prefix(count);
    }
    room.Drop(bytes.size());
  }
};

Call BlockingSource::Start(std::shared_ptr<Download> download,
                           Runner::Conclude conclude) {
  return runner_.Start(
      Runner::Effect::kNone,
      [this, download = std::move(download)](const Context& context, Job& job) {
        return download->Get(context, job, bucket_);
      },
      std::move(conclude));
}

Call BlockingSource::Open(const ObjectRef& object, uint64_t offset,
                          std::vector<Piece> sink, Opened opened) {
  const auto download =
      std::make_shared<Download>(Download{object, {offset, std::move(sink)}});
  return Start(download, [this, download, offset, opened = std::move(opened)](
                             const absl::Status& status) {
    MORTISE_RETURN_IF_ERROR(status);
    resources().Count("bytes_received", download->delivered);
    opened(std::move(download->info), offset, download->delivered);
    return absl::OkStatus();
  });
}

Call BlockingSource::Fetch(const RemoteFile& file, uint64_t offset,
                           std::vector<Piece> sink) {
  const auto download = std::make_shared<Download>(
      Download{file.Ref(), {offset, std::move(sink)}});
  return Start(download, [this, download, &file](const absl::Status& status) {
    MORTISE_RETURN_IF_ERROR(AsFailureOfOpenFile(status));
    const FileInfo& now = download->info.file;
    MORTISE_RETURN_IF_ERROR(file.CheckUnchanged(now));
    if (now.size != file.info.size) {
      return Malformed(Cat("it gives the size ", now.size, " for a file of ",
                           file.info.size, " bytes"));
    }
    resources().Count("bytes_received", download->delivered);
    return download->left.Advance(download->delivered);
  });
}

}  // namespace mortise::objects
