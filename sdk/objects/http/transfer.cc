#include "http/transfer.h"

#include <openssl/ssl.h>

#include <cstring>

namespace mortise::objects {
namespace {

using Clock = Context::Clock;

constexpr uint64_t kMostHeaderBytes = 256 * kKiB;
constexpr uint64_t kLargestErrorBody = 64 * kKiB;
// How much of a stream may wait for its reader.
constexpr uint64_t kStreamBuffer = 512 * kKiB;
constexpr uint64_t kLargestBuffer = 128 * kKiB;
constexpr int kSlowFactor = 10;
constexpr std::chrono::milliseconds kOnLinkTimeout{1000};

Transfer& From(void* self) { return *static_cast<Transfer*>(self); }

// The SHA-1 hash of the server's certificate in hex, or "" if there is none.
std::string ThumbprintOf(CURL* easy) {
  curl_tlssessioninfo* tls = nullptr;
  curl_easy_getinfo(easy, CURLINFO_TLS_SSL_PTR, &tls);
  if (!tls || tls->backend != CURLSSLBACKEND_OPENSSL || !tls->internals)
    return "";
  const X509* certificate =
      SSL_get0_peer_certificate(static_cast<SSL*>(tls->internals));
  unsigned char hash[SHA_DIGEST_LENGTH];
  if (!certificate || !X509_digest(certificate, EVP_sha1(), hash, nullptr))
    return "";
  return Hex({reinterpret_cast<char*>(hash), sizeof hash});
}

}  // namespace

bool Transfer::WaitUntil(Clock::time_point limit) {
  std::unique_lock lock(mutex_);
  const auto ready = [&] { return done_ || streaming(); };
  return ready() ||
         (limit > Clock::now() && changed_.wait_until(lock, limit, ready));
}

Reply Transfer::TakeReply() {
  const std::lock_guard lock(mutex_);
  Reply reply = streaming() ? Reply{{}, reply_.status, reply_.headers, ""}
                            : std::move(reply_);
  reply.internal_receipt = std::make_shared<internal::Receipt>(receipt_);
  return reply;
}

absl::StatusOr<std::optional<size_t>> Transfer::Read(std::span<char> data,
                                                     Clock::time_point limit) {
  std::unique_lock lock(mutex_);
  std::string& body = reply_.body;
  if (!changed_.wait_until(lock, limit,
                           [&] { return done_ || !body.empty(); })) {
    return std::nullopt;
  }
  if (body.empty() && !reply_.failure.ok()) {
    return WithMessage(reply_.failure, MessageOf(reply_.failure));
  }
  const size_t count = body.copy(data.data(), data.size(), body_taken_);
  body_taken_ += count;
  if (body_taken_ == body.size()) {
    body.clear();
    body_taken_ = 0;
  }
  return count;
}

bool Transfer::CanResume() {
  const std::lock_guard lock(mutex_);
  return paused_ && reply_.body.empty();
}

bool Transfer::Abandon() {
  std::shared_ptr<const Content> content;
  const std::lock_guard lock(mutex_);
  abandoned_ = true;
  content.swap(request_.body.content);
  return !done_;
}

CURL* Transfer::Begin(const TransportSettings& settings, CURLSH* share) {
  easy_ = curl_easy_init();
  if (!easy_) return nullptr;
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(easy_, option, value);
  };
  patience_ = settings.stall_timeout * (request_.slow ? kSlowFactor : 1);
  auto connect_timeout = settings.connect_timeout;
  if (request_.on_link) {
    connect_timeout = std::min(connect_timeout, kOnLinkTimeout);
    set(CURLOPT_NOPROXY, "*");
  }
  set(CURLOPT_CONNECTTIMEOUT_MS, long{connect_timeout.count()});
  set(CURLOPT_SHARE, share);
  set(CURLOPT_ERRORBUFFER, curl_message_);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_DNS_SHUFFLE_ADDRESSES, 1L);
  // Or else ending a transfer would wait for its look-up.
  set(CURLOPT_QUICK_EXIT, 1L);
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  // Stores limit the rate of each connection, and HTTP/2 would use one.
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_USERAGENT, "mortise/" MORTISE_VERSION);
  if (!settings.ca_file.empty()) set(CURLOPT_CAINFO, settings.ca_file.c_str());
  // With a directory, libcurl parses the file again for each connection.
  set(CURLOPT_CAPATH,
      settings.ca_directory.empty() ? nullptr : settings.ca_directory.c_str());
  if (!settings.verify_tls || !request_.thumbprint.empty()) {
    set(CURLOPT_SSL_VERIFYPEER, 0L);
    set(CURLOPT_SSL_VERIFYHOST, 0L);
  }
  SetCallbacks();
  SetMessage();
  return easy_;
}

