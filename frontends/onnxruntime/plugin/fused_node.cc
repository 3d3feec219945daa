#include "plugin/fused_node.h"

#include <set>

#include "plugin/reading.h"
#include "plugin/tensors.h"

namespace mortise::onnx {
namespace {

std::set<std::string> ConstantsOf(const std::vector<Node>& nodes) {
  std::set<std::string> names;
  for (const Node& node : nodes) {
    for (const auto* inputs : {&node.inputs, &node.implicit_inputs}) {
      for (const Operand& input : *inputs) {
        if (input.is_constant) names.insert(input.name);
      }
    }
  }
  return names;
}

bool CanBeBorrowed(const Operand& constant) {
  return !constant.content && constant.shape && IsKnown(*constant.shape) &&
         NativeDType(constant.type);
}

TensorView InputOf(OrtKernelContext* context, size_t index) {
  return TensorView(
      Ask<const OrtValue*>(Api().KernelContext_GetInput, context, index));
}

// Lends the inputs of one run to the device. The runtime may free them once the
// run has ended, so the destructor waits for any work that still reads them.
class Loans {
 public:
  explicit Loans(const Target& target) : target_(target) {}
  Loans(const Loans&) = delete;
  ~Loans() {
    if (token_.use_count() > 1) target_.place().Synchronize({}).IgnoreError();
  }

  Value Lend(const TensorView& view) {
    const bool is_small = ElementCount(view.type.shape) <= kMostKnownElements;
    if (is_small || view.is_packed()) return Value(view.Copy());
    return Value(target_.Borrow(view.type, view.bytes, token_));
  }

 private:
  const Target& target_;
  const std::shared_ptr<const void> token_ = std::make_shared<int>();
};

}  // namespace

FusedNode::FusedNode(std::shared_ptr<const Target> target,
                     const OrtGraph* group, const OrtNode* fused,
                     Weights& weights)
    : OrtNodeComputeInfo{}, target_(std::move(target)) {
  ort_version_supported = kApiVersion;
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*,
                   void** state) -> OrtStatus* {
    *state = nullptr;
    return nullptr;
  };
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
    return Answer([&] { static_cast<FusedNode*>(self)->Run(context); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};

  const Node boundary = ReadNode(fused);
  outputs_ = boundary.outputs;
  Graph graph{{}, outputs_, ReadNodes(group)};
  const std::set<std::string> constants = ConstantsOf(graph.nodes);
  std::map<std::string, size_t> kept;
  for (size_t i = 0; i < boundary.inputs.size(); ++i) {
    if (constants.contains(boundary.inputs[i].name)) {
      kept[boundary.inputs[i].name] = i;
    } else {
      varying_inputs_.push_back(i);
      graph.inputs.push_back(boundary.inputs[i]);
    }
  }
  const auto load = [&](const Operand& constant, bool is_shared) {
    const auto found = kept.find(constant.name);
    if (!is_shared || found == kept.end() || !CanBeBorrowed(constant)) {
      return weights.Load(constant, is_shared);
    }
    Value& weight = borrowed_weights_[found->second];
    if (!weight)
      weight = Value::AwaitedWeight({constant.dtype(), *constant.shape});
    return weight;
  };
  program_.emplace(*target_, std::move(graph), load);
}

void FusedNode::BorrowWeights(OrtKernelContext* context) const {
  const MutexLock lock(mutex_);
  if (has_borrowed_) return;
  for (const auto& [index, weight] : borrowed_weights_) {
    const TensorView view = InputOf(context, index);
    if (view.type != weight.type()) {
      Must(Error(MORTISE_INVALID_ARGUMENT, "a weight that the model says is ",
                 ToString(weight.type()), " is ", ToString(view.type)));
    }
    weight.Bind(target_->Borrow(view.type, view.bytes));
  }
  has_borrowed_ = true;
}

void FusedNode::Run(OrtKernelContext* context) const {
  target_->RequireOwnProcess();
  BorrowWeights(context);
  Loans loans(*target_);
  Values inputs;
  for (const size_t index : varying_inputs_) {
    inputs.push_back(loans.Lend(InputOf(context, index)));
  }
  Values outputs = program_->Run(std::move(inputs));
  for (size_t i = 0; i < outputs.size(); ++i) {
    GiveOutput(context, i, outputs_[i].type, std::exchange(outputs[i], {}));
  }
}

}  // namespace mortise::onnx
