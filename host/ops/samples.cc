#include "ops/samples.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace mortise {
namespace {

// This is written out because std::shuffle and the distributions differ between
// standard libraries, and a seed must give the same values everywhere.
std::vector<double> Shuffled(int64_t count, std::mt19937_64& random) {
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), 0);
  for (int64_t i = count; i > 1; --i) {
    std::swap(values[i - 1], values[random() % i]);
  }
  return values;
}

double Fraction(std::mt19937_64& random) {
  return static_cast<double>(random() >> 11) * 0x1p-53;
}

double Special(DType dtype, std::mt19937_64& random) {
  // An infinity becomes an extreme integer.
  constexpr double kValues[] = {HUGE_VAL, -HUGE_VAL, -1, 0.0, -0.0, NAN};
  return kValues[random() % (IsFloat(dtype) ? 6 : 4)];
}

// An odd integer keeps a product from wrapping around to 0. The floats are
// nearer to 1 the more there are. `fraction` is from 0 to 1.
double Factor(DType dtype, Flavor flavor, double fraction, int64_t count) {
  if (flavor == Flavor::kTied) return 1;
  if (!IsFloat(dtype)) return 1 + 2 * std::floor(fraction * 4);
  return std::exp((fraction - 0.5) * std::min(1.0, 6 / std::sqrt(count)));
}

std::vector<double> Numbers(const SampleInput& input, DType dtype,
                            Flavor flavor, std::mt19937_64& random) {
  const int64_t count = ElementCount(input.shape);
  const bool is_signed = input.domain != SampleInput::kPositive &&
                         dtype.code != MORTISE_DTYPE_UINT;
  std::vector<double> values = Shuffled(count, random);
  for (double& value : values) {
    if (dtype == kBool) {
      value = static_cast<double>(random() % 2);
      continue;
    }
    if (input.domain == SampleInput::kFactor) {
      value = Factor(dtype, flavor, (value + 0.5) / count, count);
    } else if (flavor == Flavor::kTied || !IsFloat(dtype)) {
      value =
          static_cast<double>(random() % (flavor == Flavor::kTied ? 3 : 99));
      if (input.domain != SampleInput::kAny) ++value;
    } else {
      value = 0.25 + 2 * (value + Fraction(random) / 2) / count;
    }
    if (is_signed && value != 0 && random() % 2) value = -value;
    // In a long input special values must be rare, or every sum would be NaN.
    if (flavor == Flavor::kSpecial && random() % (4 + count / 16) == 0) {
      const double special = Special(dtype, random);
      const bool is_zero = dtype == kUInt8 ? special <= 0 : special == 0;
      if (IsFloat(dtype) || input.domain == SampleInput::kAny || !is_zero) {
        value = special;
      }
    }
  }
  return values;
}

std::vector<double> Values(const SampleInput& input, DType dtype, Flavor flavor,
                           std::mt19937_64& random) {
  const int64_t count = ElementCount(input.shape);
  switch (input.domain) {
    case SampleInput::kListed:
      return input.values;
    case SampleInput::kPermutation:
      return Shuffled(count, random);
    case SampleInput::kBelow: {
      std::vector<double> values(count);
      for (double& value : values) {
        value = std::floor(Fraction(random) * input.values[0]);
      }
      return values;
    }
    case SampleInput::kBytes: {
      std::vector<double> values(count);
      for (double& value : values) {
        value =
            static_cast<double>(random() % 256) - (dtype == kUInt8 ? 0 : 128);
      }
      return values;
    }
    case SampleInput::kSmall: {
      std::vector<double> values(count);
      for (double& value : values) value = (0.5 + Fraction(random)) / 100;
      return values;
    }
    default:
      return Numbers(input, dtype, flavor, random);
  }
}

}  // namespace

bool Applies(const Sample& sample, DType dtype) {
  return !(sample.integers_only && IsFloat(dtype)) &&
         !(sample.signed_only && dtype == kUInt8) &&
         !(sample.numbers_only && dtype == kBool);
}

std::vector<Sample> SamplesOf(const OpDefinition& definition, DType dtype) {
  if (!definition.samples) return {};
  std::vector<Sample> samples = definition.samples();
  std::erase_if(samples,
                [&](const Sample& sample) { return !Applies(sample, dtype); });
  return samples;
}

absl::StatusOr<Signature> SignatureOf(const OpDefinition& definition,
                                      const Sample& sample, DType dtype) {
  Op given{definition.name, sample.attributes};
  for (const AttributeDefinition& attribute : definition.attributes) {
    if (attribute.standard.name == "dtype" &&
        !given.Find<std::string>("dtype")) {
      given.attributes.push_back({"dtype", ToString(dtype)});
    }
  }
  MORTISE_ASSIGN_OR_RETURN(Op op, CompleteAttributes(definition, given));
  std::vector<TensorType> types;
  for (const SampleInput& input : sample.inputs) {
    types.push_back({input.dtype.bits ? input.dtype : dtype, input.shape});
  }
  return Infer(definition, std::move(op), std::move(types));
}

absl::StatusOr<Example> Draw(const OpDefinition& definition,
                             const Sample& sample, DType dtype, Flavor flavor,
                             std::mt19937_64& random) {
  Example example;
  MORTISE_ASSIGN_OR_RETURN(example.signature,
                           SignatureOf(definition, sample, dtype));
  for (size_t i = 0; i < sample.inputs.size(); ++i) {
    const TensorType& type = example.signature.inputs[i];
    Array& array = example.inputs.emplace_back(Array::Of(type));
    int64_t index = 0;
    for (double value : Values(sample.inputs[i], type.dtype, flavor, random)) {
      array.Set(index++, value);
    }
  }
  return example;
}

}  // namespace mortise
