// Export and Import for composite devices: from a Composite to its C table, and
// from a C table back to a Composite.

#include "mortise/sdk/composite.h"

#include "internal/conversions.h"
#include "internal/tensor_arrays.h"

namespace mortise {
namespace {

// What a mortise_composite handle points to.
struct Exported {
  std::unique_ptr<Composite> composite;
  const mortise_runtime* runtime;
  mortise_place* place;  // Not retained, since the place owns this object.

  Place self() const { return Place::Share(runtime, place); }
};

Exported& Of(mortise_composite* composite) {
  return *reinterpret_cast<Exported*>(composite);
}

void Release(mortise_composite* composite) { delete &Of(composite); }

const void* FindInterface(mortise_composite* composite, mortise_string id,
                          void** self) noexcept {
  const Interface found = Of(composite).composite->FindInterface(View(id));
  *self = found.self;
  return found.table;
}

mortise_code Execute(mortise_call* call, mortise_composite* composite,
                     const mortise_op* c_op, mortise_tensor* const* c_inputs,
                     uint64_t input_count, mortise_tensor** c_outputs,
                     uint64_t output_count) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    const Exported& exported = Of(composite);
    MORTISE_ASSIGN_OR_RETURN(const Op op, FromC(c_op));
    std::vector<Tensor> inputs;
    for (uint64_t i = 0; i < input_count; ++i) {
      inputs.push_back(Tensor::Share(exported.runtime, c_inputs[i]));
    }
    MORTISE_ASSIGN_OR_RETURN(
        std::vector<Tensor> outputs,
        exported.composite->Execute(context, exported.self(), op, inputs,
                                    output_count));
    if (outputs.size() != output_count) {
      return Error(MORTISE_INTERNAL, "the plugin gave ", outputs.size(),
                   " outputs, not ", output_count);
    }
    for (uint64_t i = 0; i < output_count; ++i) {
      c_outputs[i] = outputs[i].Detach();
    }
    return absl::OkStatus();
  });
}

mortise_code ToHardware(mortise_call* call, mortise_composite* composite,
                        mortise_tensor* tensor, mortise_tensor** value) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    const Exported& exported = Of(composite);
    MORTISE_ASSIGN_OR_RETURN(
        Tensor result,
        exported.composite->ToHardware(
            context, exported.self(), Tensor::Share(exported.runtime, tensor)));
    *value = result.Detach();
    return absl::OkStatus();
  });
}

mortise_code Synchronize(mortise_call* call, mortise_composite* composite) {
  return Serve(call, [&](const Context& context) {
    return Of(composite).composite->Synchronize(context, Of(composite).self());
  });
}

uint64_t CountReplicas(mortise_composite* composite) noexcept {
  return Of(composite).composite->CountReplicas();
}

constexpr mortise_composite_table kTable = {
    .struct_size = sizeof(mortise_composite_table),
    .create = nullptr,
    .release = Release,
    .find_interface = FindInterface,
    .execute = Execute,
    .to_hardware = ToHardware,
    .synchronize = Synchronize,
    .count_replicas = CountReplicas,
};

// A Composite that calls a plugin's C table.
class ImportedComposite final : public Composite {
 public:
  ImportedComposite(const mortise_composite_table* table,
                    Handle<mortise_composite> composite)
      : table_(ReadStruct(table)), composite_(std::move(composite)) {}

  Interface FindInterface(std::string_view id) override {
    Interface found;
    if (table_.find_interface) {
      found.table =
          table_.find_interface(composite_.get(), ToC(id), &found.self);
    }
    return found;
  }

  absl::StatusOr<std::vector<Tensor>> Execute(const Context& context,
                                              const Place& self, const Op& op,
                                              std::span<const Tensor> inputs,
                                              size_t output_count) override {
    return InvokeExecute(context, self.runtime(), table_.execute,
                         composite_.get(), op, inputs, output_count);
  }

  absl::StatusOr<Tensor> ToHardware(const Context& context, const Place& self,
                                    const Tensor& tensor) override {
    mortise_tensor* value = nullptr;
    MORTISE_RETURN_IF_ERROR(Invoke(context, [&](mortise_call* call) {
      return table_.to_hardware(call, composite_.get(), tensor.get(), &value);
    }));
    return Tensor(self.runtime(), value);
  }

  absl::Status Synchronize(const Context& context, const Place&) override {
    if (!table_.synchronize) return absl::OkStatus();
    return Invoke(context, [&](mortise_call* call) {
      return table_.synchronize(call, composite_.get());
    });
  }

  uint64_t CountReplicas() const override {
    return table_.count_replicas ? table_.count_replicas(composite_.get()) : 0;
  }

 private:
  mortise_composite_table table_;
  Handle<mortise_composite> composite_;
};

}  // namespace

Interface Composite::FindInterface(std::string_view) { return {}; }

absl::Status Composite::Synchronize(const Context&, const Place&) {
  return absl::OkStatus();
}

const mortise_composite_table* ExportedCompositeTable() { return &kTable; }

mortise_composite* Export(std::unique_ptr<Composite> composite,
                          const Place& self) {
  return reinterpret_cast<mortise_composite*>(
      new Exported{std::move(composite), self.runtime(), self.get()});
}

std::unique_ptr<Composite> Import(const mortise_composite_table* table,
                                  Handle<mortise_composite> composite) {
  return std::make_unique<ImportedComposite>(table, std::move(composite));
}

}  // namespace mortise
