// Defects of graph compilers in their marks, their memory and their launches.

#include <algorithm>

#include "compiling.h"
#include "ops/definitions.h"

namespace mortise::broken {
namespace {

using Marks = absl::StatusOr<std::vector<bool>>;

// It stops marking the last node once it has compiled something.
class Fickle final : public StepCompiler {
 public:
  using StepCompiler::StepCompiler;

  Marks Select(const Context& context, const Graph& graph) override {
    Marks marks = StepCompiler::Select(context, graph);
    if (compiled_) marks->back() = false;
    return marks;
  }
  absl::StatusOr<Compiled> Compile(const Context& context,
                                   const Graph& graph) override {
    compiled_ = true;
    return StepCompiler::Compile(context, graph);
  }

 private:
  bool compiled_ = false;
};

// It marks Relu by its name alone.
class Credulous final : public StepCompiler {
 public:
  using StepCompiler::StepCompiler;

  Marks Select(const Context& context, const Graph& graph) override {
    Marks marks = StepCompiler::Select(context, graph);
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      if (graph.nodes[i].op.name == "Relu") (*marks)[i] = true;
    }
    return marks;
  }
};

// It marks an addition after another node, and cannot compile one without it.
class Inseparable final : public StepCompiler {
 public:
  using StepCompiler::StepCompiler;

  Marks Select(const Context& context, const Graph& graph) override {
    Marks marks = StepCompiler::Select(context, graph);
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      if (IsLoneAddition(graph, graph.nodes[i])) (*marks)[i] = false;
    }
    return marks;
  }
  absl::StatusOr<Compiled> Compile(const Context& context,
                                   const Graph& graph) override {
    for (const Graph::Node& node : graph.nodes) {
      if (IsLoneAddition(graph, node)) {
        return Error(MORTISE_UNIMPLEMENTED, "no node to fuse an addition into");
      }
    }
    return StepCompiler::Compile(context, graph);
  }

 private:
  static bool IsLoneAddition(const Graph& graph, const Graph::Node& node) {
    return node.op.name.ends_with("Add") &&
           graph.values[node.inputs[0]].kind != Graph::kComputed;
  }
};

// It frees a value's buffer after the first node that uses it.
class Hasty final : public StepCompiler {
 public:
  using StepCompiler::StepCompiler;

 protected:
  std::vector<Lifetime> LifetimesOf(const Graph& graph) const override {
    std::vector<Lifetime> lifetimes = StepCompiler::LifetimesOf(graph);
    for (uint64_t step = 0; step < graph.nodes.size(); ++step) {
      for (const uint64_t value : graph.nodes[step].inputs) {
        if (std::ranges::count(graph.outputs, value) > 0) continue;
        lifetimes[value].last = std::min(lifetimes[value].last, step);
      }
    }
    return lifetimes;
  }
};

// A node writes straight over the donated input, whoever still needs that.
class OverwritesEarly final : public StepCompiler {
 public:
  using StepCompiler::StepCompiler;

 protected:
  std::vector<Lifetime> LifetimesOf(const Graph& graph) const override {
    std::vector<Lifetime> lifetimes = StepCompiler::LifetimesOf(graph);
    for (const Graph::Node& node : graph.nodes) {
      if ((node.op.name == "Sub" || node.op.name == "Add") &&
          std::ranges::count(graph.outputs, node.outputs[0]) > 0) {
        lifetimes[node.outputs[0]].size = 0;
      }
    }
    return lifetimes;
  }
};

// A compiler that does something more after each launch.
class Intercepting : public StepCompiler {
 public:
  explicit Intercepting(Device& device)
      : StepCompiler(device, {.donation = false, .identity = ""}) {}

  absl::StatusOr<Compiled> Compile(const Context& context,
                                   const Graph& graph) override {
    MORTISE_ASSIGN_OR_RETURN(Compiled compiled,
                             StepCompiler::Compile(context, graph));
    compiled.kernel =
        std::make_unique<Intercepted>(*this, graph, std::move(compiled.kernel));
    return compiled;
  }

 protected:
  struct Call {
    const Graph& graph;
    std::span<const Operand> inputs;
    std::span<const Operand> outputs;
    absl::Status status;  // Of the real launch.
  };
  // Gives the status of the launch.
  virtual absl::Status AfterLaunch(const Call& call) = 0;

 private:
  class Intercepted final : public Kernel {
   public:
    Intercepted(Intercepting& compiler, Graph graph,
                std::unique_ptr<Kernel> kernel)
        : compiler_(compiler),
          graph_(std::move(graph)),
          kernel_(std::move(kernel)) {}

    absl::Status Launch(const Context& context, std::span<const Operand> inputs,
                        std::span<const Operand> outputs,
                        LaunchAllocator& allocator) override {
      return compiler_.AfterLaunch(
          {graph_, inputs, outputs,
           kernel_->Launch(context, inputs, outputs, allocator)});
    }