void Transfer::SetCallbacks() {
  const auto set = [&](CURLoption function, CURLoption data, auto callback) {
    curl_easy_setopt(easy_, function, +callback);
    curl_easy_setopt(easy_, data, this);
  };
  set(CURLOPT_PREREQFUNCTION, CURLOPT_PREREQDATA,
      [](void* self, char*, char*, int, int) {
        return From(self).OnConnected() ? CURL_PREREQFUNC_OK
                                        : CURL_PREREQFUNC_ABORT;
      });
  set(CURLOPT_HEADERFUNCTION, CURLOPT_HEADERDATA,
      [](char* data, size_t, size_t size, void* self) -> size_t {
        return From(self).OnHeader({data, size}) ? size : 0;
      });
  set(CURLOPT_WRITEFUNCTION, CURLOPT_WRITEDATA,
      [](char* data, size_t, size_t size, void* self) {
        return From(self).OnData({data, size});
      });
  set(CURLOPT_READFUNCTION, CURLOPT_READDATA,
      [](char* data, size_t, size_t size, void* self) {
        return From(self).OnSend({data, size});
      });
  set(CURLOPT_SEEKFUNCTION, CURLOPT_SEEKDATA,
      [](void* self, curl_off_t offset, int) {
        From(self).sent_ = offset;
        return CURL_SEEKFUNC_OK;
      });
}

void Transfer::SetMessage() {
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(easy_, option, value);
  };
  set(CURLOPT_URL, (request_.origin + request_.Target()).c_str());

  if (request_.method == "HEAD") {
    set(CURLOPT_NOBODY, 1L);
  } else if (request_.method != "GET") {
    set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
  }
  if (request_.method == "PUT" || request_.method == "POST" ||
      request_.method == "PATCH") {
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(body_size_));
    set(CURLOPT_UPLOAD_BUFFERSIZE,
        static_cast<long>(std::min(body_size_, kLargestBuffer)));
  }
  const uint64_t expected =
      (reception_.streams ? kLargestBuffer : 0) + SizeOf(reception_.sink);
  if (expected > 0) {
    // With room for the headers, a small reply is one call to the kernel.
    set(CURLOPT_BUFFERSIZE,
        static_cast<long>(std::min(expected + 4 * kKiB, kLargestBuffer)));
  }
  // Waiting for "100 Continue" would cost each upload a round trip.
  header_list_ = curl_slist_append(nullptr, "Expect:");
  for (const auto& [name, value] : request_.headers) {
    curl_slist_append(header_list_,
                      Cat(name, value.empty() ? ";" : ": ", value).c_str());
  }
  set(CURLOPT_HTTPHEADER, header_list_);
  if (!reception_.route) return;
  set(CURLOPT_COOKIEFILE, "");  // This starts the cookie engine, with no file.
  for (const std::string& cookie : reception_.cookies)
    set(CURLOPT_COOKIELIST, cookie.c_str());
}

bool Transfer::OnConnected() {
  const std::lock_guard lock(mutex_);
  last_moved_ = Clock::now();
  if (!request_.thumbprint.empty() &&
      request_.thumbprint != ThumbprintOf(easy_)) {
    reply_.failure = Error(MORTISE_FAILED_PRECONDITION, request_.origin,
                           " has no certificate with the thumbprint ",
                           Quote(request_.thumbprint));
    return false;
  }
  ++receipt_.sendings;
  return true;
}

