// The compiler under test as a case sees it. Functions that give no status fail
// the case when the plugin fails.

#ifndef MORTISE_CONFORMANCE_SUITES_GRAPH_GRAPH_BENCH_H_
#define MORTISE_CONFORMANCE_SUITES_GRAPH_GRAPH_BENCH_H_

#include <optional>
#include <span>
#include <vector>

#include "suites/graph/constants.h"
#include "suites/graph/generator.h"

namespace mortise::conformance {

// A random graph, of which the compiler has marked enough to be compiled.
struct Draft {
  Problem whole;
  std::vector<bool> marks;
};

// What a case wants of its random graphs.
struct Demand {
  int count;           // With --quick.
  int full_times = 3;  // How many times as many a full run has.
  std::span<const Family> families = Families();  // They take turns.
  int rounds = 1;
  // Whether the constants differ between the rounds, as the inputs do.
  bool new_constants = false;
  bool nans = false;   // Whether the inputs have some.
  bool large = false;  // Whether a few are large, unless with --quick.
};

class GraphBench {
 public:
  // It skips the case if the device has no compiler.
  explicit GraphBench(Trial& trial);

  Trial& trial() const { return bench_.trial(); }
  Bench& bench() { return bench_; }
  Oracle& oracle() { return oracle_; }
  Compiler& compiler() const { return *bench_.device().compiler(); }
  const Repertoire& repertoire();

  // It skips the case if the compiler marks nothing of the graphs that it
  // draws. They depend only on the seed and on the compiler's marks. A slow
  // compiler gets fewer: it stops after a third of the case's time limit.
  void ForEachDraft(const Demand& demand,
                    absl::FunctionRef<void(const Draft&)> visit);

  // Gives the nodes that are marked with the constants of every round.
  std::vector<bool> Select(const Problem& problem);
  Compiled Compile(const Problem& problem, Constants& constants,
                   size_t round = 0);
  // Launches a kernel of the problem with guards, and gives what came of it.
  Launched Launch(const Compiled& compiled, const Problem& problem,
                  size_t round, std::string_view step,
                  bool out_of_memory = false);
  // Compares the graph's outputs with the reference's.
  void ExpectRight(const Problem& problem, size_t round,
                   std::vector<Array> outputs, std::string_view step);
  // Does both, and checks that the constants are untouched.
  void ExpectLaunch(const Compiled& compiled, const Problem& problem,
                    const Constants& constants, size_t round,
                    std::string_view step);

 private:
  Round DrawRound(const Recipe& recipe, const Demand& demand,
                  const Round* first);

  Bench bench_;
  Oracle oracle_;
  int factor_bits_ = kFloat32Bits;
  std::optional<Repertoire> repertoire_;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_GRAPH_GRAPH_BENCH_H_
