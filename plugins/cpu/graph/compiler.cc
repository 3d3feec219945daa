#include "graph/compiler.h"

#include <chrono>
#include <cmath>

#include "graph/epilogues.h"
#include "graph/lowering.h"
#include "graph/placement.h"
#include "kernels.h"
#include "mortise/services.h"

namespace mortise::cpu {
namespace {

// The host shows no lower level unless its program asks for it.
constexpr int32_t kExplaining = MORTISE_LOG_WARNING;

class GraphKernel final : public Kernel {
 public:
  // If there is a `log`, it gets the steps now, and their times at the end.
  GraphKernel(std::vector<std::unique_ptr<graph::Step>> steps,
              graph::Placement placement, bool is_large, Allocator& allocator,
              Workers& workers, std::optional<Services> log)
      : steps_(std::move(steps)),
        placement_(std::move(placement)),
        regions_(placement_.homes.size()),
        is_large_(is_large),
        allocator_(allocator),
        workers_(workers),
        log_(log) {
    if (!log_) return;
    times_.resize(steps_.size(), Microseconds(HUGE_VAL));
    log_->Log(kExplaining, DescribeSteps());
  }

  ~GraphKernel() override {
    if (log_ && launches_ > 0) log_->Log(kExplaining, DescribeTimes());
  }

  absl::Status Launch(const Context& context, std::span<const Operand> inputs,
                      std::span<const Operand> outputs,
                      LaunchAllocator& host) override {
    // Scratch memory is not kept, so that all of a device's kernels share it.
    MORTISE_ASSIGN_OR_RETURN(const std::unique_ptr<Block> scratch,
                             allocator_.Allocate(placement_.scratch_bytes));
    for (size_t i = 0; i < regions_.size(); ++i) {
      using graph::Region;
      const graph::Home& home = placement_.homes[i];
      regions_[i] = home.kind == Region::kInput    ? inputs[home.index]
                    : home.kind == Region::kOutput ? outputs[home.index]
                                                   : home.operand;
      if (home.kind == Region::kScratch) regions_[i].memory = scratch.get();
    }
    const Run run{context,    inputs,   outputs,  host,
                  allocator_, workers_, is_large_};
    ++launches_;
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (run.Ended()) return run.Ending();
      const Clock::time_point start = log_ ? Clock::now() : Clock::time_point();
      const absl::Status status = steps_[i]->Execute({run, regions_});
      if (!status.ok()) return WithPrefix(status, steps_[i]->Describe());
      if (log_)
        times_[i] = std::min<Microseconds>(times_[i], Clock::now() - start);
    }
    return absl::OkStatus();
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Microseconds = std::chrono::duration<double, std::micro>;

  std::string DescribeSteps() const {
    std::string text;
    for (const auto& step : steps_) {
      text += Cat(text.empty() ? "" : ", ", step->Describe());
    }
    const auto in_place = std::ranges::count_if(
        placement_.overwritten, [](int64_t input) { return input >= 0; });
    return Cat("steps: ", text,
               "; bytes of scratch: ", placement_.scratch_bytes,
               "; inputs overwritten: ", in_place);
  }

  // Steps of the same ops are added up, and the slowest come first.
  std::string DescribeTimes() const {
    std::map<std::string, Microseconds> totals;
    for (size_t i = 0; i < steps_.size(); ++i) {
      totals[steps_[i]->Describe()] += times_[i];
    }
    std::multimap<Microseconds, std::string, std::greater<>> slowest;
    for (const auto& [ops, time] : totals) slowest.emplace(time, ops);
    std::string text;
    for (const auto& [time, ops] : slowest) {
      text += Cat(text.empty() ? "" : ", ", ops, " ", std::round(time.count()));
    }
    return Cat("least microseconds in ", launches_, " launches: ", text);
  }

  std::vector<std::unique_ptr<graph::Step>> steps_;
  graph::Placement placement_;
  std::vector<Operand> regions_;  // Of the launch at hand.
  bool is_large_;  // Some step has enough work to wake the workers.
  Allocator& allocator_;
  Workers& workers_;
  std::optional<Services> log_;
  int64_t launches_ = 0;
  std::vector<Microseconds> times_;  // The least of each step, for the log.
};

}  // namespace

absl::Status GraphCompiler::CheckNode(const Graph& graph,
                                      const Graph::Node& node) const {
  const Signature signature = graph.SignatureOf(node);
  const Op& op = node.op;
  if (IsView(op)) {
    const std::string_view own = op.name == "Reshape" ? "shape" : "dtype";
    if (std::ranges::all_of(
            op.attributes,
            [&](const Attribute& each) { return each.name == own; }) &&
        HasKernels(signature.inputs[0].dtype) &&
        HasKernels(signature.outputs[0].dtype)) {
      return absl::OkStatus();
    }
  }
  // These two have the host allocate their outputs as they run.
  if (op.name == "Repeat" || op.name == "BooleanMask") {
    return Error(MORTISE_UNIMPLEMENTED, op.name, " sizes its own output");
  }
  return CheckKernel({signature, loops_, workers_.threads()});
}

absl::StatusOr<std::vector<bool>> GraphCompiler::Select(
    const Context& /*context*/, const Graph& graph) {
  std::vector<bool> marks;
  for (const Graph::Node& node : graph.nodes) {
    marks.push_back(CheckNode(graph, node).ok());
  }
  return marks;
}

absl::StatusOr<Compiled> GraphCompiler::Compile(const Context& /*context*/,
                                                const Graph& graph) {
  for (const Graph::Node& node : graph.nodes) {
    MORTISE_RETURN_IF_ERROR(CheckNode(graph, node));
  }
  graph::Schedule schedule(loops_, workers_.threads());
  graph::Lowering::Lower(graph, schedule);
  schedule.Prune();
  graph::AttachEpilogues(schedule);

  Compiled compiled;
  std::vector<std::unique_ptr<graph::Step>> steps;
  for (std::unique_ptr<graph::Step>& step : schedule.steps()) {
    if (!step) continue;
    compiled.held_bytes += step->Finish();
    steps.push_back(std::move(step));
  }
  graph::Placement placement =
      graph::Place(schedule.regions(), steps, graph.outputs.size());
  compiled.held_bytes +=
      placement.homes.size() * (sizeof(graph::Home) + sizeof(Operand));
  const bool is_large = std::ranges::any_of(
      schedule.regions(),
      [](const graph::Region& region) { return region.count >= kLarge; });
  compiled.overwritten = placement.overwritten;
  compiled.kernel =
      std::make_unique<GraphKernel>(std::move(steps), std::move(placement),
                                    is_large, allocator_, workers_, log_);
  return compiled;
}

}  // namespace mortise::cpu
