// What tests need to call the compiler of the test plugin `adder` directly.

#ifndef MORTISE_TESTS_SUPPORT_INCLUDE_SUPPORT_ADDER_H_
#define MORTISE_TESTS_SUPPORT_INCLUDE_SUPPORT_ADDER_H_

#include "mortise/sdk/graph.h"
#include "support/testing.h"

namespace mortise {

// The device adder:0, and the memory that a test has allocated on it. Kernels
// must be destroyed before it is.
class AdderDevice final : LaunchAllocator {
 public:
  explicit AdderDevice(Driver& driver)
      : device_(Must(driver.Open(kForever, 0))) {}
  explicit AdderDevice(const Host& host)
      : AdderDevice(*Must(host.CreateDriver(kForever, "adder"))) {}

  Device& device() const { return *device_; }
  Compiler& compiler() const { return *device_->compiler(); }

  Operand Put(std::string_view bytes) {
    memory_.push_back(Must(device_->Allocate(kForever, bytes.size())));
    const Operand operand{memory_.back().get()};
    Must(device_->Write(kForever, operand, bytes));
    return operand;
  }
  Operand Put(float value) {
    return Put({reinterpret_cast<const char*>(&value), sizeof value});
  }
  float Get(Operand operand) const {
    float value = 0;
    Must(device_->Read(kForever, operand,
                       {reinterpret_cast<char*>(&value), sizeof value}));
    return value;
  }

  absl::Status Launch(const Compiled& compiled,
                      const std::vector<Operand>& inputs,
                      const std::vector<Operand>& outputs) {
    return compiled.kernel->Launch(kForever, inputs, outputs, *this);
  }

  // A graph that adds its donated input 0, its input 1 and a constant.
  static Graph SumOfThree(Operand constant) {
    const TensorType scalar{kFloat32};
    return {.values = {{scalar, Graph::kDonated},
                       {scalar, Graph::kInput},
                       {scalar, Graph::kConstant, constant},
                       {scalar},
                       {scalar}},
            .nodes = {{{"Add"}, {0, 1}, {3}}, {{"Add"}, {3, 2}, {4}}},
            .inputs = {0, 1},
            .outputs = {4}};
  }

 private:
  absl::StatusOr<Operand> AllocateScratch(const Context&, uint64_t) override {
    return absl::InternalError("adder needs no scratch memory");
  }
  absl::StatusOr<Operand> AllocateOutput(const Context&, uint64_t,
                                         const Shape&) override {
    return absl::InternalError("a graph has no output of unknown size");
  }

  std::unique_ptr<Device> device_;
  std::vector<std::unique_ptr<Memory>> memory_;
};

}  // namespace mortise

#endif  // MORTISE_TESTS_SUPPORT_INCLUDE_SUPPORT_ADDER_H_