bool Transfer::OnHeader(std::string_view line) {
  const std::lock_guard lock(mutex_);
  last_moved_ = Clock::now();
  header_bytes_ += line.size();
  if (header_bytes_ > kMostHeaderBytes) {
    reply_.failure = Malformed(
        Cat("its headers have more than ", kMostHeaderBytes, " bytes"));
    return false;
  }
  if (reply_.status != 0) return true;  // A trailer.
  if (line.starts_with('\r') || line.starts_with('\n')) return OnEndOfHeaders();
  if (const size_t colon = line.find(':'); line.starts_with("HTTP/")) {
    reply_.headers.clear();
    reply_.spellings.clear();
  } else if (line.starts_with(' ') || line.starts_with('\t')) {
    // The value of the header before is continued.
    if (reply_.headers.empty()) return true;
    std::string& value = reply_.headers.back().second;
    value = Cat(Trim(Cat(value, " ", Trim(line))));
  } else if (colon != line.npos) {
    reply_.spellings.emplace_back(line.substr(0, colon));
    reply_.headers.emplace_back(Lower(line.substr(0, colon)),
                                Trim(line.substr(colon + 1)));
  }
  return true;
}

bool Transfer::OnEndOfHeaders() {
  long status = 0;
  curl_easy_getinfo(easy_, CURLINFO_RESPONSE_CODE, &status);
  if (status < 200) return true;
  reply_.status = static_cast<int>(status);
  receipt_.ended = Clock::now();  // For a stream, which is judged by now.
  if (streaming()) changed_.notify_all();
  if (reception_.route && Redirects(reply_)) {
    curl_slist* cookies = nullptr;
    curl_easy_getinfo(easy_, CURLINFO_COOKIELIST, &cookies);
    for (const curl_slist* each = cookies; each; each = each->next)
      receipt_.cookies.emplace_back(each->data);
    curl_slist_free_all(cookies);
    // Its body is read only so that the connection can be used again.
    has_enough_ = true;
    return !EndsByClosing(reply_) && Lower(reply_["connection"]) != "close";
  }
  if (!reply_.succeeded() || reception_.sink.empty()) return true;
  // A reply that does not have the first byte wanted fills nothing. The caller
  // finds out why from the headers.
  const auto part = PartOf(reply_);
  has_enough_ = !part.ok() || (*part && !(*part)->Has(reception_.sink_offset));
  if (has_enough_) return false;
  part_ = *part;
  to_skip_ = reception_.sink_offset - (part_ ? part_->first : 0);
  return true;
}

size_t Transfer::OnData(std::string_view data) {
  const std::lock_guard lock(mutex_);
  last_moved_ = Clock::now();
  if (abandoned_) return 0;
  if (reply_.succeeded() && !reception_.sink.empty()) {
    return Deliver(data) ? data.size() : 0;
  }
  std::string& body = reply_.body;
  if (streaming()) {
    paused_ = body.size() >= kStreamBuffer;
    if (paused_) return CURL_WRITEFUNC_PAUSE;
    changed_.notify_all();
  } else if (!reply_.succeeded() && body.size() >= kLargestErrorBody) {
    has_enough_ = true;
    return 0;
  } else if (body.size() + data.size() > kLargestBody) {
    reply_.failure =
        Malformed(Cat("it has more than ", kLargestBody / kMiB, " MiB"));
    return 0;
  }
  body += data;
  return data.size();
}

