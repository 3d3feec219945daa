#include "compiler.h"

#include <algorithm>
#include <cstring>

#include "ops/definitions.h"

namespace mortise::stepwise {
namespace {

// The offset of a value that is not in scratch memory.
constexpr uint64_t kElsewhere = UINT64_MAX;

uint64_t SizeOf(const Graph& graph, uint64_t value) {
  return *ByteSize(graph.values[value].type);
}

// Whether the host could have made this use of Reshape or Bitcast.
bool IsKnownView(const Signature& signature) {
  const OpDefinition& definition = *FindOp(signature.op.name);
  const absl::StatusOr<Op> op = CompleteAttributes(definition, signature.op);
  return op.ok() && Infer(definition, *op, signature.inputs).ok();
}

class Steps final : public Kernel {
 public:
  // There is a kernel for each node. That of a view is null.
  Steps(Device& device, Graph graph, ScratchPlan plan,
        std::vector<std::unique_ptr<Kernel>> kernels)
      : device_(device),
        graph_(std::move(graph)),
        plan_(std::move(plan)),
        kernels_(std::move(kernels)) {}

  const ScratchPlan& plan() const { return plan_; }

  absl::Status Launch(const Context& context, std::span<const Operand> inputs,
                      std::span<const Operand> outputs,
                      LaunchAllocator& allocator) override {
    MORTISE_ASSIGN_OR_RETURN(const Operand scratch,
                             allocator.AllocateScratch(context, plan_.size));
    const std::vector<Operand> places = PlaceValues(scratch, inputs, outputs);
    const auto operands_of = [&](const std::vector<uint64_t>& values) {
      std::vector<Operand> operands;
      operands.reserve(values.size());
      for (const uint64_t value : values) operands.push_back(places[value]);
      return operands;
    };
    for (size_t i = 0; i < kernels_.size(); ++i) {
      const Graph::Node& node = graph_.nodes[i];
      const std::vector<Operand> x = operands_of(node.inputs);
      const std::vector<Operand> y = operands_of(node.outputs);
      MORTISE_RETURN_IF_ERROR(
          kernels_[i] ? kernels_[i]->Launch(context, x, y, allocator)
                      : device_.Copy(context, x[0], y[0],
                                     SizeOf(graph_, node.inputs[0])));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const uint64_t value = graph_.outputs[i];
      if (plan_.offsets[value] == kElsewhere) continue;
      MORTISE_RETURN_IF_ERROR(device_.Copy(context, places[value], outputs[i],
                                           SizeOf(graph_, value)));
    }
    return absl::OkStatus();
  }

 private:
  // Gives the operand of each value.
  std::vector<Operand> PlaceValues(Operand scratch,
                                   std::span<const Operand> inputs,
                                   std::span<const Operand> outputs) const {
    std::vector<Operand> places(graph_.values.size(), scratch);
    for (size_t i = 0; i < inputs.size(); ++i) {
      places[graph_.inputs[i]] = inputs[i];
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      places[graph_.outputs[i]] = outputs[i];
    }
    for (size_t i = 0; i < places.size(); ++i) {
      if (graph_.values[i].kind == Graph::kConstant) {
        places[i] = graph_.values[i].constant;
      } else if (plan_.offsets[i] != kElsewhere) {
        places[i] = {scratch.memory, scratch.offset + plan_.offsets[i]};
      }
    }
    return places;
  }

