// shadow(DEVICE,REFERENCE), a composite device that finds the wrong kernel in a
// real model. It runs each op on both, and the first op whose outputs differ
// fails, with a message that shows its inputs.
//
//   train --dso=shadow.so --device='shadow(opencl:0,reference:0)' --steps=3
//
// The model goes on with the device's values alone, and the reference gets
// copies of them for each op. So rounding errors do not pile up between the
// two, and a wrong value is blamed on the op that made it.

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "mortise/sdk/plugin.h"

namespace example {
namespace {

using namespace mortise;

using Tensors = std::vector<Tensor>;

// The payload of a tensor.
struct Parts {
  Tensor value;     // On the device.
  Tensor packed{};  // Pack's second input, which only Unpack looks at.
};

const Parts* PartsOf(const Place& self, const Tensor& tensor) {
  return static_cast<const Parts*>(tensor.PayloadOn(self));
}

bool IsFloat(DType dtype) {
  return dtype.code == MORTISE_DTYPE_FLOAT || dtype == kBFloat16;
}

// Attention masks hold -inf, the least float, or a number such as -10000 that
// has the same effect, and scores are added to them.
bool MayComeFromMask(double value) { return value < -9000 || value > 1e30; }

std::string Show(double number, int digits) {
  char text[32];
  std::snprintf(text, sizeof text, "%.*g", digits, number);
  return text;
}

// Compares the two runs of one op.
class Comparison {
 public:
  Comparison(const Context& context, const Place& reference, const Op& op,
             const Tensors& inputs)
      : context_(context), reference_(reference), op_(op), inputs_(inputs) {}

  absl::Status Check(size_t output, const Tensor& got, const Tensor& wanted,
                     double tolerance, double floor) const {
    const TensorType type = wanted.type();
    if (got.type() != type) {
      return Report(Cat("output ", output, " is ", ToString(got.type()),
                        ", not ", ToString(type)));
    }
    // Most of a model's large tensors are only moved, and this is quick.
    MORTISE_ASSIGN_OR_RETURN(const bool same, SameBytes(got, wanted));
    if (same) return absl::OkStatus();
    if (!IsFloat(type.dtype)) {
      // A quotient that is nearly a half may be rounded either way.
      const int64_t slack = op_.name == "Quantize" ? 1 : 0;
      return Compare<int64_t>(output, got, wanted,
                              [&](int64_t) { return slack; });
    }
    // A 16-bit float may be rounded the other way, and in a gradient at each of
    // several steps.
    if (type.dtype.bits == 16) {
      const bool steps = op_.name.starts_with("Gradient/");
      tolerance = std::max(tolerance, steps ? 0x1p-5 : 0x1p-7);
    }
    // Terms that cancel leave a small element with the error of a large one. A
    // mask's values must not count as large ones, or nothing would differ.
    MORTISE_ASSIGN_OR_RETURN(const auto values, Read<double>(wanted));
    double largest = 0;
    for (const double each : values) {
      if (!MayComeFromMask(each)) largest = std::fmax(largest, std::fabs(each));
    }
    return Compare<double>(output, got, wanted, [&](double value) {
      if (!std::isfinite(value)) return 0.0;
      return floor + tolerance * std::max(largest, std::fabs(value));
    });
  }

  // An input of the output's shape is shown from the element that differs.
  absl::Status Report(std::string_view difference, const Shape* shape = nullptr,
                      int64_t element = 0) const {
    constexpr int64_t kShown = 12;
    std::string text = Cat(ToString(op_), " differs from ", reference_.name(),
                           ": ", difference);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const TensorType type = inputs_[i].type();
      const int64_t count = ElementCount(type.shape);
      const bool skips = count > kShown && shape && type.shape == *shape;
      const int64_t first = skips ? element : 0;
      const int64_t end = std::min(first + kShown, count);
      MORTISE_ASSIGN_OR_RETURN(const std::string values,
                               ShowElements(inputs_[i], first, end));
      text += Cat("; input ", i, " is ", ToString(type),
                  first > 0 ? Cat(" from element ", first, ":") : ":",
                  values.empty() ? "" : " ", values, end < count ? " ..." : "");
    }
    return Error(MORTISE_INTERNAL, text);
  }

 private:
  // The two have one type.
  absl::StatusOr<bool> SameBytes(const Tensor& a, const Tensor& b) const {
    MORTISE_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(a.type()));
    std::string first(size, '\0');
    std::string second(size, '\0');
    MORTISE_RETURN_IF_ERROR(a.ReadBytes(context_, first));
    MORTISE_RETURN_IF_ERROR(b.ReadBytes(context_, second));
    return first == second;
  }

