// The inputs on which an op is tried.

#ifndef MORTISE_HOST_OPS_SAMPLES_H_
#define MORTISE_HOST_OPS_SAMPLES_H_

#include <random>
#include <vector>

#include "ops/array.h"
#include "ops/definitions.h"

namespace mortise {

// Describes one input: its shape, and which values may be drawn for it.
struct SampleInput {
  enum Domain {
    kAny,
    kPositive,
    kNonZero,
    kFactor,  // A product of them all neither overflows nor vanishes.
    kSmall,   // Positive floats, of about a hundredth.
    kBytes,   // Any of the 256 integers of a byte, signed or not.
    kBelow,
    kPermutation,
    kListed
  };
  Shape shape;
  Domain domain = kAny;
  DType dtype{};                 // Zero for the op's T.
  std::vector<double> values{};  // For kListed; for kBelow, the bound.
};

// Describes one use of an op, for any of the op's dtypes.
struct Sample {
  std::vector<SampleInput> inputs;
  // If the op has the attribute `dtype` and it is left out here, it is set to
  // the dtype that is being tried.
  std::vector<Attribute> attributes{};
  // The data is bad: the kernel must fail with INVALID_ARGUMENT.
  bool refused = false;
  bool integers_only = false;
  bool signed_only = false;
  bool numbers_only = false;
  // The op has a step or a corner at these inputs, or is too steep there, so
  // its gradient cannot be compared with differences.
  bool rough = false;
};

// What OpDefinition::sized is given.
struct Sizes {
  int64_t operator[](size_t index) const { return numbers[index]; }
  // The variant's choice, of `count`. Choices whose counts have no common
  // factor meet in all combinations as the variant grows.
  int64_t Choose(int64_t count) const { return variant % count; }

  Integers numbers;
  int64_t variant = 0;  // Any number that is not negative.
};

// One more than a size at which a 16-bit count or a block would end.
inline constexpr int64_t kLong = 65'537;

// Which sort of values Draw chooses.
enum class Flavor {
  // Floats are apart from zero and from each other, so that every op is smooth
  // around them.
  kPlain,
  kTied,  // Few different values, all whole.
  // With NaN, infinities and zeros of both signs, or the extreme integers.
  // Indices, counts and seeds stay valid, and divisors of integers not zero.
  kSpecial
};

// A sample whose dtype and values have been chosen.
struct Example {
  Signature signature;  // As a device is given it.
  std::vector<Array> inputs;
};

// Whether a sample may be drawn in this dtype of its op's.
bool Applies(const Sample& sample, DType dtype);

// The small samples that apply to a dtype of the op's.
std::vector<Sample> SamplesOf(const OpDefinition& definition, DType dtype);

// Gives the signature of a sample, as a device is given it.
absl::StatusOr<Signature> SignatureOf(const OpDefinition& definition,
                                      const Sample& sample, DType dtype);

// Chooses values for a sample. They depend only on the state of `random`.
absl::StatusOr<Example> Draw(const OpDefinition& definition,
                             const Sample& sample, DType dtype, Flavor flavor,
                             std::mt19937_64& random);

}  // namespace mortise

#endif  // MORTISE_HOST_OPS_SAMPLES_H_
