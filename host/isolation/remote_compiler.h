#ifndef MORTISE_HOST_ISOLATION_REMOTE_COMPILER_H_
#define MORTISE_HOST_ISOLATION_REMOTE_COMPILER_H_

#include <functional>
#include <optional>

#include "isolation/peer.h"
#include "mortise/sdk/graph.h"

namespace mortise::host {

// The calling side of a graph compiler that lives in the peer. Its kernels are
// lost when the peer ends, as their constants are, and are not made again.
class RemoteCompiler final : public Compiler {
 public:
  // Gives the compiler's device, and opens it in a new peer if it must.
  using GetDevice = std::function<absl::StatusOr<SharedObject>(const Context&)>;

  explicit RemoteCompiler(GetDevice device) : device_(std::move(device)) {}

  absl::StatusOr<std::vector<bool>> Select(const Context& context,
                                           const Graph& graph) override;
  absl::StatusOr<Compiled> Compile(const Context& context,
                                   const Graph& graph) override;
  absl::StatusOr<std::string> Identify(const Context& context) override;
  absl::StatusOr<std::string> Save(const Context& context,
                                   Kernel& kernel) override;
  absl::StatusOr<Compiled> Load(const Context& context, const Graph& graph,
                                std::string_view saved) override;

 private:
  // Loads `saved` if there is any, and otherwise compiles.
  absl::StatusOr<Compiled> Make(const Context& context, const Graph& graph,
                                std::optional<std::string_view> saved);

  GetDevice device_;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_ISOLATION_REMOTE_COMPILER_H_
