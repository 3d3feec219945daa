#include "graph/rewriter.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "runtime/hardware.h"
#include "runtime/trace.h"

namespace mortise::host {
namespace {

// Whether a transpose by `perm` leaves the elements in the order that they had,
// because it moves only axes of size 1.
bool KeepsOrder(const Shape& shape, const Integers& perm) {
  int64_t last = -1;
  for (const int64_t axis : perm) {
    if (shape[axis] == 1) continue;
    if (axis < last) return false;
    last = axis;
  }
  return true;
}

// Appends nodes to a graph.
class Rewriter {
 public:
  using Node = Dataflow::Node;

  Rewriter(const Context& context, Hardware& place, Dataflow& flow,
           size_t expected_nodes)
      : context_(context), place_(place), flow_(flow) {
    flow.nodes.reserve(expected_nodes);
    by_digest_.reserve(expected_nodes);
  }

  // Adds a program's steps, and gives the values that its outputs and then its
  // assignments have become.
  absl::StatusOr<Ids> Inline(const Program& program, const Ids& inputs,
                             const OpDefinition* origin) {
    std::vector<size_t> ids(program.slot_count);
    std::copy_n(inputs.begin(), program.inputs.size(), ids.begin());
    for (size_t i = 0; i < program.reads.size(); ++i) {
      ids[program.reads[i].slot] = inputs[program.inputs.size() + i];
    }
    for (const Program::Step& step : program.steps) {
      Ids given;
      for (const size_t slot : step.inputs) given.push_back(ids[slot]);
      const auto made = AddStep(step, std::move(given), origin);
      if (!made.ok()) return WithPrefix(made.status(), step.name());
      std::copy(made->begin(), made->end(), &ids[step.first_output]);
    }
    Ids outputs;
    for (const size_t slot : program.outputs) outputs.push_back(ids[slot]);
    for (const Program::Binding& assignment : program.assignments) {
      outputs.push_back(ids[assignment.slot]);
    }
    return outputs;
  }

  // Adds a node whose outputs exist, and gives the values that stand for them.
  absl::StatusOr<Ids> Append(Node node) {
    if (!node.is_opaque) {
      if (const size_t same = Simplify(node); same != kNoId) return Ids{same};
      if (node.op.name == "Fill" && flow_.size(node.outputs[0]) <= 8) {
        return AddScalar(node);
      }
      const Runner runner = node.definition->runner;
      if (runner == Runner::kHost || runner == Runner::kCollective) {
        if (const auto program =
                TraceExpansion(context_, place_, node.definition->expand,
                               flow_.SignatureOf(node))) {
          return Inline(*program, node.inputs,
                        node.origin ? node.origin : node.definition);
        }
        node.is_opaque = true;
      } else if (node.definition->checks != Checks::kUnknown) {
        digester_.Add(node.op);
        for (const size_t input : node.inputs) digester_.Add(input);
        const auto [row, is_new] =
            by_digest_.emplace(digester_.Finish(), flow_.nodes.size());
        if (!is_new) return flow_.nodes[row->second].outputs;
      }
    }
    for (const size_t output : node.outputs) {
      flow_.values[output].producer = flow_.nodes.size();
    }
    return flow_.nodes.emplace_back(std::move(node)).outputs;
  }

  // Gives the first value that was seen to hold the same constant as `id`.
  size_t FirstOfConstant(size_t id) {
    return by_constant_.emplace(flow_.values[id].constant.get(), id)
        .first->second;
  }

 private:
  absl::StatusOr<Ids> AddStep(const Program::Step& step, Ids inputs,
                              const OpDefinition* origin) {
    MORTISE_RETURN_IF_ERROR(context_.Check());
    if (step.constant) {
      return AddConstant(place_.constants.OfLiteral(context_, *step.constant));
    }
    if (!step.definition) {
      return AddConstant(place_.constants.OfCapture(context_, step.captured));
    }
    MORTISE_ASSIGN_OR_RETURN(
        Signature signature,
        Infer(*step.definition, step.op, flow_.TypesOf(inputs)));
    const bool is_settled =
        std::all_of(inputs.begin(), inputs.end(),
                    [&](size_t id) { return flow_.values[id].is_settled; }) &&
        std::all_of(signature.outputs.begin(), signature.outputs.end(),
                    [](const TensorType& type) { return IsKnown(type.shape); });
    Node node{.definition = step.definition,
              .op = is_settled ? std::move(signature.op) : Op(step.op),
              .inputs = std::move(inputs),
              .origin = origin,
              .is_opaque = !is_settled};
    for (TensorType& type : signature.outputs) {
      node.outputs.push_back(flow_.values.size());
      flow_.values.push_back({std::move(type), is_settled});
    }
    return Append(std::move(node));
  }

  absl::StatusOr<Ids> AddConstant(absl::StatusOr<SharedConstant> constant) {
    MORTISE_RETURN_IF_ERROR(constant.status());
    const auto [row, is_new] =
        by_constant_.emplace(constant->get(), flow_.values.size());
    if (is_new) {
      flow_.values.push_back(
          {.type = (*constant)->tensor.get()->type, .constant = *constant});
    }
    return Ids{row->second};
  }

  // Expansions make their scalars by Fill. The host can work those out itself.
  absl::StatusOr<Ids> AddScalar(const Node& fill) {
    Array array = Array::Of(flow_.type(fill.outputs[0]));
    for (int64_t i = 0; i < array.count(); ++i) {
      array.Set(i, *fill.op.Find<double>("value"));
    }
    return AddConstant(place_.constants.OfLiteral(context_, array));
  }

