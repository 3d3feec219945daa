#include "mortise/sdk/connection_pool.h"

#include <cassert>
#include <optional>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/mutex.h"
#include "base/per_process.h"
#include "mortise/sdk/interruptible.h"

namespace mortise::internal {

class ProcessPool;

// The pool's mutex guards the fields that change.
struct PoolSlot {
  ProcessPool* const pool;
  // Null once it is closed, which happens only while it has no calls.
  std::unique_ptr<Connection> connection;
  int calls = 0;
  // When a call on a multiplexed connection ended without its reply.
  std::optional<Context::Clock::time_point> doubted_at{};
  // It stayed silent after that, and now serves only the pins that it has.
  bool set_aside = false;
  const ProcessStamp stamp{};
};

// The connections of one pool in one process. A forked child neither uses nor
// destroys this object, and so its slots last for ever there. Thread-safe.
class ProcessPool {
 public:
  using Slot = std::shared_ptr<PoolSlot>;
  using Clock = Context::Clock;

  ProcessPool(int limit, bool blocking, const UntypedPool::Connect* connect)
      : limit_(limit), blocking_(blocking), connect_(*connect) {}

  absl::Status Run(const Context& context, UntypedPool::Work work,
                   bool repeatable, Slot* used) {
    for (;; repeatable = false) {
      bool is_new = false;
      MORTISE_ASSIGN_OR_RETURN(Slot slot, Take(context, is_new));
      absl::Status status = Serve(context, *slot, work);
      if (status.ok() && used) *used = std::move(slot);
      if (!repeatable || is_new || !absl::IsUnavailable(status)) return status;
      // What ended this connection is likely to have ended the idle ones too.
      slot.reset();
      Closed closed;
      const MutexLock lock(mutex_);
      CloseIf(closed, [](const Slot& each) { return !IsHeld(each); });
    }
  }

  absl::Status RunOn(const Context& context, PoolSlot& slot,
                     UntypedPool::Work work) {
    while (true) {
      MORTISE_RETURN_IF_ERROR(context.Check());
      const MutexLock lock(mutex_);
      if (blocking_ && slot.calls > 0) {
        mutex_.WaitFor(changed_, kGlance);
      } else if (slot.connection && slot.connection->IsOpen()) {
        ++slot.calls;
        break;
      } else {
        return Lost();
      }
    }
    return Serve(context, slot, work);
  }

  static absl::Status Lost() {
    return Error(MORTISE_UNAVAILABLE,
                 "the connection on which it was opened has been lost; open it "
                 "again");
  }

 private:
  // Declared before a lock, so that they are destroyed after it is released.
  using Closed = std::vector<std::unique_ptr<Connection>>;

  static constexpr std::chrono::milliseconds kGlance{20};
  static constexpr std::chrono::milliseconds kTimeToAnswer{500};
  static constexpr std::chrono::seconds kPauseAfterRefusal{5};

  // Whether a pin or a call refers to it.
  static bool IsHeld(const Slot& slot) { return slot.use_count() > 1; }

  // Gives a slot that counts one more call.
  absl::StatusOr<Slot> Take(const Context& context, bool& is_new) {
    std::optional<uint64_t> failures_before;
    while (true) {
      MORTISE_RETURN_IF_ERROR(context.Check());
      Slot slot;
      std::optional<Clock::time_point> doubted_at;
      {
        Closed closed;
        const MutexLock lock(mutex_);
        CloseIf(closed, [](const Slot& each) {
          return (each->set_aside && !IsHeld(each)) ||
                 !each->connection->IsOpen();
        });
        if (!failures_before) failures_before = failures_;
        slot = LeastBusy();
        // Those that have waited for an attempt share its failure. They would
        // otherwise repeat it in turn, a time-out or a wrong password each.
        if (!slot && failures_ != *failures_before) return failure_;
        const bool may_connect =
            !connecting_ && (!slot || Clock::now() >= pause_until_);
        if ((!slot || slot->calls > 0) && may_connect && MakeRoom(closed)) {
          connecting_ = true;
          slot = nullptr;
        } else if (!slot || (blocking_ && slot->calls > 0)) {
          mutex_.WaitFor(changed_, kGlance);
          continue;
        } else {
          ++slot->calls;
          doubted_at = slot->doubted_at;
        }
      }
      if (!slot) {
        MORTISE_ASSIGN_OR_RETURN(slot, Add(context));
        is_new = slot != nullptr;
      } else if (doubted_at && !ClearsDoubt(context, *slot, *doubted_at)) {
        continue;
      }
      if (slot) return slot;
    }
  }

  // Of the slots that take new work. Null if there is none.
  Slot LeastBusy() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Slot best;
    for (const Slot& slot : slots_) {
      if (slot->set_aside || (best && best->calls <= slot->calls)) continue;
      if (blocking_ || slot->connection->IsOpen()) best = slot;
    }
    return best;
  }

