// A bounded pool of connections to one server, which survives a drop and a
// fork.

#ifndef MORTISE_SDK_CONNECTION_POOL_H_
#define MORTISE_SDK_CONNECTION_POOL_H_

#include <functional>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "mortise/sdk/context.h"
#include "mortise/sdk/status.h"

namespace mortise {

// What a pool needs of a connection. Derive from one of the two kinds below.
// The destructor closes it, and must not wait for the server. A forked child
// never calls or destroys a connection of its parent's.
class Connection {
 public:
  virtual ~Connection() = default;

  // Gives false once the server has closed the connection, or it has failed. It
  // must not wait. Of a BlockingConnection it is asked only between calls.
  virtual bool IsOpen() = 0;
};

// The connection of a client library that blocks. It serves one call at a time,
// which the pool runs by RunInterruptibly. After a call that was interrupted,
// gave UNAVAILABLE or threw, the pool closes it.
class BlockingConnection : public Connection {
 public:
  // Makes the call that another thread is in return soon, as shutting its
  // socket down does.
  virtual void Interrupt() = 0;
};

// A connection that serves any number of threads at once, each of which watches
// its own context. Interrupting one call need not harm the others, so the pool
// then only doubts the connection. It gives it no new work unless the server is
// heard from within half a second.
class MultiplexedConnection : public Connection {
 public:
  // Gives whether the server has been heard from since `moment`, or owes no
  // reply. It waits for that as long as `context` allows.
  virtual bool AnswersSince(const Context& context,
                            Context::Clock::time_point moment) = 0;
};

namespace internal {

// A connection's place in a pool.
struct PoolSlot;

// What ConnectionPool does, for any type of connection.
class UntypedPool {
 public:
  using Connect = std::function<absl::StatusOr<std::unique_ptr<Connection>>(
      const Context&)>;
  using Work = absl::FunctionRef<absl::Status(Connection&)>;

  UntypedPool(int limit, bool blocking, Connect connect);
  ~UntypedPool();

  absl::Status Run(const Context& context, Work work, bool repeatable,
                   std::shared_ptr<PoolSlot>* used);
  static absl::Status RunOn(const Context& context,
                            const std::shared_ptr<PoolSlot>& slot, Work work);
  static bool IsInherited(const PoolSlot& slot);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace internal

// Runs calls on up to `limit` connections of the type C. A call takes an idle
// connection, or else makes one, or else shares one that is multiplexed, or
// else waits as long as its context allows. Connections are made one at a time,
// since servers turn a burst of them away. One that the server has closed is
// replaced, and a forked child starts with none. Thread-safe.
template <typename C>
class ConnectionPool {
 public:
  // It must not call the pool, and gives UNAVAILABLE if the connection fails.
  using Work = absl::FunctionRef<absl::Status(C&)>;

  // Stands for the connection on which a server's handle was opened. On another
  // connection the same handle may name another file, so use a handle through
  // its pin alone. A pin does not keep other calls from its connection, and
  // must not outlive the pool.
  class Pin {
   public:
    // Runs `work` on that connection. Once that is lost, and in a forked child,
    // it gives UNAVAILABLE.
    absl::Status Run(const Context& context, Work work) const {
      return internal::UntypedPool::RunOn(context, slot_, Typed{work});
    }

    // Whether the connection belongs to the parent of this process.
    bool inherited() const {
      return slot_ && internal::UntypedPool::IsInherited(*slot_);
    }

   private:
    friend class ConnectionPool;
    std::shared_ptr<internal::PoolSlot> slot_;
  };

  // `connect` gives a StatusOr<unique_ptr<C>>, and honours its context.
  template <typename Connect>
  ConnectionPool(int limit, Connect connect)
      : pool_(limit, std::is_base_of_v<BlockingConnection, C>,
              std::move(connect)) {
    static_assert(std::is_base_of_v<BlockingConnection, C> !=
                  std::is_base_of_v<MultiplexedConnection, C>);
  }

  // Runs `work` at most once. If that succeeds, `pin` is set to its connection.
  absl::Status Run(const Context& context, Work work, Pin* pin = nullptr) {
    return pool_.Run(context, Typed{work}, false, pin ? &pin->slot_ : nullptr);
  }

  // The same, for work that does no harm when it is done twice. A connection
  // can die unseen while it is idle, so if one that was not made for this call
  // fails, the work runs again on another.
  absl::Status RunRepeatable(const Context& context, Work work,
                             Pin* pin = nullptr) {
    return pool_.Run(context, Typed{work}, true, pin ? &pin->slot_ : nullptr);
  }

 private:
  struct Typed {
    Work work;
    absl::Status operator()(Connection& connection) const {
      return work(static_cast<C&>(connection));
    }
  };

  internal::UntypedPool pool_;
};

}  // namespace mortise

#endif  // MORTISE_SDK_CONNECTION_POOL_H_
