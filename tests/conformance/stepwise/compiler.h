// A small graph compiler for tests. Its kernels run a graph one node after
// another, with the kernels that another device prepares.

#ifndef MORTISE_TESTS_CONFORMANCE_STEPWISE_COMPILER_H_
#define MORTISE_TESTS_CONFORMANCE_STEPWISE_COMPILER_H_

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "mortise/sdk/graph.h"

namespace mortise::stepwise {

struct Switches {
  std::set<std::string> only{};     // If not empty, it marks no other op.
  std::set<std::string> except{};   // It never marks these ops.
  std::set<std::string> failing{};  // A graph with one of these fails.
  bool donation = true;             // Whether outputs overwrite inputs.
  std::string identity = "1";       // Empty for a compiler that saves nothing.
  bool load_fails = false;
  uint64_t held_bytes = 0;  // What it reports for each kernel.
};

// It marks the views, and each node of known shapes that the device has a
// kernel for. An output overwrites the first free donated input of its type.
// The broken variants derive from it.
class StepCompiler : public Compiler {
 public:
  explicit StepCompiler(Device& device, Switches switches = {})
      : device_(device), switches_(std::move(switches)) {}
  virtual ~StepCompiler() = default;

  absl::StatusOr<std::vector<bool>> Select(const Context& context,
                                           const Graph& graph) override;
  absl::StatusOr<Compiled> Compile(const Context& context,
                                   const Graph& graph) override;
  absl::StatusOr<std::string> Identify(const Context& context) override;
  absl::StatusOr<std::string> Save(const Context& context,
                                   Kernel& kernel) override;
  absl::StatusOr<Compiled> Load(const Context& context, const Graph& graph,
                                std::string_view saved) override;

 protected:
  Device& device() const { return device_; }

  // Gives the steps in which each value needs scratch memory. The size is 0 for
  // a value that has an operand of its own. An output that overwrites an input
  // stays in scratch memory until all nodes have run.
  virtual std::vector<Lifetime> LifetimesOf(const Graph& graph) const;

 private:
  bool Wants(const Context& context, const Signature& signature) const;
  std::vector<int64_t> Overwritten(const Graph& graph) const;
  absl::StatusOr<Compiled> Assemble(const Context& context, const Graph& graph,
                                    ScratchPlan plan) const;

  Device& device_;
  Switches switches_;
};

using CompilerFactory = std::function<std::unique_ptr<StepCompiler>(Device&)>;

// Gives a driver whose devices are those of `base`, each with a compiler.
std::unique_ptr<Driver> WithCompiler(std::unique_ptr<Driver> base,
                                     CompilerFactory make);

}  // namespace mortise::stepwise

#endif  // MORTISE_TESTS_CONFORMANCE_STEPWISE_COMPILER_H_
