#include "mortise/sdk/connection_pool.h"

#include <poll.h>
#include <sys/socket.h>

#include <latch>
#include <set>

#include "base/descriptor.h"
#include "mortise/sdk/interruptible.h"
#include "support/testing.h"

namespace mortise {
namespace {

// The connection of a library that blocks. docs/remote-stores.md quotes it.
class Line final : public BlockingConnection {
 public:
  explicit Line(int socket) : socket_(socket) {}
  ~Line() override {
    shutdown(socket_, SHUT_RDWR);  // A forked child may have the socket too.
    close(socket_);
  }

  void Interrupt() override { shutdown(socket_, SHUT_RDWR); }

  // An idle socket has something to read only if the server has closed it.
  bool IsOpen() override {
    pollfd watched{socket_, POLLIN, 0};
    return poll(&watched, 1, 0) == 0;
  }

  // Like many libraries, this takes an interruption for the end of its input.
  absl::Status Receive() const {
    char byte = 0;
    return recv(socket_, &byte, 1, 0) < 0 ? absl::UnavailableError("lost")
                                          : absl::OkStatus();
  }

 private:
  const int socket_;
};

// Makes connections, and holds their other ends.
class Exchange {
 public:
  absl::StatusOr<std::unique_ptr<Line>> Connect() {
    int ends[2];
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    const std::lock_guard lock(mutex_);
    ends_.emplace_back(ends[0]);
    return std::make_unique<Line>(ends[1]);
  }
  void HangUp() {
    for (const Descriptor& end : ends_) shutdown(end.get(), SHUT_RDWR);
  }
  size_t made() const { return ends_.size(); }
  size_t open() const {
    return std::ranges::count_if(ends_, [](const Descriptor& end) {
      pollfd watched{end.get(), POLLIN, 0};
      return poll(&watched, 1, 0) == 0;
    });
  }

 private:
  std::mutex mutex_;
  std::vector<Descriptor> ends_;
};

Context Briefly() {
  return Context().WithTimeout(std::chrono::milliseconds(30));
}

constexpr auto kNothing = [](Connection&) { return absl::OkStatus(); };

class BlockingPool : public ::testing::Test {
 protected:
  Exchange exchange_;
  ConnectionPool<Line> pool_{
      2, [this](const Context&) { return exchange_.Connect(); }};
  ConnectionPool<Line>::Pin pin_;
};

TEST_F(BlockingPool, GivesEachThreadAConnectionToItselfWithinTheLimit) {
  std::mutex mutex;
  std::set<Line*> busy;
  OnThreads(8, [&](int) {
    for (int i = 0; i < 10; ++i) {
      EXPECT_OK(pool_.Run({}, [&](Line& line) {
        std::unique_lock lock(mutex);
        EXPECT_TRUE(busy.insert(&line).second);
        lock.unlock();
        poll(nullptr, 0, 1);
        lock.lock();
        busy.erase(&line);
        return absl::OkStatus();
      }));
    }
  });
  EXPECT_EQ(exchange_.made(), 2);
}

TEST_F(BlockingPool, MakesAThreadWaitNoLongerThanItsContextAllows) {
  std::latch busy(2);
  std::atomic<bool> cancelled = false;
  OnThreads(3, [&](int thread) {
    if (thread == 0) {
      busy.wait();
      EXPECT_ERROR(pool_.Run(Briefly(), kNothing), DEADLINE_EXCEEDED);
      cancelled = true;
      return;
    }
    const auto block = [&](Line& line) {
      busy.count_down();
      return line.Receive();
    };
    EXPECT_ERROR(pool_.Run(Context(&cancelled), block), CANCELLED);
  });
  // Neither of the interrupted connections is kept.
  EXPECT_EQ(exchange_.open(), 0);
  EXPECT_OK(pool_.Run({}, kNothing));
  EXPECT_EQ(exchange_.made(), 3);
}

TEST_F(BlockingPool, ReplacesAClosedConnectionButNotForItsPins) {
  Line* first = nullptr;
  const auto note = [&](Line& line) {
    if (!first) first = &line;
    EXPECT_EQ(first, &line);
    return absl::OkStatus();
  };
  Must(pool_.Run({}, note, &pin_));
  EXPECT_OK(pin_.Run({}, note));
  exchange_.HangUp();
  EXPECT_OK(pool_.Run({}, kNothing));
  EXPECT_EQ(exchange_.made(), 2);
  EXPECT_ERROR(pin_.Run({}, kNothing), UNAVAILABLE, "open it again");
}

TEST_F(BlockingPool, KeepsAConnectionThroughARefusalButNotAFailure) {
  const auto fail = [&](absl::Status status) {
    EXPECT_EQ(pool_.Run({}, [&](Line&) { return status; }), status);
    return exchange_.open();
  };
  EXPECT_EQ(fail(absl::NotFoundError("no such file")), 1);
  EXPECT_EQ(fail(absl::UnavailableError("lost")), 0);
  const auto raise = [](Line&) -> absl::Status { throw std::bad_alloc(); };
  EXPECT_THROW(pool_.Run({}, raise).IgnoreError(), std::bad_alloc);
  EXPECT_EQ(exchange_.made(), 2);
  EXPECT_EQ(exchange_.open(), 0);
}

TEST_F(BlockingPool, RepeatsWorkOnlyOnceAndOnlyAfterAnOldConnection) {
  int runs = 0;
  const auto fail = [&](Line&) {
    ++runs;
    return absl::UnavailableError("lost");
  };
  EXPECT_ERROR(pool_.RunRepeatable({}, fail), UNAVAILABLE);
  EXPECT_EQ(runs, 1);
  Must(pool_.Run({}, kNothing));
  EXPECT_ERROR(pool_.RunRepeatable({}, fail), UNAVAILABLE);
  EXPECT_EQ(runs, 3);
}

TEST(ForkedPool, LeavesTheParentsConnectionsAlone) {
  Exchange exchange;
  std::optional<ConnectionPool<Line>> pool;
  pool.emplace(1, [&](const Context&) { return exchange.Connect(); });
  ConnectionPool<Line>::Pin pin;
  Must(pool->Run({}, kNothing, &pin));
  EXPECT_TRUE(InChild([&] {
    EXPECT_TRUE(pin.inherited());
    EXPECT_ERROR(pin.Run({}, kNothing), UNAVAILABLE);
    EXPECT_OK(pool->Run({}, kNothing));
    EXPECT_EQ(exchange.made(), 2);
    pin = {};
    pool.reset();
    EXPECT_EQ(exchange.open(), 1);
  }));
  EXPECT_OK(pin.Run({}, kNothing));
}

struct Trunk final : MultiplexedConnection {
  explicit Trunk(const std::atomic<bool>* answers) : answers(answers) {}
  bool IsOpen() override { return true; }
  bool AnswersSince(const Context& context,
                    Context::Clock::time_point) override {
    while (!*answers && context.Check().ok()) poll(nullptr, 0, 5);
    return *answers;
  }
  const std::atomic<bool>* answers;
};

class MultiplexedPool : public ::testing::Test {
 protected:
  ConnectionPool<Trunk> NewPool(int limit) {
    return {limit,
            [this](const Context&) -> absl::StatusOr<std::unique_ptr<Trunk>> {
              EXPECT_EQ(++connecting_, 1);
              while (held_) poll(nullptr, 0, 1);
              --connecting_;
              if (++attempts_ > allowed_) return absl::UnavailableError("no");
              return std::make_unique<Trunk>(&answers_);
            }};
  }

