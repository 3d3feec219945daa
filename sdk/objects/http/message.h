// What the kit knows of a request and a reply beyond what a store sees: where
// the bytes of an object land, and how a reply says which bytes it has.

#ifndef MORTISE_SDK_OBJECTS_HTTP_MESSAGE_H_
#define MORTISE_SDK_OBJECTS_HTTP_MESSAGE_H_

#include <optional>

#include "calls/memory.h"
#include "calls/text.h"
#include "mortise/objects/http_message.h"

namespace mortise::objects {

// The largest body that is kept in Reply::body.
inline constexpr uint64_t kLargestBody = 16 * kMiB;

// Cookies as libcurl keeps them, one line for each.
using Cookies = std::vector<std::string>;

// Where the redirects of one call have led. It is defined by the service that
// follows them.
struct Route;

// How the reply to a request is to be received.
struct internal::Reception {
  // If this is not empty, it takes the body of a successful reply, and the rest
  // is not read. It stands for a file's bytes from `sink_offset`. If the reply
  // starts earlier, up to `most_skipped` bytes are read and dropped.
  std::vector<Piece> sink{};
  uint64_t sink_offset = 0;
  uint64_t most_skipped = 64 * kMiB;
  // Whether the body of a successful reply is left for Transfer::Read.
  bool streams = false;

  // Set by a service that follows redirects, and shared by the attempts of one
  // call. Such a request also sends those of `cookies` that suit its URL, and
  // does not depend on the body of a redirect.
  std::shared_ptr<Route> route{};
  Cookies cookies{};
};
const internal::Reception& ReceptionOf(const Request& request);
// Gives the request a reception of its own, for the caller to change at once.
internal::Reception& ChangeReception(Request& request);

// How a reply was received.
struct internal::Receipt {
  // How often the request went out. libcurl repeats one that finds its
  // connection closed.
  int sendings = 0;
  Context::Clock::time_point ended;
  uint64_t delivered = 0;  // To the sink.
  Cookies cookies{};  // Of a redirect: the request's, and those that it sets.
};
// The reply must be one that the client gave.
inline const internal::Receipt& ReceiptOf(const Reply& reply) {
  return *reply.internal_receipt;
}

inline bool Redirects(const Reply& reply) {
  return reply.status / 100 == 3 && !reply["location"].empty();
}

// "bytes=FIRST-LAST". The size is not 0.
std::string RangeHeader(uint64_t offset, uint64_t size);

// The length of a reply's body, or MORTISE_UNKNOWN_SIZE if its headers do not
// settle it.
int64_t BodyLengthOf(const Reply& reply);

// Whether nothing but the closing of the connection marks the end of the body.
bool EndsByClosing(const Reply& reply);

// What a Content-Range header says.
struct ContentRange {
  int64_t first;
  int64_t count;
  int64_t total;  // The file's size, or MORTISE_UNKNOWN_SIZE.

  bool Has(uint64_t offset) const {
    return offset >= static_cast<uint64_t>(first) &&
           offset - first < static_cast<uint64_t>(count);
  }
};
// It takes the usual misspellings too, such as "bytes=0-9/10".
std::optional<ContentRange> ParseContentRange(std::string_view text);

// The part of a file that a successful reply holds, or nothing if it does not
// claim to be a part. Some servers send a part with status 200, so it is
// Content-Range that decides. It is an error if the headers contradict each
// other, since there is then no telling which bytes the body has.
absl::StatusOr<std::optional<ContentRange>> PartOf(const Reply& reply);

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_HTTP_MESSAGE_H_
