// Defects in what a graph compiler keeps: of constants, and of saved kernels.

#include <map>

#include "compiling.h"
#include "ops/definitions.h"

namespace mortise::broken {
namespace {

// It "packs" each constant into a copy, which it finds again by `KeyOf` and
// keeps for ever.
template <std::string (*KeyOf)(const Graph& graph, uint64_t value)>
class Packing final : public StepCompiler {
 public:
  explicit Packing(Device& device) : StepCompiler(device, {.identity = ""}) {}

  absl::StatusOr<Compiled> Compile(const Context& context,
                                   const Graph& graph) override {
    Graph packed = graph;
    for (uint64_t i = 0; i < graph.values.size(); ++i) {
      Graph::Value& value = packed.values[i];
      if (value.kind != Graph::kConstant) continue;
      std::unique_ptr<Memory>& copy = copies_[KeyOf(graph, i)];
      if (!copy) {
        const uint64_t size = *ByteSize(value.type);
        MORTISE_ASSIGN_OR_RETURN(copy, device().Allocate(context, size));
        MORTISE_RETURN_IF_ERROR(
            device().Copy(context, value.constant, {copy.get()}, size));
      }
      value.constant = {copy.get()};
    }
    return StepCompiler::Compile(context, packed);
  }

 private:
  std::map<std::string, std::unique_ptr<Memory>> copies_;
};

std::string ByAddress(const Graph& graph, uint64_t value) {
  const Graph::Value& constant = graph.values[value];
  return Cat(reinterpret_cast<uintptr_t>(constant.constant.memory),
             ToString(constant.type));
}

std::string ByPlaceInGraph(const Graph& graph, uint64_t value) {
  std::string key = Cat(value, ToString(graph.values[value].type));
  for (const Graph::Node& node : graph.nodes) key += ToString(node.op);
  return key;
}

// Kernels share a copy of each constant, but count no references: the release
// of any of them wipes it.
class Uncounted final : public StepCompiler {
 public:
  explicit Uncounted(Device& device) : StepCompiler(device, {.identity = ""}) {}

  absl::StatusOr<Compiled> Compile(const Context& context,
                                   const Graph& graph) override {
    Graph packed = graph;
    auto kernel = std::make_unique<Wiping>(device());
    for (uint64_t i = 0; i < graph.values.size(); ++i) {
      Graph::Value& value = packed.values[i];
      if (value.kind != Graph::kConstant) continue;
      const uint64_t size = *ByteSize(value.type);
      std::unique_ptr<Memory>& copy = copies_[ByAddress(graph, i)];
      if (!copy) {
        MORTISE_ASSIGN_OR_RETURN(copy, device().Allocate(context, size));
      }
      MORTISE_RETURN_IF_ERROR(
          device().Copy(context, value.constant, {copy.get()}, size));
      value.constant = {copy.get()};
      kernel->copies.emplace_back(value.constant, size);
    }
    MORTISE_ASSIGN_OR_RETURN(Compiled compiled,
                             StepCompiler::Compile(context, packed));
    kernel->real = std::move(compiled.kernel);
    compiled.kernel = std::move(kernel);
    return compiled;
  }

 private:
  struct Wiping final : Kernel {
    explicit Wiping(Device& owner) : device(owner) {}
    ~Wiping() override {
      for (const auto& [copy, size] : copies) {
        device.Write({}, copy, std::string(size, '\0')).IgnoreError();
      }
    }
    absl::Status Launch(const Context& context, std::span<const Operand> inputs,
                        std::span<const Operand> outputs,
                        LaunchAllocator& allocator) override {
      return real->Launch(context, inputs, outputs, allocator);
    }

    Device& device;
    std::unique_ptr<Kernel> real;
    std::vector<std::pair<Operand, uint64_t>> copies;
  };

