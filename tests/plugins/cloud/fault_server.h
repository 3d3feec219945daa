// An HTTP server on loopback that does what a test says, and passes the rest on
// to a real one.

#ifndef MORTISE_TESTS_CLOUD_FAULT_SERVER_H_
#define MORTISE_TESTS_CLOUD_FAULT_SERVER_H_

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/descriptor.h"
#include "formats/text.h"

namespace mortise {

// A request or a reply.
struct Message {
  int status = 200;
  std::string body{};
  objects::Fields
      headers{};  // A reply gets its Content-Length when it is sent.
  std::string method{};
  std::string target{};

  std::string operator[](std::string_view header) const {
    return std::string(objects::ValueOf(headers, header));
  }
  // An empty value removes it.
  Message& Set(std::string_view header, std::string_view value);
  std::string path() const;  // Decoded.
  std::string Parameter(std::string_view name) const;
  std::string FormField(std::string_view name) const;
  bool Has(std::string_view part_of_target) const {
    return target.find(part_of_target) != std::string::npos;
  }
};

// One request. If the handler does not answer it, the real server does.
class Exchange {
 public:
  Message request;
  std::string local_address;

  // The real server's reply, which is not sent on.
  Message Forward() const;

  // By value, since the test may be over as soon as the last byte has gone.
  void Send(Message reply);
  // Sends the headers and so much of the body, and then closes.
  void SendCut(const Message& reply, size_t bytes);
  // Gives false once the client has gone. The connection is closed afterwards.
  bool SendRaw(std::string_view bytes);
  void Reset();
  // Says nothing more, until the client goes.
  void Stall();

 private:
  friend class FaultServer;
  int fd_ = -1;
  int upstream_port_ = 0;
  bool answered_ = false;
  bool closing_ = false;
};

class FaultServer {
 public:
  using Handler = std::function<void(Exchange&)>;

  // With no `upstream` URL, what is not answered gets 404. It listens on
  // 127.0.0.1 and as many addresses after it as make `addresses`.
  explicit FaultServer(const std::string& upstream = "", int addresses = 1);
  ~FaultServer();

  int port() const { return port_; }
  std::string url() const { return Cat("http://127.0.0.1:", port_); }

  // It is called on a thread for each connection.
  void Handle(Handler handler);
  // Calls it for the first `times` requests that `matches`.
  void Interfere(std::function<bool(const Message&)> matches, Handler handler,
                 int times = 1);

  // The requests since the last call, without large bodies.
  std::vector<Message> TakeLog();
  // The bytes of bodies since the last call.
  uint64_t TakeBytesReceived() { return received_.exchange(0); }
  int connections() const { return connections_; }

 private:
  void Accept(int listener);
  void Serve(int fd);

  int upstream_port_ = 0;
  int port_ = 0;
  std::vector<Descriptor> listeners_;
  std::atomic<int> connections_ = 0;
  std::atomic<uint64_t> received_ = 0;
  std::mutex mutex_;
  Handler handler_;
  std::vector<Message> log_;
  std::list<Descriptor> open_;
  std::vector<std::thread> acceptors_;
  std::vector<std::thread> threads_;
};

// Holds each of `count` requests until all have come, which shows that they are
// in flight together. After some seconds it gives up, and met() stays false.
class Rendezvous {
 public:
  explicit Rendezvous(int count) : count_(count) {}
  void Arrive();
  bool met() const { return met_; }

 private:
  const int count_;
  std::atomic<int> waiting_ = 0;
  std::atomic<bool> met_ = false;
  std::atomic<bool> given_up_ = false;
};

}  // namespace mortise

#endif  // MORTISE_TESTS_CLOUD_FAULT_SERVER_H_
