#include "files/relay.h"

#include <cassert>

#include "files/publish.h"
#include "files/reader.h"

namespace mortise::objects {
namespace {

constexpr size_t kPartsInFlight = 4;
// How long a copy that has been given up may take to discard its parts.
constexpr std::chrono::milliseconds kGrace{400};

absl::Status AsSourceFailure(const absl::Status& status) {
  return absl::IsNotFound(status) ||
                 ReasonOf(status) == MORTISE_REASON_VERSION_CHANGED
             ? SourceChanged()
             : status;
}

absl::StatusOr<std::shared_ptr<const Spool>> ReadPart(const Context& context,
                                                      Resources& resources,
                                                      Reader& reader,
                                                      uint64_t offset,
                                                      uint64_t size) {
  auto part = std::make_shared<Spool>(resources.budget());
  std::string piece;
  while (part->size() < size) {
    piece.resize(std::min(kSlabSize, size - part->size()));
    const auto count = reader.ReadAt(context, offset + part->size(), piece);
    if (!count.ok()) return AsSourceFailure(count.status());
    if (*count != piece.size()) return SourceChanged();
    const std::string_view rest =
        std::string_view(piece).substr(part->Append(piece, Need::kWrite));
    if (!rest.empty()) MORTISE_RETURN_IF_ERROR(part->Spill(context, rest));
  }
  resources.Count("bytes_sent", size);
  return part;
}

absl::StatusOr<std::string> RelayParts(const Context& context,
                                       Resources& resources, Reader& reader,
                                       uint64_t step, Upload& upload) {
  const auto size = static_cast<uint64_t>(reader.info().size);
  Calls calls;
  for (uint64_t offset = 0; offset < size; offset += step) {
    MORTISE_ASSIGN_OR_RETURN(auto part,
                             ReadPart(context, resources, reader, offset,
                                      std::min(step, size - offset)));
    MORTISE_RETURN_IF_ERROR(calls.Add(
        context,
        upload.Send({.content = std::move(part)}, offset + step >= size),
        std::min(kPartsInFlight, upload.width())));
  }
  MORTISE_RETURN_IF_ERROR(calls.Wait(context));
  return upload.Complete(context);
}

}  // namespace

absl::StatusOr<std::string> RelayCopy(const Context& context, Bucket& bucket,
                                      std::string_view from,
                                      const ObjectInfo& source, Target target) {
  assert(source.other_bucket.empty());
  MORTISE_RETURN_IF_ERROR(AsSourceFailure(
      bucket.FetchTags(context, {Cat(from)}, target.attributes)));
  const auto reader = NewObjectReader(SourceOf(bucket), from, source,
                                      MORTISE_ACCESS_SEQUENTIAL, {});
  const auto size = static_cast<uint64_t>(source.file.size);
  const uint64_t step = bucket.traits().upload.PartSize(0, size);
  if (size <= step) {
    MORTISE_ASSIGN_OR_RETURN(
        auto whole, ReadPart(context, ResourcesOf(bucket), *reader, 0, size));
    return bucket.Put(context, target, {.content = std::move(whole)});
  }
  MORTISE_ASSIGN_OR_RETURN(const auto upload,
                           bucket.BeginUpload(context, target, size, false));
  auto version =
      RelayParts(context, ResourcesOf(bucket), *reader, step, *upload);
  CleanUpWithin(kGrace, context, bucket, *upload, target.key);
  return version;
}

}  // namespace mortise::objects
