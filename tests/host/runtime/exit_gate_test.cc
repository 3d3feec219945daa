// A process exits while other threads use devices. Each case is a fresh
// process, in which no library has been used yet.

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <iostream>

#include "support/testing.h"

namespace mortise {
namespace {

// It is never destroyed, so that threads may go on using it.
struct Work {
  explicit Work(const char* name)
      : place(Must(host.OpenPlace(kForever, name))) {}

  Tensor Ones(const Integers& shape) const {
    return Must(place.Run(
        kForever,
        {"Fill", {{"shape", shape}, {"dtype", "float32"}, {"value", 1.0}}},
        {}));
  }

  const Host host = NewHost();
  const Place place;
  const Tensor matrix = Ones({200, 200});
  std::atomic<int> started = 0;
};

// Exits once the other thread has begun so many products.
void ExitDuringProducts(const char* place, int count) {
  static Work& work = *new Work(place);
  std::thread([] {
    // An exit that is slow lets the thread go, with an error.
    do {
      ++work.started;
    } while (
        work.place.Run(kForever, {"MatMul"}, {work.matrix, work.matrix}).ok());
  }).detach();
  alarm(300);  // In case the thread has failed.
  while (work.started < count) std::this_thread::yield();
  // This lets the thread get well into its product.
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  std::exit(7);
}

class Exit : public ::testing::Test {
 protected:
  Exit() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
  const ::testing::ExitedWithCode cleanly_{7};
};

TEST_F(Exit, IsCleanDuringTheFirstProductOrALaterOne) {
  // It runs after oneDNN's own, and gives the thread time to crash.
  const auto linger = [] {
    std::atexit(
        [] { std::this_thread::sleep_for(std::chrono::milliseconds(50)); });
  };
  for (const char* place : {"cpu:0", "parallel(cpu:0,cpu:1)"}) {
    for (const int count : {1, 3}) {
      EXPECT_EXIT((linger(), ExitDuringProducts(place, count)), cleanly_, "")
          << place << count;
    }
  }
}

TEST_F(Exit, AHandlerMayStillUseADeviceThatHasWorkers) {
  const auto run = [] {
    static Work& work = *new Work("parallel(cpu:0,cpu:1)");
    std::atexit([] {
      const Tensor large = work.Ones({1 << 20});
      Must(work.place.Run(kForever, {"Add"}, {large, large}));
    });
    std::exit(7);
  };
  EXPECT_EXIT(run(), cleanly_, "");
}

TEST_F(Exit, AWorkerThatAHandlerWaitsForMayReadButNotCompute) {
  const auto run = [] {
    static Work& work = *new Work("cpu:0");
    std::atexit([] {
      std::thread([] {
        const auto sum = work.place.Run(kForever, {"Sum"}, {work.matrix});
        std::cerr << sum.status().message() << "; read "
                  << Must(work.matrix.Read<float>(kForever)).at(0);
      }).join();
    });
    std::exit(7);
  };
  EXPECT_EXIT(run(), cleanly_, "the process is exiting; read 1");
}

}  // namespace
}  // namespace mortise
