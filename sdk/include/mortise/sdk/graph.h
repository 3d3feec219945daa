// The interface of a device's graph compiler. The contract is that of
// mortise/graph.h. A Device offers one by overriding `compiler`.

#ifndef MORTISE_SDK_GRAPH_H_
#define MORTISE_SDK_GRAPH_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mortise/graph.h"
#include "mortise/sdk/device.h"

namespace mortise {

// Ops on tensors of known shapes. Nodes name values by their indices.
struct Graph {
  enum Kind {
    kComputed = MORTISE_VALUE_COMPUTED,
    kInput = MORTISE_VALUE_INPUT,
    kDonated = MORTISE_VALUE_DONATED,
    kConstant = MORTISE_VALUE_CONSTANT
  };
  struct Value {
    TensorType type;
    Kind kind = kComputed;
    Operand constant{};  // It lasts as long as a kernel of this graph does.
  };
  struct Node {
    Op op;
    std::vector<uint64_t> inputs{};
    std::vector<uint64_t> outputs{};
  };

  // What Device::Prepare would get for the node.
  Signature SignatureOf(const Node& node) const;

  std::vector<Value> values{};
  std::vector<Node> nodes{};  // Each is after those that compute its inputs.
  std::vector<uint64_t> inputs{};
  std::vector<uint64_t> outputs{};
};

// Whether the op is Reshape or Bitcast, whose output has its input's bytes.
bool IsView(const Op& op);

// See mortise_compiled.
struct Compiled {
  static constexpr int64_t kNoInput = -1;

  std::unique_ptr<Kernel> kernel;
  uint64_t held_bytes = 0;
  // For each output, the position of the donated input that it overwrites, or
  // kNoInput. A compiler may leave it empty if no output does.
  std::vector<int64_t> overwritten{};
};

// Each function counts as a call on the compiler's device.
class Compiler {
 public:
  // Says for each node whether the compiler wants it.
  virtual absl::StatusOr<std::vector<bool>> Select(const Context& context,
                                                   const Graph& graph) = 0;
  virtual absl::StatusOr<Compiled> Compile(const Context& context,
                                           const Graph& graph) = 0;

  // A compiler that can save its kernels overrides all three. By default the
  // identity is empty, and the other two give UNIMPLEMENTED.
  virtual absl::StatusOr<std::string> Identify(const Context& context);
  // `kernel` is one that Compile or Load has given.
  virtual absl::StatusOr<std::string> Save(const Context& context,
                                           Kernel& kernel);
  virtual absl::StatusOr<Compiled> Load(const Context& context,
                                        const Graph& graph,
                                        std::string_view saved);

 protected:
  ~Compiler() = default;
};

// A buffer that a compiled kernel needs from its step `first` to its step
// `last`, both included.
struct Lifetime {
  uint64_t size;
  uint64_t first;
  uint64_t last;
};

// Where each buffer starts within one block of scratch memory, and that block's
// size.
struct ScratchPlan {
  std::vector<uint64_t> offsets;
  uint64_t size = 0;
};

// Lays buffers out so that two overlap only if no step needs both. Each offset
// is a multiple of `alignment`. It takes O(n log n) time.
ScratchPlan PlanScratch(std::span<const Lifetime> buffers,
                        uint64_t alignment = 64);

}  // namespace mortise

#endif  // MORTISE_SDK_GRAPH_H_
