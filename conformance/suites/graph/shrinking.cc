#include "suites/graph/shrinking.h"

#include <algorithm>
#include <chrono>
#include <optional>

#include "expect.h"

namespace mortise::conformance {
namespace {

// A slow compiler must not turn a failure into a time-out.
constexpr std::chrono::seconds kLongestShrinking(20);

class Shrinker {
 public:
  using Check = absl::FunctionRef<void(const Problem&)>;

  Shrinker(Problem problem, Breach breach, Check check)
      : problem_(std::move(problem)),
        breach_(std::move(breach)),
        check_(check) {}

  [[noreturn]] void Run() {
    for (bool shrunk = true; shrunk;) {
      shrunk = DropOutputs();
      shrunk |= DropNodes(LooseEnds::kBecomeOutputs);
      shrunk |= DropNodes(LooseEnds::kAreDropped);
    }
    DropDonations();
    breach_.step += Cat(", on ", Describe(problem_));
    throw breach_;
  }

 private:
  // Takes the candidate for the problem if it breaks the same rule.
  bool Adopt(Problem candidate) {
    if (candidate.graph.nodes.empty() ||
        std::chrono::steady_clock::now() > deadline_) {
      return false;
    }
    try {
      check_(candidate);
    } catch (const Breach& breach) {
      if (breach.rule != breach_.rule) return false;
      breach_ = breach;
      problem_ = std::move(candidate);
      return true;
    }
    return false;
  }

  bool DropOutputs() {
    bool shrunk = false;
    for (int64_t i = std::ssize(problem_.graph.outputs); i-- > 0;) {
      // A cut also merges the outputs that are views of one value.
      if (i >= std::ssize(problem_.graph.outputs)) continue;
      Problem fewer = problem_;
      fewer.graph.outputs.erase(fewer.graph.outputs.begin() + i);
      shrunk |= Adopt(Cut(fewer, std::vector(fewer.graph.nodes.size(), true)));
    }
    return shrunk;
  }

  bool DropNodes(LooseEnds loose_ends) {
    bool shrunk = false;
    for (size_t i = problem_.graph.nodes.size(); i-- > 0;) {
      std::vector<bool> keep(problem_.graph.nodes.size(), true);
      if (i >= keep.size()) continue;
      keep[i] = false;
      shrunk |= Adopt(Cut(problem_, keep, loose_ends));
    }
    return shrunk;
  }

  // A launch that is right without a donation breaks the rule about those.
  void DropDonations() {
    for (ValueId id = 0; id < problem_.graph.values.size(); ++id) {
      if (problem_.graph.values[id].kind != Graph::kDonated) continue;
      Problem kept = problem_;
      kept.graph.values[id].kind = Graph::kInput;
      Adopt(std::move(kept));
    }
    if (!breach_.rule && std::chrono::steady_clock::now() <= deadline_ &&
        std::ranges::count(problem_.graph.values, Graph::kDonated,
                           &Graph::Value::kind) > 0) {
      breach_.rule = Rule::kGraphDonation;
    }
  }

  Problem problem_;
  Breach breach_;
  Check check_;
  std::chrono::steady_clock::time_point deadline_ =
      std::chrono::steady_clock::now() + kLongestShrinking;
};

}  // namespace

void CheckAndShrink(const Problem& problem,
                    absl::FunctionRef<void(const Problem&)> check) {
  if (problem.graph.nodes.empty()) return;
  try {
    check(problem);
  } catch (const Breach& breach) {
    Shrinker(problem, breach, check).Run();
  }
}

}  // namespace mortise::conformance
