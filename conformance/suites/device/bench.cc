#include "suites/device/bench.h"

namespace mortise::conformance {

Bench::Bench(Trial& trial) : trial_(trial) {
  const std::string& name = trial.subject().address;
  const size_t colon = name.find(':');
  index_ = std::stoull(name.substr(colon + 1));
  driver_ =
      Must(trial.host().CreateDriver({}, name.substr(0, colon)), "create");
  device_ = Must(driver_->Open({}, index_), "open");
}

Bench::Bench(const Bench& first, uint64_t index)
    : trial_(first.trial_),
      index_(index),
      driver_(first.driver_),
      device_(Must(driver_->Open({}, index), Cat("open of device ", index))) {}

std::unique_ptr<Memory> Bench::Allocate(uint64_t size) {
  return Must(device_->Allocate({}, size), Cat("allocate ", size, " bytes"),
              Rule::kAllocate);
}

std::unique_ptr<Memory> Bench::Upload(std::string_view bytes) {
  auto memory = Allocate(bytes.size());
  Write({memory.get()}, bytes);
  return memory;
}

void Bench::Write(Operand to, std::string_view bytes) {
  Must(device_->Write({}, to, bytes),
       Cat("write of ", bytes.size(), " bytes at ", to.offset));
}

std::string Bench::Read(Operand from, size_t size) {
  std::string bytes(size, '\0');
  Must(device_->Read({}, from, bytes),
       Cat("read of ", size, " bytes at ", from.offset));
  return bytes;
}

int Bench::FactorBits() {
  const uint64_t declared =
      Must(device_->GetPrecision({}), "precision", Rule::kPrecision)
          .float32_factor_bits;
  const uint64_t bits = declared == 0 ? kFloat32Bits : declared;
  Expect(bits >= 8 && bits <= kFloat32Bits, "float32_factor_bits",
         "0, or from 8 to 24", Cat(declared), Rule::kPrecision);
  trial_.NoteFactorBits(static_cast<int>(bits));
  return static_cast<int>(bits);
}

std::unique_ptr<Kernel> Bench::Prepare(const Signature& signature) {
  auto kernel = device_->Prepare({}, signature);
  if (absl::IsUnimplemented(kernel.status())) return nullptr;
  return Must(std::move(kernel), Cat("prepare of ", Describe(signature)),
              Rule::kPrepare);
}

absl::Status Bench::Launch(Kernel& kernel, const std::vector<Operand>& inputs,
                           Operand output) {
  absl::Status launched = kernel.Launch({}, inputs, {&output, 1}, *this);
  scratch_.clear();
  return launched;
}

absl::StatusOr<Operand> Bench::AllocateScratch(const Context& context,
                                               uint64_t size) {
  MORTISE_ASSIGN_OR_RETURN(auto memory, device_->Allocate(context, size));
  return Operand{scratch_.emplace_back(std::move(memory)).get()};
}

absl::StatusOr<Operand> Bench::AllocateOutput(const Context&, uint64_t index,
                                              const Shape&) {
  return Error(MORTISE_INVALID_ARGUMENT, "output ", index,
               " has no unknown dimension");
}

Signature Addition(DType dtype, int64_t count) {
  const TensorType type{dtype, {count}};
  return {{"Add"}, {type, type}, {type}};
}

std::string Describe(const Signature& signature) {
  std::string text = ToString(signature.op);
  const char* separator = " of ";
  for (const TensorType& type : signature.inputs) {
    text += Cat(std::exchange(separator, ", "), ToString(type));
  }
  return text;
}

}  // namespace mortise::conformance