  Device& device_;
  Graph graph_;
  ScratchPlan plan_;
  std::vector<std::unique_ptr<Kernel>> kernels_;
};

}  // namespace

bool StepCompiler::Wants(const Context& context,
                         const Signature& signature) const {
  const std::string& name = signature.op.name;
  if (switches_.except.contains(name)) return false;
  if (!switches_.only.empty() && !switches_.only.contains(name)) return false;
  for (const TensorType& output : signature.outputs) {
    if (!IsKnown(output.shape)) return false;
  }
  return IsView(signature.op) ? IsKnownView(signature)
                              : device_.Prepare(context, signature).ok();
}

absl::StatusOr<std::vector<bool>> StepCompiler::Select(const Context& context,
                                                       const Graph& graph) {
  std::vector<bool> marks;
  marks.reserve(graph.nodes.size());
  for (const Graph::Node& node : graph.nodes) {
    marks.push_back(Wants(context, graph.SignatureOf(node)));
  }
  return marks;
}

std::vector<int64_t> StepCompiler::Overwritten(const Graph& graph) const {
  std::vector<int64_t> overwritten(graph.outputs.size(), Compiled::kNoInput);
  for (size_t i = 0; switches_.donation && i < graph.inputs.size(); ++i) {
    const Graph::Value& input = graph.values[graph.inputs[i]];
    if (input.kind != Graph::kDonated) continue;
    for (size_t k = 0; k < overwritten.size(); ++k) {
      if (overwritten[k] == Compiled::kNoInput &&
          graph.values[graph.outputs[k]].type == input.type) {
        overwritten[k] = static_cast<int64_t>(i);
        break;
      }
    }
  }
  return overwritten;
}

std::vector<Lifetime> StepCompiler::LifetimesOf(const Graph& graph) const {
  std::vector<Lifetime> lifetimes(graph.values.size());
  for (uint64_t step = 0; step < graph.nodes.size(); ++step) {
    const Graph::Node& node = graph.nodes[step];
    for (const uint64_t value : node.inputs) lifetimes[value].last = step;
    for (const uint64_t value : node.outputs) {
      lifetimes[value] = {SizeOf(graph, value), step, step};
    }
  }
  const std::vector<int64_t> overwritten = Overwritten(graph);
  for (size_t i = 0; i < overwritten.size(); ++i) {
    Lifetime& lifetime = lifetimes[graph.outputs[i]];
    lifetime.last = graph.nodes.size();
    if (overwritten[i] == Compiled::kNoInput) lifetime.size = 0;
  }
  return lifetimes;
}

absl::StatusOr<Compiled> StepCompiler::Assemble(const Context& context,
                                                const Graph& graph,
                                                ScratchPlan plan) const {
  std::vector<std::unique_ptr<Kernel>> kernels;
  for (const Graph::Node& node : graph.nodes) {
    if (switches_.failing.contains(node.op.name)) {
      return Error(MORTISE_INTERNAL, "the compiler stumbled over ",
                   node.op.name);
    }
    kernels.emplace_back();
    if (IsView(node.op)) continue;
    MORTISE_ASSIGN_OR_RETURN(kernels.back(),
                             device_.Prepare(context, graph.SignatureOf(node)));
  }
  return Compiled{std::make_unique<Steps>(device_, graph, std::move(plan),
                                          std::move(kernels)),
                  switches_.held_bytes, Overwritten(graph)};
}

absl::StatusOr<Compiled> StepCompiler::Compile(const Context& context,
                                               const Graph& graph) {
  const std::vector<Lifetime> lifetimes = LifetimesOf(graph);
  ScratchPlan plan = PlanScratch(lifetimes);
  for (size_t i = 0; i < lifetimes.size(); ++i) {
    if (lifetimes[i].size == 0) plan.offsets[i] = kElsewhere;
  }
  return Assemble(context, graph, std::move(plan));
}

absl::StatusOr<std::string> StepCompiler::Identify(const Context&) {
  if (switches_.identity.empty()) return std::string();
  return Cat(switches_.identity, switches_.donation ? "" : ", no donation");
}

// What is saved is the plan: the offset of each value, and then the size.
absl::StatusOr<std::string> StepCompiler::Save(const Context&, Kernel& kernel) {
  ScratchPlan plan = static_cast<Steps&>(kernel).plan();
  plan.offsets.push_back(plan.size);
  return std::string(reinterpret_cast<const char*>(plan.offsets.data()),
                     plan.offsets.size() * sizeof(uint64_t));
}

absl::StatusOr<Compiled> StepCompiler::Load(const Context& context,
                                            const Graph& graph,
                                            std::string_view saved) {
  ScratchPlan plan{std::vector<uint64_t>(graph.values.size() + 1)};
  if (switches_.load_fails ||
      saved.size() != plan.offsets.size() * sizeof(uint64_t)) {
    return Error(MORTISE_DATA_LOSS, "the saved plan does not fit the graph");
  }
  std::memcpy(plan.offsets.data(), saved.data(), saved.size());
  plan.size = plan.offsets.back();
  plan.offsets.pop_back();
  return Assemble(context, graph, std::move(plan));
}

}  // namespace mortise::stepwise
