#include "suites/device/suite.h"

#include "suites/device/workload.h"

namespace mortise::conformance {
namespace {

// `spoil` changes one thing in a signature that the device would take.
void AddUnknownCase(std::vector<Case>& cases, const char* what,
                    void (*spoil)(Signature&)) {
  AddCase(
      cases, Cat("prepare/unknown-", what), Rule::kPrepare,
      Cat("A signature with an unknown part (", what, ") is UNIMPLEMENTED."),
      [=](Bench& bench) {
        const std::optional<Specimen> claimed = FindGoodSpecimen(bench);
        Signature signature =
            claimed ? claimed->signature : Addition(kFloat32, 4);
        spoil(signature);
        ExpectRefusal(bench.device().Prepare({}, signature).status(),
                      {MORTISE_UNIMPLEMENTED},
                      Cat("prepare of ", Describe(signature)));
      });
}

template <typename Change>
void ChangeDTypes(Signature& signature, Change change) {
  for (TensorType& type : signature.inputs) change(type.dtype);
  for (TensorType& type : signature.outputs) change(type.dtype);
}

void AddUnknownCases(std::vector<Case>& cases) {
  AddUnknownCase(cases, "op",
                 [](Signature& signature) { signature.op.name += "Unknown"; });
  AddUnknownCase(cases, "dtype", [](Signature& signature) {
    ChangeDTypes(signature, [](DType& dtype) { dtype.code = 200; });
  });
  AddUnknownCase(cases, "lanes", [](Signature& signature) {
    ChangeDTypes(signature, [](DType& dtype) { dtype.lanes = 4; });
  });
  AddUnknownCase(cases, "attribute", [](Signature& signature) {
    signature.op.attributes.push_back({"unknown", int64_t{1}});
  });
  AddCase(cases, "unknown/interface", Rule::kFindInterface,
          "An interface that the plugin does not know is not found.",
          [](Bench& bench) {
            Expect(!bench.driver().FindInterface("com.example.unknown/1").table,
                   "find_interface", "NULL", "a table");
          });
}

}  // namespace

void AddCase(std::vector<Case>& cases, std::string name, Rule rule,
             std::string sentence, std::function<void(Bench&)> run) {
  cases.push_back({std::move(name), rule, std::move(sentence),
                   [run = std::move(run)](Trial& trial) {
                     Bench bench(trial);
                     run(bench);
                   }});
}

std::vector<Case> DeviceCases(const Subject& subject,
                              const CheckOptions& options) {
  std::vector<Case> cases;
  AddMemoryCases(cases);
  AddQueueCases(cases);
  AddUnknownCases(cases);
  AddKernelCases(cases);
  AddVendorCases(subject, cases);
  AddGradientCases(cases);
  AddPrecisionCases(cases);
  for (Case& one : GraphCases()) cases.push_back(std::move(one));
  AddLargeCase(cases);
  if (!options.large) cases.back().skip = "needs --large";
  return cases;
}

}  // namespace mortise::conformance