  // The node that computes a value, if it is a use of `op`.
  const Node* MadeBy(std::string_view op, size_t value) const {
    const size_t producer = flow_.values[value].producer;
    if (producer == kNoId) return nullptr;
    const Node& node = flow_.nodes[producer];
    return node.op.name == op && !node.is_opaque ? &node : nullptr;
  }

  // Changes a node that only moves elements to a cheaper one. If it does
  // nothing at all, this gives the value that equals its output.
  size_t Simplify(Node& node) const {
    if (node.inputs.size() != 1) return kNoId;
    size_t& input = node.inputs[0];
    const TensorType& output = flow_.type(node.outputs[0]);
    const std::string& name = node.op.name;
    bool is_reshape = name == "Reshape" || name == "StopGradient" ||
                      name == "Replicate" || name == "Concat";
    if (name == "Transpose") {
      auto& perm = std::get<Integers>(node.op.attributes[0].value);
      if (const Node* inner = MadeBy("Transpose", input)) {
        for (int64_t& axis : perm) {
          axis = (*inner->op.Find<Integers>("perm"))[axis];
        }
        input = inner->inputs[0];
      }
      is_reshape = KeepsOrder(flow_.type(input).shape, perm);
    } else if (name == "Cast" || name == "Bitcast") {
      is_reshape = flow_.type(input).dtype == output.dtype;
    } else if (name == "Slice" || name == "BroadcastTo") {
      is_reshape = flow_.size(input) == flow_.size(node.outputs[0]);
    }
    if (!is_reshape) return kNoId;
    if (const Node* inner = MadeBy("Reshape", input)) input = inner->inputs[0];
    if (flow_.type(input) == output) return input;
    node.definition = FindOp("Reshape");
    node.op = {"Reshape",
               {{"shape", Integers(output.shape.begin(), output.shape.end())}}};
    return kNoId;
  }

  const Context& context_;
  Hardware& place_;
  Dataflow& flow_;
  Digester digester_;
  // Nodes by their op and inputs, and values by their constant.
  std::unordered_map<Digest, size_t, Digest::Hash> by_digest_;
  std::unordered_map<const Constant*, size_t> by_constant_;
};

}  // namespace

absl::StatusOr<Dataflow> Build(const Context& context, Hardware& place,
                               const Program& program,
                               const std::vector<TensorType>& inputs) {
  Dataflow flow;
  flow.input_count = inputs.size();
  flow.values.reserve(program.slot_count);
  for (const TensorType& type : inputs) flow.values.push_back({type});
  Ids ids(inputs.size());
  std::iota(ids.begin(), ids.end(), 0);
  MORTISE_ASSIGN_OR_RETURN(const Ids outputs,
                           Rewriter(context, place, flow, program.steps.size())
                               .Inline(program, ids, nullptr));
  flow.outputs.assign(outputs.begin(), outputs.end());
  flow.DropDead();
  return flow;
}

absl::Status Rewrite(const Context& context, Hardware& place,
                     const Replacements& replacements, Dataflow& flow) {
  if (replacements.empty()) return absl::OkStatus();
  std::vector<Dataflow::Node> old = std::exchange(flow.nodes, {});
  Rewriter rewriter(context, place, flow, old.size());
  std::vector<size_t> becomes(flow.values.size());
  for (size_t id = 0; id < becomes.size(); ++id) {
    becomes[id] = flow.values[id].constant ? rewriter.FirstOfConstant(id) : id;
  }
  auto next = replacements.begin();
  for (size_t i = 0; i < old.size(); ++i) {
    Dataflow::Node& node = old[i];
    const Ids outputs = node.outputs;
    const Replacement* replacement =
        next != replacements.end() && next->first == i ? &next++->second
                                                       : nullptr;
    if (replacement) node.inputs = replacement->inputs;
    for (size_t& input : node.inputs) input = becomes[input];
    MORTISE_ASSIGN_OR_RETURN(
        const Ids made,
        replacement
            ? rewriter.Inline(replacement->program, node.inputs,
                              node.origin ? node.origin : node.definition)
            : rewriter.Append(std::move(node)));
    for (size_t j = 0; j < outputs.size(); ++j) becomes[outputs[j]] = made[j];
  }
  for (size_t& output : flow.outputs) output = becomes[output];
  flow.DropDead();
  return absl::OkStatus();
}

std::optional<Program> TraceExpansion(const Context& context, Hardware& place,
                                      const Expansion& expansion,
                                      const Signature& signature) {
  auto program = TracePlace::Trace(
      place.core, signature.op.name, signature.inputs,
      [&](const Place& trace, const std::vector<Tensor>& inputs)
          -> absl::StatusOr<std::vector<Tensor>> {
        OpChain ops(context, trace);
        std::vector<Tensor> outputs = expansion(ops, signature, inputs);
        MORTISE_RETURN_IF_ERROR(ops.status());
        if (std::count(outputs.begin(), outputs.end(), Tensor()) ||
            TypesOf(outputs) != signature.outputs) {
          return Error(MORTISE_INTERNAL, "the outputs have other types");
        }
        return outputs;
      });
  // The types of the nodes after this one rest on those of its outputs.
  if (!program.ok() || !program->is_settled || !program->reads.empty() ||
      !program->assignments.empty()) {
    return std::nullopt;
  }
  return *std::move(program);
}

}  // namespace mortise::host