bool Transfer::Deliver(std::string_view data) {
  body_bytes_ += data.size();
  if (part_ && body_bytes_ > static_cast<uint64_t>(part_->count)) {
    reply_.failure = Malformed("its body is longer than its Content-Range");
    receipt_.delivered = 0;
    return false;
  }
  if (to_skip_ > reception_.most_skipped) {
    reply_.failure = Error(MORTISE_UNIMPLEMENTED,
                           "the server ignores Range, and would send the ",
                           to_skip_, " bytes before those that are wanted");
    return false;
  }
  const uint64_t skipped = std::min(to_skip_, data.size());
  to_skip_ -= skipped;
  data.remove_prefix(skipped);
  while (!data.empty() && piece_ < reception_.sink.size()) {
    const Piece& piece = reception_.sink[piece_];
    const uint64_t count = std::min(data.size(), piece.size - in_piece_);
    if (piece.data) std::memcpy(piece.data + in_piece_, data.data(), count);
    data.remove_prefix(count);
    receipt_.delivered += count;
    in_piece_ += count;
    if (in_piece_ == piece.size) {
      ++piece_;
      in_piece_ = 0;
    }
  }
  has_enough_ = !data.empty();
  return !has_enough_;
}

size_t Transfer::OnSend(std::span<char> room) {
  const std::lock_guard lock(mutex_);
  last_moved_ = Clock::now();
  if (abandoned_) return CURL_READFUNC_ABORT;
  auto count = request_.body.Read(sent_, room);
  if (!count.ok()) {
    reply_.failure = std::move(count).status();
    return CURL_READFUNC_ABORT;
  }
  sent_ += *count;
  return *count;
}

bool Transfer::Tend(Clock::time_point now) {
  std::unique_lock lock(mutex_);
  if (abandoned_) return true;
  if (paused_) {
    last_moved_ = now;
    if (!reply_.body.empty()) return false;
    paused_ = false;
    lock.unlock();
    return curl_easy_pause(easy_, CURLPAUSE_CONT) != CURLE_OK;
  }
  if (!last_moved_ || now - *last_moved_ < patience_) return false;
  reply_.failure = Error(MORTISE_UNAVAILABLE, "nothing came from or went to ",
                         request_.origin, " for ", patience_.count(), " ms");
  return true;
}

absl::Status Transfer::Explain(CURLcode code) const {
  // libcurl quotes a proxy's URL that it cannot parse, password and all.
  const bool usable = *curl_message_ && !std::strchr(curl_message_, '@');
  const std::string cause =
      Cat(request_.origin, ": ",
          Printable(usable ? curl_message_ : curl_easy_strerror(code)));
  switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return Error(MORTISE_FAILED_PRECONDITION, cause,
                   "; name the certificates to trust with the option ca_bundle "
                   "or SSL_CERT_FILE");
    case CURLE_URL_MALFORMAT:
      return Error(MORTISE_INVALID_ARGUMENT, cause);
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
    case CURLE_BAD_CONTENT_ENCODING:
    case CURLE_OUT_OF_MEMORY:  // As it says of one very long header.
      return Malformed(cause);
    default:
      return Error(MORTISE_UNAVAILABLE, cause);
  }
}

// A server may send the whole file under the Content-Range that was asked for.
// Where there is no Content-Length, only a body that ends at the right length
// shows that it has not.
void Transfer::ConfirmPart(CURLcode code) {
  if (part_->first == 0 || BodyLengthOf(reply_) >= 0 ||
      (code == CURLE_OK &&
       body_bytes_ == static_cast<uint64_t>(part_->count))) {
    return;
  }
  receipt_.delivered = 0;
  if (has_enough_)
    reply_.failure = Malformed("it has no length, and more than was asked for");
}

void Transfer::Fail(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  reply_.failure = WithPrefix(cause, Cat("connect to ", request_.origin));
}

void Transfer::Finish(CURLcode code) {
  {
    const std::lock_guard lock(mutex_);
    if (code != CURLE_OK && !has_enough_ && reply_.failure.ok()) {
      reply_.failure = Explain(code);
    }
    // libcurl sees nothing wrong in a connection that closes among the headers.
    if (reply_.status == 0 && reply_.failure.ok()) {
      reply_.failure =
          Error(MORTISE_UNAVAILABLE, request_.origin,
                ": the connection closed before the end of the headers");
    }
    if (part_) ConfirmPart(code);
    receipt_.ended = Clock::now();
    done_ = true;
  }
  changed_.notify_all();
  curl_easy_cleanup(easy_);
  curl_slist_free_all(header_list_);
}

}  // namespace mortise::objects
