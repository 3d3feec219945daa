#include "connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <thread>

#include "absl/cleanup/cleanup.h"

namespace mortise::ferry {
namespace {

using std::chrono::milliseconds;

constexpr int kTries = 3;
constexpr milliseconds kBackOff(2);
constexpr milliseconds kTimeToClose(300);

absl::Status Broken() {
  return Error(MORTISE_UNAVAILABLE, "the connection has broken");
}

}  // namespace

absl::Status Connection::Wait(const Context& context, int16_t events) const {
  pollfd waiting{socket_.get(), events, 0};
  while (poll(&waiting, 1, 10) <= 0) {
    const absl::Status ended = context.Check();
    if (ended.ok() || Has(absl::IsCancelled(ended) ? "ignores_cancellation"
                                                   : "ignores_deadline")) {
      continue;
    }
    return Has("misnames_deadline") ? Error(MORTISE_INTERNAL, "no reply")
                                    : ended;
  }
  return absl::OkStatus();
}

absl::Status Connection::Connect(const Context& context) {
  if (generation_ > 0 && Has("never_reconnects")) return Broken();
  socket_ = Descriptor(
      socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port_);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (connect(socket_.get(), reinterpret_cast<sockaddr*>(&address),
              sizeof address) < 0 &&
      errno != EINPROGRESS) {
    return Broken();
  }
  MORTISE_RETURN_IF_ERROR(
      Wait(Has("blocks_in_connect") ? Context() : context, POLLOUT));
  return Receive(Has("blocks_in_handshake") ? Context() : context).status();
}

absl::Status Connection::Send(const Context& context, std::string_view bytes) {
  while (!bytes.empty()) {
    MORTISE_RETURN_IF_ERROR(
        Wait(Has("blocks_in_send") ? Context() : context, POLLOUT));
    const ssize_t count =
        send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) return Broken();
    if (count > 0) bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status Connection::Fill(const Context& context, std::string& bytes,
                              bool is_body) {
  for (size_t done = 0; done < bytes.size();) {
    MORTISE_RETURN_IF_ERROR(
        Wait(is_body && Has("blocks_in_body") ? Context() : context, POLLIN));
    const ssize_t count =
        recv(socket_.get(), &bytes[done], bytes.size() - done, 0);
    // Only a reply to a read is this long.
    if (count == 0 && done > 1000) {
      if (Has("close_ends_reply")) bytes.resize(done);
      if (Has("close_ends_reply") || Has("pads_cut_reply")) break;
    }
    if (count == 0 && Has("waits_on_closed_socket")) {
      std::this_thread::sleep_for(kBackOff);
      MORTISE_RETURN_IF_ERROR(context.Check());
      continue;
    }
    if (count == 0 || (count < 0 && errno != EAGAIN)) return Broken();
    if (count > 0) done += count;
  }
  return absl::OkStatus();
}

absl::StatusOr<Message> Connection::Receive(const Context& context) {
  std::string length(sizeof(Length), '\0');
  MORTISE_RETURN_IF_ERROR(Fill(context, length, false));
  std::string body(LengthIn(length), '\0');
  MORTISE_RETURN_IF_ERROR(Fill(context, body, true));
  return Parse(body);
}

void Connection::Drop(const absl::Status& cause) {
  const bool gave_up = !absl::IsUnavailable(cause);
  if (Has(gave_up ? "leaks_stalled_connection" : "leaks_cut_socket")) {
    socket_.Detach();
  }
  if (Has("leaks_thread")) std::thread(pause).detach();
  socket_ = Descriptor();
  ++generation_;
}

absl::StatusOr<Message> Connection::Exchange(const Context& context,
                                             const Message& request,
                                             const Remote* used,
                                             Remote* opened) {
  while (busy_.exchange(true)) {
    if (!Has("blocks_on_lock")) MORTISE_RETURN_IF_ERROR(context.Check());
    std::this_thread::sleep_for(kBackOff);
  }
  const absl::Cleanup unlock = [&] { busy_ = false; };
  if (used && used->generation != generation_) return Broken();
  absl::Status sent = socket_ ? absl::OkStatus() : Connect(context);
  if (sent.ok()) sent = Send(context, Frame(request));
  if (!sent.ok()) {
    Drop(sent);
    return sent;
  }
  absl::StatusOr<Message> reply = Receive(context);
  if (!reply.ok()) {
    const bool keeps = Has("takes_late_reply") && request[0] == "read" &&
                       absl::IsDeadlineExceeded(reply.status());
    if (!keeps) Drop(reply.status());
    return WithReason(reply.status(), MORTISE_REASON_OUTCOME_UNKNOWN);
  }
  if (const int code = std::stoi(reply->front())) {
    return Error(code, "the server has refused");
  }
  reply->erase(reply->begin());
  if (opened) *opened = {reply->at(0), generation_};
  return reply;
}

absl::Status Connection::Retry(
    const Context& context, absl::FunctionRef<absl::Status()> attempt) const {
  for (int tries = 1;; ++tries) {
    const absl::Status status = attempt();
    if (!absl::IsUnavailable(status) || tries == kTries) return status;
    const bool oversleeps = tries > 1 && Has("sleeps_in_back_off");
    std::this_thread::sleep_for(oversleeps ? milliseconds(30'000) : kBackOff);
    MORTISE_RETURN_IF_ERROR(context.Check());
  }
}

absl::StatusOr<Message> Connection::Ask(const Context& context,
                                        const Message& request,
                                        Remote* opened) {
  absl::StatusOr<Message> reply;
  MORTISE_RETURN_IF_ERROR(Retry(context, [&] {
    reply = Exchange(context, request, nullptr, opened);
    return reply.status();
  }));
  return reply;
}

absl::Status Connection::Change(const Context& context,
                                const Message& request) {
  if (Has(Cat("repeats_", request[0]))) return Ask(context, request).status();
  const absl::Status status =
      Exchange(context, request, nullptr, nullptr).status();
  const bool ignores =
      absl::IsUnavailable(status) && Has(Cat("ignores_failed_", request[0]));
  return ignores ? absl::OkStatus() : status;
}

absl::StatusOr<Message> Connection::Use(const Context& context,
                                        const Remote& handle, Message request,
                                        std::string_view stale_defect) {
  request.insert(request.begin() + 1, handle.number);
  return Exchange(context, request, Has(stale_defect) ? nullptr : &handle,
                  nullptr);
}

void Connection::Close(const Remote& handle) {
  if (handle.number.empty()) return;
  const Context forever;
  Use(Has("hangs_in_release") ? forever : forever.WithTimeout(kTimeToClose),
      handle, {"close"}, "closes_stale_handle")
      .IgnoreError();
}

}  // namespace mortise::ferry
