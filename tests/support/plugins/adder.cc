// adder:0, a device for tests of what lies between a host and a compiler. It
// has no kernels but those that it compiles, and marks every Add, which must be
// of float32 scalars. Output i overwrites input i if that is donated. A saved
// kernel is the bytes of all its constants, so a test chooses its size.
//
// Compiling the op test.Crash aborts, and any other op fails.

#include <algorithm>
#include <cstdlib>

#include "mortise/sdk/graph.h"
#include "mortise/sdk/plugin.h"

namespace mortise {
namespace {

struct Bytes final : Memory {
  explicit Bytes(uint64_t size) : data(size, '\0') {}
  std::string data;
};

template <typename T = char>
T* At(Operand operand) {
  return reinterpret_cast<T*>(static_cast<Bytes*>(operand.memory)->data.data() +
                              operand.offset);
}

std::string ConstantsOf(const Graph& graph) {
  std::string bytes;
  for (const Graph::Value& value : graph.values) {
    if (value.kind == Graph::kConstant)
      bytes.append(At(value.constant), *ByteSize(value.type));
  }
  return bytes;
}

struct Sums final : Kernel {
  explicit Sums(Graph own) : graph(std::move(own)) {}

  absl::Status Launch(const Context&, std::span<const Operand> inputs,
                      std::span<const Operand> outputs,
                      LaunchAllocator&) override {
    std::vector<float> values;
    for (const Graph::Value& value : graph.values) {
      values.push_back(
          value.kind == Graph::kConstant ? *At<float>(value.constant) : 0);
    }
    for (size_t i = 0; i < inputs.size(); ++i)
      values[graph.inputs[i]] = *At<float>(inputs[i]);
    for (const Graph::Node& node : graph.nodes)
      values[node.outputs[0]] = values[node.inputs[0]] + values[node.inputs[1]];
    for (size_t i = 0; i < outputs.size(); ++i)
      *At<float>(outputs[i]) = values[graph.outputs[i]];
    return absl::OkStatus();
  }

  Graph graph;
};

class Adder final : public Device, Compiler {
 public:
  absl::StatusOr<std::unique_ptr<Memory>> Allocate(const Context&,
                                                   uint64_t size) override {
    return std::make_unique<Bytes>(size);
  }
  absl::Status Write(const Context&, Operand to,
                     std::string_view data) override {
    data.copy(At(to), data.size());
    return absl::OkStatus();
  }
  absl::Status Read(const Context&, Operand from,
                    std::span<char> data) override {
    std::copy_n(At(from), data.size(), data.data());
    return absl::OkStatus();
  }
  absl::Status Copy(const Context& context, Operand from, Operand to,
                    uint64_t size) override {
    return Write(context, to, {At(from), size});
  }
  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(const Context&,
                                                  const Signature&) override {
    return Error(MORTISE_UNIMPLEMENTED, "no such kernel");
  }
  absl::Status Synchronize(const Context&) override { return absl::OkStatus(); }
  Compiler* compiler() override { return this; }

 private:
  absl::StatusOr<std::vector<bool>> Select(const Context&,
                                           const Graph& graph) override {
    std::vector<bool> marks;
    for (const Graph::Node& node : graph.nodes)
      marks.push_back(node.op.name == "Add");
    return marks;
  }

  absl::StatusOr<Compiled> Compile(const Context&,
                                   const Graph& graph) override {
    for (const Graph::Node& node : graph.nodes) {
      if (node.op.name == "test.Crash") std::abort();
      if (node.op.name != "Add")
        return Error(MORTISE_UNIMPLEMENTED, "no code for ", ToString(node.op));
    }
    Compiled compiled{std::make_unique<Sums>(graph), graph.nodes.size()};
    for (int64_t i = 0; i < std::ssize(graph.outputs); ++i) {
      const bool donated =
          i < std::ssize(graph.inputs) &&
          graph.values[graph.inputs[i]].kind == Graph::kDonated;
      compiled.overwritten.push_back(donated ? i : Compiled::kNoInput);
    }
    return compiled;
  }

  absl::StatusOr<std::string> Identify(const Context&) override {
    return "adder 1";
  }
  absl::StatusOr<std::string> Save(const Context&, Kernel& kernel) override {
    return ConstantsOf(static_cast<Sums&>(kernel).graph);
  }
  absl::StatusOr<Compiled> Load(const Context& context, const Graph& graph,
                                std::string_view saved) override {
    if (saved == ConstantsOf(graph)) return Compile(context, graph);
    return Error(MORTISE_DATA_LOSS, "these are not the bytes that were saved");
  }
};

class AdderDriver final : public Driver {
 public:
  absl::StatusOr<uint64_t> Enumerate(const Context&) override { return 1; }
  absl::StatusOr<std::unique_ptr<Device>> Open(const Context&,
                                               uint64_t) override {
    return std::make_unique<Adder>();
  }
};

}  // namespace
}  // namespace mortise

MORTISE_PLUGIN("org.mortise.test.adder", "1", "A test device with a compiler",
               mortise::Offer::Of<mortise::AdderDriver>("adder"))
