// The device scaffold:0. As generated its memory is the host's, and each call
// finishes its work before it returns: put calls to your driver in their place.
// The host expands an op that has no kernel here into simpler ones, and runs on
// the CPU the primitives that are left. The contract is in mortise/device.h.

#include <algorithm>
#include <cmath>
#include <new>
// BEGIN --graph
#include <optional>
// END --graph

// BEGIN --graph
#include "mortise/sdk/graph.h"
// END --graph
#include "mortise/sdk/plugin.h"

namespace {

using namespace mortise;

constexpr uint64_t kLargestAllocation = uint64_t{1} << 30;

struct Bytes final : Memory {
  std::unique_ptr<char[]> data;
};

template <typename T = char>
T* At(Operand operand) {
  return reinterpret_cast<T*>(static_cast<Bytes*>(operand.memory)->data.get() +
                              operand.offset);
}

// Applies a function to each element of a float32 tensor.
class MapKernel final : public Kernel {
 public:
  MapKernel(const Signature& signature, float (*function)(float))
      : count_(ElementCount(signature.inputs[0].shape)), function_(function) {}

  absl::Status Launch(const Context&, std::span<const Operand> inputs,
                      std::span<const Operand> outputs,
                      LaunchAllocator&) override {
    const float* x = At<float>(inputs[0]);
    std::transform(x, x + count_, At<float>(outputs[0]), function_);
    return absl::OkStatus();
  }

 private:
  int64_t count_;
  float (*function_)(float);
};

// BEGIN --graph
// A small compiler for float32 MatMul, Add, Mul and Relu. Its code is a list of
// steps: put your own in their place. The contract is in mortise/graph.h.

// One loop over the elements of `output`. Each starts as an element of `input`,
// or of input times `factor`, and passes through the stages without being
// stored on the way. Tensors are named by their indices in the graph's values.
struct Step {
  struct Stage {
    float (*function)(float, float);
    std::optional<uint64_t> operand{};
  };
  uint64_t input;
  uint64_t output;
  std::vector<Stage> stages{};
  std::optional<uint64_t> factor{};
  bool by_columns = false;  // Whether each column of `factor` is contiguous.
  std::vector<float> packed{};  // If not empty, it stands in for `factor`.
};

// Makes steps of the nodes. An element-wise node joins the step before it, if
// it alone needs that step's output.
std::vector<Step> Fuse(const Graph& graph) {
  std::vector<int> uses(graph.values.size());
  for (const uint64_t value : graph.outputs) ++uses[value];
  for (const Graph::Node& node : graph.nodes) {
    for (const uint64_t value : node.inputs) ++uses[value];
  }
  std::vector<Step> steps;
  for (const auto& [op, inputs, outputs] : graph.nodes) {
    uint64_t a = inputs.front();
    uint64_t b = inputs.back();
    if (op.name == "MatMul") {
      steps.push_back(
          {a, outputs[0], {}, b, *op.Find<int64_t>("transpose_b") == 1});
      continue;
    }
    if (!steps.empty() && steps.back().output == b) std::swap(a, b);
    if (steps.empty() || steps.back().output != a || uses[a] > 1 ||
        graph.values[a].type != graph.values[outputs[0]].type) {
      steps.push_back({a, outputs[0]});
    }
    Step& step = steps.back();
    step.output = outputs[0];
    if (op.name == "Add") {
      step.stages.push_back({[](float x, float y) { return x + y; }, b});
    } else if (op.name == "Mul") {
      step.stages.push_back({[](float x, float y) { return x * y; }, b});
    } else {
      // This Relu keeps a NaN, as the op must.
      step.stages.push_back({[](float x, float) { return x < 0 ? 0 : x; }});
    }
  }
  return steps;
}

struct GraphKernel final : Kernel {
  absl::Status Launch(const Context& context, std::span<const Operand> inputs,
                      std::span<const Operand> outputs,
                      LaunchAllocator& allocator) override {
    MORTISE_ASSIGN_OR_RETURN(const Operand block,
                             allocator.AllocateScratch(context, scratch.size));
    std::vector<float*> at;
    for (const Graph::Value& value : graph.values) {
      at.push_back(value.kind == Graph::kConstant ? At<float>(value.constant)
                                                  : nullptr);
    }
    for (size_t i = 0; i < steps.size(); ++i) {
      at[steps[i].output] =
          At<float>({block.memory, block.offset + scratch.offsets[i]});
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      at[graph.inputs[i]] = At<float>(inputs[i]);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      at[graph.outputs[i]] = At<float>(outputs[i]);
    }
    for (const Step& step : steps) {
      MORTISE_RETURN_IF_ERROR(context.Check());
      Run(step, at);
    }
    return absl::OkStatus();
  }

