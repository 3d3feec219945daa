// One HTTP request, and what came of it. These are plain data, and the
// functions are thread-safe.

#ifndef MORTISE_OBJECTS_HTTP_MESSAGE_H_
#define MORTISE_OBJECTS_HTTP_MESSAGE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mortise/objects/object.h"
#include "mortise/sdk/config.h"

namespace mortise::objects {

namespace internal {
struct Receipt;
struct Reception;
}  // namespace internal

// An http or https URL, taken apart.
struct Url {
  std::string origin;  // "scheme://host[:port]", without a default port.
  std::string host;    // An IPv6 address is in brackets.
  std::string path;    // Still encoded.
  std::string query;   // Likewise.
  std::string login;   // "user:password", decoded.

  bool secure() const { return origin.starts_with("https:"); }
};

// Reads a URL, which may be relative to `base`. The error does not quote it,
// since a URL may hold a secret.
absl::StatusOr<Url> ParseUrl(std::string_view text, std::string_view base = "");

// Reads the address of a service, which is https if it has no scheme. The path
// has no trailing '/'. `source` names the option or the variable, for the
// error.
absl::StatusOr<Url> ParseEndpoint(std::string_view source,
                                  std::string_view text);

// Reads a date such as Last-Modified has. Gives nanoseconds since the Unix
// epoch, or 0 if it is no date.
int64_t ParseHttpTime(std::string_view text);

// A request. Its first fields can be given in order, as in
// {"GET", endpoint.origin, path, {{"prefix", prefix}}}.
struct Request {
  std::string method = "GET";
  std::string origin{};  // "scheme://host[:port]"
  // Encoded, and sent as it is. It may have a query, if `query` is empty.
  std::string path{};
  Fields query{};    // Not encoded.
  Fields headers{};  // One with a control character fails the request.
  Body body{};       // Sent with PUT, POST and PATCH.

  // Whether it changes what readers of the store see. If its reply is lost, the
  // call's failure is then InDoubt.
  bool publishes = false;
  // Whether the server may work for minutes before it answers. It is then given
  // ten times stall_timeout_ms.
  bool slow = false;
  // Whether it is for a server on the local link, such as one that gives out
  // credentials. No proxy is used, and a failure to connect is final.
  bool on_link = false;
  // If this is not empty, the server is trusted if and only if its certificate
  // has this SHA-1 hash, in lower-case hex. No other server is sent anything.
  std::string thumbprint{};

  // Authorize may set these two, for Check to read. Each value of `credentials`
  // is blanked wherever an error would quote it.
  std::shared_ptr<const Credentials> credentials{};
  std::string signed_for{};  // Such as a region. The kit does not look at it.

  std::shared_ptr<const internal::Reception> internal_reception{};

  // Whether the method is GET or HEAD.
  bool reads() const { return method == "GET" || method == "HEAD"; }
  // The path and the query, as they are sent.
  std::string Target() const;
  // Adds a header, unless `value` is empty.
  void Add(std::string_view header, std::string_view value);
};

// What came of one attempt at a request.
struct Reply {
  // Why the exchange broke off. There may be a status and bytes all the same.
  absl::Status failure;
  int status = 0;  // 0 unless all the headers came.
  Fields headers;
  // A body of more than 16 MiB fails the request. The bytes of an object that
  // the kit reads are not put here.
  std::string body;
  // The names of the headers in the case that the server gave them.
  std::vector<std::string> spellings{};

  std::shared_ptr<const internal::Receipt> internal_receipt{};

  // Whether the status is 2xx.
  bool succeeded() const { return status / 100 == 2; }
  // Gives the first value of a header that is named in lower case, or "".
  std::string_view operator[](std::string_view header) const {
    return ValueOf(headers, header);
  }
};

// Gives the size of the object that a reply has all or a part of, by its
// Content-Range or Content-Length, or MORTISE_UNKNOWN_SIZE. It fails if those
// contradict each other.
absl::StatusOr<int64_t> FileSizeOf(const Reply& reply);

// An error of a service's whose code its HTTP status does not give away.
struct KnownError {
  std::string_view name;
  mortise_code code;
  int32_t reason = MORTISE_REASON_NONE;
};

// Gives the error for a reply that has not succeeded, with the service's name
// for it and its explanation, if it has those. The code is that of the name in
// `known`, or else follows from the status: 408, 429 and most of 5xx are
// UNAVAILABLE, with the wait that Retry-After asks for. The status and the name
// become the details "http_status" and "service_error".
absl::Status ErrorForReply(const Reply& reply, std::string_view name = "",
                           std::string_view explanation = "",
                           std::span<const KnownError> known = {});

}  // namespace mortise::objects

#endif  // MORTISE_OBJECTS_HTTP_MESSAGE_H_
