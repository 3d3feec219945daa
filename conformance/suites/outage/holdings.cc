#include "suites/outage/holdings.h"

#include <thread>

#include "expect.h"
#include "suites/process_tree.h"

namespace mortise::conformance {
namespace {

constexpr const char* kHoldingNames[] = {"open connections", "descriptors",
                                         "threads"};
constexpr int kRepetitions = 20;
// A leak may miss a few, as when something older ends at the same moment.
constexpr int kMostExceptions = 2;
// What has been told to stop may take this long to go.
constexpr std::chrono::milliseconds kSettling(2000);

}  // namespace

Holdings CountHoldings(Relay& relay) {
  const int64_t connections = relay.Look().connections;
  const ProcessTree tree = ReadProcessTree(relay.pid());
  return {connections, std::ssize(tree.descriptors), tree.threads};
}

void ExpectNoPileUp(Relay& relay, absl::FunctionRef<void()> round) {
  round();  // It may leave a pool with fewer connections than it found.
  const Holdings first = CountHoldings(relay);
  Holdings now = first;
  // After n repetitions, a leak has made about n more.
  const auto suspect = [&](int repetitions) -> std::optional<size_t> {
    for (size_t i = 0; i < now.size(); ++i) {
      const int least =
          repetitions - std::min(repetitions / 2, kMostExceptions);
      if (now[i] - first[i] >= least) return i;
    }
    return std::nullopt;
  };
  for (int i = 1; i <= kRepetitions; ++i) {
    round();
    now = CountHoldings(relay);
    if (i > 1 && !suspect(i)) return;
  }
  std::this_thread::sleep_for(kSettling);
  now = CountHoldings(relay);
  if (const std::optional<size_t> i = suspect(kRepetitions)) {
    Fail(Cat("meeting one fault ", kRepetitions, " times"),
         Cat("no growth in ", kHoldingNames[*i]),
         Cat("from ", first[*i], " to ", now[*i]), Rule::kNoLeak);
  }
}

}  // namespace mortise::conformance
