#include "tampering.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

namespace mortise::broken {
namespace {

struct StandIn {
  mortise_code (*launch)(Run&);
  DType dtype;
};

std::map<std::string, StandIn> stand_ins;
std::optional<DType> only_dtype;
std::map<mortise_kernel*, Signature> prepared;

bool IsIn(const Signature& signature, DType dtype) {
  return signature.outputs[0].dtype == dtype ||
         (!signature.inputs.empty() && signature.inputs[0].dtype == dtype);
}

mortise_code Prepare(mortise_call* call, mortise_device* device,
                     const mortise_signature* given, mortise_kernel** kernel) {
  Signature signature{*FromC(given->op), {}, {FromC(given->outputs[0])}};
  for (uint64_t i = 0; i < given->input_count; ++i) {
    signature.inputs.push_back(FromC(given->inputs[i]));
  }
  if (only_dtype && !IsIn(signature, *only_dtype)) {
    return mortise_fail(call, MORTISE_UNIMPLEMENTED, MORTISE_REASON_NONE,
                        "no such kernel");
  }
  const mortise_code code = real.device.prepare(call, device, given, kernel);
  if (!code) prepared[*kernel] = std::move(signature);
  return code;
}

mortise_code Launch(mortise_call* call, mortise_device* device,
                    mortise_kernel* kernel, const mortise_launch* launch) {
  Run run{prepared.at(kernel),
          call,
          device,
          kernel,
          *launch,
          {launch->inputs, launch->inputs + launch->input_count}};
  const auto found = stand_ins.find(run.signature.op.name);
  return found != stand_ins.end() && IsIn(run.signature, found->second.dtype)
             ? found->second.launch(run)
             : run.Launch();
}

Array Load(const Run& run, mortise_operand from, const TensorType& type) {
  Array array = Array::Of(type);
  real.device.read(run.call, run.device, from, array.bytes.data(),
                   array.bytes.size());
  return array;
}

Array Changed(Array array, Change change) {
  for (int64_t i = 0, count = array.count(); i < count; ++i) {
    array.Set(i, change(i, array.Get(i)));
  }
  return array;
}

}  // namespace

Array Run::Input(size_t index) const {
  return Load(*this, inputs[index], signature.inputs[index]);
}

Array Run::Output() const {
  return Load(*this, launch.outputs[0], signature.outputs[0]);
}

void Run::Store(mortise_operand to, const Array& array) const {
  real.device.write(call, device, to, array.bytes.data(), array.bytes.size());
}

mortise_code Run::Launch() {
  launch.inputs = inputs.data();
  return real.device.launch(call, device, kernel, &launch);
}

mortise_code Run::ChangeInput(size_t index, Change change) {
  return ChangeInputs({index}, change);
}

mortise_code Run::ChangeInputs(const std::vector<size_t>& indices,
                               Change change) {
  for (const size_t index : indices) {
    const Array array = Changed(Input(index), change);
    inputs[index] = {};
    real.device.allocate(call, device, array.bytes.size(),
                         &inputs[index].memory);
    Store(inputs[index], array);
  }
  const mortise_code code = Launch();
  for (const size_t index : indices) {
    real.device.free(device, inputs[index].memory);
  }
  return code;
}

mortise_code Run::ChangeOutput(Change change) {
  const mortise_code code = Launch();
  if (!code) Store(launch.outputs[0], Changed(Output(), change));
  return code;
}

double Shortened(double value, int bits) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::ldexp(std::round(std::ldexp(fraction, bits)), exponent - bits);
}

mortise_code Accumulate(Run& run, int bits) {
  if (ElementCount(run.signature.outputs[0].shape) != 1) return run.Launch();
  const Array x = run.Input(0);
  double sum = 0;
  for (int64_t i = 0, count = x.count(); i < count; ++i) {
    sum = Shortened(sum + x.Get(i), bits);
  }
  return run.ChangeOutput([&](int64_t, double) { return sum; });
}

mortise_code MultiplyInOrder(Run& run, int bits, int64_t block) {
  const bool flip_a = *run.signature.op.Find<int64_t>("transpose_a");
  const bool flip_b = *run.signature.op.Find<int64_t>("transpose_b");
  const Array a = run.Input(0);
  const Array b = run.Input(1);
  const Shape& result = run.signature.outputs[0].shape;
  const int64_t rows = result[result.size() - 2];
  const int64_t columns = result.back();
  const int64_t depth = a.type.shape[a.type.shape.size() - (flip_a ? 2 : 1)];
  return run.ChangeOutput([&](int64_t i, double y) {
    const int64_t row = i / columns;
    const int64_t column = i % columns;
    if (row >= std::min<int64_t>(rows, 8) || column >= 8) return y;
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      sum += a.Get(flip_a ? k * rows + row : row * depth + k) *
             b.Get(flip_b ? column * depth + k : k * columns + column);
      if ((k + 1) % block == 0) sum = Shortened(sum, bits);
    }
    return sum;
  });
}

void Tamper(const char* op, mortise_code (*instead)(Run& run), DType dtype) {
  stand_ins[op] = {instead, dtype};
  offered.device.prepare = Prepare;
  offered.device.launch = Launch;
}

void ClaimOnly(DType dtype) {
  only_dtype = dtype;
  offered.device.prepare = Prepare;
}

}  // namespace mortise::broken