  // Reports the first element that is further off than `bound_of` its value.
  template <typename T, typename BoundOf>
  absl::Status Compare(size_t output, const Tensor& got, const Tensor& wanted,
                       BoundOf bound_of) const {
    MORTISE_ASSIGN_OR_RETURN(const auto a, Read<T>(got));
    MORTISE_ASSIGN_OR_RETURN(const auto b, Read<T>(wanted));
    for (int64_t i = 0; i < std::ssize(a); ++i) {
      if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
      const auto bound = static_cast<double>(bound_of(b[i]));
      const double gap = static_cast<double>(a[i]) - static_cast<double>(b[i]);
      if (bound > 0 && std::fabs(gap) <= bound) continue;
      MORTISE_ASSIGN_OR_RETURN(const auto is, ShowElements(got, i, i + 1));
      MORTISE_ASSIGN_OR_RETURN(const auto due, ShowElements(wanted, i, i + 1));
      const Shape shape = wanted.type().shape;
      return Report(Cat("element ", i, " of output ", output, " is ", is,
                        ", not ", due, bound > 0 ? Cat(" within ", bound) : ""),
                    &shape, i);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> ShowElements(const Tensor& tensor, int64_t first,
                                           int64_t end) const {
    const TensorType type = tensor.type();
    OpChain ops(context_, reference_);
    const Tensor flat = ops("Reshape", {tensor},
                            {{"shape", Integers{ElementCount(type.shape)}}});
    MORTISE_ASSIGN_OR_RETURN(
        const Tensor part, ops.Finish(ops("Slice", {flat},
                                          {{"begin", Integers{first}},
                                           {"size", Integers{end - first}}})));
    MORTISE_ASSIGN_OR_RETURN(const auto reals, Read<double>(part));
    MORTISE_ASSIGN_OR_RETURN(const auto integers, Read<int64_t>(part));
    std::string text;
    for (size_t i = 0; i < reals.size(); ++i) {
      text += Cat(i > 0 ? " " : "",
                  IsFloat(type.dtype)
                      ? Show(reals[i], type.dtype == kFloat64 ? 17 : 9)
                      : Cat(integers[i]));
    }
    return text;
  }

  // It is the reference that casts, since the device's Cast may be wrong too.
  template <typename T>
  absl::StatusOr<std::vector<T>> Read(const Tensor& tensor) const {
    const Op cast{"Cast", {{"dtype", ToString(kDTypeOf<T>)}}};
    MORTISE_ASSIGN_OR_RETURN(const Tensor wide,
                             reference_.Run(context_, cast, {tensor}));
    return wide.Read<T>(context_);
  }

  const Context& context_;
  const Place& reference_;
  const Op& op_;
  const Tensors& inputs_;
};

class Shadow final : public Composite {
 public:
  static absl::StatusOr<std::unique_ptr<Shadow>> Create(const Context&,
                                                        const Config& config,
                                                        const Place& self) {
    const std::vector<Place> pair = self.components();
    if (pair.size() != 2 || !pair[0].components().empty() ||
        !pair[1].components().empty()) {
      return Error(MORTISE_INVALID_ARGUMENT,
                   "shadow takes two hardware devices, as in "
                   "shadow(cpu:0,reference:0); other composites go around it");
    }
    if (config.Real("tolerance") < 0 || config.Real("floor") < 0) {
      return Error(MORTISE_INVALID_ARGUMENT,
                   "the options tolerance and floor must not be negative");
    }
    return std::make_unique<Shadow>(config, pair[0], pair[1]);
  }

  Shadow(const Config& config, Place device, Place reference)
      : device_(std::move(device)),
        reference_(std::move(reference)),
        tolerance_(config.Real("tolerance")),
        floor_(config.Real("floor")),
        services_(config.services()) {}

  absl::StatusOr<Tensors> Execute(const Context& context, const Place& self,
                                  const Op& op, std::span<const Tensor> inputs,
                                  size_t output_count) override {
    if (op.name == "Unpack") return Unpack(context, self, inputs[0]);
    if (op.name == "Pack" || op.name == "Replicate") {
      return Pack(context, self, inputs);
    }
    Tensors values;
    for (const Tensor& input : inputs) {
      const Parts* own = PartsOf(self, input);
      MORTISE_ASSIGN_OR_RETURN(
          values.emplace_back(),
          (own ? own->value : input).CopyTo(context, device_));
    }
    MORTISE_ASSIGN_OR_RETURN(Tensors outputs,
                             RunOnBoth(context, op, values, output_count));
    for (Tensor& output : outputs) {
      MORTISE_ASSIGN_OR_RETURN(output, Wrap(context, self, {output}));
    }
    return outputs;
  }

  absl::StatusOr<Tensor> ToHardware(const Context&, const Place& self,
                                    const Tensor& tensor) override {
    return PartsOf(self, tensor)->value;
  }

 private:
  static absl::StatusOr<Tensor> Wrap(const Context& context, const Place& self,
                                     const Parts& parts) {
    return self.Wrap(context, parts.value.type(),
                     std::make_unique<Parts>(parts));
  }

  absl::StatusOr<Tensors> Pack(const Context& context, const Place& self,
                               std::span<const Tensor> inputs) const {
    const TensorType first = inputs[0].type();
    for (const Tensor& input : inputs) {
      if (PartsOf(self, input) || input.type().dtype != first.dtype ||
          input.type().shape.size() != first.shape.size()) {
        return Error(MORTISE_INVALID_ARGUMENT,
                     "the inputs must be on other devices, and have one dtype "
                     "and rank");
      }
    }
    Parts parts;
    MORTISE_ASSIGN_OR_RETURN(parts.value, inputs[0].CopyTo(context, device_));
    if (inputs.size() == 2) {
      MORTISE_ASSIGN_OR_RETURN(parts.packed,
                               inputs[1].CopyTo(context, reference_));
    }
    MORTISE_ASSIGN_OR_RETURN(const Tensor packed, Wrap(context, self, parts));
    return Tensors{packed};
  }

  absl::StatusOr<Tensors> Unpack(const Context& context, const Place& self,
                                 const Tensor& input) const {
    const Parts* parts = PartsOf(self, input);
    if (!parts) {
      return Error(MORTISE_INVALID_ARGUMENT, "the input is not on this device");
    }
    const Tensor& second = parts->packed.get() ? parts->packed : parts->value;
    MORTISE_ASSIGN_OR_RETURN(const Tensor copy,
                             second.CopyTo(context, reference_));
    return Tensors{parts->value, copy};
  }

  // DeviceId and the collectives need nothing more: each side is one replica.
  absl::StatusOr<Tensors> RunOnBoth(const Context& context, const Op& op,
                                    const Tensors& inputs, size_t count) const {
    // The copies come first, in case the kernel writes over an input. Those of
    // the outputs bring a late failure to light.
    MORTISE_ASSIGN_OR_RETURN(const Tensors copies, Mirror(context, inputs));
    MORTISE_ASSIGN_OR_RETURN(Tensors outputs,
                             device_.Execute(context, op, inputs, count));
    MORTISE_ASSIGN_OR_RETURN(const Tensors got, Mirror(context, outputs));
    const auto wanted = reference_.Execute(context, op, copies, count);
    // A vendor's op may have no expansion, and two ops may give any variates.
    if (absl::IsUnimplemented(wanted.status()) ||
        (wanted.ok() && (op.name == "StatelessRandomGamma" ||
                         op.name == "StatelessRandomPoisson"))) {
      services_.Count(Cat("shadow.unchecked.", op.name));
      return outputs;
    }
    const Comparison comparison(context, reference_, op, copies);
    if (absl::IsInvalidArgument(wanted.status())) {
      return comparison.Report(Cat("it should have been refused (",
                                   MessageOf(wanted.status()), ")"));
    }
    MORTISE_RETURN_IF_ERROR(wanted.status());
    for (size_t i = 0; i < count; ++i) {
      MORTISE_RETURN_IF_ERROR(
          comparison.Check(i, got[i], (*wanted)[i], tolerance_, floor_));
    }
    services_.Count("shadow.checked");
    return outputs;
  }

  absl::StatusOr<Tensors> Mirror(const Context& context,
                                 Tensors tensors) const {
    for (Tensor& tensor : tensors) {
      MORTISE_ASSIGN_OR_RETURN(tensor, tensor.CopyTo(context, reference_));
    }
    return tensors;
  }

  const Place device_;
  const Place reference_;
  const double tolerance_;
  const double floor_;
  const Services services_;
};

}  // namespace
}  // namespace example

MORTISE_PLUGIN(
    "com.example.shadow", "1.0", "Compares each op with a reference device",
    mortise::Offer::Of<example::Shadow>(
        "shadow",
        {{"tolerance", MORTISE_OPTION_REAL, "1e-4",
          "How far a float may be off, as a share of its output's largest"},
         {"floor", MORTISE_OPTION_REAL, "1e-6",
          "How much further it may be off, whatever the output's size"}}))
