// Constant folding. Results are named before they are computed, so a result
// that another graph holds is found at once, and what led to it is skipped.

#include <algorithm>
#include <set>

#include "graph/passes.h"
#include "runtime/hardware.h"

namespace mortise::host {
namespace {

// A result of up to this size is kept even if it is larger than its inputs.
constexpr uint64_t kSmallResult = 64 << 10;

class Folder {
 public:
  using Node = Dataflow::Node;

  Folder(const Context& context, Hardware& place, uint64_t most_bytes,
         Dataflow& flow)
      : context_(context),
        place_(place),
        most_bytes_(most_bytes),
        flow_(flow) {}

  absl::Status Run() {
    while (true) {
      if (!NameResults()) return absl::OkStatus();
      FindWhatIsNeeded();
      const size_t lacked = lacking_.size();
      const absl::Status status = Compute();
      if (lacking_.size() > lacked) continue;
      MORTISE_RETURN_IF_ERROR(status);
      for (const size_t index : folded_) {
        for (const size_t id : flow_.nodes[index].outputs) {
          flow_.values[id].producer = kNoId;
          flow_.values[id].constant = std::move(results_[id].constant);
        }
      }
      flow_.DropDead();
      return absl::OkStatus();
    }
  }

 private:
  // What is known of a value that is constant, or will be.
  struct Result {
    std::optional<Digest> name;
    bool is_kept = false;  // The graph needs it after folding.
    size_t readers = 0;    // The nodes still to be computed that take it.
    SharedConstant constant;
    Tensor tensor;
  };

  bool Folds(const Node& node) const {
    if (node.is_opaque || node.definition->checks == Checks::kUnknown ||
        lacking_.contains(node.definition)) {
      return false;
    }
    uint64_t taken = 0, given = 0;
    for (const size_t id : node.inputs) {
      if (!results_[id].name) return false;
      taken += flow_.size(id);
    }
    for (const size_t id : node.outputs) given += flow_.size(id);
    // A compiler must see that a matrix of weights is quantised.
    if (node.op.name == "Dequantize" && place_.compiles &&
        flow_.type(node.inputs[0]).shape.size() > 1) {
      return false;
    }
    return given <= std::min(most_bytes_, std::max(taken, kSmallResult));
  }

  // Gives whether there is anything to fold.
  bool NameResults() {
    folded_.clear();
    results_.assign(flow_.values.size(), {});
    for (size_t id = 0; id < results_.size(); ++id) {
      if (const SharedConstant& constant = flow_.values[id].constant) {
        results_[id] = {.name = constant->name,
                        .constant = constant,
                        .tensor = constant->tensor};
      }
    }
    Digester digester;
    for (size_t i = 0; i < flow_.nodes.size(); ++i) {
      const Node& node = flow_.nodes[i];
      if (!Folds(node)) {
        for (const size_t id : node.inputs) results_[id].is_kept = true;
        continue;
      }
      folded_.push_back(i);
      digester.Add(node.op);
      for (const size_t id : node.inputs) digester.Add(*results_[id].name);
      const Digest name = digester.Finish();
      for (size_t j = 0; j < node.outputs.size(); ++j) {
        results_[node.outputs[j]].name = digester.Add(name).Add(j).Finish();
      }
    }
    for (const size_t id : flow_.outputs) results_[id].is_kept = true;
    return !folded_.empty();
  }

  void FindWhatIsNeeded() {
    const std::vector<size_t> uses = flow_.CountUses();
    to_compute_.clear();
    for (auto index = folded_.rbegin(); index != folded_.rend(); ++index) {
      const Node& node = flow_.nodes[*index];
      // A node that nothing uses is here only to check its data.
      bool is_needed = std::none_of(node.outputs.begin(), node.outputs.end(),
                                    [&](size_t id) { return uses[id] > 0; });
      for (const size_t id : node.outputs) {
        Result& result = results_[id];
        if (!result.is_kept && result.readers == 0) continue;
        result.constant = place_.constants.Find(*result.name);
        if (result.constant) result.tensor = result.constant->tensor;
        is_needed = is_needed || !result.constant;
      }
      if (!is_needed) continue;
      to_compute_.push_back(*index);
      for (const size_t id : node.inputs) ++results_[id].readers;
    }
  }

  absl::Status Compute() {
    for (auto index = to_compute_.rbegin(); index != to_compute_.rend();
         ++index) {
      const Node& node = flow_.nodes[*index];
      const absl::Status status = ComputeNode(node);
      // With fallback forbidden, the compiler may still take what is not
      // folded.
      if (absl::IsUnimplemented(status)) lacking_.insert(node.definition);
      if (!status.ok()) return WithPrefix(status, node.op.name);
    }
    return absl::OkStatus();
  }

  absl::Status ComputeNode(const Node& node) {
    MORTISE_RETURN_IF_ERROR(context_.Check());
    std::vector<mortise_tensor*> inputs;
    inputs.reserve(node.inputs.size());
    for (const size_t id : node.inputs) {
      inputs.push_back(results_[id].tensor.get());
    }
    std::vector<Tensor> outputs(node.outputs.size());
    MORTISE_RETURN_IF_ERROR(
        place_.Execute(context_, {*node.definition, node.op, inputs, outputs}));
    for (size_t j = 0; j < outputs.size(); ++j) {
      Result& result = results_[node.outputs[j]];
      if (result.is_kept && !result.constant) {
        MORTISE_ASSIGN_OR_RETURN(
            result.constant,
            place_.constants.Add(context_, *result.name, outputs[j]));
      }
      if (result.readers > 0) result.tensor = std::move(outputs[j]);
    }
    for (const size_t id : node.inputs) {
      if (--results_[id].readers == 0) results_[id].tensor = {};
    }
    return absl::OkStatus();
  }

  const Context& context_;
  Hardware& place_;
  const uint64_t most_bytes_;
  Dataflow& flow_;
  std::vector<Result> results_;     // For each value.
  std::vector<size_t> folded_;      // Nodes, in order.
  std::vector<size_t> to_compute_;  // Those of them that must run, last first.
  std::set<const OpDefinition*> lacking_;
};

}  // namespace

absl::Status Fold(const Context& context, Hardware& place, uint64_t most_bytes,
                  Dataflow& flow) {
  const auto takes_only_constants = [&](const Dataflow::Node& node) {
    return std::all_of(node.inputs.begin(), node.inputs.end(),
                       [&](size_t id) { return !!flow.values[id].constant; });
  };
  if (std::none_of(flow.nodes.begin(), flow.nodes.end(),
                   takes_only_constants)) {
    return absl::OkStatus();
  }
  return Folder(context, place, most_bytes, flow).Run();
}

}  // namespace mortise::host
