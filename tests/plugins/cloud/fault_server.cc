#include "fault_server.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <stdexcept>

namespace mortise {
namespace {

using namespace cloud;
using objects::DecodeFields;
using objects::Fields;
using objects::ParseCount;
using objects::Unescape;
using objects::ValueOf;

sockaddr_in Loopback(int port, int index = 0) {
  return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK + index)}, {}};
}

Descriptor NewSocket() {
  return Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
}

bool SendAll(int fd, std::string_view bytes) {
  for (ssize_t count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
    count = send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0) return false;
  }
  return true;
}

bool Receive(int fd, std::string& bytes) {
  char piece[64 << 10];
  const ssize_t count = recv(fd, piece, sizeof piece, 0);
  if (count > 0) bytes.append(piece, count);
  return count > 0;
}

// These receive until `bytes` has `end` in it, or `size` bytes. They give false
// if the connection ends first.
bool ReceiveThrough(int fd, std::string& bytes, std::string_view end) {
  while (bytes.find(end) == std::string::npos) {
    if (!Receive(fd, bytes)) return false;
  }
  return true;
}

bool ReceiveAtLeast(int fd, std::string& bytes, size_t size) {
  while (bytes.size() < size) {
    if (!Receive(fd, bytes)) return false;
  }
  return true;
}

// Takes a head off `bytes`, and gives the words of its first line.
std::vector<std::string> TakeHead(std::string& bytes, Message& message) {
  const std::string head = bytes.substr(0, bytes.find("\r\n\r\n"));
  bytes.erase(0, head.size() + 4);
  const std::vector<std::string_view> lines = Split(head, '\n');
  for (const std::string_view line : std::span(lines).subspan(1)) {
    const size_t colon = line.find(':');
    message.headers.emplace_back(Lower(line.substr(0, colon)),
                                 Trim(line.substr(colon + 1)));
  }
  const std::vector<std::string_view> words = Split(Trim(lines[0]), ' ');
  return {words.begin(), words.end()};
}

std::string HeadOf(std::string_view first_line, const Fields& headers) {
  std::string head = Cat(first_line, "\r\n");
  for (const auto& [name, value] : headers)
    head += Cat(name, ": ", value, "\r\n");
  return head + "\r\n";
}

// Receives a reply's body, which begins with `bytes`, and gives false if it is
// cut. This does not wait for the connection to end unless only that marks the
// body's end, since SeaweedFS at times closes two minutes after its reply.
bool ReceiveBody(int fd, std::string bytes, Message& reply) {
  if (reply["transfer-encoding"].empty()) {
    const auto length = ParseCount(reply["content-length"]);
    reply.body = std::move(bytes);
    return ReceiveAtLeast(fd, reply.body, length ? *length : SIZE_MAX) ||
           !length;
  }
  while (ReceiveThrough(fd, bytes, "\r\n")) {
    const size_t size = std::stoul(bytes, nullptr, 16);
    if (size == 0) return true;
    const size_t start = bytes.find('\n') + 1;
    if (!ReceiveAtLeast(fd, bytes, start + size + 2)) break;
    reply.body.append(bytes, start, size);
    bytes.erase(0, start + size + 2);
  }
  return false;
}

}  // namespace

Message& Message::Set(std::string_view header, std::string_view value) {
  std::erase_if(headers,
                [&](const auto& each) { return each.first == header; });
  if (!value.empty()) headers.emplace_back(header, value);
  return *this;
}

std::string Message::path() const {
  return Unescape(target.substr(0, target.find('?')));
}

std::string Message::Parameter(std::string_view name) const {
  return Has("?")
             ? Cat(ValueOf(DecodeFields(target.substr(target.find('?') + 1)),
                           name))
             : "";
}

std::string Message::FormField(std::string_view name) const {
  return Cat(ValueOf(DecodeFields(body), name));
}

Message Exchange::Forward() const {
  const Descriptor upstream = NewSocket();
  const sockaddr_in to = Loopback(upstream_port_);
  if (upstream_port_ == 0) return {404};
  if (connect(upstream.get(), reinterpret_cast<const sockaddr*>(&to),
              sizeof to) != 0)
    return {502};
  Message head{.headers = request.headers};
  head.Set("connection", "close");
  SendAll(upstream.get(),
          HeadOf(Cat(request.method, " ", request.target, " HTTP/1.1"),
                 head.headers));
  SendAll(upstream.get(), request.body);
  std::string bytes;
  if (!ReceiveThrough(upstream.get(), bytes, "\r\n\r\n")) return {502};
  Message reply;
  reply.status = std::stoi(TakeHead(bytes, reply).at(1));
  const bool bodiless =
      request.method == "HEAD" || reply.status == 204 || reply.status == 304;
  if (!bodiless && !ReceiveBody(upstream.get(), std::move(bytes), reply))
    return {502};
  reply.Set("transfer-encoding", "").Set("connection", "");
  return reply;
}

