// One HTTP request, and what came of it.

#ifndef MORTISE_PLUGINS_CLOUD_CLIENT_MESSAGE_H_
#define MORTISE_PLUGINS_CLOUD_CLIENT_MESSAGE_H_

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/memory.h"
#include "formats/encoding.h"
#include "formats/json.h"
#include "mortise/sdk/config.h"

namespace mortise::cloud {

// Text, then a spool's bytes from `skip`, then more text.
struct Body {
  std::string head{};
  std::shared_ptr<const Spool> spool{};
  uint64_t skip = 0;
  std::string tail{};

  uint64_t size() const;
  // Gives the count, which is short only at the end.
  absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> data) const;
  absl::Status ForEachPiece(
      absl::FunctionRef<absl::Status(std::string_view)> visit) const;
};

// Cookies as libcurl keeps them, one line for each.
using Cookies = std::vector<std::string>;

// Where the redirects of one call have led. It is defined by the service that
// follows them.
struct Route;

struct Request {
  std::string method = "GET";
  std::string origin{};  // "scheme://host[:port]"
  // Encoded, and sent as it is. It may have a query, if `query` is empty.
  std::string path{};
  Fields query{};
  Fields headers{};
  Body body{};

  // Whether it changes what readers of the store see.
  bool publishes = false;
  // Whether the server may work for minutes before it answers.
  bool slow = false;
  // Whether it is for a metadata server, which is never behind a proxy, and
  // which answers at once if it is there.
  bool on_link = false;
  // If this is not empty, the server is trusted if and only if its certificate
  // has this SHA-1 hash, in lower-case hex. No other server is sent anything.
  std::string thumbprint{};

  // If this is not empty, it takes the body of a successful reply, and the rest
  // is not read. It stands for a file's bytes from `sink_offset`. If the reply
  // starts earlier, up to `most_skipped` bytes are read and dropped.
  std::vector<Piece> sink{};
  uint64_t sink_offset = 0;
  uint64_t most_skipped = 64 * kMiB;
  // Whether the body of a successful reply is left for Transfer::Read.
  bool streams = false;

  // What it was authorised with. No message may show these.
  std::shared_ptr<const Credentials> credentials{};
  std::string region{};  // That it was signed for.

  // Set by a service that follows redirects, and shared by the attempts of one
  // call. Such a request also sends those of `cookies` that suit its URL, and
  // does not depend on the body of a redirect.
  std::shared_ptr<Route> route{};
  Cookies cookies{};

  bool reads() const { return method == "GET" || method == "HEAD"; }
  std::string Target() const;  // The path and the query.
  void Add(std::string_view header, std::string_view value);  // Unless empty.
};

struct Reply {
  // The largest body that is kept in `body`.
  static constexpr uint64_t kLargest = 16 * kMiB;

  // Why the exchange broke off. There may be a status and bytes all the same.
  absl::Status failure;
  // How often the request went out. libcurl repeats one that finds its
  // connection closed.
  int sendings = 0;
  Context::Clock::time_point ended;

  int status = 0;  // 0 unless all the headers came.
  Fields headers;
  std::string body;
  uint64_t delivered = 0;  // To the sink.
  Cookies cookies{};  // Of a redirect: the request's, and those that it sets.
  // The names of the headers in the case that the server gave them.
  std::vector<std::string> spellings{};

  bool succeeded() const { return status / 100 == 2; }
  bool redirects() const {
    return status / 100 == 3 && !(*this)["location"].empty();
  }
  std::string_view operator[](std::string_view header) const {
    return ValueOf(headers, header);
  }
};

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

// The size of the file that a reply has all or a part of, or
// MORTISE_UNKNOWN_SIZE.
absl::StatusOr<int64_t> FileSizeOf(const Reply& reply);

// One that the status alone does not give away.
struct KnownError {
  std::string_view name;
  mortise_code code;
  int32_t reason = MORTISE_REASON_NONE;
};

// The error for a reply that has not succeeded, with the service's name for it
// and its explanation, if it has those. What is worth repeating is UNAVAILABLE,
// with the time that Retry-After asks for.
absl::Status ErrorForReply(const Reply& reply, std::string_view name = "",
                           std::string_view explanation = "",
                           std::span<const KnownError> known = {});
// The service's name for an error.
std::string NameOf(const absl::Status& status);
// The same message and details under another code.
absl::Status WithCode(const absl::Status& status, mortise_code code);

absl::Status Malformed(std::string_view how);

absl::StatusOr<Json> JsonOf(const Reply& reply);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_CLIENT_MESSAGE_H_
