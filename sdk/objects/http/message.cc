#include "http/message.h"

#include "absl/strings/match.h"
#include "mortise/filesystem.h"

namespace mortise::objects {
namespace {

// It is never destroyed, since a file may be written during exit.
const internal::Reception* const kPlain = new internal::Reception;

mortise_code CodeFor(int status) {
  switch (status) {
    case 400:
    case 411:
    case 413:
    case 414:
    case 431:
      return MORTISE_INVALID_ARGUMENT;
    case 401:
    case 407:
      return MORTISE_UNAUTHENTICATED;
    case 403:
      return MORTISE_PERMISSION_DENIED;
    case 404:
    case 410:
      return MORTISE_NOT_FOUND;
    case 405:
    case 501:
      return MORTISE_UNIMPLEMENTED;
    case 408:
    case 429:
      return MORTISE_UNAVAILABLE;
    case 409:
      return MORTISE_ABORTED;
    case 416:
      return MORTISE_OUT_OF_RANGE;
    case 507:
      return MORTISE_RESOURCE_EXHAUSTED;
    default:
      return status / 100 == 5 ? MORTISE_UNAVAILABLE
                               : MORTISE_FAILED_PRECONDITION;
  }
}

// It is a number of seconds, or a date by the server's clock.
std::chrono::nanoseconds WaitAskedBy(const Reply& reply) {
  const std::string_view text = reply["retry-after"];
  if (const auto seconds = ParseCount(text)) {
    return std::chrono::seconds(std::min<int64_t>(*seconds, 1 << 30));
  }
  const int64_t now = ParseHttpTime(reply["date"]);
  return std::chrono::nanoseconds(ParseHttpTime(text) - (now ? now : NowNs()));
}

}  // namespace

const internal::Reception& ReceptionOf(const Request& request) {
  return request.internal_reception ? *request.internal_reception : *kPlain;
}

internal::Reception& ChangeReception(Request& request) {
  const auto own = std::make_shared<internal::Reception>(ReceptionOf(request));
  request.internal_reception = own;
  return *own;
}

std::string RangeHeader(uint64_t offset, uint64_t size) {
  return Cat("bytes=", offset, "-", offset + size - 1);
}

std::string Request::Target() const {
  return Cat(path.empty() ? "/" : path, query.empty() ? "" : "?",
             EncodeFields(query));
}

void Request::Add(std::string_view header, std::string_view value) {
  if (!value.empty()) headers.emplace_back(header, value);
}

int64_t BodyLengthOf(const Reply& reply) {
  if (reply.status == 204) return 0;
  std::optional<int64_t> length;
  for (const auto& [name, value] : reply.headers) {
    if (name == "transfer-encoding" && Lower(value) != "identity")
      return MORTISE_UNKNOWN_SIZE;
    if (name != "content-length") continue;
    const std::optional<int64_t> stated = ParseCount(value);
    if (!stated || (length && length != stated)) return MORTISE_UNKNOWN_SIZE;
    length = stated;
  }
  return length.value_or(MORTISE_UNKNOWN_SIZE);
}

bool EndsByClosing(const Reply& reply) {
  return BodyLengthOf(reply) < 0 &&
         !Lower(reply["transfer-encoding"]).ends_with("chunked");
}

std::optional<ContentRange> ParseContentRange(std::string_view text) {
  if (absl::StartsWithIgnoreCase({text.data(), text.size()}, "bytes")) {
    text.remove_prefix(std::min(text.find_first_not_of(" =:", 5), text.size()));
  }
  const std::vector<std::string_view> halves = Split(text, '/');
  const std::vector<std::string_view> ends = Split(halves[0], '-');
  if (halves.size() > 2 || ends.size() != 2) return {};
  const auto first = ParseCount(Trim(ends[0]));
  const auto last = ParseCount(Trim(ends[1]));
  if (!first || !last || *first > *last || *last == INT64_MAX) return {};
  ContentRange range{*first, *last - *first + 1, MORTISE_UNKNOWN_SIZE};
  if (halves.size() == 1 || Trim(halves[1]) == "*") return range;
  range.total = ParseCount(Trim(halves[1])).value_or(0);
  if (*last >= range.total) return {};
  return range;
}

absl::StatusOr<std::optional<ContentRange>> PartOf(const Reply& reply) {
  const std::string_view text = reply["content-range"];
  if (text.empty() && reply.status != 206) return std::nullopt;
  const int64_t length = BodyLengthOf(reply);
  const std::optional<ContentRange> part = ParseContentRange(text);
  // No range can describe an empty file, though some servers try.
  if (!part && length == 0 && text.ends_with("/0")) return std::nullopt;
  if (!part) return Malformed(Cat("its Content-Range is ", Quote(text)));
  if (length >= 0 && length != part->count) {
    return Malformed(Cat("its Content-Range is ", Quote(text),
                         ", and its Content-Length ", length));
  }
  for (const auto& [name, value] : reply.headers) {
    if (name == "content-range" && value != text)
      return Malformed("it has two Content-Range headers that differ");
  }
  return part;
}

absl::StatusOr<int64_t> FileSizeOf(const Reply& reply) {
  MORTISE_ASSIGN_OR_RETURN(const auto part, PartOf(reply));
  return part ? part->total : BodyLengthOf(reply);
}

absl::Status ErrorForReply(const Reply& reply, std::string_view name,
                           std::string_view explanation,
                           std::span<const KnownError> known) {
  explanation = Trim(explanation.substr(0, explanation.find('\n')));
  // A secret that is cut in two would not be blanked.
  if (explanation.size() > 4096) explanation = "(a very long explanation)";
  name = name.substr(0, 100);
  KnownError kind{name, CodeFor(reply.status)};
  if (reply.status == 412) kind.reason = MORTISE_REASON_VERSION_CHANGED;
  for (const KnownError& each : known) {
    if (each.name == name) kind = each;
  }
  absl::Status status = Error(
      kind.code, "HTTP ", reply.status, name.empty() ? "" : " ",
      Printable(name), explanation.empty() ? "" : ": ", Printable(explanation));
  status = WithDetail(status, "http_status", Cat(reply.status));
  if (reply.status == 414)
    status = WithDetail(status, "errno", Cat(ENAMETOOLONG));
  if (!name.empty())
    status = WithDetail(status, "service_error", Printable(name));
  if (kind.reason) status = WithReason(status, kind.reason);
  const std::chrono::nanoseconds wait = WaitAskedBy(reply);
  return wait.count() > 0 ? WithRetryAfter(status, wait) : status;
}

}  // namespace mortise::objects
