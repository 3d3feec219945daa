#include "suites/device/vendor_samples.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ops/definitions.h"

namespace mortise::conformance {
namespace {

constexpr int kGuesses = 20'000;
constexpr size_t kMostGuessed = 6;

// Gives a shape that often goes with `first` in an op: the same, a vector along
// one axis, a scalar, or the other factor of a product.
Shape CompanionOf(const Shape& first, std::mt19937_64& random) {
  constexpr int64_t kNewSize = 11;
  const int64_t last = first.empty() ? 1 : first.back();
  Shape shape = first;
  switch (random() % 12) {
    case 0:
      return {};
    case 1:
    case 2:
      return {last};
    case 3:
      return {first.empty() ? 1 : first[random() % first.size()]};
    case 4:
      return {kNewSize};
    case 5:
      return {last, kNewSize};
    case 6:
      return {kNewSize, last};
    case 7:
      return {3, 3, last, kNewSize};
    case 8:
      if (!shape.empty()) shape.pop_back();
      return shape;
    default:
      return shape;
  }
}

VendorSample Guess(const VendorOp& op, std::mt19937_64& random) {
  // Its sizes differ, so that what the shape rule ties together shows.
  const Shape sizes = {2, 3, 5, 7};
  const Shape first(sizes.end() - random() % (sizes.size() + 1), sizes.end());
  const std::vector<DType>& dtypes = AllDTypes();
  const auto any_dtype = [&] { return dtypes[random() % dtypes.size()]; };
  const DType dtype = any_dtype();
  VendorSample sample{op.standard};
  for (size_t i = 0; i < op.input_count; ++i) {
    VendorSample::Input input{{dtype, first}};
    if (i > 0) input.type.shape = CompanionOf(first, random);
    if (i > 0 && random() % 4 == 0) input.type.dtype = any_dtype();
    // Integers beside another dtype may be indices.
    if (input.type.dtype != dtype && !IsFloat(input.type.dtype)) {
      input.greatest = 1;
    }
    sample.inputs.push_back(std::move(input));
  }
  return sample;
}

// The distinct sizes above 1, in ascending order.
Integers FreeSizesOf(const VendorSample& sample) {
  std::set<int64_t> sizes;
  for (const VendorSample::Input& input : sample.inputs) {
    sizes.insert(input.type.shape.begin(), input.type.shape.end());
  }
  return {sizes.upper_bound(1), sizes.end()};
}

// Gives the sample with `dtype` wherever it has that of its first input.
VendorSample InDType(VendorSample sample, DType dtype) {
  if (sample.inputs.empty()) return sample;
  const DType own = sample.inputs[0].type.dtype;
  for (VendorSample::Input& input : sample.inputs) {
    if (input.type.dtype == own) input.type.dtype = dtype;
  }
  sample.declared &= dtype == own;
  return sample;
}

// A shape rule that checks little accepts guesses that mean nothing. Those with
// fewer dtypes and fewer shapes are the likeliest to mean something.
size_t OddityOf(const VendorSample& sample) {
  std::set<std::string> dtypes;
  std::set<Shape> shapes;
  for (const VendorSample::Input& input : sample.inputs) {
    dtypes.insert(ToString(input.type.dtype));
    shapes.insert(input.type.shape);
  }
  return dtypes.size() * sample.inputs.size() + shapes.size();
}

std::vector<VendorSample> GuessSamples(const Host& host, const VendorOp& op) {
  // The guesses are the same in every run, so that the table is.
  std::mt19937_64 random;  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::set<std::string> tried;
  std::vector<VendorSample> accepted;
  for (int i = 0; i < kGuesses; ++i) {
    VendorSample guess = Guess(op, random);
    std::string types;
    for (const auto& input : guess.inputs) types += ToString(input.type);
    if (tried.insert(types).second && op.Infer(host, guess).ok()) {
      accepted.push_back(std::move(guess));
    }
  }
  std::ranges::stable_sort(accepted, {}, OddityOf);
  // One for each form of shapes. FindSamples tries it in every dtype.
  std::set<std::vector<Shape>> forms;
  std::vector<VendorSample> chosen;
  for (VendorSample& sample : accepted) {
    std::vector<Shape> form;
    for (const auto& input : sample.inputs) form.push_back(input.type.shape);
    if (chosen.size() < kMostGuessed && forms.insert(form).second) {
      chosen.push_back(std::move(sample));
    }
  }
  return chosen;
}

}  // namespace

DType ColumnOf(const Signature& signature) {
  return (signature.inputs.empty() ? signature.outputs : signature.inputs)[0]
      .dtype;
}

Array DrawInput(const VendorSample::Input& input, std::mt19937_64& random) {
  const DType dtype = input.type.dtype;
  double least = input.least;
  double greatest = input.greatest;
  if (least == 0 && greatest == 0) {
    greatest = dtype == kBool ? 1 : IsFloat(dtype) ? 2 : 9;
    least = dtype == kBool || dtype.code == MORTISE_DTYPE_UINT ? 0 : -greatest;
  }
  if (!IsFloat(dtype)) {
    least = std::ceil(least);
    greatest = std::floor(greatest) + 1;
  }
  Array array = Array::Of(input.type);
  for (int64_t i = 0, count = array.count(); i < count; ++i) {
    const double share = static_cast<double>(random() >> 11) * 0x1p-53;
    const double value = std::lerp(least, greatest, share);
    array.Set(i, IsFloat(dtype) ? value : std::floor(value));
  }
  return array;
}

std::vector<VendorSample> FindSamples(const Host& host, const VendorOp& op) {
  std::vector<VendorSample> forms = op.samples;
  for (VendorSample& guess : GuessSamples(host, op)) {
    forms.push_back(std::move(guess));
  }
  std::vector<VendorSample> samples;
  for (const VendorSample& form : forms) {
    samples.push_back(form);
    for (const DType dtype : AllDTypes()) {
      if (form.inputs.empty() || form.inputs[0].type.dtype == dtype) continue;
      VendorSample other = InDType(form, dtype);
      if (op.Infer(host, other).ok()) samples.push_back(std::move(other));
    }
  }
  return samples;
}

std::vector<VendorSample> AtRealSizes(const Host& host, const VendorOp& op,
                                      const VendorSample& sample,
                                      const Effort& effort,
                                      std::mt19937_64& random) {
  const Integers free = FreeSizesOf(sample);
  const auto resized = [&](const Integers& sizes) {
    VendorSample result = sample;
    result.declared = false;
    for (VendorSample::Input& input : result.inputs) {
      for (int64_t& size : input.type.shape) {
        const auto found = std::ranges::find(free, size);
        if (found != free.end()) size = sizes[found - free.begin()];
      }
    }
    return result;
  };
  // A size that the shape rule ties to an attribute, or to a constant such as
  // the width of a head, keeps its value.
  std::vector<size_t> movable;
  for (size_t i = 0; i < free.size(); ++i) {
    Integers sizes = free;
    sizes[i] *= 2;
    if (op.Infer(host, resized(sizes)).ok()) movable.push_back(i);
  }
  const auto at = [&](const Sizes& n) {
    Integers sizes = free;
    for (size_t i = 0; i < movable.size(); ++i) {
      sizes[movable[i]] = n.numbers[i];
    }
    return resized(sizes);
  };
  const auto work_of = [&](const Sizes& n) -> std::optional<double> {
    const auto signature = op.Infer(host, at(n));
    if (!signature.ok()) return std::nullopt;
    // At worst the op is a product over all of its sizes.
    double multiply_adds = 1;
    for (const int64_t size : n.numbers) {
      multiply_adds *= static_cast<double>(size);
    }
    return WorkOf(*signature) + multiply_adds / kMultiplyAddsPerElement;
  };
  std::vector<VendorSample> samples;
  for (const Sizes& n : ChooseSizes(movable.size(), work_of, effort, random)) {
    samples.push_back(at(n));
  }
  return samples;
}

}  // namespace mortise::conformance
