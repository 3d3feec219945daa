#include "mortise/sdk/graph.h"

#include <random>

#include "support/testing.h"

namespace mortise {
namespace {

TEST(PlanScratch, AChainNeedsTwoBuffers) {
  std::vector<Lifetime> chain;
  for (uint64_t i = 0; i < 100; ++i) chain.push_back({100, i, i + 1});
  EXPECT_EQ(PlanScratch(chain).size, 256);
  EXPECT_EQ(PlanScratch({}).size, 0);
}

TEST(PlanScratch, JoinsFreedNeighboursAndGrowsAtTheEnd) {
  const Lifetime buffers[] = {{64, 0, 0}, {64, 0, 1}, {64, 0, 0}, {256, 2, 2}};
  EXPECT_EQ(PlanScratch(buffers).size, 256);
}

TEST(PlanScratch, BuffersThatLiveTogetherNeverOverlap) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 50; ++round) {
    std::vector<Lifetime> buffers(40);
    for (Lifetime& buffer : buffers) {
      buffer = {random() % 5 * 37, random() % 20, random() % 6};
      buffer.last += buffer.first;
    }
    const auto [offsets, size] = PlanScratch(buffers, 16);
    for (size_t i = 0; i < buffers.size(); ++i) {
      const Lifetime& a = buffers[i];
      ASSERT_EQ(offsets[i] % 16, 0);
      ASSERT_LE(offsets[i] + a.size, size);
      for (size_t j = 0; j < i; ++j) {
        const Lifetime& b = buffers[j];
        if (a.last < b.first || b.last < a.first) continue;
        ASSERT_TRUE(offsets[i] + a.size <= offsets[j] ||
                    offsets[j] + b.size <= offsets[i]);
      }
    }
  }
}

}  // namespace
}  // namespace mortise
