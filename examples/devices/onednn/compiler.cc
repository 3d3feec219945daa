#include "compiler.h"

#include <map>

namespace onednn {
namespace {

// oneDNN keeps the constants that it has packed in one cache, under their
// addresses, and never drops one by itself. But once a kernel is released, the
// memory of its constants may hold other values: see [graph-constants]. Setting
// the capacity empties the cache, and the kernels that are left pack again.
void ForgetPackedConstants() {
  constexpr size_t kNoLimitInMib = size_t{1} << 30;
  dnnl_graph_set_constant_tensor_cache_capacity(dnnl_cpu, kNoLimitInMib);
}

// A compiled partition, with the tensors that it reads and writes.
struct Step {
  dnnl::graph::compiled_partition code;
  std::vector<LogicalTensor> inputs;
  std::vector<LogicalTensor> outputs;
};

// Runs a graph's partitions in order. Tensors are named by their ids.
struct Program final : Kernel {
  explicit Program(const dnnl::engine& its_engine)
      : engine(its_engine), stream(its_engine) {}
  ~Program() override {
    if (has_constants) ForgetPackedConstants();
  }

  absl::Status Launch(const Context& context, std::span<const Operand> inputs,
                      std::span<const Operand> outputs,
                      LaunchAllocator& allocator) override {
    MORTISE_ASSIGN_OR_RETURN(const Operand block,
                             allocator.AllocateScratch(context, scratch.size));
    for (size_t i = 0; i < scratch_ids.size(); ++i) {
      addresses[scratch_ids[i]] = At(block) + scratch.offsets[i];
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      addresses[input_ids[i]] = At(inputs[i]);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      addresses[output_ids[i]] = At(outputs[i]);
    }
    for (const Step& step : steps) {
      MORTISE_RETURN_IF_ERROR(context.Check());
      step.code.execute(stream, Bind(step.inputs), Bind(step.outputs));
    }
    stream.wait();
    return absl::OkStatus();
  }

  std::vector<dnnl::graph::tensor> Bind(
      const std::vector<LogicalTensor>& ports) const {
    std::vector<dnnl::graph::tensor> tensors;
    tensors.reserve(ports.size());
    for (const LogicalTensor& port : ports) {
      tensors.emplace_back(port, engine, addresses[port.get_id()]);
    }
    return tensors;
  }

  dnnl::engine engine;
  dnnl::stream stream;
  std::vector<Step> steps;
  std::vector<void*> addresses;  // By id.
  std::vector<uint64_t> input_ids;
  std::vector<uint64_t> output_ids;
  std::vector<uint64_t> scratch_ids;  // In the order of the plan's offsets.
  ScratchPlan scratch;
  std::map<uint64_t, float> numbers;
  bool has_constants = false;
};

}  // namespace

OneDnnCompiler::OneDnnCompiler() {
  // The host keeps kernels, under a budget, so oneDNN need not keep them too.
  dnnl::graph::set_compiled_partition_cache_capacity(0);
  ForgetPackedConstants();  // This also switches that cache on.
}

absl::StatusOr<std::vector<bool>> OneDnnCompiler::Select(const Context&,
                                                         const Graph& graph) {
  Translation translation(graph);
  std::vector<bool> marks;
  marks.reserve(graph.nodes.size());
  for (const Graph::Node& node : graph.nodes) {
    marks.push_back(translation.Add(node));
  }
  return marks;
}

// oneDNN reports a failure by an exception, which the SDK turns into a status.
absl::StatusOr<Compiled> OneDnnCompiler::Compile(const Context& context,
                                                 const Graph& graph) {
  Translation translation(graph);
  for (const Graph::Node& node : graph.nodes) {
    if (!translation.Add(node)) {
      return Error(MORTISE_UNIMPLEMENTED, "no code for ", ToString(node.op));
    }
  }
  auto program = std::make_unique<Program>(engine_);
  program->input_ids = graph.inputs;
  program->output_ids = graph.outputs;
  std::vector<bool> is_output(translation.tensor_count());
  for (const uint64_t id : graph.outputs) is_output[id] = true;

  // The tensors that pass between partitions are in scratch memory. They are
  // row-major: where oneDNN may choose, it can get axes of size 1 wrong.
  std::map<uint64_t, Lifetime> passed;
  for (const dnnl::graph::partition& partition : translation.Partition()) {
    MORTISE_RETURN_IF_ERROR(context.Check());
    const uint64_t now = program->steps.size();
    Step& step = program->steps.emplace_back();
    step.inputs = partition.get_input_ports();
    step.outputs = partition.get_output_ports();
    step.code = partition.compile(step.inputs, step.outputs, engine_);
    for (const LogicalTensor& port : step.inputs) {
      if (passed.contains(port.get_id())) passed[port.get_id()].last = now;
    }
    for (const LogicalTensor& port : step.outputs) {
      if (is_output[port.get_id()]) continue;
      passed[port.get_id()] = {port.get_mem_size(), now, now};
    }
  }
  std::vector<Lifetime> buffers;
  for (const auto& [id, lifetime] : passed) {
    program->scratch_ids.push_back(id);
    buffers.push_back(lifetime);
  }
  program->scratch = PlanScratch(buffers);

  program->addresses.resize(translation.tensor_count());
  program->numbers = translation.numbers();
  for (auto& [id, number] : program->numbers) program->addresses[id] = &number;
  // oneDNN does not say what it holds. Most of it is the code of the
  // partitions, and a packed copy of the constants.
  constexpr uint64_t kBytesPerStep = 64 << 10;
  uint64_t held_bytes = program->steps.size() * kBytesPerStep;
  for (uint64_t id = 0; id < graph.values.size(); ++id) {
    const Graph::Value& value = graph.values[id];
    if (value.kind != Graph::kConstant) continue;
    program->addresses[id] = At(value.constant);
    program->has_constants = true;
    held_bytes += *ByteSize(value.type);
  }
  return Compiled{std::move(program), held_bytes};
}

}  // namespace onednn