   private:
    Intercepting& compiler_;
    Graph graph_;
    std::unique_ptr<Kernel> kernel_;
  };
};

// It takes a donated input for scratch memory, and does not declare that.
class Scribbling final : public Intercepting {
 public:
  using Intercepting::Intercepting;

 protected:
  absl::Status AfterLaunch(const Call& call) override {
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      const Graph::Value& input = call.graph.values[call.graph.inputs[i]];
      if (input.kind != Graph::kDonated) continue;
      MORTISE_RETURN_IF_ERROR(device().Write(
          {}, call.inputs[i], std::string(*ByteSize(input.type), '\0')));
    }
    return call.status;
  }
};

// It packs a constant in the constant's own memory, after the first launch.
class PacksInPlace final : public Intercepting {
 public:
  using Intercepting::Intercepting;

 protected:
  absl::Status AfterLaunch(const Call& call) override {
    for (const Graph::Value& value : call.graph.values) {
      if (value.kind != Graph::kConstant || !IsFloat(value.type.dtype))
        continue;
      MORTISE_RETURN_IF_ERROR(device().Write(
          {}, value.constant, std::string(*ByteSize(value.type), '\0')));
    }
    return call.status;
  }
};

// It hides every failure that has this code.
template <mortise_code Code>
class Uncomplaining final : public Intercepting {
 public:
  using Intercepting::Intercepting;

 protected:
  absl::Status AfterLaunch(const Call& call) override {
    return CodeOf(call.status) == Code ? absl::OkStatus() : call.status;
  }
};

// It keeps the scratch memory of each launch until the device is closed.
class Hoarding final : public Intercepting {
 public:
  using Intercepting::Intercepting;

 protected:
  absl::Status AfterLaunch(const Call& call) override {
    MORTISE_ASSIGN_OR_RETURN(hoard_.emplace_back(), device().Allocate({}, 256));
    return call.status;
  }

 private:
  std::vector<std::unique_ptr<Memory>> hoard_;
};

// The output of the last launch, until somebody waits for it.
struct Pending {
  Device* device = nullptr;
  Operand output{};
  uint64_t size = 0;
} pending;

class Remembering final : public Intercepting {
 public:
  using Intercepting::Intercepting;

 protected:
  absl::Status AfterLaunch(const Call& call) override {
    pending = {&device(), call.outputs[0],
               *ByteSize(call.graph.values[call.graph.outputs[0]].type)};
    return call.status;
  }
};

// Releasing a kernel drops a launch that nobody has waited for.
void DropWorkAtRelease() {
  CompileWith<Remembering>();
  offered.device.synchronize = [](auto... all) {
    pending = {};
    return ExportedDeviceTable()->synchronize(all...);
  };
  offered.device.release_kernel = [](auto... all) {
    if (const Pending lost = std::exchange(pending, {}); lost.device) {
      lost.device->Write({}, lost.output, std::string(lost.size, '\0'))
          .IgnoreError();
    }
    ExportedDeviceTable()->release_kernel(all...);
  };
}

}  // namespace

std::vector<Variant> CompilerVariants() {
  return {
      {"marks_change", "reference", "graph/select/stable", Rule::kGraphSelect,
       CompileWith<Fickle>},
      {"marks_by_name", "reference", "graph/select/unknown", Rule::kGraphSelect,
       CompileWith<Credulous>},
      {"needs_neighbours", "reference", "graph/parts", Rule::kGraphCompile,
       CompileWith<Inseparable>},
      {"buffer_reused_early", "reference", "graph/random/chains",
       Rule::kGraphValues, CompileWith<Hasty>},
      {"donation_overwritten_early", "reference", "graph/donation",
       Rule::kGraphDonation, CompileWith<OverwritesEarly>},
      {"donation_undeclared", "reference", "graph/random/updates",
       Rule::kGraphDonation, CompileWith<Scribbling>},
      {"constant_overwritten", "reference", "graph/launches",
       Rule::kGraphConstants, CompileWith<PacksInPlace>},
      {"graph_takes_bad_data", "reference", "graph/bad-data",
       Rule::kGraphValues,
       CompileWith<Uncomplaining<MORTISE_INVALID_ARGUMENT>>},
      {"graph_hides_lack_of_memory", "reference", "graph/no-memory",
       Rule::kAllocate, CompileWith<Uncomplaining<MORTISE_RESOURCE_EXHAUSTED>>},
      {"release_drops_queued_work", "reference", "graph/release/queued",
       Rule::kQueueOrder, DropWorkAtRelease},
      {"graph_hoards_memory", "reference", "graph/release/memory",
       Rule::kNoLeak, CompileWith<Hoarding>},
      {"graph_leaks", "reference", "graph/release/leaks", Rule::kNoLeak,
       CompileWith<Hoarding>}};
}

}  // namespace mortise::broken