  static void Interrupt(ConnectionPool<Trunk>& pool) {
    EXPECT_ERROR(pool.Run({}, [](Trunk&) { return absl::CancelledError(""); }),
                 CANCELLED);
  }

  // Has this many calls under way at the same moment.
  static void Crowd(ConnectionPool<Trunk>& pool, int calls) {
    std::latch all(calls);
    OnThreads(calls, [&](int) {
      EXPECT_OK(pool.Run({}, [&](Trunk&) {
        all.arrive_and_wait();
        return absl::OkStatus();
      }));
    });
  }

  std::atomic<int> connecting_ = 0;
  std::atomic<int> attempts_ = 0;
  int allowed_ = INT32_MAX;
  std::atomic<bool> held_ = false;
  std::atomic<bool> answers_ = true;
};

TEST_F(MultiplexedPool, SharesConnectionsBetweenThreads) {
  auto pool = NewPool(2);
  Crowd(pool, 8);
  EXPECT_LE(attempts_, 2);
}

TEST_F(MultiplexedPool, MakesThreadsShareWhatTheServerAllows) {
  allowed_ = 1;
  auto pool = NewPool(4);
  Must(pool.Run({}, kNothing));
  Crowd(pool, 4);
  EXPECT_GE(attempts_, 2);
}

TEST_F(MultiplexedPool, GivesThreadsThatWaitedTheFailureOfOneAttempt) {
  allowed_ = 0;
  held_ = true;
  auto pool = NewPool(4);
  // The pool asks the context before each look, so a second question shows that
  // this thread has begun to wait.
  struct Waiter {
    std::atomic<bool>* held;
    int questions = 0;
  } waiter{&held_};
  mortise_call call{};
  call.self = &waiter;
  call.deadline_ns = MORTISE_NO_DEADLINE;
  call.check = [](const mortise_call* call) -> mortise_code {
    auto* waiter = static_cast<Waiter*>(call->self);
    if (++waiter->questions == 2) *waiter->held = false;
    return MORTISE_OK;
  };
  OnThreads(2, [&](int thread) {
    while (thread == 1 && connecting_ == 0) poll(nullptr, 0, 1);
    EXPECT_ERROR(pool.Run(thread ? Context(&call) : Context(), kNothing),
                 UNAVAILABLE);
  });
  EXPECT_EQ(attempts_, 1);
  allowed_ = 2;
  EXPECT_OK(pool.Run({}, kNothing));
}

TEST_F(MultiplexedPool, ReusesAnInterruptedConnectionOnlyIfTheServerAnswers) {
  auto pool = NewPool(2);
  ConnectionPool<Trunk>::Pin pin;
  Interrupt(pool);
  Must(pool.Run({}, kNothing, &pin));
  EXPECT_EQ(attempts_, 1);

  answers_ = false;
  Interrupt(pool);
  EXPECT_OK(pool.Run({}, kNothing));
  EXPECT_EQ(attempts_, 2);
  EXPECT_OK(pin.Run({}, kNothing));
}

TEST_F(MultiplexedPool, ClosesASilentConnectionToMakeRoom) {
  auto pool = NewPool(1);
  ConnectionPool<Trunk>::Pin pin;
  Must(pool.Run({}, kNothing, &pin));
  answers_ = false;
  Interrupt(pool);
  EXPECT_OK(pool.Run({}, kNothing));
  EXPECT_ERROR(pin.Run({}, kNothing), UNAVAILABLE);
}

TEST(Interruptible, RepeatsAnInterruptionThatCameBeforeItsThreadWaited) {
  std::atomic<bool> cancelled = false;
  std::atomic<int> interruptions = 0;
  const auto work = [&] {
    cancelled = true;
    while (interruptions < 2) poll(nullptr, 0, 1);
    return absl::OkStatus();
  };
  const Context context(&cancelled);
  EXPECT_ERROR(RunInterruptibly(context, work, [&] { ++interruptions; }),
               CANCELLED);
}

}  // namespace
}  // namespace mortise
