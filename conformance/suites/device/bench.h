// The hardware device under test as a case sees it: a fresh instance with one
// queue open. Functions that give no status fail the case when the plugin
// fails.

#ifndef MORTISE_CONFORMANCE_SUITES_DEVICE_BENCH_H_
#define MORTISE_CONFORMANCE_SUITES_DEVICE_BENCH_H_

#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "case.h"

namespace mortise::conformance {

class Bench final : private LaunchAllocator {
 public:
  explicit Bench(Trial& trial);
  // Another queue of the same instance.
  Bench(const Bench& first, uint64_t index);

  Trial& trial() const { return trial_; }
  Driver& driver() const { return *driver_; }
  Device& device() const { return *device_; }
  uint64_t index() const { return index_; }

  std::unique_ptr<Memory> Allocate(uint64_t size);
  std::unique_ptr<Memory> Upload(std::string_view bytes);
  void Write(Operand to, std::string_view bytes);
  std::string Read(Operand from, size_t size);

  // Gives the bits that the device declares it keeps of a float32 factor, and
  // notes them for the report. Full precision is 24.
  int FactorBits();

  // Null if the device does not have it.
  std::unique_ptr<Kernel> Prepare(const Signature& signature);
  absl::Status Launch(Kernel& kernel, const std::vector<Operand>& inputs,
                      Operand output);

 private:
  absl::StatusOr<Operand> AllocateScratch(const Context& context,
                                          uint64_t size) override;
  absl::StatusOr<Operand> AllocateOutput(const Context& context, uint64_t index,
                                         const Shape& shape) override;

  Trial& trial_;
  uint64_t index_ = 0;
  std::shared_ptr<Driver> driver_;
  std::unique_ptr<Device> device_;
  std::vector<std::unique_ptr<Memory>> scratch_;
};

// Add, of two vectors of one length.
Signature Addition(DType dtype, int64_t count);

// "Sum(axes=[0], keep_dims=0) of float32[2,3]"
std::string Describe(const Signature& signature);

template <typename T>
std::string BytesOf(const std::vector<T>& values) {
  std::string bytes(values.size() * sizeof(T), '\0');
  if (!values.empty()) std::memcpy(bytes.data(), values.data(), bytes.size());
  return bytes;
}

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_DEVICE_BENCH_H_
