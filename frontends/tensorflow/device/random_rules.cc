// The stateless random ops.
//
// Ours take a seed, and scramble it into Philox's key and the high half of its
// counter. TensorFlow's V2 ops take that key and counter instead. Scrambling is
// one block of Philox under a fixed key, which can be undone. So every key, and
// every counter whose low half is zero, has a seed that gives the same values.

#include <array>

#include "device/rules.h"

namespace mortise::tensorflow {
namespace {

// Four words of 32 bits, with the even ones in the low halves.
using Block = std::array<uint64_t, 2>;

constexpr uint32_t kRounds = 10;
constexpr uint32_t kMultipliers[] = {0xD2511F53, 0xCD9E8D57};

uint32_t Low(uint64_t bits) { return static_cast<uint32_t>(bits); }
uint32_t High(uint64_t bits) { return Low(bits >> 32); }
uint64_t Join(uint32_t low, uint32_t high) {
  return low | uint64_t{high} << 32;
}

uint32_t RoundKey(uint32_t round, size_t half) {
  return half == 0 ? 0x3EC8F720 + round * 0x9E3779B9
                   : 0x02461E29 + round * 0xBB67AE85;
}

// The inverse of an odd number, modulo 2^32. Each step doubles the right bits.
constexpr uint32_t InverseOf(uint32_t odd) {
  uint32_t inverse = odd;
  for (int step = 0; step < 4; ++step) inverse *= 2 - odd * inverse;
  return inverse;
}

Block Scramble(Block block) {
  for (uint32_t round = 0; round < kRounds; ++round) {
    const Block old = block;
    for (const size_t i : {0, 1}) {
      const uint64_t product = uint64_t{kMultipliers[1 - i]} * Low(old[1 - i]);
      block[i] =
          Join(High(product) ^ High(old[i]) ^ RoundKey(round, i), Low(product));
    }
  }
  return block;
}

Block Unscramble(Block block) {
  for (uint32_t round = kRounds; round-- > 0;) {
    const Block mixed = block;
    // The low half of each product is kept, and gives its factor back.
    const uint32_t factors[] = {High(mixed[1]) * InverseOf(kMultipliers[0]),
                                High(mixed[0]) * InverseOf(kMultipliers[1])};
    for (const size_t i : {0, 1}) {
      const uint64_t product = uint64_t{kMultipliers[1 - i]} * factors[1 - i];
      block[i] =
          Join(factors[i], Low(mixed[i]) ^ High(product) ^ RoundKey(round, i));
    }
  }
  return block;
}

bool GetKeyCounter(Call& c) {
  const std::optional<Integers> seed = c.IntegersAt(0);
  if (!seed || seed->size() != 2) return false;
  const Block block = Scramble(
      {static_cast<uint64_t>((*seed)[0]), static_cast<uint64_t>((*seed)[1])});
  return c.Give(Content{.words = {block[0]}}) &&
         c.Give(Content{.words = {0, block[1]}});
}

// The seed of a V2 op, whose inputs 1 to 3 are the key, the counter and the
// algorithm. It is null if there is none.
Tensor SeedOfKey(Call& c) {
  constexpr int64_t kPhilox = 1, kAutomatic = 3;
  const std::vector<uint64_t>&key = c.input(1).words,
        &counter = c.input(2).words;
  const std::optional<int64_t> algorithm = c.IntegerAt(3);
  if ((algorithm != kPhilox && algorithm != kAutomatic) || key.size() != 1 ||
      counter.size() != 2 || counter[0] != 0) {
    return {};
  }
  const Block seed = Unscramble({key[0], counter[1]});
  return c.Constant(
      {2}, {static_cast<int64_t>(seed[0]), static_cast<int64_t>(seed[1])});
}

// Gives the output of an op whose input 0 is the shape, or declines.
using Drawing = std::function<bool(Call&, const Tensor& seed, const Shape&)>;

std::function<bool(Call&)> Draw(Drawing drawing) {
  return [drawing = std::move(drawing)](Call& c) {
    const std::optional<Integers> sizes = c.IntegersAt(0);
    if (!sizes) return false;
    const Shape shape(sizes->begin(), sizes->end());
    if (!ByteSize({kInt64, shape}).ok()) return false;
    const Tensor seed = c.input(1).value ? c[1] : SeedOfKey(c);
    return seed.get() && drawing(c, seed, shape);
  };
}

Drawing Variates(const char* op) {
  return [op](Call& c, const Tensor& seed, const Shape& shape) {
    const std::optional<DType> dtype = c.DTypeAttribute("dtype");
    return dtype && c.Give(c(op, {seed},
                             {{"shape", IntegersOf(shape)},
                              {"dtype", ToString(*dtype)}}));
  };
}

// The last two inputs are the bounds.
bool UniformInt(Call& c, const Tensor& seed, const Shape& shape) {
  const size_t last = c.input_count() - 1;
  const auto low = c.IntegerAt(last - 1), high = c.IntegerAt(last);
  return low && high && *low < *high &&
         c.Give(c("StatelessRandomUniformInt", {seed},
                  {{"shape", IntegersOf(shape)},
                   {"dtype", ToString(c.dtype(last))},
                   {"minval", *low},
                   {"maxval", *high}}));
}

// These are the stream's own bits, which StatelessSplit gives a block at a
// time.
bool FullInt(Call& c, const Tensor& seed, const Shape& shape) {
  const std::optional<DType> dtype = c.DTypeAttribute("dtype");
  if (dtype != kInt32 && dtype != kInt64) return false;
  const int64_t count = ElementCount(shape), per_block = 128 / dtype->bits;
  const int64_t blocks = (count + per_block - 1) / per_block;
  Tensor bits = c("StatelessSplit", {c.Cast(seed, kInt64)}, {{"num", blocks}});
  bits = c.Reshape(c("Bitcast", {bits}, {{"dtype", ToString(*dtype)}}),
                   {blocks * per_block});
  if (count % per_block != 0) {
    bits =
        c("Slice", {bits}, {{"begin", Integers{0}}, {"size", Integers{count}}});
  }
  return c.Give(c.Reshape(bits, shape));
}

// With several rows, TensorFlow's values depend on its number of threads.
bool Multinomial(Call& c) {
  const std::optional<int64_t> count = c.IntegerAt(1);
  const std::optional<DType> dtype = c.DTypeAttribute("output_dtype");
  if (!count || !dtype || c.rank(0) != 2 || c.shape(0)[0] != 1) return false;
  c.Widen();
  return c.Give(c("StatelessMultinomial", {c[0], c[2]},
                  {{"num_samples", *count}, {"dtype", ToString(*dtype)}}));
}

}  // namespace

// Gamma and Poisson variates are left to TensorFlow. Each device may draw those
// in its own way, so a seed would not give TensorFlow's values.
Rules RandomRules() {
  using enum Rule::Types;
  const auto uniform = Draw(Variates("StatelessRandomUniform"));
  const auto normal = Draw(Variates("StatelessRandomNormal"));
  const auto truncated = Draw(Variates("StatelessTruncatedNormal"));
  return {
      {"StatelessRandomGetKeyCounter", "i", kAny, GetKeyCounter, kEvenOnSizes},
      {"StatelessRandomUniform", "ii", kAny, uniform, kEvenOnSizes},
      {"StatelessRandomUniformV2", "iwwi", kAny, uniform},
      {"StatelessRandomNormal", "ii", kAny, normal, kEvenOnSizes},
      {"StatelessRandomNormalV2", "iwwi", kAny, normal},
      {"StatelessTruncatedNormal", "ii", kAny, truncated, kEvenOnSizes},
      {"StatelessTruncatedNormalV2", "iwwi", kAny, truncated},
      {"StatelessRandomUniformInt", "iiTT", kIntegers, Draw(UniformInt),
       kEvenOnSizes},
      {"StatelessRandomUniformIntV2", "iwwiTT", kIntegers, Draw(UniformInt)},
      {"StatelessRandomUniformFullInt", "ii", kAny, Draw(FullInt),
       kEvenOnSizes},
      {"StatelessRandomUniformFullIntV2", "iwwi", kAny, Draw(FullInt)},
      {"StatelessMultinomial", "Tii", kFloats, Multinomial},
  };
}

}  // namespace mortise::tensorflow
