#include "plugin/provider.h"

#include <algorithm>

#include "plugin/fused_node.h"
#include "plugin/reading.h"
#include "plugin/weights.h"
#include "tracing/claims.h"
#include "tracing/control_flow.h"

namespace mortise::onnx {
namespace {

// The first release that is known to give a fused node the values that a body
// takes from the graph around it.
constexpr int kPassesImplicitInputs = 32;

// Weights that are copied are in memory twice until the runtime frees its own,
// so a device borrows them if it can. The runtime then keeps all of a group's,
// even those that the device needs in another form. So they are copied after
// all if such weights are this share of the bytes, as in a convolutional
// network.
constexpr double kMostRearrangedToBorrow = 0.25;

std::string WhyLeft(const Node& node) {
  std::string reason = WhyDeclined(node);
  if (reason.empty() && RuntimeMinorVersion() < kPassesImplicitInputs &&
      !std::ranges::all_of(node.implicit_inputs, &Operand::is_constant)) {
    return Cat(
        "its body uses values from outside it, which needs ONNX Runtime 1.",
        kPassesImplicitInputs);
  }
  return reason;
}

// The provider that already has the node, or an empty string.
std::string_view OwnerOf(const OrtNode* node) {
  const char* name = Ask<const char*>(Api().Node_GetEpName, node);
  return name ? name : "";
}

// The runtime asks about a body before it asks about the node that holds it. A
// body is left alone if that node will be claimed whole. So it is if the node
// is no If, Loop or Scan, but such as SequenceMap: the runtime expands that as
// a function, and cannot copy a body that has fused nodes.
bool IsLeftAlone(const OrtGraph* graph) {
  const auto* holder = Ask<const OrtNode*>(Api().Graph_GetParentNode, graph);
  if (!holder) return false;
  const Node node = ReadNode(holder);
  return !IsControlFlow(node) ||
         (OwnerOf(holder).empty() && WhyLeft(node).empty());
}

// Tells one graph of a model from another, whatever is done to its nodes.
std::string IdentityOf(const OrtGraph* graph) {
  std::string identity = Ask<const char*>(Api().Graph_GetName, graph);
  for (const OrtValueInfo* output :
       AskList(Api().Graph_GetNumOutputs, Api().Graph_GetOutputs, graph)) {
    identity += Cat("\n", Ask<const char*>(Api().GetValueInfoName, output));
  }
  return identity;
}

void Fuse(OrtEpGraphSupportInfo* support,
          const std::vector<const OrtNode*>& nodes, bool drops_weights) {
  const OrtNodeFusionOptions options{
      .ort_version_supported = kApiVersion,
      .drop_constant_initializers = drops_weights};
  Check(Api().GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(
      support, nodes.data(), nodes.size(), &options));
}

}  // namespace

Provider::Provider(const OrtSessionOptions* options, const OrtLogger* logger)
    : OrtEp{}, logger_(logger) {
  ort_version_supported = kApiVersion;
  GetName = [](const OrtEp*) noexcept -> const char* { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph,
                     OrtEpGraphSupportInfo* support) noexcept {
    return Answer([&] {
      static_cast<Provider*>(self)->ClaimOrKeepFailure(graph, support);
    });
  };
  Compile = [](OrtEp* self, const OrtGraph** groups, const OrtNode** fused,
               size_t count, OrtNodeComputeInfo** compiled,
               OrtNode**) noexcept {
    return Answer([&] {
      static_cast<Provider*>(self)->CompileGroups(groups, fused,
                                                  {compiled, count});
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** compiled,
                               size_t count) noexcept {
    for (size_t i = 0; i < count; ++i) {
      delete static_cast<FusedNode*>(compiled[i]);
    }
  };
  // This is for a session in which there was nothing to compile.
  OnRunStart = [](OrtEp* self, const OrtRunOptions*) noexcept {
    return ToOrt(static_cast<Provider*>(self)->Open());
  };
  failure_ = Attempt([&] { settings_ = Settings::Of(options); });
}

const absl::Status& Provider::Open() {
  std::call_once(opening_, [&] {
    if (!failure_.ok()) return;
    failure_ = Attempt([&] {
      target_ = settings_.Open([&](std::string_view warning) {
        Log(ORT_LOGGING_LEVEL_WARNING, warning);
      });
      report_->target = target_;
    });
  });
  return failure_;
}

void Provider::Log(OrtLoggingLevel level, std::string_view message) const {
  Api().ReleaseStatus(
      Api().Logger_LogMessage(logger_, level, Cat("Mortise: ", message).c_str(),
                              __FILE_NAME__, __LINE__, kProviderName));
}

void Provider::Claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support) {
  if (IsLeftAlone(graph)) return;
  const std::vector<const OrtNode*> given = NodesOf(graph);
  const std::vector<Node> nodes = ReadNodes(graph);
  std::vector<bool> claimed(nodes.size());
  std::vector<DeclinedNode> declined;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = nodes[i];
    const std::string_view owner = OwnerOf(given[i]);
    if (owner == kProviderName) continue;
    std::string reason = WhyLeft(node);
    if (reason.empty() && !owner.empty()) reason = Cat(owner, " has taken it");
    claimed[i] = reason.empty();
    if (claimed[i]) continue;
    Log(settings_.forbids_fallback ? ORT_LOGGING_LEVEL_WARNING
                                   : ORT_LOGGING_LEVEL_INFO,
        Cat("the ", Describe(node), " is left to ONNX Runtime: ", reason));
    const bool is_named = !node.name.empty() || node.outputs.empty();
    declined.push_back(
        {node.op, is_named ? node.name : node.outputs[0].name, reason});
  }
  report_->declined[IdentityOf(graph)] = std::move(declined);
  for (const std::vector<size_t>& group : Partition(nodes, claimed)) {
    std::vector<const OrtNode*> members;
    members.reserve(group.size());
    for (const size_t i : group) members.push_back(given[i]);
    const bool borrows_weights =
        target_->can_borrow() &&
        ShareRearranged(nodes, group) < kMostRearrangedToBorrow;
    Fuse(support, members, !borrows_weights);
  }
}

void Provider::ClaimOrKeepFailure(const OrtGraph* graph,
                                  OrtEpGraphSupportInfo* support) {
  if (Open().ok()) failure_ = Attempt([&] { Claim(graph, support); });
  if (failure_.ok()) return;
  for (const OrtNode* node : NodesOf(graph)) {
    if (OwnerOf(node).empty()) return Fuse(support, {node}, true);
  }
}

void Provider::CompileGroups(const OrtGraph** groups, const OrtNode** fused,
                             std::span<OrtNodeComputeInfo*> compiled) {
  Must(failure_);
  Weights weights(*target_);
  std::vector<std::unique_ptr<FusedNode>> made;
  for (size_t i = 0; i < compiled.size(); ++i) {
    made.push_back(
        std::make_unique<FusedNode>(target_, groups[i], fused[i], weights));
  }
  // A copy that has failed late shows here.
  Must(target_->hardware().Synchronize({}));
  for (size_t i = 0; i < compiled.size(); ++i) compiled[i] = made[i].release();
}

}  // namespace mortise::onnx
