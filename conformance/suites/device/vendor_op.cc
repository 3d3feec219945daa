#include "suites/device/vendor_op.h"

#include <dlfcn.h>

#include <algorithm>

#include "expect.h"
#include "mortise/host/model.h"
#include "mortise/ops.h"

namespace mortise::conformance {
namespace {

Op OpWith(std::string_view name, const mortise_attribute* attributes,
          uint64_t count) {
  const mortise_op op{sizeof op, ToC(name), attributes, count};
  return Must(FromC(&op), Cat("reading the attributes of ", name),
              Rule::kDescriptor);
}

VendorSample ReadSample(const VendorOp& op, const mortise_op_sample& given) {
  VendorSample sample{.op = op.standard, .declared = true};
  std::vector<Attribute>& attributes = sample.op.attributes;
  for (Attribute& attribute :
       OpWith(sample.op.name, given.attributes, given.attribute_count)
           .attributes) {
    const auto known =
        std::ranges::find(attributes, attribute.name, &Attribute::name);
    // The host refuses one that is unknown or of the wrong kind, and says why.
    if (known == attributes.end()) {
      attributes.push_back(std::move(attribute));
      continue;
    }
    const auto* integer = std::get_if<int64_t>(&attribute.value);
    if (integer && std::holds_alternative<double>(known->value)) {
      attribute.value = static_cast<double>(*integer);
    }
    *known = std::move(attribute);
  }
  for (size_t i = 0; i < op.input_count; ++i) {
    const auto& [type, least, greatest] = given.inputs[i];
    sample.inputs.push_back({FromC(type), least, greatest});
  }
  return sample;
}

VendorOp ReadOp(std::string_view space, const mortise_op_definition& given) {
  VendorOp op{OpWith(Cat(space, ".", View(given.name)), given.attributes,
                     given.attribute_count),
              given.input_count, given.output_count, given.expand != nullptr};
  for (uint64_t i = 0; i < given.sample_count; ++i) {
    op.samples.push_back(ReadSample(op, ReadStruct(given.samples, i)));
  }
  return op;
}

}  // namespace

// Tracing an op runs its shape rule and nothing else.
absl::StatusOr<Signature> VendorOp::Infer(const Host& host,
                                          const VendorSample& sample) const {
  Signature signature{sample.op};
  for (const VendorSample::Input& input : sample.inputs) {
    signature.inputs.push_back(input.type);
  }
  const auto body = [&](OpChain& ops, const std::vector<Tensor>& inputs) {
    std::vector<Tensor> outputs = ops.Execute(sample.op, inputs, output_count);
    for (const Tensor& output : outputs) {
      if (ops.status().ok()) signature.outputs.push_back(output.type());
    }
    return outputs;
  };
  MORTISE_RETURN_IF_ERROR(
      Function::Trace({}, host, "sample", signature.inputs, output_count, body)
          .status());
  return signature;
}

std::vector<VendorOp> ReadVendorOps(const std::string& library) {
  void* loaded = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = loaded ? dlsym(loaded, "mortise_plugin_v1") : nullptr;
  Expect(entry != nullptr, Cat("loading ", library), "a plugin", "none",
         Rule::kDescriptor);
  const mortise_plugin plugin =
      ReadStruct(reinterpret_cast<decltype(&mortise_plugin_v1)>(entry)());
  std::vector<VendorOp> ops;
  for (uint64_t i = 0; i < plugin.offer_count; ++i) {
    const mortise_offer offer = ReadStruct(plugin.offers, i);
    if (View(offer.interface_id) != MORTISE_OPS_INTERFACE) continue;
    const mortise_ops_table table =
        ReadStruct(static_cast<const mortise_ops_table*>(offer.table));
    for (uint64_t k = 0; k < table.op_count; ++k) {
      ops.push_back(ReadOp(View(offer.name), ReadStruct(table.ops, k)));
    }
  }
  return ops;
}

}  // namespace mortise::conformance
