#ifndef MORTISE_EXAMPLES_DEVICES_ONEDNN_COMPILER_H_
#define MORTISE_EXAMPLES_DEVICES_ONEDNN_COMPILER_H_

#include "translation.h"

namespace onednn {

// Hands graphs to oneDNN, which cuts each into partitions and fuses the ops
// within them. oneDNN cannot save what it has compiled for a CPU.
class OneDnnCompiler final : public Compiler {
 public:
  OneDnnCompiler();

  absl::StatusOr<std::vector<bool>> Select(const Context& context,
                                           const Graph& graph) override;
  absl::StatusOr<Compiled> Compile(const Context& context,
                                   const Graph& graph) override;

 private:
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
};

}  // namespace onednn

#endif  // MORTISE_EXAMPLES_DEVICES_ONEDNN_COMPILER_H_
