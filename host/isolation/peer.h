// The calling side of the protocol, over any transport.

#ifndef MORTISE_HOST_ISOLATION_PEER_H_
#define MORTISE_HOST_ISOLATION_PEER_H_

#include <memory>
#include <span>
#include <tuple>

#include "base/mutex.h"
#include "isolation/wire.h"
#include "mortise/sdk/fork.h"

namespace mortise::host {

// The bytes of one call that go through shared memory, and not in its message.
// Each of the two parts is at most kWindowSize.
struct Bulk {
  std::string_view upload{};
  std::span<char> download{};
  // How much of `download` has been filled. After a successful call, this is
  // all that the peer sent.
  uint64_t downloaded = 0;
};

// What is in doubt if the peer ends before it has answered a request.
enum class Stake {
  kNothing,
  kStore,   // The store may have been changed: OUTCOME_UNKNOWN.
  kDevice,  // The device's memory has gone with the peer: DEVICE_LOST.
};
Stake StakeOf(Verb verb);
inline Stake StakeOf(const Operation& operation) {
  return operation.changes_store() ? Stake::kStore : Stake::kNothing;
}

// An encoded call, with what the transport needs to know about it.
struct Request {
  std::string_view message;
  Bulk& bulk;
  int64_t hang_timeout_ms;
  // If this is set and no answer comes, the error has the reason
  // OUTCOME_UNKNOWN.
  bool changes_store;
};

// The other process, as a caller sees it. Channel implements this, and the
// fuzzer has a version of its own. Thread-safe.
class Peer {
 public:
  // Reads a reply and the shared memory. Gives false if they are malformed.
  using Accept =
      absl::FunctionRef<bool(std::string_view reply, std::string_view window)>;

  virtual ~Peer() = default;

  // Gives false once the peer has ended, and in a forked child.
  virtual bool usable() const = 0;
  // Sends a request and passes its reply to `accept`. If the request was sent
  // and no acceptable reply came, the peer has been ended. Any other failure
  // means that the request could not be sent.
  virtual absl::Status RoundTrip(const Context& context, const Request& request,
                                 Accept accept) = 0;
  // Ends a peer whose reply cannot be true, and gives the error to report.
  virtual absl::Status Reject() = 0;
};

// A handle to an object that lives in the peer, such as a filesystem or a
// reader. Destroying the handle releases the object. The id 0 stands for the
// peer itself. Thread-safe.
class RemoteObject {
 public:
  RemoteObject(std::shared_ptr<Peer> peer, uint64_t id, int64_t hang_timeout_ms)
      : peer_(std::move(peer)), id_(id), hang_timeout_ms_(hang_timeout_ms) {}
  RemoteObject(const RemoteObject&) = delete;
  RemoteObject& operator=(const RemoteObject&) = delete;
  ~RemoteObject();

  Peer& peer() const { return *peer_; }
  uint64_t id() const { return id_; }

  // Sends a verb to the object. The arguments and the results are tuples, as in
  // Call(context, Verb::kCommit, std::tie(), std::tie(version)).
  template <typename Arguments, typename Results = std::tuple<>>
  absl::Status Call(const Context& context, Verb verb,
                    const Arguments& arguments, const Results& results = {},
                    Bulk* bulk = nullptr) const {
    Encoder message;
    std::apply(message(verb, id_), arguments);
    return Send(context, StakeOf(verb), message.bytes(), bulk,
                [&](Decoder& reply) { std::apply(reply, results); });
  }

  // A call whose first result is the id of a new object.
  template <typename Arguments, typename... Results>
  absl::StatusOr<std::shared_ptr<RemoteObject>> Make(
      const Context& context, Verb verb, const Arguments& arguments,
      Results&... results) const {
    uint64_t id = 0;
    MORTISE_RETURN_IF_ERROR(
        Call(context, verb, arguments, std::tie(id, results...)));
    return Sibling(id);
  }

  // Takes ownership of another object in the same peer.
  std::shared_ptr<RemoteObject> Sibling(uint64_t id) const {
    return std::make_shared<RemoteObject>(peer_, id, hang_timeout_ms_);
  }

  // Sends a whole request, for a caller that encodes it itself. `bulk` may be
  // null. `read_results` is called only if the answer is OK.
  absl::Status Send(const Context& context, Stake stake,
                    std::string_view message, Bulk* bulk,
                    absl::FunctionRef<void(Decoder&)> read_results) const;

 private:
  std::shared_ptr<Peer> peer_;
  uint64_t id_;
  int64_t hang_timeout_ms_;
};

using SharedObject = std::shared_ptr<RemoteObject>;

// A remote object that is made again when its peer has gone. Thread-safe.
class Renewable {
 public:
  explicit Renewable(SharedObject object) : object_(std::move(object)) {}

  // Gives the object, after calling `remake` if its peer has gone. Several
  // threads may remake it at once, and one result is kept. `renewed`, if it is
  // given, is set for that thread alone.
  absl::StatusOr<SharedObject> Get(
      absl::FunctionRef<absl::StatusOr<SharedObject>()> remake,
      bool* renewed = nullptr);

 private:
  ForkSafeMutex mutex_;
  SharedObject object_ ABSL_GUARDED_BY(mutex_);
};

// Gives the peer itself, as object 0, and starts a new one if it must.
using Connect = std::function<absl::StatusOr<SharedObject>(const Context&)>;

// These two create an instance in the peer, and give an object that forwards
// calls to it. They keep `connect`, to create it again after a crash.
absl::StatusOr<std::shared_ptr<FileSystem>> CreateRemoteFileSystem(
    const Context& context, Connect connect, const InstanceSpec& spec);
absl::StatusOr<std::shared_ptr<Driver>> CreateRemoteDriver(
    const Context& context, Connect connect, const InstanceSpec& spec);

}  // namespace mortise::host

#endif  // MORTISE_HOST_ISOLATION_PEER_H_
