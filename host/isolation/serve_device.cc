// The answering side of a driver. Only a helper serves devices, so the caller
// is a host. It is trusted to make one call at a time on a device, and not to
// free memory that a call is using.

#include "isolation/server.h"
#include "scratch_allocator.h"

namespace mortise::host {
namespace {

// A kernel with the types of its outputs. Their dtypes are needed to work out
// the size of an output that the kernel allocates during a launch.
struct Prepared final : Kernel {
  Prepared(std::unique_ptr<Kernel> own, std::vector<TensorType> types)
      : kernel(std::move(own)), output_types(std::move(types)) {}

  absl::Status Launch(const Context& context, std::span<const Operand> inputs,
                      std::span<const Operand> outputs,
                      LaunchAllocator& allocator) override {
    return kernel->Launch(context, inputs, outputs, allocator);
  }

  std::unique_ptr<Kernel> kernel;
  std::vector<TensorType> output_types;
};

// Serves a kernel's allocations during one launch, without asking the host. It
// lists the outputs that it has allocated, for the reply.
struct LocalAllocator final : ScratchAllocator {
  LocalAllocator(Device& device, const Prepared& prepared)
      : ScratchAllocator(device), kernel(prepared) {}

  absl::StatusOr<Operand> AllocateOutput(const Context& context, uint64_t index,
                                         const Shape& shape) override {
    MORTISE_ASSIGN_OR_RETURN(
        const uint64_t size,
        ByteSize({kernel.output_types.at(index).dtype, shape}));
    MORTISE_ASSIGN_OR_RETURN(auto memory, device_.Allocate(context, size));
    late.push_back({index, shape});
    return Operand{late_memory.emplace_back(std::move(memory)).get(), 0};
  }