  void Run(const Step& step, const std::vector<float*>& at) const {
    const auto element = [&](uint64_t value, int64_t i) {
      return at[value][i % counts[value]];
    };
    const auto product = [&](int64_t i) {
      const int64_t depth = graph.values[step.input].type.shape.back();
      const int64_t width = graph.values[step.output].type.shape.back();
      const float* row = at[step.input] + i / width * depth;
      const float* b =
          step.packed.empty() ? at[*step.factor] : step.packed.data();
      const bool by_columns = step.by_columns || !step.packed.empty();
      const int64_t start = i % width * (by_columns ? depth : 1);
      const int64_t stride = by_columns ? 1 : width;
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += double{row[k]} * b[start + k * stride];
      return static_cast<float>(sum);
    };
    for (int64_t i = 0; i < counts[step.output]; ++i) {
      float x = step.factor ? product(i) : element(step.input, i);
      for (const auto& [function, operand] : step.stages) {
        x = function(x, operand ? element(*operand, i) : 0);
      }
      at[step.output][i] = x;
    }
  }

  Graph graph;                  // A copy, since the host only lends its own.
  std::vector<int64_t> counts;  // Of each value's elements.
  std::vector<Step> steps;
  ScratchPlan scratch;  // It has a buffer for each step's output.
};

// Makes a kernel and lays out its memory. `fill` gives each packed factor its
// content.
Compiled Build(const Graph& graph, absl::FunctionRef<void(Step&)> fill) {
  auto kernel = std::make_unique<GraphKernel>();
  kernel->graph = graph;
  std::vector<int64_t>& counts = kernel->counts;
  for (const Graph::Value& value : graph.values) {
    counts.push_back(ElementCount(value.type.shape));
  }
  std::vector<Step>& steps = kernel->steps = Fuse(graph);
  std::vector<uint64_t> last_step(counts.size());  // That needs each value.
  for (uint64_t i = 0; i < steps.size(); ++i) {
    last_step[steps[i].input] = last_step[steps[i].output] = i;
    if (steps[i].factor) last_step[*steps[i].factor] = i;
    for (const Step::Stage& stage : steps[i].stages) {
      if (stage.operand) last_step[*stage.operand] = i;
    }
  }
  // Of each input and output, among a launch's inputs or outputs.
  std::vector<int64_t> position(counts.size(), -1);
  for (const auto* list : {&graph.inputs, &graph.outputs}) {
    for (int64_t i = 0; i < std::ssize(*list); ++i) position[(*list)[i]] = i;
  }

  Compiled compiled;
  compiled.overwritten.assign(graph.outputs.size(), Compiled::kNoInput);
  std::vector<Lifetime> buffers;
  for (uint64_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    const int64_t output = position[step.output];
    buffers.push_back({output < 0 ? counts[step.output] * sizeof(float) : 0, i,
                       last_step[step.output]});
    if (step.factor) {
      // A constant is laid out by columns once, and not at each launch.
      if (graph.values[*step.factor].kind == Graph::kConstant &&
          !step.by_columns) {
        step.packed.resize(counts[*step.factor]);
        fill(step);
        compiled.held_bytes += step.packed.size() * sizeof(float);
      }
    } else if (output >= 0 &&
               graph.values[step.input].kind == Graph::kDonated &&
               last_step[step.input] == i &&
               counts[step.input] == counts[step.output]) {
      // The step reads each element before it writes it, and no later step
      // needs the input.
      compiled.overwritten[output] = position[step.input];
    }
  }
  kernel->scratch = PlanScratch(buffers);
  compiled.kernel = std::move(kernel);
  return compiled;
}

class GraphCompiler final : public Compiler {
 public:
  // Marks only what it knows. The host runs the other nodes op by op.
  absl::StatusOr<std::vector<bool>> Select(const Context&,
                                           const Graph& graph) override {
    std::vector<bool> marks;
    for (const Graph::Node& node : graph.nodes) {
      marks.push_back(Knows(graph.SignatureOf(node)));
    }
    return marks;
  }

  absl::StatusOr<Compiled> Compile(const Context&,
                                   const Graph& graph) override {
    return Build(graph, [&](Step& step) {
      const Graph::Value& factor = graph.values[*step.factor];
      const int64_t depth = factor.type.shape[0];
      const int64_t width = factor.type.shape[1];
      const float* b = At<float>(factor.constant);
      for (int64_t i = 0; i < depth * width; ++i) {
        step.packed[i % width * depth + i / width] = b[i];
      }
    });
  }

