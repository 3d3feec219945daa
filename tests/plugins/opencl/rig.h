// opencl:0 in a host of its own, behind a shim, and with fallback forbidden.

#ifndef MORTISE_TESTS_OPENCL_RIG_H_
#define MORTISE_TESTS_OPENCL_RIG_H_

#include "shim.h"
#include "support/testing.h"

namespace mortise {

Host NewOpenCLHost();

class OpenCL : public ::testing::Test {
 protected:
  void SetUp() override;
  // Closing a device waits for its queue.
  void TearDown() override { shim_.Open(); }

  // The first call opens it, so set options and the shim's traits before.
  const Place& device();
  void Set(std::string_view option, std::string_view value) const;

  template <typename T>
  Tensor On(Shape shape, const std::vector<T>& values) {
    return Must(device().Create(kForever, std::move(shape), values));
  }
  absl::StatusOr<Tensor> Try(const Op& op, const std::vector<Tensor>& inputs) {
    return device().Run(kForever, op, inputs);
  }
  Tensor Do(const Op& op, const std::vector<Tensor>& inputs) {
    return Must(Try(op, inputs));
  }
  absl::Status Synchronize() { return device().Synchronize(kForever); }
  template <typename T>
  static std::vector<T> Values(const Tensor& tensor) {
    return Must(tensor.Read<T>(kForever));
  }

  // The plugin's own interface, in place of device().
  std::unique_ptr<Device> OpenDirectly() const;

  Shim shim_;
  const Host host_ = NewOpenCLHost();
  Place device_;
};

}  // namespace mortise

#endif  // MORTISE_TESTS_OPENCL_RIG_H_