  std::map<std::string, std::unique_ptr<Memory>> copies_;
};

// It keeps a product's weights by their address, in the layout of their first
// use. A later product of the same sizes gets them the wrong way round.
class PacksOneWay final : public StepCompiler {
 public:
  explicit PacksOneWay(Device& device)
      : StepCompiler(device, {.identity = ""}) {}

  absl::StatusOr<Compiled> Compile(const Context& context,
                                   const Graph& graph) override {
    Graph packed = graph;
    for (Graph::Node& node : packed.nodes) {
      if (node.op.name != "MatMul") continue;
      Graph::Value& weights = packed.values[node.inputs[1]];
      if (weights.kind != Graph::kConstant) continue;
      auto& flipped = std::get<int64_t>(node.op.attributes.back().value);
      const int64_t first =
          flips_.emplace(weights.constant.memory, flipped).first->second;
      if (std::exchange(flipped, first) == first) continue;
      Shape& shape = weights.type.shape;
      std::swap(shape.back(), shape[shape.size() - 2]);
    }
    return StepCompiler::Compile(context, packed);
  }

 private:
  std::map<Memory*, int64_t> flips_;
};

// It saves the offsets of the constants, and takes them to hold after a load.
class SavesOffsets final : public StepCompiler {
 public:
  using StepCompiler::StepCompiler;

  absl::StatusOr<Compiled> Compile(const Context& context,
                                   const Graph& graph) override {
    offsets_.clear();
    for (const Graph::Value& value : graph.values) {
      offsets_ += static_cast<char>(value.constant.offset % 16);
    }
    return StepCompiler::Compile(context, graph);
  }
  absl::StatusOr<std::string> Save(const Context& context,
                                   Kernel& kernel) override {
    return offsets_ + *StepCompiler::Save(context, kernel);
  }
  absl::StatusOr<Compiled> Load(const Context& context, const Graph& graph,
                                std::string_view saved) override {
    Graph stale = graph;
    for (size_t i = 0; i < graph.values.size(); ++i) {
      // Indices stay valid, so that the result is wrong and not refused.
      if (!IsFloat(graph.values[i].type.dtype)) continue;
      uint64_t& offset = stale.values[i].constant.offset;
      offset = offset / 16 * 16 + saved[i];
    }
    return StepCompiler::Load(context, stale,
                              saved.substr(graph.values.size()));
  }

 private:
  std::string offsets_;  // Of the last graph.
};

// What it saves is only an index into a table that the process keeps.
class SavesInMemory final : public StepCompiler {
 public:
  using StepCompiler::StepCompiler;

  absl::StatusOr<std::string> Save(const Context& context,
                                   Kernel& kernel) override {
    std::string key = Cat(Table().size());
    Table()[key] = *StepCompiler::Save(context, kernel);
    return key;
  }
  absl::StatusOr<Compiled> Load(const Context& context, const Graph& graph,
                                std::string_view saved) override {
    return StepCompiler::Load(context, graph, Table()[std::string(saved)]);
  }

 private:
  static std::map<std::string, std::string>& Table() {
    static auto* const kTable = new std::map<std::string, std::string>;
    return *kTable;
  }
};

}  // namespace

std::vector<Variant> ConstantVariants() {
  return {{"constant_stale", "reference", "graph/constants/replaced",
           Rule::kGraphConstants, CompileWith<Packing<ByAddress>>},
          {"constant_of_other_kernel", "reference", "graph/constants/alike",
           Rule::kGraphConstants, CompileWith<Packing<ByPlaceInGraph>>},
          {"constant_released_early", "reference", "graph/constants/shared",
           Rule::kGraphConstants, CompileWith<Uncounted>},
          {"constant_packed_one_way", "reference", "graph/constants/uses",
           Rule::kGraphConstants, CompileWith<PacksOneWay>},
          {"saves_offsets", "reference", "graph/saving/instance",
           Rule::kGraphSaving, CompileWith<SavesOffsets>},
          {"saves_in_memory", "reference", "graph/saving/process",
           Rule::kGraphSaving, CompileWith<SavesInMemory>}};
}

}  // namespace mortise::broken