  // Gives whether one more connection is within the limit. If need be, it
  // closes one that was set aside, whose pins then fail.
  bool MakeRoom(Closed& closed) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    int excess = static_cast<int>(slots_.size()) + 1 - limit_;
    CloseIf(closed,
            [&](const Slot& each) { return each->set_aside && excess-- > 0; });
    return std::ssize(slots_) < limit_;
  }

  // Closes the slots without calls that meet the condition.
  template <typename Condition>
  void CloseIf(Closed& closed, Condition condition)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::erase_if(slots_, [&](const Slot& slot) {
      if (slot->calls > 0 || !condition(slot)) return false;
      closed.push_back(std::move(slot->connection));
      return true;
    });
  }

  // Connects, for the thread that has set `connecting_`. Gives null if the
  // server allows no further connection, and those that there are must do.
  absl::StatusOr<Slot> Add(const Context& context) {
    const absl::Cleanup let_others_connect = [this] {
      const MutexLock lock(mutex_);
      connecting_ = false;
      changed_.notify_all();
    };
    absl::StatusOr<std::unique_ptr<Connection>> made = connect_(context);
    if (!made.ok()) MORTISE_RETURN_IF_ERROR(context.Check());
    const MutexLock lock(mutex_);
    if (made.ok()) {
      return slots_.emplace_back(new PoolSlot{this, *std::move(made), 1});
    }
    if (LeastBusy()) {
      pause_until_ = Clock::now() + kPauseAfterRefusal;
      return Slot();
    }
    ++failures_;
    return failure_ = made.status();
  }

  // Waits for the server to be heard on a slot that counts this call. If it is
  // not, the call is taken off the slot again.
  bool ClearsDoubt(const Context& context, PoolSlot& slot,
                   Clock::time_point doubted_at) {
    const Clock::time_point limit = doubted_at + kTimeToAnswer;
    const bool answers =
        static_cast<MultiplexedConnection&>(*slot.connection)
            .AnswersSince(context.WithDeadline(limit), doubted_at);
    const MutexLock lock(mutex_);
    if (answers) {
      if (slot.doubted_at == doubted_at) slot.doubted_at.reset();
    } else {
      slot.set_aside |= Clock::now() >= limit;
      --slot.calls;
    }
    return answers;
  }

  // Runs the call that the slot counts, and then takes it off the slot.
  absl::Status Serve(const Context& context, PoolSlot& slot,
                     UntypedPool::Work work) {
    bool answered = false;  // It stays so if the work throws.
    const absl::Cleanup finish = [&] { Finish(slot, answered); };
    Connection& connection = *slot.connection;
    const auto run = [&] { return work(connection); };
    const auto interrupt = [&] {
      static_cast<BlockingConnection&>(connection).Interrupt();
    };
    absl::Status status =
        blocking_ ? RunInterruptibly(context, run, interrupt) : run();
    answered = !absl::IsUnavailable(status) && !absl::IsCancelled(status) &&
               !absl::IsDeadlineExceeded(status);
    return status;
  }

  void Finish(PoolSlot& slot, bool answered) {
    Closed closed;
    const MutexLock lock(mutex_);
    --slot.calls;
    changed_.notify_all();
    if (answered) return;
    if (!slot.doubted_at) slot.doubted_at = Clock::now();
    CloseIf(closed, [&](const Slot& each) {
      return each.get() == &slot && (blocking_ || !slot.connection->IsOpen());
    });
  }

  const int limit_;
  const bool blocking_;
  const UntypedPool::Connect& connect_;

  Mutex mutex_;
  std::condition_variable changed_;
  std::vector<Slot> slots_ ABSL_GUARDED_BY(mutex_);  // All have a connection.
  bool connecting_ ABSL_GUARDED_BY(mutex_) = false;
  // No connection is added to working ones before this.
  Clock::time_point pause_until_ ABSL_GUARDED_BY(mutex_);
  // How many attempts to connect have left the pool with nothing to use, and
  // the error of the last.
  uint64_t failures_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
};

struct UntypedPool::Parts {
  const int limit;
  const bool blocking;
  const Connect connect;
  PerProcess<ProcessPool> pools{};
};

UntypedPool::UntypedPool(int limit, bool blocking, Connect connect)
    : parts_(new Parts{limit, blocking, std::move(connect)}) {
  assert(limit >= 1);
}

UntypedPool::~UntypedPool() = default;

absl::Status UntypedPool::Run(const Context& context, Work work,
                              bool repeatable,
                              std::shared_ptr<PoolSlot>* used) {
  return parts_->pools.Get(parts_->limit, parts_->blocking, &parts_->connect)
      .Run(context, work, repeatable, used);
}

absl::Status UntypedPool::RunOn(const Context& context,
                                const std::shared_ptr<PoolSlot>& slot,
                                Work work) {
  if (!slot || IsInherited(*slot)) return ProcessPool::Lost();
  return slot->pool->RunOn(context, *slot, work);
}

bool UntypedPool::IsInherited(const PoolSlot& slot) {
  return slot.stamp.inherited();
}

}  // namespace mortise::internal
