// Giving the wrapped device a graph compiler.

#ifndef MORTISE_TESTS_CONFORMANCE_BROKEN_COMPILING_H_
#define MORTISE_TESTS_CONFORMANCE_BROKEN_COMPILING_H_

#include <memory>
#include <utility>

#include "../stepwise/compiler.h"
#include "variants.h"

namespace mortise::broken {

using stepwise::StepCompiler;

// Offers the base's devices, each with a compiler of the class T.
template <typename T>
void CompileWith() {
  offered.device = *ExportedDeviceTable();
  offered.device.create = [](mortise_call* call, const mortise_config* config,
                             mortise_driver** driver) {
    mortise_driver* base = nullptr;
    const mortise_code code = real.device.create(call, config, &base);
    if (code) return code;
    *driver = Export(stepwise::WithCompiler(
        Import(&real.device,
               Handle<mortise_driver>(base, {real.device.release})),
        [](Device& device) { return std::make_unique<T>(device); }));
    return code;
  };
}

// It compiles each graph as `Rewrite` has changed it. It saves nothing.
template <void (*Rewrite)(Graph&)>
class Rewriting : public StepCompiler {
 public:
  explicit Rewriting(Device& device) : StepCompiler(device, {.identity = ""}) {}

  absl::StatusOr<Compiled> Compile(const Context& context,
                                   const Graph& graph) override {
    Graph changed = graph;
    Rewrite(changed);
    return StepCompiler::Compile(context, changed);
  }
};

// Gives the node that computes the value, or null.
inline Graph::Node* MakerOf(Graph& graph, uint64_t value) {
  for (Graph::Node& node : graph.nodes) {
    for (const uint64_t output : node.outputs) {
      if (output == value) return &node;
    }
  }
  return nullptr;
}

// Gives that node only if it is of the op.
inline Graph::Node* MakerOf(Graph& graph, uint64_t value, std::string_view op) {
  Graph::Node* maker = MakerOf(graph, value);
  return maker && maker->op.name == op ? maker : nullptr;
}

// Adds a computed value, and gives its index.
inline uint64_t AddValue(Graph& graph, TensorType type) {
  graph.values.push_back({std::move(type)});
  return graph.values.size() - 1;
}

}  // namespace mortise::broken

#endif  // MORTISE_TESTS_CONFORMANCE_BROKEN_COMPILING_H_