  const Prepared& kernel;
  std::vector<LateOutput> late;
  std::vector<std::shared_ptr<Memory>> late_memory;
};

}  // namespace

absl::StatusOr<Operand> Server::Raise(WireOperand operand) {
  if (operand.first == 0) return Operand();
  auto* memory = FindAs<Memory>(operand.first);
  if (!memory) return Question::Malformed();
  return Operand{memory, operand.second};
}

absl::Status Server::Serve(Driver& driver, Verb verb, Question& question) {
  if (verb == Verb::kEnumerate) {
    MORTISE_ASSIGN_OR_RETURN(const uint64_t count,
                             driver.Enumerate(question.context));
    return question.Answer(count);
  }
  if (verb != Verb::kOpenDevice) return Question::Malformed();
  uint64_t index = 0;
  MORTISE_RETURN_IF_ERROR(question.Read(index));
  MORTISE_ASSIGN_OR_RETURN(const std::shared_ptr<Device> device,
                           driver.Open(question.context, index));
  return AnswerWith(question, device, device->description(),
                    device->compiler() != nullptr);
}

absl::Status Server::Serve(Device& device, Verb verb, Question& question) {
  const Context& context = question.context;
  uint64_t size = 0;
  WireOperand at;
  switch (verb) {
    case Verb::kAllocate: {
      MORTISE_RETURN_IF_ERROR(question.Read(size));
      MORTISE_ASSIGN_OR_RETURN(std::shared_ptr<Memory> memory,
                               device.Allocate(context, size));
      return AnswerWith(question, std::move(memory));
    }
    case Verb::kWriteMemory:
    case Verb::kReadMemory: {
      MORTISE_RETURN_IF_ERROR(question.Read(at, size));
      MORTISE_ASSIGN_OR_RETURN(const Operand operand, Raise(at));
      MORTISE_ASSIGN_OR_RETURN(const auto bytes, question.WindowPart(0, size));
      if (verb == Verb::kWriteMemory)
        return device.Write(context, operand, {bytes.data(), size});
      question.window_count = size;
      return device.Read(context, operand, bytes);
    }
    case Verb::kCopyMemory: {
      WireOperand to;
      MORTISE_RETURN_IF_ERROR(question.Read(at, to, size));
      MORTISE_ASSIGN_OR_RETURN(const Operand source, Raise(at));
      MORTISE_ASSIGN_OR_RETURN(const Operand target, Raise(to));
      return device.Copy(context, source, target, size);
    }
    case Verb::kPrepare: {
      Signature signature;
      MORTISE_RETURN_IF_ERROR(question.Read(signature));
      MORTISE_ASSIGN_OR_RETURN(auto kernel, device.Prepare(context, signature));
      return AnswerWith(question, std::make_shared<Prepared>(
                                      std::move(kernel), signature.outputs));
    }
    case Verb::kLaunch:
      return Launch(device, question);
    case Verb::kSynchronize:
      return device.Synchronize(context);
    case Verb::kMemoryStats: {
      MORTISE_ASSIGN_OR_RETURN(const MemoryStats stats,
                               device.GetMemoryStats(context));
      return question.Answer(stats);
    }
    case Verb::kPrecision: {
      MORTISE_ASSIGN_OR_RETURN(const Precision precision,
                               device.GetPrecision(context));
      return question.Answer(precision);
    }
    case Verb::kNewBlob: {
      MORTISE_RETURN_IF_ERROR(question.Read(size));
      auto blob = std::make_shared<Blob>();
      blob->bytes.reserve(size);
      return AnswerWith(question, std::move(blob));
    }
    default:
      return device.compiler() ? Serve(*device.compiler(), verb, question)
                               : Question::Malformed();
  }
}

absl::Status Server::Serve(Blob& blob, Verb verb, Question& question) {
  uint64_t start = 0;
  uint64_t size = 0;
  MORTISE_RETURN_IF_ERROR(question.Read(start, size));
  MORTISE_ASSIGN_OR_RETURN(const auto part, question.WindowPart(0, size));
  if (verb == Verb::kAppendToBlob && start == blob.bytes.size()) {
    blob.bytes.append(part.data(), size);
  } else if (verb == Verb::kReadBlob && start <= blob.bytes.size()) {
    question.window_count = blob.bytes.copy(part.data(), size, start);
  } else {
    return Question::Malformed();
  }
  return absl::OkStatus();
}

absl::StatusOr<Graph> Server::TakeGraph(uint64_t blob_id) {
  auto* blob = FindAs<Blob>(blob_id);
  if (!blob) return Question::Malformed();
  const std::string bytes = std::exchange(blob->bytes, {});
  std::vector<WireValue> values;
  Graph graph;
  if (!Decoder(bytes)(values, graph.nodes, graph.inputs, graph.outputs)
           .ok_and_done()) {
    return Question::Malformed();
  }
  graph.values.reserve(values.size());
  for (WireValue& value : values) {
    MORTISE_ASSIGN_OR_RETURN(const Operand constant, Raise(value.constant));
    graph.values.push_back({std::move(value.type),
                            static_cast<Graph::Kind>(value.kind), constant});
  }
  return graph;
}

absl::Status Server::Serve(Compiler& compiler, Verb verb, Question& question) {
  const Context& context = question.context;
  uint64_t id = 0;
  switch (verb) {
    case Verb::kSelect: {
      MORTISE_RETURN_IF_ERROR(question.Read(id));
      MORTISE_ASSIGN_OR_RETURN(const Graph graph, TakeGraph(id));
      MORTISE_ASSIGN_OR_RETURN(const std::vector<bool> marks,
                               compiler.Select(context, graph));
      return question.Answer(std::string(marks.begin(), marks.end()));
    }
    case Verb::kCompile:
    case Verb::kLoad:
      return Compile(compiler, verb, question);
    case Verb::kIdentify: {
      MORTISE_ASSIGN_OR_RETURN(const std::string identity,
                               compiler.Identify(context));
      return question.Answer(identity);
    }
    case Verb::kSave: {
      MORTISE_RETURN_IF_ERROR(question.Read(id));
      const auto* kernel = static_cast<Prepared*>(FindAs<Kernel>(id));
      if (!kernel) return Question::Malformed();
      const auto blob = std::make_shared<Blob>();
      MORTISE_ASSIGN_OR_RETURN(blob->bytes,
                               compiler.Save(context, *kernel->kernel));
      return AnswerWith(question, blob, blob->bytes.size());
    }
    default:
      return Question::Malformed();
  }
}

absl::Status Server::Compile(Compiler& compiler, Verb verb,
                             Question& question) {
  uint64_t graph_id = 0;
  uint64_t saved_id = 0;
  MORTISE_RETURN_IF_ERROR(question.Read(graph_id, saved_id));
  MORTISE_ASSIGN_OR_RETURN(const Graph graph, TakeGraph(graph_id));
  const auto* saved = FindAs<Blob>(saved_id);
  if (verb == Verb::kLoad && !saved) return Question::Malformed();
  MORTISE_ASSIGN_OR_RETURN(
      Compiled compiled,
      saved ? compiler.Load(question.context, graph, saved->bytes)
            : compiler.Compile(question.context, graph));
  std::vector<TensorType> outputs;
  outputs.reserve(graph.outputs.size());
  for (const uint64_t value : graph.outputs)
    outputs.push_back(graph.values.at(value).type);
  return AnswerWith(question,
                    std::make_shared<Prepared>(std::move(compiled.kernel),
                                               std::move(outputs)),
                    compiled.held_bytes, compiled.overwritten);
}

absl::Status Server::Launch(Device& device, Question& question) {
  uint64_t id = 0;
  std::vector<WireOperand> wire[2];
  MORTISE_RETURN_IF_ERROR(question.Read(id, wire[0], wire[1]));
  auto* kernel = static_cast<Prepared*>(FindAs<Kernel>(id));
  if (!kernel) return Question::Malformed();
  std::vector<Operand> operands[2];
  for (const int side : {0, 1}) {
    for (const WireOperand& operand : wire[side]) {
      MORTISE_ASSIGN_OR_RETURN(operands[side].emplace_back(), Raise(operand));
    }
  }
  LocalAllocator allocator(device, *kernel);
  MORTISE_RETURN_IF_ERROR(
      kernel->Launch(question.context, operands[0], operands[1], allocator));
  for (size_t i = 0; i < allocator.late.size(); ++i) {
    MORTISE_ASSIGN_OR_RETURN(allocator.late[i].memory,
                             Add(allocator.late_memory[i]));
  }
  return question.Answer(allocator.late);
}

}  // namespace mortise::host
