#include "http/http_source.h"

namespace mortise::objects {
namespace {

// A failure unless the bytes of the reply can be placed in a file of `size`
// bytes, and the one at `offset` is among them.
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

// Has the reply's bytes land in what remains of a sink.
void AimAt(const Remainder& left, Request& request) {
  internal::Reception& reception = ChangeReception(request);
  reception.sink = left.sink;
  reception.sink_offset = left.offset;
}

}  // namespace

Call HttpSource::Open(const ObjectRef& object, uint64_t offset,
                      std::vector<Piece> sink, Opened opened) {
  struct Asked : Remainder {
    bool ranged = true;
  };
  const auto asked = std::make_shared<Asked>(Asked{{offset, std::move(sink)}});
  const auto prepare =
      [this, asked, object](const Context& context) -> absl::StatusOr<Request> {
    Request request = ReadRequest(object);
    if (asked->ranged)
      request.Add("range", RangeHeader(asked->offset, SizeOf(asked->sink)));
    AimAt(*asked, request);
    MORTISE_RETURN_IF_ERROR(service_.Authorize(context, request));
    return request;
  };
  const auto conclude = [this, asked, opened = std::move(opened)](
                            const Request& request, Reply& reply) {
    // If the headers have come, the object is open, however the body fared.
    const absl::Status status = reply.succeeded()
                                    ? service_.Check(request, reply)
                                    : service_.Verdict(request, reply);
    // A refusal of the range means that the object is empty or ends before the
    // hint, and does not give its version. A reply with no Content-Range may be
    // the whole object or only the range, so its length proves nothing.
    if (asked->ranged && (absl::IsOutOfRange(status) ||
                          (status.ok() && reply["content-range"].empty() &&
                           (asked->offset > 0 || BodyLengthOf(reply) != 0)))) {
      asked->ranged = false;
      asked->offset = 0;
      return Again(status.ok() ? Malformed("it has no Content-Range") : status);
    }
    MORTISE_RETURN_IF_ERROR(status);
    MORTISE_ASSIGN_OR_RETURN(ObjectInfo info, Describe(reply));
    const uint64_t delivered = ReceiptOf(reply).delivered;
    resources().Count("bytes_received", delivered);
    MORTISE_RETURN_IF_ERROR(
        CheckHasRange(reply, asked->offset, info.file.size));
    const auto size = static_cast<uint64_t>(info.file.size);
    opened(std::move(info), asked->offset,
           std::min(delivered, size - std::min(size, asked->offset)));
    return absl::OkStatus();
  };
  return service_.client().Start(prepare, conclude);
}

absl::Status HttpSource::CheckSameObject(const RemoteFile& file,
                                         const Request& request,
                                         const Reply& reply) {
  const absl::Status status = service_.Check(request, reply);
  if (GoesAgain(status)) return status;
  MORTISE_RETURN_IF_ERROR(AsFailureOfOpenFile(status));
  MORTISE_ASSIGN_OR_RETURN(const ObjectInfo now, Describe(reply));
  MORTISE_RETURN_IF_ERROR(file.CheckUnchanged(now.file));
  // A size that differs under the same version is the reply's own fault.
  return CheckHasRange(reply, ReceptionOf(request).sink_offset, file.info.size);
}

Call HttpSource::Fetch(const RemoteFile& file, uint64_t offset,
                       std::vector<Piece> sink) {
  const auto left =
      std::make_shared<Remainder>(Remainder{offset, std::move(sink)});
  const auto prepare = [this, left, unranged = ReadRequest(file.Ref())](
                           const Context& context) -> absl::StatusOr<Request> {
    Request request = unranged;
    request.Add("range", RangeHeader(left->offset, SizeOf(left->sink)));
    AimAt(*left, request);
    MORTISE_RETURN_IF_ERROR(service_.Authorize(context, request));
    return request;
  };
  const auto conclude = [this, &file, left](const Request& request,
                                            Reply& reply) {
    if (!reply.succeeded() && !reply.failure.ok()) return reply.failure;
    MORTISE_RETURN_IF_ERROR(CheckSameObject(file, request, reply));
    const uint64_t delivered = ReceiptOf(reply).delivered;
    resources().Count("bytes_received", delivered);
    if (delivered == 0 && !reply.failure.ok()) return reply.failure;
    return left->Advance(delivered);
  };
  return service_.client().Start(prepare, conclude);
}

}  // namespace mortise::objects
