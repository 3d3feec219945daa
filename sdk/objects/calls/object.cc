#include "mortise/objects/object.h"

#include <algorithm>

namespace mortise::objects {

uint64_t Body::size() const {
  return head.size() + (content ? content->size() : 0) + tail.size();
}

absl::StatusOr<size_t> Body::Read(uint64_t offset, std::span<char> data) const {
  const uint64_t tail_start = size() - tail.size();
  size_t done =
      offset < head.size() ? head.copy(data.data(), data.size(), offset) : 0;
  if (offset + done >= head.size() && offset + done < tail_start) {
    const size_t count =
        std::min(data.size() - done, tail_start - offset - done);
    MORTISE_RETURN_IF_ERROR(
        content->Read(offset + done - head.size(), data.subspan(done, count)));
    done += count;
  }
  if (offset + done >= tail_start && offset + done < size()) {
    done += tail.copy(data.data() + done, data.size() - done,
                      offset + done - tail_start);
  }
  return done;
}

absl::Status Body::ForEachPiece(
    absl::FunctionRef<absl::Status(std::string_view)> visit) const {
  MORTISE_RETURN_IF_ERROR(visit(head));
  if (content) MORTISE_RETURN_IF_ERROR(content->ForEachPiece(visit));
  return visit(tail);
}

absl::Status SourceChanged() {
  return Error(MORTISE_ABORTED, "the source changed while it was being copied");
}

absl::Status UploadConflict() {
  return Error(MORTISE_ABORTED,
               "another write to the object spoilt the upload (HTTP 409); "
               "write it again");
}

absl::Status Malformed(std::string_view how) {
  return Error(MORTISE_INTERNAL, "the server's reply is malformed: ", how);
}

}  // namespace mortise::objects
