#include "objects/download.h"

#include <algorithm>
#include <cstring>

namespace mortise::cloud {
namespace {

// A gap that is read through. It costs a few ms, and a request costs tens.
constexpr uint64_t kLargestGap = 128 * kKiB;
// More than there are connections, so that one that comes free has its next
// request at once, though an earlier reply is slow.
constexpr size_t kMostRangesAsked = 256;

// What a fetch has still to fill.
struct Remainder {
  uint64_t offset;
  std::vector<Piece> sink;

  uint64_t size() const {
    uint64_t total = 0;
    for (const Piece& piece : sink) total += piece.size;
    return total;
  }

  void Advance(uint64_t count) {
    offset += count;
    auto piece = sink.begin();
    for (; piece != sink.end() && piece->size <= count; ++piece) {
      count -= piece->size;
    }
    if (piece != sink.end()) {
      *piece = {piece->data ? piece->data + count : nullptr,
                piece->size - count};
    }
    sink.erase(sink.begin(), piece);
  }
};

absl::Status CheckSameObject(const RemoteFile& file, const Request& request,
                             const Reply& reply) {
  const absl::Status status = file.source->Check(request, reply);
  if (GoesAgain(status)) return status;
  if (absl::IsNotFound(status) || absl::IsOutOfRange(status) ||
      ReasonOf(status) == MORTISE_REASON_VERSION_CHANGED) {
    return WithPrefix(VersionChanged(),
                      "it was replaced or removed while open");
  }
  MORTISE_RETURN_IF_ERROR(status);
  MORTISE_ASSIGN_OR_RETURN(const ObjectInfo now, file.source->Describe(reply));
  // A size that differs under the same version is the reply's own fault.
  if (now.file.version != file.info.version) {
    return WithPrefix(VersionChanged(), "it was replaced while open");
  }
  return CheckHasRange(reply, request.sink_offset, file.info.size);
}

}  // namespace

std::string RangeHeader(uint64_t offset, uint64_t size) {
  return Cat("bytes=", offset, "-", offset + size - 1);
}

absl::Status CheckHasRange(const Reply& reply, uint64_t offset, int64_t size) {
  MORTISE_ASSIGN_OR_RETURN(const auto part, PartOf(reply));
  if (part && !part->Has(offset)) {
    return Malformed(
        Cat("it starts at byte ", part->first, " and not at ", offset));
  }
  const int64_t stated = part ? part->total : BodyLengthOf(reply);
  if (stated >= 0 && stated != size) {
    return Malformed(
        Cat("it gives the size ", stated, " for a file of ", size, " bytes"));
  }
  if (!part && stated < 0 && offset > 0) {
    return Malformed("it does not say which bytes of the file it has");
  }
  return absl::OkStatus();
}

Call RemoteFile::Fetch(uint64_t offset, std::vector<Piece> sink) const {
  const auto left =
      std::make_shared<Remainder>(Remainder{offset, std::move(sink)});
  const auto prepare = [this, left,
                        unranged = source->ReadRequest(key, info.version)](
                           const Context& context) -> absl::StatusOr<Request> {
    Request request = unranged;
    request.Add("range", RangeHeader(left->offset, left->size()));
    request.sink = left->sink;
    request.sink_offset = left->offset;
    MORTISE_RETURN_IF_ERROR(source->Authorize(context, request));
    return request;
  };
  const auto conclude = [this, left](const Request& request, Reply& reply) {
    if (!reply.succeeded() && !reply.failure.ok()) return reply.failure;
    MORTISE_RETURN_IF_ERROR(CheckSameObject(*this, request, reply));
    source->client().Count("bytes_received", reply.delivered);
    left->Advance(reply.delivered);
    if (left->sink.empty()) return absl::OkStatus();
    if (reply.delivered > 0) return Progress();
    return reply.failure.ok()
               ? Error(MORTISE_UNAVAILABLE, "the server sent none of the bytes")
               : reply.failure;
  };
  return {source->client(), prepare, conclude};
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

}  // namespace mortise::cloud
