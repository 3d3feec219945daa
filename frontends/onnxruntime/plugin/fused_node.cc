#include "plugin/fused_node.h"

#include "mortise/model.h"
#include "plugin/reading.h"
#include "plugin/tensors.h"

namespace mortise::onnx {
namespace {

Graph GraphOfGroup(const OrtGraph* group, const OrtNode* fused) {
  Node boundary = ReadNode(fused);
  return {std::move(boundary.inputs), std::move(boundary.outputs),
          ReadNodes(group)};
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
    if (view.is_packed() || ElementCount(view.type.shape) <= kMostKnownElements) {
      return Value(view.Copy());
    }
    const mortise_tensor_type type = ToC(view.type);
    mortise_tensor* tensor = nullptr;
    Must(Invoke({}, [&](mortise_call* call) {
      return mortise_tensor_borrow(
          call, target_.hardware().get(), &type, view.bytes.data(),
          view.bytes.size(), new Token(token_),
          [](void* token) { delete static_cast<Token*>(token); }, &tensor,
          nullptr);
    }));
    return Value(Tensor(mortise_host_runtime(), tensor));
  }

 private:
  using Token = std::shared_ptr<const int>;

  const Target& target_;
  const Token token_ = std::make_shared<int>();  // Each loan holds a copy.
};

}  // namespace

FusedNode::FusedNode(std::shared_ptr<const Target> target,
                     const OrtGraph* group, const OrtNode* fused,
                     LoadConstant load)
    : FusedNode(std::move(target), GraphOfGroup(group, fused), load) {}

FusedNode::FusedNode(std::shared_ptr<const Target> target, Graph graph,
                     LoadConstant load)
    : OrtNodeComputeInfo{},
      target_(std::move(target)),
      outputs_(graph.outputs),
      program_(*target_, std::move(graph), load) {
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
}

void FusedNode::Run(OrtKernelContext* context) const {
  target_->RequireOwnProcess();
  Loans loans(*target_);
  Values inputs(Ask<size_t>(Api().KernelContext_GetInputCount, context));
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = loans.Lend(TensorView(
        Ask<const OrtValue*>(Api().KernelContext_GetInput, context, i)));
  }
  Values outputs = program_.Run(std::move(inputs));
  for (size_t i = 0; i < outputs.size(); ++i) {
    GiveOutput(context, i, outputs_[i].type, std::exchange(outputs[i], {}));
  }
}

}  // namespace mortise::onnx