void Exchange::SendCut(const Message& reply, size_t bytes) {
  Message head{.headers = reply.headers};
  const bool bodiless = request.method == "HEAD";
  if (!bodiless || head["content-length"].empty())
    head.Set("content-length", Cat(reply.body.size()));
  SendRaw(HeadOf(Cat("HTTP/1.1 ", reply.status, " Words"), head.headers));
  if (!bodiless) SendRaw(std::string_view(reply.body).substr(0, bytes));
}

void Exchange::Send(Message reply) {
  SendCut(reply, reply.body.size());
  closing_ = false;
}

bool Exchange::SendRaw(std::string_view bytes) {
  answered_ = closing_ = true;
  return SendAll(fd_, bytes);
}

void Exchange::Reset() {
  // So a socket is disconnected with an RST.
  const sockaddr nowhere{AF_UNSPEC, {}};
  std::ignore = connect(fd_, &nowhere, sizeof nowhere);
  answered_ = closing_ = true;
}

void Exchange::Stall() {
  answered_ = closing_ = true;
  pollfd gone{fd_, POLLRDHUP, 0};
  poll(&gone, 1, -1);
}

FaultServer::FaultServer(const std::string& upstream, int addresses) {
  if (!upstream.empty())
    upstream_port_ = std::stoi(upstream.substr(upstream.rfind(':') + 1));
  for (int i = 0; i < addresses; ++i) {
    const int fd = listeners_.emplace_back(NewSocket()).get();
    // The port is chosen for the first address. On the others, connections of
    // an earlier server may still be lingering.
    const int on = 1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    sockaddr_in address = Loopback(port_, i);
    socklen_t size = sizeof address;
    auto* raw = reinterpret_cast<sockaddr*>(&address);
    if (bind(fd, raw, size) != 0 || listen(fd, 1024) != 0 ||
        getsockname(fd, raw, &size) != 0) {
      throw std::runtime_error("cannot listen on loopback");
    }
    port_ = ntohs(address.sin_port);
    acceptors_.emplace_back([this, fd] { Accept(fd); });
  }
}

FaultServer::~FaultServer() {
  for (const Descriptor& listener : listeners_)
    shutdown(listener.get(), SHUT_RDWR);
  for (std::thread& thread : acceptors_) thread.join();
  {
    const std::lock_guard lock(mutex_);
    for (const Descriptor& each : open_) shutdown(each.get(), SHUT_RDWR);
  }
  for (std::thread& thread : threads_) thread.join();
}

void FaultServer::Accept(int listener) {
  for (int fd = 0;
       (fd = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)) >= 0 ||
       errno == ECONNABORTED;) {
    if (fd < 0) continue;
    ++connections_;
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const std::lock_guard lock(mutex_);
    threads_.emplace_back([this, fd, place = open_.emplace(open_.end(), fd)] {
      Serve(fd);
      // A forked child may have the descriptor too.
      shutdown(fd, SHUT_RDWR);
      const std::lock_guard own(mutex_);
      open_.erase(place);
    });
  }
}

void FaultServer::Serve(int fd) {
  sockaddr_in local{};
  socklen_t size = sizeof local;
  getsockname(fd, reinterpret_cast<sockaddr*>(&local), &size);
  char address[INET_ADDRSTRLEN];
  for (std::string bytes;;) {
    if (!ReceiveThrough(fd, bytes, "\r\n\r\n")) return;
    Exchange exchange;
    exchange.local_address =
        inet_ntop(AF_INET, &local.sin_addr, address, sizeof address);
    exchange.fd_ = fd;
    exchange.upstream_port_ = upstream_port_;
    Message& request = exchange.request;
    const std::vector<std::string> words = TakeHead(bytes, request);
    request.method = words.at(0);
    request.target = words.at(1);
    const auto length =
        static_cast<size_t>(ParseCount(request["content-length"]).value_or(0));
    if (!ReceiveAtLeast(fd, bytes, length)) return;
    request.body = std::exchange(bytes, {});
    received_ += length;
    std::unique_lock lock(mutex_);
    log_.push_back({0, length < 100'000 ? request.body : "", request.headers,
                    request.method, request.target});
    const Handler handler = handler_;
    lock.unlock();
    if (handler) handler(exchange);
    if (!exchange.answered_) exchange.Send(exchange.Forward());
    if (exchange.closing_) return;
  }
}

void FaultServer::Handle(Handler handler) {
  const std::lock_guard lock(mutex_);
  handler_ = std::move(handler);
}

void FaultServer::Interfere(std::function<bool(const Message&)> matches,
                            Handler handler, int times) {
  Handle([=, left = std::make_shared<std::atomic<int>>(times)](
             Exchange& exchange) {
    if (matches(exchange.request) && (*left)-- > 0) handler(exchange);
  });
}

std::vector<Message> FaultServer::TakeLog() {
  const std::lock_guard lock(mutex_);
  return std::exchange(log_, {});
}

void Rendezvous::Arrive() {
  if (++waiting_ >= count_) met_ = true;
  for (int i = 0; i < 20'000 && !met_ && !given_up_; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  given_up_ = true;
  --waiting_;
}

}  // namespace mortise
