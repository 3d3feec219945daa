// A place that is a composite plugin's device. It takes no lock, so the plugin
// may call back into the runtime.

#include "base/rules.h"
#include "runtime/exit_gate.h"
#include "runtime/place.h"

namespace mortise::host {
namespace {

absl::Status NoTensor() {
  return Breaks(Rule::kOutputSet,
                Error(MORTISE_INTERNAL, "the plugin gave OK and no tensor"));
}

class CompositePlace final : public mortise_place {
 public:
  using mortise_place::mortise_place;

  absl::Status Start(const Context& context, const Claim& claim,
                     std::vector<Place> parts) {
    components = std::move(parts);
    for (const Place& part : components)
      component_handles.push_back(part.get());
    replica_count = component_handles[0]->replica_count;
    description = claim.plugin->provider->manifest().summary;
    MORTISE_ASSIGN_OR_RETURN(
        composite_,
        claim.plugin->provider->CreateComposite(
            context, core->options().SpecFor(*claim.offer, ""), self()));
    core->options().MarkInUse(*claim.offer, "");
    if (const uint64_t count = composite_->CountReplicas())
      replica_count = count;
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> Create(const Context&, TensorType,
                                std::string_view) override {
    return Error(
        MORTISE_INVALID_ARGUMENT,
        "a composite device takes no bytes; create the tensor on hardware, "
        "then use Replicate or Pack");
  }

  absl::Status Read(const Context& context, const Tensor& tensor,
                    std::span<char> bytes) override {
    MORTISE_ASSIGN_OR_RETURN(const Tensor value, ToHardware(context, tensor));
    return value.ReadBytes(context, bytes);
  }

  absl::StatusOr<Tensor> ToHardware(const Context& context,
                                    const Tensor& tensor) override {
    ExitGate::AdmitHelpers();
    MORTISE_ASSIGN_OR_RETURN(Tensor value,
                             composite_->ToHardware(context, self(), tensor));
    if (!value.get()) return NoTensor();
    if (PlaceOf(value.get())->is_hardware()) return value;
    return Error(MORTISE_INTERNAL,
                 "to_hardware gave a tensor that is not on hardware");
  }

  void Free(mortise_tensor& tensor) override {
    if (tensor.release) tensor.release(tensor.payload);
  }

  absl::Status Execute(const Context& context, const Task& task) override {
    const auto& [definition, op, inputs, outputs, key] = task;
    ExitGate::AdmitHelpers();
    MORTISE_ASSIGN_OR_RETURN(
        auto given, composite_->Execute(context, self(), op,
                                        ReferencesTo(inputs), outputs.size()));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!given[i].get()) return NoTensor();
      outputs[i] = std::move(given[i]);
    }
    return absl::OkStatus();
  }

  absl::Status Synchronize(const Context& context) override {
    ExitGate::AdmitHelpers();
    absl::Status status = composite_->Synchronize(context, self());
    for (const Place& component : components)
      status.Update(component.Synchronize(context));
    return status;
  }

 private:
  Place self() { return Place::Share(Runtime(), this); }

  std::unique_ptr<Composite> composite_;
};

}  // namespace

absl::StatusOr<Place> NewCompositePlace(const Context& context,
                                        const std::shared_ptr<Core>& core,
                                        const std::string& type,
                                        std::string name,
                                        std::vector<Place> components) {
  MORTISE_ASSIGN_OR_RETURN(const Claim claim,
                           core->registry().Find(Family::kDevice, type));
  if (claim.offer->interface_id != MORTISE_COMPOSITE_INTERFACE) {
    return Error(MORTISE_INVALID_ARGUMENT, type,
                 " has no components; name one as ", type, ":0");
  }
  auto* composite = new CompositePlace(core, std::move(name));
  Place place(Runtime(), composite);
  MORTISE_RETURN_IF_ERROR(core->options().Redact(
      composite->Start(context, claim, std::move(components))));
  return place;
}

}  // namespace mortise::host
