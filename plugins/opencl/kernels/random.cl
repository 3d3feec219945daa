// Philox4x32-10, seeded and read as TensorFlow's CPU kernels do it.

uint4 scramble(uint4 words, uint2 key) {
  for (int turn = 0; turn < 10; ++turn) {
    words = (uint4)(mul_hi(0xCD9E8D57U, words.z) ^ words.y ^ key.x,
                    0xCD9E8D57U * words.z,
                    mul_hi(0xD2511F53U, words.x) ^ words.w ^ key.y,
                    0xD2511F53U * words.x);
    key += (uint2)(0x9E3779B9U, 0xBB67AE85U);
  }
  return words;
}

// Four words of the seed's stream.
uint4 block_of(constant Plan* plan, global uchar* seed, ulong block) {
  const ulong low = index_at(plan, seed, 0);
  const ulong high = index_at(plan, seed, 1);
  const uint4 mixed = scramble(
      (uint4)((uint)low, (uint)(low >> 32), (uint)high, (uint)(high >> 32)),
      (uint2)(0x3EC8F720U, 0x02461E29U));
  return scramble((uint4)((uint)block, (uint)(block >> 32), mixed.zw), mixed.xy);
}

#ifdef LONGS

// An item is a block, and the output has `terms` words. The low word of an
// int64 is first in the stream, as in memory.
kernel void draw_words(constant Plan* plan, OPERAND(seed), OPERAND(y)) {
  FOR_EACH_ITEM(i) {
    uint words[4];
    vstore4(block_of(plan, AS(uchar, seed), i), 0, words);
    for (int at = 0; at < 4 && 4 * i + at < plan->terms; ++at) {
      AS(uint, y)[4 * i + at] = words[at];
    }
  }
}

#endif

#ifdef FLOATS

// A block has words for so many values.
#define GROUP (16 / (int)sizeof(T))

// From 0 up to 1. A double takes two words, the high one first.
T uniform_of(const uint* words, int index) {
  if (sizeof(T) == 4) return as_float(0x3F800000 | words[index] & 0x7FFFFF) - 1;
  const ulong high = 0x3FF00000 | words[2 * index] & 0xFFFFF;
  return JOIN(as_, T)((BITS)(high << 32 | words[2 * index + 1])) - 1;
}

// An item is a group of the `terms` values, with 256 words set aside for each.
// Pairs come by the method of Box and Muller, until the group is full.
kernel void draw_truncated(constant Plan* plan, OPERAND(seed), OPERAND(y)) {
  FOR_EACH_ITEM(i) {
    long at = i * GROUP;
    const long end = min(at + GROUP, plan->terms);
    for (ulong drawn = 0; at < end; ++drawn) {
      uint words[4];
      vstore4(block_of(plan, AS(uchar, seed), i * 64 * GROUP + drawn / GROUP), 0,
              words);
      const int pair = drawn % GROUP & ~1;
      const T radius = sqrt(-2 * log(fmax(uniform_of(words, pair), (T)1e-7)));
      const T turns = 2 * uniform_of(words, pair + 1);
      const T value = radius * (drawn % 2 ? cospi(turns) : sinpi(turns));
      if (fabs(value) < 2) store(plan, AS(uchar, y), at++, value);
    }
  }
}

#endif
