#include "files/download.h"

#include <algorithm>
#include <cstring>

namespace mortise::objects {
namespace {

// A gap that is read through. It costs a few ms, and a request costs tens.
constexpr uint64_t kLargestGap = 128 * kKiB;
// More than there are connections, so that one that comes free has its next
// request at once, though an earlier reply is slow.
constexpr size_t kMostRangesAsked = 256;

}  // namespace

void Remainder::Drop(uint64_t count) {
  offset += count;
  auto piece = sink.begin();
  for (; piece != sink.end() && piece->size <= count; ++piece) {
    count -= piece->size;
  }
  if (piece != sink.end()) {
    *piece = {piece->data ? piece->data + count : nullptr, piece->size - count};
  }
  sink.erase(sink.begin(), piece);
}

absl::Status Remainder::Advance(uint64_t count) {
  if (count == 0)
    return Error(MORTISE_UNAVAILABLE, "the server sent none of the bytes");
  Drop(count);
  return sink.empty() ? absl::OkStatus() : Progress();
}

absl::Status AsFailureOfOpenFile(const absl::Status& status) {
  if (absl::IsNotFound(status) || absl::IsOutOfRange(status) ||
      ReasonOf(status) == MORTISE_REASON_VERSION_CHANGED) {
    return WithPrefix(VersionChanged(),
                      "it was replaced or removed while open");
  }
  return status;
}

ObjectRef RemoteFile::Ref() const {
  // An id settles the content, so the request then needs no condition.
  return {key, version_id.empty() ? info.version : "", version_id};
}

absl::Status RemoteFile::CheckUnchanged(const FileInfo& now) const {
  const bool changed =
      now.version != info.version ||
      (info.version.empty() &&
       (now.size != info.size || now.modified_ns != info.modified_ns));
  return changed ? WithPrefix(VersionChanged(), "it was replaced while open")
                 : absl::OkStatus();
}

absl::Status RemoteFile::FetchInto(const Context& context, uint64_t offset,
                                   std::span<char> data, Calls& calls) const {
  for (uint64_t at = 0; at < data.size(); at += kLargestFetch) {
    const Piece piece{&data[at], std::min(kLargestFetch, data.size() - at)};
    MORTISE_RETURN_IF_ERROR(calls.Add(context, Fetch(offset + at, {piece})));
  }
  return absl::OkStatus();
}

absl::Status RemoteFile::FetchRanges(const Context& context,
                                     std::vector<const Range*> ranges) const {
  std::stable_sort(ranges.begin(), ranges.end(),
                   [](auto* a, auto* b) { return a->offset < b->offset; });
  Calls calls;
  std::vector<Piece> sink;
  uint64_t start = 0;
  uint64_t end = 0;
  const auto flush = [&] {
    return sink.empty()
               ? absl::OkStatus()
               : calls.Add(context, Fetch(start, std::exchange(sink, {})),
                           kMostRangesAsked);
  };
  // What overlaps the range that reaches furthest is copied from it afterwards.
  struct Overlap {
    char* to;
    const char* from;
    uint64_t size;
  };
  std::vector<Overlap> overlaps;
  const Range* furthest = nullptr;
  for (const Range* range : ranges) {
    const uint64_t stop = range->offset + range->count;
    if (range->offset < end) {
      overlaps.push_back({range->data.data(),
                          &furthest->data[range->offset - furthest->offset],
                          std::min(stop, end) - range->offset});
    }
    if (stop > end) furthest = range;
    for (uint64_t at = std::max(range->offset, end); at < stop; at = end) {
      const uint64_t size = std::min(stop - at, kLargestFetch);
      if (at - end > kLargestGap || at + size - start > kLargestFetch) {
        MORTISE_RETURN_IF_ERROR(flush());
      }
      if (sink.empty()) {
        start = at;
      } else if (at > end) {
        sink.push_back({nullptr, at - end});
      }
      sink.push_back({&range->data[at - range->offset], size});
      end = at + size;
    }
  }
  MORTISE_RETURN_IF_ERROR(flush());
  MORTISE_RETURN_IF_ERROR(calls.Wait(context));
  for (const Overlap& each : overlaps)
    std::memmove(each.to, each.from, each.size);
  return absl::OkStatus();
}

}  // namespace mortise::objects
