#include "opening.h"

#include "attributes.h"

namespace mortise::http {
namespace {

using namespace objects;

// Judges the reply to a request with no Range.
absl::Status TakeAsWhole(const Reply& reply, Answer& answer) {
  const int64_t length = BodyLengthOf(reply);
  const auto range = ParseContentRange(reply["content-range"]);
  if (range && range->first > 0 && (length < 0 || length != range->total))
    return Malformed("it is a part, and the whole was asked for");
  // A server that limits its replies says so in Content-Range. The body then
  // ends early, which the reader takes for a cut.
  const int64_t total = range ? range->total : MORTISE_UNKNOWN_SIZE;
  const bool partial = reply.status == 206 || range;
  answer.file.size = partial && total < 0 ? total : std::max(length, total);
  answer.end_in_doubt = partial || EndsByClosing(reply);
  answer.refuses_ranges = Lower(reply["accept-ranges"]) == "none";
  return absl::OkStatus();
}

// Judges the reply to a request for `asked`, and gives whether it will do.
bool TakeAsRange(const Reply& reply, FirstRange asked, Answer& answer) {
  const auto part = PartOf(reply);
  if (!part.ok()) return false;
  // A server may cut out the range and then pass it off as the whole file.
  const bool size_is_that_asked =
      answer.file.size == static_cast<int64_t>(asked.size);
  if (asked.offset == 0 && size_is_that_asked) return false;
  if (!*part) {
    answer.refuses_ranges = true;
    answer.end_in_doubt = EndsByClosing(reply);
    answer.doubtful_size = asked.size;
    return asked.offset == 0 && reply.status == 200;
  }
  if ((*part)->count != (*part)->total) answer.part = *part;
  return (*part)->total >= 0 && (*part)->Has(asked.offset);
}

// Whether a refusal could be about the Range header, and not about the file.
bool MayObjectToRange(int status) {
  return status >= 400 && status != 401 && status != 404 && status != 410 &&
         status != 429 && status != 503;
}

// Makes one attempt's request, for a range or for the whole file. The attempts
// of a call all start from one `base`, which remembers their redirects.
absl::StatusOr<Request> PrepareAttempt(const Context& context,
                                       Resource& resource, const Request& base,
                                       std::optional<FirstRange> range) {
  Request request = base;
  if (range) request.Add("range", RangeHeader(range->offset, range->size));
  ChangeReception(request).streams = true;
  MORTISE_RETURN_IF_ERROR(resource.Authorize(context, request));
  return request;
}

absl::StatusOr<Answer> Ask(const Context& context, Resource& resource,
                           std::optional<FirstRange> range, uint64_t wanted) {
  const Request base = resource.ReadRequest({});
  const auto prepare = [&](const Context& own) {
    return PrepareAttempt(own, resource, base, range);
  };
  Answer answer;
  const auto conclude = [&](const Request& request, Reply& reply) {
    const absl::Status status = resource.Verdict(request, reply);
    if (status.ok()) {
      answer = {};
      MORTISE_ASSIGN_OR_RETURN(const ObjectInfo info, resource.Describe(reply));
      answer.file = info.file;
      if (wanted) {
        answer.file.attributes =
            std::make_shared<FileAttributes>(AttributesOf(reply).Only(wanted));
      }
      answer.strong_tag = HasStrongTag(reply);
      if (!range) return TakeAsWhole(reply, answer);
      if (TakeAsRange(reply, *range, answer)) return status;
    } else if (!range || !MayObjectToRange(reply.status)) {
      return status;
    }
    range.reset();
    return Again(Malformed("it does not have the range"));
  };
  Call call = resource.client().Start(prepare, conclude);
  MORTISE_RETURN_IF_ERROR(call.Wait(context));
  answer.body = TakeStream(call);
  return answer;
}

}  // namespace

absl::StatusOr<Answer> AskForAll(const Context& context, Resource& resource,
                                 uint64_t wanted) {
  return Ask(context, resource, std::nullopt, wanted);
}

absl::StatusOr<Answer> AskForRange(const Context& context, Resource& resource,
                                   FirstRange range, uint64_t wanted) {
  return Ask(context, resource, range, wanted);
}

bool HasByteAt(const Context& context, Resource& resource, uint64_t offset) {
  const Request base = resource.ReadRequest({});
  const auto prepare = [&](const Context& own) {
    return PrepareAttempt(own, resource, base, FirstRange{offset, 1});
  };
  bool found = false;
  const auto conclude = [&](const Request& request, Reply& reply) {
    const absl::Status status = resource.Verdict(request, reply);
    if (status.ok()) {
      const auto part = ParseContentRange(reply["content-range"]);
      found = part &&
              (part->total < 0 ? part->Has(offset)
                               : static_cast<uint64_t>(part->total) > offset);
      // A server that ignores the range may yet give a length this time.
      found |= !part && BodyLengthOf(reply) > static_cast<int64_t>(offset);
    }
    return GoesAgain(status) ? status : absl::OkStatus();
  };
  resource.client().Start(prepare, conclude).Wait(context).IgnoreError();
  return found;
}

}  // namespace mortise::http