  // The host may keep on disk what Save gives. Change this text whenever Load
  // would no longer understand those bytes.
  absl::StatusOr<std::string> Identify(const Context&) override {
    return "factors by columns, version 1";
  }

  // Only the packed factors are saved, since Load gets the graph again.
  absl::StatusOr<std::string> Save(const Context&, Kernel& kernel) override {
    std::string saved;
    for (const Step& step : static_cast<GraphKernel&>(kernel).steps) {
      saved.append(reinterpret_cast<const char*>(step.packed.data()),
                   step.packed.size() * sizeof(float));
    }
    return saved;
  }

  absl::StatusOr<Compiled> Load(const Context&, const Graph& graph,
                                std::string_view saved) override {
    size_t taken = 0;
    Compiled compiled = Build(graph, [&](Step& step) {
      taken += saved.copy(reinterpret_cast<char*>(step.packed.data()),
                          step.packed.size() * sizeof(float), taken);
    });
    if (saved.size() == compiled.held_bytes) return compiled;
    return Error(MORTISE_DATA_LOSS, "the saved kernel is not of this graph");
  }

 private:
  static bool Knows(const Signature& signature) {
    const auto& [op, inputs, outputs] = signature;
    if (inputs.empty() || inputs[0].dtype != kFloat32) return false;
    for (const int64_t transposed : {0, 1}) {
      if (op ==
          Op{"MatMul", {{"transpose_a", 0}, {"transpose_b", transposed}}}) {
        return inputs[1].shape.size() == 2;
      }
    }
    // Run can broadcast an operand only by repeating all of it, as for a bias.
    const auto repeats = [&whole = outputs[0].shape](const TensorType& type) {
      const auto first =
          std::ranges::find_if(type.shape, [](int64_t n) { return n != 1; });
      return std::equal(first, type.shape.end(),
                        whole.end() - (type.shape.end() - first));
    };
    return (op == Op{"Add"} || op == Op{"Mul"} || op == Op{"Relu"}) &&
           std::ranges::all_of(inputs, repeats);
  }
};

// END --graph
// The host makes one call at a time, so there is no lock.
class Hardware final : public Device {
 public:
  std::string description() const override { return "The scaffold device"; }

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(const Context&,
                                                   uint64_t size) override {
    auto memory = std::make_unique<Bytes>();
    if (size <= kLargestAllocation) {
      memory->data.reset(new (std::nothrow) char[size]);
    }
    if (memory->data) return memory;
    return Error(MORTISE_RESOURCE_EXHAUSTED, "no memory for ", size,
                 " bytes; a tensor may have 1 GiB at most");
  }

  absl::Status Write(const Context&, Operand to,
                     std::string_view data) override {
    std::copy(data.begin(), data.end(), At(to));
    return absl::OkStatus();
  }

  absl::Status Read(const Context&, Operand from,
                    std::span<char> data) override {
    std::copy_n(At(from), data.size(), data.begin());
    return absl::OkStatus();
  }

  absl::Status Copy(const Context& context, Operand from, Operand to,
                    uint64_t size) override {
    return Write(context, to, {At(from), size});
  }

  // Takes only what it knows. The host has checked that the shapes fit.
  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(
      const Context&, const Signature& signature) override {
    const auto is = [&](const char* name) {
      return signature.op == Op{name} && signature.inputs[0].dtype == kFloat32;
    };
    if (is("Neg")) {
      return std::make_unique<MapKernel>(signature, [](float x) { return -x; });
    }
    if (is("Exp")) return std::make_unique<MapKernel>(signature, expf);
    return Error(MORTISE_UNIMPLEMENTED, "no kernel for ",
                 ToString(signature.op));
  }

  absl::Status Synchronize(const Context&) override { return absl::OkStatus(); }
  // BEGIN --graph

  Compiler* compiler() override { return &compiler_; }

 private:
  GraphCompiler compiler_;
  // END --graph
};

class HardwareDriver final : public Driver {
 public:
  absl::StatusOr<uint64_t> Enumerate(const Context&) override { return 1; }

  absl::StatusOr<std::unique_ptr<Device>> Open(const Context&,
                                               uint64_t /*index*/) override {
    return std::make_unique<Hardware>();
  }
};

}  // namespace

MORTISE_PLUGIN("com.example.scaffold", "0.1.0", "The scaffold device",
               Offer::Of<HardwareDriver>("scaffold"))
